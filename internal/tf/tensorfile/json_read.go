package tensorfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/jsonscan"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Form is the type and structure that a value is expected to have.
type Form struct {
	Type tfpb.DataType
	// Shape only supplies the dimensions after an empty one, which JSON cannot spell. It may be nil.
	Shape      []int64
	RaggedRank int
	Sparse     bool
}

// complexParts holds the type of each half of a complex number, which JSON has as a pair.
var complexParts = map[tfpb.DataType]tfpb.DataType{
	tfpb.DataType_DT_COMPLEX64: tfpb.DataType_DT_FLOAT, tfpb.DataType_DT_COMPLEX128: tfpb.DataType_DT_DOUBLE,
}

// Bytes returns the most memory that a value of this form takes, if its JSON is of some size.
func (f Form) Bytes(size jsonscan.Size) int64 {
	each := tensor.SizeOf(cmp.Or(complexParts[f.Type], f.Type))
	if f.Type == tfpb.DataType_DT_STRING {
		each = tensor.StringBytes
	}
	if f.Sparse {
		each = max(each, 16) // an index is held twice
	}
	bytes := int64(size.Leaves)*int64(each) + int64(size.Text)
	if f.RaggedRank > 0 {
		bytes += int64(size.Lists) * 16
	}
	return bytes
}

func (f Form) complete(t tensor.Tensor) tensor.Tensor {
	if rank := len(t.Shape); rank > 0 && t.Shape[rank-1] == 0 {
		for _, size := range f.Shape[min(f.RaggedRank+rank, len(f.Shape)):] {
			t.Shape = append(slices.Clip(t.Shape), max(size, 0))
		}
	}
	return t
}

func readJSON(c *jsonscan.Cursor, want Form) (tensor.Value, error) {
	ahead := *c
	return ReadJSON(c, want, ahead.Skip())
}

// ReadJSON reads the next value, given its size: nested lists or a single element, or the object of a sparse tensor.
func ReadJSON(c *jsonscan.Cursor, want Form, size jsonscan.Size) (tensor.Value, error) {
	if want.Sparse {
		return readSparse(c, want.Type)
	}
	rows, err := NewRows(want, size)
	switch {
	case err != nil:
		return tensor.Value{}, err
	case c.Kind() == jsonscan.List:
		for c.Enter(); err == nil && c.Next(); {
			err = rows.Add(c)
		}
		if err != nil {
			return tensor.Value{}, err
		}
		return rows.Value()
	case want.RaggedRank > 0:
		return tensor.Value{}, rows.tooShallow()
	}
	if err := rows.element(c); err != nil {
		return tensor.Value{}, err
	}
	return rows.shaped(nil)
}

// Rows builds a dense or ragged value from the items of its first dimension, which may be scattered through the JSON.
type Rows struct {
	want     Form
	elements tensor.Tensor
	kind     tensor.Kind
	splits   [][]int64
	// outer is the size of the elements' first dimension. inner holds the other sizes, each taken from the first list at
	// its depth, and -1 until that list ends. ranked says that the number of dimensions is known.
	outer  int64
	inner  []int64
	ranked bool
	// at is the index of the item being read.
	at []int64
}

// NewRows allocates the memory for all the rows, given the size of their JSON.
func NewRows(want Form, size jsonscan.Size) (r *Rows, err error) {
	r = &Rows{want: want, elements: tensor.Tensor{Type: cmp.Or(complexParts[want.Type], want.Type)}, at: make([]int64, 1, 8)}
	r.kind = tensor.KindOf(r.elements.Type)
	for range want.RaggedRank {
		r.splits = append(r.splits, []int64{0})
	}
	if r.kind == tensor.String {
		r.elements.Strings, err = memory.Grow(r.elements.Strings, size.Leaves)
	} else { // AppendBits writes a whole word
		r.elements.Data, err = memory.Grow(r.elements.Data, size.Leaves*tensor.SizeOf(r.elements.Type)+8)
	}
	return r, err
}

// Add reads the next value as a row.
func (r *Rows) Add(c *jsonscan.Cursor) error {
	if err := r.item(c); err != nil {
		return err
	}
	r.at[0]++
	return nil
}

func (r *Rows) item(c *jsonscan.Cursor) error {
	isList, level := c.Kind() == jsonscan.List, len(r.at)-1
	depth := level - len(r.splits)
	if depth < 0 {
		if !isList {
			return r.tooShallow()
		}
		length, err := r.list(c)
		splits := r.splits[level]
		r.splits[level] = append(splits, splits[len(splits)-1]+length)
		return err
	}
	if depth == 0 {
		r.outer++
	}
	if isList && !r.ranked {
		r.inner = append(r.inner, -1)
	}
	if isList != (depth < len(r.inner)) {
		return r.uneven()
	}
	if !isList {
		r.ranked = true
		if err := r.element(c); err != nil {
			return fmt.Errorf("at %v: %w", r.at, err)
		}
		return nil
	}
	length, err := r.list(c)
	if r.ranked = true; r.inner[depth] < 0 {
		r.inner[depth] = length
	} else if err == nil && r.inner[depth] != length {
		err = r.uneven()
	}
	return err
}

