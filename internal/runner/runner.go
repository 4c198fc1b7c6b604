// Package runner calls one signature of a SavedModel on inputs from files.
package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tensorfile"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// Call is a signature with inputs that fit it.
type Call struct {
	model     *savedmodel.Model
	signature savedmodel.Signature
	feeds     []string
	inputs    []tensor.Tensor
}

// NewCall reads the inputs of a signature, by key, from files; "-" is stdin. The
// signature "" is the default or only one, and the key "" the only input.
func NewCall(model *savedmodel.Model, key string, files map[string]string, stdin io.Reader) (*Call, error) {
	if model.Dir == "" {
		return nil, fmt.Errorf("%s is a frozen graph, which has no signature to call: export it as a SavedModel", model.File)
	}
	keys := slices.Sorted(maps.Keys(model.Signatures))
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s has no signature to call: export it with one", model.File)
	}
	if key == "" && len(keys) == 1 {
		key = keys[0]
	}
	key = cmp.Or(key, "serving_default")
	signature, ok := model.Signatures[key]
	if !ok {
		return nil, fmt.Errorf("the model has no signature %q: give --signature with one of %s", key, strings.Join(keys, ", "))
	}
	call := &Call{model: model, signature: signature}
	if err := call.readInputs(maps.Clone(files), stdin); err != nil {
		return nil, fmt.Errorf("%w\nThe signature %s is:\n%s", err, key, signature)
	}
	return call, nil
}

func (c *Call) readInputs(files map[string]string, stdin io.Reader) error {
	keys := slices.Sorted(maps.Keys(c.signature.Inputs))
	if file, unnamed := files[""]; unnamed {
		if len(keys) != 1 || len(files) != 1 {
			return fmt.Errorf("say which input %s is for, as in --input KEY=FILE", file)
		}
		files = map[string]string{keys[0]: file}
	}
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(files)) {
		if !slices.Contains(keys, key) {
			problems = append(problems, fmt.Errorf("the model has no input %q", key))
		}
	}
	for _, key := range keys {
		file, given := files[key]
		if !given {
			problems = append(problems, fmt.Errorf("input %q is missing: give --input %s=FILE", key, key))
			continue
		}
		input, err := readInput(file, c.signature.Inputs[key], stdin)
		if err != nil {
			problems = append(problems, fmt.Errorf("input %q from %s: %w", key, file, err))
		}
		c.feeds, c.inputs = append(c.feeds, c.signature.Inputs[key].Name), append(c.inputs, input)
	}
	for _, key := range slices.Sorted(maps.Keys(c.signature.Outputs)) {
		if err := checkPlain(c.signature.Outputs[key]); err != nil {
			problems = append(problems, fmt.Errorf("output %q: %w", key, err))
		}
	}
	return errors.Join(problems...)
}

func checkPlain(t savedmodel.Tensor) error {
	if _, plain := tensor.TypeNamed(t.Type); !plain || t.Name == "" {
		return errors.New("it is sparse, ragged or of a type that no file holds; export a signature with dense tensors")
	}
	return nil
}

func readInput(file string, want savedmodel.Tensor, stdin io.Reader) (t tensor.Tensor, err error) {
	if err := checkPlain(want); err != nil {
		return t, err
	}
	var data []byte
	if file == "-" {
		data, err = io.ReadAll(stdin)
	} else {
		data, err = os.ReadFile(file)
	}
	if err != nil {
		return t, err
	}
	dtype, _ := tensor.TypeNamed(want.Type)
	if t, err = tensorfile.Decode(data, dtype); err != nil {
		return t, err
	}
	// JSON cannot spell the dimensions after an empty one.
	if rank := len(t.Shape); rank > 0 && rank < len(want.Shape) && t.Shape[rank-1] == 0 && !slices.Contains(want.Shape[rank:], -1) {
		t.Shape = append(t.Shape, want.Shape[rank:]...)
	}
	if want.Shape != nil && !slices.EqualFunc(t.Shape, want.Shape, func(got, dim int64) bool { return dim < 0 || got == dim }) {
		return t, fmt.Errorf("its shape is %s, which does not fit %s", savedmodel.Tensor{Shape: append([]int64{}, t.Shape...)},
			savedmodel.Tensor{Shape: want.Shape})
	}
	return t, nil
}

// Run loads the model, and returns the signature's outputs by key.
func (c *Call) Run() (map[string]tensor.Tensor, error) {
	tf, err := capi.Open()
	if err != nil {
		return nil, err
	}
	if missing := tf.Lacks(capi.Sessions); missing != nil {
		return nil, fmt.Errorf("TensorFlow %s lacks %s: use 2.8 or later", tf.Version, missing[0])
	}
	dir := c.model.Dir
	// TensorFlow takes the path of the variables for a pattern, which these would keep from matching itself.
	if strings.ContainsAny(dir, `[\`) {
		folder, err := os.Open(dir)
		if err != nil {
			return nil, err
		}
		defer folder.Close()
		dir = fmt.Sprint("/proc/self/fd/", folder.Fd())
	}
	session, err := tf.LoadSavedModel(dir, c.model.Tags)
	if err != nil {
		return nil, fmt.Errorf("TensorFlow cannot load the model: %w", err)
	}
	defer session.Close()
	outputs := map[string]tensor.Tensor{}
	var keys, fetches []string
	for key, output := range c.signature.Outputs {
		// TensorFlow refuses to fetch what is fed.
		if i := slices.Index(c.feeds, output.Name); i >= 0 {
			outputs[key] = c.inputs[i]
		} else {
			keys, fetches = append(keys, key), append(fetches, output.Name)
		}
	}
	if len(fetches) == 0 {
		return outputs, nil
	}
	step, err := session.Step(c.feeds, fetches)
	if err != nil {
		return nil, err
	}
	results, err := step.Run(c.inputs)
	if err != nil {
		return nil, fmt.Errorf("the model failed: %w", err)
	}
	for i, key := range keys {
		outputs[key] = results[i]
	}
	return outputs, nil
}

// A key is the model's text, and must not choose the folder.
var fileNameEscapes = strings.NewReplacer("%", "%25", "/", "%2F", "\x00", "%00")

// Save writes each output to dir/KEY.npy, and returns the files by key.
func Save(dir string, outputs map[string]tensor.Tensor) (map[string]string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	files := map[string]string{}
	for key, output := range outputs {
		files[key] = filepath.Join(dir, fileNameEscapes.Replace(key)+".npy")
		if err := os.WriteFile(files[key], tensorfile.EncodeNPY(output), 0o666); err != nil {
			return nil, err
		}
	}
	return files, nil
}
