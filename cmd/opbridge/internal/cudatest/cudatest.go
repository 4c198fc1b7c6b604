// Package cudatest compiles small libraries that open each other as TensorFlow's and NVIDIA's do,
// so that glibc itself can judge a runtime's layout.
package cudatest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

// These are short forms of the RUNPATH of libtensorflow_framework in each release.
const (
	Runpath219 = "$ORIGIN/:" + Runpath220
	Runpath220 = "$ORIGIN/../nvidia/cusolver/lib:" + Runpath221
	Runpath221 = "$ORIGIN/../nvidia/cuda_runtime/lib:$ORIGIN/../nvidia/cublas/lib:$ORIGIN/../nvidia/cudnn/lib:" +
		"$ORIGIN/../nvidia/cufft/lib:$ORIGIN/../nvidia/cusparse/lib"
)

// Both return glibc's complaint, or null.
const (
	frameworkSource = `#include <dlfcn.h>
		const char *open_library(const char *name) {
			void *library = dlopen(name, RTLD_NOW);
			if (!library) return dlerror();
			const char *(*use)(void) = dlsym(library, "use");
			return use ? use() : 0;
		}`
	opensCompiler = `#include <dlfcn.h>
		const char *use(void) { return dlopen("libnvrtc.so.12", RTLD_NOW) ? 0 : dlerror(); }`
)

const programSource = `#include <dlfcn.h>
	#include <stdio.h>
	int main(int count, char **args) {
		void *framework = dlopen(args[1], RTLD_NOW);
		const char *(*open_library)(const char *) = dlsym(framework, "open_library");
		const char *complaint = framework ? open_library(args[2]) : "no framework";
		return complaint && fputs(complaint, stdout) >= 0;
	}`

func compile(t *testing.T, path, source string, flags ...string) string {
	cmd := exec.Command("cc", append([]string{"-o", path, "-x", "c", "-", "-x", "none", "-Wl,--no-as-needed"}, append(flags, "-ldl")...)...)
	cmd.Stdin = strings.NewReader(source)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return path
}

// Library returns the bytes of a library that has a RUNPATH, and that needs other libraries by name.
func Library(t *testing.T, source, runpath string, needed ...string) string {
	dir := t.TempDir()
	flags := []string{"-shared", "-fPIC", "-Wl,--enable-new-dtags,-rpath," + runpath}
	for _, name := range needed {
		flags = append(flags, compile(t, filepath.Join(dir, name), "", "-shared", "-Wl,-soname,"+name))
	}
	content, err := os.ReadFile(compile(t, filepath.Join(dir, "library.so"), source, flags...))
	require.NoError(t, err)
	return string(content)
}

// Framework returns a stand-in for libtensorflow_framework, through which [Opener] opens libraries.
func Framework(t *testing.T, runpath string) string { return Library(t, frameworkSource, runpath) }

// NVIDIA returns stand-ins for NVIDIA's libraries, by their paths in a prefix. Each searches only its own folder.
// cuSOLVER links to a library of another package, and cuBLASLt opens one when it is used.
func NVIDIA(t *testing.T) map[string]string {
	plain := Library(t, "", "$ORIGIN")
	return map[string]string{
		"nvidia/cublas/lib/libcublas.so.12":       plain,
		"nvidia/cublas/lib/libcublasLt.so.12":     Library(t, opensCompiler, "$ORIGIN"),
		"nvidia/cuda_nvrtc/lib/libnvrtc.so.12":    plain,
		"nvidia/cuda_runtime/lib/libcudart.so.12": plain,
		"nvidia/cudnn/lib/libcudnn.so.9":          plain,
		"nvidia/cudnn/lib/libcudnn_ops.so.9":      plain,
		"nvidia/cufft/lib/libcufft.so.11":         plain,
		"nvidia/cusolver/lib/libcusolver.so.11":   Library(t, "", "$ORIGIN", "libnvJitLink.so.12"),
		"nvidia/cusparse/lib/libcusparse.so.12":   plain,
		"nvidia/nvjitlink/lib/libnvJitLink.so.12": plain,
	}
}

// Opener returns a function that has the [Framework] in a prefix open a library by name and use it, in a new process.
func Opener(t *testing.T) func(prefix, name string) error {
	program := compile(t, filepath.Join(t.TempDir(), "open"), programSource)
	return func(prefix, name string) error {
		cmd := exec.Command(program, filepath.Join(prefix, "lib", locate.Framework), name)
		cmd.Env = []string{}
		complaint, err := cmd.Output()
		if len(complaint) > 0 {
			return errors.New(string(complaint))
		}
		return err
	}
}

// Write puts files into a folder.
func Write(t *testing.T, dir string, files map[string]string) {
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}
