package fuse

import (
	"errors"
	"slices"
	"strings"

	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var errNarrow = errors.New("it is so narrow that TensorFlow's own product is faster")

// Dense replaces the product of weights and a tensor of rank 3 or more, with its shape arithmetic.
// A plain MatMul stays: TensorFlow and oneDNN fuse that with its bias and activation themselves.
func Dense(r *Run) error {
	x, weights := Var("x"), Weight("weights")
	unmoved := OneOf(Op("Transpose", x, Any.If(keepsOrder)), x)
	tensordot := Op("Reshape", matMul(Op("Reshape", unmoved, Any), weights), Var("shape"))
	batched := Op("BatchMatMul|BatchMatMulV2", x, weights.If(func(t Tensor) bool { return len(t.RecordedShape()) == 2 })).If(transposesNothing)
	einsum := Op("Einsum", x, weights).If(func(t Tensor) bool { return summedAxes(t) == 1 })

	return r.fuse(fusion{kind: "dense layer", rules: []rule{{tensordot, buildTensordot}, {OneOf(batched, einsum), buildDense}}})
}

func matMul(x, y Pattern) Pattern { return Op("MatMul", x, y).If(transposesNothing) }

func transposesNothing(t Tensor) bool {
	return !slices.ContainsFunc([]string{"transpose_a", "transpose_b", "adj_x", "adj_y"}, func(name string) bool { return t.Attr(name).GetB() })
}

// keepsOrder reports whether a permutation moves no axis.
func keepsOrder(t Tensor) bool {
	order, known := t.Ints()
	for i, axis := range order {
		known = known && axis == int64(i)
	}
	return known
}

// equation returns the labels of an Einsum of two tensors, or "" for each.
func equation(t Tensor) (x, y, result string) {
	operands, result, hasResult := strings.Cut(t.Text("equation", ""), "->")
	x, y, two := strings.Cut(operands, ",")
	if !hasResult || !two || repeats(x) || repeats(y) || repeats(result) {
		return "", "", ""
	}
	return x, y, result
}

func repeats(labels string) bool {
	letters := []byte(strings.Replace(labels, "...", "", 1))
	slices.Sort(letters)
	return len(slices.Compact(letters)) < len(letters)
}

// summedAxes returns n if an Einsum sums over its first input's last n axes
// and its second's first n, and keeps the others in order. Otherwise it returns 0.
func summedAxes(t Tensor) int {
	x, weights, result := equation(t)
	for n := 1; n < len(weights) && n <= len(x) && !strings.Contains(weights, "."); n++ {
		if kept, ends := strings.CutSuffix(x, weights[:n]); ends && result == kept+weights[n:] {
			return n
		}
	}
	return 0
}

func buildTensordot(m *Match) (*New, error) {
	x, weights := m.Get("x"), m.Get("weights")
	if !weights.HasShape(x.LastSize(), weights.LastSize()) || !m.Get("shape").IsShapeOf(x, weights.LastSize()) {
		return nil, errShape
	}
	return buildDense(m)
}

func buildDense(m *Match) (*New, error) {
	if isNarrow(m.Get("weights")) {
		return nil, errNarrow
	}
	return newDense(m.Get("x"), m.Get("weights")), nil
}

// isNarrow reports whether weights are known to have one column, or a handful of elements.
// Most of each of the fused op's vectors would be idle.
func isNarrow(weights Tensor) bool {
	const handful = 9
	shape := weights.RecordedShape()
	count, err := tensor.Count(shape)
	return len(shape) > 0 && err == nil && (int64(count) == shape[0] || count <= handful)
}

func newDense(x, weights Input) *New {
	return newNode(fused.Dense, opdef.Attrs{"activation": tfpb.StringAttr("none")}, x, weights, scalar(0))
}
