package addons_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// resample is Resampler, or its Grad if there are three inputs.
func resample(inputs ...tensor.Tensor) call {
	return call{op: map[int]string{2: "Resampler", 3: "ResamplerGrad"}[len(inputs)], inputs: inputs}
}

// resampled returns the outputs of both ops, by their formulas.
func resampled(data, warp, grads tensor.Tensor) (output, toData, toWarp []float64) {
	output, toData, toWarp = make([]float64, grads.Len()), make([]float64, data.Len()), make([]float64, warp.Len())
	height, width, channels := int(data.Shape[1]), int(data.Shape[2]), int(data.Shape[3])
	for p := range warp.Len() / 2 {
		x, y, b := warp.Float(2*p), warp.Float(2*p+1), p/(warp.Len()/2/int(data.Shape[0]))
		if inside := x > -1 && x < float64(width) && y > -1 && y < float64(height); !inside || data.Len() == 0 {
			continue
		}
		u, v := x-math.Floor(x), y-math.Floor(y)
		for c := range channels {
			var d [4]float64
			g := grads.Float(p*channels + c)
			for corner, weight := range []float64{(1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v} {
				if i, j := int(y-v)+corner/2, int(x-u)+corner%2; i >= 0 && i < height && j >= 0 && j < width {
					at := ((b*height+i)*width+j)*channels + c
					d[corner] = data.Float(at)
					toData[at] += g * weight
				}
				output[p*channels+c] += weight * d[corner]
			}
			toWarp[2*p] += g * ((1-v)*(d[1]-d[0]) + v*(d[3]-d[2]))
			toWarp[2*p+1] += g * ((1-u)*(d[2]-d[0]) + u*(d[3]-d[1]))
		}
	}
	return output, toData, toWarp
}

func TestResamplerMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := drawRandom(t)
		// One size in twelve is 0.
		size := func(limit int64) int64 {
			return min(random.Int64N(12), 1) * (1 + random.Int64N(limit))
		}
		dtype, oddShare := pick(random, floatTypes...), pick(random, 0, 0.03)
		data := eighths(random, dtype, -2, oddShare, size(3), size(5), size(5), size(pick[int64](random, 4, 40)))
		points := []int64{data.Shape[0], size(12), size(4), size(2)}[:1+random.IntN(4)]
		warp := fill(dtype, slices.Concat(points, []int64{2}), func(i int) float64 {
			if random.IntN(12) == 0 {
				return pick(random, math.NaN(), math.Inf(1), math.Inf(-1), 1<<32, -1<<32, 1<<63, 1e30)
			}
			return float64(random.Int64N(4*data.Shape[2-i%2]+8)-5) / 4
		})
		grads := eighths(random, dtype, -2, oddShare, slices.Concat(points, data.Shape[3:])...)
		output, toData, toWarp := resampled(data, warp, grads)
		resample(data, warp).gives(t, tolerance{}, of(dtype, grads.Shape, output...))
		resample(data, warp, grads).gives(t, tolerance{}, of(dtype, data.Shape, toData...), of(dtype, warp.Shape, toWarp...))
	})
}

func TestResamplerKeepsDoublesInTheirCell(t *testing.T) {
	data, warp := of(f64, []int64{1, 1, 3, 1}, 0, 1, 9), of(f64, []int64{1, 2}, 1-0x1p-40, 0)
	resample(data, warp, of(f64, []int64{1, 1}, 1)).gives(t, tolerance{},
		of(f64, data.Shape, 0x1p-40, 1-0x1p-40, 0), of(f64, warp.Shape, 1, 0x1p-40-1))
}

// largeWarp has the three inputs of the Grad.
func largeWarp(batch, side, channels int64) []tensor.Tensor {
	data := noise(f32, 1, batch, side, side, channels)
	return []tensor.Tensor{data, noise(f32, float64(side+1), batch, side, side, 2), data}
}

func TestResamplerOfLargeInputs(t *testing.T) {
	inputs := largeWarp(5, 40, 19)
	for _, c := range []call{resample(inputs[:2]...), resample(inputs...)} {
		c.agreesOnAnyThreads(t, tolerance{1e-5, 1e-5})
		c.composesWithKnownShapes(t, tolerance{1e-5, 1e-5})
	}
}

func TestResamplerTakesHugeEmptyTensors(t *testing.T) {
	for _, shapes := range [][3][]int64{
		{{0, huge, 9, 9}, {0, huge, 2}, {0, huge, 9}},
		{{huge, 0, 9, 9}, {huge, 0, 2}, {huge, 0, 9}},
		{{1, huge, 9, 0}, {1, 3, 2}, {1, 3, 0}},
		{{1, 0, huge, 2}, {1, 3, 2}, {1, 3, 2}},
		{{1, 2, 2, 2}, {1, huge, 0, 2}, {1, huge, 0, 2}},
	} {
		data, warp, output := zeros(f32, shapes[0]...), zeros(f32, shapes[1]...), zeros(f32, shapes[2]...)
		resample(data, warp).gives(t, tolerance{}, output)
		resample(data, warp, output).gives(t, tolerance{}, data, warp)
	}
}

func TestResamplerRefusesBadShapes(t *testing.T) {
	const dataRank = "data must have rank 4, for batch, height, width and channels, but has shape "
	data, warp := zeros(f32, 2, 3, 4, 5), zeros(f32, 2, 6, 2)
	for _, bad := range []struct {
		data, warp tensor.Tensor
		code       capi.Code
		message    string
	}{
		{zeros(f32, 2, 3, 4), zeros(f32), capi.Unimplemented, dataRank + "[2 3 4]"},
		{zeros(f32), warp, capi.Unimplemented, dataRank + "[]"},
		{data, zeros(f32), capi.InvalidArgument, "warp must have rank 2 or more, but has shape []"},
		{data, zeros(f32, 2), capi.InvalidArgument, "warp must have rank 2 or more, but has shape [2]"},
		{data, zeros(f32, 1, 3), capi.Unimplemented, "the last dimension of warp must be 2, for x and y, but its shape is [1 3]"},
		{data, zeros(f32, 3, 6, 2), capi.InvalidArgument, "data and warp must have the same batch size, but have 2 and 3"},
	} {
		resample(bad.data, bad.warp).refuses(t, bad.code, "%s", bad.message)
		resample(bad.data, bad.warp, zeros(f32, 2, 6, 5)).refuses(t, bad.code, "%s", bad.message)
	}
	for _, shape := range [][]int64{{2, 6, 1}, {2, 30}, {}} {
		resample(data, warp, zeros(f32, shape...)).refuses(t, capi.InvalidArgument,
			"grad_output must have the shape of the output, [2 6 5], but has %v", shape)
	}
	resample(zeros(f32, 1, 0, 1, huge), zeros(f32, 1, 64, 2)).refuses(t, capi.InvalidArgument,
		"a tensor of shape [1 64 %d] is too large", huge)
}
