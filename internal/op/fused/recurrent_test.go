package fused_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// inexact is a value in float64, with the most by which a kernel's may differ.
type inexact struct{ value, bound float64 }

func (a inexact) plus(b inexact) inexact {
	return inexact{a.value + b.value, a.bound + b.bound + unit*(math.Abs(a.value)+math.Abs(b.value))}
}

func (a inexact) times(b inexact) inexact {
	value := a.value * b.value
	return inexact{value, a.bound*(math.Abs(b.value)+b.bound) + b.bound*math.Abs(a.value) + unit*math.Abs(value)}
}

func (a inexact) through(activation string, slope float64) inexact {
	value, bound := activated(activation, a.value, 0)
	return inexact{value, bound + slope*a.bound}
}

func (a inexact) sigmoid() inexact { return a.through("sigmoid", 0.25) }
func (a inexact) tanh() inexact    { return a.through("tanh", 1) }

// recurrence is a node of LSTM or GRU.
type recurrence struct {
	// cell is "lstm", or for a GRU "after" or "before".
	cell, masking     string
	sequences, joined bool
	steps             int64
	x, mask           tensor.Tensor
	layers            []recurrentLayer
}

// recurrentLayer has weights of [gates, rows, units], which are not packed.
type recurrentLayer struct {
	backwards              int64
	input, recurrent, bias tensor.Tensor
	states                 []tensor.Tensor
}

func (s source) recurrence(cell, masking string, batch, length, depth int64, units ...int64) recurrence {
	r := recurrence{cell: cell, masking: masking, x: s.normal(0, 1, batch, length, depth), mask: s.liveSteps(batch, length)}
	gates, states := int64(3), 1
	if cell == "lstm" {
		gates, states = 4, 2
	}
	for i, n := range units {
		// With larger recurrent weights, the worst case of the error would grow with each step.
		l := recurrentLayer{
			backwards: int64(i % 2), bias: s.normal(0, 0.5, 4, n),
			input: s.normal(0, 1/math.Sqrt(float64(depth)), gates, depth, n), recurrent: s.normal(0, 0.3/float64(n), gates, n, n),
		}
		for range states {
			l.states = append(l.states, s.normal(0, 0.5, batch, n))
		}
		r.layers = append(r.layers, l)
	}
	return r
}

// liveSteps returns a mask, in which some steps are masked in every row.
func (s source) liveSteps(batch, length int64) tensor.Tensor {
	mask, dead := tensor.Tensor{Type: tfpb.DataType_DT_BOOL, Shape: []int64{batch, length}}, s.Int64N(5)
	for i := range batch * length {
		mask.AppendBits(min(s.Uint64N(4), 1, uint64((i%length+dead)%5)))
	}
	return mask
}

func packedGates(weights tensor.Tensor) tensor.Tensor {
	gates, rows, units := weights.Shape[0], weights.Shape[1], weights.Shape[2]
	panels := (units + 15) / 16
	values := make([]float64, gates*panels*rows*16)
	for i := range int64(weights.Len()) {
		gate, row, column := i/units/rows, i/units%rows, i%units
		values[((gate*panels+column/16)*rows+row)*16+column%16] = weights.Float(int(i))
	}
	return floats([]int64{gates * panels, rows, 16}, values...)
}

func (r recurrence) call() call {
	c := call{op: fused.LSTM, inputs: []tensor.Tensor{r.x, r.mask, tensor.FromInts(tfpb.DataType_DT_INT32, []int64{1}, 1)}, attrs: catalog.Attrs{
		"N": tfpb.IntAttr(int64(len(r.layers))), "masking": tfpb.StringAttr(r.masking), "return_sequences": tfpb.BoolAttr(r.sequences),
		"steps": tfpb.IntAttr(r.steps), "batch": tfpb.IntAttr(-1), "needs_a_step": tfpb.BoolAttr(false),
	}}
	if c.attrs["M"] = c.attrs["N"]; r.joined {
		c.attrs["M"] = tfpb.IntAttr(1)
	}
	if r.cell != "lstm" {
		c.op, c.attrs["reset_after"] = fused.GRU, tfpb.BoolAttr(r.cell == "after")
	}
	var backwards []int64
	lists := make([][]tensor.Tensor, 5)
	for _, l := range r.layers {
		backwards = append(backwards, l.backwards)
		for i, input := range append([]tensor.Tensor{packedGates(l.input), packedGates(l.recurrent), l.bias}, l.states...) {
			lists[i] = append(lists[i], input)
		}
	}
	c.inputs, c.attrs["backwards"] = append(c.inputs, slices.Concat(lists...)...), ints(backwards...)
	return c
}

