package fuse

import (
	"errors"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var errCausal = errors.New("its causal mask is not proved to have the size of its scores")

// lowerBand fits the causal mask of Keras 3's dot_product_attention, in which the first query sees the first key.
func lowerBand() Pattern {
	size := func(axis int64) Pattern {
		isAxis := func(t Tensor) bool { return graph.SameSizes(t.ProvedInts(), []graph.Size{graph.Fixed(axis)}) }
		return Op("StridedSlice", Op("Shape", Var("scores")), Any.If(isAxis), Any, Any).If(Tensor.TakesOneElement)
	}
	// The scores' rank may not be proved here, so also accept sizes read directly from axes 2 and 3 of their shape.
	sizes := OneOf(Op("Pack", size(2), size(3)).Shared().As("own sizes"), Any)
	return Op("StridedSlice", Op("MatrixBandPart", Op("Fill", sizes, True).As("band"), Int(-1), Int(0)), Any, Any, Any).As("causal")
}

// hiddenByArithmetic fits scores·b − penalty·(1 − b), for GPT-2's causal mask b, in which the last query sees the last key.
func hiddenByArithmetic(scores Pattern) Pattern {
	queries, keys := Var("queries"), Var("keys")
	count := func(to Pattern) Pattern { return Op("Range", Int(0), to, Int(1)) }
	column := OneOf(Op("StridedSlice", count(Var("rows")), Any, Any, Any), Op("ExpandDims|Reshape", count(Var("rows")), Any)).As("column")
	isSeen := Op("GreaterEqual", column, Add(Op("Sub", count(Var("columns")), keys), queries))
	b := Op("Reshape", Op("Cast", isSeen), Any).As("causal")
	return Op("Sub", Op("Mul", scores.As("scores"), b), Op("Mul", Scalar.As("penalty"), Op("Sub", one, b)))
}

// setCausal sets the attributes that make the fused op compute the causal mask itself, if the match includes such a mask.
func setCausal(m *Match, attrs opdef.Attrs) error {
	if !m.Get("causal").Exists() {
		return nil
	}
	sizes := m.Get("scores").ProvedLast(2)
	if m.Get("own sizes").Exists() {
		sizes = m.Get("band").ProvedLast(2)
	}
	has := func(name string, want ...graph.Size) bool {
		got, ranked := m.Get(name).ProvedSizes()
		return ranked && graph.SameSizes(got, want)
	}
	is := func(name string, want graph.Size) bool {
		return has(name) && graph.SameSizes(m.Get(name).ProvedInts(), []graph.Size{want})
	}
	unit := graph.Fixed(1)
	switch {
	case sizes == nil || !has("causal", slices.Concat([]graph.Size{unit, unit}, sizes)...):
		return errCausal
	case has("band", sizes...):
		attrs["causal"] = tfpb.StringAttr("from_first")
	case has("column", sizes[0], unit) && is("rows", sizes[0]) && is("queries", sizes[0]) && is("columns", sizes[1]) && is("keys", sizes[1]):
		penalty, _ := m.Get("penalty").Float()
		attrs["causal"], attrs["masked_score"] = tfpb.StringAttr("from_last"), tfpb.FloatAttr(float32(-penalty))
	default:
		return errCausal
	}
	return nil
}
