package fuse

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/fold"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// scalars gives names to the integers that the models here need.
const scalars = "zero := int(0); one := int(1); two := int(2); five := int(5); minus := int(-1);"

// counting returns a statement for a constant that holds 1, 2, 3 and so on.
func counting(name string, shape ...int) string {
	text, count := "", 1
	for _, size := range shape {
		text, count = text+fmt.Sprintf("dim{size:%d}", size), count*size
	}
	text = "tensor_shape{" + text + "}"
	for i := range count {
		text += fmt.Sprint(",float_val:", i+1)
	}
	return fmt.Sprintf("\"%s = Const() dtype=float32 value={tensor{dtype:DT_FLOAT,%s}}\"\n", name, text)
}

// loopVariables names the variables of every loop here. A variable keeps its value unless the body defines next_NAME.
var loopVariables = strings.Fields("turn list h c steps xs w r b masks last")

// lstmLayer is an LSTM of two units over x, as Keras writes one: the main body, the condition and the loop's body.
var lstmLayer = counting("w", 3, 8) + counting("r", 2, 8) + counting("b", 8) + `x := input(-1, -1, 3); mask := input(-1, -1); given := input(-1, 2)
	major := Transpose(x, ints(1, 0, 2)); steps := StridedSlice(Shape(major), ints(0), ints(1), ints(1), "shrink_axis_mask=1")
	h := Fill(Pack(StridedSlice(Shape(x), ints(0), ints(1), ints(1), "shrink_axis_mask=1"), two), 0.0); c := Identity(h); last := Identity(h)
	xs := TensorListFromTensor(major, ints(-1, 3)); list := TensorListReserve(ints(-1, 2), steps); turn := Identity(zero)
	masks := TensorListFromTensor(Transpose(ExpandDims(mask, minus), ints(1, 0, 2)), ints(-1, 1))
	"loop = While(` + strings.Join(loopVariables, ",") + `) cond=&cond body=&body"
	"outputs = TensorListStack(loop:1, minus)"
	y := Transpose(outputs, ints(1, 0, 2))
--- more := Less(turn, steps)
--- item := TensorListGetItem(xs, turn, ints(-1, 3)); next_turn := AddV2(turn, one)
	next_list := TensorListSetItem(list, turn, output); output := Identity(new_h); next_h := Identity(new_h); next_c := Identity(new_c)
	sums := BiasAdd(AddV2(MatMul(item, w), MatMul(h, r)), b); gates := Split(one, sums, "num_split=4")
	"i = Identity(gates:0)"; "f = Identity(gates:1)"; "g = Identity(gates:2)"; "o = Identity(gates:3)"
	new_c := AddV2(Mul(Sigmoid(f), c), Mul(Sigmoid(i), Tanh(g))); new_h := Mul(Sigmoid(o), Tanh(new_c))
`

func parseLayer(t *testing.T, source string) *graph.Graph {
	sources := strings.Split(source, "---")
	g := parse(t, scalars+sources[0])
	for i, name := range []string{"cond", "body"} {
		g.AddFunctions(&tfpb.FunctionDef{Signature: &tfpb.OpDef{Name: name}})
		function, nodes, args := g.Function(name), parse(t, scalars+sources[1+i]).Main().Nodes(), map[string]*graph.Value{}
		for _, variable := range loopVariables {
			args[variable] = function.AddArg(variable, tfpb.DataType_DT_FLOAT)
		}
		for _, node := range nodes {
			function.Add(graph.Spec{Name: node.Name(), Op: node.Op(), Attrs: node.Attrs()})
		}
		for _, node := range nodes {
			var inputs []*graph.Value
			for _, v := range node.Inputs() {
				if arg := args[v.Node().Name()]; arg != nil {
					inputs = append(inputs, arg)
				} else {
					inputs = append(inputs, function.Node(v.Node().Name()).Output(v.Index()))
				}
			}
			function.Node(node.Name()).SetInputs(inputs...)
		}
		if name == "cond" {
			function.AddResult("result", function.Node("more").Output(0))
			continue
		}
		for _, variable := range loopVariables {
			result := args[variable]
			if next := function.Node("next_" + variable); next != nil {
				result = next.Output(0)
			}
			function.AddResult("result_"+variable, result)
		}
	}
	g.Commit()
	return g
}

