package trial

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// layout is an op library and up to three dependencies, each of which may need those after it.
type layout struct {
	*rand.Rand
	dir, name string
}

func pick[T any](l layout, choices ...T) T { return choices[l.IntN(len(choices))] }

// libFolders are the values that $LIB has, by distribution.
var libFolders = []string{"lib", "lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"}

// searchPath returns the linker's flags for an RPATH, a RUNPATH, or neither.
func (l layout) searchPath(choices ...string) []string {
	path := pick(l, choices...)
	if path == "" {
		return nil
	}
	return []string{"-Wl,-rpath," + path, pick(l, "-Wl,--enable-new-dtags", "-Wl,--disable-new-dtags")}
}

// build returns the op library. Its op gives 7 plus the number of calls that it makes.
func (l layout) build(t *testing.T) (path string, value float32) {
	// Most files lie where the op library looks, and some do not.
	home, search := "deps", "$ORIGIN/deps"
	switch l.IntN(5) {
	case 0:
		home, search = "$LIB", "$ORIGIN/$LIB"
	case 1:
		search = "/absent:${ORIGIN}/other/../deps"
		require.NoError(t, os.MkdirAll(l.dir+"/other", 0o755))
	}
	linkTime := t.TempDir()
	var needed, declarations, calls []string
	for i := range 1 + l.IntN(3) {
		function := fmt.Sprint(l.name, "_", i)
		soname := "lib" + function + ".so"
		flags := append(l.searchPath("", "", "$ORIGIN"), "-nostdlib", "-Wl,-soname,"+soname, "-Wl,--no-as-needed")
		flags = append(flags, needed[:l.IntN(len(needed)+1)]...)
		compile := func(symbol, versions string) string {
			script := "-Wl,--version-script=" + harness.Write(t, versions, linkTime, "versions")
			return harness.Compile(t, filepath.Join(linkTime, soname), "int "+symbol+"(void) { return 1; }", append(flags, script)...)
		}
		const plain, versioned, outsideItsVersion, otherVersion = "{ global: *; };", "V1 { global: *; };", "V1 { global: x; };", "V2 { global: *; };"
		atLinkTime, atRunTime, symbol := pick(l, plain, versioned), "", function
		if atLinkTime == versioned {
			atRunTime = pick(l, "", "", outsideItsVersion, outsideItsVersion, otherVersion)
		}
		if l.IntN(12) == 0 {
			atRunTime, symbol = atLinkTime, function+"_renamed"
		}
		var content []byte
		if atRunTime != "" {
			content = harness.Read(t, compile(symbol, atRunTime))
		}
		needed = append(needed, compile(function, atLinkTime))
		if content == nil {
			content = harness.Read(t, needed[i])
		}
		folder := pick(l, home, home, home, home, home, home, home+"/glibc-hwcaps/x86-64-v2", "elsewhere")
		for _, lib := range libFolders {
			harness.Write(t, content, l.dir, strings.Replace(folder, "$LIB", lib, 1), soname)
		}
		declarations, calls = append(declarations, "int "+function+"(void);"), append(calls, "+"+function+"()")
	}
	// The op library links to the last dependency or to all of them, in any order.
	direct := len(needed) - 1 - pick(l, 0, len(needed)-1, len(needed)-1)
	needed, calls = needed[direct:], calls[direct:]
	l.Shuffle(len(needed), func(i, j int) { needed[i], needed[j] = needed[j], needed[i] })
	flags := slices.Concat(l.searchPath(search), []string{"-Wl,--no-as-needed"}, needed,
		[]string{harness.Define("OP", l.name), "-DEXTRA=" + strings.Join(declarations, ""), "-DVALUE=7" + strings.Join(calls, "")})
	path = harness.OpLibrary(t, l.dir+"/op.so", flags...)
	require.NoError(t, os.RemoveAll(linkTime))
	return path, float32(7 + len(calls))
}

// What we load must work, and what we refuse dlopen must refuse too. LAYOUT_SEED gives other layouts.
func TestWeLoadExactlyTheLayoutsThatDlopenLoads(t *testing.T) {
	harness.Fresh(t, func() {
		count := 24
		if testing.Short() {
			count = 8
		}
		seed, err := strconv.ParseUint(cmp.Or(os.Getenv("LAYOUT_SEED"), "1"), 10, 64)
		require.NoError(t, err)
		var paths []string
		var values []float32
		for i := range count {
			path, value := layout{rand.New(rand.NewPCG(seed, uint64(i))), t.TempDir(), fmt.Sprint("Layout", i)}.build(t)
			paths, values = append(paths, path), append(values, value)
		}
		report := harness.MustRegister(t, harness.WithOurs(t), loader.WithLibraries(paths...))
		loadedCount := 0
		for i, path := range paths {
			refusal := slices.IndexFunc(report.Warnings, func(w abi.Warning) bool { return w.Library == path })
			if refusal < 0 {
				require.Equal(t, values[i], binding.Apply[float32](t, fmt.Sprint("Layout", i), 0))
				loadedCount++
				continue
			}
			warning := report.Warnings[refusal]
			_, err := tf.LoadLibrary(path)
			require.Error(t, err, "layout %d loads, but was refused: %v", i, warning)
			require.Contains(t, []abi.Code{abi.MissingDependency, abi.MissingSymbols}, warning.Code, "layout %d: %v", i, warning)
		}
		require.Greater(t, loadedCount, count/4)
		require.Less(t, loadedCount, count)
	})
}
