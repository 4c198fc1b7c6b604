package fuse

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/fold"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// constants returns the source that declares some constants, each given by its name and shape, as in "w 80 60".
func constants(all ...string) (source string) {
	for _, one := range all {
		words := strings.Fields(one)
		source += fmt.Sprintf(`"%s = Const() dtype=float32 value={tensor{dtype:DT_FLOAT,float_val:2,tensor_shape{`, words[0])
		for _, size := range words[1:] {
			source += "dim{size:" + size + "}"
		}
		source += `}}}";`
	}
	return source
}

// outline writes a tensor as an expression in which each constant is only its shape.
func outline(v *graph.Value) string {
	n := v.Node()
	if c := new(fold.Folder).Of(v); c != nil && c.Type == tfpb.DataType_DT_FLOAT {
		return fmt.Sprint(c.Shape)
	} else if c != nil {
		return "ints"
	} else if n.Op() == "Identity" {
		return outline(n.Input(0))
	} else if n.Op() == "ReadVariableOp" || len(n.Inputs()) == 0 || n.Input(0).Node().Name() == n.Name()+"/input" {
		return n.Name()
	}
	var parts []string
	for _, input := range n.Inputs() {
		parts = append(parts, outline(input))
	}
	if activation := string(n.Attr("activation").GetS()); !slices.Contains([]string{"", "none"}, activation) {
		parts = append(parts, activation)
	}
	if len(n.Controls()) > 0 {
		parts = append(parts, "in turn")
	}
	text := strings.TrimPrefix(n.Op(), fused.Family.Prefix) + "(" + strings.Join(parts, ", ") + ")"
	if n.Attr("parts").GetI() > 1 {
		text += fmt.Sprint(":", v.Index())
	}
	return text
}

func TestPackDense(t *testing.T) {
	start := "x := checked(-1, 80); z := checked(-1, 80); h := checked(-1, -1, 80); loose := input(-1, 80); v := weight(80, 60);" +
		constants("w 80 60", "w2 80 60", "wide 80 120", "t 60 80", "b 60", "row 1 60", "rows 2 60", "tall 9000 1")
	const plain, joined = "PackedDense(x, [4 80 16], [])", "PackedDense(x, [8 80 16], [120])"
	const lookup = `GatherV2(t, z, int(0), "Tparams=float32")`
	for name, c := range map[string]change{
		"rank 2":                {"y := MatMul(x, w)", plain},
		"of an unproved rank":   {"y := MatMul(loose, w)", "PackedDense(EnsureShape(loose), [4 80 16], [])"},
		"transposed":            {`y := MatMul(x, t, "transpose_b=true")`, plain},
		"of a transposed x":     {`y := MatMul(x, w, "transpose_a=true")`, "MatMul(x, [80 60])"},
		"a batch of one":        {`y := BatchMatMulV2(h, Pack(t), "adj_y=true")`, "PackedDense(h, [4 80 16], [])"},
		"that adds an axis":     {`y := BatchMatMulV2(x, Pack(w))`, "BatchMatMulV2(x, [1 80 60])"},
		"a transposed einsum":   {`y := Einsum(h, t, "equation='abc,dc->abd'")`, "PackedDense(h, [4 80 16], [])"},
		"a variable":            {"y := MatMul(x, v)", "MatMul(x, v)"},
		"mostly padding":        {"y := MatMul(x, tall)", "MatMul(x, [9000 1])"},
		"also used as they are": {"y := Mul(MatMul(x, w), Sum(Mul(w, z), int(0)))", "Mul(MatMul(x, [80 60]), Sum(Mul([80 60], z), ints))"},
		"tied to a table": {`y := MatMul(` + lookup + `, t, "transpose_b=true")`,
			"PackedDense(EnsureShape(GatherV2([5120], AddV2(ExpandDims(GatherV2(ints, z, ints), ints), ints), ints)), [4 80 16], [])"},

		"batch norm":            {"y := Sigmoid(AddV2(Mul(BiasAdd(MatMul(x, w), b), row), b))", "PackedDense(x, [4 80 16], [60], sigmoid)"},
		"after the activation":  {"y := Mul(Relu(MatMul(x, w)), b)", "Mul(PackedDense(x, [4 80 16], [], relu), [60])"},
		"a factor for each row": {"y := Mul(MatMul(x, w), rows)", "Mul(" + plain + ", [2 60])"},

		"siblings":            {"y := Mul(MatMul(x, w), MatMul(x, w2))", "Mul(" + joined + ":0, " + joined + ":1)"},
		"a split":             {`y := Mul(s, Identity(s1)); s := Split(int(1), MatMul(x, wide), "num_split=2"); "s1 = Identity(s:1) T=float32"`, "Mul(" + joined + ":0, " + joined + ":1)"},
		"of two activations":  {"y := Mul(MatMul(x, w), Relu(MatMul(x, w2)))", "Mul(" + plain + ", PackedDense(x, [4 80 16], [], relu, in turn))"},
		"of two inputs":       {"y := Mul(MatMul(x, w), MatMul(z, w2))", "Mul(" + plain + ", PackedDense(z, [4 80 16], []))"},
		"one is also fetched": {`k := MatMul(x, w2); y := Mul(MatMul(x, w), k); "signature other() k"`, "Mul(" + plain + ", " + plain + ")"},
		"of variables":        {"y := Mul(BatchMatMulV2(h, v), BatchMatMulV2(h, v))", "Mul(Dense(h, v, []), Dense(h, v, [], in turn))"},
		"with a fed bias": {`fed := input(60); "signature other(fed) y"; y := Mul(BiasAdd(MatMul(x, w), fed), MatMul(x, w2))`,
			"Mul(PackedDense(x, [4 80 16], EnsureShape(fed)), " + plain + ")"},
	} {
		t.Run(name, func(t *testing.T) {
			r := &Run{Context: t.Context(), Graph: parse(t, start+c.model)}
			faults := r.Graph.Verify()
			for _, pass := range []func(*Run) error{Dense, ConstantDense, Neighbours, AfterDense, PackDense} {
				require.NoError(t, pass(r))
				require.Empty(t, r.Graph.Verify().Since(faults))
			}
			require.Equal(t, c.want, outline(r.Graph.Main().Value("y")))
		})
	}
}
