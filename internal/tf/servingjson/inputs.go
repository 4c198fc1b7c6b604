package servingjson

import (
	"errors"
	"fmt"

	"github.com/opbridge-go/opbridge/internal/tf/jsonscan"
	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
)

// Forms holds what each input of a signature is read as.
type Forms map[string]tensorfile.Form

// ByRows reports whether a predict request has "instances", and so wants its reply by rows too.
func (r *Request) ByRows() bool { return r.instances != nil }

// Inputs reads the tensors of a predict request. An input that the request omits is absent from the result.
func (r *Request) Inputs(forms Forms, charge servingwire.Charge) (map[string]tensor.Value, error) {
	if (r.instances == nil) == (r.inputs == nil) {
		return nil, errors.New(`the body must have either "instances" or "inputs"`)
	}
	if r.inputs != nil {
		if r.inputs.Kind() == jsonscan.Object {
			return readColumns(r.inputs.Cursor, forms, charge)
		}
		return readUnnamed(r.inputs, forms, charge, `"inputs"`)
	}
	first, err := r.instances.items("instances")
	if err != nil {
		return nil, err
	} else if first.Kind() == jsonscan.Object {
		return readRows(first, forms, charge)
	}
	return readUnnamed(r.instances, forms, charge, "each instance")
}

// readUnnamed reads a signature's only input, which is the same by rows as by columns.
func readUnnamed(p *part, forms Forms, charge servingwire.Charge, what string) (map[string]tensor.Value, error) {
	if len(forms) != 1 {
		return nil, fmt.Errorf("%s must be an object that names the inputs, since there are %d", what, len(forms))
	}
	values := map[string]tensor.Value{}
	for name, form := range forms {
		var err error
		if values[name], err = readColumn(*p, name, form, charge); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func readColumn(p part, name string, form tensorfile.Form, charge servingwire.Charge) (v tensor.Value, err error) {
	if err = charge(form.Bytes(p.size)); err == nil {
		v, err = tensorfile.ReadJSON(&p.Cursor, form, p.size)
	}
	if err != nil {
		return v, fmt.Errorf("input %q: %w", name, err)
	}
	return v, nil
}

// readColumns reads "inputs" that are an object. It ignores an unknown name, as TensorFlow Serving does, unless an
// input is missing too, in which case the name may be a typo for it.
func readColumns(c jsonscan.Cursor, forms Forms, charge servingwire.Charge) (_ map[string]tensor.Value, err error) {
	values := map[string]tensor.Value{}
	var unknown error
	for c.Enter(); c.Next(); {
		name, p := c.Key(), part{}
		p.Cursor = c
		p.size = c.Skip()
		form, known := forms[name]
		if _, twice := values[name]; twice {
			return nil, fmt.Errorf("input %q is given twice", name)
		} else if known {
			if values[name], err = readColumn(p, name, form, charge); err != nil {
				return nil, err
			}
		} else if unknown == nil {
			unknown = noInput(name)
		}
	}
	if unknown != nil && len(values) < len(forms) {
		return nil, unknown
	}
	return values, nil
}

func noInput(name string) error { return fmt.Errorf("the model has no input %.80q", name) }

// column gathers one input from the instances.
type column struct {
	size jsonscan.Size
	// count is how many instances have given it so far.
	count int
	rows  *tensorfile.Rows
}

// readRows reads instances that are objects, given the first.
func readRows(c jsonscan.Cursor, forms Forms, charge servingwire.Charge) (map[string]tensor.Value, error) {
	columns, err := measureRows(c, forms)
	if err != nil {
		return nil, err
	}
	for name, column := range columns {
		if forms[name].Sparse {
			err = errors.New(`it is sparse, and so has no rows: send "inputs" in place of "instances"`)
		} else if err = charge(forms[name].Bytes(column.size)); err == nil {
			column.rows, err = tensorfile.NewRows(forms[name], column.size)
		}
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
	}
	for more := true; more; more = c.Next() {
		for c.Enter(); c.Next(); {
			name := c.Key()
			if err := columns[name].rows.Add(&c); err != nil {
				return nil, fmt.Errorf("input %q: %w", name, err)
			}
		}
	}
	values := map[string]tensor.Value{}
	for name, column := range columns {
		if values[name], err = column.rows.Value(); err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
	}
	return values, nil
}

// measureRows adds up each input's size over the instances. It also checks that each instance names the same inputs,
// once.
func measureRows(c jsonscan.Cursor, forms Forms) (map[string]*column, error) {
	columns := map[string]*column{}
	for row, more := 0, true; more; row, more = row+1, c.Next() {
		if c.Kind() != jsonscan.Object {
			return nil, fmt.Errorf("instance %d must be an object, as the first is, not %s", row, c.Excerpt())
		}
		for c.Enter(); c.Next(); {
			name := c.Key()
			if columns[name] == nil {
				if _, known := forms[name]; !known {
					return nil, noInput(name)
				}
				columns[name] = &column{}
			}
			column := columns[name]
			if column.count > row {
				return nil, fmt.Errorf("instance %d has the input %q twice", row, name)
			} else if column.count < row {
				return nil, missing(name, 0)
			}
			column.size, column.count = column.size.Add(c.Skip()), row+1
		}
		for name, column := range columns {
			if column.count <= row {
				return nil, missing(name, row)
			}
		}
	}
	return columns, nil
}

func missing(name string, row int) error {
	return fmt.Errorf("input %q is missing from instance %d: give it in all of them", name, row)
}
