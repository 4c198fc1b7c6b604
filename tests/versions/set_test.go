package versions

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/serving"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

// watched is a set with one model, which is named m.
type watched struct {
	*serving.Set
	t   *testing.T
	log *served.Log
}

func watch(t *testing.T, opts serving.Options, model serving.Model) watched {
	w := watched{t: t, log: &served.Log{}}
	opts.Poll, opts.Logger, model.Name = cmp.Or(opts.Poll, 10*time.Millisecond), w.log.Logger(), "m"
	var err error
	w.Set, err = serving.Open(t.Context(), &opts, model)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	return w
}

func (w watched) configure(model serving.Model) {
	model.Name = "m"
	require.NoError(w.t, w.Configure(model))
	require.NoError(w.t, w.Wait(w.t.Context()))
}

// String lists the versions and their states, as in "3 END! 2 AVAILABLE". A "!" marks a version that has an error.
func (w watched) String() string {
	statuses, _ := w.Status(serving.Ref{Name: "m"})
	var words []string
	for _, s := range statuses {
		words = append(words, fmt.Sprint(s.Version, " ", s.State, map[bool]string{true: "!"}[s.Err != nil]))
	}
	return strings.Join(words, " ")
}

func (w watched) await(want string) {
	w.t.Helper()
	served.Await(w.t, w, func() bool { return w.String() == want })
}

// ask returns the number of the version that answers, and what its files say.
func (w watched) ask(label string) (int64, answer) {
	w.t.Helper()
	lease, err := w.Acquire(serving.Ref{Name: "m", Label: label})
	require.NoError(w.t, err)
	defer lease.Release()
	got, err := call(w.t.Context(), lease.Model)
	require.NoError(w.t, err)
	return lease.Version, got
}

func (w watched) requireAnswers(label string, version int) {
	w.t.Helper()
	number, got := w.ask(label)
	require.EqualValues(w.t, version, number)
	require.Equal(w.t, whole(version), got)
}

func (w watched) errorOf(version int64) error {
	statuses, err := w.Status(serving.Ref{Name: "m", Version: &version})
	require.NoError(w.t, err)
	return statuses[0].Err
}

func base(t *testing.T, versions ...int) string {
	dir := t.TempDir()
	for _, version := range versions {
		kind{}.write(t, version, dir, fmt.Sprint(version))
	}
	return dir
}

// damages holds the ways in which a version is half copied or broken, by a part of the status that each gives.
var damages = map[string]func(t testing.TB, dir string){
	"has no saved_model.pb": func(t testing.TB, dir string) { require.NoError(t, os.Remove(dir+"/saved_model.pb")) },
	"saved_model.pb":        func(t testing.TB, dir string) { require.NoError(t, os.Truncate(dir+"/saved_model.pb", 100)) },
	"lacks the values":      func(t testing.TB, dir string) { require.NoError(t, os.RemoveAll(dir+"/variables")) },
	"lacks its asset":       func(t testing.TB, dir string) { require.NoError(t, os.RemoveAll(dir+"/assets")) },
	"weights cannot be restored": func(t testing.TB, dir string) {
		require.NoError(t, os.Truncate(dir+"/variables/variables.data-00000-of-00001", 2))
	},
	"TensorFlow cannot load": func(t testing.TB, dir string) { harness.Write(t, "no number", dir, "assets/number.txt") },
	"missing_op": func(t testing.TB, dir string) {
		harness.Write(t, strings.ReplaceAll(string(harness.Read(t, dir, "saved_model.pb")), "StringToNumber", "Nobody>HasThis"), dir, "saved_model.pb")
	},
	"warm": func(t testing.TB, dir string) {
		harness.Write(t, "cut", dir, "assets.extra/tf_serving_warmup_requests")
	},
}

// damaged puts a damaged version in place at once, so that it is never whole there.
func damaged(t testing.TB, version int, damage, base string) {
	dir := kind{}.write(t, version, base, "incoming")
	damages[damage](t, dir)
	require.NoError(t, os.Rename(dir, filepath.Join(base, fmt.Sprint(version))))
}

func mend(t testing.TB, version int, base string) {
	require.NoError(t, os.RemoveAll(filepath.Join(base, fmt.Sprint(version), "assets.extra")))
	kind{}.write(t, version, base, fmt.Sprint(version))
}

