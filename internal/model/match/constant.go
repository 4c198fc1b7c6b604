package match

import (
	"math"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Float returns the value of a float32 scalar that depends only on constants and proved shapes.
func (t Tensor) Float() (value float64, ok bool) { return new(evaluator).float(t) }

// Ints returns the elements of an integer scalar or vector, with -1 for each that is not
// proved to be a number, and whether all are. It returns nil if even their number is unknown.
func (t Tensor) Ints() (values []int64, all bool) {
	if ints := t.ProvedInts(); ints != nil {
		return graph.Numbers(ints)
	}
	return nil, false
}

// evaluator folds one expression, in at most maxSteps.
type evaluator struct {
	steps int
	// guessing lets the evaluator take an integer from recorded shapes. It notes each such guess in assumed.
	guessing bool
	assumed  []assumption
}

// constant returns the value of a Const that has at most limit elements.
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
	case op == "Cast" && t.Attr("DstT").GetType() == tfpb.DataType_DT_FLOAT && t.Input(0).HasShape() && len(t.Input(0).ProvedInts()) == 1:
		if value, ok := t.Input(0).constant(1); ok && value.Type == tfpb.DataType_DT_DOUBLE {
			return rounded(value.Float(0)), true
		}
		if value, ok := e.integer(t.Input(0)); ok {
			return rounded(float64(value)), true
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

// integer returns the value of t, which must be proved to be an integer scalar.
func (e *evaluator) integer(t Tensor) (int64, bool) {
	if value, fixed := t.ProvedInts()[0].Number(); fixed || !e.guessing {
		return value, fixed
	}
	values, known := graph.Numbers(t.value.RecordedInts())
	if !known || len(values) != 1 {
		return 0, false
	}
	e.assumed = append(e.assumed, elementIs(t, 0, values[0]))
	return values[0], true
}

func (t Tensor) hasMask(name string) bool { return t.Attr(name+"_mask").GetI() != 0 }

// TakesOneElement reports whether a StridedSlice of a vector gives just the element at its begin.
func (t Tensor) TakesOneElement() bool {
	return t.hasMask("shrink_axis") && !t.hasMask("ellipsis") && !t.hasMask("new_axis") && !t.hasMask("begin")
}

// maxFilled bounds the size of the constants whose elements isFilledWith checks.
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
