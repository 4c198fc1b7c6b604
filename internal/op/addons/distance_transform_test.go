package addons_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func distanceTransform(dtype tfpb.DataType, images tensor.Tensor) call {
	return call{"EuclideanDistanceTransform", catalog.Attrs{"dtype": tfpb.TypeAttr(dtype)}, []tensor.Tensor{images}}
}

// searchZeros measures from each pixel to every zero of its plane.
func searchZeros(dtype tfpb.DataType, images tensor.Tensor) tensor.Tensor {
	height, width, channels := int(images.Shape[1]), int(images.Shape[2]), int(images.Shape[3])
	locate := func(i int) (plane, y, x int) {
		return i/(height*width*channels)*channels + i%channels, i / (width * channels) % height, i / channels % width
	}
	zeros := map[int][][2]int{}
	for i, pixel := range images.Data {
		if plane, y, x := locate(i); pixel == 0 {
			zeros[plane] = append(zeros[plane], [2]int{y, x})
		}
	}
	noZero := map[tfpb.DataType]float64{f16: 255.875, f32: 1.8446743e19, f64: 1.3407807929942596e154}[dtype]
	return fill(dtype, images.Shape, func(i int) float64 {
		plane, y, x := locate(i)
		least := math.MaxInt
		for _, zero := range zeros[plane] {
			least = min(least, (y-zero[0])*(y-zero[0])+(x-zero[1])*(x-zero[1]))
		}
		if least == math.MaxInt {
			return noZero
		}
		return math.Sqrt(float64(least))
	})
}

func requireDistances(t rapid.TB, dtype tfpb.DataType, images tensor.Tensor) {
	t.Helper()
	distanceTransform(dtype, images).gives(t, tolerance{}, searchZeros(dtype, images))
}

func TestDistanceTransformMatchesASearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := drawRandom(t)
		shape := []int64{random.Int64N(3), random.Int64N(40), random.Int64N(40), random.Int64N(4)}
		zeroShare := pick(random, 0.001, 0.01, 0.1, 0.5, 0.95)
		if random.IntN(4) == 0 {
			shape, zeroShare = []int64{2, 1 + random.Int64N(150), 1 + random.Int64N(300), 1 + random.Int64N(2)}, pick(random, 1e-4, 1e-3)
		}
		requireDistances(t, pick(random, floatTypes...), fill(u8, shape, func(int) int {
			if random.Float64() < zeroShare {
				return 0
			}
			return 1 + random.IntN(255)
		}))
	})
}

func TestDistanceTransformIsExactWhereAddonsWasNot(t *testing.T) {
	for _, dtype := range floatTypes {
		requireDistances(t, dtype, of(u8, []int64{1, 5, 2, 1}, 1, 0, 1, 1, 1, 1, 0, 1, 1, 0))
		// Squares of these distances overflow half, and then int32.
		for _, shape := range [][]int64{{1, 2, 300, 1}, {1, 2, 50000, 1}, {1, 50000, 2, 1}} {
			requireDistances(t, dtype, fill(u8, shape, func(i int) int { return min(i, 1) }))
		}
	}
}

func TestDistanceTransformFillsPlanesWithoutAZero(t *testing.T) {
	for _, dtype := range floatTypes {
		images := of(u8, []int64{1, 1, 2, 2}, 0, 7, 0, 7)
		distanceTransform(dtype, images).gives(t, tolerance{}, searchZeros(dtype, images))
	}
}

func TestDistanceTransformTakesHugeEmptyTensors(t *testing.T) {
	for _, shape := range [][]int64{{1, huge, 0, 1}, {1, 0, 2e9, 1}, {0, 1e5, 1e5, 1e5}, {1e5, 1e5, 1e5, 0}} {
		distanceTransform(f32, zeros(u8, shape...)).gives(t, tolerance{}, zeros(f32, shape...))
	}
}

func TestDistanceTransformRefusesOtherRanks(t *testing.T) {
	for _, shape := range [][]int64{{}, {2, 2, 2}, {1, 2, 2, 1, 1}} {
		distanceTransform(f32, zeros(u8, shape...)).refuses(t, capi.InvalidArgument,
			"images must have rank 4, but has shape %v", shape)
	}
}

func largeDistanceTransform() call {
	return distanceTransform(f32, noise(u8, 200, 2, 400, 500, 2))
}

func TestDistanceTransformOfLargeImages(t *testing.T) {
	largeDistanceTransform().agreesOnAnyThreads(t, tolerance{})
	largeDistanceTransform().composesWithKnownShapes(t, tolerance{})
}