// showLayer writes what y is made of, down to the inputs. Of a fused layer's constants, it gives only the first bias.
func showLayer(t *testing.T, v *graph.Value) string {
	node := v.Node()
	if len(node.Inputs()) == 0 {
		return node.Name()
	}
	var parts []string
	for i, input := range node.Inputs() {
		if c := new(fold.Folder).Of(input); c == nil {
			parts = append(parts, showLayer(t, input))
		} else if i == fused.FirstList+2*int(node.Attr("N").GetI()) && strings.HasPrefix(node.Op(), fused.Family.Prefix) {
			bias, err := c.Value(nil)
			require.NoError(t, err)
			var firsts []float64
			for gate := range 4 {
				firsts = append(firsts, bias.Float(2*gate))
			}
			parts = append(parts, fmt.Sprint(firsts))
		}
	}
	op, isFused := strings.CutPrefix(node.Op(), fused.Family.Prefix)
	for _, name := range slices.Sorted(maps.Keys(node.Attrs())) {
		value := strings.Trim(opdef.Format(node.Attr(name)), `'"`)
		if isFused && name != "T" && name != "N" && (name != "M" || value != "1") && !slices.Contains([]string{"none", "false", "0", "[0]", "-1"}, value) {
			parts = append(parts, strings.TrimSuffix(name+"="+value, "=true"))
		}
	}
	for _, before := range node.Controls() {
		parts = append(parts, "^"+before.Name())
	}
	if op == "Identity" {
		return strings.Join(parts, ", ")
	}
	return strings.TrimSuffix(fmt.Sprintf("%s(%s):%d", op, strings.Join(parts, ", "), v.Index()), ":0")
}

