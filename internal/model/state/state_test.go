package state

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// parse is graphtest.Parse, with two short forms: texts(a,b) for a constant, and call(f; inputs) for a call.
func parse(t testing.TB, text string) *graph.Graph {
	text = regexp.MustCompile(`texts\([^)]*\)`).ReplaceAllStringFunc(text, func(match string) string {
		values := strings.Split(strings.ReplaceAll(match[len("texts("):len(match)-1], " ", `\040`), ",")
		return fmt.Sprintf(`Const() value={tensor:{dtype:DT_STRING,tensor_shape:{dim:{size:%d}},string_val:["%s"]}}`, len(values), strings.Join(values, `","`))
	})
	text = regexp.MustCompile(`call\((\w+); ?([^)]*)\)`).ReplaceAllString(text, "StatefulPartitionedCall($2) f=&$1 Tout=[float32,float32]")
	return graph.New(graphtest.Parse(t, text))
}

const (
	variable = graphtest.Serve + "v = VarHandleOp() shared_name='v' shape={shape:{dim:{size:2}}};"
	readV    = variable + "y = ReadVariableOp(v);"
	// reference is a TensorFlow 1 variable. The model must define the ops that take a reference.
	reference = graphtest.Serve + `v = VariableV2(); meta_info_def { stripped_op_list { op { name: "AssignAdd" input_arg { is_ref: true } } } };`
	table     = graphtest.Serve + "v = HashTableV2();"
	restore   = `file = Placeholder(); keys = texts(k); all = texts(); read = RestoreV2(file, keys, all) dtypes=[float32];
		saver_def { filename_tensor_name: "file:0" restore_op_name: "restore" };`
	mainOp = `collection_def { key: "saved_model_main_op" value { node_list { value: "init" } } };`
	reader = "func reader(h) r:value:0; r = ReadVariableOp(h); end;"
	writer = "func writer(h, a) a; w = AssignVariableOp(h, a); end;"
	same   = "func same(h) h; end;"
)

