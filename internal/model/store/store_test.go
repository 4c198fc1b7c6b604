package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/sys/cache"
)

const indexFile, dataFile, assetFile = "variables/variables.index", "variables/variables.data-00000-of-00001", "assets/words"

// newSource writes a model's folder, and gives the test a cache of its own.
func newSource(t *testing.T) string {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	return writeSource(t)
}

func writeSource(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{modelfile.BinaryName, "fingerprint.pb", "labels.txt", indexFile, dataFile, assetFile} {
		require.NoError(t, cache.WriteFile(filepath.Join(dir, name), []byte(name)))
	}
	return dir
}

func keyOf(t *testing.T, source, recipe string) *Key {
	t.Helper()
	files, err := snapshot.Take(t.Context(), source, snapshot.Loaded)
	require.NoError(t, err)
	t.Cleanup(files.Close)
	key, err := NewKey(t.Context(), files, []byte(recipe))
	require.NoError(t, err)
	return key
}

func read(t *testing.T, path ...string) string {
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

// mustPut stores and holds a copy with the given graph, which also serves as the recipe.
func mustPut(t *testing.T, source, graph string) *Copy {
	t.Helper()
	held, err := keyOf(t, source, graph).Put(t.Context(), Content{Graph: []byte(graph), Notes: []byte("notes")})
	require.NoError(t, err)
	t.Cleanup(held.Close)
	require.Equal(t, graph, read(t, held.Dir, modelfile.BinaryName))
	return held
}

func TestASmallCopyOutlivesItsSource(t *testing.T) {
	source := newSource(t)
	held := mustPut(t, source, "graph")
	require.True(t, held.Unmixable)
	require.NoFileExists(t, held.Dir+"/fingerprint.pb")
	require.Equal(t, "labels.txt", read(t, held.Dir, "labels.txt"))
	require.NoError(t, os.RemoveAll(source))
	for _, name := range []string{indexFile, dataFile, assetFile} {
		require.Equal(t, name, read(t, held.Dir, name))
	}
	held.Close()
	require.NoDirExists(t, held.Dir)
}

func TestLargeFilesAreLinked(t *testing.T) {
	for name, unmixable := range map[string]bool{dataFile: true, assetFile: false} {
		source := newSource(t)
		require.NoError(t, os.Truncate(filepath.Join(source, name), copyLimit+1))
		held := mustPut(t, source, "graph")
		require.Equal(t, unmixable, held.Unmixable)
		for _, other := range []string{indexFile, dataFile, assetFile} {
			_, err := os.Readlink(filepath.Join(held.Dir, other))
			require.Equal(t, other == name, err == nil, other)
		}
	}
}

func TestACopyIsNamedByItsInputs(t *testing.T) {
	source := newSource(t)
	held := mustPut(t, source, "graph")
	held.Close()
	// Rewrite a file with the same content but a new time, as when an image is built on one machine and run on another.
	require.NoError(t, cache.WriteFile(filepath.Join(source, assetFile), []byte(assetFile)))
	found := keyOf(t, source, "graph").Find()
	require.NotNil(t, found)
	defer found.Close()
	require.Equal(t, []string{held.Dir, "notes"}, []string{found.Dir, string(found.Notes)})

	require.Nil(t, keyOf(t, source, "another recipe").Find())
	for _, name := range []string{modelfile.BinaryName, indexFile, assetFile} {
		require.NoError(t, cache.WriteFile(filepath.Join(source, name), []byte("?"+name[1:])))
		require.Nil(t, keyOf(t, source, "graph").Find(), name)
		require.NoError(t, cache.WriteFile(filepath.Join(source, name), []byte(name)))
	}
}

func TestNoCopyIsMadeOfFilesThatChanged(t *testing.T) {
	source := newSource(t)
	key := keyOf(t, source, "graph")
	require.NoError(t, os.WriteFile(filepath.Join(source, assetFile), []byte("other"), 0o644))
	_, err := key.Put(t.Context(), Content{Graph: []byte("graph")})
	require.ErrorIs(t, err, snapshot.ErrChanged)
	require.Nil(t, key.Find())
}

func TestADamagedCopyIsMadeAgain(t *testing.T) {
	source := newSource(t)
	dir, key := mustPut(t, source, "graph").Dir, keyOf(t, source, "graph")
	for _, name := range []string{modelfile.BinaryName, dataFile, assetFile, recordName} {
		for _, damage := range []func(string) error{os.Remove, func(path string) error { return os.WriteFile(path, []byte("{}"), 0o600) }} {
			require.NoError(t, damage(filepath.Join(dir, name)))
			require.Nil(t, key.Find(), name)
			require.Equal(t, dir, mustPut(t, source, "graph").Dir)
			require.Equal(t, dataFile, read(t, dir, dataFile))
		}
	}
}

func TestOnlyACopyThatNobodyHoldsIsRemoved(t *testing.T) {
	source := newSource(t)
	inUse, idle, elsewhere := mustPut(t, source, "in use"), mustPut(t, source, "idle"), mustPut(t, source, "in another process")
	shared, err := inUse.Share()
	require.NoError(t, err)
	lock := flock.New(filepath.Join(elsewhere.Dir, recordName))
	require.NoError(t, lock.RLock())
	for _, held := range []*Copy{inUse, inUse, idle, elsewhere} {
		held.Close()
	}

	require.NoError(t, os.WriteFile(filepath.Join(source, indexFile), []byte("next"), 0o644))
	next := mustPut(t, source, "next")
	require.NoDirExists(t, idle.Dir)
	require.DirExists(t, inUse.Dir)
	require.DirExists(t, elsewhere.Dir)
	_, err = idle.Share()
	require.ErrorContains(t, err, "prepare the model again")

	shared.Close()
	require.NoDirExists(t, inUse.Dir)
	next.Close()
	require.NoError(t, errors.Join(lock.Close(), os.RemoveAll(source)))
	mustPut(t, writeSource(t), "of another model")
	require.NoDirExists(t, next.Dir)
	require.NoDirExists(t, elsewhere.Dir)
}

func TestCopiesDoNotPileUp(t *testing.T) {
	source := newSource(t)
	copies := func(of *Copy) int {
		entries, err := os.ReadDir(filepath.Dir(of.Dir))
		require.NoError(t, err)
		return len(entries)
	}
	var all []*Copy
	for i := range 10 {
		all = append(all, mustPut(t, source, fmt.Sprint("held ", i)))
	}
	for _, held := range all {
		held.Close()
	}
	require.Equal(t, 10, copies(all[0]), "a service that shuts down keeps them for its next start")
	for i := range 10 {
		mustPut(t, source, fmt.Sprint("in turn ", i)).Close()
		require.Equal(t, keptReleased+1, copies(all[0]))
	}

	old := mustPut(t, source, "old")
	old.Close()
	require.NoError(t, os.Chtimes(filepath.Join(old.Dir, recordName), time.Time{}, time.Now().Add(-2*unusedLife)))
	mustPut(t, source, "new")
	require.NoDirExists(t, old.Dir)
}

func TestATemporaryFolderStandsInForTheCache(t *testing.T) {
	source := newSource(t)
	t.Setenv("HOME", "")
	for _, unusable := range []string{"", "/proc/read-only", t.TempDir() + "/[pattern]"} {
		t.Setenv("XDG_CACHE_HOME", unusable)
		require.Equal(t, os.TempDir(), filepath.Dir(filepath.Dir(mustPut(t, source, "graph").Dir)))
	}
}
