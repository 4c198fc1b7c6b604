package fuse

import (
	"errors"
	"maps"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var (
	errLoopWeights = errors.New("its weights are not constants")
	errCell        = errors.New("its cell is no LSTM or GRU with tanh and sigmoid")
	errLoopEffects = errors.New("its loop has effects")
	errSteps       = errors.New("its loop does not take one turn for each step")
	errStepMask    = errors.New("it masks steps in a way other than Keras's")
)

// layer is a loop that runs a cell along a sequence, in the way of Keras's rnn.
type layer struct {
	*loop
	*cell
	// list is the index of the loop variable that collects the outputs. holdsAll says that
	// it keeps every step's, and not only the last.
	list     int
	holdsAll bool
	// sequence is what the steps are taken from, with time as its first axis and before any reversal.
	sequence  Tensor
	backwards bool
	// steps and batch are the sizes that tracing fixed, or else 0 and -1.
	steps, batch int64
	// mask exists unless masking is "none".
	mask    Tensor
	masking string
	// needsAStep says that the stock nodes fail on an empty sequence.
	needsAStep bool
}

var swapsFirstAxes = intsOf(1, 0, 2)

// stepProducts returns the products of a loop's body whose first factor is an item of a list, perhaps scaled. A recurrent layer has some.
func (l *loop) stepProducts() []Tensor {
	item := Op("TensorListGetItem", Any, Any, Any)
	product := Op("MatMul", OneOf(item, Op("Mul", item, Any)), Any)
	return slices.DeleteFunc(Open(l.body).Nodes(), func(t Tensor) bool { return t.Op() != "MatMul" || !isA(product, t) })
}

// readLayer shows that a loop computes what a fused op does, or says why not.
func readLayer(lp *loop) (*layer, error) {
	for _, product := range lp.stepProducts() {
		if err := checkNode(product.Node(), false); err != nil {
			return nil, err
		}
		if !lp.outside(product.Input(1)).IsConstant() {
			return nil, errLoopWeights
		}
	}
	l := &layer{loop: lp, list: slices.IndexFunc(lp.results, func(t Tensor) bool { return t.Op() == "TensorListSetItem" }), masking: "none"}
	if l.list < 0 {
		return nil, errSteps
	}
	output := l.results[l.list].Input(2).Source()
	computed := output
	if output.Op() == "SelectV2" {
		computed = output.Input(1).Source()
	}
	switch l.cell = readCell(lp, computed); {
	case l.cell == nil:
		return nil, errCell
	case l.hasEffects():
		return nil, errLoopEffects
	case !l.readSteps():
		return nil, errSteps
	case slices.ContainsFunc(l.ones, func(shape []int64) bool { return shape[0] < 0 || shape[0] != 1 && shape[0] != l.batch }):
		return nil, errCell
	case output != computed && !l.readMask(output):
		return nil, errStepMask
	case output == computed && !slices.EqualFunc(l.states, l.next, func(state, next Tensor) bool { return l.results[variable(state)] == next }):
		return nil, errCell
	}
	return l, nil
}

// readItem handles a t that is the current iteration's item of a list. It returns the tensor that the
// list was made from, whether that was reversed, and the shapes that the list's ops demand of an item.
func (l *layer) readItem(t Tensor) (of Tensor, backwards bool, shapes []Tensor) {
	list := variable(t.Input(0))
	if t.Op() != "TensorListGetItem" || !l.keeps(list) || !l.isTurn(t.Input(1)) || l.first(list).Op() != "TensorListFromTensor" {
		return Tensor{}, false, nil
	}
	of, shapes = l.first(list).Input(0).Source(), []Tensor{l.first(list).Input(1), l.outside(t.Input(2))}
	if isA(Op("ReverseV2", Any, intsOf(0)), of) {
		return of.Input(0).Source(), true, shapes
	}
	return of, false, shapes
}

// allows reports whether shapes, which list ops demand of their items, demand no more than the fused op checks.
func (l *layer) allows(width int64, shapes ...Tensor) bool {
	return !slices.ContainsFunc(shapes, func(shape Tensor) bool {
		return !isA(OneOf(Int(-1), intsOf(-1, width), intsOf(l.batch, width)), shape)
	})
}

// readSteps reads where the inputs come from, how many iterations there are, and where the outputs go.
func (l *layer) readSteps() bool {
	var shapes []Tensor
	l.sequence, l.backwards, shapes = l.readItem(l.x)
	limits := l.limits()
	if !l.sequence.Exists() || limits == nil {
		return false
	}
	l.batch = -1
	if shape := knownInts(shapes[0]); len(shape) == 2 {
		l.batch = max(shape[0], -1)
	}
	count := firstSizeOf(just(l.sequence))
	for _, limit := range limits {
		if steps, ok := knownInt(limit); ok && steps > 0 {
			l.steps, count = steps, OneOf(Int(steps), Op("Max", Int(steps), Any))
		}
	}
	if slices.ContainsFunc(limits, func(limit Tensor) bool { return !isA(count, limit) }) {
		return false
	}
	write, reserve := l.results[l.list], l.first(l.list)
	l.holdsAll = l.isTurn(write.Input(1))
	if !l.holdsAll {
		count = Int(1)
	}
	return variable(write.Input(0)) == l.list && (l.holdsAll || isA(Int(0), write.Input(1))) &&
		isA(Op("TensorListReserve", OneOf(intsOf(-1, l.units), intsOf(l.batch, l.units)), count), reserve) && l.allows(l.depth, shapes...)
}

// readMask reads a loop whose output and states are each chosen, by one mask, from the new value and an old one.
func (l *layer) readMask(output Tensor) bool {
	item := Op("TensorListGetItem", Any, Any, Any).As("item")
	live := OneOf(item, Op("Tile", item, OneOf(intsOf(1, 1), intsOf(1, l.units))))
	found := parts(live, output.Input(0), "item")
	if found == nil {
		return false
	}
	for i, state := range l.states {
		if !isA(Op("SelectV2", live, just(l.next[i]), just(state)), l.results[variable(state)]) || parts(live, l.results[variable(state)].Input(0), "item")[0] != found[0] {
			return false
		}
	}
	masks, backwards, shapes := l.readItem(found[0])
	found = parts(Op("Transpose", Op("ExpandDims", Var("mask"), OneOf(Int(-1), Int(2))), swapsFirstAxes), masks, "mask")
	if found == nil || backwards != l.backwards || !l.allows(1, shapes...) {
		return false
	}
	l.mask, l.masking = found[0], "zero"
	blank := l.outside(output.Input(2))
	if i := variable(output.Input(2)); i >= 0 && l.results[i] == output {
		blank, l.masking = l.first(i), "repeat"
	}
	l.needsAStep = blank.Op() == "ZerosLike"
	return l.isZeroState(blank) || l.needsAStep && l.hasBatchOfInputs(blank.Input(0))
}

// batchMajor returns the input as the fused op takes it.
func (l *layer) batchMajor() Input {
	if isA(Op("Transpose", Any, swapsFirstAxes), l.sequence) {
		return undropped(l.sequence.Input(0))
	}
	return inOrder(l.sequence, 1, 0, 2)
}

// isZeroState reports whether a tensor is zeros of the shape [batch of x, units], so that one row can be broadcast in its place.
func (l *layer) isZeroState(t Tensor) bool {
	if !isA(Filled(0), t) {
		return false
	}
	if shape := t.ProvedShape(); slices.Equal(shape, []int64{1, l.units}) || l.batch >= 0 && slices.Equal(shape, []int64{l.batch, l.units}) {
		return true
	}
	x, isThere := l.batchMajor().(Tensor)
	return isThere && isA(Op("Fill", Op("Pack", firstSizeOf(just(x)), Int(l.units)), Any), t)
}

// hasBatchOfInputs reports whether a matrix gets its rows only from the first step's input and the first states.
// Keras runs the cell once before the loop to get the shape of its output, and t may be the result of that run.
func (l *layer) hasBatchOfInputs(t Tensor) bool {
	seen := map[Tensor]bool{}
	for _, state := range l.states {
		seen[l.first(variable(state))] = true
	}
	for pending := []Tensor{t}; len(pending) > 0; pending = pending[1:] {
		t := pending[0].Source()
		shape := t.ProvedShape()
		switch matrix, _ := columnsOf(t); {
		case isA(onesLikeX, t) && !seen[t]:
			pending = append(pending, parts(onesLikeX, t, "x")[0])
		case seen[t] || t.IsConstant() && len(shape) < 2 || isA(elementOf(just(l.sequence), 0), t):
		case (t.IsConstant() || t.Op() == "Fill") && len(shape) == 2 && shape[0] > 0 && (shape[0] == 1 || shape[0] == l.batch):
		case matrix.Exists():
			pending = append(pending, matrix)
		case t.Op() == "Sigmoid" || t.Op() == "Tanh" || t.Op() == "MatMul" && transposesNothing(t) && t.Input(1).IsConstant():
			pending = append(pending, t.Input(0))
		case slices.Contains([]string{"Add", "AddV2", "BiasAdd", "Mul", "Sub"}, t.Op()):
			pending = append(pending, t.Input(0), t.Input(1))
		default:
			return false
		}
		seen[t] = true
	}
	return true
}

// readers returns the nodes that read a tensor, and whether those are all its uses.
func (l *layer) readers(v *graph.Value) (readers []Tensor, all bool) {
	for _, use := range v.Uses() {
		if use.Kind == graph.Read && !use.Node.IsFed() {
			readers = append(readers, l.outer.Tensor(use.Node.Output(0)))
		}
	}
	return readers, len(readers) == len(v.Uses())
}

// stacks returns the nodes that stack the list of outputs into a tensor. It fails if
// any other result of the loop is used, except the states.
func (l *layer) stacks() ([]Tensor, error) {
	for i := range l.args {
		isState := slices.ContainsFunc(l.states, func(state Tensor) bool { return variable(state) == i })
		if l.Node().IsNamed() || i != l.list && !isState && len(l.Node().Output(i).Uses()) > 0 {
			return nil, ErrUsedElsewhere
		}
	}
	room := l.steps
	if !l.holdsAll {
		room = 1
	}
	stacks, all := l.readers(l.Node().Output(l.list))
	for _, stack := range stacks {
		count := stack.Attr("num_elements")
		all = all && stack.Op() == "TensorListStack" && l.allows(l.units, stack.Input(1)) && (count == nil || count.GetI() == -1 || room > 0 && count.GetI() == room)
	}
	if !all {
		return nil, ErrUsedElsewhere
	}
	return stacks, nil
}

// replace puts the fused op in the loop's place.
func (l *layer) replace() error {
	stacks, err := l.stacks()
	if err != nil {
		return err
	}
	var lasts, swaps []Tensor
	sequences := false
	for _, stack := range stacks {
		readers, all := l.readers(stack.Value())
		last := slices.DeleteFunc(slices.Clone(readers), func(t Tensor) bool { return t.Op() == "Identity" || !isA(elementOf(just(stack), -1), t) })
		swap := slices.DeleteFunc(slices.Clone(readers), func(t Tensor) bool {
			return t.Op() == "Identity" || !isA(Op("Transpose", just(stack), swapsFirstAxes), t)
		})
		lasts, swaps, sequences = append(lasts, last...), append(swaps, swap...), sequences || l.holdsAll && (!all || len(last) < len(readers))
	}
	// An empty list has no last item, and can be stacked only if the shape of its items is known.
	l.needsAStep = l.needsAStep || len(stacks) > 0 && l.batch < 0 || l.holdsAll && len(lasts) > 0

	with := l.fusedNode(sequences)
	node := with.Add(l.Node())
	node.After(skippedWaits(l.Node(), with)...)
	y := l.outer.Tensor(node.Output(0))
	stacked, same := withIndices("ExpandDims", "Tdim", y, vector(0)), lasts
	if sequences {
		stacked, same = inOrder(y, 1, 0, 2), swaps
	}
	for _, stack := range stacks {
		become(stack.Node(), stacked)
	}
	for _, t := range same {
		identity := newNode("Identity", nil, y)
		t.Node().After(skippedWaits(t.Node(), identity)...)
		become(t.Node(), identity)
	}
	for i, state := range l.states {
		l.Node().Output(variable(state)).ReplaceUses(node.Output(1 + i))
	}
	l.Node().ReplaceWaits(node)
	return nil
}

func (l *layer) fusedNode(sequences bool) *New {
	direction := int64(0)
	if l.backwards {
		direction = 1
	}
	attrs := opdef.Attrs{
		"N": tfpb.IntAttr(1), "M": tfpb.IntAttr(1), "backwards": intList(direction), "masking": tfpb.StringAttr(l.masking), "return_sequences": tfpb.BoolAttr(sequences),
		"steps": tfpb.IntAttr(l.steps), "batch": tfpb.IntAttr(l.batch), "needs_a_step": tfpb.BoolAttr(l.needsAStep),
	}
	maps.Copy(attrs, l.attrs)
	var mask Input = l.mask
	if !l.mask.Exists() {
		mask = Const(tensor.Tensor{Type: tfpb.DataType_DT_BOOL, Data: []byte{1}})
	}
	inputs := append([]Input{l.batchMajor(), mask, Const(tensor.FromInts(tfpb.DataType_DT_INT32, []int64{1}, 1))}, l.weights()...)
	for _, state := range l.states {
		if first := l.first(variable(state)); l.isZeroState(first) {
			inputs = append(inputs, withShape(zeroFloats(l.units), 1, l.units))
		} else {
			inputs = append(inputs, first)
		}
	}
	return newNode(l.op, attrs, inputs...)
}

// become gives a node another op and inputs.
func become(node *graph.Node, with *New) {
	added := with.Add(node)
	node.Reset(added.Op(), added.Attrs(), added.Inputs()...)
	added.Remove()
}
