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

	_ "github.com/opbridge-go/opbridge/internal/op/addons" // the families fill the catalog
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	_ "github.com/opbridge-go/opbridge/internal/op/forest"
	_ "github.com/opbridge-go/opbridge/internal/op/fused"
	_ "github.com/opbridge-go/opbridge/internal/op/removed"
	_ "github.com/opbridge-go/opbridge/internal/op/text"
)

// Def describes an op.
type Def struct {
	// Name is the op's type in a graph, such as "Addons>Gelu".
	Name string

	// Inputs and Outputs are written as for TensorFlow's REGISTER_OP, as in
	// "features: T", "lengths: int32", or for a list of tensors "parts: N * T".
	//
	// An op that takes or gives a "resource" or a "variant" cannot be registered
	// from Go. savedmodel.Prepare serves it by rewriting the model.
	Inputs, Outputs []string

	// Attrs are written likewise: "T: {half, float}", "T: type", "mode: {'SUM', 'MEAN'} = 'SUM'",
	// a bool, int, float or string with an optional default, as in "alpha: float = 0.2",
	// or a list of those, as in "sizes: list(int) >= 1 = [2, 3]".
	Attrs []string

	// Ranks gives, by name, the inputs that shape inference holds to one rank.
	Ranks map[string]int

	// Shapes gives each output's shape as a list of pieces: "x" is the shape of
	// input x, "x[0]" one of its dimensions, "x[:-1]" a run of them, and "?" one
	// of unknown size. So "x[0], ?" is a matrix, and "" a scalar. "*" leaves one
	// shape unknown, and nil all. Ranks and Shapes end at the first list of tensors.
	Shapes []string

	// Compose builds the op from stock ops, given its inputs, and returns its
	// outputs, with lists flattened. It runs once for each set of attribute values, not for each call.
	Compose func(g *Graph, inputs []Value) []Value
}

// ErrDuplicate is wrapped by Register's error when the op's name is taken.
var ErrDuplicate = catalog.ErrDuplicate

// Register adds an op to those that the loader provides and that conversion
// replaces. Call it before loader.RegisterAll. It is safe for concurrent use.
//
// A library that implements the same op, loaded before or after, takes precedence,
// and so does a stock op of the same name.
func Register(def Def) error {
	op, err := builder.Def{
		Family: catalog.Private, Name: def.Name, Inputs: def.Inputs, Outputs: def.Outputs, Attrs: def.Attrs,
		Ranks: def.Ranks, Shapes: def.Shapes,
		// Any set of attributes may give a random composition, which TensorFlow must not fold or merge.
		Stateful: true,
		Compose: func(g *builder.Graph, inputs []builder.Value) []builder.Value {
			return unwrapAll(def.Compose(&Graph{g}, wrapAll(inputs)))
		},
	}.Parse()
	if err == nil && def.Compose == nil {
		err = errors.New("it has no Compose function")
	}
	if err != nil {
		return fmt.Errorf("ops: define %q: %w", def.Name, err)
	}
	return catalog.Add(op)
}
