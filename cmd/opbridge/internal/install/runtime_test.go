package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

func (s *sandbox) runtime(text string, keepDefault bool) Result {
	result, err := s.Runtime(s.t.Context(), request(s.t, text), keepDefault)
	require.NoError(s.t, err)
	return result
}

func TestAWheelBecomesAPrefix(t *testing.T) {
	s := newSandbox(t)
	s.wheel("tensorflow_cpu-2.19.1", anyPython, tensorFlowFiles(t), "Requires-Dist: absent")
	wheel := s.wheel("tensorflow_cpu-2.15.0", anyPython, tensorFlowFiles(t))
	result := s.runtime("tensorflow==2.15.0", false)
	require.Equal(t, s.cache+"/runtimes/tensorflow-cpu-2.15.0", result.Dir)
	require.True(t, result.Default)
	require.Equal(t, []string{
		"include/tensorflow/c/c_api.h", "lib/libtensorflow.so", "lib/libtensorflow.so.2", "lib/libtensorflow_cc.so.2",
		"lib/libtensorflow_framework.so", "lib/libtensorflow_framework.so.2", "tensorflow_cpu-2.15.0.dist-info/METADATA",
	}, tree(t, result.Dir))
	found, err := locate.Runtimes()
	require.NoError(t, err)
	require.Contains(t, found, locate.Installation{
		Library: result.Dir + "/lib/libtensorflow.so.2", Include: result.Dir + "/include", Source: "opbridge's cache",
	})

	newest := s.runtime("tensorflow", false)
	require.Equal(t, "2.19.1", newest.Version)
	require.True(t, newest.Default)

	require.NoError(t, os.Remove(wheel))
	require.False(t, s.runtime("tensorflow==2.15.0", true).Default, "needs no index, and keeps the default")
	require.True(t, s.runtime("tensorflow==2.15.0", false).Default)
}

func TestAnExistingTensorFlowIsNotShadowedSilently(t *testing.T) {
	s := newSandbox(t)
	wheel := s.wheel("tensorflow_cpu-2.15.0", anyPython, tensorFlowFiles(t))
	own := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(own, "libtensorflow.so.2"), nil, 0o644))

	t.Setenv("CONDA_PREFIX", own)
	require.False(t, s.runtime(wheel, true).Default)
	t.Setenv("LD_LIBRARY_PATH", own)
	notes := s.runtime(wheel, false).Notes
	require.Len(t, notes, 1)
	require.Contains(t, notes[0], own+"/libtensorflow.so.2, from LD_LIBRARY_PATH, still comes first")
}

func TestACPUBuildOnAGPUMachineIsPointedOut(t *testing.T) {
	s := newSandbox(t)
	s.hasGPU = func() bool { return true }
	wheel := s.wheel("tensorflow_cpu-2.15.0", anyPython, tensorFlowFiles(t))
	require.Contains(t, s.runtime(wheel, false).Notes, "this machine has an NVIDIA GPU, but tensorflow-cpu "+
		"is a CPU-only build; to use the GPU, run `opbridge install tensorflow --gpu`")
}

func TestTheGPUBuildBringsTheLibrariesThatItNames(t *testing.T) {
	s := newSandbox(t)
	s.wheel("tensorflow-2.15.0", anyPython, tensorFlowFiles(t), "Requires-Dist: numpy",
		`Requires-Dist: nvidia-cudnn-cu12 (==8.9) ; extra == 'and-cuda'`,
		`Requires-Dist: nvidia-cuda-nvcc-cu12<13.0,>=12.5; extra == "and-cuda"`,
		`Requires-Dist: tensorrt==8.6; extra == "and-cuda"`)
	s.wheel("nvidia_cudnn_cu12-8.9", anyPython, files{"nvidia/cudnn/lib/libcudnn.so.8": "8", "nvidia/__init__.py": ""})
	s.wheel("nvidia_cudnn_cu12-9.0", anyPython, files{"nvidia/cudnn/lib/libcudnn.so.9": "9"})
	s.wheel("nvidia_cuda_nvcc_cu12-12.6", anyPython, files{"nvidia/cuda_nvcc/bin/ptxas": "", "nvidia/__init__.py": ""})

	result := s.runtime("tensorflow[and-cuda]==2.15.0", false)
	require.Equal(t, []string{"cuda_nvcc/bin/ptxas", "cudnn/lib/libcudnn.so.8"}, tree(t, result.Dir+"/nvidia"))

	bare, err := s.Runtime(t.Context(), Request{Package: "tensorflow", GPU: true, SystemCUDA: true}, false)
	require.NoError(t, err)
	require.Equal(t, "tensorflow", bare.Package)
	require.NoDirExists(t, bare.Dir+"/nvidia")
}

func TestUnusableRuntimesAreRefused(t *testing.T) {
	if testing.Short() {
		onlyTheUsersPython(t)
	}
	s := newSandbox(t)
	foreign := tensorFlowFiles(t)
	foreign["tensorflow/"+locate.Framework] = otherArchitecture(foreign["tensorflow/"+locate.Framework])
	s.wheel("tensorflow-2.16.1", anyPython, tensorFlowFiles(t), `Requires-Dist: nvidia-absent; extra == "and-cuda"`)
	old := s.wheel("tensorflow-2.9.0", anyPython, files{"tensorflow/" + locate.Framework: ""})
	for text, cause := range map[string]string{
		"tensorflow==2.8.0":            "only from 2.12 on",
		old:                            "only from 2.12 on",
		"tensorflow-cpu[and-cuda]":     "no GPU support",
		"tensorflow[and-cuda]==2.16.1": "could not download nvidia-absent",
		s.wheel("tensorflow-2.20.0", anyPython, foreign): "another architecture",
	} {
		_, err := s.Runtime(t.Context(), request(t, text), false)
		require.ErrorContains(t, err, cause, text)
	}
	require.Empty(t, tree(t, s.cache))
}

// otherArchitecture rewrites the ELF header's machine.
func otherArchitecture(library string) string { return library[:18] + "\xf3\x00" + library[20:] }
