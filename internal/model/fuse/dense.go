package fuse

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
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
	reshapedProduct := func(rows Pattern) Pattern {
		product := matMul(rows.As("rows"), weights)
		return Op("Reshape", OneOf(product, biased(product)), Var("shape"))
	}
	unmoved := OneOf(Op("Transpose", x, Var("order").If(keepsOrder)), x)
	batched := Op("BatchMatMulV2", x, weights.If(func(t Tensor) bool { return len(t.RecordedShape()) == 2 })).If(transposesNothing)
	einsum := Op("Einsum", x, weights).If(func(t Tensor) bool { return summedAxes(t) == 1 })

	return r.fuse(fusion{kind: "dense layer", rules: []rule{
		{reshapedProduct(Op("Reshape", unmoved, Any)), buildTensordot},
		{reshapedProduct(Op("Reshape", Any, Any).Shared()), buildOnRows},
		{batched, buildBatched},
		{einsum, buildEinsum},
	}})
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

// columnsAsked returns the last size in the shape of the Reshape after a product. It
// fails unless that is the weights' number of columns.
func columnsAsked(m *Match) (columns int64, err error) {
	asked, _ := m.Get("shape").Ints()
	weights := m.Get("weights")
	if len(asked) == 0 || len(weights.RecordedShape()) != 2 || weights.LastSize() < 1 || asked[len(asked)-1] != weights.LastSize() {
		return 0, errUnlike
	}
	return weights.LastSize(), nil
}

// buildTensordot handles reshapes that are proved to flatten the leading axes of x
// before the product, and restore them after it.
func buildTensordot(m *Match) (*New, error) {
	columns, err := columnsAsked(m)
	if err != nil {
		return nil, err
	}
	sizes, ranked := m.Get("x").ProvedSizes()
	if order := m.Get("order"); !ranked || len(sizes) == 0 || order.Exists() && len(order.ProvedInts()) != len(sizes) {
		return nil, errUnlike
	}
	leading, depth := sizes[:len(sizes)-1], sizes[len(sizes)-1]
	rows := m.Get("rows").Source().Input(1).ProvedInts()
	result, _ := m.Root.ProvedSizes()
	if len(rows) != 2 || rows[0] != graph.Fixed(-1) && !rows[0].Same(graph.Product(leading...)) || !rows[1].Same(depth) ||
		!graph.SameSizes(result, append(leading, graph.Fixed(columns))) {
		return nil, errUnlike
	}
	// The weights' width must be checked here: the second reshape accepts a wrong one if
	// the batch is empty, or if the bias broadcasts over it. If the variable declares its
	// width, use EnsureShape. A guard would keep the layer from absorbing its bias later.
	weights := m.Get("weights")
	if declaresColumns(weights, columns) {
		return withInnerBias(m, m.Get("x"), weights.Ensured(-1, columns))
	}
	if !m.AssumeShape(weights, -1, columns) {
		return nil, errShape
	}
	return withInnerBias(m, m.Get("x"), weights)
}

// declaresColumns reports whether weights are read from a variable that is declared as such a matrix.
// An export's assignments check that shape, and TensorFlow's own optimisers rely on it.
func declaresColumns(weights Tensor, columns int64) bool {
	read := weights.Source()
	dims := read.Input(0).Source().Attr("shape").GetShape().GetDim()
	return read.Op() == "ReadVariableOp" && read.Input(0).Source().Op() == "VarHandleOp" && len(dims) == 2 && dims[1].GetSize() == columns
}

// buildOnRows handles any other reshapes. It moves the second one ahead of the product,
// where it fails on the same shapes as before.
func buildOnRows(m *Match) (*New, error) {
	if _, err := columnsAsked(m); err != nil {
		return nil, err
	}
	weights, shape := m.Get("weights"), m.Get("shape")
	depth := weights.RecordedShape()[0]
	if depth < 1 || !m.AssumeShape(weights, weights.RecordedShape()...) {
		return nil, errShape
	}
	index := cmp.Or(m.Root.Attr("Tshape"), tfpb.TypeAttr(tfpb.DataType_DT_INT32))
	last := tensor.Tensor{Type: index.GetType(), Shape: []int64{1}}
	last.AppendBits(uint64(depth))
	leading := newNode("StridedSlice", opdef.Attrs{"T": index, "Index": tfpb.TypeAttr(tfpb.DataType_DT_INT64)}, shape, vector(0), vector(-1), vector(1))
	sizes := sideBySide(leading, Const(last)).(*New)
	sizes.Attrs["T"] = index
	return withInnerBias(m, newNode("Reshape", opdef.Attrs{"Tshape": index}, m.Get("rows").Ensured(-1, depth), sizes), weights)
}

// withInnerBias adds any bias that came before the second reshape.
func withInnerBias(m *Match, x, weights Input) (*New, error) {
	with, err := buildDense(m, x, weights)
	if bias := m.Get("bias"); bias.Exists() && err == nil {
		var fits bool
		if with.Inputs[2], fits = assumeTrailing(m, bias, 2, m.Get("weights").LastSize()); !fits {
			return nil, errUnlike
		}
	}
	return with, err
}

// buildBatched handles a BatchMatMulV2. That op fails on a vector, so the replacement checks that x is not one.
func buildBatched(m *Match) (*New, error) {
	x, weights := Input(m.Get("x")), m.Get("weights")
	if m.Get("x").ProvedLast(2) == nil {
		x = withAxes(x, 2)
	}
	if !m.AssumeRank(weights, 2) {
		return nil, errShape
	}
	return buildDense(m, x, weights)
}

// withAxes returns x behind nodes that copy nothing, and fail if x has fewer than count axes.
func withAxes(x Input, count int64) Input {
	squeezed := tfpb.ListAttr(&tfpb.AttrValue_ListValue{I: []int64{-count - 1}})
	return newNode("Squeeze", opdef.Attrs{"squeeze_dims": squeezed}, withIndices("ExpandDims", "Tdim", x, vector(-count-1)))
}

// buildEinsum handles an Einsum. The replacement checks the ranks that the equation demands.
func buildEinsum(m *Match) (*New, error) {
	xLabels, weightLabels, _ := equation(m.Root)
	x, named := Input(m.Get("x")), len(strings.Replace(xLabels, "...", "", 1))
	if named == len(xLabels) {
		x = m.Get("x").Ensured(anySizes(named)...)
	} else if named > 1 && m.Get("x").ProvedLast(named) == nil {
		x = withAxes(x, int64(named))
	}
	return buildDense(m, x, m.Get("weights").Ensured(anySizes(len(weightLabels))...))
}

func buildDense(m *Match, x, weights Input) (*New, error) {
	if isNarrow(m.Get("weights")) {
		return nil, errNarrow
	}
	return newDense(x, weights), nil
}

// isNarrow reports whether weights are known to have one column, or a handful of elements.
// The fused op would leave most of its SIMD lanes idle.
func isNarrow(weights Tensor) bool {
	const handful = 9
	shape := weights.RecordedShape()
	count, err := tensor.Count(shape)
	return len(shape) > 0 && err == nil && (int64(count) == shape[0] || count <= handful)
}

func newDense(x, weights Input) *New {
	return newNode(fused.Dense, opdef.Attrs{"activation": tfpb.StringAttr("none")}, x, weights, scalar(0))
}
