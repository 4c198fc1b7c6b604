package addons_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var interpolations = []string{"NEAREST", "BILINEAR"}

func project(interpolation string, inputs ...tensor.Tensor) call {
	return call{"ImageProjectiveTransformV2", catalog.Attrs{"interpolation": tfpb.StringAttr(interpolation)}, inputs}
}

func sides(height, width int64) tensor.Tensor { return of(i32, []int64{2}, height, width) }

// sumOfProducts is ab + cd with each step rounded, which the conversions force on every CPU.
func sumOfProducts(a, b, c, d float32) float32 { return float32(a*b) + float32(c*d) }

func asFloat32(t tensor.Tensor, i int) float32 {
	switch tensor.KindOf(t.Type) {
	case tensor.Float:
		return float32(t.Float(i))
	case tensor.Uint:
		return float32(t.Bits(i))
	default:
		return float32(t.Int(i))
	}
}

// projected samples one element at a time.
func projected(interpolation string, images, transforms tensor.Tensor, height, width int64) tensor.Tensor {
	channels := images.Shape[3]
	out := tensor.Tensor{Type: images.Type, Shape: []int64{images.Shape[0], height, width, channels}}
	for i := range images.Shape[0] * height * width * channels {
		n, row, column := i/channels/width/height, float32(i/channels/width%height), float32(i/channels%width)
		t := func(j int) float32 { return float32(transforms.Float(int(n%transforms.Shape[0])*8 + j)) }
		k := sumOfProducts(t(6), column, t(7), row) + 1
		x, y := (sumOfProducts(t(0), column, t(1), row)+t(2))/k, (sumOfProducts(t(3), column, t(4), row)+t(5))/k
		index := func(y, x float64) (int, bool) {
			inside := y >= 0 && y < float64(images.Shape[1]) && x >= 0 && x < float64(images.Shape[2])
			return int(((n*images.Shape[1]+int64(y))*images.Shape[2]+int64(x))*channels + i%channels), inside
		}
		read := func(y, x float32) float32 {
			if at, inside := index(float64(y), float64(x)); inside {
				return asFloat32(images, at)
			}
			return 0
		}
		switch at, inside := index(math.Round(float64(y)), math.Round(float64(x))); {
		case k == 0 || interpolation == "NEAREST" && !inside:
			out.AppendBits(0)
		case interpolation == "NEAREST":
			out.AppendBits(images.Bits(at))
		default:
			left, top := float32(math.Floor(float64(x))), float32(math.Floor(float64(y)))
			along := func(y float32) float32 { return sumOfProducts(left+1-x, read(y, left), x-left, read(y, left+1)) }
			appendSaturated(&out, float64(sumOfProducts(top+1-y, along(top), y-top, along(top+1))))
		}
	}
	return out
}

func appendSaturated(t *tensor.Tensor, x float64) {
	largest := int64(math.MaxInt64) >> (64 - 8*max(tensor.SizeOf(t.Type), 4))
	switch {
	case tensor.KindOf(t.Type) == tensor.Float:
		t.AppendFloat(x)
	case math.IsNaN(x):
		t.AppendBits(0)
	case x >= float64(largest):
		t.AppendBits(uint64(largest))
	default:
		t.AppendBits(uint64(int64(max(x, -float64(largest)-1))))
	}
}

func randomPixels(random *rand.Rand, dtype tfpb.DataType, shape []int64) tensor.Tensor {
	if tensor.KindOf(dtype) == tensor.Float {
		return fill(dtype, shape, func(int) float64 {
			if random.IntN(100) == 0 {
				return pick(random, math.NaN(), math.Inf(1))
			}
			return random.NormFloat64()
		})
	}
	largest := int64(math.MaxInt64) >> (64 - 8*tensor.SizeOf(dtype))
	return fill(dtype, shape, func(int) int64 { return pick(random, random.Int64(), random.Int64N(200)-100, largest, ^largest, -1) })
}

// randomTransforms have few bits, so that their products with a coordinate are exact.
func randomTransforms(random *rand.Rand, count int64) tensor.Tensor {
	identity, spread := []float64{1, 0, 0, 0, 1, 0, 0, 0}, []float64{0.3, 0.3, 3, 0.3, 0.3, 3, 0.02, 0.02}
	style := random.IntN(4)
	return fill(f32, []int64{count, 8}, func(i int) float64 {
		switch {
		case style == 0: // ties, and zeros of the projection
			return identity[i%8] + pick(random, 0, 0, 0, 0.5, -0.5, -1)
		case style == 1 && random.IntN(8) == 0:
			return pick(random, math.NaN(), math.Inf(1), math.Inf(-1), 0x1p100, -0x1p100, 1<<31, 1<<63, 1<<24)
		default:
			return identity[i%8] + math.Round(1024*spread[i%8]*random.NormFloat64())/1024
		}
	})
}

// requireProjected is exact, but for the fallback's blends: some builds of TensorFlow fuse the
// stock op's multiplications and additions, which moves the last bit, and so a truncation.
func requireProjected(t rapid.TB, interpolation string, images, transforms tensor.Tensor, height, width int64) {
	t.Helper()
	c := project(interpolation, images, transforms, sides(height, width))
	want := projected(interpolation, images, transforms, height, width)
	if interpolation == "NEAREST" {
		c.gives(t, tolerance{}, want)
		return
	}
	got, err := c.run(ways["native"])
	require.NoError(t, err)
	requireClose(t, want, got[0], tolerance{}, "native")

	got, err = c.run(ways["fallback"])
	require.NoError(t, err)
	require.Equal(t, want.Type, got[0].Type)
	floats := func(t tensor.Tensor) tensor.Tensor {
		return fill(f32, t.Shape, func(i int) float64 { return float64(asFloat32(t, i)) })
	}
	// Each tolerance allows a few roundings of the largest value that randomPixels gives.
	within := map[tfpb.DataType]tolerance{
		u8: {abs: 1}, i32: {abs: 0x1p9}, i64: {abs: 0x1p41}, f16: {1e-3, 1e-6}, f32: {abs: 1e-6}, f64: {abs: 1e-6},
	}
	requireClose(t, floats(want), floats(got[0]), within[want.Type], "fallback")
}