// weighted returns bias + x·weights for one unit of a gate.
func weighted(x []inexact, weights tensor.Tensor, gate, column int, bias float64) inexact {
	sum, magnitude := inexact{value: bias}, math.Abs(bias)
	for k, factor := range x {
		weight := weights.Float((gate*len(x)+k)*int(weights.Shape[2]) + column)
		sum, magnitude = inexact{sum.value + factor.value*weight, sum.bound + factor.bound*math.Abs(weight)}, magnitude+math.Abs(factor.value*weight)
	}
	sum.bound += float64(min(len(x), 512)+len(x)/512+2) * unit * magnitude
	return sum
}

func (l recurrentLayer) step(cell string, x []inexact, states [][]inexact) [][]inexact {
	h := states[0]
	bias := func(gate, u int) float64 { return l.bias.Float(gate*len(h) + u) }
	fromX := func(gate, u int) inexact { return weighted(x, l.input, gate, u, bias(gate, u)) }
	sum := func(gate, u int) inexact { return fromX(gate, u).plus(weighted(h, l.recurrent, gate, u, 0)) }
	next, kept := make([][]inexact, len(states)), slices.Clone(h)
	for u := 0; cell == "before" && u < len(h); u++ {
		kept[u] = sum(1, u).sigmoid().times(h[u])
	}
	for u := range h {
		if cell == "lstm" {
			c := sum(1, u).sigmoid().times(states[1][u]).plus(sum(0, u).sigmoid().times(sum(2, u).tanh()))
			next[0], next[1] = append(next[0], sum(3, u).sigmoid().times(c.tanh())), append(next[1], c)
			continue
		}
		update, past := sum(0, u).sigmoid(), weighted(kept, l.recurrent, 2, u, bias(3, u))
		if cell == "after" {
			past = sum(1, u).sigmoid().times(past)
		}
		rest := inexact{value: 1}.plus(inexact{-update.value, update.bound})
		next[0] = append(next[0], update.times(h[u]).plus(rest.times(fromX(2, u).plus(past).tanh())))
	}
	return next
}

// references returns one for each output.
func (r recurrence) references() []reference {
	lists := make([][]reference, 1+len(r.layers[0].states))
	for _, l := range r.layers {
		for i, want := range r.referencesOf(l) {
			lists[i] = append(lists[i], want)
		}
	}
	if r.joined {
		lists[0] = []reference{r.sideBySide(lists[0])}
	}
	return slices.Concat(lists...)
}

func (r recurrence) sideBySide(outputs []reference) reference {
	rows, steps := outputs[0].shape[:len(outputs[0].shape)-1], 1
	if r.sequences {
		steps = int(rows[1])
	}
	var all reference
	for row := range count(rows) {
		for i, y := range outputs {
			l, step := r.layers[i], row%steps
			units := int(l.bias.Shape[1])
			from := (row + int(l.backwards)*(steps-1-2*step)) * units
			all.values, all.bounds = append(all.values, y.values[from:][:units]...), append(all.bounds, y.bounds[from:][:units]...)
		}
	}
	all.shape = append(slices.Clone(rows), r.layers[0].bias.Shape[1]+r.layers[1].bias.Shape[1])
	return all
}

