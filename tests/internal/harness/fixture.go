package harness

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// Fixture is a model in tests/fixtures, with inputs and the outputs they must give.
type Fixture struct {
	Dir, Model       string
	Signature        savedmodel.Signature `json:"-"`
	Inputs, Expected map[string]tensor.Tensor
	Rtol, Atol       float64
}

// Load reads a fixture.
func Load(t testing.TB, name string) *Fixture {
	t.Helper()
	return LoadFrom(t, Root(t, "tests/fixtures", name))
}

// LoadFrom reads one that is in any folder.
func LoadFrom(t testing.TB, dir string) *Fixture {
	t.Helper()
	f := &Fixture{Dir: dir, Model: filepath.Join(dir, "model")}
	require.NoError(t, json.Unmarshal(Read(t, f.Dir, "case.json"), f))
	model, err := savedmodel.Open(f.Model)
	require.NoError(t, err)
	f.Signature = model.Signatures["serving_default"]
	f.Inputs = readTensors(t, filepath.Join(f.Dir, "inputs"), f.Signature.Inputs)
	f.Expected = readTensors(t, filepath.Join(f.Dir, "expected"), f.Signature.Outputs)
	return f
}

func readTensors(t testing.TB, dir string, infos map[string]savedmodel.Tensor) map[string]tensor.Tensor {
	t.Helper()
	require.NotEmpty(t, infos)
	tensors := map[string]tensor.Tensor{}
	for key, info := range infos {
		dtype, _ := tensor.TypeNamed(info.Type)
		var err error
		tensors[key], err = tensorfile.Decode(Read(t, dir, key+".npy"), dtype)
		require.NoError(t, err)
	}
	return tensors
}

// compare returns how an output differs from what is expected, or nil.
func (f *Fixture) compare(key string, got tensor.Tensor) error {
	want := f.Expected[key]
	if got.Type != want.Type || !slices.Equal(got.Shape, want.Shape) {
		return fmt.Errorf("%s is %v%v, want %v%v", key, got.Type, got.Shape, want.Type, want.Shape)
	}
	if want.Type == tfpb.DataType_DT_STRING {
		if !slices.Equal(got.Strings, want.Strings) {
			return fmt.Errorf("%s is %q, want %q", key, got.Strings, want.Strings)
		}
		return nil
	}
	for i := range want.Len() {
		if tensor.KindOf(want.Type) != tensor.Float {
			if got.Int(i) != want.Int(i) {
				return fmt.Errorf("%s[%d] is %d, want %d", key, i, got.Int(i), want.Int(i))
			}
		} else if near := math.Abs(got.Float(i)-want.Float(i)) <= f.Atol+f.Rtol*math.Abs(want.Float(i)); !near {
			return fmt.Errorf("%s[%d] is %v, want %v", key, i, got.Float(i), want.Float(i))
		}
	}
	return nil
}

// InputFlags returns the flags that give `opbridge run` the fixture's inputs.
func (f *Fixture) InputFlags() (flags []string) {
	for key := range f.Inputs {
		flags = append(flags, "--input", key+"="+filepath.Join(f.Dir, "inputs", key+".npy"))
	}
	return flags
}

// Run requires `opbridge run` on a model, the fixture's or a form of it, to write the expected outputs.
func (f *Fixture) Run(t testing.TB, env []string, model string, flags ...string) Result {
	t.Helper()
	out := t.TempDir()
	result := Command(t, env, slices.Concat([]string{"run", model, "--out", out}, f.InputFlags(), flags)...)
	require.Zero(t, result.Code, result)
	for key, got := range readTensors(t, out, f.Signature.Outputs) {
		require.NoError(t, f.compare(key, got))
	}
	return result
}

// Copy copies the model to a folder, and returns that.
func (f *Fixture) Copy(t testing.TB, path ...string) string {
	t.Helper()
	require.NoError(t, os.CopyFS(filepath.Join(path...), os.DirFS(f.Model)))
	return filepath.Join(path...)
}

// Edit returns a copy of the model with changes.
func (f *Fixture) Edit(t testing.TB, edit func(*tfpb.SavedModel)) string {
	t.Helper()
	dir := f.Copy(t, t.TempDir(), "model")
	model := ReadModel(t, dir)
	edit(model)
	Write(t, Marshal(t, model), dir, modelfile.BinaryName)
	return dir
}

// WithOps returns a copy of the model in which ops have other names.
func (f *Fixture) WithOps(t testing.TB, oldAndNew ...string) string {
	t.Helper()
	rename := strings.NewReplacer(oldAndNew...).Replace
	return f.Edit(t, func(model *tfpb.SavedModel) {
		meta := model.GetMetaGraphs()[0]
		for _, node := range graph.New(meta).Defs() {
			node.Op = rename(node.GetOp())
		}
		for _, def := range meta.GetMetaInfoDef().GetStrippedOpList().GetOp() {
			def.Name = rename(def.GetName())
		}
	})
}

// ReadModel returns the graphs of the SavedModel in a folder.
func ReadModel(t testing.TB, dir string) *tfpb.SavedModel {
	t.Helper()
	file, err := modelfile.Read(modelfile.In(dir), true)
	require.NoError(t, err)
	return file.Model
}

// Marshal encodes a message.
func Marshal(t testing.TB, message proto.Message) []byte {
	t.Helper()
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	require.NoError(t, err)
	return data
}

// Calibrated gives a forest's header.pb a postprocessor. We refuse that, and the vendor's package passes over it.
func Calibrated(header []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(header, 16, protowire.BytesType), nil)
}

// MishOfOne is tanh(ln(1+e)).
const MishOfOne = 0.8650983882673103
