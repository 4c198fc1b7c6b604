// Package runner reads the inputs of `opbridge run`, and saves its outputs.
package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// Call is a signature with inputs that fit it.
type Call struct {
	Signature string
	Inputs    map[string]inference.Tensor
}

// SplitInput reads KEY=SOURCE, or a source alone.
func SplitInput(flag string) (key, source string) {
	key, source, named := strings.Cut(flag, "=")
	if !named || looksLikeJSON(flag) {
		return "", flag
	}
	return key, source
}

func looksLikeJSON(text string) bool {
	return strings.IndexAny(strings.TrimSpace(text), `[{"`) == 0 || json.Valid([]byte(text)) ||
		slices.Contains([]string{"NaN", "Infinity", "-Infinity"}, text)
}

// NewCall reads the inputs of a signature, by key, without TensorFlow. A source is a file, "-" for
// stdin, or JSON. The signature "" is the default or only one, and the key "" the only input.
func NewCall(model *savedmodel.Model, key string, sources map[string]string, stdin io.Reader) (*Call, error) {
	if len(model.Signatures) == 0 {
		return &Call{}, nil // loading says why there is nothing to call
	}
	key = signature.Choose(model.Signatures, key)
	chosen, ok := model.Signatures[key]
	if !ok {
		keys := slices.Sorted(maps.Keys(model.Signatures))
		return nil, escape.Errorf("the model has no signature %q: give --signature with one of %s", key, strings.Join(keys, ", "))
	}
	inputs, err := readInputs(chosen.Inputs, sources, stdin)
	if err != nil {
		return nil, fmt.Errorf("%w\nThe signature %s is:\n%s", err, escape.Line(key), chosen)
	}
	return &Call{key, inputs}, nil
}

func readInputs(wanted map[string]savedmodel.Tensor, sources map[string]string, stdin io.Reader) (map[string]inference.Tensor, error) {
	keys := slices.Sorted(maps.Keys(wanted))
	if source, unnamed := sources[""]; unnamed {
		if len(keys) != 1 || len(sources) != 1 {
			return nil, fmt.Errorf("say which input %s is for, as in --input KEY=FILE", source)
		}
		sources = map[string]string{keys[0]: source}
	}
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(sources)) {
		if !slices.Contains(keys, key) {
			problems = append(problems, fmt.Errorf("the model has no input %q", key))
		}
	}
	inputs := map[string]inference.Tensor{}
	for _, key := range keys {
		source, given := sources[key]
		if !given {
			if !wanted[key].Optional {
				problems = append(problems, escape.Errorf("input %q is missing: give --input %s=FILE", key, key))
			}
			continue
		}
		data, from, err := read(source, stdin)
		if err == nil {
			inputs[key], err = inference.Parse(data, wanted[key])
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("input %q from %s: %w", key, from, err))
		}
	}
	return inputs, errors.Join(problems...)
}

// read returns the content of an input's source. A source that is both a file's name and valid JSON is taken as the file.
func read(source string, stdin io.Reader) (data []byte, from string, err error) {
	info, statErr := os.Stat(source)
	switch {
	case source == "-":
		data, err = io.ReadAll(stdin)
	case (statErr != nil || info.IsDir()) && looksLikeJSON(source):
		return []byte(source), "the command line", nil
	default:
		data, err = os.ReadFile(source)
	}
	return data, source, err
}
