package main

import (
	"math/rand/v2"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/ops"
)

// A benchCase is a row of the table. Files named cases_*.go add to cases in an init function.
type benchCase struct {
	name   string
	inputs func() []tensor.Tensor

	// op is applied to the inputs, with attrs, unless the case has a model.
	op    string
	attrs []ops.Attr
	// model is a larger graph, which calls the op, or whatever stands in for it, as apply.
	model func(g *ops.Graph, in []ops.Value, apply func(ops.Value) ops.Value) ops.Value

	// textbook, if set, is the op as a user would write it in stock ops. It is also run under XLA,
	// and Neg is run as the floor.
	textbook func(g *ops.Graph, in []ops.Value) ops.Value
	// addons is the release whose kernel to compare with, if any.
	addons release
	// addonsOp, if set, is the stock op that this release uses in place of its own.
	addonsOp string
	// callers is how many goroutines call at once, if more than one.
	callers int
	// anyResult says that right answers may differ, so that they cannot be compared.
	anyResult bool
	// slowFallback leaves out the fallback, where timing it would take too long.
	slowFallback bool
}

var cases []benchCase

// A release of Addons, which runs on the TensorFlow that it was built for.
type release string

const (
	addons011 release = "0.11.2" // the last with activations; on TensorFlow 2.3
	addons023 release = "0.23.0" // on TensorFlow 2.15, where our kernel then runs too
)

const (
	float16Type = tfpb.DataType_DT_HALF
	float32Type = tfpb.DataType_DT_FLOAT
	float64Type = tfpb.DataType_DT_DOUBLE
	int32Type   = tfpb.DataType_DT_INT32
)

// random makes every input, and starts afresh with each case.
var random *rand.Rand

// filled returns a tensor of numbers, given the value at each flat index.
func filled(dtype tfpb.DataType, shape []int64, value func(i int) float64) tensor.Tensor {
	t := tensor.Tensor{Type: dtype, Shape: shape}
	for i := range int(tensor.Elements(shape)) {
		if tensor.KindOf(dtype) == tensor.Float {
			t.AppendFloat(value(i))
		} else {
			t.AppendBits(uint64(int64(value(i))))
		}
	}
	return t
}

func normal(dtype tfpb.DataType, deviation float64, shape ...int64) tensor.Tensor {
	return filled(dtype, shape, func(int) float64 { return deviation * random.NormFloat64() })
}

// uniform draws from [low, high), rounding towards zero for integer types.
func uniform(dtype tfpb.DataType, low, high float64, shape ...int64) tensor.Tensor {
	return filled(dtype, shape, func(int) float64 { return low + (high-low)*random.Float64() })
}
