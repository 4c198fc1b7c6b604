package fuse

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/fused"
)

func TestDense(t *testing.T) {
	const dense = "Dense(x, w, 0)"
	tensordot := func(x, leading string) string {
		return fmt.Sprintf("y := Reshape(MatMul(Reshape(%s, ints(-1, 4)), w), ConcatV2(%s, ints(3), ints(0)))", x, leading)
	}
	const leading = "GatherV2(Shape(x), ints(0, 1), ints(0))"
	// onRows is the expected layer when both reshapes end up ahead of it.
	onRows := func(x, leading string) string {
		return fmt.Sprintf("Dense(Reshape(Reshape(%s, const), ConcatV2(StridedSlice(ConcatV2(%s, const, const), const, const, const), const, const)), w, 0)", x, leading)
	}
	einsum := func(x, equation string) string { return `y := Einsum(` + x + `, "equation='` + equation + `'")` }
	check(t, "x := checked(-1, -1, 4); z := input(-1, -1, 4); w := weight(4, 3); h := weight(4, 2, 3); v := variable(4, 3)", map[string]change{
		"tensordot":             {tensordot("Transpose(x, ConcatV2(ints(0, 1), ints(2), ints(0)))", leading), dense},
		"with a real transpose": {tensordot("Transpose(x, ints(1, 0, 2))", leading), onRows("Transpose(x, const)", "GatherV2(Shape(x), const, const)")},
		"to other sizes":        {tensordot("x", "GatherV2(Shape(x), ints(1, 0), ints(0))"), onRows("x", "GatherV2(Shape(x), const, const)")},
		"of a traced rank":      {tensordot("z", "GatherV2(Shape(z), ints(0, 1), ints(0))"), onRows("z", "GatherV2(Shape(z), const, const)")},
		"static sizes":          {"s := checked(2, 5, 4);" + tensordot("s", "ints(2, 5)"), "Dense(s, w, 0)"},
		"over two axes":         {"s := checked(5, 2, 2);" + tensordot("s", "ints(5)"), onRows("s", "const")},
		"to other columns":      {"y := Reshape(MatMul(Reshape(x, ints(-1, 4)), w), ints(-1, 6))", stays},
		"weights that change":   {"s := checked(2, 5, 4); y := Reshape(MatMul(Reshape(s, ints(-1, 4)), v), ints(2, 5, 3))", "if rank v = 2, size -1 of v = 3: Opbridge>Dense"},
		"that keep their shape": {`"d = VarHandleOp() shape={shape{dim{size:4}dim{size:3}}}"; u := shaped(ReadVariableOp(d), 4, 3);
			y := Reshape(MatMul(Reshape(x, ints(-1, 4)), u), ConcatV2(` + leading + ", ints(3), ints(0)))", "Dense(x, EnsureShape(ReadVariableOp(d)), 0)"},
		"GPT-2": {"b := weight(1, 3); y := Reshape(AddV2(MatMul(Reshape(x, ints(-1, 4)), w), b), ConcatV2(" + leading + ", ints(3), ints(0)))",
			"Dense(x, w, Reshape(b, const))"},
		"batched":               {"y := BatchMatMulV2(x, w)", dense},
		"batched, of any rank":  {"y := BatchMatMulV2(z, w)", "Dense(Squeeze(ExpandDims(z, const)), w, 0)"},
		"batched, transposed":   {`y := BatchMatMulV2(x, w, "adj_y=true")`, stays},
		"weights for each":      {"y := BatchMatMulV2(x, h)", stays},
		"one column":            {"u := weight(40, 1); y := BatchMatMulV2(x, u)", because(errNarrow)},
		"a handful of weights":  {"u := weight(4, 2); y := BatchMatMulV2(x, u)", because(errNarrow)},
		"no weights":            {"u := input(4, 3); y := BatchMatMulV2(x, u)", stays},
		"einsum":                {einsum("x, w", "abc,cd->abd"), dense},
		"of traced ranks":       {einsum("z, v", "abc,cd->abd"), "Dense(EnsureShape(z), EnsureShape(v), 0)"},
		"into heads":            {einsum("x, h", "abc,cde->abde"), "Dense(x, h, 0)"},
		"with an ellipsis":      {einsum("z, w", "...c,cd->...d"), "Dense(z, w, 0)"},
		"that reorders":         {einsum("x, w", "abc,cd->bad"), stays},
		"that sums more":        {einsum("x, w", "abc,cd->ad"), stays},
		"that keeps a diagonal": {einsum("x, w", "abc,cb->abb"), stays},
		"over the other axis":   {einsum("x, w", "abc,dc->abd"), stays},
		"a plain MatMul":        {"y := MatMul(x, w)", stays},
	}, Dense)
}

func TestStateRanks(t *testing.T) {
	const (
		mean   = `m := Mean(x, ints(2), "keep_dims=true"); c := Sub(x, m)`
		layer  = `Einsum(c, w, "equation='abc,cd->abd'")`
		stated = "Einsum(Sub(EnsureShape(x), Mean(EnsureShape(x), const)), w)"
	)
	check(t, "x := input(-1, -1, 4); w := weight(4, 3);"+mean, map[string]change{
		"by a later layer":            {"y := " + layer, stated},
		"for all that reads it":       {"y := AddV2(x, " + layer + ")", "AddV2(EnsureShape(x), " + stated + ")"},
		"that allows more axes":       {`y := Einsum(c, w, "equation='...c,cd->...d'")`, stays},
		"that a signature omits":      {`y := Neg(m); e := ` + layer + `; "signature other(x) e"`, stays},
		"that a branch may omit":      {"y := Merge(" + layer + ", m)", stays},
		"whose result is fed":         {"e := " + layer + `; y := AddV2(e, x); "signature other(x, e) y"`, stays},
		"after a sum that drops axes": {`y := Einsum(Sum(c, ints(0)), w, "equation='...c,cd->...d'")`, stays},
	}, StateRanks)
}

func TestDenseInALoopThatIsGivenItsWeights(t *testing.T) {
	for given, want := range map[string]int{"w": 1, "x": 0} {
		r := &Run{Context: t.Context(), Graph: parse(t, constants("w 8 8")+`x := input(-1, -1, 8);
			"y = While(x, `+given+`) T=[float32,float32] body=&turn cond=&turn"
			"func turn(h, u) product:output:0 u; product = Einsum(h, u) T=float32 N=2 equation='abc,cd->abd'; end"`)}
		require.NoError(t, Dense(r))
		require.Equal(t, want, r.Graph.Ops()[fused.Dense], given)
	}
}
