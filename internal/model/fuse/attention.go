package fuse

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// A layout names a tensor's axes in order: B is the batch, N the heads, T the query tokens, S the key
// and value tokens, and H the head size. The fused op takes its inputs in one of these two layouts.
const (
	tokensFirst = "BTNH"
	headsFirst  = "BNTH"
)

var errScores = errors.New("it is not a scale, one mask and a softmax between two products of rank 4")

// laidOut gives the pattern for a tensor that has a layout.
type laidOut func(layout string) Pattern

// Attention replaces softmax(scale·query·keyᵀ + mask)·value, with the transposes around it.
func Attention(r *Run) error {
	if err := r.takeLengthsFromOperands(); err != nil {
		return err
	}
	var withTranspose, without []rule
	for _, in := range []string{tokensFirst, headsFirst} {
		weights, value := probabilities(in), transposed(input("value", forSources(in)))
		context := func(layout string) Pattern { return contraction(layout, 'S', weights, value).As("context") }
		for _, out := range []string{tokensFirst, headsFirst} {
			build := func(m *Match) (*New, error) { return buildAttention(m, in, out) }
			withTranspose, without = append(withTranspose, rule{transposeOf(context, out), build}), append(without, rule{context(out), build})
		}
	}
	weights := OneOf(Op("Softmax", Any), Op("Mul|SelectV2", Op("Softmax", Any), Any), Op("SelectV2", Any, Op("Softmax", Any), Any))
	return r.fuse(fusion{
		kind: "attention", rules: append(withTranspose, without...), hint: Op("BatchMatMul|BatchMatMulV2|Einsum", weights, Any),
		nearMiss: errScores,
	})
}

func forSources(layout string) string { return strings.Replace(layout, "T", "S", 1) }

// input fits any tensor in the wanted layout.
func input(name, wanted string) laidOut {
	return only(wanted, Var(name))
}

func only(wanted string, p Pattern) laidOut {
	return func(layout string) Pattern {
		if layout != wanted {
			return OneOf()
		}
		return p
	}
}

// transposed lets a Transpose follow a tensor.
func transposed(before laidOut) laidOut {
	return func(layout string) Pattern { return OneOf(transposeOf(before, layout), before(layout)) }
}

// transposeOf fits a Transpose that gives a layout.
func transposeOf(before laidOut, layout string) Pattern {
	return Depending(func(t Tensor) Pattern {
		if t.Op() != "Transpose" {
			return nil
		}
		order, _ := t.Input(1).Ints()
		if !slices.Equal(slices.Sorted(slices.Values(order)), []int64{0, 1, 2, 3}) {
			return nil
		}
		earlier := make([]byte, len(order))
		for i, axis := range order {
			earlier[axis] = layout[i]
		}
		return Op("Transpose", before(string(earlier)), Any)
	})
}

// scaled lets constant factors follow a tensor.
func scaled(before laidOut) laidOut {
	return func(layout string) Pattern { return ScaledAsTraced(before(layout)) }
}

// contraction fits a product of two tensors of rank 4 that sums over one axis. asking
// fits the operand that has the axis T, and answering the other.
func contraction(layout string, summed rune, asking, answering laidOut) Pattern {
	return Depending(func(t Tensor) Pattern {
		x, y, result := productLabels(t)
		if len(x) != 4 || len(y) != 4 || len(result) != 4 || strings.Contains(x+y+result, ".") {
			return nil
		}
		// One label is summed over: it is in both inputs, and no other is missing from the result.
		lost := strings.Map(func(label rune) rune {
			if strings.ContainsRune(result, label) {
				return -1
			}
			return label
		}, x+y)
		if len(lost) != 2 || lost[0] != lost[1] {
			return nil
		}
		rename := func(label rune) rune {
			if i := strings.IndexRune(result, label); i >= 0 {
				return rune(layout[i])
			}
			return summed
		}
		x, y = strings.Map(rename, x), strings.Map(rename, y)
		if strings.Contains(x, "T") {
			return Op(t.Op(), asking(x), answering(y))
		}
		return Op(t.Op(), answering(x), asking(y))
	})
}

// productLabels returns the axis labels of a product of rank 4, as an Einsum's equation would give them.
func productLabels(t Tensor) (x, y, result string) {
	switch t.Op() {
	case "Einsum":
		return equation(t)
	case "BatchMatMul", "BatchMatMulV2":
		x, y = "abik", "abkj"
		if t.Attr("adj_x").GetB() {
			x = "abki"
		}
		if t.Attr("adj_y").GetB() {
			y = "abjk"
		}
		return x, y, "abij"
	}
	return "", "", ""
}

