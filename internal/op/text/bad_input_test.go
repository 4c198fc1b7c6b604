package text

import (
	"flag"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/bug"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The tests in tests/wheels/text compare results with tensorflow-text's. These
// cover the inputs on which it crashes, or would take all memory.

// Seeded, unless the command line says otherwise.
func init() {
	_ = flag.Set("rapid.seed", "20190610")
	_ = flag.Set("rapid.nofailfile", "true")
}

func callKernel(op string, attrs catalog.Attrs, inputs ...tensor.Tensor) ([]tensor.Tensor, error) {
	kernel, err := catalog.Lookup(op).NewKernel(attrs)
	if err != nil {
		return nil, err
	}
	return kernel(inputs)
}

func withShape(t tensor.Tensor, shape ...int64) tensor.Tensor {
	t.Shape = shape
	return t
}

func ngramAttrs(width int64, separator string) catalog.Attrs {
	return catalog.Attrs{"width": tfpb.IntAttr(width), "axis": tfpb.IntAttr(-1), "string_separator": tfpb.StringAttr(separator)}
}

func binarizeAttrs(length, bits int64) catalog.Attrs {
	return catalog.Attrs{"word_length": tfpb.IntAttr(length), "bits_per_char": tfpb.IntAttr(bits)}
}

func TestBadInputsAreNamed(t *testing.T) {
	type in = []tensor.Tensor
	i32 := func(values ...int32) tensor.Tensor { return vector(values) }
	i64 := func(values ...int64) tensor.Tensor { return vector(values) }
	texts, none := stringVector([]string{"ab", "c"}), vector([]float32{})
	long := i32(make([]int32, 70000)...)
	for _, c := range []struct {
		op     string
		attrs  catalog.Attrs
		inputs in
		want   string
	}{
		{"TFText>RoundRobinTrim", nil, in{i32(4), texts, i64(0, 3)}, "not the row splits of 2 values"},
		{"TFText>RoundRobinGenerateMasks", nil, in{i32(4), texts, texts, i64(0, 2), i64(0, 1, 2)}, "segment 1 has 2 rows"},
		{"TFText>RoundRobinTrim", nil, in{i32(4, 4), texts, i64(0, 2)}, "max_sequence_length must be a scalar"},
		{"WhitespaceTokenizeWithOffsets", nil, in{i32('a'), i64()}, "input_splits are not"},
		{"UnicodeScriptTokenizeWithOffsets", nil, in{i32('a'), i64(0, 1, 0)}, "never decrease"},
		{"TFText>ByteSplitWithOffsets", nil, in{withShape(texts, 1, 2)}, "must have rank 1"},
		{"TFText>ByteSplitByOffsets", nil, in{texts, i32(0), i32(1), i64(0, 1)}, "must have 3 elements"},
		{"TFText>ByteSplitByOffsets", nil, in{texts, i32(0), i32(2), i64(0, 0, 1)}, "out of range for text 1"},
		{"SplitMergeTokenizeWithOffsets", nil, in{texts, i32(0, 0), i32(0, 2, 3)}, "row_splits are not"},
		{"TokenizerFromLogits", nil, in{texts, none, vector([]bool{true})}, "shape [2, characters, 2]"},
		{"SentenceFragments", catalog.Attrs{"input_encoding": tfpb.StringAttr("UTF-8")}, in{i64(3, -1), i64(0, 0), i64(0, 0), texts, i64(0, 0)}, "must not be negative"},
		{"TFText>NgramsStringJoin", ngramAttrs(0, ""), nil, "width at least 1"},
		{"TFText>NgramsStringJoin", ngramAttrs(2, ""), in{withShape(stringVector([]string{"a"}))}, "is a scalar"},
		{"TFText>BoiseTagsToOffsets", nil, in{i32(0), i32(1), texts, i64(0, 1), i64(0, 1), i64(0, 1)}, "the same size"},
		{"TFText>Utf8Binarize", binarizeAttrs(1<<40, 1<<40), nil, "multiply to more than"},
		{"RougeL", nil, in{long, i64(0, 70000), long, i64(0, 70000), vector([]float32{0})}, "score shorter texts"},
		{"ConstrainedSequence", nil, in{withShape(none, 1, 0, 3), i32(-1), none, none}, "has the length -1"},
		{"MaxSpanningTree", catalog.Attrs{"T": tfpb.TypeAttr(int32Type)}, in{i32(2), withShape(i32(7), 1, 1, 1)}, "digraph 0 has 2 nodes"},
	} {
		_, err := callKernel(c.op, c.attrs, c.inputs...)
		require.ErrorContains(t, err, c.want, c.op)
	}
}

func TestEmptyResults(t *testing.T) {
	out, err := callKernel("WhitespaceTokenizeWithOffsets", nil, vector([]rune("  ")), vector([]int32{0, 2}))
	require.NoError(t, err)
	require.Equal(t, [][]int{{}, {0}, {}, {}, {0, 0}}, [][]int{ints(out[0]), ints(out[1]), ints(out[2]), ints(out[3]), ints(out[4])})

	out, err = callKernel("TFText>NgramsStringJoin", ngramAttrs(2, " "), withShape(stringVector(nil), 3, 0))
	require.NoError(t, err)
	require.Equal(t, []int64{3, 0}, out[0].Shape)
}

func TestSmallInputsCannotAskForHugeResults(t *testing.T) {
	const many = 2000
	long := stringVector([]string{strings.Repeat("a", 1<<20)})
	words := stringVector(slices.Repeat([]string{"a"}, many))
	zeros, ends := vector(make([]int32, many)), vector(slices.Repeat([]int32{1 << 20}, many))
	all, one, none := vector([]int64{0, many}), vector([]int64{0, 1}), vector([]float32{})
	for op, c := range map[string]struct {
		attrs  catalog.Attrs
		inputs []tensor.Tensor
	}{
		"TFText>ByteSplitByOffsets": {nil, []tensor.Tensor{long, zeros, ends, all}},
		"TFText>NgramsStringJoin":   {ngramAttrs(2, long.Strings[0]), []tensor.Tensor{words}},
		"TFText>Utf8Binarize":       {binarizeAttrs(1<<15, 32), []tensor.Tensor{words}},
		"ConstrainedSequence":       {nil, []tensor.Tensor{withShape(none, 1, 1<<40, 0), vector([]int64{1 << 40}), none, none}},
		"TFText>OffsetsToBoiseTags": {nil, []tensor.Tensor{
			zeros, ends, vector([]int32{-1}), vector([]int32{1 << 21}), long, all, all, one, one, one, vector([]bool{false}),
		}},
	} {
		_, err := callKernel(op, c.attrs, c.inputs...)
		require.ErrorIs(t, err, memory.ErrTooLarge, op)
	}
}

// Each would take hours if a kernel looked back, or ahead, from every character.
func TestLongTexts(t *testing.T) {
	const count = 1 << 20
	for _, part := range []string{"O.", "A.", ":-)"} {
		text := strings.Repeat(part, count)
		out, err := callKernel("SentenceFragmentsV2", nil, stringVector([]string{text}))
		require.NoError(t, err)
		require.Equal(t, len(text), slices.Max(ints(out[1])), part)
	}
	out, err := callKernel("SplitMergeTokenizeWithOffsets", nil,
		stringVector([]string{strings.Repeat("a ", count)}), vector(slices.Repeat([]int32{1}, 2*count)), vector([]int32{0, 2 * count}))
	require.NoError(t, err)
	require.Len(t, out[0].Strings[0], count)
}

// Shapes and values are drawn from so few that they often fit together.
func TestAnyInputGivesResultsOrAnError(t *testing.T) {
	for _, op := range Family.Ops() {
		if op.NewKernel == nil {
			continue
		}
		t.Run(op.Name(), rapid.MakeCheck(func(t *rapid.T) {
			attrs := drawAttrs(t, op)
			kernel, err := op.NewKernel(attrs)
			if err != nil {
				require.False(t, bug.Is(err), err)
				return
			}
			for range 20 {
				var inputs []tensor.Tensor
				for _, dtype := range argTypes(op.Def.GetInputArg(), attrs) {
					inputs = append(inputs, drawInput(t, dtype))
				}
				if outputs, err := kernel(inputs); err != nil {
					require.NotContains(t, err.Error(), "panic")
				} else {
					var types []tfpb.DataType
					for _, output := range outputs {
						require.NoError(t, output.Check())
						types = append(types, output.Type)
					}
					require.Equal(t, argTypes(op.Def.GetOutputArg(), attrs), types)
				}
			}
		}))
	}
}

func argTypes(args []*tfpb.OpDef_ArgDef, attrs catalog.Attrs) (types []tfpb.DataType) {
	for _, arg := range args {
		count := 1
		if name := arg.GetNumberAttr(); name != "" {
			count = int(attrs[name].GetI())
		}
		dtype := max(arg.GetType(), attrs[arg.GetTypeAttr()].GetType()) // one of them is 0
		types = append(types, slices.Repeat([]tfpb.DataType{dtype}, count)...)
	}
	return types
}

func drawAttrs(t *rapid.T, op *catalog.Op) catalog.Attrs {
	attrs := catalog.Attrs{}
	for _, def := range op.Def.GetAttr() {
		switch name := def.GetName(); def.GetType() {
		case "type":
			types := op.Types[name]
			if types == nil {
				types = []tfpb.DataType{int32Type, stringType}
			}
			attrs[name] = tfpb.TypeAttr(rapid.SampledFrom(types).Draw(t, name))
		case "bool":
			attrs[name] = tfpb.BoolAttr(rapid.Bool().Draw(t, name))
		case "string":
			attrs[name] = tfpb.StringAttr(rapid.SampledFrom([]string{"UTF-8", "NFKD", ""}).Draw(t, name))
		case "int":
			least := int64(-1)
			if def.GetHasMinimum() {
				least = def.GetMinimum()
			}
			attrs[name] = tfpb.IntAttr(least + rapid.Int64Range(0, 3).Draw(t, name))
		}
	}
	return attrs
}

func drawInput(t *rapid.T, dtype tfpb.DataType) tensor.Tensor {
	shapes := [][]int64{{1}, {2}, {2}, {1}, {}, {0}, {3}, {2, 2}, {1, 0}, {1, 2, 2}, {1, 1, 1}, {1, 2, 0}}
	input := tensor.Tensor{Type: dtype, Shape: rapid.SampledFrom(shapes).Draw(t, "shape")}
	count, _ := tensor.Count(input.Shape)
	for range count {
		switch tensor.KindOf(dtype) {
		case tensor.String:
			input.Strings = append(input.Strings, rapid.SampledFrom([]string{"a", "", "B-", ". )", "\xf0"}).Draw(t, "string"))
		case tensor.Float:
			input.AppendFloat(rapid.SampledFrom([]float64{0, 1, -1, math.NaN(), math.Inf(-1)}).Draw(t, "float"))
		default:
			input.AppendBits(uint64(rapid.SampledFrom([]int64{0, 1, 2, 1, -1, math.MaxInt64, math.MaxInt32}).Draw(t, "int")))
		}
	}
	return input
}
