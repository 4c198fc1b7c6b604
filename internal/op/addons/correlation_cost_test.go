package addons_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// correlator holds the attributes.
type correlator struct {
	kernel, reach, stride, step, pad int64
	format                           string
}

// of is CorrelationCost, or its Grad if there are three inputs.
func (c correlator) of(inputs ...tensor.Tensor) call {
	return call{map[int]string{2: "CorrelationCost", 3: "CorrelationCostGrad"}[len(inputs)], catalog.Attrs{
		"kernel_size": tfpb.IntAttr(c.kernel), "max_displacement": tfpb.IntAttr(c.reach), "stride_1": tfpb.IntAttr(c.stride),
		"stride_2": tfpb.IntAttr(c.step), "pad": tfpb.IntAttr(c.pad), "data_format": tfpb.StringAttr(c.format),
	}, inputs}
}

// imageSize is the size of both inputs, whatever their layout.
type imageSize struct{ batch, height, width, channels int64 }

func (c correlator) input(s imageSize) []int64 {
	if c.format == "NCHW" {
		return []int64{s.batch, s.channels, s.height, s.width}
	}
	return []int64{s.batch, s.height, s.width, s.channels}
}

func (c correlator) border() int64 { return 2*(c.reach+c.kernel/2) - 2*c.pad }

func (c correlator) output(s imageSize) []int64 {
	side := 2*(c.reach/c.step) + 1
	outputs := func(size int64) int64 { return int64(math.Ceil(float64(size-c.border()) / float64(c.stride))) }
	return []int64{s.batch, side * side, outputs(s.height), outputs(s.width)}
}

// check holds both ops to their formulas, term by term.
func (c correlator) check(t rapid.TB, s imageSize, a, b, top tensor.Tensor) {
	// One more element at the end stands for every pixel outside the images.
	outside := a.Len()
	index := func(n, y, x, channel int64) int {
		if y < 0 || y >= s.height || x < 0 || x >= s.width {
			return outside
		} else if c.format == "NCHW" {
			return int(((n*s.channels+channel)*s.height+y)*s.width + x)
		}
		return int(((n*s.height+y)*s.width+x)*s.channels + channel)
	}
	at := func(image tensor.Tensor, i int) float64 {
		if i == outside {
			return 0
		}
		return image.Float(i)
	}
	output, toA, toB := make([]float64, top.Len()), make([]float64, outside+1), make([]float64, outside+1)
	radius, terms, shape := c.reach/c.step, c.kernel*c.kernel*s.channels, top.Shape
	for o := range output {
		i := int64(o)
		w, h, d, n := i%shape[3], i/shape[3]%shape[2], i/shape[3]/shape[2]%shape[1], i/shape[3]/shape[2]/shape[1]
		dy, dx := (d/(2*radius+1)-radius)*c.step, (d%(2*radius+1)-radius)*c.step
		for term := range terms {
			y, x := h*c.stride-c.pad+c.reach+term%c.kernel, w*c.stride-c.pad+c.reach+term/c.kernel%c.kernel
			inA, inB := index(n, y, x, term/c.kernel/c.kernel), index(n, y+dy, x+dx, term/c.kernel/c.kernel)
			output[o] += at(a, inA) * at(b, inB)
			toA[inA] += top.Float(o) * at(b, inB) / float64(terms)
			toB[inB] += top.Float(o) * at(a, inA) / float64(terms)
		}
		output[o] /= float64(terms)
	}
	c.of(a, b).gives(t, rounding[f32], of(f32, shape, output...))
	c.of(a, b, top).gives(t, tolerance{4e-6, 4e-6}, of(f32, a.Shape, toA...), of(f32, a.Shape, toB...))
}

func TestCorrelationCostMatchesItsFormula(t *testing.T) {
	// There are few sets of attributes, because the fallback needs two new sessions for each.
	correlators := []correlator{{1, 2, 1, 1, 2, "NHWC"}, {3, 1, 2, 1, 3, "NCHW"}, {1, 3, 3, 2, 4, "NCHW"}}
	for random := rand.New(rand.NewPCG(5, 5)); len(correlators) < 7; {
		correlators = append(correlators, correlator{
			1 + 2*random.Int64N(4), random.Int64N(3), 1 + random.Int64N(4), 1 + random.Int64N(2), random.Int64N(7),
			pick(random, "NHWC", "NCHW"),
		})
	}
	rapid.Check(t, func(t *rapid.T) {
		random := drawRandom(t)
		c := pick(random, correlators...)
		side := func() int64 { return max(c.border(), 0) + random.Int64N(9) }
		s := imageSize{pick[int64](random, 0, 1, 1, 1, 2, 2, 3), side(), side(), pick[int64](random, 0, 1, 1, 2, 3, 7, 16, 37, 70)}
		// Infinities come with positive data alone, where the order of a sum cannot make NaN of them.
		low, oddShare := -2.0, 0.0
		if random.IntN(2) == 0 {
			low, oddShare = 0.125, 0.05/float64(s.channels+1)
		}
		a, b := eighths(random, f32, low, oddShare, c.input(s)...), eighths(random, f32, low, oddShare, c.input(s)...)
		if shape := c.output(s); min(shape[2], shape[3]) >= 1 {
			c.check(t, s, a, b, eighths(random, f32, low, oddShare/4, shape...))
			return
		}
		for _, small := range []call{c.of(a, b), c.of(a, b, a)} {
			small.refuses(t, capi.InvalidArgument,
				"the height and width must be at least %d for this kernel_size, max_displacement and pad, but are %d and %d",
				c.border()+1, s.height, s.width)
		}
	})
}

