package tokenizer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/op/text"
)

func constant(name, shape, value string) string {
	return fmt.Sprintf("%s = Const() dtype=int64 value={tensor:{dtype:DT_INT64,tensor_shape:{%s},int64_val:[%s]}};", name, shape, value)
}

// model has a tokenizer in its main body, with the three assertions about the pieces of each text.
var model = `
	x = Placeholder() dtype=string; signature serving_default(x) y
	table = HashTableV2() key_dtype=string value_dtype=int64 shared_name='vocabulary'
	file = Const() dtype=string; fill = InitializeTableFromTextFileV2(table, file); init = NoOp(^fill)
	collection_def { key: "saved_model_main_op" value { node_list { value: "init" } } }

	folded = CaseFoldUTF8(x)
	normal = NormalizeUTF8(folded) normalization_form='NFD'
	bare = StaticRegexReplace(normal) pattern='\p{Mn}' rewrite=''
	clean = StaticRegexReplace(bare) pattern='\p{Cc}|\p{Cf}' rewrite={s:"\x20"}
	shape = Shape(clean); flat = Reshape(clean, minus)
	pattern = Const() dtype=string; split = RegexSplitWithOffsets(flat, pattern, pattern)
	pieces = WordpieceTokenizeWithOffsets(split, table) ` +
	`suffix_indicator='##' max_bytes_per_word=100 use_unknown_token=true unknown_token='?' output_row_partition_type='row_splits'
	ids = LookupTableFindV2(table, pieces, zero); rows = GatherV2(pieces:1, split:3, zero)

	first = StridedSlice(rows, zeros, ones, ones) shrink_axis_mask=1
	isZero = Equal(first, zero); starts = All(isZero, none)
	a = If(starts, starts, first, zero) then_branch=&pass
	later = StridedSlice(rows, ones, zeros, ones) end_mask=1
	earlier = StridedSlice(rows, zeros, minus, ones) begin_mask=1
	lengths = Sub(later, earlier); isPositive = LessEqual(zero, lengths); ascends = All(isPositive, zeros)
	b = If(ascends, ascends, lengths) then_branch=&pass
	last = StridedSlice(rows, minus, zeros, ones) shrink_axis_mask=1
	sizes = Shape(ids); count = StridedSlice(sizes, zeros, ones, ones) shrink_axis_mask=1
	isCount = Equal(last, count); ends = All(isCount, none)
	c = If(ends, ends, last, count) then_branch=&pass
	y = Identity(ids, ^a, ^b, ^c)
	func pass(condition) same:output:0; same = Identity(condition); end;` +
	constant("zero", "", "0") + constant("none", "dim:{size:0}", "") +
	constant("zeros", "dim:{size:1}", "0") + constant("ones", "dim:{size:1}", "1") + constant("minus", "dim:{size:1}", "-1")

// describe says what the joined node reads and does, and which assertions are left.
func describe(g *graph.Graph) string {
	split := g.Main().Node("split")
	if split.Op() != text.BertTokenizeOp {
		return "not joined"
	}
	words := []string{g.Main().Node("flat").Input(0).Node().Name()}
	for _, step := range split.Attr("steps").GetList().GetS() {
		words = append(words, string(step))
	}
	for _, node := range g.Main().Nodes() {
		if node.Op() == "If" {
			words = append(words, "asserts "+node.Name())
		}
	}
	return strings.Join(words, ", ")
}

