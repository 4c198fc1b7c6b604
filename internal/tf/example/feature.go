// Package example writes tf.Example and tf.SequenceExample messages, typed by the features that a model parses.
package example

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// The types that an Example can hold, as NumPy spells them.
const (
	Float  = "float32"
	Int    = "int64"
	String = "string"
)

// Feature is what a model reads under one key. It converts to savedmodel.Feature, which explains the fields.
type Feature struct {
	Name     string
	Type     string
	Shape    []int64
	Optional bool
	Sparse   bool
	Ragged   bool
	Sequence bool
}

// String returns all but the name, as in "float32[2], optional" or "sparse int64[?]".
func (f Feature) String() string {
	text := cmp.Or(f.Type, "any type") + shapeText(f.Shape)
	switch {
	case f.Sparse:
		text = "sparse " + text
	case f.Ragged:
		text = "ragged " + text
	case f.Optional:
		text += ", optional"
	default:
		text += ", required"
	}
	if f.Sequence {
		return "sequence of " + text
	}
	return text
}

func shapeText(shape []int64) string {
	return strings.NewReplacer(" ", ", ", "-1", "?").Replace(fmt.Sprint(shape))
}

// Count returns how many values a shape holds. If the shape has an unknown dimension, fixed is false, and the values
// must be a multiple of count. A count that no Example could hold is cut to math.MaxInt32.
func Count(shape []int64) (count int64, fixed bool) {
	count, fixed = 1, true
	for _, size := range shape {
		if size < 0 {
			fixed = false
		} else {
			count = min(count*min(size, math.MaxInt32), math.MaxInt32)
		}
	}
	return count, fixed
}
