package fold

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// view selects elements of a buffer by an offset and strides, which count elements and not bytes.
type view struct {
	offset         int64
	sizes, strides []int64
}

// whole returns the view of a tensor in row-major order.
func whole(shape []int64) view {
	v := view{sizes: slices.Clone(shape), strides: make([]int64, len(shape))}
	for axis, stride := len(shape)-1, int64(1); axis >= 0; axis-- {
		v.strides[axis], stride = stride, stride*shape[axis]
	}
	return v
}

// part narrows one axis.
func (v view) part(axis int, begin, size int64) view {
	v.offset += begin * v.strides[axis]
	v.sizes = slices.Clone(v.sizes)
	v.sizes[axis] = size
	return v
}

// broadcast returns a view of the given shape that repeats v's elements, as broadcasting does.
func (v view) broadcast(shape []int64) view {
	strides := make([]int64, len(shape))
	for axis, size := range v.sizes {
		if size != 1 {
			strides[len(shape)-len(v.sizes)+axis] = v.strides[axis]
		}
	}
	return view{v.offset, shape, strides}
}

// eachRow calls row for each run along the last axis of two views of one shape, with the run's offset in each.
// Views of rank 0 have no rows.
func eachRow(a, b view, row func(a, b int64)) {
	var walk func(axis int, i, j int64)
	walk = func(axis int, i, j int64) {
		if axis == len(a.sizes)-1 {
			row(i, j)
			return
		}
		for range a.sizes[axis] {
			walk(axis+1, i, j)
			i, j = i+a.strides[axis], j+b.strides[axis]
		}
	}
	if len(a.sizes) > 0 && tensor.Elements(a.sizes) > 0 {
		walk(0, a.offset, b.offset)
	}
}

// rows returns the length and stride of v's last axis. It also returns v, with one axis added if v is a scalar.
func (v view) rows() (_ view, length, stride int64) {
	if len(v.sizes) == 0 {
		v.sizes, v.strides = []int64{1}, []int64{1}
	}
	return v, v.sizes[len(v.sizes)-1], v.strides[len(v.sizes)-1]
}

// transfer copies elements of size bytes between two views of one shape. The rows of target must be contiguous.
func transfer(to []byte, target view, from []byte, origin view, size int64) {
	target, length, _ := target.rows()
	origin, _, stride := origin.rows()
	eachRow(target, origin, func(i, j int64) {
		row := to[i*size : (i+length)*size]
		switch {
		case stride == 1:
			copy(row, from[j*size:])
		case size == 4:
			for ; len(row) > 0; row, j = row[4:], j+stride {
				*(*[4]byte)(row) = [4]byte(from[j*4:])
			}
		default:
			for ; len(row) > 0; row, j = row[size:], j+stride {
				copy(row[:size], from[j*size:])
			}
		}
	})
}