func (r recurrence) referencesOf(l recurrentLayer) []reference {
	units, steps, masked := l.bias.Shape[1], r.x.Shape[1], r.masking != "none"
	shape := broadcastOf([]int64{r.x.Shape[0], units}, l.states[0].Shape, l.states[len(l.states)-1].Shape)
	if masked {
		shape = broadcastOf(shape, []int64{r.mask.Shape[0], 1})
	}
	if r.steps > 0 {
		steps = r.steps
	}
	wants := slices.Repeat([]reference{{shape: shape}}, 1+len(l.states))
	if r.sequences {
		wants[0].shape = []int64{shape[0], steps, units}
	}
	give := func(output int, values []inexact) {
		for _, v := range values {
			wants[output].add(v.value, v.bound)
		}
	}
	read := func(t tensor.Tensor, size int64, position ...int64) (values []inexact) {
		for i := range size {
			values = append(values, inexact{value: t.Float(offsetIn(t.Shape, append(position, i)...))})
		}
		return values
	}
	for row := range shape[0] {
		var states [][]inexact
		for _, state := range l.states {
			states = append(states, read(state, units, row))
		}
		y := make([]inexact, units)
		for step := range steps {
			place := func(t tensor.Tensor) int64 { return step + l.backwards*(t.Shape[1]-1-2*step) }
			if !masked || r.mask.Bits(offsetIn(r.mask.Shape, row, place(r.mask))) != 0 {
				states = l.step(r.cell, read(r.x, r.x.Shape[2], row, place(r.x)), states)
				y = states[0]
			} else if r.masking == "zero" {
				y = make([]inexact, units)
			}
			if r.sequences {
				give(0, y)
			}
		}
		if !r.sequences {
			give(0, y)
		}
		for i, state := range states {
			give(1+i, state)
		}
	}
	return wants
}

// recurrentKinds is a short list, because each kind needs a new session.
var recurrentKinds = []recurrence{
	{cell: "lstm", masking: "none", joined: true},
	{cell: "lstm", masking: "repeat", sequences: true},
	{cell: "lstm", masking: "zero"},
	{cell: "after", masking: "zero", sequences: true, joined: true},
	{cell: "after", masking: "repeat"},
	{cell: "before", masking: "repeat", sequences: true},
}

func TestRecurrentLayersMatchTheirFormulas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		kind, batch, length := pick(s, recurrentKinds...), s.size(2, 9), s.size(4, 30)
		r := s.recurrence(kind.cell, kind.masking, batch, length, 1+s.size(20), 1+s.size(3, 40), 1+s.size(20))
		r.sequences, r.joined = kind.sequences, kind.joined
		r.call().givesEach(t, r.references()...)
	})
}

func TestRecurrentLayersBroadcastTheBatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		batch := s.size(4)
		r := s.recurrence("lstm", "repeat", pick(s, 1, batch), 3, 2, 5, 3)
		r.sequences, r.mask = true, s.liveSteps(pick(s, 1, batch), 3+s.size(2))
		for _, l := range r.layers {
			units := l.bias.Shape[1]
			l.states[0], l.states[1] = s.normal(0, 1, pick(s, 1, batch), units), s.normal(0, 1, s.sometimesOne(batch, units)[s.IntN(3):]...)
		}
		r.call().givesEach(t, r.references()...)
	})
}

func TestRecurrentLayersTakeOnlyTheStepsThatWereTraced(t *testing.T) {
	r := seeded(1).recurrence("after", "zero", 2, 7, 3, 4, 4)
	r.sequences, r.steps = true, 4
	r.call().givesEach(t, r.references()...)
}

// The kernel divides these cases among its threads in each of its three ways: by layer, by bands of rows, and by columns.
func TestRecurrentLayersAtScale(t *testing.T) {
	s := seeded(2)
	for _, r := range []recurrence{
		s.recurrence("lstm", "none", 1, 150, 40, 50, 50), s.recurrence("after", "zero", 70, 5, 20, 33), s.recurrence("before", "repeat", 2, 4, 30, 400),
	} {
		r.sequences = true
		want := r.references()[0]
		require.Less(t, slices.Max(want.bounds), 1e-3, "the bound says something")
		r.call().givesAtScale(t, want)
	}
}