func TestABadVersionDisplacesNoGoodOneAtTheStartAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	for want := range damages {
		dir := base(t, 1, 2)
		damaged(t, 3, want, dir)
		w := watch(t, serving.Options{}, serving.Model{Path: dir})
		require.Equal(t, "3 END! 2 AVAILABLE", w.String(), want)
		require.True(t, w.Ready())
		require.ErrorContains(t, w.errorOf(3), want)
		w.requireAnswers("", 2)

		mend(t, 3, dir)
		w.await("3 AVAILABLE 2 END")
		w.requireAnswers("", 3)
	}
}

func TestASetIsNotReadyUntilEachModelHasAVersion(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "later")
	w := watch(t, serving.Options{}, serving.Model{Path: dir})
	require.False(t, w.Ready())
	_, err := w.Acquire(serving.Ref{Name: "m"})
	require.ErrorIs(t, err, serving.ErrNotFound)
	require.ErrorContains(t, err, "no such file")

	damaged(t, 1, "missing_op", dir)
	served.Await(t, w, func() bool { return w.String() == "1 END!" && errors.Is(w.errorOf(1), abi.MissingOp) })
	require.False(t, w.Ready())
	served.Await(t, w, func() bool {
		_, err := w.Acquire(serving.Ref{Name: "m"})
		return strings.Contains(err.Error(), "--library") // the remedy
	})

	kind{}.write(t, 123, dir, "00000123")
	served.Await(t, w, w.Ready)
	w.requireAnswers("", 123)
	require.NoError(t, w.Configure(serving.Model{Name: "m", Path: dir}, serving.Model{Name: "absent", Path: dir + "/absent"}))
	require.True(t, w.Ready(), "a bad config must not take every replica out")
	require.NoError(t, w.Close())
	require.False(t, w.Ready())
}

func TestAnOldVersionClosesAfterItsLastCall(t *testing.T) {
	dir := base(t, 1)
	w := watch(t, serving.Options{}, serving.Model{Path: dir})
	lease, err := w.Acquire(serving.Ref{Name: "m"})
	require.NoError(t, err)
	kind{}.write(t, 2, dir, "2")
	w.await("2 AVAILABLE 1 UNLOADING")
	got, err := call(t.Context(), lease.Model)
	require.NoError(t, err)
	require.Equal(t, whole(1), got)

	lease.Release()
	lease.Release()
	w.await("2 AVAILABLE 1 END")
	_, err = call(t.Context(), lease.Model)
	require.ErrorIs(t, err, inference.ErrClosed)
}

func TestRemovingAVersionRollsBackButNeverToNothing(t *testing.T) {
	dir := base(t, 1, 2)
	w := watch(t, serving.Options{}, serving.Model{Path: dir})
	require.NoError(t, os.RemoveAll(dir+"/2"))
	w.await("2 END 1 AVAILABLE")
	require.NoError(t, os.RemoveAll(dir))
	w.await("2 END 1 AVAILABLE!")
	served.Await(t, w, func() bool { return strings.Contains(w.errorOf(1).Error(), "no such file") })
	w.requireAnswers("", 1)
}

func TestPoliciesAndLabels(t *testing.T) {
	dir := base(t, 1, 2, 3)
	damaged(t, 4, "lacks its asset", dir)
	w := watch(t, serving.Options{}, serving.Model{Path: dir, Latest: 2})
	require.Equal(t, "4 END! 3 AVAILABLE 2 AVAILABLE", w.String())

	w.configure(serving.Model{Path: dir, All: true})
	require.Equal(t, "4 END! 3 AVAILABLE 2 AVAILABLE 1 AVAILABLE", w.String())

	w.configure(serving.Model{Path: dir, Labels: map[string]int64{"stable": 1}})
	w.await("4 END! 3 AVAILABLE 2 END 1 AVAILABLE")
	w.requireAnswers("stable", 1)
	w.requireAnswers("", 3)
	_, err := w.Acquire(serving.Ref{Name: "m", Label: "canary"})
	require.ErrorIs(t, err, serving.ErrNoLabel)

	w.configure(serving.Model{Path: dir, Labels: map[string]int64{"stable": 4}})
	w.requireAnswers("stable", 1)

	w.configure(serving.Model{Path: dir, Specific: []int64{1, 2}, Labels: map[string]int64{"stable": 1, "canary": 2}})
	w.await("4 END! 3 END 2 AVAILABLE 1 AVAILABLE")

	// What a config drops stays until what it adds is ready.
	w.configure(serving.Model{Path: dir, Specific: []int64{1, 5}, Labels: map[string]int64{"stable": 1, "canary": 5}})
	require.ErrorIs(t, w.errorOf(5), serving.ErrNotFound)
	require.ErrorContains(t, w.errorOf(2), "until its replacement is ready")
	w.requireAnswers("canary", 2)
	w.requireAnswers("", 2)
	kind{}.write(t, 5, dir, "5")
	w.await("5 AVAILABLE 4 END! 3 END 2 END 1 AVAILABLE")
	w.requireAnswers("canary", 5)

	w.configure(serving.Model{Path: dir, Specific: []int64{1, 2, 9}, Labels: map[string]int64{"stable": 1}})
	w.requireAnswers("", 2)

	require.ErrorContains(t, w.Configure(serving.Model{Name: "m", Path: "gs://bucket/m"}), "gs:// paths are not supported")
	w.requireAnswers("stable", 1)
	require.NoError(t, w.Configure())
	_, err = w.Acquire(serving.Ref{Name: "m"})
	require.ErrorIs(t, err, serving.ErrNotFound)
}

