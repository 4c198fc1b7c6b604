package example

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers. We encode the messages by hand, since generated code would allocate several times for each value.
const (
	// An Example's features have the same field number as a SequenceExample's context, so one encoding serves for both.
	featuresField, featureListsField = 1, 2
	// Features and FeatureLists each hold a map.
	entryField, keyField, valueField = 1, 1, 2
	// A Feature holds one list of these.
	bytesListField, floatListField, int64ListField = 1, 2, 3
	// Each list, and a FeatureList, has one repeated field.
	itemField = 1
)

// maxListed bounds the features or problems that one error message lists.
const maxListed = 50

// Encoder serializes examples for one input of a model. It is not safe for concurrent use.
type Encoder struct {
	features []Feature
	known    map[string]bool
	// The rest is scratch space.
	values             values
	feature, steps     []byte
	context, sequences []byte
	message            []byte
}

// NewEncoder returns an encoder for some features. If there are none, each value's type is inferred from the value.
func NewEncoder(features []Feature) *Encoder {
	e := &Encoder{features: features, known: make(map[string]bool, len(features))}
	for _, f := range features {
		e.known[f.Name] = true
	}
	return e
}

// Encode serializes an example, whose values are as inference.NewExamples says. The features come in
// the encoder's order and any other keys after them, sorted, so equal examples give equal bytes.
func (e *Encoder) Encode(example map[string]any) (string, error) {
	e.context, e.sequences = e.context[:0], e.sequences[:0]
	others := e.otherKeys(example)
	problems := e.misspellings(example, others)
	for _, f := range e.features {
		if err := e.add(f, example[f.Name]); err != nil {
			problems = append(problems, fmt.Sprintf("feature %q %v", f.Name, err))
		}
	}
	for _, key := range others {
		// Unknown keys are encoded too, in case the graph parses them in a way that we did not detect. One that cannot
		// be encoded is dropped, unless no features are known at all.
		if err := e.add(Feature{Name: key, Shape: []int64{-1}, Optional: true}, example[key]); err != nil && len(e.features) == 0 {
			problems = append(problems, fmt.Sprintf("feature %q %v", key, err))
		}
	}
	if problems != nil {
		return "", e.explain(problems)
	}
	e.message = appendField(e.message[:0], featuresField, e.context)
	if len(e.sequences) > 0 {
		e.message = appendField(e.message, featureListsField, e.sequences)
	}
	return string(e.message), nil
}

// otherKeys returns the keys that are no features, sorted.
func (e *Encoder) otherKeys(example map[string]any) (others []string) {
	for key := range maps.Keys(example) {
		if !e.known[key] {
			others = append(others, key)
		}
	}
	slices.Sort(others)
	return others
}

func (e *Encoder) explain(problems []string) error {
	if len(e.features) == 0 {
		return errors.New(list(problems))
	}
	var features []string
	for _, f := range e.features {
		features = append(features, fmt.Sprintf("%q: %s", f.Name, f))
	}
	return fmt.Errorf("%s\nThe features are %s", list(problems), list(features))
}

func list(items []string) string {
	if len(items) > maxListed {
		items = append(items[:maxListed:maxListed], fmt.Sprintf("and %d more", len(items)-maxListed))
	}
	return strings.Join(items, "; ")
}

// add appends a feature to the example so far. Its error is worded to follow the feature's name.
func (e *Encoder) add(f Feature, value any) error {
	v := unwrap(reflect.ValueOf(value))
	switch {
	case !v.IsValid() && f.Optional:
		return nil
	case !v.IsValid():
		return errors.New("is missing")
	case f.Sequence:
		return e.addSequence(f, v)
	}
	if err := e.encodeFeature(f, v); err != nil {
		return err
	}
	e.context = appendEntry(e.context, f.Name, e.feature)
	return nil
}

func (e *Encoder) addSequence(f Feature, steps reflect.Value) error {
	if !isList(steps, f.Type) {
		return errors.New("is a sequence: give a list, with an element for each step")
	}
	e.steps = e.steps[:0]
	for i := range steps.Len() {
		if err := e.encodeFeature(f, bare(steps.Index(i))); err != nil {
			return fmt.Errorf("at step %d %w", i, err)
		}
		e.steps = appendField(e.steps, itemField, e.feature)
	}
	e.sequences = appendEntry(e.sequences, f.Name, e.steps)
	return nil
}

// encodeFeature leaves a Feature message in e.feature.
func (e *Encoder) encodeFeature(f Feature, v reflect.Value) error {
	e.values = values{dtype: f.Type, encoded: e.values.encoded[:0]}
	if f.Type == "" {
		e.values.dtype = ownType(v)
	}
	if err := e.values.addShaped(v, f.Shape); err != nil {
		return err
	}
	e.feature = e.values.appendTo(e.feature[:0])
	return nil
}

func appendField(message []byte, field protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, field, protowire.BytesType), content)
}

// appendHeader starts a field whose content, of some size, is to follow.
func appendHeader(message []byte, field protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(message, field, protowire.BytesType), uint64(size))
}

// sizeOfField counts one byte for the tag, since every field here has a small number.
func sizeOfField(content int) int { return 1 + protowire.SizeBytes(content) }

func appendEntry(message []byte, key string, value []byte) []byte {
	message = appendHeader(message, entryField, sizeOfField(len(key))+sizeOfField(len(value)))
	message = append(appendHeader(message, keyField, len(key)), key...)
	return appendField(message, valueField, value)
}
