package fused_test

import (
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var activations = []string{"none", "relu", "gelu", "gelu_tanh", "mish", "relu6", "swish", "hard_swish", "sigmoid", "tanh"}

// activated returns an activation's value, and its bound given that of x.
func activated(activation string, x, bound float64) (float64, float64) {
	var y float64
	switch activation {
	case "none":
		return x, bound
	case "relu":
		return max(x, 0), bound
	case "relu6":
		return min(max(x, 0), 6), bound
	case "swish":
		y = x / (1 + math.Exp(-x))
	case "hard_swish":
		y = x * min(max(x+3, 0), 6) / 6
	case "sigmoid":
		y = 1 / (1 + math.Exp(-x))
	case "tanh":
		y = math.Tanh(x)
	case "gelu":
		y = x / 2 * math.Erfc(-x/math.Sqrt2)
	case "gelu_tanh":
		y = x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))
	case "mish":
		y = x * math.Tanh(math.Log1p(math.Exp(x)))
	}
	const steepest, ulps = 1.5, 4
	return y, steepest*bound + max(ulps*2*unit*math.Abs(y), 1e-7)
}

func withActivation(op, activation string, inputs ...tensor.Tensor) call {
	return call{op, catalog.Attrs{"activation": tfpb.StringAttr(activation)}, inputs}
}

func biasActivation(activation string, x, bias tensor.Tensor) (call, reference) {
	want := reference{shape: x.Shape}
	for i := range x.Len() {
		want.add(activated(activation, rounded(x.Float(i)+channel(bias, i)), 0))
	}
	return withActivation(fused.BiasActivation, activation, x, bias), want
}

func TestBiasActivationMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		channels := pick(s, nil, []int64{s.size(4, 70, 5000)}, []int64{s.size(40)})
		shape := channels
		if channels != nil {
			shape = append(s.sizes(2, 4), channels...)
		}
		c, want := biasActivation(pick(s, activations...), s.normal(0, pick(s, 1.0, 30), shape...), s.scalarOr(channels...))
		c.gives(t, want)
	})
}

func TestBiasActivationAtScale(t *testing.T) {
	s := seeded(1)
	c, want := biasActivation("mish", s.normal(0, 2, 2, 99, 101, 21), s.normal(0, 1, 21))
	c.givesAtScale(t, want)
}

func TestBiasActivationKeepsNaNAndInfinity(t *testing.T) {
	for _, activation := range activations {
		values := []float64{math.NaN(), math.Inf(1), 1e30, -1e30}
		if !strings.HasPrefix(activation, "gelu") && activation != "mish" { // these give their limit, 0
			values = append(values, math.Inf(-1))
		}
		c, want := biasActivation(activation, floats([]int64{int64(len(values))}, values...), constant(1))
		c.gives(t, want)
	}
}

func TestBiasActivationTakesHugeEmptyTensors(t *testing.T) {
	for _, x := range []tensor.Tensor{zeros(huge, 0), zeros(0, 9, huge)} {
		withActivation(fused.BiasActivation, "gelu", x, zeros()).gives(t, exactly(x))
	}
}

func TestBiasActivationRefusesBadShapes(t *testing.T) {
	for _, bias := range [][]int64{{2}, {1}, {0}, {1, 3}, {2, 3}} {
		withActivation(fused.BiasActivation, "gelu", zeros(2, 3), zeros(bias...)).refuses(t,
			"bias must be a scalar or have shape [3], but has %v", bias)
	}
	withActivation(fused.BiasActivation, "gelu", zeros(), zeros(1)).refuses(t, "bias must be a scalar or have shape [], but has [1]")
}
