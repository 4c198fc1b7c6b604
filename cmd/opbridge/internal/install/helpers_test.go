package install

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/loadcheck"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// sandbox is an empty cache, and a folder that stands in for the real pip's index.
type sandbox struct {
	*Installer
	t     *testing.T
	index string
}

func newSandbox(t *testing.T) *sandbox {
	index := t.TempDir()
	for _, name := range []string{"OPBRIDGE_TF", "LD_LIBRARY_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"} {
		t.Setenv(name, "")
	}
	t.Setenv("XDG_CACHE_HOME", filepath.Join(t.TempDir(), "my cachée"))
	t.Setenv("PIP_NO_INDEX", "1")
	t.Setenv("PIP_FIND_LINKS", index)
	in, err := New(io.Discard)
	require.NoError(t, err)
	in.hasGPU = func() bool { return false }
	in.tryPackage = tryByName
	return &sandbox{in, t, index}
}

// onlyTheUsersPython spares a test the run of pip for each other Python, when a release is absent.
func onlyTheUsersPython(t *testing.T) {
	all := pythons
	pythons = all[:1]
	t.Cleanup(func() { pythons = all })
}

// tryByName stands in for a runtime: a library loads unless its name says otherwise.
func tryByName(_ context.Context, dir string) (outcome loadcheck.Outcome, err error) {
	if _, err := os.Stat(dir + "/unloadable.so"); err == nil {
		return loadcheck.Outcome{Refusals: []*abi.Warning{{Code: abi.MissingSymbols, Message: dir + "/unloadable.so does not link"}}}, nil
	}
	return loadcheck.Outcome{Loadable: 1}, nil
}

type files = map[string]string

// wheel writes NAME-VERSION-TAG.whl into the index. A member "a -> b" is a link.
func (s *sandbox) wheel(nameVersion, tag string, members files, metadata ...string) string {
	name, version, _ := strings.Cut(nameVersion, "-")
	path := filepath.Join(s.index, nameVersion+"-"+tag+".whl")
	file, err := os.Create(path)
	require.NoError(s.t, err)
	archive := zip.NewWriter(file)
	add := func(name, content string) {
		header := &zip.FileHeader{Name: name}
		if link, target, ok := strings.Cut(name, " -> "); ok {
			header.Name, content = link, target
			header.SetMode(fs.ModeSymlink | 0o777)
		}
		w, err := archive.CreateHeader(header)
		require.NoError(s.t, err)
		_, err = io.WriteString(w, content)
		require.NoError(s.t, err)
	}
	for name, content := range members {
		add(name, content)
	}
	add(nameVersion+".dist-info/WHEEL", "Wheel-Version: 1.0\n")
	add(nameVersion+".dist-info/METADATA",
		fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n%s\n", name, version, strings.Join(metadata, "\n")))
	require.NoError(s.t, archive.Close())
	require.NoError(s.t, file.Close())
	return path
}

// tf215 is a runtime with no library behind it, since installing calls none.
var tf215 = &capi.TensorFlow{Version: "2.15.0"}

const anyPython = "py3-none-any"

var platform = map[string]string{"amd64": "linux_x86_64", "arm64": "linux_aarch64"}[runtime.GOARCH]

// library compiles C source, and returns the shared object's bytes.
func library(t *testing.T, source string, flags ...string) string {
	path := filepath.Join(t.TempDir(), "library.so")
	cmd := exec.Command("cc", append([]string{"-shared", "-fPIC", "-o", path, "-x", "c", "-", "-x", "none"}, flags...)...)
	cmd.Stdin = strings.NewReader(source)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

const opSource = "void TF_RegisterOpDefinition(void); void TF_InitKernel(void) { TF_RegisterOpDefinition(); }"

func tensorFlowFiles(t *testing.T) files {
	stub := library(t, "")
	return files{
		"tensorflow/" + locate.WheelLibrary: stub, "tensorflow/" + locate.Framework: stub,
		"tensorflow/include/tensorflow/c/c_api.h": "", "tensorflow/__init__.py": "", "tensorflow/python/_pywrap.so": stub,
	}
}

// tree lists the files and links under dir, apart from the lock.
func tree(t *testing.T, dir string) []string {
	var names []string
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != ".lock" {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func request(t *testing.T, text string) Request {
	r, err := ParseRequest(text)
	require.NoError(t, err)
	return r
}
