package fold

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "20200421")
	_ = flag.Set("rapid.nofailfile", "true")
	_ = os.Setenv("TF_CPP_MIN_LOG_LEVEL", "3")
	os.Exit(m.Run())
}

// drawer adds random nodes, most of which TensorFlow can run.
type drawer struct {
	*rapid.T
	body *graph.Body
}

func (d drawer) number(least, most int) int64 {
	return int64(rapid.IntRange(least, most).Draw(d.T, ""))
}

func (d drawer) numbers(count, least, most int) []int64 {
	all := []int64{}
	for range count {
		all = append(all, d.number(least, most))
	}
	return all
}

func (d drawer) floats(dtype tfpb.DataType, shape []int64) *graph.Value {
	value := tensor.Tensor{Type: dtype, Shape: shape}
	for i := range tensor.Elements(shape) {
		value.AppendFloat(float64(i*37%23+d.number(1, 3)) / 8)
	}
	return d.body.Add(graph.Const("floats", value)).Output(0)
}

func (d drawer) ints(values []int64, shape ...int64) *graph.Value {
	value := tensor.Tensor{Type: tfpb.DataType_DT_INT32, Shape: shape}
	for _, v := range values {
		value.AppendBits(uint64(v))
	}
	return d.body.Add(graph.Const("ints", value)).Output(0)
}

func (d drawer) vector(values []int64) *graph.Value { return d.ints(values, int64(len(values))) }

func (d drawer) apply(op string) *graph.Value {
	shape := d.numbers(int(d.number(0, 3)), 1, 4)
	rank, x, i32 := len(shape), d.floats(float, shape), tfpb.TypeAttr(tfpb.DataType_DT_INT32)
	axis := func() int64 { return d.number(-rank, rank) }
	scalar := func(value int64) *graph.Value { return d.ints([]int64{value}) }
	spec, outputs := graph.Spec{Op: op, Attrs: opdef.Attrs{"T": tfpb.TypeAttr(float)}, Inputs: []*graph.Value{x}}, int64(1)
	add := func(inputs ...*graph.Value) { spec.Inputs = append(spec.Inputs, inputs...) }
	switch op {
	case "Reshape":
		add(d.vector(append(d.numbers(int(d.number(0, 2)), 1, 2), -1)))
	case "Squeeze":
		spec.Attrs["squeeze_dims"] = tfpb.ListAttr(&tfpb.AttrValue_ListValue{I: d.numbers(int(d.number(0, 1)), -rank, rank)})
	case "ExpandDims":
		add(scalar(axis()))
	case "Transpose":
		add(d.vector(rapid.Permutation([]int64{0, 1, 2}[:rank]).Draw(d.T, "")))
	case "Tile":
		add(d.vector(d.numbers(rank, 0, 2)))
	case "Slice":
		spec.Attrs["Index"] = i32
		add(d.vector(d.numbers(rank, 0, 1)), d.vector(d.numbers(rank, -1, 2)))
	case "StridedSlice":
		count := int(d.number(min(rank, 1), rank))
		spec.Attrs["Index"] = i32
		for _, mask := range []string{"begin_mask", "end_mask", "shrink_axis_mask"} {
			spec.Attrs[mask] = tfpb.IntAttr(d.number(0, 1<<count-1) & d.number(0, 7))
		}
		add(d.vector(d.numbers(count, -3, 3)), d.vector(d.numbers(count, -5, 5)), d.vector(d.numbers(count, 1, 1)))
	case "Split":
		outputs = d.number(1, 2)
		spec.Attrs["num_split"], spec.Inputs = tfpb.IntAttr(outputs), []*graph.Value{scalar(axis()), x}
	case "SplitV":
		outputs, spec.Attrs["num_split"], spec.Attrs["Tlen"] = 2, tfpb.IntAttr(2), i32
		sizes, along := d.numbers(2, 0, 2), axis()
		if rank > 0 && d.number(0, 3) < 3 { // mostly, the sizes add up to the axis's length
			sizes[1] = shape[(along+int64(rank))%int64(rank)] - sizes[0]
		}
		add(d.vector(sizes), scalar(along))
	case "Unpack":
		outputs = d.number(1, 2)
		spec.Attrs["num"], spec.Attrs["axis"] = tfpb.IntAttr(outputs), tfpb.IntAttr(axis())
	case "ConcatV2":
		other := slices.Clone(shape)
		if rank > 0 {
			other[d.number(0, rank-1)] = d.number(1, 3)
		}
		spec.Attrs["N"] = tfpb.IntAttr(2)
		add(d.floats(float, other), scalar(axis()))
	case "Pack":
		spec.Attrs["N"], spec.Attrs["axis"] = tfpb.IntAttr(2), tfpb.IntAttr(axis())
		add(d.floats(float, shape))
	case "Pad":
		add(d.ints(d.numbers(2*rank, 0, 2), int64(rank), 2))
	case "Cast":
		from := rapid.SampledFrom([]tfpb.DataType{tfpb.DataType_DT_HALF, tfpb.DataType_DT_DOUBLE, float}).Draw(d.T, "")
		spec.Attrs, spec.Inputs[0] = opdef.Attrs{"SrcT": tfpb.TypeAttr(from), "DstT": tfpb.TypeAttr(float)}, d.floats(from, shape)
	case "Fill":
		spec.Inputs = []*graph.Value{d.vector(d.numbers(rank, -1, 3)), d.floats(float, nil)}
	case "Add", "AddV2", "Sub", "Mul", "RealDiv", "FloorDiv", "Maximum", "Minimum":
		add(d.floats(float, d.numbers(int(d.number(0, 3)), 1, 2)))
		if d.number(0, 1) == 0 {
			spec.Attrs["T"], spec.Inputs = i32, []*graph.Value{scalar(d.number(-3, 9)), scalar(d.number(-3, 9))}
		}
	}
	return d.body.Add(spec).Output(int(d.number(0, int(outputs)-1)))
}

