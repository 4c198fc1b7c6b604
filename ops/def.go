// Package ops defines the ops that opbridge provides, and lets a program add its own.
//
// A definition holds an op's signature and its composition from stock ops. From
// that one text come the fallback kernel, the conversion of models, and the
// definitions in the native library and in package tfop.
//
// Nothing here touches TensorFlow: package loader does the registering.
package ops

//go:generate go run ../internal/cmd/genops ..

import (
	"errors"
	"fmt"

	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/compose"
)

// Def describes an op.
type Def struct {
	// Name is the op's type in a graph, such as "Addons>Gelu".
	Name string

	// Inputs and Outputs are written as for TensorFlow's REGISTER_OP, as in
	// "features: T" or "lengths: int32". Each is a single tensor.
	Inputs, Outputs []string

	// Attrs are written likewise: "T: {half, float}", "T: type", "mode: {'SUM', 'MEAN'} = 'SUM'",
	// or a bool, int, float or string with an optional default, as in "alpha: float = 0.2".
	Attrs []string

	// Ranks gives, by name, the inputs that shape inference holds to one rank.
	Ranks map[string]int

	// Shapes gives each output's shape as a list of pieces: "x" is the shape of
	// input x, "x[0]" one of its dimensions, "x[:-1]" a run of them, and "?" one
	// of unknown size. So "x[0], ?" is a matrix, and "" a scalar. Nil leaves the
	// shapes unknown.
	Shapes []string

	// Compose builds the op from stock ops, given its inputs, and returns its
	// outputs. It runs once for each set of attribute values, not for each call.
	Compose func(g *Graph, inputs []Value) []Value
}

// ErrDuplicate is wrapped by Register's error when the op's name is taken.
var ErrDuplicate = catalog.ErrDuplicate

// Register adds an op to those that the loader provides and that conversion
// replaces. Call it before loader.RegisterAll. It is safe for concurrent use.
//
// A library that implements the same op, loaded before or after, takes precedence.
func Register(def Def) error {
	op, err := def.parse()
	if err == nil && def.Compose == nil {
		err = errors.New("it has no Compose function")
	}
	if err != nil {
		return fmt.Errorf("ops: define %q: %w", def.Name, err)
	}
	return catalog.Add(op)
}

func (def Def) parse() (*catalog.Op, error) {
	op, err := catalog.Parse(def.Name, def.Inputs, def.Outputs, def.Attrs)
	if err != nil {
		return nil, err
	}
	if def.Compose != nil {
		op.Compose = func(attrs catalog.Attrs, stock catalog.Stock) (*compose.Graph, error) {
			return build(op.Def, def.Compose, attrs, stock)
		}
	}
	return op, op.SetShapes(def.Ranks, def.Shapes)
}
