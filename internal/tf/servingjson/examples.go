package servingjson

import (
	"errors"
	"fmt"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/example"
	"github.com/opbridge-go/opbridge/internal/tf/jsonscan"
	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Examples serializes the examples of a classify or regress request. Any context is put in front of each, so that a
// parser merges the two.
func (r *Request) Examples(types example.Types, charge servingwire.Charge) (t tensor.Tensor, err error) {
	if r.examples == nil {
		return t, errors.New(`the body must have "examples", such as [{"age": 31}]`)
	}
	c, err := r.examples.items("examples")
	if err != nil {
		return t, err
	}
	count := 0
	for ahead, more := c, true; more; more = ahead.Next() {
		ahead.Skip()
		count++
	}
	if err := charge(int64(count) * tensor.StringBytes); err != nil {
		return t, err
	}
	t = tensor.Tensor{Type: tfpb.DataType_DT_STRING, Shape: []int64{int64(count)}}
	if t.Strings, err = memory.Resize(t.Strings, count); err != nil {
		return t, err
	}
	s := serializer{types: types, charge: charge}
	if r.context != nil {
		context := r.context.Cursor
		if s.context, err = s.serialize(&context); err != nil {
			return t, fmt.Errorf("the context: %w", err)
		}
	}
	for i := range t.Strings {
		if t.Strings[i], err = s.serialize(&c); err != nil {
			return t, fmt.Errorf("example %d: %w", i, err)
		}
		c.Next()
	}
	return t, nil
}

type serializer struct {
	types   example.Types
	charge  servingwire.Charge
	context string
	scratch []byte
}

// A serialized example of at least large bytes takes over the scratch buffer, instead of being copied out of it.
const large = 64 << 10

func (s *serializer) serialize(c *jsonscan.Cursor) (_ string, err error) {
	ahead := *c
	size := ahead.Skip()
	// The estimate is close for strings and floats. Any excess is charged below.
	guess := len(s.context) + size.Text + 4*size.Leaves
	if err := s.charge(int64(guess)); err != nil {
		return "", err
	}
	message, err := memory.Grow(s.scratch[:0], guess+1024)
	if err != nil {
		return "", err
	}
	if message, err = s.types.AppendJSON(append(message, s.context...), c); err != nil {
		return "", err
	} else if err := s.charge(int64(max(len(message)-guess, 0))); err != nil {
		return "", err
	} else if len(message) >= large {
		s.scratch = nil
		return memory.String(message), nil
	}
	s.scratch = message
	return string(message), nil
}
