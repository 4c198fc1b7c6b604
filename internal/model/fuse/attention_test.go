package fuse

import (
	"testing"

	"github.com/opbridge-go/opbridge/internal/model/match"
)

func TestAttention(t *testing.T) {
	const (
		inputs = "q := checked(-1, -1, 2, 4); k := checked(-1, -1, 2, 4); v := checked(-1, -1, 2, 4); m := checked(-1, 1, 1, -1); z := input(-1, 2, -1, 4)"
		scores = `s := Einsum(q, k, "equation='BTNH,BSNH->BNTS'");`
	)
	weigh := func(p string) string { return "y := Einsum(" + p + `, v, "equation='BNTS,BSNH->BTNH'")` }
	// An Einsum does not broadcast a named axis, so the fused op must not either.
	byEinsums := func(mask, attrs string) string {
		return "Attention(q, k, v, " + mask + ", broadcast_key=false, broadcast_value=false, " + attrs + ")"
	}
	size := func(of, axis string) string {
		return "StridedSlice(Shape(" + of + "), ints(" + axis + `), ints(0), ints(1), "shrink_axis_mask=1 T=int32")`
	}
	band := func(of, rows string) string {
		return "LogicalAnd(Fill(Shape(" + of + "), true), StridedSlice(MatrixBandPart(Fill(Pack(" + size(of, rows) + ", " + size(of, "3") + `), true), int(-1), int(0)),
			ints(0, 0, 0, 0), ints(0, 0, 0, 0), ints(1, 1, 1, 1), "begin_mask=12 end_mask=12 new_axis_mask=3"))`
	}
	gpt2 := func(keys string) string {
		return `o := checked(-1, 2, -1, 4); s := BatchMatMulV2(o, k, "adj_y=true"); rows := ` + size("s", "2") + "; columns := " + size("s", "3") + `
			seen := GreaterEqual(ExpandDims(Range(int(0), rows, int(1)), int(1)), AddV2(Sub(Range(int(0), columns, int(1)), ` + keys + `), rows))
			b := Reshape(Cast(seen), Pack(int(1), int(1), rows, columns))
			y := BatchMatMulV2(Softmax(AddV2(Sub(Mul(s, b), Mul(8, Sub(1, b))), m)), v)`
	}
	unknown := because(errScores)
	check(t, inputs, map[string]change{
		"plain":      {scores + weigh("Softmax(s)"), byEinsums("0", "scale=1")},
		"Keras 2":    {`s := Einsum(k, Mul(q, 0.5), "equation='aecd,abcd->acbe'");` + weigh("Identity(Softmax(AddV2(m, s)))"), byEinsums("m", "scale=0.5")},
		"subtracted": {scores + weigh("Softmax(Sub(s, m))"), byEinsums("Neg(m)", "scale=1")},
		"Hugging Face": {`heads := ints(0, 2, 1, 3); s := RealDiv(BatchMatMulV2(Transpose(z, heads), Transpose(k, heads), "adj_y=true"), 4)
			y := Transpose(BatchMatMulV2(Softmax(AddV2(AddV2(s, Neg(z)), 1e-9)), Transpose(v, heads)), heads)`, "Attention(z, k, v, Neg(z), scale=0.25)"},
		"heads first": {`y := BatchMatMulV2(Softmax(BatchMatMulV2(q, Transpose(k, ints(0, 1, 3, 2)))), v)`,
			"Attention(q, k, v, 0, layout=BNTH, output_layout=BNTH, scale=1)"},
		"a traced rank":      {`y := BatchMatMulV2(Softmax(BatchMatMulV2(z, k, "adj_y=true")), v)`, "if rank z = 4: Opbridge>Attention"},
		"rank 3":             {`o := input(-1, -1, 4); y := BatchMatMulV2(Softmax(BatchMatMulV2(o, o, "adj_y=true")), o)`, because(errShape)},
		"scaled by its size": {scores + weigh(`Softmax(RealDiv(s, Sqrt(Cast(`+size("k", "-1")+`, "DstT=float32"))))`), byEinsums("0", "scale=0.5")},
		"by a traced size": {scores + "n := " + size("z", "-1") + ";" + weigh(`Softmax(RealDiv(s, Sqrt(Cast(n, "DstT=float32"))))`),
			"if n = 4: Opbridge>Attention"},
		"Keras 3":            {scores + weigh("Softmax(SelectV2(LogicalAnd(Fill(Shape(s), true), m), s, -8))"), byEinsums("m", "masked_score=-8, scale=1")},
		"Keras 3, causal":    {scores + weigh("Softmax(SelectV2("+band("s", "2")+", s, -8))"), byEinsums("0", "causal=from_first, masked_score=-8, scale=1")},
		"causal, and bias":   {scores + "b := AddV2(s, m);" + weigh("Softmax(SelectV2("+band("b", "2")+", b, -8))"), byEinsums("m", "causal=from_first, masked_score=-8, scale=1")},
		"a bias of any rank": {scores + "b := AddV2(s, z);" + weigh("Softmax(SelectV2("+band("b", "2")+", b, -8))"), byEinsums("z", "causal=from_first, masked_score=-8, scale=1")},
		"a band too tall":    {scores + "b := AddV2(s, m);" + weigh("Softmax(SelectV2("+band("b", "0")+", b, -8))"), because(errCausal)},
		"GPT-2":              {gpt2("columns"), "Attention(o, k, v, m, causal=from_last, layout=BNTH, masked_score=-8, output_layout=BNTH, scale=1)"},
		"another diagonal":   {gpt2("rows"), because(errCausal)},
		"a mask for the length of the scores": {scores + "scaled := Mul(s, 0.5);" + weigh("Softmax(SelectV2(Band("+size("scaled", "3")+"), scaled, -8))"),
			byEinsums("Band(StridedSlice(Shape(k), const, const, const))", "masked_score=-8, scale=0.5")},
		"for their batch":         {scores + weigh("Softmax(AddV2(s, Band("+size("s", "0")+")))"), because(match.ErrUsedElsewhere)},
		"zeroed":                  {scores + weigh("SelectV2(m, Softmax(SelectV2(m, s, -8)), 0)"), byEinsums("m", "masked_score=-8, scale=1, zero_masked=true")},
		"zeroed by another":       {scores + "o := input(1);" + weigh("SelectV2(o, Softmax(SelectV2(m, s, -8)), 0)"), unknown},
		"scaled after the mask":   {scores + weigh("Softmax(Mul(AddV2(s, m), 0.5))"), unknown},
		"taken from the mask":     {scores + weigh("Softmax(Sub(m, s))"), unknown},
		"a softmax over queries":  {`s := Einsum(q, k, "equation='BTNH,BSNH->BNST'"); y := Einsum(Softmax(s), v, "equation='BNST,BSNH->BTNH'")`, unknown},
		"summed over heads":       {`s := Einsum(q, k, "equation='BTNH,BSNH->BHTS'");` + weigh("Softmax(s)"), unknown},
		"a mask of rank 5":        {scores + "o := input(2, 1, 1, 1, 1);" + weigh("Softmax(AddV2(s, o))"), because(errShape)},
		"a mask of a traced rank": {`y := BatchMatMulV2(Softmax(AddV2(BatchMatMulV2(q, k, "adj_y=true"), z)), v)`, "if rank z = 4: Opbridge>Attention"},
		"a mask of any rank":      {`y := BatchMatMulV2(Softmax(AddV2(BatchMatMulV2(q, k, "adj_y=true"), Neg(z))), v)`, because(errShape)},
		"a mask from the scores":  {scores + weigh("Softmax(AddV2(s, shaped(ZerosLike(s), 1)))"), because(match.ErrUsedElsewhere)},
		"returned probabilities":  {scores + `p := Softmax(s); "signature other() p";` + weigh("p"), because(match.ErrUsedElsewhere)},
	}, Attention)
}