func TestUnset(t *testing.T) {
	const other = "signature other(x) z;"
	for name, test := range map[string]struct{ model, want string }{
		"read":                   {readV, "variable v [serving_default]"},
		"by two signatures":      {readV + other + "z = ResourceGather(v, x)", "variable v [other serving_default]"},
		"by one of two":          {readV + other + "z = Neg(x)", "variable v [serving_default]"},
		"in a call":              {variable + reader + "y = call(reader; v)", "variable v [serving_default]"},
		"given back by a call":   {variable + same + "h = call(same; v); y = ReadVariableOp(h)", "variable v [serving_default]"},
		"updated":                {variable + "u = AssignAddVariableOp(v, x); y = Neg(x, ^u)", "variable v [serving_default]"},
		"set only after a read":  {variable + "r = ReadVariableOp(v); w = AssignVariableOp(v, x, ^r); y = Neg(r, ^w)", "variable v [serving_default]"},
		"set by an unused node":  {readV + "w = AssignVariableOp(v, x)", "variable v [serving_default]"},
		"its twin is restored":   {readV + restore + "u = VarHandleOp() shared_name='u'; restore = AssignVariableOp(u, read)", "variable v [serving_default]"},
		"one writer, two others": {readV + writer + mainOp + "u = VarHandleOp(); init = call(writer; u, x)", "variable v [serving_default]"},
		"reference":              {reference + "r = Identity(v); y = Neg(r)", "variable v [serving_default]"},
		"reference, updated":     {reference + "y = AssignAdd(v, x)", "variable v [serving_default]"},
		"reference, fetched":     {graphtest.Serve + "y = VariableV2()", "variable y [serving_default]"},
		"table":                  {table + "y = LookupTableFindV2(v, x, x)", "table v [serving_default]"},

		"restored":                {readV + restore + "restore = AssignVariableOp(v, read)", ""},
		"restored by shared name": {readV + restore + "u = VarHandleOp() shared_name='v'; restore = AssignVariableOp(u, read)", ""},
		"set by the init op":      {readV + writer + mainOp + "init = call(writer; v, x)", ""},
		"set before the read":     {variable + "w = AssignVariableOp(v, x); y = ReadVariableOp(v, ^w)", ""},
		"set by a signature":      {readV + writer + other + "z = call(writer; v, x)", ""},
		"set without outputs":     {readV + writer + "a = Placeholder(); signature set(a); z = call(writer; v, a)", ""},
		"set in a branch":         {readV + writer + other + "z = If(x, v, x) then_branch=&writer else_branch=&writer", ""},
		"set in a loop":           {readV + writer + other + "z = While(v, x) cond=&writer body=&writer", ""},
		"set by name in a function": {readV + other + `z = BatchFunction(x) f=&inner;
			func inner(a) a; h = VarHandleOp() shared_name='v'; w = AssignVariableOp(h, a); end`, ""},
		"chosen by a branch": {readV + same + other + "h = If(x, v) then_branch=&same else_branch=&same; z = AssignVariableOp(h, x)", ""},
		"swapped by a loop": {readV + other + `u = VarHandleOp(); z = While(u, v, x) cond=&turn body=&turn;
			func turn(a, b, c) b a c; w = AssignVariableOp(a, c); end`, ""},
		"given to an unknown op":          {readV + other + "z = Mystery(x, v)", ""},
		"checked":                         {readV + other + "z = VarIsInitializedOp(v)", ""},
		"read in a branch":                {variable + reader + "y = If(x, v) then_branch=&reader else_branch=&reader", ""},
		"read in an old branch":           {variable + "s = Switch(v, x); r = ReadVariableOp(s:1); y = Merge(x, r)", ""},
		"read for another result":         {variable + "y = call(two; v, x); func two(h, a) a r:value:0; r = ReadVariableOp(h); end", ""},
		"read for its shape":              {variable + "r = ReadVariableOp(v); y = Shape(r)", ""},
		"read and dropped":                {variable + "r = ReadVariableOp(v); y = Neg(x, ^r)", ""},
		"read is fed":                     {"v = VarHandleOp(); x = ReadVariableOp(v); y = Neg(x); signature serving_default(x) y", ""},
		"reference, restored":             {reference + restore + "restore = Assign(v, read); y = Neg(v)", ""},
		"reference, set in an old branch": {reference + mainOp + "s = RefSwitch(v, x); init = Assign(s, x); y = Neg(v)", ""},
		"table, initialised":              {table + mainOp + "init = InitializeTableFromTextFileV2(v, x); y = LookupTableFindV2(v, x, x)", ""},
		"table, only counted":             {table + "y = LookupTableSizeV2(v)", ""},
		"mutable table":                   {graphtest.Serve + "v = MutableHashTableV2(); y = LookupTableFindV2(v, x, x)", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, fault := range Unset(parse(t, test.model)) {
				got = append(got, fmt.Sprint(fault.Kind, " ", fault.Name, " ", fault.Signatures))
			}
			require.Equal(t, test.want, strings.Join(got, "; "))
		})
	}
}

func TestNeedsCheckpoint(t *testing.T) {
	const (
		restoreV = restore + "restore = AssignVariableOp(v, read);"
		mutable  = graphtest.Serve + restore + "v = MutableHashTableV2(); restore = LookupTableImportV2(v, read, read);"
	)
	for name, test := range map[string]struct {
		model string
		want  []Resource
	}{
		"variable":           {readV + restoreV, []Resource{{Variable, "v"}}},
		"read in a branch":   {variable + restoreV + reader + "y = If(x, v) then_branch=&reader else_branch=&reader", []Resource{{Variable, "v"}}},
		"read by an init op": {variable + restoreV + mainOp + "y = Neg(x); init = ReadVariableOp(v)", []Resource{{Variable, "v"}}},
		"no signature":       {"v = VarHandleOp();" + restoreV, []Resource{{Variable, "v"}}},
		"mutable table":      {mutable + "y = LookupTableFindV2(v, x, x)", []Resource{{MutableTable, "v"}}},
		"custom resource":    {graphtest.Serve + restore + "v = Tree() shared_name='t'; restore = Load(v, read); y = Predict(v)", []Resource{{Other, "t"}}},

		"no state":           {graphtest.Serve + restore + "restore = NoOp(^read); y = Neg(x)", nil},
		"unused":             {mutable + "y = Neg(x)", nil},
		"only written":       {variable + restoreV + "y = AssignVariableOp(v, x)", nil},
		"set by the init op": {readV + restoreV + mainOp + "init = AssignVariableOp(v, x)", nil},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, NeedsCheckpoint(parse(t, test.model))) })
	}
}

func describe(restores []Restore) (lines []string) {
	for _, r := range restores {
		line := fmt.Sprint(r.Key, " ", r.Type)
		if r.Shape != nil {
			line += fmt.Sprint(" ", r.Shape)
		}
		if r.Handle != nil {
			line += " to " + r.Handle.Name()
		}
		lines = append(lines, line)
	}
	return lines
}