func TestRecurrentLayersKeepNaNInItsRowAndOutOfMaskedSteps(t *testing.T) {
	for _, cell := range []string{"lstm", "after", "before"} {
		r := seeded(3).recurrence(cell, "repeat", 3, 2, 1, 3, 3)
		r.sequences, r.x, r.mask.Data = true, floats(r.x.Shape, math.NaN(), 1, math.NaN(), 1, 2, 1), []byte{1, 1, 0, 1, 1, 1}
		r.call().givesEach(t, r.references()...)
	}
}

func TestRecurrentLayersTakeAnEmptyBatchOfAnyLength(t *testing.T) {
	r := seeded(4).recurrence("before", "none", 0, huge, 2, 3, 3)
	r.sequences, r.joined = true, true
	r.call().givesEach(t, r.references()...)
}

func TestRecurrentLayersRefuseBadShapes(t *testing.T) {
	with := func(input int, shape ...int64) call {
		c := seeded(5).recurrence("lstm", "zero", 2, 3, 4, 5).call()
		c.inputs[input].Shape, c.inputs[input].Data = shape, make([]byte, count(shape)*tensor.SizeOf(c.inputs[input].Type))
		return c
	}
	with(0, 2, 3).refuses(t, "x must have shape [batch, steps, depth], but has [2 3]")
	for _, shape := range [][]int64{{}, {3}, {2, 2}, {2, 3, 3}} {
		with(1, shape...).refuses(t, "mask must be a matrix with at least 3 columns, but has shape %v", shape)
	}
	for _, shape := range [][]int64{{1}, {0}, {}} {
		with(fused.GoOnInput, shape...).refuses(t, "the layer was told to stop")
	}
	const weights = "weights, recurrent_weights and bias must have shapes [panels, %d, 16], [panels, units, 16] and [4, units], but have %s"
	with(0, 2, 3, 6).refuses(t, weights, 6, "[4 4 16], [4 5 16] and [4 5]")
	with(3, 3, 4, 16).refuses(t, weights, 4, "[3 4 16], [4 5 16] and [4 5]")
	with(4, 4, 5, 8).refuses(t, weights, 4, "[4 4 16], [4 5 8] and [4 5]")
	for _, shape := range [][]int64{{}, {20}, {3, 5}, {4, 6}, {4, 0}} {
		with(5, shape...).refuses(t, weights, 4, fmt.Sprint("[4 4 16], [4 5 16] and ", shape))
	}
	const state = "%s must suit a state of shape [2 5], but has shape %v"
	with(1, 3, 3).refuses(t, state, "mask", "[3 3]")
	for _, shape := range [][]int64{{}, {5}, {2, 1}, {3, 5}, {1, 2, 5}} {
		with(6, shape...).refuses(t, state, "h", shape)
	}
	for _, shape := range [][]int64{{4}, {3, 5}, {1, 2, 5}} {
		with(7, shape...).refuses(t, state, "c", shape)
	}

	c := with(0, 2, 0, 4)
	c.attrs["needs_a_step"] = tfpb.BoolAttr(true)
	c.refuses(t, "x must have at least 1 steps, but has shape [2 0 4]")
	c = with(0, 2, 3, 4)
	c.attrs["steps"], c.attrs["batch"] = tfpb.IntAttr(4), tfpb.IntAttr(2)
	c.refuses(t, "x must have at least 4 steps, but has shape [2 3 4]")
	c.inputs[0] = zeros(1, 4, 4)
	c.refuses(t, "x must have a batch of 2, but has shape [1 4 4]")
	c.attrs["backwards"] = ints(0, 1)
	c.refuses(t, "backwards must have 1 values, and M be that or 1, but they are [0 1] and 1")

	r := seeded(5).recurrence("after", "zero", 1, 3, 4, 5, 5)
	r.sequences, r.joined, r.layers[1].states[0] = true, true, zeros(2, 5)
	r.call().refuses(t, "joined layers must have one batch, but have 1 and 2")
}
