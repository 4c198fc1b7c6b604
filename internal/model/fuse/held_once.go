package fuse

import (
	"math"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/fold"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// canPack reports whether weights are a constant that can be packed at little cost in memory:
// the padding is small, and only products read them, so no unpacked copy must stay. If the
// weights are the transpose of table, lookups of its rows are allowed too: see gatherFromPacked.
func canPack(weights, table Tensor) bool {
	shape := weights.ProvedShape()
	if !weights.IsConstant() || len(shape) < 2 || slices.Contains(shape, 0) || tensor.Elements(shape[1:]) > math.MaxInt32 {
		return false
	}
	if weights == table {
		shape[0], shape[1] = shape[1], shape[0]
	}
	const tolerated = 1 << 16
	if padding := shape[0] * (-tensor.Elements(shape[1:]) & (fused.PanelWidth - 1)); padding > max(tolerated, tensor.Elements(shape)/10) {
		return false
	}
	lookups := map[*graph.Node]bool{}
	if table.Exists() {
		for reader := range table.Readers() {
			lookups[reader.Node()] = takesRows(reader)
		}
	}
	return !slices.ContainsFunc(otherReaders(weights.Value()), func(use graph.Use) bool {
		isProduct := slices.Contains([]string{"MatMul", "BatchMatMulV2", "Einsum", fused.Dense, fused.PackedDense}, use.Node.Op())
		return (!isProduct || use.Index != 1) && !lookups[use.Node]
	})
}

// otherReaders returns the reads, by nodes that are not constant, of any large constant
// made from the same sources as the given one.
func otherReaders(constant *graph.Value) (uses []graph.Use) {
	var folder fold.Folder
	seen := map[*graph.Value]bool{}
	var visit func(v *graph.Value, isSource bool)
	visit = func(v *graph.Value, isSource bool) {
		if seen[v] || folder.Of(v).Len() <= fold.Small {
			return
		}
		seen[v] = true
		for _, input := range v.Node().Inputs() {
			if isSource {
				visit(input, true)
			}
		}
		for _, use := range v.Uses() {
			if use.Kind != graph.Read {
				continue
			}
			for _, output := range append(use.Node.Outputs(), use.Node.Output(0)) {
				if folder.Of(output) == nil {
					uses = append(uses, use)
					break
				}
				visit(output, false)
			}
		}
	}
	visit(constant, true)
	return uses
}

// transposedFrom returns the matrix of which a tensor is the transpose, if there is one.
func transposedFrom(t Tensor) Tensor {
	if order, _ := t.Input(1).Ints(); t.Op() == "Transpose" && slices.Equal(order, []int64{1, 0}) {
		return t.Input(0)
	}
	return Tensor{}
}

// takesRows reports whether t is a GatherV2 of whole rows of a table.
func takesRows(t Tensor) bool {
	if t.Op() != "GatherV2" || t.Attr("batch_dims").GetI() != 0 {
		return false
	}
	axis, _ := t.Input(2).Ints()
	return slices.Equal(axis, []int64{0}) && t.Input(2).HasShape()
}

// gatherFromPacked makes a lookup in a table read each element from the table's packed transpose, so
// that the table need not be kept too. A language model that scores words by their embeddings has both.
// The rows' offsets are gathered first, which fails on the same bad indices as the original lookup.
func gatherFromPacked(lookup, weights Tensor) {
	shape := lookup.Input(0).ProvedShape()
	const index = tfpb.DataType_DT_INT64
	starts, steps := tensor.Tensor{Type: index, Shape: shape[:1]}, tensor.Tensor{Type: index, Shape: shape[1:]}
	for row := range shape[0] {
		starts.AppendBits(uint64(row/fused.PanelWidth*shape[1]*fused.PanelWidth + row%fused.PanelWidth))
	}
	for column := range shape[1] {
		steps.AppendBits(uint64(column * fused.PanelWidth))
	}
	first := &New{Op: "GatherV2", Attrs: publicAttrs(lookup), Inputs: []Input{Const(starts), lookup.Input(1), lookup.Input(2)}}
	first.Attrs["Tparams"] = tfpb.TypeAttr(index)
	column := withIndices("ExpandDims", "Tdim", first, vector(-1))
	column.Attrs["T"] = tfpb.TypeAttr(index)
	places := newNode("AddV2", opdef.Attrs{"T": tfpb.TypeAttr(index)}, column, Const(steps))

	node := lookup.Node()
	node.SetInput(1, places.Add(node).Output(0))
	node.SetInput(0, withShape(weights, -1).Add(node).Output(0))
	node.SetAttr("Tindices", tfpb.TypeAttr(index))
}
