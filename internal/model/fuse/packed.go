package fuse

import (
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// These functions add nodes that compute on constants. Package weights folds those
// after the fusions, so they cost nothing at run time.

// packedParts lays out a matrix, in any shape, as the kernels read it: [panels, rows, PanelWidth].
// Its columns are one or more parts side by side, each of which starts a new panel.
func packedParts(matrix Input, rows, parts, columns int64) *New {
	panels := (columns + fused.PanelWidth - 1) / fused.PanelWidth
	if spare := panels*fused.PanelWidth - columns; spare > 0 {
		pads := tensor.Tensor{Type: tfpb.DataType_DT_INT64, Shape: []int64{2, 2}, Data: make([]byte, 3*8)}
		pads.AppendBits(uint64(spare))
		matrix = withIndices("Pad", "Tpaddings", withShape(matrix, rows*parts, columns), Const(pads))
	}
	return inOrder(withShape(matrix, rows, parts*panels, fused.PanelWidth), 1, 0, 2)
}

// withShape is a Reshape.
func withShape(x Input, shape ...int64) *New {
	return withIndices("Reshape", "Tshape", x, vector(shape...))
}

// inOrder is a Transpose.
func inOrder(x Input, axes ...int64) *New {
	return withIndices("Transpose", "Tperm", x, vector(axes...))
}

// sideBySide is a ConcatV2 along the last axis.
func sideBySide(parts ...Input) Input {
	if len(parts) == 1 {
		return parts[0]
	}
	last := tensor.Tensor{Type: tfpb.DataType_DT_INT32}
	last.AppendBits(^uint64(0))
	attrs := opdef.Attrs{"N": tfpb.IntAttr(int64(len(parts))), "Tidx": tfpb.TypeAttr(last.Type)}
	return newNode("ConcatV2", attrs, append(parts[:len(parts):len(parts)], Const(last))...)
}

// withIndices returns a node of op whose second input, indices, is int64. attr names the attribute for that input's type.
func withIndices(op, attr string, x, indices Input) *New {
	return newNode(op, opdef.Attrs{attr: tfpb.TypeAttr(tfpb.DataType_DT_INT64)}, x, indices)
}
