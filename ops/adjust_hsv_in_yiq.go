package ops

func init() {
	define(addon{
		doc:         "rotates the hue of RGB images by an angle in radians, and scales their saturation and value.",
		legacy:      true,
		kernelTypes: map[string][]DataType{"T": {Float32}},
		Def: Def{
			Name:    "AdjustHsvInYiq",
			Inputs:  []string{"images: T", "delta_h: float", "scale_s: float", "scale_v: float"},
			Outputs: []string{"output: T"},
			Attrs:   []string{"T: {uint8, int8, int16, int32, int64, half, float, double, bfloat16}"},
			Ranks:   map[string]int{"delta_h": 0, "scale_s": 0, "scale_v": 0},
			Shapes:  []string{"images"},
			Compose: adjustHsvInYiq,
		},
	})
}

// Both are 3×3, by rows.
var (
	yiqFromRGB = []float64{0.299, 0.587, 0.114, 0.596, -0.274, -0.322, 0.211, -0.523, 0.312}
	rgbFromYIQ = []float64{1, 0.95617069, 0.62143257, 1, -0.2726886, -0.64681324, 1, -1.103744, 1.70062309}
)

func adjustHsvInYiq(g *Graph, in []Value) []Value {
	images := in[0]
	shape, rank := images.shape64(), images.op("Rank")
	g.Require(rank.op("GreaterEqual", 3), "images must have rank 3 or more, but has shape %v", shape)
	g.Require(shape.op("GatherV2", rank.Sub(1), 0).equals(3),
		"images must have 3 channels in its last dimension, but has shape %v", shape)
	for i, name := range []string{"delta_h", "scale_s", "scale_v"} {
		g.Require(in[1+i].hasRank(0), name+" must be a scalar, but has shape %v", in[1+i].shape64())
	}

	// Grappler would infer from the ops below that the inputs themselves are scalars, and drop the checks.
	scalar := func(v Value) Value { return v.op("Reshape", []int{}) }
	angle, saturation, value := scalar(in[1]), scalar(in[2]), scalar(in[3])
	chroma := value.Mul(saturation)
	cos, sin := chroma.Mul(angle.op("Cos")), chroma.Mul(angle.op("Sin"))
	adjust := g.vector(value, 0, 0, 0, cos, sin.op("Neg"), 0, sin, cos).reshape(3, 3)
	matrix := g.Const(Float32, rgbFromYIQ).reshape(3, 3).op("MatMul", adjust).
		op("MatMul", g.Const(Float32, yiqFromRGB).reshape(3, 3))
	// An int64 shape, since there may be more pixels than int32 can count.
	pixels := images.op("Reshape", g.Const(Int64, []int{-1, 3}))
	return []Value{pixels.op("MatMul", matrix, With("transpose_b", true)).op("Reshape", shape)}
}