func (r *Rows) list(c *jsonscan.Cursor) (length int64, err error) {
	level := len(r.at)
	r.at = append(r.at, 0)
	for c.Enter(); err == nil && c.Next(); length++ {
		r.at[level] = length
		err = r.item(c)
	}
	r.at = r.at[:level]
	return length, err
}

func (r *Rows) uneven() error {
	return fmt.Errorf("its rows differ in length or depth: the one at %v is unlike the first", r.at)
}

func (r *Rows) tooShallow() error {
	return fmt.Errorf("it must be arrays nested at least %d deep", len(r.splits)+1)
}

func (r *Rows) element(c *jsonscan.Cursor) error {
	start, t := *c, &r.elements
	switch kind := c.Kind(); {
	case kind == jsonscan.Number && r.kind == tensor.Float:
		if x, ok := jsonscan.Float(c.Word()); ok {
			return appendFloat(t, x)
		}
	case kind == jsonscan.Number && (r.kind == tensor.Int || r.kind == tensor.Uint):
		word := c.Word()
		if n, ok := jsonscan.Int(word); ok {
			return appendInteger(t, n)
		} else if n, err := strconv.ParseUint(word, 10, 64); err == nil {
			return appendInteger(t, n)
		}
	case kind == jsonscan.Bool && r.kind == tensor.Bool:
		t.Data = append(t.Data, 0)
		if c.Word() == "true" {
			t.Data[len(t.Data)-1] = 1
		}
		return nil
	case (kind == jsonscan.String || kind == jsonscan.Binary) && r.kind == tensor.String:
		text, err := c.Text()
		t.Strings = append(t.Strings, text)
		return err
	case kind == jsonscan.String && r.kind == tensor.Float:
		if word, _ := c.Text(); word == "NaN" || word == "Infinity" || word == "-Infinity" {
			x, _ := jsonscan.Float(word)
			return appendFloat(t, x)
		}
	case kind == jsonscan.Object:
		return errors.New("it is a JSON object: give this input's own array")
	}
	return fmt.Errorf("%s is not of type %s", start.Excerpt(), tensor.TypeName(t.Type))
}

// Value returns what the rows make.
func (r *Rows) Value() (tensor.Value, error) {
	return r.shaped(append([]int64{r.outer}, r.inner...))
}

func (r *Rows) shaped(shape []int64) (tensor.Value, error) {
	t := r.elements
	if last := len(shape) - 1; t.Type != r.want.Type && t.Len() > 0 {
		if last < 0 || shape[last] != 2 {
			return tensor.Value{}, errors.New("a complex number must be a pair, such as [1.5, 0]")
		}
		shape = shape[:last]
	}
	t.Type, t.Shape = r.want.Type, shape
	v := tensor.Value{Elements: r.want.complete(t), RowSplits: r.splits}
	return v, v.Check()
}

// readSparse reads an object with the three parts of a sparse tensor.
func readSparse(c *jsonscan.Cursor, want tfpb.DataType) (v tensor.Value, err error) {
	const form = `a sparse tensor is JSON such as {"indices": [[0, 2]], "values": [7], "dense_shape": [1, 3]}`
	if c.Kind() != jsonscan.Object {
		return v, errors.New(form)
	}
	types := map[string]tfpb.DataType{"values": want, "indices": tfpb.DataType_DT_INT64, "dense_shape": tfpb.DataType_DT_INT64}
	parts := map[string]tensor.Tensor{}
	for c.Enter(); c.Next(); {
		key := c.Key()
		dtype, known := types[key]
		if !known {
			return v, errors.New(form)
		}
		delete(types, key)
		part, err := readJSON(c, Form{Type: dtype})
		if err != nil {
			return v, fmt.Errorf("%w; %s", err, form)
		}
		parts[key] = part.Elements
	}
	indices, shape := parts["indices"], parts["dense_shape"]
	if len(types) > 0 {
		return v, errors.New(form)
	} else if len(shape.Shape) != 1 || indices.Len() > 0 && (len(indices.Shape) != 2 || indices.Shape[1] != shape.Shape[0]) {
		return v, fmt.Errorf("each index must have as many numbers as dense_shape; %s", form)
	}
	v = tensor.Value{Elements: parts["values"], Sparse: &tensor.Sparse{}}
	// Both were read as int64, so this cannot fail.
	v.Sparse.Indices, _ = indices.Ints()
	v.Sparse.Shape, _ = shape.Ints()
	return v, v.Check()
}
