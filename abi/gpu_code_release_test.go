//go:build release

package abi

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// oneGPU is as much of NVIDIA's driver as -arch=native asks, for a GPU of sm_86.
const oneGPU = `
	int cuInit(unsigned flags) { return 0; }
	int cuGetErrorName(int error, const char **name) { *name = ""; return 0; }
	int cuDeviceGetCount(int *count) { *count = 1; return 0; }
	int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
	int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = attribute == 75 ? 8 : 6; return 0; }`

const oneKernel = `
	__attribute__((section(".opbridge"), used)) static const char manifest[] = "format=1";
	__global__ void set(int *value) { *value = 1; }`

func TestTheManifestIsTrueOfWhatNVCCBuilds(t *testing.T) {
	toolkit, err := exec.Command("../scripts/tool.sh", "cuda-nvcc=12.9.86", "cuda-cudart-static=12.9").Output()
	require.NoError(t, err)
	nvcc, dir := filepath.Join(strings.TrimSpace(string(toolkit)), "bin/nvcc"), t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/libcuda.so.1", compile(t, oneGPU), 0o700))
	require.NoError(t, os.WriteFile(dir+"/kernel.cu", []byte(oneKernel), 0o600))
	t.Setenv("LD_LIBRARY_PATH", dir)

	for flags, want := range map[string]Manifest{
		"-arch=native":                                 {GPUArchitectures: []int{86}},
		"--gpu-architecture sm_80":                     {GPUArchitectures: []int{80}, PTX: true},
		"-arch=compute_80 -code=sm_86":                 {GPUArchitectures: []int{86}},
		"-gencode arch=compute_90a,code=compute_90a":   {GPUArchitectures: []int{90}},
		"-gencode arch=compute_100f,code=compute_100f": {GPUArchitectures: []int{100}},
	} {
		cmd := exec.Command(nvcc, strings.Fields("-ccbin c++ -shared -Xcompiler=-fPIC kernel.cu -o kernel.so "+flags)...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		lib, err := Open(dir + "/kernel.so")
		require.NoError(t, err, flags)
		require.Equal(t, want, *lib.Manifest, flags)
	}
}
