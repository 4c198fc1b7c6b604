// Package weights holds the passes that make constants of a model's variables, and save the constants that fusion leaves.
//
// A large constant cannot be in the graph, which is limited to 2 GB and which TensorFlow copies several
// times. So it becomes a graph.Weight node, and the optimised model has a checkpoint of its own.
package weights

import (
	"context"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/fold"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Set is the weights of one graph, from Freeze to Write.
type Set struct {
	// saved is the model's checkpoint, or nil if it has none.
	saved *checkpoint.Reader
	// dropped holds the keys of the saved entries that the graph no longer asks for. made holds the new entries, by key.
	dropped map[string]bool
	made    map[string]*fold.Constant
}

// New starts from a checkpoint, which may be nil and must stay open until Write.
func New(saved *checkpoint.Reader) *Set {
	return &Set{saved: saved, dropped: map[string]bool{}, made: map[string]*fold.Constant{}}
}

// Changed reports whether the graph needs a checkpoint other than its own.
func (s *Set) Changed() bool { return s != nil && len(s.dropped)+len(s.made) > 0 }

func (s *Set) entries() []checkpoint.Entry {
	if s.saved == nil {
		return nil
	}
	return s.saved.Entries()
}

// canRewrite reports whether every entry could be copied to a new checkpoint. An entry of type variant cannot.
func (s *Set) canRewrite() bool {
	return !slices.ContainsFunc(s.entries(), func(e checkpoint.Entry) bool {
		return e.Type != tfpb.DataType_DT_STRING && tensor.SizeOf(e.Type) == 0
	})
}

// value computes a constant.
func (s *Set) value(ctx context.Context, c *fold.Constant) (tensor.Tensor, error) {
	return c.Value(func(key string) (tensor.Tensor, error) {
		if s.saved == nil {
			return tensor.Tensor{}, fmt.Errorf("there is no checkpoint to hold %q", key)
		}
		return s.saved.Tensor(ctx, key)
	})
}

// Inline inlines the model's calls into the main body, where the weights are. It drops
// the object graph, from which Python would rebuild the unoptimised model.
func Inline(g *graph.Graph) {
	for _, key := range state.Signatures(g) {
		if targets := signature.Targets(g, key); targets != nil {
			signature.SetTargets(g.Meta, key, targets...)
		}
	}
	g.Meta.ObjectGraphDef = nil
	// Move the init op to a collection. Without an object graph, Python would treat its
	// signature as a callable one, and fail on the assets that it needs.
	if init := state.InitOp(g); init != nil {
		delete(g.Meta.GetSignatureDef(), state.InitSignature)
		signature.SetCollection(g.Meta, state.InitCollections[0], init.Name())
	}
	g.Prune()
	g.Main().InlineCalls()
	g.Prune()
	Simplify(g)
}
