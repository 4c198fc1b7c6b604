package state

import "github.com/opbridge-go/opbridge/internal/tf/tfpb"

// text is an element of a tensor of strings, which may not be known before it runs.
type text struct {
	text  string
	known bool
}

// Limits on the strings that are worked out, well above those of any real key.
const (
	maxJoins      = 8
	maxJoinedSize = 1 << 14
)

// texts evaluates a vector of count strings, or returns nil. A checkpoint's keys are
// constants, except that a model which was loaded and saved again joins some from parts.
func (f *Flow) texts(p place, count int) []text {
	if !f.spend(count) {
		return nil
	}
	p = f.origin(p)
	n, all := p.node(), make([]text, count)
	for i := range all {
		switch {
		case n.Op() == "Const":
			all[i] = element(n.Attr("value").GetTensor(), i, count)
		case n.Op() == "Pack" && len(n.Inputs()) == count:
			all[i] = f.scalarText(p.input(i), maxJoins)
		}
		f.spend(len(all[i].text) / 64)
	}
	return all
}

func (f *Flow) scalarText(p place, joins int) text {
	p = f.origin(p)
	switch n := p.node(); {
	case n.Op() == "Const":
		return element(n.Attr("value").GetTensor(), 0, 1)
	case (n.Op() == "Add" || n.Op() == "AddV2") && joins > 0 && f.spend(1):
		a, b := f.scalarText(p.input(0), joins-1), f.scalarText(p.input(1), joins-1)
		if a.known && b.known && len(a.text)+len(b.text) <= maxJoinedSize {
			return text{a.text + b.text, true}
		}
	}
	return text{}
}

// element returns string i of a constant, if that has count strings. A TensorProto
// repeats its last string, or "", to fill its shape.
func element(constant *tfpb.TensorProto, i, count int) text {
	values, dims := constant.GetStringVal(), constant.GetTensorShape().GetDim()
	fits := len(dims) == 0 && count == 1 || len(dims) == 1 && dims[0].GetSize() == int64(count)
	switch {
	case !fits || constant.GetDtype() != tfpb.DataType_DT_STRING || len(constant.GetTensorContent()) > 0:
		return text{}
	case len(values) == 0:
		return text{"", true}
	}
	value := values[min(i, len(values)-1)]
	if len(value) > maxJoinedSize {
		return text{}
	}
	return text{string(value), true}
}
