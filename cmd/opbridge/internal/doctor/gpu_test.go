package doctor

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/cudatest"
	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/install"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/loader"
)

type files = map[string]string

// oldRuntime lays out a GPU build as earlier releases of opbridge did, with links to NVIDIA's libraries only in lib.
func oldRuntime(t *testing.T) (prefix string) {
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	t.Setenv("PIP_NO_INDEX", "1")
	prefix = filepath.Join(cache, "opbridge/runtimes/tensorflow-2.21.0rc1-cuda")
	nvidia := cudatest.NVIDIA(t)
	cudatest.Write(t, prefix, nvidia)
	cudatest.Write(t, prefix, files{
		"lib/" + locate.WheelLibrary:                  "",
		"lib/" + locate.Framework:                     cudatest.Framework(t, cudatest.Runpath221),
		"tensorflow-2.21.0rc1.dist-info/METADATA":     "",
		"include/third_party/gpus/cuda/cuda_config.h": `#define TF_CUBLAS_VERSION "12"` + "\n" + `#define TF_CUSOLVER_VERSION "11"`,
	})
	for library := range nvidia {
		require.NoError(t, os.Symlink("../"+library, filepath.Join(prefix, "lib", path.Base(library))))
	}
	return prefix
}

// examiner returns a function that gives the problems of the GPU build in a prefix.
func examiner(t *testing.T, prefix string) func() []Problem {
	open := cudatest.Opener(t)
	return func() []Problem {
		failed := tryCUDA(prefix, prefix+"/include", func(name string) error { return open(prefix, name) })
		return gpuProblems(&Findings{Report: &loader.Report{}, GPUBuild: true}, prefix, failed)
	}
}

// follow runs the installation that a remedy names.
func follow(t *testing.T, remedy string) {
	command := regexp.MustCompile("`opbridge install (\\S+) --gpu`").FindStringSubmatch(remedy)
	require.NotNil(t, command, remedy)
	request, err := install.ParseRequest(command[1])
	require.NoError(t, err)
	request.GPU = true
	installer, err := install.New(io.Discard)
	require.NoError(t, err)
	_, err = installer.Runtime(t.Context(), request, false)
	require.NoError(t, err)
}

func TestLibrariesThatGlibcCannotFindAreReportedAndTheRemedyWorks(t *testing.T) {
	prefix := oldRuntime(t)
	examine := examiner(t, prefix)
	problems := examine()
	require.Len(t, problems, 1)
	require.Contains(t, problems[0].Message, "libcusolver.so.11, libnvJitLink.so.12, libnvrtc.so.12, so it runs on the CPU")
	follow(t, problems[0].Remedy)
	require.Empty(t, examine())

	cudatest.Write(t, prefix, files{"include/third_party/gpus/cuda/cuda_config.h": `#define TF_CUDNN_VERSION "7"`})
	require.Contains(t, examine()[0].Message, "cannot open libcudnn.so.7,", "another version will not do")
}

func TestALibraryThatIsFoundButCannotLoadIsReported(t *testing.T) {
	prefix := oldRuntime(t)
	cudatest.Write(t, prefix, files{"lib/" + locate.Framework: cudatest.Framework(t, cudatest.Runpath219)})
	examine := examiner(t, prefix)
	require.Empty(t, examine())

	cudatest.Write(t, prefix, files{"nvidia/cudnn/lib/libcudnn_ops.so.9": cudatest.Library(t, "", "$ORIGIN", "libabsent.so.1")})
	problem := examine()[0]
	require.Contains(t, problem.Message, "cannot open libcudnn_ops.so.9, so some ops may fail on a GPU (libabsent.so.1: ")
	require.Equal(t, "Install the system's package that has libabsent.so.1.", problem.Remedy)

	require.NoError(t, os.Truncate(prefix+"/nvidia/cufft/lib/libcufft.so.11", 1000))
	problem = examine()[0]
	require.Regexp(t, "cannot open libcufft.so.11, so it runs on the CPU .*truncated", problem.Message)
	require.Contains(t, problem.Remedy, "repairs this installation")
}

func TestTheRemedySuitsWhereTheRuntimeIs(t *testing.T) {
	require.Contains(t, repairStep("/app/"+locate.BundleName, "2.21.0"), "`opbridge bundle` again")
	t.Setenv("OPBRIDGE_TF", "/venv")
	require.Regexp(t, "run `opbridge install tensorflow==2.21.0 --gpu` and .*OPBRIDGE_TF", repairStep("/venv", "2.21.0"))
}

func TestGPUProblems(t *testing.T) {
	driver, cudnn := unopened{name: driverLibrary, essential: true}, unopened{name: "libcudnn.so.9", essential: true}
	for _, c := range []struct {
		findings Findings
		failed   []unopened
		want     []string
	}{
		{Findings{}, nil, nil},
		{Findings{GPUBuild: true, GPUPresent: true}, nil, nil},
		{Findings{GPUBuild: true}, []unopened{driver}, nil},
		{Findings{GPUPresent: true}, nil, []string{"CPU-only build"}},
		{Findings{GPUBuild: true, GPUPresent: true}, []unopened{driver, cudnn}, []string{"cannot open libcudnn.so.9,", "driver library"}},
	} {
		c.findings.Report = &loader.Report{}
		problems := gpuProblems(&c.findings, t.TempDir(), c.failed)
		require.Len(t, problems, len(c.want))
		for i, want := range c.want {
			require.Contains(t, problems[i].Message, want)
		}
	}
}
