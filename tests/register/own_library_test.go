package register

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/cops"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// fromOtherSources returns our library with another hash in its manifest.
func fromOtherSources(t *testing.T) []byte {
	return bytes.ReplaceAll(harness.Read(t, harness.Library(t)), []byte(cops.SourceHash()), bytes.Repeat([]byte("0"), len(cops.SourceHash())))
}

func TestADamagedLibraryOfOurs(t *testing.T) {
	harness.Fresh(t, func() {
		whole := harness.Read(t, harness.Library(t))
		for cause, content := range map[string][]byte{
			"is empty":                    nil,
			"is truncated or damaged":     whole[:len(whole)/2],
			"is not an ELF shared":        []byte("<html>404</html>"),
			"it has no manifest":          harness.Read(t, harness.OpLibrary(t, t.TempDir()+"/op.so", "-DON_LOAD=abort()")),
			"is truncated or damaged (40": whole[:40],
		} {
			path := loader.WithLibraryPath(filepath.Dir(harness.Write(t, content, t.TempDir(), cops.LibraryName)))
			report := harness.MustRegister(t, path)
			require.Equal(t, []abi.Code{abi.InvalidLibrary}, harness.Codes(report), cause)
			require.Contains(t, report.Warnings[0].Message, cause)
			require.Contains(t, report.Warnings[0].Ops, "Addons>Mish")
			require.Equal(t, loader.ProviderFallback, harness.Provider(t, report, "Addons>Mish"))

			_, err := loader.RegisterAll(path, loader.WithMode(loader.Native))
			var warning *loader.Warning
			require.ErrorAs(t, err, &warning)
			require.Equal(t, abi.InvalidLibrary, warning.Code)
			require.Equal(t, 1, strings.Count(warning.Error(), "\n"), "it reads in two lines")
		}
		binding.Serve(t, "mish", 4, nil)
	})
}

// A crash of the machine can leave a file whole in size, with a page of zeros.
func TestOurLibraryWithAPageZeroed(t *testing.T) {
	const page = 4096
	step := page
	if testing.Short() {
		step = 29 * page
	}
	harness.Fresh(t, func() {
		stripped := t.TempDir() + "/stripped.so"
		harness.Output(t, "", "strip", "-o", stripped, harness.Library(t))
		sealed := harness.Read(t, stripped)
		// Bazel's builds have no checksum.
		unsealed := bytes.Replace(sealed, []byte("checksum="), []byte("checksun="), 1)
		require.NotEqual(t, sealed, unsealed)
		dir := t.TempDir()
		damage := func(whole []byte, at, size int) string {
			content := bytes.Clone(whole)
			clear(content[at : at+size])
			return harness.Write(t, content, dir, cops.LibraryName)
		}
		for _, whole := range [][]byte{sealed, unsealed} {
			_, err := abi.Open(damage(whole, 0, 0))
			require.NoError(t, err)
			for at := 0; at+page <= len(whole); at += step {
				_, err := loader.RegisterAll(loader.WithLibraryPath(damage(whole, at, page)), loader.WithMode(loader.Native))
				require.ErrorIs(t, err, abi.InvalidLibrary, "the page at %d", at)
			}
		}
		_, err := abi.Open(damage(sealed, len(sealed)/2, 32))
		require.ErrorContains(t, err, "has changed since it was built")

		damage(sealed, page, page)
		report := harness.MustRegister(t, loader.WithLibraryPath(dir))
		require.Equal(t, []abi.Code{abi.InvalidLibrary}, harness.Codes(report))
		require.Equal(t, loader.ProviderFallback, harness.Provider(t, report, "Addons>Mish"))
		binding.RequireMishIsOurs(t)
	})
}

// search is a way to lay out copies of our library, with the warnings that it must give.
type search struct {
	// arrange returns the library path, and the file that must be loaded, if any.
	arrange func(t *testing.T, cache string) (path []string, want string)
	codes   []abi.Code
}

func (s search) check(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	cache, err := cops.CacheDir()
	require.NoError(t, err)
	path, want := s.arrange(t, cache)
	t.Setenv("OPBRIDGE_LIBRARY_PATH", strings.Join(path, ":"))
	report := harness.MustRegister(t)
	mish, _ := report.Op("Addons>Mish")
	require.Equal(t, want, mish.Library)
	require.Equal(t, s.codes, harness.Codes(report))
	binding.RequireMishIsOurs(t)
}