func TestARepointedLinkAndAnOverwrittenFolder(t *testing.T) {
	dir := t.TempDir()
	point := func(target string) {
		require.NoError(t, os.Symlink(target, dir+"/next"))
		require.NoError(t, os.Rename(dir+"/next", dir+"/current"))
	}
	point(kind{}.write(t, 1, dir, "blue"))
	w := watch(t, serving.Options{}, serving.Model{Path: dir + "/current"})
	awaitAnswer := func(number int64, files int) {
		t.Helper()
		served.Await(t, w, func() bool { got, answer := w.ask(""); return got == number && answer == whole(files) })
	}
	point(kind{}.write(t, 2, dir, "green"))
	awaitAnswer(1, 2)

	damages["lacks the values"](t, dir+"/blue")
	point(dir + "/blue")
	w.await("1 AVAILABLE!")
	awaitAnswer(1, 2)
	kind{}.write(t, 3, dir, "blue")
	awaitAnswer(1, 3)
	w.await("1 AVAILABLE")

	point(base(t, 7, 8))
	awaitAnswer(8, 8)
	point(kind{}.write(t, 5, dir, "5"))
	awaitAnswer(5, 5)
}

// A text that is cut short loads, and then gives wrong answers.
func TestAVersionWaitsForAFileThatIsStillGrowing(t *testing.T) {
	t.Parallel()
	dir := base(t, 1)
	w := watch(t, serving.Options{Poll: time.Second}, serving.Model{Path: dir})
	incoming := kind{}.write(t, 2, dir, "incoming")
	harness.Write(t, "0", incoming, "assets/number.txt")
	require.NoError(t, os.Rename(incoming, dir+"/2"))
	for text := "0"; !strings.Contains(w.log.String(), "still being written"); time.Sleep(20 * time.Millisecond) {
		text += "0"
		harness.Write(t, text, dir, "2/assets/number.txt")
		w.requireAnswers("", 1)
	}
	harness.Write(t, "2", dir, "2/assets/number.txt")
	w.await("2 AVAILABLE 1 END")
	w.requireAnswers("", 2)
}

func TestTwoFoldersWithOneNumberAreNotGuessedBetween(t *testing.T) {
	dir := base(t, 1, 2)
	kind{}.write(t, 9, dir, "02")
	w := watch(t, serving.Options{}, serving.Model{Path: dir})
	require.ErrorContains(t, w.errorOf(2), "have its number: remove one")
	require.NoError(t, os.RemoveAll(dir+"/02"))
	w.await("2 AVAILABLE 1 END")
	w.requireAnswers("", 2)
}

func TestAStrayExportHidesNoVersion(t *testing.T) {
	dir := kind{}.write(t, 9, base(t, 1, 2))
	watch(t, serving.Options{}, serving.Model{Path: dir}).requireAnswers("", 2)
}

func TestAVersionIsTriedAgainWhenItsLibraryComes(t *testing.T) {
	harness.Fresh(t, func() {
		libraries := t.TempDir()
		opts := serving.Options{Retries: 1 << 20, RetryWait: time.Millisecond, Inference: inference.Options{Loader: []loader.Option{loader.WithLibraries(libraries)}}}
		w := watch(t, opts, serving.Model{Path: harness.Load(t, "mish").WithOps(t, "Addons>Mish", "TeamOp")})
		require.False(t, w.Ready())
		require.NoError(t, os.Rename(harness.OpLibrary(t, t.TempDir()+"/team.so"), libraries+"/team.so"))
		w.await("1 AVAILABLE")
	})
}
