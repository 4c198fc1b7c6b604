package addons_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// bag is EmbeddingBag, or its Grad if there are four inputs.
func bag(combiner string, inputs ...tensor.Tensor) call {
	op := map[int]string{3: "EmbeddingBag", 4: "EmbeddingBagGrad"}[len(inputs)]
	return call{op, catalog.Attrs{"combiner": tfpb.StringAttr(combiner)}, inputs}
}

// checkBags holds both ops to their formulas.
func checkBags(t rapid.TB, combiner string, indices, params, weights, grads tensor.Tensor) {
	length, width, divisor := int(indices.Shape[1]), int(params.Shape[1]), 1.0
	if combiner == "MEAN" {
		divisor = float64(length)
	}
	output, toParams, toWeights := make([]float64, grads.Len()), make([]float64, params.Len()), make([]float64, weights.Len())
	for i := range indices.Len() {
		for d := range width {
			p, o := int(indices.Int(i))*width+d, i/length*width+d
			output[o] += weights.Float(i) * params.Float(p)
			toParams[p] += weights.Float(i) * grads.Float(o) / divisor
			toWeights[i] += params.Float(p) * grads.Float(o) / divisor
		}
	}
	dtype, within := params.Type, rounding[params.Type]
	bag(combiner, indices, params, weights).gives(t, within,
		fill(dtype, grads.Shape, func(i int) float64 { return output[i] / divisor }))
	within.abs *= 10
	bag(combiner, indices, params, weights, grads).gives(t, within,
		of(dtype, params.Shape, toParams...), of(dtype, weights.Shape, toWeights...))
}

func TestEmbeddingBagMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := drawRandom(t)
		dtype, combiner := pick(random, floatTypes...), pick(random, "SUM", "MEAN")
		count, length, rows := random.Int64N(6), random.Int64N(7), random.Int64N(9)
		width := random.Int64N(pick[int64](random, 4, 40, 150))
		badShare, oddShare := pick(random, 0, 0, 0, 0.1), pick(random, 0, 0.02)
		indexType := pick(random, i32, i64)
		indices := fill(indexType, []int64{count, length}, func(int) int64 {
			if rows == 0 || random.Float64() < badShare {
				return pick(random, -1, rows, math.MaxInt32, math.MinInt32, 1<<32, math.MinInt64)
			}
			return random.Int64N(rows)
		})
		params, weights := eighths(random, dtype, -2, oddShare, rows, width), eighths(random, dtype, -2, oddShare, count, length)
		grads := eighths(random, dtype, -2, oddShare, count, width)
		for i := range indices.Len() {
			if index := indices.Int(i); index < 0 || index >= rows {
				for _, c := range []call{bag(combiner, indices, params, weights), bag(combiner, indices, params, weights, grads)} {
					c.refuses(t, capi.InvalidArgument,
						"indices at [%d %d] is %d, but an index must be at least 0 and less than %d, the number of rows in params",
						int64(i)/length, int64(i)%length, index, rows)
				}
				return
			}
		}
		checkBags(t, combiner, indices, params, weights, grads)
	})
}

func TestEmbeddingBagInSeveralChunks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, length := range []int64{11, 12} {
		checkBags(t, "SUM", noise(i32, 50, 300, length), eighths(random, f32, -2, 0, 50, 200),
			eighths(random, f32, -2, 0, 300, length), eighths(random, f32, -2, 0, 300, 200))
	}
}

// largeBags has the four inputs of the Grad.
func largeBags(count, length, rows, width int64) []tensor.Tensor {
	return []tensor.Tensor{
		noise(i32, float64(rows), count, length), noise(f32, 1, rows, width), noise(f32, 1, count, length), noise(f32, 1, count, width),
	}
}

func TestEmbeddingBagOfLargeInputs(t *testing.T) {
	inputs := largeBags(500, 23, 700, 90)
	for _, c := range []call{bag("MEAN", inputs[:3]...), bag("MEAN", inputs...)} {
		c.agreesOnAnyThreads(t, tolerance{rel: 1e-5})
		c.composesWithKnownShapes(t, tolerance{rel: 1e-5})
	}
}

func TestEmbeddingBagTakesHugeEmptyTensors(t *testing.T) {
	for _, sizes := range [][4]int64{{huge, 0, huge, 0}, {0, huge, 0, huge}, {0, huge, 3, 2}, {2, 3, huge, 0}} {
		indices, weights := zeros(i32, sizes[:2]...), zeros(f32, sizes[:2]...)
		params, output := zeros(f32, sizes[2:]...), zeros(f32, sizes[0], sizes[3])
		bag("MEAN", indices, params, weights).gives(t, tolerance{}, output)
		bag("MEAN", indices, params, weights, output).gives(t, tolerance{}, params, weights)
	}
}

func TestEmbeddingBagRefusesBadShapes(t *testing.T) {
	indices, params, weights, grads := zeros(i32, 2, 3), zeros(f32, 5, 4), zeros(f32, 2, 3), zeros(f32, 2, 4)
	for message, inputs := range map[string][]tensor.Tensor{
		"indices must have rank 2, but has shape [6]":                    {zeros(i32, 6), zeros(f32), weights},
		"params must have rank 2, but has shape []":                      {indices, zeros(f32), zeros(f32)},
		"params must have rank 2, but has shape [5 4 1]":                 {indices, zeros(f32, 5, 4, 1), weights},
		"weights must have the shape of indices, [2 3], but has [2 1]":   {indices, params, zeros(f32, 2, 1)},
		"weights must have the shape of indices, [2 3], but has [2 3 1]": {indices, params, zeros(f32, 2, 3, 1)},
	} {
		bag("SUM", inputs...).refuses(t, capi.InvalidArgument, "%s", message)
		bag("SUM", slices.Concat(inputs, []tensor.Tensor{grads})...).refuses(t, capi.InvalidArgument, "%s", message)
	}
	for _, shape := range [][]int64{{2, 5}, {1, 4}, {8}, {}} {
		bag("SUM", indices, params, weights, zeros(f32, shape...)).refuses(t, capi.InvalidArgument,
			"grads must have the shape of the output, [2 4], but has %v", shape)
	}
	bag("SUM", zeros(i32, huge, 0), zeros(f32, 0, huge), zeros(f32, huge, 0)).refuses(t, capi.InvalidArgument,
		"a tensor of shape [%d %d] is too large", huge, huge)
}