func TestRecurrent(t *testing.T) {
	const plain = "LSTM(x, [1 3 5 7], needs_a_step, return_sequences)"
	edits := slices.Concat[[]string]
	lastOnly := []string{"y := Transpose(outputs, ints(1, 0, 2))", `y := StridedSlice(outputs, ints(-1), ints(0), ints(1), "shrink_axis_mask=1")`}
	masked := []string{
		"output := Identity(new_h); next_h := Identity(new_h); next_c := Identity(new_c)",
		`live := Tile(TensorListGetItem(masks, turn, ints(-1, 1)), ints(1, 1)); output := SelectV2(live, new_h, last); next_last := Identity(output)
		next_h := SelectV2(live, new_h, h); next_c := SelectV2(live, new_c, c)`,
	}
	backwards := []string{"FromTensor(major,", "FromTensor(ReverseV2(major, ints(0)),"}
	fixed := []string{"steps := StridedSlice", "steps := Identity(five); length := StridedSlice"}
	fixedBatch := []string{"(major, ints(-1, 3))", "(major, ints(4, 3))"}
	dropouts := func(ofX, ofH string) []string {
		return []string{"MatMul(item,", "MatMul(Mul(item, " + ofX + "),", "MatMul(h,", "MatMul(Mul(h, " + ofH + "),", "Transpose(x,", "Transpose(Mul(x, OnesLike(x)),"}
	}
	gru := func(candidate string) []string {
		return []string{"new_h := Mul(Sigmoid(o), Tanh(new_c))", `update := Sigmoid(i); reset := Sigmoid(f)
			part := StridedSlice(r, ints(0, 4), ints(0, 6), ints(1, 1), "begin_mask=1 end_mask=1")
			own := StridedSlice(BiasAdd(MatMul(item, w), b), ints(0, -4), ints(0, -2), ints(1, 1), "ellipsis_mask=1")
			new_h := AddV2(Mul(Sub(1.0, update), Tanh(` + candidate + `)), Mul(h, update))`}
	}
	for name, c := range map[string]struct {
		// edits holds pairs of old text and new.
		edits []string
		want  string
	}{
		"as Keras has it":          {nil, plain},
		"the last output":          {lastOnly, "LSTM(x, [1 3 5 7], needs_a_step)"},
		"room for the last":        {edits(lastOnly, []string{"2), steps)", "2), one)", "(list, turn,", "(list, zero,"}), "LSTM(x, [1 3 5 7], needs_a_step)"},
		"a state alone":            {[]string{lastOnly[0], `"y = Identity(loop:3)"`}, "LSTM(x, [1 3 5 7]):2"},
		"time first":               {[]string{"Transpose(x, ints(1, 0, 2))", "Identity(x)", "h := Fill", "h := Identity(given); z := Fill", lastOnly[0], "y := Identity(outputs)"}, "Transpose(LSTM(Transpose(x), [1 3 5 7], given, given, needs_a_step, return_sequences))"},
		"a given state":            {[]string{"c := Identity(h)", "c := Identity(given)"}, "LSTM(x, [1 3 5 7], given, needs_a_step, return_sequences)"},
		"backwards":                {backwards, "LSTM(x, [1 3 5 7], backwards=[1], needs_a_step, return_sequences)"},
		"fixed sizes":              {edits(fixed, fixedBatch), "LSTM(x, [1 3 5 7], batch=4, return_sequences, steps=5)"},
		"gates reordered":          {[]string{"f = Identity(gates:1)", "f = Identity(gates:2)", "g = Identity(gates:2)", "g = Identity(gates:1)"}, "LSTM(x, [1 5 3 7], needs_a_step, return_sequences)"},
		"two biases":               {[]string{"MatMul(h, r)", "BiasAdd(MatMul(h, r), b)"}, "LSTM(x, [2 6 10 14], needs_a_step, return_sequences)"},
		"a wait on the way":        {[]string{"(major, ints(-1, 3))", `(major, ints(-1, 3), "^given")`}, "LSTM(x, [1 3 5 7], needs_a_step, return_sequences, ^given)"},
		"dropout":                  {dropouts("OnesLike(item)", "Fill(Shape(h), 1.0)"), plain},
		"dropout of a fixed batch": {edits(dropouts("Fill(ints(4, 3), 1.0)", "OnesLike(h)"), fixedBatch), "LSTM(x, [1 3 5 7], batch=4, return_sequences)"},
		"masked":                   {masked, "LSTM(x, mask, [1 3 5 7], masking=repeat, needs_a_step, return_sequences)"},
		"masked to zeros":          {edits(masked, []string{"next_last :=", "unused :="}), "LSTM(x, mask, [1 3 5 7], masking=zero, needs_a_step, return_sequences)"},
		"reset after":              {gru("AddV2(own, Mul(reset, MatMul(h, part)))"), "GRU(x, [1 3 5 0], needs_a_step, reset_after, return_sequences)"},
		"reset before":             {gru("AddV2(own, MatMul(Mul(reset, h), part))"), "GRU(x, [1 3 5 0], needs_a_step, return_sequences)"},

		"no reset":                 {gru("AddV2(own, MatMul(h, part))"), because(errCell)},
		"a reset of the input too": {gru("Mul(reset, AddV2(own, MatMul(h, part)))"), because(errCell)},
		"another activation":       {[]string{"Tanh(g)", "Relu(g)"}, because(errCell)},
		"a scaled state":           {dropouts("OnesLike(item)", "Fill(Shape(h), 0.5)"), because(errCell)},
		"ones that add rows":       {dropouts("Fill(ints(4, 3), 1.0)", "OnesLike(h)"), because(errCell)},
		"a peephole":               {[]string{"Sigmoid(f)", "Sigmoid(AddV2(f, c))"}, because(errCell)},
		"the wrong state":          {[]string{"MatMul(h, r)", "MatMul(c, r)"}, because(errCell)},
		"a clipped state":          {[]string{"next_c := Identity(new_c)", "next_c := Minimum(new_c, 3.0)"}, because(errCell)},
		"a split of the rows":      {[]string{"Split(one,", "Split(zero,"}, because(errCell)},
		"weights that change":      {[]string{"next_turn :=", "next_r := Neg(r); next_turn :="}, because(errCell)},
		"weights that are fed":     {[]string{`"w = Const()`, `"w = Placeholder()`}, because(errLoopWeights)},
		"an assertion":             {[]string{"next_turn :=", "check := Assert(true); next_turn :="}, because(errLoopEffects)},
		"every other step":         {[]string{"AddV2(turn, one)", "AddV2(turn, two)"}, because(errSteps)},
		"a late start":             {[]string{"Identity(zero)", "Identity(one)"}, because(errSteps)},
		"an early end":             {[]string{"Less(turn, steps)", "LogicalAnd(Less(turn, steps), Less(turn, five))"}, because(errSteps)},
		"another condition":        {[]string{"Less(turn, steps)", "LessEqual(turn, steps)"}, because(errSteps)},
		"the length of another":    {[]string{"Shape(major)", "Shape(mask)"}, because(errSteps)},
		"always the first item":    {[]string{"(xs, turn,", "(xs, zero,"}, because(errSteps)},
		"a state left unmasked":    {edits(masked, []string{"SelectV2(live, new_c, c)", "Identity(new_c)"}), because(errStepMask)},
		"a mask the other way":     {edits(masked, backwards), because(errStepMask)},
		"masked to something else": {edits(masked, []string{"last := Identity(h)", "last := Identity(given)"}), because(errStepMask)},
		"its counter is wanted":    {[]string{lastOnly[0], `"y = Identity(loop:0)"`}, stays + ": a result from its middle is used elsewhere"},
		"on a GPU":                 {[]string{"body=&body", "body=&body @/device:GPU:0"}, because(errDevice)},
	} {
		t.Run(name, func(t *testing.T) {
			source := lstmLayer
			for pair := range slices.Chunk(c.edits, 2) {
				require.Contains(t, source, pair[0])
				source = strings.Replace(source, pair[0], pair[1], 1)
			}
			r := &Run{Context: t.Context(), Graph: parseLayer(t, source)}
			faults := r.Graph.Verify()
			require.NoError(t, Recurrent(r))
			require.Empty(t, r.Graph.Verify().Since(faults))
			got := showLayer(t, r.Graph.Main().Value("y"))
			if r.Graph.Main().Node("loop") != nil {
				require.Len(t, r.Unfused, 1)
				got = stays + ": " + r.Unfused[0].Reason
			}
			require.Equal(t, c.want, got)
			if r.Unfused == nil {
				shape := r.Graph.Main().Value("y").ProvedShape()
				require.EqualValues(t, 2, shape[len(shape)-1], "the units are proved")
				require.Equal(t, strings.Contains(got, "return_sequences"), len(shape) == 3)
			}
		})
	}
}

