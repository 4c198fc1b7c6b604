package versions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// site is a folder with the versions 1 and 2 of a model, and "model", which is one of them.
type site struct {
	root  string
	files map[int]map[string][]byte
}

func (s site) path() string { return s.root + "/model" }

// way is how a deployment puts the other version in place. It starts with version 1 there.
type way struct {
	start func(root string) error
	swap  func(s site, to int, random *rand.Rand) error
}

var ways = map[string]way{
	"link": {
		func(root string) error { return os.Symlink("1", root+"/model") },
		func(s site, to int, _ *rand.Rand) error {
			return errors.Join(os.Symlink(fmt.Sprint(to), s.root+"/next"), os.Rename(s.root+"/next", s.path()))
		},
	},
	"rename": {
		func(root string) error { return os.Rename(root+"/1", root+"/model") },
		func(s site, to int, _ *rand.Rand) error {
			return errors.Join(os.Rename(s.path(), fmt.Sprint(s.root, "/", 3-to)), os.Rename(fmt.Sprint(s.root, "/", to), s.path()))
		},
	},
	"overwrite": {
		func(root string) error { return os.Rename(root+"/1", root+"/model") },
		func(s site, to int, random *rand.Rand) (err error) {
			for _, i := range random.Perm(len(fileNames)) {
				// Without truncating, no size ever gives it away.
				file, openErr := os.OpenFile(filepath.Join(s.path(), fileNames[i]), os.O_WRONLY, 0)
				_, writeErr := file.Write(s.files[to][fileNames[i]])
				err = errors.Join(err, openErr, writeErr, file.Close())
				time.Sleep(time.Duration(random.IntN(1000)) * time.Microsecond)
			}
			return err
		},
	},
}

var fileNames = []string{"saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001", "assets/number.txt"}

func newSite(t *testing.T, k kind, w way) site {
	s := site{t.TempDir(), map[int]map[string][]byte{1: {}, 2: {}}}
	for version, files := range s.files {
		dir := k.write(t, version, s.root, fmt.Sprint(version))
		for _, name := range fileNames {
			files[name] = harness.Read(t, dir, name)
		}
	}
	require.NoError(t, w.start(s.root))
	return s
}

// operation returns the versions of the parts that it ended up with.
type operation func(t *testing.T, path string) (answer, error)

func exported(export func(ctx context.Context, path, out string) error) operation {
	return func(t *testing.T, path string) (answer, error) {
		out := t.TempDir() + "/out"
		if err := export(t.Context(), path, out); err != nil {
			require.NoDirExists(t, out)
			return answer{}, err
		}
		got, err := viaInference(t.Context(), out)
		require.NoError(t, err, "what was written must load")
		return got, nil
	}
}

var operations = map[string]operation{
	"Load": func(t *testing.T, path string) (answer, error) { return viaInference(t.Context(), path) },
	"Prepare": func(t *testing.T, path string) (answer, error) {
		model, err := savedmodel.Prepare(t.Context(), path, quiet)
		if err != nil {
			return answer{}, err
		}
		defer model.Close()
		got, err := viaBinding(model.Dir)
		if model.Dir == model.SourceDir && err == nil {
			err = model.Verify() // a copy needs no such check
		}
		return got, err
	},
	"convert": exported(func(ctx context.Context, path, out string) error {
		_, err := savedmodel.Convert(ctx, path, out)
		return err
	}),
	"optimize": exported(func(ctx context.Context, path, out string) error {
		_, err := savedmodel.Optimize(ctx, path, out)
		return err
	}),
}

