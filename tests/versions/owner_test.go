package versions

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// openUnder lists the process's descriptors of what lies under some folders.
func openUnder(t *testing.T, dirs ...string) (open []string) {
	links, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	for _, link := range links {
		target, _ := os.Readlink(link) // Glob's own is closed by now
		for _, dir := range dirs {
			if strings.HasPrefix(target, dir) {
				open = append(open, target)
			}
		}
	}
	return open
}

func TestLoadsAndClosesKeepNothing(t *testing.T) {
	home, root := t.TempDir(), t.TempDir()
	t.Setenv("XDG_CACHE_HOME", home)
	for i := range 40 {
		kind{rewritten: i%4 > 0}.write(t, 1+i%9, root, fmt.Sprint(i))
	}
	for i := range 40 {
		saved, err := savedmodel.Open(filepath.Join(root, fmt.Sprint(i)))
		require.NoError(t, err)
		if i%3 == 0 {
			require.NoError(t, errors.Join(saved.Prepare(t.Context(), quiet), saved.Prepare(t.Context(), quiet), saved.Close(), saved.Close()))
			continue
		}
		model, err := inference.LoadModel(t.Context(), saved, quietly)
		require.NoError(t, err)
		require.Len(t, openUnder(t, home, root), 1)
		require.NoError(t, model.Close())
	}
	require.Empty(t, openUnder(t, home, root))
	copies, err := filepath.Glob(home + "/opbridge/models/*")
	require.NoError(t, err)
	require.Len(t, copies, 3)
}

func TestADirLastsUntilClose(t *testing.T) {
	k := kind{rewritten: true}
	source := k.write(t, 1, t.TempDir())
	first, err := savedmodel.Prepare(t.Context(), source, quiet)
	require.NoError(t, err)
	firstDir := first.Dir

	k.write(t, 2, source)
	second, err := savedmodel.Prepare(t.Context(), source, quiet)
	require.NoError(t, errors.Join(err, first.Prepare(t.Context(), quiet)))
	require.Equal(t, second.Dir, first.Dir)
	for version, dir := range []string{firstDir, second.Dir} {
		got, err := viaBinding(dir)
		require.NoError(t, err)
		require.Equal(t, whole(version+1), got)
	}
	require.NoError(t, first.Close())
	require.NoDirExists(t, firstDir)

	// A loaded model has a hold of its own.
	model, err := inference.LoadModel(t.Context(), second, &inference.Options{SkipPrepare: true})
	require.NoError(t, errors.Join(err, os.RemoveAll(source), second.Close()))
	require.DirExists(t, second.Dir)
	require.NoError(t, model.Close())
	require.NoDirExists(t, second.Dir)
}

func TestAFailedPrepareLeavesAPreparedModelAlone(t *testing.T) {
	model, err := savedmodel.Prepare(t.Context(), kind{rewritten: true}.write(t, 1, t.TempDir()), quiet)
	require.NoError(t, err)
	defer model.Close()
	before := *model
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, model.Prepare(cancelled, quiet), context.Canceled)
	_, err = inference.LoadModel(cancelled, model, quietly)
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, model.Prepare(t.Context(), quiet, loader.WithMode(loader.Native), loader.WithLibraries("/absent.so")), abi.LibraryNotFound)
	require.Equal(t, before, *model)
	require.NotEqual(t, model.SourceDir, model.Dir)
}

func TestCallsKeepReadingTheAssetsThatWereLoaded(t *testing.T) {
	for name, w := range ways {
		s := newSite(t, kind{readsInCalls: true}, w)
		model, err := inference.Load(t.Context(), s.path(), quietly)
		require.NoError(t, errors.Join(err, w.swap(s, 2, rand.New(rand.NewPCG(1, 2)))))
		got, err := call(t.Context(), model)
		require.NoError(t, errors.Join(err, model.Close()))
		require.Equal(t, whole(1), got, name)
	}
}

func TestAModelThatRunsAsItIsNeedsNoWritableFolder(t *testing.T) {
	harness.Fresh(t, func() {
		plain, readsInCalls := kind{}.write(t, 1, t.TempDir()), kind{readsInCalls: true}.write(t, 1, t.TempDir())
		// Every folder is then as good as full.
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{}))
		for _, dir := range []string{plain, readsInCalls} {
			got, err := viaInference(t.Context(), dir)
			require.NoError(t, err)
			require.Equal(t, whole(1), got)
		}
	})
}

func TestWithoutAWritableFolderOnlyTheRescuedSignatureFails(t *testing.T) {
	harness.Fresh(t, func() {
		dir := harness.Load(t, "tf1_no_main_op").Edit(t, func(model *tfpb.SavedModel) {
			signatures := model.GetMetaGraphs()[0].GetSignatureDef()
			inputs := signatures["serving_default"].GetInputs()
			signatures["echo"] = &tfpb.SignatureDef{Inputs: inputs, Outputs: inputs}
		})
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{}))
		model, err := savedmodel.Prepare(t.Context(), dir, quiet)
		require.NoError(t, err)
		require.Equal(t, dir, model.Dir)
		require.Len(t, model.Report.Warnings, 1)
		require.Equal(t, abi.NeedsConversion, model.Report.Warnings[0].Code)
		require.Equal(t, []string{"serving_default"}, model.Report.Warnings[0].Signatures)

		_, err = savedmodel.Prepare(t.Context(), harness.Load(t, "no_signature").Model, quiet)
		require.ErrorIs(t, err, abi.NeedsConversion)
	})
}
