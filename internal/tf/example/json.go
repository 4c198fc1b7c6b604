package example

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/tf/jsonscan"
)

// Types holds the type of each feature that a model is known to read.
type Types map[string]string

// AppendJSON reads the cursor's next value, and appends it as a serialized Example. The JSON is in TensorFlow Serving's
// form: an object with a value or a flat list for each feature. A value gets its feature's type if that is known, and
// null means that it is missing.
//
// Unlike an Encoder, it allocates nothing but the message, and leaves the checks of shapes and required features to
// TensorFlow's parser.
func (types Types) AppendJSON(message []byte, c *jsonscan.Cursor) (_ []byte, err error) {
	if kind := c.Kind(); kind != jsonscan.Object {
		return nil, fmt.Errorf(`it must be an object of features, such as {"age": 31}, not %s`, c.Excerpt())
	}
	message, features := begin(message, featuresField)
	for c.Enter(); c.Next(); {
		key := c.Key()
		if c.Kind() == jsonscan.Null {
			c.Skip()
			continue
		}
		var entry, value int
		message, entry = begin(message, entryField)
		message, value = begin(append(appendHeader(message, keyField, len(key)), key...), valueField)
		if message, err = appendJSONFeature(message, c, types[key]); err != nil {
			return nil, fmt.Errorf("feature %.80q %w", key, err)
		}
		message = end(end(message, value), entry)
	}
	return end(message, features), nil
}

// begin starts a field whose size is not known yet, and returns where its content will start.
func begin(message []byte, field protowire.Number) ([]byte, int) {
	message = appendHeader(message, field, 0)
	return message, len(message)
}

// end fills in the size of a field that begin started. If the size takes more than one byte, the content is moved
// along.
func end(message []byte, start int) []byte {
	var size [10]byte
	return slices.Replace(message, start-1, start, protowire.AppendVarint(size[:0], uint64(len(message)-start))...)
}

// eachValue visits a lone value, or those of a list.
func eachValue(c *jsonscan.Cursor, visit func() error) (err error) {
	if c.Kind() != jsonscan.List {
		return visit()
	}
	for c.Enter(); err == nil && c.Next(); {
		err = visit()
	}
	return err
}

// jsonType infers a type from the next value or list. It is "" for an empty list.
func jsonType(c jsonscan.Cursor) (dtype string) {
	_ = eachValue(&c, func() error {
		switch kind := c.Kind(); {
		case kind == jsonscan.String || kind == jsonscan.Binary:
			dtype = String
		case kind == jsonscan.Number && jsonscan.IsFloat(c.Word()):
			dtype = Float
		default:
			if dtype = Int; kind != jsonscan.Number {
				c.Skip()
			}
			return nil
		}
		return errFound
	})
	return dtype
}

var errFound = errors.New("the type is found")

func appendJSONFeature(message []byte, c *jsonscan.Cursor, dtype string) ([]byte, error) {
	if dtype == "" {
		dtype = jsonType(*c)
	}
	var list, packed int
	switch dtype {
	case "":
		c.Skip()
		return message, nil
	case String:
		message, list = begin(message, bytesListField)
	case Float:
		message, list = begin(message, floatListField)
	default:
		message, list = begin(message, int64ListField)
	}
	if dtype != String {
		message, packed = begin(message, itemField)
	}
	err := eachValue(c, func() (err error) {
		message, err = appendJSONValue(message, c, dtype)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case dtype == String:
	case len(message) == packed:
		message = message[:list]
	default:
		message = end(message, packed)
	}
	return end(message, list), nil
}

func appendJSONValue(message []byte, c *jsonscan.Cursor, dtype string) (_ []byte, err error) {
	start := *c
	switch kind := c.Kind(); {
	case dtype == String && (kind == jsonscan.String || kind == jsonscan.Binary):
		message, item := begin(message, itemField)
		if message, err = c.AppendText(message); err != nil {
			return nil, fmt.Errorf("is malformed: %w", err)
		}
		return end(message, item), nil
	case dtype == Float && kind == jsonscan.Number:
		if x, ok := jsonscan.Float(c.Word()); ok && math.IsInf(x, 0) == math.IsInf(float64(float32(x)), 0) {
			return protowire.AppendFixed32(message, math.Float32bits(float32(x))), nil
		}
	case dtype == Int && kind == jsonscan.Number:
		if n, ok := jsonscan.Int(c.Word()); ok {
			return protowire.AppendVarint(message, uint64(n)), nil
		}
	case dtype == Int && kind == jsonscan.Bool:
		return protowire.AppendVarint(message, protowire.EncodeBool(c.Word() == "true")), nil
	case kind == jsonscan.List:
		return nil, errors.New("has a list in a list: give its values as one flat list")
	}
	return nil, fmt.Errorf("is of type %s, which cannot hold %s", dtype, start.Excerpt())
}
