package tensorfile

import (
	"errors"
	"fmt"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/jsonscan"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// DecodeValue is as Decode for a dense value, and also reads a ragged or sparse one from JSON.
func DecodeValue(data []byte, want Form) (tensor.Value, error) {
	switch {
	case want.Sparse || want.RaggedRank > 0:
		if IsNPY(data) {
			return tensor.Value{}, errors.New("a .npy file holds only a dense tensor: give JSON, such as [[1, 2], [3]] for a ragged one")
		}
	case IsNPY(data) || isNPZ(data):
		elements, err := Decode(data, want.Type)
		return tensor.Value{Elements: want.complete(elements)}, err
	}
	return decodeJSON(data, want)
}

func decodeJSON(data []byte, want Form) (tensor.Value, error) {
	c, err := checkJSON(data)
	if err != nil {
		return tensor.Value{}, err
	}
	return readJSON(&c, want)
}

// checkJSON validates JSON, and returns a cursor over a copy of it, so the caller may reuse data.
func checkJSON(data []byte) (c jsonscan.Cursor, err error) {
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err == nil {
		c, err = jsonscan.Check(memory.String(data))
	}
	switch {
	case err == nil || errors.Is(err, jsonscan.ErrEmpty):
		return c, err
	case errors.Is(err, jsonscan.ErrNotUTF8):
		return c, errors.New("it is neither .npy nor JSON in UTF-8: save it as one of those")
	case errors.Is(err, jsonscan.ErrSeveral):
		return c, fmt.Errorf("%w; put them in one array, such as [[1, 2], [3, 4]]", err)
	}
	return c, fmt.Errorf("it is neither .npy nor JSON such as [[1, 2], [3, 4]]: %w", err)
}
