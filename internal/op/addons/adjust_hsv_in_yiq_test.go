package addons_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

func adjustHsv(inputs ...tensor.Tensor) call { return call{op: "AdjustHsvInYiq", inputs: inputs} }

// adjustedInYiq takes each pixel to YIQ, turns and scales it there, and takes it back.
func adjustedInYiq(images tensor.Tensor, angle, saturation, value float64) tensor.Tensor {
	sin, cos := math.Sincos(angle)
	return fill(f32, images.Shape, func(at int) float64 {
		first := at - at%3
		r, g, b := images.Float(first), images.Float(first+1), images.Float(first+2)
		y, i, q := 0.299*r+0.587*g+0.114*b, 0.596*r-0.274*g-0.322*b, 0.211*r-0.523*g+0.312*b
		i, q = saturation*(i*cos-q*sin), saturation*(i*sin+q*cos)
		return value * [3]float64{
			y + 0.95617069*i + 0.62143257*q, y - 0.2726886*i - 0.64681324*q, y - 1.103744*i + 1.70062309*q,
		}[at%3]
	})
}

func TestAdjustHsvMatchesTheColourSpace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random, shape := drawRandom(t), append(drawShape(t, 2, 4, 9), 3)
		images := fill(f32, shape, func(int) float64 {
			if random.IntN(200) == 0 {
				return math.NaN() // it must stay in its own pixel
			}
			return random.Float64()*2 - 1
		})
		angle := of(f32, nil, random.NormFloat64()*pick(random, 0.0, 1, 1000))
		saturation, value := of(f32, nil, random.Float64()*4-2), of(f32, nil, random.Float64()*4-2)
		adjustHsv(images, angle, saturation, value).gives(t, tolerance{abs: 4e-6},
			adjustedInYiq(images, angle.Float(0), saturation.Float(0), value.Float(0)))
	})
}

func TestAdjustHsvTakesOddInput(t *testing.T) {
	one, empty := of(f32, nil, 1), zeros(f32, huge, 0, 3)
	adjustHsv(empty, one, one, one).gives(t, tolerance{}, empty)
	nan := math.NaN()
	adjustHsv(zeros(f32, 1, 1, 3), of(f32, nil, math.Inf(1)), one, one).gives(t, tolerance{},
		of(f32, []int64{1, 1, 3}, nan, nan, nan))
}

func TestAdjustHsvRefusesBadShapes(t *testing.T) {
	images, x, vector := zeros(f32, 2, 2, 3), zeros(f32), zeros(f32, 1)
	for message, c := range map[string]call{
		"images must have rank 3 or more, but has shape []":                        adjustHsv(x, vector, x, x),
		"images must have rank 3 or more, but has shape [2 3]":                     adjustHsv(zeros(f32, 2, 3), x, x, x),
		"images must have 3 channels in its last dimension, but has shape [3 3 0]": adjustHsv(zeros(f32, 3, 3, 0), vector, x, x),
		"delta_h must be a scalar, but has shape [1]":                              adjustHsv(images, vector, vector, vector),
		"scale_s must be a scalar, but has shape [0]":                              adjustHsv(images, x, zeros(f32, 0), vector),
		"scale_v must be a scalar, but has shape [2 2 3]":                          adjustHsv(images, x, x, images),
	} {
		c.refuses(t, capi.InvalidArgument, "%s", message)
	}
}

func largeAdjustment() call {
	return adjustHsv(noise(f32, 1, 3, 301, 311, 3), of(f32, nil, 0.7), of(f32, nil, 1.3), of(f32, nil, 0.9))
}

func TestAdjustHsvOfLargeImages(t *testing.T) {
	largeAdjustment().agreesOnAnyThreads(t, tolerance{abs: 1e-6})
	largeAdjustment().composesWithKnownShapes(t, tolerance{abs: 1e-6})
}
