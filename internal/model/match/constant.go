package match

import (
	"math"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// size is an integer of the shape arithmetic: a known value, the size of an axis of a tensor, or unknown.
type size struct {
	known bool
	value int64
	of    Tensor
	axis  int
}

func knownSize(value int64) size { return size{known: true, value: value} }

// sizes returns the shape of a tensor, or nil if its rank is unknown.
func (t Tensor) sizes() (sizes []size) {
	for axis, value := range t.RecordedShape() {
		if value >= 0 {
			sizes = append(sizes, knownSize(value))
		} else {
			sizes = append(sizes, size{of: t.Source(), axis: axis})
		}
	}
	return sizes
}

// Float returns the value of a float32 scalar that depends only on constants and recorded shapes.
func (t Tensor) Float() (value float64, ok bool) { return new(evaluator).float(t) }

// Ints returns the elements of an integer scalar or vector, with -1 for each that is
// not static, and whether all are. It returns nil if even their number is unknown.
func (t Tensor) Ints() (values []int64, all bool) {
	sizes := new(evaluator).ints(t)
	for _, s := range sizes {
		if !s.known {
			s.value = -1
		}
		values = append(values, s.value)
	}
	return values, sizes != nil && !slices.ContainsFunc(sizes, func(s size) bool { return !s.known })
}

// IsShapeOf reports whether a vector always holds the shape of x, with the given size in place of the last.
func (t Tensor) IsShapeOf(x Tensor, last int64) bool {
	want := x.sizes()
	return len(want) > 0 && last >= 0 && slices.Equal(new(evaluator).ints(t), append(want[:len(want)-1], knownSize(last)))
}

// evaluator folds one expression, in at most maxSteps.
type evaluator struct{ steps int }

// constant returns the value of a Const of at most so many elements.
func (t Tensor) constant(limit int) (tensor.Tensor, bool) {
	count, err := tensor.Count(t.RecordedShape())
	if t.Op() != "Const" || err != nil || count > limit {
		return tensor.Tensor{}, false
	}
	value, err := tensor.FromProto(t.Attr("value").GetTensor())
	return value, err == nil
}

var (
	unaryFolds = map[string]func(float64) float64{
		"Neg": func(x float64) float64 { return -x }, "Sqrt": math.Sqrt,
		"Rsqrt": func(x float64) float64 { return 1 / math.Sqrt(x) },
	}
	binaryFolds = map[string]func(x, y float64) float64{
		"Mul": func(x, y float64) float64 { return x * y }, "Pow": math.Pow,
		"RealDiv": func(x, y float64) float64 { return x / y },
	}
)

func (e *evaluator) float(t Tensor) (float64, bool) {
	t = t.Source()
	e.steps++
	rounded := func(x float64) float64 { return float64(float32(x)) }
	switch op := t.Op(); {
	case e.steps > maxSteps:
	case op == "Const":
		if value, ok := t.constant(1); ok && len(value.Shape) == 0 && value.Type == tfpb.DataType_DT_FLOAT {
			return value.Float(0), true
		}
	case op == "Cast" && t.Attr("DstT").GetType() == tfpb.DataType_DT_FLOAT && t.Input(0).HasShape():
		if value, ok := t.Input(0).constant(1); ok && value.Type == tfpb.DataType_DT_DOUBLE {
			return rounded(value.Float(0)), true
		}
		if sizes := e.ints(t.Input(0)); len(sizes) == 1 && sizes[0].known {
			return rounded(float64(sizes[0].value)), true
		}
		return e.float(t.Input(0))
	case unaryFolds[op] != nil:
		x, ok := e.float(t.Input(0))
		return rounded(unaryFolds[op](x)), ok
	case binaryFolds[op] != nil:
		if y, ok := e.float(t.Input(1)); ok {
			x, ok := e.float(t.Input(0))
			return rounded(binaryFolds[op](x, y)), ok
		}
	}
	return 0, false
}

// ints returns the elements of an integer scalar or vector, or nil.
func (e *evaluator) ints(t Tensor) (sizes []size) {
	t = t.Source()
	e.steps++
	if e.steps > maxSteps || len(t.RecordedShape()) > 1 {
		return nil
	}
	switch t.Op() {
	case "Const":
		value, ok := t.constant(tensor.MaxRank)
		for i := 0; ok && (value.Type == tfpb.DataType_DT_INT32 || value.Type == tfpb.DataType_DT_INT64) && i < value.Len(); i++ {
			sizes = append(sizes, knownSize(value.Int(i)))
		}
	case "Shape":
		return t.Input(0).sizes()
	case "Pack", "ConcatV2":
		parts := t.inputCount()
		if t.Op() == "ConcatV2" {
			parts-- // the axis
		}
		for i := range parts {
			part := e.ints(t.Input(i))
			if part == nil {
				return nil
			}
			sizes = append(sizes, part...)
		}
	case "GatherV2":
		return pick(e.ints(t.Input(0)), e.ints(t.Input(1)))
	case "Unpack":
		if t.value.Index() >= 0 {
			return pick(e.ints(t.Input(0)), []size{knownSize(int64(t.value.Index()))})
		}
	case "StridedSlice":
		return e.slice(t)
	case "Mul":
		if x, y := e.ints(t.Input(0)), e.ints(t.Input(1)); len(x) == 1 && len(y) == 1 {
			return multiply(x[0], y[0])
		}
	case "Prod":
		if factors, axes := e.ints(t.Input(0)), e.ints(t.Input(1)); factors != nil && len(axes) == 1 && len(t.Input(0).RecordedShape()) == 1 {
			return multiply(factors...)
		}
	}
	return sizes
}

func (t Tensor) hasMask(name string) bool { return t.Attr(name+"_mask").GetI() != 0 }

// TakesOneElement reports whether a StridedSlice of a vector gives just the element at its begin.
func (t Tensor) TakesOneElement() bool {
	return t.hasMask("shrink_axis") && !t.hasMask("ellipsis") && !t.hasMask("new_axis") && !t.hasMask("begin")
}

// slice returns one element of a vector, or a run of them, as a StridedSlice takes it.
func (e *evaluator) slice(t Tensor) []size {
	from := e.ints(t.Input(0))
	if t.TakesOneElement() {
		return pick(from, e.ints(t.Input(1)))
	}
	if t.hasMask("ellipsis") || t.hasMask("new_axis") || t.hasMask("shrink_axis") {
		return nil
	}
	length := int64(len(from))
	bound := func(input int, mask string, open int64) (int64, bool) {
		given := e.ints(t.Input(input))
		switch {
		case len(given) != 1 || !given[0].known:
			return 0, false
		case t.hasMask(mask):
			return open, true
		case given[0].value < 0:
			return max(given[0].value+length, 0), true
		}
		return min(given[0].value, length), true
	}
	begin, hasBegin := bound(1, "begin", 0)
	end, hasEnd := bound(2, "end", length)
	if !hasBegin || !hasEnd || begin >= end || !slices.Equal(e.ints(t.Input(3)), []size{knownSize(1)}) {
		return nil
	}
	return from[begin:end]
}

// multiply returns one size, which is known if all the factors are.
func multiply(factors ...size) []size {
	product := knownSize(1)
	for _, factor := range factors {
		if !factor.known {
			return []size{{}}
		}
		product.value *= factor.value
	}
	return []size{product}
}

// pick returns the elements at some indices, of which a negative one counts from the end.
func pick(from, indices []size) (picked []size) {
	for _, index := range indices {
		i := index.value
		if i < 0 {
			i += int64(len(from))
		}
		if !index.known || i < 0 || i >= int64(len(from)) {
			return nil
		}
		picked = append(picked, from[i])
	}
	return picked
}

// maxFilled bounds the constants that are searched for being all one value.
const maxFilled = 1 << 20

// isFilledWith reports whether all the elements of a float32 tensor are one value.
func (t Tensor) isFilledWith(want float64) bool {
	t = t.Source()
	if t.Op() == "Fill" {
		value, ok := t.Input(1).Float()
		return ok && value == want
	}
	value, ok := t.constant(maxFilled)
	ok = ok && value.Type == tfpb.DataType_DT_FLOAT
	for i := 0; ok && i < value.Len(); i++ {
		ok = value.Float(i) == want
	}
	return ok
}
