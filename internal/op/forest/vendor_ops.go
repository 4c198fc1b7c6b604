package forest

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/op/builder"
)

// features are the inputs that describe the rows. The last three are the parts of a ragged tensor of [rows, sets, items].
var features = []string{
	"numerical_features: float", "boolean_features: float", "categorical_int_features: int32", "categorical_set_int_features_values: int32",
	"categorical_set_int_features_row_splits_dim_1: int64", "categorical_set_int_features_row_splits_dim_2: int64",
}

// ForLeaves is the value, among the output_types of Load, that asks for a forest whose leaves can be numbered.
const ForLeaves = "LEAVES"

// FileName names the asset that holds the tensor for a node of Load.
func FileName(prefix string, forLeaves bool) string {
	if forLeaves {
		return prefix + "opbridge_forest_for_leaves"
	}
	return prefix + "opbridge_forest"
}

func init() {
	const handle = "model_handle: resource"
	define(builder.Def{
		Name: Create, Doc: "gives a handle for a forest.", Stateful: true,
		Outputs: []string{handle}, Attrs: []string{"container: string = ''", "shared_name: string = ''"}, Shapes: []string{""},
		Compose: create,
	})
	define(builder.Def{
		Name: Load, Doc: "reads a forest from the files in a folder whose names have a prefix.", Stateful: true, RewriteOnly: true,
		Inputs:     []string{handle, "path: string"},
		Attrs:      []string{"output_types: list(string) = []", "file_prefix: string = ''", "allow_slow_inference: bool = true"},
		LaterAttrs: []string{"output_types", "file_prefix", "allow_slow_inference"},
		Compose:    load,
	})
	define(builder.Def{
		Name: Predict, Doc: "gives a forest's predictions, and a name for each of their columns.", Stateful: true,
		Inputs: slices.Concat(features, []string{handle}), Attrs: []string{"dense_output_dim: int >= 1"},
		Outputs: []string{"dense_predictions: float", "dense_col_representation: string"}, Shapes: []string{"?, ?", "?"},
		Compose: func(g *Graph, in []Value) []Value { return run(g, in, builder.Float32, g.Int("dense_output_dim")) },
	})
	define(builder.Def{
		Name: Leaves, Doc: "gives the number of the leaf that each row reaches in each tree.", Stateful: true,
		Inputs: slices.Concat(features, []string{handle}), Outputs: []string{"leaves: int32"}, Shapes: []string{"?, ?"},
		Compose: func(g *Graph, in []Value) []Value { return run(g, in, builder.Int32, 0)[:1] },
	})
}

func create(g *Graph, _ []Value) []Value {
	if g.Text("shared_name") == "" {
		g.Refuse("shared_name must not be empty")
	}
	return []Value{g.Op("VarHandleOp", g.Pass("container"), g.Pass("shared_name"),
		builder.With("dtype", builder.Int32), builder.With("shape", builder.Shape{-1})).KeepOnHost()}
}

func load(g *Graph, in []Value) []Value {
	name := FileName(g.Text("file_prefix"), slices.Contains(g.Texts("output_types"), ForLeaves))
	words := g.Op("ReadFile", in[1].Op("Add", name)).Op("DecodeRaw", builder.With("out_type", builder.Int32))
	stated := words.Grown(0, 1, 1).Op("GatherV2", wordSize, 0)
	g.Require(stated.Equals(words.Op("Size")).And(stated.Op("Greater", 0)),
		"the file of a forest among the assets is cut short: copy the whole model again")
	g.Do("AssignVariableOp", in[0], words)
	return nil
}

func run(g *Graph, in []Value, result builder.DataType, outputs int64) []Value {
	words := g.Op("ReadVariableOp", in[len(features)], builder.With("dtype", builder.Int32))
	return g.Outputs(Forest, in[0], in[1], in[2], in[3], in[4], in[5], words, builder.With("T", result), builder.With("outputs", outputs))
}
