// Package catalog holds the ops that opbridge can provide, parsed and checked.
// Package ops fills it; the loader, conversion and the generators read it.
package catalog

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/opbridge-go/opbridge/internal/compose"
	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// Attrs holds a value for each attribute of an op.
type Attrs map[string]*tfpb.AttrValue

// Stock returns the definition of one of the runtime's ops, or nil.
type Stock func(name string) *tfpb.OpDef

// KernelFunc computes an op in Go. It is called concurrently, and owns its inputs.
type KernelFunc func(inputs []tensor.Tensor) ([]tensor.Tensor, error)

// Op is one op. It does not change once it is in the catalog.
type Op struct {
	Def *tfpb.OpDef
	// LegacyName is an older name for the same op, or "".
	LegacyName string
	Doc        string
	// Ranks holds the rank that each input must have, or AnyRank.
	Ranks []int
	// Shapes holds the pieces of each output's shape. Nil leaves them all unknown.
	Shapes [][]Piece
	// Types holds, for each constrained type attribute, the types that have kernels.
	Types map[string][]tfpb.DataType
	// Native says that our kernel library implements the op.
	Native bool

	// Former is the op as an earlier release defined it, or nil. It has the same
	// name, so only conversion can serve it.
	Former *Former

	// Exactly one of these is set. Their errors are the caller's fault: bad attributes or inputs.
	Compose   func(Attrs, Stock) (*compose.Graph, error)
	NewKernel func(Attrs) (KernelFunc, error)
}

// Former is an earlier definition of an op, with other defaults or input types.
type Former struct {
	*Op
	// LastMinor is the last TensorFlow 2.x that it was released for. It dates a
	// model that does not record its ops' definitions.
	LastMinor int
}

// Piece is a run of dimensions: [Begin, End) of an input's shape, where negative
// indexes count from the end.
type Piece struct {
	Input      int
	Begin, End int64
}

const (
	// AnyRank is the rank of an input that may have any.
	AnyRank = -1
	// UnknownDim is the Input of a piece that is one dimension of unknown size.
	UnknownDim = -1
	// ToEnd is the End of a piece that runs to the last dimension.
	ToEnd = math.MaxInt64
)

// Name returns the op's current name.
func (op *Op) Name() string { return op.Def.GetName() }

// Names returns the op's name, then its legacy name if it has one.
func (op *Op) Names() []string {
	if op.LegacyName == "" {
		return []string{op.Name()}
	}
	return []string{op.Name(), op.LegacyName}
}

// Constraint fixes one type attribute of a kernel.
type Constraint struct {
	Attr string
	Type tfpb.DataType
}

// KernelTypes returns the constraints of each kernel: every combination of Types.
func (op *Op) KernelTypes() [][]Constraint {
	kernels := [][]Constraint{nil}
	for _, attr := range slices.Sorted(maps.Keys(op.Types)) {
		var extended [][]Constraint
		for _, kernel := range kernels {
			for _, t := range op.Types[attr] {
				extended = append(extended, append(slices.Clone(kernel), Constraint{attr, t}))
			}
		}
		kernels = extended
	}
	return kernels
}

// Fits reports whether a definition has the op's inputs, outputs and attributes,
// so that our kernels can serve its nodes. Defaults and allowed types may differ.
func (op *Op) Fits(def *tfpb.OpDef) bool {
	sameArg := func(a, b *tfpb.OpDef_ArgDef) bool {
		return a.GetType() == b.GetType() && a.GetTypeAttr() == b.GetTypeAttr() &&
			b.GetNumberAttr() == "" && b.GetTypeListAttr() == ""
	}
	attrs := func(def *tfpb.OpDef) map[string]string {
		kinds := map[string]string{}
		for _, attr := range def.GetAttr() {
			kinds[attr.GetName()] = attr.GetType()
		}
		return kinds
	}
	return slices.EqualFunc(op.Def.GetInputArg(), def.GetInputArg(), sameArg) &&
		slices.EqualFunc(op.Def.GetOutputArg(), def.GetOutputArg(), sameArg) &&
		maps.Equal(attrs(op.Def), attrs(def))
}

var ops = struct {
	sync.RWMutex
	byName map[string]*Op
}{byName: map[string]*Op{}}

// ErrDuplicate means that an op's name is in the catalog already.
var ErrDuplicate = errors.New("an op of this name is already defined")

// Add puts an op in the catalog.
func Add(op *Op) error {
	ops.Lock()
	defer ops.Unlock()
	for _, name := range op.Names() {
		if ops.byName[name] != nil {
			return fmt.Errorf("%s: %w", name, ErrDuplicate)
		}
	}
	for _, name := range op.Names() {
		ops.byName[name] = op
	}
	return nil
}

// Lookup returns the op with a current or legacy name, or nil.
func Lookup(name string) *Op {
	ops.RLock()
	defer ops.RUnlock()
	return ops.byName[name]
}

// Names returns every current and legacy name, in order.
func Names() []string {
	ops.RLock()
	defer ops.RUnlock()
	return slices.Sorted(maps.Keys(ops.byName))
}

// All returns the ops in order of name.
func All() []*Op {
	ops.RLock()
	defer ops.RUnlock()
	byName := func(a, b *Op) int { return strings.Compare(a.Name(), b.Name()) }
	return slices.Compact(slices.SortedFunc(maps.Values(ops.byName), byName))
}
