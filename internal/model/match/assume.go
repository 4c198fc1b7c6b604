package match

import (
	"cmp"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// An assumption is a condition that a replacement needs but that is not proved, so a guard tests it at run
// time. If the old nodes would fail when the condition is false, prefer Ensured, which costs less than a guard.
type assumption struct {
	claim
	// test gives a bool scalar, and never fails.
	test *New
}

// claim identifies an assumption, so that a match does not make the same one twice.
type claim struct {
	of          *graph.Value
	what        string
	place, want int64
}

// assuming runs visit with more added to the match's assumptions. Afterwards it drops those, and any that visit added.
func (m *Match) assuming(more []assumption, visit func() bool) bool {
	defer func(n int) { m.assumed = m.assumed[:n] }(len(m.assumed))
	for _, a := range more {
		m.assume(a)
	}
	return visit()
}

func (m *Match) assume(a assumption) {
	if !slices.ContainsFunc(m.assumed, func(other assumption) bool { return other.claim == a.claim }) {
		m.assumed = append(m.assumed, a)
	}
}

// Assumes reports whether the match has assumptions, so that its replacement would need a guard.
func (m *Match) Assumes() bool { return len(m.assumed) > 0 }

// AssumeRank notes that the replacement needs t to have the given rank, and reports
// whether it may go ahead. As with the other Assume methods, a proved fact costs
// nothing, one that the model only records gets a guard, and anything else gives false.
func (m *Match) AssumeRank(t Tensor, rank int) bool {
	if proved := t.ProvedShape(); proved != nil {
		return len(proved) == rank
	}
	if recorded := t.RecordedShape(); recorded == nil || len(recorded) != rank {
		return false
	}
	found := &New{Op: "Rank", Inputs: []Input{t}, Attrs: typed("T", t.dtype())}
	m.assume(assumption{claim{t.value, "rank", 0, int64(rank)}, equal(found, tfpb.DataType_DT_INT32, int64(rank))})
	return true
}

// AssumeSize is like AssumeRank for the size of one axis. The axis must be negative, and counts from the end.
func (m *Match) AssumeSize(t Tensor, axis int, size int64) bool {
	if sizes := t.ProvedLast(-axis); sizes != nil {
		if proved, fixed := sizes[0].Number(); fixed {
			return proved == size
		}
	}
	if recorded := t.RecordedShape(); size < 0 || len(recorded) < -axis || recorded[len(recorded)+axis] != size {
		return false
	}
	const index = tfpb.DataType_DT_INT64
	shape := &New{Op: "Shape", Inputs: []Input{t}, Attrs: typed("T", t.dtype())}
	shape.Attrs["out_type"] = tfpb.TypeAttr(index)
	// Pad the shape with -1s, so that the test is false, and does not fail, if the tensor lacks the axis.
	padded := &New{Op: "ConcatV2", Attrs: typed("T", index), Inputs: []Input{
		integers(index, slices.Repeat([]int64{-1}, -axis)...), shape, integer(tfpb.DataType_DT_INT32, 0),
	}}
	padded.Attrs["N"] = tfpb.IntAttr(2)
	m.assume(assumption{claim{t.value, "size", int64(axis), size}, equal(element(padded, index, axis), index, size)})
	return true
}

// AssumeShape is like AssumeRank for a whole shape, in which -1 is any size.
func (m *Match) AssumeShape(t Tensor, shape ...int64) bool {
	likely := m.AssumeRank(t, len(shape))
	for axis, size := range shape {
		likely = likely && (size < 0 || m.AssumeSize(t, axis-len(shape), size))
	}
	return likely
}

// AssumeElement is like AssumeRank for the value of element i of an integer vector.
func (m *Match) AssumeElement(t Tensor, i int, value int64) bool {
	proved := t.ProvedInts()
	if i >= len(proved) {
		return false
	}
	if got, fixed := proved[i].Number(); fixed {
		return got == value
	}
	if recorded := t.value.RecordedInts(); i >= len(recorded) || recorded[i] != graph.Fixed(value) {
		return false
	}
	m.assume(elementIs(t, i, value))
	return true
}

// elementIs returns the assumption that element i of t has a value. t must be proved to
// be a scalar, or a vector with that element.
func elementIs(t Tensor, i int, value int64) assumption {
	dtype, found := cmp.Or(typeOf(t.value), tfpb.DataType_DT_INT32), Input(t)
	if !t.HasShape() {
		found = element(t, dtype, i)
	}
	return assumption{claim{t.value, "element", int64(i), value}, equal(found, dtype, value)}
}

// Ensured returns t behind an EnsureShape node, or t itself if the shape is proved. In shape,
// -1 is any size. Use it where a replacement would accept shapes that the old nodes reject.
func (t Tensor) Ensured(shape ...int64) Input {
	proved := t.ProvedShape()
	fits := func(have, want int64) bool { return want < 0 || have == want }
	if proved != nil && slices.EqualFunc(proved, shape, fits) {
		return t
	}
	// Reuse an equal check, so that layers which read the same tensor still do and can be merged.
	for reader := range t.Readers() {
		checked := reader.Attr("shape").GetShape()
		if reader.Op() == "EnsureShape" && len(reader.Node().Controls()) == 0 && !checked.GetUnknownRank() &&
			slices.EqualFunc(checked.GetDim(), shape, func(dim *tfpb.TensorShapeProto_Dim, size int64) bool { return dim.GetSize() == size }) {
			return reader
		}
	}
	check := &New{Op: "EnsureShape", Inputs: []Input{t}, Attrs: typed("T", t.dtype())}
	check.Attrs["shape"] = &tfpb.AttrValue{Value: &tfpb.AttrValue_Shape{Shape: tfpb.Shape(append([]int64{}, shape...))}}
	return check
}

// dtype returns its type, which is float32 unless the graph tells another.
func (t Tensor) dtype() tfpb.DataType { return cmp.Or(typeOf(t.value), tfpb.DataType_DT_FLOAT) }

func equal(found Input, dtype tfpb.DataType, want int64) *New {
	return &New{Op: "Equal", Inputs: []Input{found, integer(dtype, want)}, Attrs: typed("T", dtype)}
}

func element(vector Input, dtype tfpb.DataType, i int) *New {
	const index = tfpb.DataType_DT_INT32
	attrs := typed("T", dtype)
	attrs["Index"], attrs["shrink_axis_mask"] = tfpb.TypeAttr(index), tfpb.IntAttr(1)
	return &New{Op: "StridedSlice", Attrs: attrs, Inputs: []Input{
		vector, integers(index, int64(i)), integers(index, int64(i)+1), integers(index, 1),
	}}
}

func integer(dtype tfpb.DataType, value int64) *New {
	t := tensor.Tensor{Type: dtype}
	t.AppendBits(uint64(value))
	return Const(t)
}

func integers(dtype tfpb.DataType, values ...int64) *New {
	t := tensor.Tensor{Type: dtype, Shape: []int64{int64(len(values))}}
	for _, value := range values {
		t.AppendBits(uint64(value))
	}
	return Const(t)
}
