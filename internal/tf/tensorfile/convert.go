package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Decode reads a .npy or JSON file as a tensor of a type.
func Decode(data []byte, want tfpb.DataType) (tensor.Tensor, error) {
	switch {
	case isNPZ(data):
		return tensor.Tensor{}, errors.New("it is an .npz archive: save each array with numpy.save")
	case !IsNPY(data):
		v, err := decodeJSON(data, Form{Type: want})
		return v.Elements, err
	}
	t, err := decodeNPY(data)
	if err != nil {
		return t, err
	}
	return Convert(t, want)
}

func isNPZ(data []byte) bool { return bytes.HasPrefix(data, []byte("PK")) }

// Convert changes the width of floats or of integers, since NumPy makes both 64
// bits wide by default. It refuses a value that does not fit, and any change of
// kind, which more often means the wrong file.
func Convert(t tensor.Tensor, want tfpb.DataType) (tensor.Tensor, error) {
	if t.Type == want {
		return t, nil
	}
	from, to := tensor.KindOf(t.Type), tensor.KindOf(want)
	isInteger := func(kind tensor.Kind) bool { return kind == tensor.Int || kind == tensor.Uint }
	out := tensor.Tensor{Type: want, Shape: t.Shape}
	// NumPy makes an empty list float64, whatever it is a list of.
	if t.Len() > 0 && (from != tensor.Float || to != tensor.Float) && (!isInteger(from) || !isInteger(to)) {
		return out, fmt.Errorf("its type is %s, not %s", tensor.TypeName(t.Type), tensor.TypeName(want))
	}
	for i := range t.Len() {
		var err error
		switch from {
		case tensor.Float:
			err = appendFloat(&out, t.Float(i))
		case tensor.Int:
			err = appendInteger(&out, t.Int(i))
		default:
			err = appendInteger(&out, t.Bits(i))
		}
		if err != nil {
			return out, fmt.Errorf("element %d: %w", i, err)
		}
	}
	return out, nil
}

func appendFloat(t *tensor.Tensor, x float64) error {
	t.AppendFloat(x)
	if math.IsInf(t.Float(t.Len()-1), 0) && !math.IsInf(x, 0) {
		return fmt.Errorf("%v is too large for %s", x, tensor.TypeName(t.Type))
	}
	return nil
}

func appendInteger[N int64 | uint64](t *tensor.Tensor, n N) error {
	t.AppendBits(uint64(n))
	stored, negative := N(t.Bits(t.Len()-1)), false
	if tensor.KindOf(t.Type) == tensor.Int {
		stored, negative = N(t.Int(t.Len()-1)), t.Int(t.Len()-1) < 0
	}
	if stored != n || negative != (n < 0) {
		return fmt.Errorf("%d does not fit %s", n, tensor.TypeName(t.Type))
	}
	return nil
}
