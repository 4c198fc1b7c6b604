package fused

import (
	"github.com/opbridge-go/opbridge/internal/op/builder"
)

// Indices among the inputs of LSTM and GRU.
const (
	// GoOnInput is a flag that another thread may clear, to stop the running kernel. See package stopflag.
	GoOnInput = 2
	// FirstList is the first of the list inputs, each of which has a tensor for each layer.
	FirstList = 3
)

func init() {
	defineRecurrent(LSTM, "input, forget, candidate and output", []string{"h", "c"}, nil, cell{4, lstmStep})
	defineRecurrent(GRU, "update, reset and candidate, and a last row of bias goes with the candidate's recurrent product",
		[]string{"h"}, []string{"reset_after: bool = true"}, cell{3, gruStep})
}

// cell is what a recurrent layer does at each step.
type cell struct {
	gates int
	// step returns the new states, of which the first is also the output.
	step func(w gateWeights, x Value, states []Value) []Value
}

func defineRecurrent(name, gates string, states, attrs []string, c cell) {
	def := builder.Def{
		Family: Family, Name: name, Native: true,
		Doc: "runs N layers over x, of shape [batch, steps, depth], as Keras does. The gates are " + gates + ". " +
			"Weights are packed, with each gate starting a panel. A layer that goes backwards gives its outputs in the order that it computes them. " +
			"But if M is 1 and N is not, one y has all the layers' outputs side by side, in the order of x. " +
			"Where mask is false, a layer keeps its state, and repeats its last output or gives zeros. A batch of 1 is broadcast. " +
			"It fails as soon as go_on is other than [1].",
		Inputs:  []string{"x: T", "mask: bool", "go_on: int32", "weights: N * T", "recurrent_weights: N * T", "bias: N * T"},
		Outputs: []string{"y: M * T"},
		Attrs: append([]string{
			"T: {float}", "N: int >= 1", "M: int >= 1", "backwards: list(int)", "masking: {'none', 'repeat', 'zero'} = 'none'", "return_sequences: bool = false",
			// These are for a model traced with fixed sizes: the op runs exactly that many steps, and accepts only that
			// batch size.
			"steps: int >= 0 = 0", "batch: int >= -1 = -1",
			"needs_a_step: bool = false",
		}, attrs...),
		Compose: c.compose,
	}
	for _, state := range states {
		def.Inputs, def.Outputs = append(def.Inputs, state+": N * T"), append(def.Outputs, "last_"+state+": N * T")
	}
	builder.Define(def)
}

// gateWeights holds a layer's weights, by gate.
type gateWeights struct{ input, recurrent, bias []Value }

// sum returns what goes into a gate's activation.
func (w gateWeights) sum(gate int, x, h Value) Value {
	return x.Op("MatMul", w.input[gate]).Add(w.bias[gate]).Add(h.Op("MatMul", w.recurrent[gate]))
}

func lstmStep(w gateWeights, x Value, states []Value) []Value {
	gate := func(i int, activation string) Value { return w.sum(i, x, states[0]).Op(activation) }
	c := gate(1, "Sigmoid").Mul(states[1]).Add(gate(0, "Sigmoid").Mul(gate(2, "Tanh")))
	return []Value{gate(3, "Sigmoid").Mul(c.Op("Tanh")), c}
}

func gruStep(w gateWeights, x Value, states []Value) []Value {
	g, h := x.Graph(), states[0]
	update, reset := w.sum(0, x, h).Op("Sigmoid"), w.sum(1, x, h).Op("Sigmoid")
	var past Value
	if g.Bool("reset_after") {
		past = reset.Mul(h.Op("MatMul", w.recurrent[2]).Add(w.bias[3]))
	} else {
		past = reset.Mul(h).Op("MatMul", w.recurrent[2]).Add(w.bias[3])
	}
	candidate := x.Op("MatMul", w.input[2]).Add(w.bias[2]).Add(past).Op("Tanh")
	return []Value{update.Mul(h).Add(g.Op("Sub", 1, update).Mul(candidate))}
}

