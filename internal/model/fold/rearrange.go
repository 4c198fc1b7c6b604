package fold

import (
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// The ops here take some or all of one tensor's elements, in some order.

// reshaped returns the same elements in another shape.
func reshaped(x *Constant, shape []int64) *Constant {
	return &Constant{Type: x.Type, Shape: shape, inputs: []*Constant{x}, compute: func(in []tensor.Tensor) []byte { return in[0].Data }}
}

// viewed returns the elements of a view, in a shape that has as many.
func viewed(x *Constant, v view, shape []int64) *Constant {
	size := int64(tensor.SizeOf(x.Type))
	return &Constant{Type: x.Type, Shape: shape, inputs: []*Constant{x}, formula: fmt.Sprint(v), compute: func(in []tensor.Tensor) []byte {
		data := make([]byte, tensor.Elements(shape)*size)
		transfer(data, whole(v.sizes), in[0].Data, v, size)
		return data
	}}
}

func reshape(s step) *Constant {
	shape, ok := s.ints(1, 1)
	if open := slices.Index(shape, -1); open >= 0 {
		shape[open] = 1
		rest, err := tensor.Count(shape)
		ok = ok && err == nil && rest > 0
		shape[open] = int64(s.in[0].Len() / max(rest, 1))
	}
	if count, err := tensor.Count(shape); !ok || err != nil || count != s.in[0].Len() {
		return nil
	}
	return reshaped(s.in[0], shape)
}

func squeeze(s step) *Constant {
	x, asked := s.in[0], s.Attr("squeeze_dims").GetList().GetI()
	dropped := map[int]bool{}
	for _, given := range asked {
		axis, ok := axisOf(given, len(x.Shape))
		if !ok || x.Shape[axis] != 1 {
			return nil
		}
		dropped[axis] = true
	}
	shape := []int64{}
	for axis, size := range x.Shape {
		if !dropped[axis] && (len(asked) > 0 || size != 1) {
			shape = append(shape, size)
		}
	}
	return reshaped(x, shape)
}

func expandDims(s step) *Constant {
	axis, ok := s.axis(1, len(s.in[0].Shape)+1)
	if !ok {
		return nil
	}
	return reshaped(s.in[0], slices.Insert(slices.Clone(s.in[0].Shape), axis, 1))
}

func transpose(s step) *Constant {
	order, ok := s.ints(1, 1)
	from, v := whole(s.in[0].Shape), view{sizes: []int64{}}
	if !ok || len(order) != len(from.sizes) {
		return nil
	}
	for i, axis := range order {
		if axis < 0 || axis >= int64(len(order)) || slices.Contains(order[:i], axis) {
			return nil
		}
		v.sizes, v.strides = append(v.sizes, from.sizes[axis]), append(v.strides, from.strides[axis])
	}
	return viewed(s.in[0], v, v.sizes)
}

func tile(s step) *Constant {
	times, ok := s.ints(1, 1)
	from, v, shape := whole(s.in[0].Shape), view{}, []int64{}
	if !ok || len(times) != len(from.sizes) {
		return nil
	}
	for axis, count := range times {
		v.sizes, v.strides = append(v.sizes, count, from.sizes[axis]), append(v.strides, 0, from.strides[axis])
		shape = append(shape, count*from.sizes[axis])
	}
	if _, err := tensor.Count(v.sizes); err != nil {
		return nil
	}
	return viewed(s.in[0], v, shape)
}

func slice(s step) *Constant {
	begins, hasBegins := s.ints(1, 1)
	sizes, hasSizes := s.ints(2, 1)
	v := whole(s.in[0].Shape)
	if !hasBegins || !hasSizes || len(begins) != len(v.sizes) || len(sizes) != len(v.sizes) {
		return nil
	}
	for axis, begin := range begins {
		size, rest := sizes[axis], v.sizes[axis]-begin
		if size == -1 {
			size = rest
		}
		if begin < 0 || size < 0 || size > rest {
			return nil
		}
		v = v.part(axis, begin, size)
	}
	return viewed(s.in[0], v, v.sizes)
}

// stridedSlice folds ranges with stride 1 and single indices along the leading axes, as in x[2, :, 1:-1].
func stridedSlice(s step) *Constant {
	begins, hasBegins := s.ints(1, 1)
	ends, hasEnds := s.ints(2, 1)
	strides, hasStrides := s.ints(3, 1)
	v, shape := whole(s.in[0].Shape), []int64{}
	if !hasBegins || !hasEnds || !hasStrides || len(ends) != len(begins) || len(strides) != len(begins) || len(begins) > len(v.sizes) ||
		s.Attr("ellipsis_mask").GetI() != 0 || s.Attr("new_axis_mask").GetI() != 0 {
		return nil
	}
	for axis, length := range s.in[0].Shape {
		has := func(mask string) bool { return s.Attr(mask+"_mask").GetI()>>axis&1 != 0 }
		bound := func(at int64, mask string, open int64) int64 {
			if has(mask) {
				return open
			} else if at < 0 {
				return max(at+length, 0)
			}
			return min(at, length)
		}
		switch {
		case axis >= len(begins):
			shape = append(shape, length)
		case strides[axis] != 1:
			return nil
		case has("shrink_axis"):
			at, ok := axisOf(begins[axis], int(length))
			if !ok || has("begin") || has("end") {
				return nil
			}
			v = v.part(axis, int64(at), 1)
		default:
			begin := bound(begins[axis], "begin", 0)
			v = v.part(axis, begin, max(bound(ends[axis], "end", length)-begin, 0))
			shape = append(shape, v.sizes[axis])
		}
	}
	return viewed(s.in[0], v, shape)
}

func split(s step) *Constant {
	x, parts := s.in[len(s.in)-1], s.Attr("num_split").GetI()
	axis, ok := s.axis(0, len(x.Shape))
	if !ok || int64(s.output) >= parts || x.Shape[axis]%parts != 0 {
		return nil
	}
	size := x.Shape[axis] / parts
	v := whole(x.Shape).part(axis, int64(s.output)*size, size)
	return viewed(x, v, v.sizes)
}

func splitV(s step) *Constant {
	x := s.in[0]
	sizes, hasSizes := s.ints(1, 1)
	axis, hasAxis := s.axis(2, len(x.Shape))
	if !hasSizes || !hasAxis || s.output >= len(sizes) {
		return nil
	}
	var begin, end int64
	for i, size := range sizes {
		if size < 0 || size > x.Shape[axis] {
			return nil
		}
		if i == s.output {
			begin = end
		}
		end += size
	}
	if end != x.Shape[axis] {
		return nil
	}
	v := whole(x.Shape).part(axis, begin, sizes[s.output])
	return viewed(x, v, v.sizes)
}

func unpack(s step) *Constant {
	x := s.in[0]
	axis, ok := axisOf(s.Attr("axis").GetI(), len(x.Shape))
	if !ok || x.Shape[axis] != s.Attr("num").GetI() || int64(s.output) >= x.Shape[axis] {
		return nil
	}
	return viewed(x, whole(x.Shape).part(axis, int64(s.output), 1), slices.Delete(slices.Clone(x.Shape), axis, axis+1))
}
