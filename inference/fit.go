package inference

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
)

var errZeroTensor = errors.New("it is the zero Tensor: make one with NewTensor")

// fit returns how a value differs from what a signature takes, or nil.
func fit(v tensor.Value, want signature.Value) error {
	switch {
	case v.Elements.Type == tfpb.DataType_DT_INVALID:
		return errZeroTensor
	case v.Elements.Type != want.Type:
		return fmt.Errorf("its type is %s, not %s", tensor.TypeName(v.Elements.Type), tensor.TypeName(want.Type))
	case len(v.RowSplits) != want.RaggedRank || (v.Sparse != nil) != want.Sparse:
		return fmt.Errorf("it is %s, not %s", layout(len(v.RowSplits), v.Sparse != nil), layout(want.RaggedRank, want.Sparse))
	case want.Shape != nil && !hasShape(v, want.Shape):
		return fmt.Errorf("its shape is %s, which does not fit %s", savedmodel.Tensor{Shape: v.Shape()}, savedmodel.Tensor{Shape: want.Shape})
	}
	return nil
}

func layout(raggedRank int, sparse bool) string {
	switch {
	case sparse:
		return "sparse"
	case raggedRank > 0:
		return fmt.Sprint("of ragged rank ", raggedRank)
	}
	return "dense"
}

func hasShape(v tensor.Value, want []int64) bool {
	shape := v.Shape()
	if len(shape) != len(want) {
		return false
	}
	// A signature may fix the length of the rows in a ragged dimension.
	for level, splits := range v.RowSplits {
		size := want[1+level]
		shape[1+level] = size
		for i, end := range splits[1:] {
			if size >= 0 && end-splits[i] != size {
				return false
			}
		}
	}
	return fitsShape(shape, want)
}

func fitsShape(shape, want []int64) bool {
	return slices.EqualFunc(shape, want, func(got, size int64) bool { return size < 0 || got == size })
}

// servingShape reports whether a shape differs from the wanted one only where that has size 1. TensorFlow Serving's
// clients, and its own tutorial, leave such dimensions out, or send several rows where a signature has one row or a
// scalar. TensorFlow does not check an input against the signature, so those calls work there.
func servingShape(shape, want []int64) bool {
	if len(want) == 0 {
		return len(shape) == 1
	} else if want[0] == 1 && len(shape) > 0 {
		want = append([]int64{-1}, want[1:]...)
	}
	// Only the last dimensions can be left out without moving the others.
	for len(want) > max(len(shape), 1) && want[len(want)-1] == 1 {
		want = want[:len(want)-1]
	}
	return fitsShape(shape, want)
}

// trustsShapes reports whether an earlier release optimised the model. Its fused attention and layer norm assume the
// shapes that the model was traced with, and can be wrong on others. Those nodes lack an attribute that is now always
// written.
func trustsShapes(uses []*needs.Use) bool {
	gained := map[string]string{fused.Attention: "causal", fused.LayerNorm: "centre"}
	return slices.ContainsFunc(uses, func(use *needs.Use) bool {
		return gained[use.Op()] != "" && use.Node.GetAttr()[gained[use.Op()]] == nil
	})
}
