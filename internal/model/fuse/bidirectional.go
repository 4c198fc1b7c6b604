package fuse

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// pairDirections merges a forward and a backward layer over the same input into one node, which runs both at once.
func pairDirections(main *graph.Body) {
	var single []Tensor
	for _, t := range Open(main).Nodes() {
		if !needsOnlyItsSequence(t) {
			continue
		}
		i := slices.IndexFunc(single, func(other Tensor) bool { return isOpposite(t, other) })
		if i < 0 {
			single = append(single, t)
			continue
		}
		if directions(t)[0] == 0 {
			pair(t, single[i])
		} else {
			pair(single[i], t)
		}
		single = slices.Delete(single, i, i+1)
	}
}

func pair(forward, backward Tensor) {
	concat, outputs := concatOf(forward, backward), 2
	if concat.Exists() {
		outputs = 1
	}
	with := newNode(forward.Op(), publicAttrs(forward), forward.Input(0), forward.Input(1), forward.Input(fused.GoOnInput))
	with.Attrs["N"], with.Attrs["M"], with.Attrs["backwards"] = tfpb.IntAttr(2), tfpb.IntAttr(int64(outputs)), intList(0, 1)
	for list := fused.FirstList; forward.Input(list).Exists(); list++ {
		with.Inputs = append(with.Inputs, forward.Input(list), backward.Input(list))
	}
	both := with.Add(forward.Node())
	for place, old := range []*graph.Node{forward.Node(), backward.Node()} {
		for _, v := range old.Outputs() {
			if v.Index() > 0 || !concat.Exists() {
				v.ReplaceUses(both.Output(outputs + 2*(v.Index()-1) + place))
			}
		}
		old.ReplaceWaits(both)
	}
	if concat.Exists() {
		concat.Node().Reset("Identity", newNode("Identity", nil).Attrs, both.Output(0))
	}
}

// concatOf returns the concatenation of the two layers' outputs, with the backward one reversed into
// time order. It returns the zero Tensor if there is none, or if anything else reads those outputs.
func concatOf(forward, backward Tensor) Tensor {
	onlyReader := func(t Tensor) Tensor {
		for reader := range t.Readers() {
			if len(t.Value().Uses()) == 1 {
				return reader
			}
		}
		return Tensor{}
	}
	concat, second, lastAxis := onlyReader(forward), backward, int64(1)
	if forward.Attr("return_sequences").GetB() {
		second, lastAxis = onlyReader(backward), 2
		if !isA(Op("ReverseV2", just(backward), intsOf(1)), second) || second.Node().UseCount() != 1 || len(second.Node().Controls()) > 0 {
			return Tensor{}
		}
	}
	if concat.Op() != "ConcatV2" || onlyReader(second) != concat || !isA(Op("ConcatV2", just(forward), just(second), OneOf(Int(-1), Int(lastAxis))), concat) {
		return Tensor{}
	}
	return concat
}

func directions(t Tensor) []int64 { return t.Attr("backwards").GetList().GetI() }

// needsOnlyItsSequence reports whether t comes from an unpaired LSTM or GRU node whose weights and
// initial states are constant, so that it can start as soon as its sequence and mask are ready.
func needsOnlyItsSequence(t Tensor) bool {
	ok := (t.Op() == fused.LSTM || t.Op() == fused.GRU) && len(directions(t)) == 1 && len(t.Node().Controls()) == 0 && !t.Node().IsNamed()
	for i := fused.FirstList; ok && t.Input(i).Exists(); i++ {
		ok = t.Input(i).IsConstant()
	}
	return ok
}

func isOpposite(a, b Tensor) bool {
	alike := func(t Tensor) map[string]*tfpb.AttrValue {
		attrs := publicAttrs(t)
		delete(attrs, "backwards")
		return attrs
	}
	return a.Op() == b.Op() && a.Node().Device() == b.Node().Device() && directions(a)[0] != directions(b)[0] &&
		a.Input(0).Source() == b.Input(0).Source() && (a.Text("masking", "none") == "none" || a.Input(1).Source() == b.Input(1).Source()) &&
		maps.EqualFunc(alike(a), alike(b), func(x, y *tfpb.AttrValue) bool { return proto.Equal(x, y) })
}