func TestEachRuleGivesWhatTensorFlowDoes(t *testing.T) {
	rt, err := capi.Open()
	require.NoError(t, err)
	for _, op := range slices.Sorted(maps.Keys(rules)) {
		t.Run(op, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				g := graph.New(&tfpb.MetaGraphDef{GraphDef: &tfpb.GraphDef{Versions: &tfpb.VersionDef{Producer: tfpb.GraphVersion}}})
				v := drawer{t, g.Main()}.apply(op)
				c := new(Folder).Of(v)
				if c == nil {
					t.Skip("these inputs are not folded") // rapid draws another case, and fails if too few are left
				}
				g.Commit()
				session, err := rt.NewSession(g.Meta.GetGraphDef(), &tfpb.ConfigProto{}, &tfpb.RunOptions{})
				require.NoError(t, err)
				defer session.Close()
				step, err := session.Step(nil, []string{v.TensorName()})
				require.NoError(t, err)
				want, err := step.Run(nil)
				require.NoError(t, err)
				got, err := c.Value(nil)
				require.NoError(t, err)
				require.NoError(t, got.Check())
				require.Equal(t, fmt.Sprint(want[0].Type, want[0].Shape), fmt.Sprint(got.Type, got.Shape))
				if got.Type != float {
					require.Equal(t, string(want[0].Data), string(got.Data))
					return
				}
				for i := range got.Len() {
					require.InDelta(t, want[0].Float(i), got.Float(i), 1e-6*max(1, got.Float(i)))
				}
			})
		})
	}
}

func TestWhatIsNoConstant(t *testing.T) {
	const start = "a = Const() value={tensor{dtype:DT_FLOAT,tensor_shape{dim{size:5000}}}}; x = Placeholder() dtype=float32;"
	doubled := "z = Const() value={tensor{dtype:DT_INT32}}; d0 = Neg(a);"
	for i := range 7 {
		doubled += fmt.Sprintf("d%d = ConcatV2(d%d, d%[2]d, z) N=2;", i+1, i)
	}
	for name, test := range map[string]struct {
		model    string
		constant bool
	}{
		"arithmetic":           {"y = Mul(a, a)", true},
		"of an input":          {"y = Mul(a, x)", false},
		"of what may be fed":   {"y = Neg(a); signature s(a) y", false},
		"that waits":           {"y = Neg(a, ^x)", false},
		"an unknown op":        {"y = Mystery(a)", false},
		"a cycle":              {"y = Neg(y)", false},
		"grown":                {doubled + "y = Neg(d6)", true},
		"grown beyond a limit": {doubled + "y = Neg(d7)", false},
		"widened":              {"h = Const() value={tensor{dtype:DT_HALF,tensor_shape{dim{size:5000}}}}; y = Cast(h) DstT=float32", false},
	} {
		g := graph.New(graphtest.Parse(t, start+test.model))
		require.Equal(t, test.constant, new(Folder).Of(g.Main().Value("y")) != nil, name)
	}
}

func TestIDsTellConstantsApart(t *testing.T) {
	main := graph.New(graphtest.Parse(t, `a = Const() value={tensor{dtype:DT_FLOAT,float_val:1}}; b = Const() value={tensor{dtype:DT_FLOAT,float_val:2}}
		first = Sub(a, b); again = Sub(a, b); swapped = Sub(b, a); other = Mul(a, b)`)).Main()
	id := func(name string) string { return new(Folder).Of(main.Value(name)).ID() }
	require.Equal(t, id("first"), id("again"))
	require.NotContains(t, []string{id("swapped"), id("other"), id("a")}, id("first"))
}