func TestRestores(t *testing.T) {
	const saver = variable + `file = Placeholder(); saver_def { filename_tensor_name: "file:0" restore_op_name: "restore" };`
	for name, test := range map[string]struct {
		model string
		want  []string
	}{
		"no saver": {readV, nil},
		"plain":    {readV + restore + "i = Identity(read); restore = AssignVariableOp(v, i)", []string{"k DT_FLOAT [2] to v"}},
		"reshaped": {readV + restore + "i = Reshape(read, x); restore = AssignVariableOp(v, i)", []string{"k DT_FLOAT"}},
		"any shape": {
			restore + "v = VarHandleOp() shape={shape:{unknown_rank:true}}; restore = AssignVariableOp(v, read)", []string{"k DT_FLOAT to v"},
		},
		"sharded and sliced": {saver + `u = VariableV2(); keys = texts(w); a = texts(5 2 0.3:-); b = texts(5 2 3.2:-)
			one = RestoreV2(file, keys, a) dtypes=[int64]; two = RestoreV2(file, keys, b) dtypes=[int64]
			first = AssignVariableOp(v, one); second = Assign(u, two); restore = NoOp(^first, ^second)`,
			[]string{"w DT_INT64 [5 2] to v", "w DT_INT64 [5 2] to u"}},
		"traced, with a joined key": {saver + writer + `stem = texts(table); restore = call(traced; file, v, stem)
			func traced(prefix, h, stem) prefix; end = texts(-keys); key = Add(stem, end:output:0); last = texts(graph)
			keys = Pack(key:z:0, last:output:0); all = texts(,)
			read = RestoreV2(prefix, keys:output:0, all:output:0) dtypes=[float32,string]; w = call(writer; h, read:tensors:0); end`,
			[]string{"table-keys DT_FLOAT [2] to v", "graph DT_STRING"}},
		"from another file": {saver + `keys = texts(k); all = texts(); own = Add(file, keys); restore = RestoreV2(own, keys, all) dtypes=[float32]`, nil},
		"in a branch": {saver + `restore = If(x, file) then_branch=&maybe else_branch=&maybe
			func maybe(prefix) prefix; keys = texts(k); all = texts(); r = RestoreV2(prefix, keys:output:0, all:output:0) dtypes=[float32]; end`, nil},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, describe(Restores(parse(t, test.model)))) })
	}
}

func TestTangledGraphsEndInSilence(t *testing.T) {
	var doubling strings.Builder
	for i := range 60 {
		fmt.Fprintf(&doubling, "func f%d(h) b:output:0; a = call(f%d; h); b = call(f%[2]d; h, ^a); end;", i, i+1)
	}
	for name, model := range map[string]string{
		"exponential calls": doubling.String() + "func f60(h) h; end; z = call(f0; v)",
		"recursion":         "func f(h) a:output:0; a = call(f; h); end; z = call(f; v)",
		"cycle":             "a = Identity(b); b = Identity(a); z = ReadVariableOp(a)",
	} {
		t.Run(name, func(t *testing.T) {
			const rest = restore + "u = VarHandleOp(); restore = AssignVariableOp(u, read); signature other(x) z;"
			g := parse(t, readV+rest+model)
			require.Empty(t, Unset(g), "what cannot be followed may set v")
			require.Equal(t, []Resource{{Variable, "u"}}, NeedsCheckpoint(g))
			require.Equal(t, tfpb.DataType_DT_FLOAT, Restores(g)[0].Type)
		})
	}
}

func TestFixedVariables(t *testing.T) {
	const restored = variable + restore + "y = ReadVariableOp(v) dtype=float32; restore = AssignVariableOp(v, read);"
	for name, test := range map[string]struct {
		model string
		want  []string
	}{
		"only restored":           {restored, []string{"v=k"}},
		"assigned by a signature": {restored + writer + "z = call(writer; v, x); signature other(x) z", nil},
		"assigned by the init op": {restored + mainOp + "init = AssignVariableOp(v, x)", nil},
		"given to an unknown op":  {restored + "z = Mystery(v); signature other(x) z", nil},
		"sliced":                  {strings.Replace(restored, "texts()", "texts(7 0.2)", 1), nil},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, fixed := range FixedVariables(parse(t, test.model)) {
				got = append(got, fixed.Node.Name()+"="+fixed.Key)
			}
			require.Equal(t, test.want, got)
		})
	}
}
