package fuse

import "testing"

func TestNeighbours(t *testing.T) {
	const dense = "d := shaped(BatchMatMulV2(x, w), -1, -1, 4);"
	mish := func(x string) string { return "a := " + x + "; y := Mul(a, Tanh(Softplus(a)))" }
	norm := func(of string) string {
		return "s := shaped(" + of + `, -1, -1, 4); c := Sub(s, Mean(s, ints(-1), "keep_dims=true"))
			n := Mul(c, Rsqrt(AddV2(Mean(Square(c), ints(-1), "keep_dims=true"), 0.25)));`
	}
	heads := func(batch string) string {
		return "`c = Const() value={tensor{dtype:DT_FLOAT,tensor_shape{dim{size:4}dim{size:6}},float_val:1}}`; y := Reshape(BatchMatMulV2(x, c), " +
			"Pack(StridedSlice(Shape(x), ints(" + batch + `), ints(0), ints(1), "shrink_axis_mask=1"), int(-1), int(2), int(3)))`
	}
	const attention = `heads := checked(-1, 2, -1, 2); a := BatchMatMulV2(Softmax(BatchMatMulV2(heads, heads, "adj_y=true")), heads);`
	check(t, "x := checked(-1, -1, 4); z := checked(-1, 1, 4); w := weight(4, 4); b := weight(4); g := weight(4); column := weight(4, 1)", map[string]change{
		"dense, bias and relu":     {dense + "y := Relu(BiasAdd(d, b))", "Dense(x, w, b, activation=relu)"},
		"dense, bias and mish":     {dense + mish("AddV2(b, d)"), "Dense(x, w, b, activation=mish)"},
		"a bias after relu":        {dense + "y := BiasAdd(Relu(d), b)", "BiasAdd(Dense(x, w, 0, activation=relu), b)"},
		"two biases":               {dense + "y := BiasAdd(BiasAdd(d, b), g)", "BiasAdd(Dense(x, w, b), g)"},
		"a bias per row":           {dense + "y := AddV2(d, column)", "AddV2(Dense(x, w, 0), column)"},
		"channels first":           {dense + `y := BiasAdd(d, b, "data_format='NCHW'")`, "BiasAdd(Dense(x, w, 0), b)"},
		"a product used twice":     {dense + "y := Sub(BiasAdd(d, b), d)", "Sub(BiasAdd(Dense(x, w, 0), b), Dense(x, w, 0))"},
		"MatMul, bias and mish":    {"tall := weight(32, 4); r := input(-1, 32);" + mish("BiasAdd(MatMul(r, tall), b)"), "Dense(EnsureShape(r), tall, b, activation=mish)"},
		"a MatMul of short sums":   {mish("BiasAdd(MatMul(x, w), b)"), "BiasActivation(BiasAdd(MatMul(x, w), b), 0, activation=mish)"},
		"a MatMul to one column":   {"thin := weight(32, 1);" + mish("MatMul(x, thin)"), "BiasActivation(MatMul(x, thin), 0, activation=mish)"},
		"MatMul, bias and relu":    {"y := Relu(BiasAdd(MatMul(x, w), b))", stays},
		"bias and mish":            {mish("BiasAdd(x, b)"), "BiasActivation(x, b, activation=mish)"},
		"a convolution's bias":     {mish("BiasAdd(shaped(Conv2D(x, w), -1, -1, -1, 4), b)"), "BiasActivation(BiasAdd(Conv2D(x, w), b), 0, activation=mish)"},
		"a bias that widens":       {mish("AddV2(column, b)"), "BiasActivation(AddV2(column, b), 0, activation=mish)"},
		"gain and offset":          {norm("Neg(x)") + "y := AddV2(Mul(g, n), b)", "LayerNorm(Neg(x), 0, 0, g, b, epsilon=0.25)"},
		"a gain after an offset":   {norm("Neg(x)") + "y := Mul(AddV2(n, b), g)", "Mul(LayerNorm(Neg(x), 0, 0, 1, b, epsilon=0.25), g)"},
		"bias and residual":        {norm("AddV2(shaped(BiasAdd(x, b), -1, -1, 4), z)") + "y := Identity(n)", "Identity(LayerNorm(x, b, z, 1, 0, epsilon=0.25))"},
		"residual and bias":        {norm("AddV2(z, shaped(BiasAdd(x, b), -1, -1, 4))") + "y := Identity(n)", "Identity(LayerNorm(x, b, z, 1, 0, epsilon=0.25))"},
		"a narrow residual":        {norm("AddV2(x, column)") + "y := Identity(n)", "Identity(LayerNorm(AddV2(x, column), 0, 0, 1, 0, epsilon=0.25))"},
		"a sum that goes on":       {norm("AddV2(x, z)") + "y := Sub(s, n)", "Sub(AddV2(x, z), LayerNorm(AddV2(x, z), 0, 0, 1, 0, epsilon=0.25))"},
		"a traced residual":        {"r := input(-1, -1, 4);" + norm("AddV2(x, r)") + "y := Identity(n)", "Identity(LayerNorm(AddV2(x, r), 0, 0, 1, 0, epsilon=0.25))"},
		"a bias on a traced width": {"r := input(-1, 4);" + mish("AddV2(r, b)"), "BiasActivation(AddV2(r, b), 0, activation=mish)"},
		"a bias that changes":      {dense + "v := variable(4); y := AddV2(d, v)", "AddV2(Dense(x, w, 0), v)"},
		"one that BiasAdd checks":  {dense + "v := variable(4); y := BiasAdd(d, v)", "Dense(x, w, EnsureShape(v))"},
		"split into heads":         {heads("0"), "Dense(x, Reshape(1, const), 0)"},
		"into other rows":          {heads("1"), "Reshape(Dense(x, 1, 0), Pack(StridedSlice(Shape(x), const, const, const), const, const, const))"},
		"heads reshaped": {attention + `p := Transpose(a, ints(0, 2, 1, 3)); y := Reshape(p, ConcatV2(GatherV2(Shape(p), ints(0, 1), int(0)), ints(4), int(0)))`,
			"Attention(heads, heads, heads, 0, layout=BNTH, output_layout=BTF, scale=1)"},
		"heads put back": {attention + "y := Transpose(a, ints(0, 2, 1, 3))", "Attention(heads, heads, heads, 0, layout=BNTH, scale=1)"},
		"heads merged": {attention + `o := weight(2, 2, 4); y := BiasAdd(Einsum(Transpose(a, ints(0, 2, 1, 3)), o, "equation='abcd,cde->abe'"), b)`,
			"Dense(Attention(heads, heads, heads, 0, layout=BNTH, output_layout=BTF, scale=1), Reshape(o, const), b)"},
	}, Activations, Dense, Attention, LayerNorm, Neighbours)
}