func (c cell) compose(g *Graph, in []Value) []Value {
	layers, backwards := int(g.Int("N")), g.Ints("backwards")
	joined := g.Int("M") != g.Int("N")
	if len(backwards) != layers || joined && g.Int("M") != 1 {
		g.Refuse("backwards must have %d values, and M be that or 1, but they are %v and %d", layers, backwards, g.Int("M"))
	}
	g.Require(g.SameShape(in[GoOnInput].Shape(), g.Vector(1)).And(in[GoOnInput].Equals(1).Reshape(-1).Op("All", 0)), "the layer was told to stop")
	s := newSequences(in[0], in[1])
	lists := in[FirstList:]
	results := make([]Value, len(lists)-2*layers)
	for layer := range layers {
		var own []Value
		for i := layer; i < len(lists); i += layers {
			own = append(own, lists[i])
		}
		for i, result := range c.run(s, c.unpack(s.x, own[0], own[1], own[2]), own[3:], backwards[layer] != 0) {
			results[i*layers+layer] = result
		}
	}
	if joined {
		return append([]Value{joinOutputs(results[:layers], backwards)}, results[layers:]...)
	}
	return results
}

func joinOutputs(outputs []Value, backwards []int64) Value {
	g := outputs[0].Graph()
	batch := func(y Value) Value { return elements(first(y.Shape64(), 1)) }
	var parts []Value
	for i, y := range outputs {
		g.Require(batch(y).Equals(batch(outputs[0])), "joined layers must have one batch, but have %d and %d", batch(outputs[0]), batch(y))
		if backwards[i] != 0 && g.Bool("return_sequences") {
			y = y.Op("ReverseV2", []int{1})
		}
		parts = append(parts, y)
	}
	return g.Op("ConcatV2", parts, -1)
}

// sequences is what the layers of a node share.
type sequences struct {
	x, mask, steps Value
	masked         bool
}

func newSequences(x, mask Value) sequences {
	g := x.Graph()
	g.Require(x.HasRank(3), "x must have shape [batch, steps, depth], but has %v", x.Shape64())
	dims := x.Dims64(3)
	s := sequences{x: x, mask: mask, steps: dims[1], masked: g.Text("masking") != "none"}
	if batch := g.Int("batch"); batch >= 0 {
		g.Require(dims[0].Equals(batch), "x must have a batch of %d, but has shape %v", g.Const(builder.Int64, batch), x.Shape64())
	}
	least := g.Int("steps")
	if least > 0 {
		s.steps = g.Const(builder.Int64, least)
	} else if g.Bool("needs_a_step") {
		least = 1
	}
	g.Require(dims[1].Op("GreaterEqual", least), "x must have at least %d steps, but has shape %v", g.Const(builder.Int64, least), x.Shape64())
	if s.masked {
		g.Require(mask.HasRank(2).And(elements(last(mask.Shape64())).Op("GreaterEqual", s.steps)),
			"mask must be a matrix with at least %d columns, but has shape %v", s.steps, mask.Shape64())
	}
	return s
}

// unpack checks a layer's weights.
func (c cell) unpack(x, input, recurrent, bias Value) gateWeights {
	g := x.Graph()
	depth, units := x.Dims64(3)[2], elements(last(bias.Shape64()))
	panels := units.Sub(1).Op("FloorDiv", PanelWidth).Add(1).Mul(c.gates)
	g.Require(g.SameShape(bias.Shape64(), g.Vector(4, units)).And(builder.Presence(input, bias).Equals(1)).
		And(g.SameShape(input.Shape64(), g.Vector(panels, depth, PanelWidth))).And(g.SameShape(recurrent.Shape64(), g.Vector(panels, units, PanelWidth))),
		"weights, recurrent_weights and bias must have shapes [panels, %d, 16], [panels, units, 16] and [4, units], but have %v, %v and %v",
		depth, input.Shape64(), recurrent.Shape64(), bias.Shape64())
	byGate := func(packed, rows Value) []Value {
		padded := packed.Reshape(c.gates, -1, rows, PanelWidth).Op("Transpose", []int{0, 2, 1, 3}).Reshape(c.gates, rows, -1)
		return g.Outputs("Unpack", padded.Op("Slice", []int{0, 0, 0}, g.Vector(c.gates, rows, units)), builder.With("num", c.gates))
	}
	return gateWeights{byGate(input, depth), byGate(recurrent, units), g.Outputs("Unpack", bias, builder.With("num", 4))}
}

