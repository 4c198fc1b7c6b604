package fold

import (
	endian "encoding/binary"
	"math"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const float = tfpb.DataType_DT_FLOAT

func floatAt(data []byte, i int64) float32 {
	return math.Float32frombits(endian.LittleEndian.Uint32(data[4*i:]))
}

func appendFloat(data []byte, x float32) []byte {
	return endian.LittleEndian.AppendUint32(data, math.Float32bits(x))
}

func unary(f func(float64) float64) func(step) *Constant {
	return func(s step) *Constant {
		x := s.in[0]
		if x.Type != float {
			return nil
		}
		return &Constant{Type: float, Shape: x.Shape, inputs: s.in[:1], compute: func(in []tensor.Tensor) []byte {
			data := make([]byte, 0, 4*x.Len())
			for i := range int64(x.Len()) {
				data = appendFloat(data, float32(f(float64(floatAt(in[0].Data, i)))))
			}
			return data
		}}
	}
}

func binary(f func(x, y float32) float32) func(step) *Constant {
	return func(s step) *Constant {
		if len(s.in) != 2 || s.in[0].Type != float || s.in[1].Type != float {
			return nil
		}
		shape, ok := broadcast(s.in[0].Shape, s.in[1].Shape)
		if !ok {
			return nil
		}
		return &Constant{Type: float, Shape: shape, inputs: s.in, compute: func(in []tensor.Tensor) []byte {
			x, length, xStride := whole(in[0].Shape).broadcast(shape).rows()
			y, _, yStride := whole(in[1].Shape).broadcast(shape).rows()
			data := make([]byte, 0, 4*tensor.Elements(shape))
			eachRow(x, y, func(i, j int64) {
				for k := range length {
					data = appendFloat(data, f(floatAt(in[0].Data, i+k*xStride), floatAt(in[1].Data, j+k*yStride)))
				}
			})
			return data
		}}
	}
}

func broadcast(a, b []int64) (shape []int64, ok bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape = slices.Clone(a)
	last := shape[len(a)-len(b):]
	for axis, size := range b {
		if last[axis] == 1 {
			last[axis] = size
		} else if size != 1 && size != last[axis] {
			return nil, false
		}
	}
	return shape, true
}

// cast folds a Cast from another float type to float32. It leaves large 16-bit or 8-bit
// weights alone, since they are narrow to save memory.
func cast(s step) *Constant {
	x, to := s.in[0], s.Attr("DstT").GetType()
	switch {
	case x.Type == to:
		return x
	case to != float || tensor.KindOf(x.Type) != tensor.Float || s.Attr("Truncate").GetB() || tensor.SizeOf(x.Type) < 4 && x.Len() > Small:
		return nil
	}
	return &Constant{Type: float, Shape: x.Shape, inputs: s.in[:1], compute: func(in []tensor.Tensor) []byte {
		data := make([]byte, 0, 4*x.Len())
		for i := range x.Len() {
			data = appendFloat(data, float32(in[0].Float(i)))
		}
		return data
	}}
}
