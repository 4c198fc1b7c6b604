package ops

import "math"

func init() {
	define(addon{
		doc:         "gives each pixel of NHWC images its distance to the nearest zero in the same image and channel.",
		legacy:      true,
		kernelTypes: map[string][]DataType{"dtype": {Float16, Float32, Float64}},
		Def: Def{
			Name:    "EuclideanDistanceTransform",
			Inputs:  []string{"images: uint8"},
			Outputs: []string{"transformed_images: dtype"},
			Attrs:   []string{"dtype: {bfloat16, half, float, double}"},
			Ranks:   map[string]int{"images": 4},
			Shapes:  []string{"images"},
			Compose: distanceTransform,
		},
		// Up to Addons 0.12 the images had the type of the result.
		former: &former{lastMinor: 4, change: func(def *Def) {
			def.Inputs, def.Compose = []string{"images: dtype"}, formerDistanceTransform
		}},
	})
}

// noZeroDistance fills a plane that has no zero: the root of the type's largest value.
var noZeroDistance = map[DataType]float64{
	Float16: 255.875,
	Float32: math.Sqrt(math.MaxFloat32),
	Float64: math.Sqrt(math.MaxFloat64),
}

// formerNoZeroDistance did so up to Addons 0.12: the largest value itself.
var formerNoZeroDistance = map[DataType]float64{Float16: 65504, Float32: math.MaxFloat32, Float64: math.MaxFloat64}

func distanceTransform(g *Graph, in []Value) []Value { return distances(g, in[0], noZeroDistance) }

func formerDistanceTransform(g *Graph, in []Value) []Value {
	return distances(g, in[0], formerNoZeroDistance)
}

func distances(g *Graph, images Value, noZero map[DataType]float64) []Value {
	dtype, computed := g.Type("dtype"), Float32
	if dtype == Float64 {
		computed = Float64
	}
	requirePixels(g, "images", images, 4)
	dims := pixelDims(g, images, 4)
	batch, height, width, channels := dims[0], dims[1], dims[2], dims[3]

	// The second pass may take a round for each step along its axis, so it gets the shorter one.
	// Each pass has its axis first, where a shift copies whole rows.
	long, short := height.atLeast(width), height.atMost(width)
	order := height.less(width).choose([]int{2, 1, 0, 3}, []int{1, 2, 0, 3})
	zero := images.reshape(batch, height, width, channels).equals(0).op("Transpose", order)
	// Planes without a zero would keep the second pass going to the end.
	hasZero := zero.op("Any", []int{0, 1})
	start := zero.or(hasZero.op("LogicalNot")).choose(g.Const(computed, 0), math.Inf(1))

	swap := []int{1, 0, 2, 3}
	squared := nearestInPlane(g, nearestInLine(g, start, long).op("Square").op("Transpose", swap), short)
	// Stock Sqrt may only estimate a float32 root: on TensorFlow 2.8 and Intel's CPUs, √1 is 0.99999994.
	root := squared.Cast(Float64).op("Sqrt").Cast(computed)
	distance := hasZero.choose(root.Cast(dtype), noZero[dtype])
	back := g.Op("GatherV2", swap, order.op("InvertPermutation"), 0)
	return []Value{distance.op("Transpose", back).op("Reshape", images.shape64())}
}

// leastAtOffset returns the lesser of v[i − offset] and v[i + offset] along the first axis. Past
// an end it takes the last element, which is nearer than the offset says, and so does no harm.
func leastAtOffset(g *Graph, v, length, offset Value) Value {
	at := g.count(length)
	before, after := at.Sub(offset).atLeast(0), at.atMost(length.Sub(1).Sub(offset)).Add(offset)
	return v.op("GatherV2", before, 0).atMost(v.op("GatherV2", after, 0))
}

// nearestInLine turns 0 at zeros and ∞ elsewhere into distances along the first axis. Each round
// doubles the reach.
func nearestInLine(g *Graph, start, length Value) Value {
	return g.While([]Value{start, g.Const(Int32, 1)},
		func(state []Value) Value { return state[1].less(length) },
		func(state []Value) []Value {
			best, offset := state[0], state[1]
			further := leastAtOffset(g, best, length, offset).Add(offset.Cast(best.Type()))
			return []Value{best.atMost(further), offset.Add(offset.atMost(length.Sub(offset)))}
		})[0]
}

// nearestInPlane returns the least of squared[i + k] + k² along the first axis. It stops once
// k² alone is more than every result.
func nearestInPlane(g *Graph, squared, length Value) Value {
	cost := func(offset Value) Value { return offset.Cast(squared.Type()).op("Square") }
	return g.While([]Value{squared, g.Const(Int32, 1)},
		func(state []Value) Value {
			best, offset := state[0], state[1]
			return offset.less(length).and(cost(offset).less(best.op("Max", []int{0, 1, 2, 3})))
		},
		func(state []Value) []Value {
			best, offset := state[0], state[1]
			return []Value{best.atMost(leastAtOffset(g, squared, length, offset).Add(cost(offset))), offset.Add(1)}
		})[0]
}