func TestWhatIsJoined(t *testing.T) {
	const whole, unjoined = "x, fold case, NFD, drop marks, blank controls", "not joined"
	const end = "y = Identity("
	for name, test := range map[string]struct{ old, with, want string }{
		"all of it":                  {end, end, whole},
		"another pattern":            {`\p{Mn}`, `\p{M}`, "bare, blank controls"},
		"another replacement":        {`rewrite=''`, `rewrite='_'`, "bare, blank controls"},
		"only the first match":       {`rewrite=''`, `rewrite='' replace_global=false`, "bare, blank controls"},
		"an unknown form":            {"'NFD'", "'NFX'", "normal, drop marks, blank controls"},
		"a step that is read":        {end, "z = StringLength(normal);" + end, "normal, drop marks, blank controls"},
		"a step that is fetched":     {end, "signature other(x) folded;" + end, "folded, NFD, drop marks, blank controls"},
		"a step that is fed":         {end, "signature other(bare) y;" + end, "bare, blank controls"},
		"a step that waits":          {"CaseFoldUTF8(x)", "CaseFoldUTF8(x, ^file)", "folded, NFD, drop marks, blank controls"},
		"flat texts that are read":   {end, "z = StringLength(flat);" + end, "clean"},
		"words that are read":        {end, "z = StringLength(split);" + end, whole},
		"words that are fed":         {end, "signature other(split) y;" + end, unjoined},
		"words from elsewhere":       {"Offsets(split, table)", "Offsets(flat, table)", unjoined},
		"a mutable table":            {"HashTableV2", "MutableHashTableV2", unjoined},
		"a table of other values":    {"value_dtype=int64", "value_dtype=int32", unjoined},
		"a table that is fed":        {end, "signature other(table) y;" + end, unjoined},
		"a table that may go":        {end, "z = DestroyResourceOp(table);" + end, unjoined},
		"a table that stays empty":   {"NoOp(^fill)", "NoOp()", unjoined},
		"a tokenizer in init":        {"NoOp(^fill)", "NoOp(^fill, ^pieces)", unjoined},
		"an attribute is missing":    {"max_bytes_per_word=100", "", unjoined},
		"row lengths":                {"'row_splits'", "'row_lengths'", whole + ", asserts a, asserts b, asserts c"},
		"rows gathered by offsets":   {"split:3", "split:2", whole + ", asserts a, asserts b, asserts c"},
		"another element":            {"(rows, zeros, ones, ones)", "(rows, ones, ones, ones)", whole + ", asserts a"},
		"a difference the wrong way": {"Sub(later, earlier)", "Sub(earlier, later)", whole + ", asserts b"},
		"another mask":               {"begin_mask=1", "begin_mask=1 end_mask=1", whole + ", asserts b"},
		"the number of words":        {"Shape(ids)", "Shape(split)", whole + ", asserts c"},
		"a branch that does more":    {"same = Identity(condition)", "same = LogicalNot(condition)", whole + ", asserts a, asserts b, asserts c"},
		"a branch that needs more":   {"If(ascends, ascends, lengths)", "If(ascends, ascends, shape)", whole + ", asserts b"},
	} {
		t.Run(name, func(t *testing.T) {
			require.Contains(t, model, test.old)
			g := graph.New(graphtest.Parse(t, strings.Replace(model, test.old, test.with, 1)))
			faults := g.Verify()
			Mark(g)
			Join(g)
			require.Equal(t, test.want, describe(g))
			require.Empty(t, g.Verify().Since(faults))
		})
	}
}

func TestTheMainBodyIsLeftAloneUnlessMarked(t *testing.T) {
	g := graph.New(graphtest.Parse(t, model))
	before := g.Dump()
	Join(g)
	require.Equal(t, before, g.Dump())
}

func TestAFunctionIsJoinedIfItAlwaysGetsOneTable(t *testing.T) {
	const calls = `
		x = Placeholder() dtype=string; signature serving_default(x) y z
		one = HashTableV2() key_dtype=string value_dtype=int64; two = HashTableV2() key_dtype=string value_dtype=int64
		fillOne = LookupTableImportV2(one); fillTwo = LookupTableImportV2(two); init = NoOp(^fillOne, ^fillTwo)
		collection_def { key: "saved_model_main_op" value { node_list { value: "init" } } }
		y = f(x, one); z = f(x, %s)
		func f(texts, table) pieces:output_values:0
		split = RegexSplitWithOffsets(texts, texts, texts)
		pieces = WordpieceTokenizeWithOffsets(split:tokens:0, table) ` +
		`suffix_indicator='##' max_bytes_per_word=100 use_unknown_token=true unknown_token='?'
		end`
	for table, joined := range map[string]int{"one": 1, "two": 0} {
		g := graph.New(graphtest.Parse(t, fmt.Sprintf(calls, table)))
		require.Equal(t, joined, Join(g), table)
		require.Equal(t, joined, g.Ops()[text.BertTokenizeOp], table)
		require.Equal(t, joined, g.Ops()[text.MakeLexiconOp], table)
	}
}
