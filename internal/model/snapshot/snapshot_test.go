package snapshot

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func write(t *testing.T, content string, path ...string) {
	file := filepath.Join(path...)
	require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)))
}

func repoint(t *testing.T, link, target string) {
	require.NoError(t, errors.Join(os.Symlink(target, link+".new"), os.Rename(link+".new", link)))
}

// deployment writes the versions 1 and 2, a link to the first, and a vocabulary that both reach through another link.
func deployment(t *testing.T) (root string) {
	root = t.TempDir()
	for _, version := range []string{"1", "2"} {
		for _, name := range []string{"saved_model.pb", "variables/variables.index", "assets/a/words", "notes"} {
			write(t, version, root, version, name)
		}
		write(t, version, root, "vocabulary"+version, "words")
		require.NoError(t, os.Symlink("../../vocabulary/words", filepath.Join(root, version, "assets/shared")))
	}
	repoint(t, root+"/vocabulary", "vocabulary1")
	repoint(t, root+"/current", "1")
	return root
}

func TestWhatCountsAsAChange(t *testing.T) {
	swap := func(t *testing.T, a, b string) {
		require.NoError(t, errors.Join(os.Rename(a, a+".old"), os.Rename(b, a), os.Rename(a+".old", b)))
	}
	for name, test := range map[string]struct {
		change func(t *testing.T, root string)
		// inView says that View.Check must notice the change, and byPath that CheckPath must.
		inView, byPath bool
	}{
		"nothing":                {change: func(*testing.T, string) {}},
		"the link is repointed":  {change: func(t *testing.T, root string) { repoint(t, root+"/current", "2") }},
		"a file that is no part": {change: func(t *testing.T, root string) { write(t, "more", root, "1/notes") }},
		"the folder is renamed":  {func(t *testing.T, root string) { swap(t, root+"/1", root+"/2") }, true, true},
		"and renamed back": {func(t *testing.T, root string) {
			swap(t, root+"/1", root+"/2")
			swap(t, root+"/1", root+"/2")
		}, false, true},
		"a file is overwritten, with its old size and time": {func(t *testing.T, root string) {
			before, err := os.Stat(root + "/1/assets/a/words")
			require.NoError(t, err)
			write(t, "2", root, "1/assets/a/words")
			require.NoError(t, os.Chtimes(root+"/1/assets/a/words", time.Time{}, before.ModTime()))
		}, true, true},
		"a file is replaced and put back": {func(t *testing.T, root string) {
			swap(t, root+"/1/saved_model.pb", root+"/2/saved_model.pb")
			swap(t, root+"/1/saved_model.pb", root+"/2/saved_model.pb")
		}, true, true},
		"a link outside is repointed and put back": {func(t *testing.T, root string) {
			repoint(t, root+"/vocabulary", "vocabulary2")
			repoint(t, root+"/vocabulary", "vocabulary1")
		}, true, true},
		"a file is added":       {func(t *testing.T, root string) { write(t, "", root, "1/assets.extra/warm-up") }, true, true},
		"the folder is deleted": {func(t *testing.T, root string) { require.NoError(t, os.RemoveAll(root+"/1")) }, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := deployment(t)
			view, err := Take(t.Context(), root+"/current", Loaded)
			require.NoError(t, err)
			defer view.Close()
			require.Equal(t, root+"/1", view.Dir)
			test.change(t, root)
			require.Equal(t, test.inView, errors.Is(view.Check(), ErrChanged), view.Check())
			require.Equal(t, test.byPath, errors.Is(view.CheckPath(), ErrChanged), view.CheckPath())
		})
	}
}

func TestHowLongFilesAreLeftToSettle(t *testing.T) {
	fine, coarse := time.Unix(1e9, 1), time.Unix(1e9, 0)
	require.Equal(t, Settle/2, timeToSettle(fine, fine.Add(Settle/2)))
	require.Equal(t, Settle, timeToSettle(fine, fine.Add(-time.Hour)))
	require.Equal(t, Settle, timeToSettle(coarse, coarse.Add(time.Second)))
	require.Negative(t, timeToSettle(coarse, coarse.Add(time.Hour)))
	require.Negative(t, timeToSettle(time.Time{}, coarse))
}

func TestAViewFollowsItsFolder(t *testing.T) {
	root := t.TempDir()
	write(t, "1", root, "model/saved_model.pb")
	view, err := Take(t.Context(), root+"/model", Loaded)
	require.NoError(t, err)
	defer view.Close()
	require.NoError(t, os.Rename(root+"/model", root+"/old"))
	write(t, "2", root, "model/saved_model.pb")

	content, err := os.ReadFile(view.Path(view.Graph))
	require.NoError(t, view.Outcome(err))
	require.Equal(t, "1", string(content))
	_, err = os.ReadFile(view.Path("absent"))
	require.ErrorIs(t, view.Outcome(err), os.ErrNotExist)
	require.ErrorContains(t, view.Outcome(err), root+"/model/absent")
}

func TestOddFilesAreListedAndNeverFollowedForLong(t *testing.T) {
	root := t.TempDir()
	write(t, "1", root, "saved_model.pb")
	write(t, "1", root, "assets/words")
	for name, target := range map[string]string{"everything": "/", "itself": "itself", "here": ".", "nowhere": "absent"} {
		require.NoError(t, os.Symlink(target, filepath.Join(root, "assets", name)))
	}
	require.NoError(t, syscall.Mkfifo(root+"/assets/pipe", 0o600))
	view, err := Take(t.Context(), root, Loaded)
	require.NoError(t, err)
	defer view.Close()
	copyable := map[string]bool{}
	for _, file := range view.Files {
		copyable[file.Name] = file.Err == nil
	}
	require.Equal(t, map[string]bool{
		"saved_model.pb": true, "assets": true, "assets/words": true,
		"assets/everything": false, "assets/itself": false, "assets/here": false, "assets/nowhere": false, "assets/pipe": false,
	}, copyable)
	require.NoError(t, view.Check())
}