func TestRecurrentPairsTheDirections(t *testing.T) {
	const both = "LSTM(x, [1 3 5 7], %sbackwards=[0, 1], needs_a_step, return_sequences)"
	const states = "LSTM(x, [1 3 5 7], M=2, backwards=[0, 1])"
	joined, apart := fmt.Sprintf(both, ""), fmt.Sprintf(both, "M=2, ")
	for name, c := range map[string]struct{ state, y, want string }{
		"as Keras joins them": {"h", "y := ConcatV2(ahead, ReverseV2(back, ints(1)), two)", joined},
		"a state":             {"h", `y := AddV2(last_h, last_c); "last_h = Identity(loop:2)"; "last_c = Identity(other:3)"`, "AddV2(" + states + ":2, " + states + ":5)"},
		"not reversed":        {"h", "y := ConcatV2(ahead, back, two)", "ConcatV2(" + apart + ", " + apart + ":1)"},
		"along time":          {"h", "y := ConcatV2(ahead, ReverseV2(back, ints(1)), one)", "ConcatV2(" + apart + ", ReverseV2(" + apart + ":1))"},
		"one is read twice":   {"h", "y := AddV2(ahead, ConcatV2(ahead, ReverseV2(back, ints(1)), two))", "AddV2(" + apart + ", ConcatV2(" + apart + ", ReverseV2(" + apart + ":1)))"},
		"one starts from the other": {"loop:2", "y := Identity(back)",
			"LSTM(x, [1 3 5 7], LSTM(x, [1 3 5 7]):1, backwards=[1], needs_a_step, return_sequences)"},
	} {
		variables := strings.NewReplacer(",h,", ","+c.state+",", "xs", "reversed").Replace(strings.Join(loopVariables, ","))
		source := strings.Replace(lstmLayer, "y := Transpose(outputs, ints(1, 0, 2))", `ahead := Transpose(outputs, ints(1, 0, 2))
			reversed := TensorListFromTensor(ReverseV2(major, ints(0)), ints(-1, 3)); "other = While(`+variables+`) cond=&cond body=&body"
			"others = TensorListStack(other:1, minus)"; back := Transpose(others, ints(1, 0, 2)); `+c.y, 1)
		r := &Run{Context: t.Context(), Graph: parseLayer(t, source)}
		require.NoError(t, Recurrent(r))
		y := r.Graph.Main().Value("y")
		require.Equal(t, c.want, showLayer(t, y), name)
		if c.want == joined {
			require.Equal(t, []int64{-1, -1, 4}, y.ProvedShape())
		}
	}
}
