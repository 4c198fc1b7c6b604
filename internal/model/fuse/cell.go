package fuse

import (
	"slices"

	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// cell is the arithmetic of one step of an LSTM or a GRU, as read from a loop's body.
type cell struct {
	op    string
	attrs opdef.Attrs
	// x is the step's input. states holds h, and for an LSTM c, before the step. next holds them after it.
	x            Tensor
	states, next []Tensor
	depth, units int64
	// input, recurrent and biases are indexed by gate, in the fused op's order.
	input, recurrent []term
	biases           [4][]term
	// ones holds the shapes of the matrices of ones that x or h is multiplied by.
	ones [][]int64
}

// term is factor·constant, or a bias if there is no factor. It uses the constant's columns starting at from.
type term struct {
	factor, constant Tensor
	from             int64
}

// sum is a matrix, as a sum of terms and of other tensors. With no terms, its width is 0.
type sum struct {
	width  int64
	terms  []term
	others []Tensor
}

// cellReader reads the body of one loop.
type cellReader struct {
	*loop
	steps int
	ones  [][]int64
}

// Outside training, Keras 2's dropout multiplies a tensor by ones of its own shape.
var (
	onesLikeX = OneOf(Op("OnesLike", Var("x")), Op("Fill", Op("Shape", Var("x")), Number(1)))
	dropout   = Op("Mul", Var("x"), onesLikeX)
)

// undropped returns t without such a multiplication by ones.
func undropped(t Tensor) Tensor {
	if found := parts(dropout, t, "x"); found != nil {
		return found[0]
	}
	return t.Source()
}

// factor is like undropped, but also removes a matrix of ones of a fixed shape, which it notes in r.ones.
func (r *cellReader) factor(t Tensor) Tensor {
	t = undropped(t)
	for i := 0; i < 2 && t.Op() == "Mul"; i++ {
		if shape := t.Input(i).ProvedShape(); len(shape) == 2 && isA(Filled(1), t.Input(i)) {
			r.ones = append(r.ones, shape)
			return t.Input(1 - i).Source()
		}
	}
	return t
}

// readCell returns the cell whose output a tensor is, or nil.
func readCell(l *loop, output Tensor) (found *cell) {
	sigmoid := func(name string) Pattern { return Op("Sigmoid", Var(name)) }
	tanh, state := Op("Tanh", Var("candidate")), Var("state").If(func(t Tensor) bool { return variable(t) >= 0 })
	lstm := Op("Mul", sigmoid("output"), Op("Tanh", Add(Op("Mul", sigmoid("forget"), state), Op("Mul", sigmoid("input"), tanh)).As("c")))
	gru := Add(Op("Mul", sigmoid("update"), state), Op("Mul", Op("Sub", Number(1), sigmoid("update")), tanh))

	r := &cellReader{loop: l}
	for _, kind := range []struct {
		pattern Pattern
		read    func(*Match) *cell
	}{{lstm, r.lstm}, {gru, r.gru}} {
		if kind.pattern.Find(output, func(m *Match) bool { found = kind.read(m); return found != nil }) {
			found.ones = r.ones
			return found
		}
	}
	return nil
}

func (r *cellReader) lstm(m *Match) *cell {
	c := &cell{op: fused.LSTM, attrs: opdef.Attrs{}, states: []Tensor{{}, m.Get("state").Source()}, next: []Tensor{m.Root, m.Get("c").Source()}}
	for _, name := range []string{"input", "forget", "candidate", "output"} {
		if !c.addGate(r.sum(m.Get(name))) {
			return nil
		}
	}
	return c
}

func (r *cellReader) gru(m *Match) *cell {
	h := m.Get("state").Source()
	c := &cell{op: fused.GRU, attrs: opdef.Attrs{}, states: []Tensor{h}, next: []Tensor{m.Root}}
	candidate, reset := r.sum(m.Get("candidate")), Op("Sigmoid", Var("reset"))
	// Rewrite the candidate's recurrent product, which involves the reset gate, as a plain h·weights term for addGate.
	var found []Tensor
	if len(candidate.others) == 1 {
		found = parts(Op("Mul", reset, Var("past")), candidate.others[0], "reset", "past")
		if found == nil {
			return nil
		}
		past := r.sum(found[1])
		products := slices.DeleteFunc(slices.Clone(past.terms), isBias)
		if len(past.others) > 0 || past.width != candidate.width || len(products) != 1 || products[0].factor != h ||
			slices.ContainsFunc(candidate.terms, func(t term) bool { return t.factor == h }) {
			return nil
		}
		c.biases[3] = slices.DeleteFunc(past.terms, func(t term) bool { return !isBias(t) })
		candidate.terms, candidate.others = append(candidate.terms, products[0]), nil
		c.attrs["reset_after"] = tfpb.BoolAttr(true)
	} else {
		for i, t := range candidate.terms {
			if inside := parts(Op("Mul", reset, Any.If(func(t Tensor) bool { return r.factor(t) == h })), t.factor, "reset"); inside != nil {
				found, candidate.terms[i].factor = inside, h
			}
		}
		c.attrs["reset_after"] = tfpb.BoolAttr(false)
	}
	if found == nil || !c.addGate(r.sum(m.Get("update"))) || !c.addGate(r.sum(found[0])) || !c.addGate(candidate) {
		return nil
	}
	return c
}

func isBias(t term) bool { return !t.factor.Exists() }

// addGate adds a gate, and reports whether s is x·weights + h·weights + any biases. The
// first gate fixes which tensors x and h are.
func (c *cell) addGate(s sum) bool {
	gate := len(c.input)
	for _, t := range s.terms {
		switch {
		case isBias(t):
			c.biases[gate] = append(c.biases[gate], t)
		case variable(t.factor) >= 0:
			c.recurrent = append(c.recurrent, t)
		default:
			c.input = append(c.input, t)
		}
	}
	if len(s.others) > 0 || len(c.input) != gate+1 || len(c.recurrent) != gate+1 {
		return false
	}
	input, recurrent := c.input[gate], c.recurrent[gate]
	if gate == 0 {
		c.x, c.depth, c.units = input.factor, input.constant.ProvedShape()[0], s.width
	}
	if !c.states[0].Exists() {
		c.states[0] = recurrent.factor
	}
	return s.width == c.units && input.factor == c.x && recurrent.factor == c.states[0] &&
		input.constant.ProvedShape()[0] == c.depth && recurrent.constant.ProvedShape()[0] == c.units
}

// constant returns t's counterpart in the main body and the size of its last axis, if t
// is a nonempty constant of the given rank. Otherwise width is 0.
func (r *cellReader) constant(t Tensor, rank int) (outside Tensor, width int64) {
	outside = r.outside(t)
	if shape := outside.ProvedShape(); outside.IsConstant() && len(shape) == rank && slices.Min(shape) > 0 {
		return outside, shape[rank-1]
	}
	return Tensor{}, 0
}

// sum splits t into products with constants, biases and other tensors, looking through slices of columns.
func (r *cellReader) sum(t Tensor) sum {
	t = t.Source()
	whole := sum{others: []Tensor{t}}
	if r.steps++; r.steps > maxLoopNodes {
		return whole
	}
	if bias, width := r.constant(t, 1); width > 0 {
		return sum{width: width, terms: []term{{constant: bias}}}
	}
	switch t.Op() {
	case "MatMul":
		if weights, width := r.constant(t.Input(1), 2); width > 0 && transposesNothing(t) && t.Input(0).Exists() {
			return sum{width: width, terms: []term{{factor: r.factor(t.Input(0)), constant: weights}}}
		}
	case "Add", "AddV2", "BiasAdd":
		if a, b := r.sum(t.Input(0)), r.sum(t.Input(1)); a.width == b.width || min(a.width, b.width) == 0 {
			return sum{max(a.width, b.width), slices.Concat(a.terms, b.terms), slices.Concat(a.others, b.others)}
		}
	default:
		of, bounds := columnsOf(t)
		if !of.Exists() {
			break
		}
		s := r.sum(of)
		if from, to := bounds(s.width); len(s.others) == 0 && 0 <= from && from < to && to <= s.width {
			for i := range s.terms {
				s.terms[i].from += from
			}
			return sum{width: to - from, terms: s.terms}
		}
	}
	return whole
}

// columnsOf returns the matrix of which t is a range of columns, if there is one.
// bounds gives that range from the matrix's width.
func columnsOf(t Tensor) (matrix Tensor, bounds func(width int64) (from, to int64)) {
	across, count := OneOf(Int(1), Int(-1)), t.Attr("num_split").GetI()
	if c, ok := columnsTaken(t); ok && !c.drops {
		return t.Input(0), func(width int64) (int64, int64) {
			within := func(i int64) int64 {
				if i < 0 {
					return max(i+width, 0)
				}
				return min(i, width)
			}
			return within(c.begin), within(c.end)
		}
	}
	if !t.Exists() || t.Value().Index() < 0 || int64(t.Value().Index()) >= count {
		return Tensor{}, nil
	}
	part := int64(t.Value().Index())
	if isA(Op("Split", across, Any), t) {
		return t.Input(1), func(width int64) (int64, int64) {
			if width%count != 0 {
				return 0, 0
			}
			return part * width / count, (part + 1) * width / count
		}
	}
	if sizes := knownInts(t.Input(1)); isA(Op("SplitV", Any, Any, across), t) && int64(len(sizes)) == count {
		return t.Input(0), func(width int64) (int64, int64) {
			sizes := slices.Clone(sizes)
			if rest := slices.Index(sizes, -1); rest >= 0 {
				sizes[rest] += width - total(sizes)
			}
			if slices.Min(sizes) < 0 || total(sizes) != width {
				return 0, 0
			}
			return total(sizes[:part]), total(sizes[:part+1])
		}
	}
	return Tensor{}, nil
}

func total(sizes []int64) (all int64) {
	for _, size := range sizes {
		all += size
	}
	return all
}

// weights returns the fused op's weights, recurrent_weights and bias.
func (c *cell) weights() []Input {
	slice := func(of Tensor, begin, size *New) Input {
		return newNode("Slice", opdef.Attrs{"Index": tfpb.TypeAttr(tfpb.DataType_DT_INT64)}, of, begin, size)
	}
	pack := func(terms []term, rows int64) Input {
		var gates []Input
		for _, t := range terms {
			gates = append(gates, slice(t.constant, vector(0, t.from), vector(rows, c.units)))
		}
		return packedParts(sideBySide(gates...), rows, int64(len(gates)), c.units)
	}
	var biases []Input
	for _, terms := range c.biases {
		var bias Input = zeroFloats(c.units)
		for _, t := range terms {
			bias = newNode("AddV2", nil, bias, slice(t.constant, vector(t.from), vector(c.units)))
		}
		biases = append(biases, bias)
	}
	return []Input{pack(c.input, c.depth), pack(c.recurrent, c.units), withShape(sideBySide(biases...), int64(len(biases)), c.units)}
}

func zeroFloats(count int64) *New {
	return Const(tensor.Tensor{Type: tfpb.DataType_DT_FLOAT, Shape: []int64{count}, Data: make([]byte, 4*count)})
}
