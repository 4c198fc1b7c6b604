package fuse

import (
	"errors"
	"math"
	"slices"
	"strings"

	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// A layout names a tensor's axes in order: Batch, Number of heads, Tokens that ask,
// Sources that answer, and Head size. The fused op takes its inputs in one of these two.
const (
	tokensFirst = "BTNH"
	headsFirst  = "BNTH"
)

var errScores = errors.New("it is not a scale, one mask and a softmax between two products of rank 4")

// laidOut gives the pattern for a tensor that has a layout.
type laidOut func(layout string) Pattern

// Attention replaces softmax(scale·query·keyᵀ + mask)·value, with the transposes before it.
func Attention(r *Run) error {
	if err := r.takeLengthsFromOperands(); err != nil {
		return err
	}
	var rules []rule
	for _, in := range []string{tokensFirst, headsFirst} {
		for _, out := range []string{tokensFirst, headsFirst} {
			context := contraction(out, 'S', probabilities(in), transposed(input("value", forSources(in))))
			rules = append(rules, rule{context, func(m *Match) (*New, error) { return buildAttention(m, in, out) }})
		}
	}
	weights := OneOf(Op("Softmax", Any), Op("Mul|SelectV2", Op("Softmax", Any), Any), Op("SelectV2", Any, Op("Softmax", Any), Any))
	return r.fuse(fusion{
		kind: "attention", rules: rules, hint: Op("BatchMatMul|BatchMatMulV2|Einsum", weights, Any),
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
	return func(layout string) Pattern {
		return OneOf(Depending(func(t Tensor) Pattern {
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
		}), before(layout))
	}
}

// scaled lets constant factors follow a tensor.
func scaled(before laidOut) laidOut {
	return func(layout string) Pattern { return Scaled(before(layout)) }
}

// contraction fits a product of two tensors of rank 4 that sums over one axis. The tensor that has T is asking.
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

// productLabels writes a product of rank 4 as an Einsum would.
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
		return contraction(layout, 'H', operand("query", in), operand("key", forSources(in)))
	}
	scores := scaled(transposed(product))(layout)

	// Keras 3 starts from a mask of the scores' shape that lets everything through.
	keep := Var("keep")
	everything := Op("Fill", Op("Shape", Var("scores")), True)
	selected := Op("SelectV2", OneOf(Op("LogicalAnd", everything, keep), keep), scores.As("scores"), Scalar.As("masked score"))
	masked := OneOf(scores, Add(scores, Var("added")), Op("Sub", scores, Var("subtracted")))
	// Hugging Face adds 1e-9 to every score, which a softmax cancels.
	tiny := Scalar.If(func(t Tensor) bool {
		value, _ := t.Float()
		return math.Abs(value) <= 1e-8
	})

	// Some versions of Keras 3 add -1e9 where a mask is false, and multiply the result by the mask.
	asFloat := Op("Cast", keep).If(func(t Tensor) bool { return t.Attr("SrcT").GetType() == tfpb.DataType_DT_BOOL })
	penalty := Op("Mul", Op("Sub", Number(1), asFloat), Number(-1e9).As("masked score"))

	return transposed(only(layout, OneOf(
		Op("Softmax", OneOf(Add(masked, tiny), masked, selected)),
		Op("SelectV2", keep, Op("Softmax", selected), Number(0)).As("zeroed"),
		Op("Mul", Op("Softmax", Add(scores, penalty.Shared())), asFloat.Shared()).As("zeroed"),
	)))
}

func buildAttention(m *Match, in, out string) (*New, error) {
	query, key, value := m.Get("query"), m.Get("key"), m.Get("value")
	if len(query.RecordedShape()) != 4 || len(key.RecordedShape()) != 4 || len(value.RecordedShape()) != 4 {
		return nil, errShape
	}
	// A mask could broadcast the scores of a single key to many values.
	if sources := strings.IndexByte(in, 'T'); key.RecordedShape()[sources] == 1 && value.RecordedShape()[sources] != 1 {
		return nil, errShape
	}
	for _, name := range []string{"keep", "added", "subtracted"} {
		if mask := m.Get(name); mask.Exists() && (mask.RecordedShape() == nil || len(mask.RecordedShape()) > 4) {
			return nil, errShape
		}
	}
	attrs := opdef.Attrs{
		"Tmask": tfpb.TypeAttr(tfpb.DataType_DT_FLOAT), "scale": tfpb.FloatAttr(float32(m.Scale)),
		"layout": tfpb.StringAttr(in), "output_layout": tfpb.StringAttr(out),
	}
	mask := orScalar(m, "added", 0)
	if subtracted := m.Get("subtracted"); subtracted.Exists() {
		mask = newNode("Neg", nil, subtracted)
	}
	if keep := m.Get("keep"); keep.Exists() {
		mask, attrs["Tmask"] = keep, tfpb.TypeAttr(tfpb.DataType_DT_BOOL)
		attrs["masked_score"], attrs["zero_masked"] = number(m.Get("masked score")), tfpb.BoolAttr(m.Get("zeroed").Exists())
	}
	return newNode(fused.Attention, attrs, query, key, value, mask), nil
}
