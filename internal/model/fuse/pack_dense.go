package fuse

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// PackDense gives the packed layout to the dense layers whose weights are constants. Siblings, such as
// query, key and value, become one product. Siblings that cannot are made to run one after another.
func PackDense(r *Run) error {
	return r.edit(func(body *Body, _ *graph.Body) {
		tied := map[Tensor]Tensor{}
		for _, family := range siblings(body) {
			var last *graph.Node
			for _, layers := range alike(family) {
				layer := layers[0].Node()
				if canPackLayer(layers[0]) {
					table := transposedFrom(layers[0].Input(1))
					if layer = pack(layers); table.Exists() && len(layers) == 1 {
						tied[table] = body.Tensor(layer.Input(1))
					}
				}
				// Each layer uses every core, so running them at once would only make threads compete.
				if last != nil {
					layer.After(last)
				}
				last = layer
			}
		}
		for _, t := range body.Nodes() {
			if weights := tied[t.Input(0)]; weights.Exists() && takesRows(t) {
				gatherFromPacked(t, weights)
			}
		}
	})
}

// canPackLayer reports whether a Dense node can become a PackedDense.
func canPackLayer(layer Tensor) bool {
	weights, bias := layer.Input(1).ProvedShape(), layer.Input(2)
	if !canPack(layer.Input(1), transposedFrom(layer.Input(1))) {
		return false
	}
	if bias.IsConstant() {
		return bias.HasShape() || bias.HasShape(weights[1:]...)
	}
	return len(weights) == 2
}

// alike divides siblings into the groups that can be one product.
func alike(family []Tensor) (groups [][]Tensor) {
	mayJoin := func(layer Tensor) bool { return canPackLayer(layer) && layer.Input(2).IsConstant() }
	for _, layer := range family {
		i := slices.IndexFunc(groups, func(group []Tensor) bool {
			other := group[0]
			return slices.Equal(layer.Input(1).ProvedShape(), other.Input(1).ProvedShape()) &&
				layer.Text("activation", "none") == other.Text("activation", "none") && mayJoin(layer) && mayJoin(other)
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], layer)
	}
	return groups
}

// pack adds one node that computes some layers, which become identities of its outputs.
func pack(layers []Tensor) *graph.Node {
	first := layers[0]
	shape := first.Input(1).ProvedShape()
	depth, columns, parts := shape[0], tensor.Elements(shape[1:]), int64(len(layers))
	var matrices, biases []Input
	for _, layer := range layers {
		bias := Input(layer.Input(2))
		if layer.Input(2).HasShape() && parts > 1 {
			bias = withIndices("Tile", "Tmultiples", withShape(bias, 1), vector(columns))
		} else if len(layer.Input(2).ProvedShape()) > 1 && len(shape) > 2 {
			bias = withShape(bias, columns)
		}
		matrices, biases = append(matrices, withShape(layer.Input(1), depth, columns)), append(biases, bias)
	}
	node := newNode(fused.PackedDense, opdef.Attrs{
		"units": tfpb.ListAttr(&tfpb.AttrValue_ListValue{I: shape[1:]}), "parts": tfpb.IntAttr(parts),
		"activation": tfpb.StringAttr(first.Text("activation", "none")),
	}, first.Input(0), packedParts(sideBySide(matrices...), depth, parts, columns), sideBySide(biases...)).Add(first.Node())
	for i, layer := range layers {
		node.After(layer.Node().Controls()...)
		layer.Node().Reset("Identity", opdef.Attrs{"T": tfpb.TypeAttr(tfpb.DataType_DT_FLOAT)}, node.Output(i))
		layer.Node().SetControls()
	}
	return node
}