func TestTheSearchForOurLibrary(t *testing.T) {
	for name, test := range sample("the cache", map[string]search{
		"the cache": {func(t *testing.T, cache string) ([]string, string) {
			return nil, harness.Write(t, harness.Read(t, harness.Library(t)), cache, cops.LibraryName)
		}, nil},
		"the path before the cache": {func(t *testing.T, cache string) ([]string, string) {
			harness.Write(t, harness.Read(t, harness.Library(t)), cache, cops.LibraryName)
			return []string{t.TempDir(), harness.Library(t)}, harness.Library(t)
		}, nil},
		"a current one past unfit ones": {func(t *testing.T, _ string) ([]string, string) {
			stale, empty := t.TempDir(), t.TempDir()
			harness.Write(t, fromOtherSources(t), stale, cops.LibraryName)
			harness.Write(t, "", empty, cops.LibraryName)
			return []string{stale, empty, filepath.Dir(harness.Library(t))}, harness.Library(t)
		}, []abi.Code{abi.StaleLibrary, abi.InvalidLibrary}},
	}) {
		t.Run(name, func(t *testing.T) { harness.Fresh(t, func() { test.check(t) }) })
	}
}

// The cases share a process, since none loads a library, and each call searches anew until one does.
func TestWhatTheSearchForOurLibraryNeverTakes(t *testing.T) {
	harness.Fresh(t, func() {
		for name, test := range map[string]search{
			"a stale one": {func(t *testing.T, _ string) ([]string, string) {
				return []string{harness.Write(t, fromOtherSources(t), t.TempDir(), cops.LibraryName)}, ""
			}, []abi.Code{abi.StaleLibrary}},
			"the cache of another version": {func(t *testing.T, cache string) ([]string, string) {
				harness.Write(t, fromOtherSources(t), cache, "../0000", cops.LibraryName)
				return nil, ""
			}, []abi.Code{abi.LibraryNotFound}},
			"the working directory": {func(t *testing.T, _ string) ([]string, string) {
				t.Chdir(filepath.Dir(harness.Library(t)))
				return []string{"", ""}, ""
			}, []abi.Code{abi.LibraryNotFound}},
		} {
			t.Run(name, test.check)
		}
	})
}

// The runtime is the real one; only the version that it reports is another.
func TestRuntimesOutsideTheMatrix(t *testing.T) {
	tests := []struct {
		version string
		force   bool
		want    loader.Provider
		code    abi.Code
	}{
		{"2.99.0", false, loader.ProviderNative, abi.UntestedRuntime},
		{"2.2.0-dev20200421", false, loader.ProviderFallback, abi.VersionMismatch},
		{"2.16.0-rc0", false, loader.ProviderNative, ""},
		{"2.19.0-dev20250101", false, loader.ProviderNative, abi.UntestedRuntime},
		{"2.7.4", true, loader.ProviderNative, abi.VersionMismatch},
	}
	if testing.Short() {
		tests = tests[:2]
	}
	for _, test := range tests {
		t.Run(test.version, func(t *testing.T) {
			harness.Fresh(t, func() {
				opts := []loader.Option{harness.WithOurs(t)}
				if test.force {
					opts = append(opts, loader.WithForce())
				}
				report := harness.MustRegister(t, opts...)
				require.Equal(t, test.want, harness.Provider(t, report, "Addons>Mish"))
				binding.RequireMishIsOurs(t)
				if test.code == "" {
					require.Empty(t, report.Warnings)
					return
				}
				require.Len(t, report.Warnings, 1)
				require.Equal(t, test.code, report.Warnings[0].Code)
				require.Equal(t, test.version, report.Warnings[0].Runtime)
				require.Contains(t, report.Warnings[0].Expected, "2.8")
			}, func() string {
				return "LD_PRELOAD=" + harness.Compile(t, t.TempDir()+"/version.so",
					`const char *TF_Version(void) { return "`+test.version+`"; }`)
			})
		})
	}
}
