package fuse

import (
	"fmt"
	"testing"
)

// moments defines the mean m of x, and its variance plus epsilon, v.
func moments(x, axes string) string {
	return fmt.Sprintf(`m := Mean(%[1]s, ints(%[2]s), "keep_dims=true")
		v := AddV2(Mean(SquaredDifference(%[1]s, StopGradient(m)), ints(%[2]s), "keep_dims=true"), 0.25);`, x, axes)
}

func TestLayerNorm(t *testing.T) {
	const (
		keras2 = "i := Mul(Rsqrt(v), g); y := AddV2(Mul(x, i), Sub(o, Mul(m, i)))"
		whole  = "LayerNorm(x, 0, 0, g, o, epsilon=0.25)"
		bare   = "LayerNorm(x, 0, 0, 1, 0, epsilon=0.25)"
	)
	batchNorm := func(x, width, attrs string) string {
		return `count := Mul(StridedSlice(Shape(` + x + `), ints(0), ints(1), ints(1), "shrink_axis_mask=1"), int(4), "T=int32")
			rows := Pack(int(1), count, ` + width + `, int(1), "T=int32")
			y := Reshape(FusedBatchNormV3(Reshape(` + x + `, rows), Fill(Pack(count, "T=int32"), 1), Fill(Pack(count, "T=int32"), 0), n, n, "U=float32 epsilon=0.25 ` + attrs + `"), Shape(` + x + `))`
	}
	// Later versions of Keras 2 multiply slices of the shape.
	sliced := func(x, bounds string) string {
		return batchNorm(x, `Prod(StridedSlice(Shape(`+x+`), `+bounds+`), ints(0))`, "data_format='NCHW'")
	}
	const (
		last    = `ints(2), ints(0), ints(1), "end_mask=1"`
		squares = `v := AddV2(Mean(Square(x), ints(-1), "keep_dims=true"), 0.25);`
		rms     = "LayerNorm(x, 0, 0, g, 0, centre=false, epsilon=0.25)"
	)
	check(t, "x := checked(-1, 4, 4); z := input(-1, 4, 4); g := weight(4); o := weight(4); n := input(1)", map[string]change{
		"Keras 2":         {moments("x", "2") + keras2, whole},
		"with no weights": {moments("x", "-1") + "i := Rsqrt(v); y := AddV2(Mul(x, i), Mul(Neg(m), i))", bare},
		"early Keras 3":   {moments("x", "2") + "i := Mul(Rsqrt(v), g); y := AddV2(Mul(x, i), AddV2(Mul(Neg(m), i), o))", whole},
		"Keras 3":         {moments("x", "2") + "y := AddV2(Mul(Sub(x, m), Mul(Rsqrt(v), g)), o)", whole},
		"TensorFlow 2.22": {`m := Mean(x, ints(2), "keep_dims=true"); d := Sub(x, StopGradient(m))
			v := Maximum(Sub(Mean(Square(d), ints(2), "keep_dims=true"), Square(Mean(d, ints(2), "keep_dims=true"))), Cast(int(0), "DstT=float32"))
			y := Mul(Sub(x, m), Rsqrt(AddV2(v, 0.25)))`, bare},
		"by hand":             {`d := Sub(x, Mean(x, ints(-1), "keep_dims=true")); y := RealDiv(d, Sqrt(AddV2(Mean(Square(d), ints(-1), "keep_dims=true"), 0.25)))`, bare},
		"a gain of rank 3":    {moments("x", "2") + "r := weight(1, 1, 4); y := Mul(Sub(x, m), Mul(Rsqrt(v), r))", "LayerNorm(x, 0, 0, Reshape(r, const), 0, epsilon=0.25)"},
		"a gain of rank 4":    {moments("x", "2") + "r := weight(1, 1, 1, 4); y := Mul(Sub(x, m), Mul(Rsqrt(v), r))", because(errShape)},
		"a traced rank":       {moments("z", "2") + "y := Mul(Sub(z, m), Rsqrt(v))", "if rank z = 3: Opbridge>LayerNorm"},
		"any rank":            {moments("z", "-1") + "y := Mul(Sub(z, m), Rsqrt(v))", "LayerNorm(z, 0, 0, 1, 0, epsilon=0.25)"},
		"a traced width":      {moments("z", "-1") + "y := Mul(Sub(z, m), Mul(Rsqrt(v), g))", "if size -1 of z = 4: Opbridge>LayerNorm"},
		"a gain that changes": {moments("x", "2") + "r := variable(4); y := Mul(Sub(x, m), Mul(Rsqrt(v), r))", "if rank r = 1, size -1 of r = 4: Opbridge>LayerNorm"},
		"an inner axis":       {moments("x", "1") + keras2, because(errAxis)},
		"two axes":            {moments("x", "1, 2") + keras2, because(errAxis)},
		"a gain per row":      {moments("x", "2") + "r := weight(4, 1); y := Mul(Sub(x, m), Mul(Rsqrt(v), r))", because(errShape)},
		"a dropped axis":      {`m := Mean(x, ints(2)); y := Mul(Sub(x, m), Rsqrt(AddV2(Mean(SquaredDifference(x, m), ints(2)), 0.25)))`, because(errVariance)},
		"another centre":      {moments("x", "2") + "y := Mul(Sub(x, o), Rsqrt(v))", because(errVariance)},
		"RMS":                 {squares + "y := Mul(g, Mul(x, Rsqrt(v)))", rms},
		"RMS by reciprocal":   {squares + "y := Mul(Mul(x, Reciprocal(Sqrt(v))), g)", rms},
		"RMS by division":     {squares + "y := Mul(RealDiv(x, Sqrt(v)), g)", rms},
		"RMS of another":      {squares + "y := Mul(z, Rsqrt(v))", because(errVariance)},
		"batch norm":          {batchNorm("x", "int(4)", "data_format='NCHW'"), bare},
		"the last size":       {sliced("x", last), bare},
		"of a traced shape":   {sliced("z", last), "if size -1 of z = 4, rows[2] = 4, rank z = 3, size -2 of z = 4: Opbridge>LayerNorm"},
		"from the end":        {sliced("x", "ints(-1), ints(9), ints(1)"), bare},
		"the last two sizes":  {sliced("x", `ints(1), ints(0), ints(1), "end_mask=1"`), because(errAxis)},
		"sizes backwards":     {sliced("x", `ints(2), ints(0), ints(-1), "end_mask=1"`), because(errAxis)},
		"over more":           {batchNorm("x", "int(16)", "data_format='NCHW'"), because(errAxis)},
		"with channels last":  {batchNorm("x", "int(4)", ""), stays},
		"that only infers":    {batchNorm("x", "int(4)", "data_format='NCHW' is_training=false"), stays},
	}, LayerNorm)
}
