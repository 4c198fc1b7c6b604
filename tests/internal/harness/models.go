package harness

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// WriteModel writes a SavedModel, in the language of package graphtest, and returns its folder.
func WriteModel(t *testing.T, text string, dir ...string) string {
	t.Helper()
	if dir == nil {
		dir = []string{t.TempDir()}
	}
	model := &tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{graphtest.Parse(t, text)}}
	return filepath.Dir(Write(t, Marshal(t, model), append(dir, modelfile.BinaryName)...))
}

// UnaryModel returns a model that applies an op to its input, in a function that has some attributes.
func UnaryModel(op, output, attrs string) string {
	return graphtest.Serve + graphtest.Call("y", "f", "x") + "func f(a) n:" + output + ":0 " + attrs + "; n = " + op + "(a) T=float32; end;"
}

// MustPrepare prepares a model with the built library on the path.
func MustPrepare(t *testing.T, path string, opts ...loader.Option) *savedmodel.Model {
	t.Helper()
	model, err := savedmodel.Prepare(t.Context(), path, append(opts, WithOurs(t))...)
	require.NoError(t, err)
	return model
}

// MustConvert returns the folder of a converted copy.
func MustConvert(t *testing.T, model string, opts ...savedmodel.ConvertOption) string {
	t.Helper()
	done, err := savedmodel.Convert(t.Context(), model, t.TempDir()+"/converted", opts...)
	require.NoError(t, err)
	return done.Dir
}

// Optimized returns the fixture with an optimised copy of its model.
func Optimized(t *testing.T, fixture *Fixture) (*Fixture, *savedmodel.Optimization) {
	done, err := savedmodel.Optimize(t.Context(), fixture.Model, filepath.Join(t.TempDir(), "fast"))
	require.NoError(t, err)
	fast := *fixture
	fast.Model = done.Dir
	return &fast, done
}

// FilesIn returns the content of every file under a folder.
func FilesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		files[name] = ""
		if err == nil && entry.Type().IsRegular() {
			files[name] = string(Read(t, dir, name))
		}
		return err
	}))
	return files
}

// NPYOf writes a JSON array as a .npy file, and returns its path.
func NPYOf(t *testing.T, dtype tfpb.DataType, text string) string {
	value, err := tensorfile.Decode([]byte(text), dtype)
	require.NoError(t, err)
	file, err := tensorfile.EncodeNPY(value)
	require.NoError(t, err)
	return Write(t, file, t.TempDir(), "a=b.npy")
}