// probabilities fits the softmax of the masked scores of a query and key in a layout.
func probabilities(in string) laidOut {
	const layout = "BNTS"
	operand := func(name, wanted string) laidOut { return scaled(transposed(scaled(input(name, wanted)))) }
	product := func(layout string) Pattern {
		return contraction(layout, 'H', operand("query", in), operand("key", forSources(in))).As("product")
	}
	scores := scaled(transposed(product))(layout)

	masked := func(scores Pattern) Pattern {
		return OneOf(scores, Add(scores, Var("added")), Op("Sub", scores, Var("subtracted")))
	}
	// Keras 3 starts from an all-true mask of the scores' shape.
	keep, everything := Var("keep"), Op("Fill", Op("Shape", Var("scores")), True)
	allowed := OneOf(Op("LogicalAnd", everything, keep), keep)
	where := func(mask, scores Pattern) Pattern {
		return Op("SelectV2", mask, scores.As("scores"), Scalar.As("masked score"))
	}
	selected := where(allowed, scores)
	causal := OneOf(where(Op("LogicalAnd", everything, lowerBand()), masked(scores)), where(Op("LogicalAnd", allowed, lowerBand()), scores))
	summed := masked(OneOf(scores, hiddenByArithmetic(scores)))
	// Hugging Face adds 1e-9 to every score, which a softmax cancels.
	tiny := Scalar.If(func(t Tensor) bool {
		value, _ := t.Float()
		return math.Abs(value) <= 1e-8
	})

	// Some versions of Keras 3 add -1e9 where a mask is false, and multiply the result by the mask.
	asFloat := Op("Cast", keep).If(func(t Tensor) bool { return t.Attr("SrcT").GetType() == tfpb.DataType_DT_BOOL })
	penalty := Op("Mul", Op("Sub", Number(1), asFloat), Number(-1e9).As("masked score"))

	return transposed(only(layout, OneOf(
		Op("Softmax", OneOf(Add(summed, tiny), summed, causal, selected)),
		Op("SelectV2", keep, Op("Softmax", selected), Number(0)).As("zeroed"),
		Op("Mul", Op("Softmax", Add(scores, penalty.Shared())), asFloat.Shared()).As("zeroed"),
	)))
}

// assumeRanks assumes rank 4 for the mask and for the inputs of a BatchMatMul, which accept other
// ranks. An Einsum or a Transpose needs no assumption: it fails on other ranks, as the fused op does.
func assumeRanks(m *Match) bool {
	for _, step := range [][]string{{"product", "query", "key"}, {"context", "value"}} {
		product := m.Get(step[0]).Source()
		if product.Op() == "Einsum" || len(product.Input(0).ProvedShape()) == 4 && len(product.Input(1).ProvedShape()) == 4 {
			continue
		}
		if slices.ContainsFunc(step[1:], func(name string) bool { return !m.AssumeRank(m.Get(name), 4) }) {
			return false
		}
	}
	mask := cmp.Or(m.Get("keep"), m.Get("added"), m.Get("subtracted"))
	rank := max(len(mask.ProvedShape()), len(mask.RecordedShape()))
	return !mask.Exists() || rank <= 4 && (len(m.Root.ProvedShape()) == 4 || m.AssumeRank(mask, rank))
}

func buildAttention(m *Match, in, out string) (*New, error) {
	attrs := opdef.Attrs{
		"Tmask": tfpb.TypeAttr(tfpb.DataType_DT_FLOAT), "scale": tfpb.FloatAttr(float32(m.Scale)),
		"layout": tfpb.StringAttr(in), "output_layout": tfpb.StringAttr(out), "causal": tfpb.StringAttr("none"),
	}
	if !assumeRanks(m) {
		return nil, errShape
	}
	for attr, product := range map[string]string{"broadcast_key": "product", "broadcast_value": "context"} {
		if m.Get(product).Source().Op() != "BatchMatMulV2" {
			attrs[attr] = tfpb.BoolAttr(false)
		}
	}
	if score := m.Get("masked score"); score.Exists() {
		attrs["masked_score"] = number(score)
	}
	if err := setCausal(m, attrs); err != nil {
		return nil, err
	}
	mask := orScalar(m, "added", 0)
	if subtracted := m.Get("subtracted"); subtracted.Exists() {
		mask = newNode("Neg", nil, subtracted)
	}
	if keep := m.Get("keep"); keep.Exists() {
		mask, attrs["Tmask"], attrs["zero_masked"] = keep, tfpb.TypeAttr(tfpb.DataType_DT_BOOL), tfpb.BoolAttr(m.Get("zeroed").Exists())
	}
	return newNode(fused.Attention, attrs, m.Get("query"), m.Get("key"), m.Get("value"), mask), nil
}
