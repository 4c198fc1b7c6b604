package install

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

func TestTheRuntimeFitsThePackagesAndTheRequest(t *testing.T) {
	ops := []string{"IO>AudioResample", "Scann>ScannSearch"}
	for text, want := range map[string]string{
		"tensorflow": "==2.16.1", "tensorflow<2.16": "==2.15.0", "tensorflow==2.15.1": "==2.15.1", "tensorflow~=2.15.1": "~=2.15.1,==2.15.*",
	} {
		r, err := fitPackages(request(t, text), ops, plan.Span{})
		require.NoError(t, err)
		require.Equal(t, Request{Package: "tensorflow", Specifier: want}, r)
	}
	r, err := fitPackages(request(t, "tensorflow"), []string{"TFRA>DynamicPartition"}, plan.Span{})
	require.NoError(t, err)
	needsCUDA := runtime.GOARCH == "amd64"
	require.Equal(t, Request{Package: "tensorflow", Specifier: "==2.16.2", GPU: needsCUDA, SystemCUDA: needsCUDA}, r)

	_, err = fitPackages(request(t, "tensorflow>=2.17"), ops, plan.Span{})
	require.ErrorContains(t, err, "tensorflow-io is for 2.8, 2.9, 2.10, 2.11, 2.12, 2.13, 2.14, 2.15, 2.16\n")
	_, err = fitPackages(request(t, "tf-nightly"), ops, plan.Span{})
	require.ErrorContains(t, err, "only for releases")
}

func TestAGPUBuildIsReplacedOnlyByAnother(t *testing.T) {
	bare, withCUDA := t.TempDir(), t.TempDir()
	require.NoError(t, os.Mkdir(withCUDA+"/nvidia", 0o755))
	for _, test := range []struct {
		prefix             string
		hasGPU, systemCUDA bool
	}{{bare, false, true}, {bare, true, false}, {withCUDA, false, false}} {
		r, err := keepGPU(request(t, "tensorflow"), test.prefix+"/lib/"+locate.CLibrary, test.hasGPU)
		require.NoError(t, err)
		require.Equal(t, Request{Package: "tensorflow", GPU: true, SystemCUDA: test.systemCUDA}, r)
	}
	for _, text := range []string{"tensorflow-cpu", "./tensorflow_cpu-2.15.0-py3-none-any.whl"} {
		_, err := keepGPU(request(t, text), bare+"/lib/"+locate.CLibrary, false)
		require.ErrorContains(t, err, "would take the place of the GPU build")
	}
	r, err := keepGPU(request(t, "tensorflow"), "", true)
	require.NoError(t, err)
	require.False(t, r.GPU)
}

func TestUninstallingARuntimeTakesThePackagesOfItsBuild(t *testing.T) {
	s := newSandbox(t)
	ops := s.wheel("ops-1.0", anyPython, files{"ops.so": library(t, opSource)})
	var builds []locate.Build
	for _, name := range []string{"tensorflow_cpu", "tensorflow"} {
		members := tensorFlowFiles(t)
		members["tensorflow/"+locate.Framework] = library(t, "int "+name+";")
		dir := s.runtime(s.wheel(name+"-2.15.0", anyPython, members), false).Dir
		builds = append(builds, locate.Build{Version: "2.15.0", Library: dir + "/lib/" + locate.CLibrary})
		require.Empty(t, builds[len(builds)-1].Packages(false), "builds do not share packages")
		_, err := s.installPackage(t.Context(), request(t, ops), builds[len(builds)-1], false)
		require.NoError(t, err)
	}
	uninstall := func(text string) (Removal, error) {
		return s.Uninstall(t.Context(), []Request{request(t, text)}, false, func() (locate.Build, error) { return builds[0], nil })
	}
	_, err := uninstall("tensorflow==2.15.0")
	require.ErrorContains(t, err, "matches tensorflow-2.15.0, tensorflow-cpu-2.15.0")

	removal, err := uninstall("tensorflow-2.15.0")
	require.NoError(t, err)
	require.Len(t, removal.Removed, 2)
	require.Contains(t, removal.Notes[0], "no default")
	require.Len(t, builds[0].Packages(false), 1)

	_, err = uninstall("ops")
	require.NoError(t, err)
	require.Empty(t, s.List().Packages)
	require.Len(t, s.List().Runtimes, 1)
}