func TestProjectiveTransformTruncatesAndSaturates(t *testing.T) {
	quarterRight := of(f32, []int64{1, 8}, 1, 0, 0.25, 0, 1, 0, 0, 0)
	for dtype, largest := range map[tfpb.DataType]int64{i32: math.MaxInt32, i64: math.MaxInt64} {
		images := of(dtype, []int64{1, 1, 2, 4}, 0, 0, largest, ^largest, 7, -7, largest, ^largest)
		project("BILINEAR", images, quarterRight, sides(1, 1)).gives(t, tolerance{},
			of(dtype, []int64{1, 1, 1, 4}, 1, -1, largest, ^largest))
	}
}

func TestProjectiveTransformMatchesAPlainSampler(t *testing.T) {
	for _, dtype := range catalog.Lookup("Addons>ImageProjectiveTransformV2").Types["dtype"] {
		t.Run(tensor.TypeName(dtype), rapid.MakeCheck(func(t *rapid.T) {
			random := drawRandom(t)
			interpolation, wide := pick(random, interpolations...), pick[int64](random, 6, 6, 90)
			shape := []int64{pick[int64](random, 0, 1, 1, 2, 2, 3), random.Int64N(12), random.Int64N(wide), pick[int64](random, 0, 1, 1, 2, 3, 3, 4, 5, 19)}
			images, transforms := randomPixels(random, dtype, shape), randomTransforms(random, pick(random, 1, shape[0]))
			requireProjected(t, interpolation, images, transforms, 1+random.Int64N(12), 1+random.Int64N(wide))
		}))
	}
}

func TestProjectiveTransformTakesHugeEmptyTensors(t *testing.T) {
	shared := zeros(f32, 1, 8)
	for _, interpolation := range interpolations {
		project(interpolation, zeros(i32, 1, huge, 0, 2), shared, sides(2, 3)).gives(t, tolerance{}, zeros(i32, 1, 2, 3, 2))
		project(interpolation, zeros(i32, 1, 0, huge, 2), shared, sides(2, 3)).gives(t, tolerance{}, zeros(i32, 1, 2, 3, 2))
		project(interpolation, zeros(f32, huge, 1, 1, 0), shared, sides(2, 3)).gives(t, tolerance{}, zeros(f32, huge, 2, 3, 0))
		project(interpolation, zeros(u8, 0, 1, 1, 3), shared, sides(2e9, 1e6)).gives(t, tolerance{}, zeros(u8, 0, 2e9, 1e6, 3))
	}
}

func TestProjectiveTransformRefusesBadInput(t *testing.T) {
	images, transforms, size := zeros(f32, 3, 2, 2, 1), zeros(f32, 1, 8), sides(2, 2)
	nearest := func(inputs ...tensor.Tensor) call { return project("NEAREST", inputs...) }
	const tooLarge = "the result must have at most 2147483647 elements, but would have shape "
	for message, c := range map[string]call{
		"interpolation must be NEAREST or BILINEAR, but is 'nearest'":       project("nearest", images, transforms, size),
		"interpolation must be NEAREST or BILINEAR, but is ''":              project("", images, transforms, size),
		"images must have rank 4, but has shape [2 2 1]":                    nearest(zeros(f32, 2, 2, 1), zeros(f32), size),
		"transforms must have shape [3 8] or one shared row, but has [8]":   nearest(images, zeros(f32, 8), zeros(i32)),
		"transforms must have shape [3 8] or one shared row, but has [2 8]": nearest(images, zeros(f32, 2, 8), size),
		"transforms must have shape [3 8] or one shared row, but has [3 9]": nearest(images, zeros(f32, 3, 9), size),
		"output_shape must be a vector of 2 values, but has shape []":       nearest(images, transforms, zeros(i32)),
		"output_shape must be a vector of 2 values, but has shape [1 2]":    nearest(images, transforms, zeros(i32, 1, 2)),
		"output_shape must be positive, but is [0 2]":                       nearest(images, transforms, sides(0, 2)),
		"output_shape must be positive, but is [2 -2147483648]":             nearest(images, transforms, sides(2, math.MinInt32)),
		tooLarge + "[3 30000 30000 1]":                                      nearest(images, transforms, sides(30000, 30000)),
		tooLarge + "[3 2147483647 2147483647 1]":                            nearest(images, transforms, sides(math.MaxInt32, math.MaxInt32)),
		tooLarge + "[1099511627776 2147483647 2147483647 0]":                nearest(zeros(f32, huge, 1, 1, 0), transforms, sides(math.MaxInt32, math.MaxInt32)),
	} {
		c.refuses(t, capi.InvalidArgument, "%s", message)
	}
}

// Integers take the most memory, being blended as floats. These weights are exact.
func largeProjection() call {
	transforms := of(f32, []int64{1, 8}, 0.875, -0.3125, 20, 0.3125, 0.875, -15, 0, 0)
	return project("BILINEAR", noise(i32, 1000, 2, 500, 500, 1), transforms, sides(450, 600))
}

func TestProjectiveTransformOnThreadsAndKnownShapes(t *testing.T) {
	largeProjection().agreesOnAnyThreads(t, tolerance{})
	largeProjection().composesWithKnownShapes(t, tolerance{})
}