// large returns the three inputs of the Grad.
func (c correlator) large(s imageSize) []tensor.Tensor {
	return []tensor.Tensor{noise(f32, 1, c.input(s)...), noise(f32, 2, c.input(s)...), noise(f32, 1, c.output(s)...)}
}

func TestCorrelationCostOfLargeInputs(t *testing.T) {
	c := correlator{3, 1, 2, 1, 3, "NCHW"}
	inputs := c.large(imageSize{2, 37, 45, 21})
	for _, call := range []call{c.of(inputs[:2]...), c.of(inputs...)} {
		call.agreesOnAnyThreads(t, tolerance{rel: 1e-5})
		call.composesWithKnownShapes(t, tolerance{rel: 1e-5})
	}
}

func TestCorrelationCostTakesHugeAttributes(t *testing.T) {
	// One window holds both images whole, at each of 9 displacements; they meet at the middle one.
	const limit = 1 << 30
	c, a := correlator{limit - 1, limit / 4, limit, limit / 4, limit, "NHWC"}, of(f32, []int64{1, 1, 2, 1}, 3, 4)
	terms := float64(c.kernel * c.kernel)
	shape := []int64{1, 9, 1, 1}
	c.of(a, a).gives(t, tolerance{rel: 1e-6}, of(f32, shape, 0, 0, 0, 0, 25/terms, 0, 0, 0, 0))
	diff := of(f32, a.Shape, 3/terms, 4/terms)
	c.of(a, a, fill(f32, shape, func(int) int { return 1 })).gives(t, tolerance{rel: 1e-6}, diff, diff)

	c = correlator{1, limit, 1, 1, limit, "NHWC"}
	c.of(a, a).refuses(t, capi.InvalidArgument, "a tensor of shape %v is too large", c.output(imageSize{1, 1, 2, 1}))
}

func TestCorrelationCostTakesHugeEmptyTensors(t *testing.T) {
	c := correlator{1, 2, 1, 1, 2, "NHWC"}
	for _, s := range []imageSize{{0, huge, 9, 9}, {0, 1, 1, huge}} {
		empty, output := zeros(f32, c.input(s)...), zeros(f32, c.output(s)...)
		c.of(empty, empty).gives(t, tolerance{}, output)
		c.of(empty, empty, output).gives(t, tolerance{}, empty, empty)
	}
	empty := zeros(f32, 1, huge, 9, 0)
	c.of(empty, empty).refuses(t, capi.InvalidArgument, "a tensor of shape [1 25 %d 9] is too large", huge)
}

func TestCorrelationCostRefusesBadInput(t *testing.T) {
	good, a := correlator{1, 2, 1, 1, 2, "NHWC"}, zeros(f32, 1, 3, 4, 2)
	refuses := func(c correlator, a, b tensor.Tensor, message string) {
		c.of(a, b).refuses(t, capi.InvalidArgument, "%s", message)
		c.of(a, b, a).refuses(t, capi.InvalidArgument, "%s", message)
	}
	for message, c := range map[string]correlator{
		"kernel_size must be odd, but is 2":                            {2, 0, 1, 1, 0, "NHWC"},
		"kernel_size must be from 1 to 1073741824, but is -1":          {-1, -1, 0, 0, -1, "NHWC"},
		"max_displacement must be from 0 to 1073741824, but is -1":     {2, -1, 0, 0, -1, "NHWC"},
		"stride_1 must be from 1 to 1073741824, but is -2":             {1, 0, -2, 0, 0, "NHWC"},
		"stride_2 must be from 1 to 1073741824, but is 0":              {1, 0, 1, 0, 0, "NHWC"},
		"pad must be from 0 to 1073741824, but is -1":                  {1, 0, 1, 1, -1, "NHWC"},
		"pad must be from 0 to 1073741824, but is 9223372036854775807": {1, 0, 1, 1, math.MaxInt64, "NHWC"},
	} {
		refuses(c, a, a, message)
	}
	refuses(good, zeros(f32, 3, 4, 2), a, "input_a must have rank 4, but has shape [3 4 2]")
	refuses(good, a, zeros(f32, 1, 3, 4, 1), "input_b must have the shape of input_a, [1 3 4 2], but has [1 3 4 1]")
	refuses(good, a, zeros(f32), "input_b must have the shape of input_a, [1 3 4 2], but has []")
	for _, shape := range [][]int64{{1, 3, 4, 25}, {1, 25, 3, 3}, {300}} {
		good.of(a, a, zeros(f32, shape...)).refuses(t, capi.InvalidArgument,
			"top_diff must have the shape of the output, [1 25 3 4], but has %v", shape)
	}
}
