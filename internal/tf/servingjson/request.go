// Package servingjson reads and writes the bodies of TensorFlow Serving's REST calls.
// What it reads may share the body's memory.
package servingjson

import (
	"errors"
	"fmt"

	"github.com/opbridge-go/opbridge/internal/tf/jsonscan"
)

// Request is a body whose tensors have not been read yet, since reading them needs the types in the model's signature.
type Request struct {
	Signature string

	instances, inputs, examples, context *part
}

// part is a value in the body.
type part struct {
	jsonscan.Cursor
	size jsonscan.Size
}

// Read checks that a body is a JSON object. As TensorFlow Serving does, it passes over keys that it does not know.
func Read(body string) (*Request, error) {
	c, err := jsonscan.Check(body)
	if err != nil {
		return nil, fmt.Errorf("the body is not JSON: %w", err)
	} else if c.Kind() != jsonscan.Object {
		return nil, fmt.Errorf(`the body must be an object, such as {"instances": [1, 2]}, not %s`, c.Excerpt())
	}
	r := &Request{}
	var signature *part
	for c.Enter(); c.Next(); {
		var field **part
		key := c.Key()
		switch key {
		case "signature_name":
			field = &signature
		case "instances":
			field = &r.instances
		case "inputs":
			field = &r.inputs
		case "examples":
			field = &r.examples
		case "context":
			field = &r.context
		}
		start := c
		if size := c.Skip(); field != nil && *field != nil {
			return nil, fmt.Errorf("the body has %q twice", key)
		} else if field != nil {
			*field = &part{start, size}
		}
	}
	if signature == nil {
		return r, nil
	} else if signature.Kind() != jsonscan.String {
		return nil, errors.New(`"signature_name" must be a string`)
	}
	r.Signature, err = signature.Text()
	return r, err
}

// items returns a cursor at the first item of a list, which must have one.
func (p *part) items(key string) (jsonscan.Cursor, error) {
	c := p.Cursor
	if c.Kind() == jsonscan.List {
		if c.Enter(); c.Next() {
			return c, nil
		}
	}
	return c, fmt.Errorf("%q must be a list with at least one item, not %s", key, p.Excerpt())
}