// stateShape returns [batch, units], for the batch that all the inputs broadcast to.
func (s sequences) stateShape(units Value, states []Value) Value {
	g := units.Graph()
	shape := g.Vector(s.x.Dims64(3)[0], units)
	take := func(name string, v, as, fits Value) {
		both, ok := broadcast(shape, as)
		g.Require(fits.And(ok).And(both.Op("Size").Equals(2)).And(elements(last(both)).Equals(units)),
			name+" must suit a state of shape %v, but has shape %v", shape, v.Shape64())
		shape = g.Vector(elements(first(both, 1)), units)
	}
	if s.masked {
		take("mask", s.mask, g.Vector(s.mask.Dims64(2)[0], 1), g.Const(builder.Bool, true))
	}
	h := states[0]
	take("h", h, h.Shape64(), h.HasRank(2).And(elements(last(h.Shape64())).Equals(units)))
	for _, c := range states[1:] {
		take("c", c, c.Shape64(), g.Const(builder.Bool, true))
	}
	return shape
}

// run returns a layer's output, and its last states.
func (c cell) run(s sequences, w gateWeights, states []Value, backwards bool) []Value {
	g, everyStep := s.x.Graph(), s.x.Graph().Bool("return_sequences")
	shape := s.stateShape(w.bias[0].Size64(), states)
	dims := g.Outputs("Unpack", shape, builder.With("num", 2))
	allSteps := g.Vector(dims[0], s.steps, dims[1])
	if everyStep {
		requireResult(allSteps)
	}
	requireResult(shape)
	// An empty batch can claim a huge number of steps without holding any data, so none are run for it.
	steps, zeros := s.steps.Mul(dims[0].AtMost(1)), g.Op("Fill", shape, 0.0)
	at := func(v, step Value) Value {
		if backwards {
			step = elements(first(from(v.Shape64(), 1), 1)).Sub(1).Sub(step)
		}
		return v.Op("GatherV2", step, 1)
	}

	carried := []Value{zeros}
	for _, state := range states {
		carried = append(carried, state.Add(zeros))
	}
	count, floats := len(carried), builder.With("element_dtype", builder.Float32)
	if everyStep {
		carried = append(carried, g.Op("TensorListReserve", shape, steps.Cast(builder.Int32), floats))
	}
	carried = g.Repeat(steps, carried, func(step Value, old []Value) []Value {
		next := c.step(w, at(s.x, step), old[1:count])
		next = append([]Value{next[0]}, next...)
		if s.masked {
			live := at(s.mask, step).Op("ExpandDims", 1)
			for i := range next {
				if i == 0 && g.Text("masking") == "zero" {
					next[i] = live.Choose(next[i], 0)
				} else {
					next[i] = live.Choose(next[i], old[i])
				}
			}
		}
		if everyStep {
			next = append(next, old[count].Op("TensorListSetItem", step.Cast(builder.Int32), next[0]))
		}
		return next
	})
	if everyStep {
		stacked := carried[count].Op("TensorListStack", shape.Cast(builder.Int32), floats)
		carried[0] = stacked.Op("Transpose", []int{1, 0, 2}).Op("Reshape", allSteps)
	}
	return carried[:count]
}