// whileSwapping repeats an operation while the versions take turns, at seeded moments.
func whileSwapping(t *testing.T, k kind, w way, op operation, times int, longPause time.Duration) {
	s := newSite(t, k, w)
	var swapping sync.Mutex
	var swaps, stalls int
	var swapErr error
	ctx, stop := context.WithCancel(t.Context())
	var swapper sync.WaitGroup
	defer swapper.Wait()
	defer stop()
	swapper.Go(func() {
		random := rand.New(rand.NewPCG(2015, 1109))
		for to := 2; ctx.Err() == nil; to = 3 - to {
			swapping.Lock()
			start := time.Now()
			swapErr, swaps = errors.Join(swapErr, w.swap(s, to, random)), swaps+1
			// A folder that is left half replaced is, to any reader, a version of its own.
			if time.Since(start) > snapshot.Settle {
				stalls++
			}
			swapping.Unlock()
			// Bursts swap a version away and back within one operation, and pauses let some operations succeed.
			pause := []time.Duration{time.Millisecond, 10 * time.Millisecond, longPause}[random.IntN(3)]
			time.Sleep(time.Duration(random.Int64N(int64(pause))))
		}
	})
	counts := func() (int, int) {
		swapping.Lock()
		defer swapping.Unlock()
		require.NoError(t, swapErr)
		return swaps, stalls
	}
	for overlapped := 0; overlapped < times; {
		swapsBefore, stallsBefore := counts()
		got, err := op(t, s.path())
		swapsAfter, stallsAfter := counts()
		if stallsAfter == stallsBefore {
			require.True(t, err != nil || got.isWhole(), "a mixture of the versions %v", got)
		}
		overlapped += min(1, swapsAfter-swapsBefore)
	}
	stop()
	swapper.Wait()
	got, err := op(t, s.path())
	require.NoError(t, err, "once the files are left alone")
	require.True(t, got.isWhole(), got)
}

func TestNoOperationSeesAMixture(t *testing.T) {
	t.Parallel()
	times := 8
	if testing.Short() {
		times = 2
	}
	for wayName, w := range ways {
		for name, op := range operations {
			for _, k := range []kind{{}, {rewritten: true}} {
				t.Run(fmt.Sprint(name, "/", wayName, "/rewritten=", k.rewritten), func(t *testing.T) {
					t.Parallel()
					whileSwapping(t, k, w, op, times, 3*snapshot.Settle)
				})
			}
		}
	}
}

// This is what the manual promises of the time between Prepare and a binding's own load.
func TestWhatABindingLoadsAfterASwap(t *testing.T) {
	const prepared, nextButNoticed, fails = "the prepared version", "the next version, and Verify says so", "an error"
	for _, test := range []struct {
		kind
		way, want string
	}{
		{kind{}, "link", prepared}, {kind{}, "rename", nextButNoticed}, {kind{}, "overwrite", nextButNoticed},
		{kind{rewritten: true}, "link", prepared}, {kind{rewritten: true}, "rename", prepared}, {kind{rewritten: true}, "overwrite", prepared},
		{kind{rewritten: true, large: true}, "link", prepared},
		{kind{rewritten: true, large: true}, "rename", fails}, {kind{rewritten: true, large: true}, "overwrite", fails},
	} {
		t.Run(fmt.Sprintf("%+v/%s", test.kind, test.way), func(t *testing.T) {
			s := newSite(t, test.kind, ways[test.way])
			model, err := savedmodel.Prepare(t.Context(), s.path(), quiet)
			require.NoError(t, err)
			defer model.Close()
			require.NoError(t, ways[test.way].swap(s, 2, rand.New(rand.NewPCG(1, 2))))
			got, err := viaBinding(model.Dir)
			switch test.want {
			case prepared:
				require.NoError(t, errors.Join(err, model.Verify()))
				require.Equal(t, whole(1), got)
			case nextButNoticed:
				require.ErrorIs(t, model.Verify(), savedmodel.ErrChanged)
			case fails:
				require.ErrorContains(t, err, "hecksum")
			}
		})
	}
}

func TestAModelIsTheVersionThatWasOpenedWhileThatLasts(t *testing.T) {
	for name, want := range map[string]int{"link": 1, "rename": 2, "overwrite": 2} {
		s := newSite(t, kind{rewritten: true, ownKey: true}, ways[name])
		model, err := savedmodel.Open(s.path())
		require.NoError(t, err)
		require.NoError(t, ways[name].swap(s, 2, rand.New(rand.NewPCG(1, 2))))
		require.NoError(t, model.Prepare(t.Context(), quiet))
		got, err := viaBinding(model.Dir)
		require.NoError(t, errors.Join(err, model.Close()))
		require.Equal(t, whole(want), got, name)

		require.NoError(t, os.RemoveAll(s.root))
		require.ErrorIs(t, model.Prepare(t.Context(), quiet), fs.ErrNotExist)
	}
}
