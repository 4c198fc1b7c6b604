// Package foreign tests loading other people's op libraries, sound and broken.
package foreign

import (
	"context"
	"debug/elf"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/sys/cache"
	"github.com/opbridge-go/opbridge/internal/sys/linker"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

const lfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"

// brokenLibraries are the accidents that must not take a service down.
var brokenLibraries = map[string]struct {
	build func(t *testing.T, path string)
	code  abi.Code
	cause string
}{
	"absent": {func(*testing.T, string) {}, abi.LibraryNotFound, "does not exist"},
	"truncated": {func(t *testing.T, path string) {
		harness.Write(t, harness.Read(t, harness.OpLibrary(t, path))[:5000], path)
	}, abi.InvalidLibrary, "truncated"},
	"Git LFS pointer": {func(t *testing.T, path string) { harness.Write(t, lfsPointer, path) }, abi.InvalidLibrary, "Git LFS pointer"},
	"another architecture": {func(t *testing.T, path string) {
		content := harness.Read(t, harness.OpLibrary(t, path))
		content[18] = byte(map[string]elf.Machine{"amd64": elf.EM_AARCH64, "arm64": elf.EM_X86_64}[runtime.GOARCH])
		harness.Write(t, content, path)
	}, abi.InvalidLibrary, "another architecture"},
	"no ops": {func(t *testing.T, path string) { harness.Compile(t, path, "int answer = 42;") }, abi.InvalidLibrary, "registers no op"},
	"missing a dependency": {func(t *testing.T, path string) {
		harness.OpLibrary(t, path, harness.Needing(t, t.TempDir(), "libgone.so.1", "int gone;")...)
	}, abi.MissingDependency, "needs libgone.so.1, which cannot be found"},
	"a truncated dependency": {func(t *testing.T, path string) {
		harness.OpLibrary(t, path, harness.Needing(t, filepath.Dir(path), "libcut.so.1", "int cut;")...)
		require.NoError(t, os.Truncate(filepath.Dir(path)+"/libcut.so.1", 5000))
	}, abi.MissingDependency, "libcut.so.1 is truncated"},
	"another TensorFlow": {func(t *testing.T, path string) {
		harness.OpLibrary(t, path, harness.Needing(t, filepath.Dir(path), "libtensorflow_framework.so.1", "int old;")...)
	}, abi.MissingDependency, "a second TensorFlow"},
	"missing a symbol": {func(t *testing.T, path string) {
		harness.OpLibrary(t, path, "-DEXTRA=void _ZN4team4GoneEv(void);", "-DON_LOAD=_ZN4team4GoneEv()")
	}, abi.MissingSymbols, "the symbol team::Gone() is missing"},
	"a newer C++ library": {func(t *testing.T, path string) {
		versions := "-Wl,--version-script=" + harness.Write(t, "GLIBCXX_3.4.99 { future; };", t.TempDir(), "versions")
		flags := harness.Needing(t, t.TempDir(), "libstdc++.so.6", "void future(void) {}", versions)
		harness.OpLibrary(t, path, append(flags, "-DEXTRA=void future(void);", "-DON_LOAD=future()")...)
	}, abi.MissingSymbols, "it needs GLIBCXX_3.4.99"},
	"aborting": {func(t *testing.T, path string) {
		harness.OpLibrary(t, path, `-DON_LOAD=fputs("no licence\n", stderr); abort()`)
	}, abi.TrialFailed, `crashed the process (abort), saying "no licence"`},
	"crashing": {func(t *testing.T, path string) {
		harness.OpLibrary(t, path, "-DEXTRA=int *volatile nowhere;", "-DON_LOAD=*nowhere = 1")
	}, abi.TrialFailed, "crashed the process (segmentation"},
	"a bad definition": {func(t *testing.T, path string) {
		harness.OpLibrary(t, path, harness.Define("OUTPUT", "y: nonsense"))
	}, abi.TrialFailed, "nonsense"},
	"exiting": {func(t *testing.T, path string) { harness.OpLibrary(t, path, "-DON_LOAD=exit(0)") }, abi.TrialFailed, "exit(0)"},
	"hanging": {func(t *testing.T, path string) {
		t.Setenv("OPBRIDGE_TRIAL_TIMEOUT", "300ms")
		harness.OpLibrary(t, path, "-DON_LOAD=for (;;) pause()")
	}, abi.TrialFailed, "it hung"},
	"a duplicate of a stock op": {func(t *testing.T, path string) {
		harness.OpLibrary(t, path, harness.Define("OP", "Softsign"))
	}, abi.DuplicateOp, "has Softsign, which this process already provides"},
}

func TestBrokenLibrariesAreRefusedAndTheHostLives(t *testing.T) {
	sample := maps.Clone(brokenLibraries)
	if testing.Short() {
		// Each of these costs trials, and "aborting" stands for them.
		for _, name := range []string{"a newer C++ library", "crashing", "a bad definition", "exiting", "a duplicate of a stock op"} {
			delete(sample, name)
		}
	}
	harness.Fresh(t, func() {
		for name, broken := range sample {
			t.Run(name, func(t *testing.T) {
				path := t.TempDir() + "/broken.so"
				broken.build(t, path)
				report := harness.MustLoad(t, path, loader.WithForce())
				require.Equal(t, []abi.Code{broken.code}, harness.Codes(report), "%v", report.Warnings)
				require.Contains(t, report.Warnings[0].Message, broken.cause)
				require.Equal(t, path, report.Warnings[0].Library)
				require.NotEmpty(t, report.Warnings[0].Remedy)
				require.Empty(t, report.Libraries)

				_, err := loader.Load(t.Context(), path, loader.WithMode(loader.Native))
				require.ErrorIs(t, err, broken.code)
			})
		}
		harness.MustRegister(t, harness.WithOurs(t))
		binding.Serve(t, "mish", 4, nil)
		require.InDelta(t, 0.5, binding.Apply[float32](t, "Softsign", 1), 1e-6)
	})
}

func TestAFolderOfLibraries(t *testing.T) {
	harness.Fresh(t, func() {
		dir := t.TempDir() + "/dépôt [1] $HOME"
		// Both share a dependency that has an op of its own.
		shared := harness.OpLibrary(t, dir+"/ops/libshared.so", harness.Define("OP", "Shared"), "-DVALUE=3", "-Wl,-soname,libshared.so")
		for i, name := range []string{"First", "Second"} {
			harness.OpLibrary(t, dir+"/ops/_"+name+".so", harness.Define("OP", name), "-DVALUE="+string(rune('1'+i)),
				"-DEXTRA=int exported_by_a_library;", "-Wl,--no-as-needed", shared, "-Wl,-rpath,$ORIGIN")
		}
		harness.OpLibrary(t, dir+"/ops/bad.so", harness.Define("OP", "Bad"), "-DON_LOAD=abort()")
		harness.OpLibrary(t, dir+"/module.so", "-DEXTRA=void PyInit_module(void) {}", "-DON_LOAD=abort()")
		harness.Write(t, "a resource fork", dir, "ops/._First.so")

		report := harness.MustLoad(t, dir+"/")
		require.Equal(t, []abi.Code{abi.TrialFailed}, harness.Codes(report), "%v", report.Warnings)
		require.Equal(t, dir+"/ops/bad.so", report.Warnings[0].Library)
		for name, want := range map[string]float32{"First": 1, "Second": 2, "Shared": 3} {
			require.Equal(t, loader.ProviderForeign, harness.Provider(t, report, name))
			require.Equal(t, want, binding.Apply[float32](t, name, 0))
		}
		require.False(t, linker.Process{}.Defines("", "exported_by_a_library", ""), "an op library is never opened globally")
		require.Equal(t, []abi.Code{abi.LibraryNotFound}, harness.Codes(harness.MustLoad(t, t.TempDir())))
	})
}

func TestDuplicates(t *testing.T) {
	ways := map[string][]loader.Option{"tried": nil}
	opTypes := []string{"Addons>Mish"}
	if !testing.Short() {
		ways["untried"], opTypes = []loader.Option{loader.WithoutTrial()}, []string{"TeamOp", "Addons>Mish"}
	}
	for name, opts := range ways {
		t.Run(name, func(t *testing.T) {
			harness.Fresh(t, func() {
				harness.MustRegister(t, harness.WithOurs(t))
				for _, opType := range opTypes {
					first := harness.OpLibrary(t, t.TempDir()+"/first.so", harness.Define("OP", opType))
					count := len(harness.MustLoad(t, first, opts...).Libraries)
					report := harness.MustLoad(t, harness.Write(t, harness.Read(t, first), t.TempDir(), "copy.so"), opts...)
					require.Empty(t, harness.Codes(report))
					require.Len(t, report.Libraries, count, "a copy is the same library")

					second := harness.OpLibrary(t, t.TempDir()+"/second.so", harness.Define("OP", opType), "-DVALUE=8")
					report = harness.MustLoad(t, second, opts...)
					require.Equal(t, []abi.Code{abi.DuplicateOp}, harness.Codes(report))
					require.Contains(t, report.Warnings[0].Message, opType+", which "+first+" already provides")
					_, err := loader.Load(t.Context(), second, append(opts, loader.WithMode(loader.Native))...)
					require.ErrorIs(t, err, abi.DuplicateOp)

					entry, _ := report.Op(opType)
					require.Equal(t, first, entry.Library)
					require.EqualValues(t, 7, binding.Apply[float32](t, opType, 0))
				}
			})
		})
	}
}

func TestDuplicatesOfWhatTheProgramLoaded(t *testing.T) {
	harness.Fresh(t, func() {
		first := harness.OpLibrary(t, t.TempDir()+"/first.so")
		_, err := tf.LoadLibrary(first)
		require.NoError(t, err)
		second := harness.OpLibrary(t, t.TempDir()+"/second.so", "-DVALUE=8")
		report := harness.MustLoad(t, second)
		require.Equal(t, []abi.Code{abi.DuplicateOp}, harness.Codes(report))
		require.Contains(t, report.Warnings[0].Message, second+" has TeamOp, which "+first+" already provides")
		require.Contains(t, report.Warnings[0].Message, "gets the earlier kernels")
		require.Empty(t, harness.Codes(harness.MustLoad(t, harness.Write(t, harness.Read(t, first), t.TempDir(), "copy.so"))))
		require.EqualValues(t, 7, binding.Apply[float32](t, "TeamOp", 0))

		// Gelu has an attribute that this one lacks, so our definition cannot stand for it.
		harness.MustRegister(t, harness.WithOurs(t))
		report = harness.MustLoad(t, harness.OpLibrary(t, t.TempDir()+"/gelu.so", harness.Define("OP", "Gelu")))
		require.Equal(t, []abi.Code{abi.DuplicateOp}, harness.Codes(report))
		require.Contains(t, report.Warnings[0].Remedy, "load it first")
	})
}

func TestTheChildNeedsNoShellNorCache(t *testing.T) {
	harness.Fresh(t, func() {
		path := harness.OpLibrary(t, t.TempDir()+"/op.so")
		t.Setenv("PATH", "")
		t.Setenv("XDG_CACHE_HOME", "/dev/null/cache")
		require.Empty(t, harness.Codes(harness.MustLoad(t, path)))
		require.EqualValues(t, 7, binding.Apply[float32](t, "TeamOp", 0))
	})
}

func TestAContextEndsATrial(t *testing.T) {
	harness.Fresh(t, func() {
		path := harness.OpLibrary(t, t.TempDir()+"/hang.so", "-DON_LOAD=for (;;) pause()")
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		report, err := loader.Load(ctx, path, loader.WithTrialTimeout(time.Hour))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Empty(t, report.Warnings)
		children, _ := filepath.Glob("/proc/self/task/*/children")
		for _, file := range children {
			pids, _ := os.ReadFile(file)
			require.Empty(t, string(pids), "the child is gone")
		}
	})
}

func TestTheMatrixRefusesAWheelThatLinks(t *testing.T) {
	harness.Fresh(t, func() {
		// A wheel can link to a TensorFlow that it is not built for, as Addons 0.8.3 does to 2.2.
		wheel := t.TempDir()
		harness.Write(t, "", wheel, "tensorflow_addons-0.8.3.dist-info/METADATA")
		harness.OpLibrary(t, wheel+"/tensorflow_addons/custom_ops/_a.so", harness.Define("OP", "Addons>Mish"))
		harness.OpLibrary(t, wheel+"/tensorflow_addons/custom_ops/_b.so", harness.Define("OP", "Addons>Other"))

		report := harness.MustLoad(t, wheel, harness.WithOurs(t))
		require.Equal(t, []abi.Code{abi.VersionMismatch}, harness.Codes(report))
		require.Equal(t, "2.1", report.Warnings[0].Expected)
		require.Contains(t, report.Warnings[0].Message, "tensorflow-addons 0.8.3 is built for TensorFlow 2.1")
		require.Equal(t, loader.ProviderNative, harness.Provider(t, report, "Addons>Mish"), "ours take its place")
		binding.RequireMishIsOurs(t)

		report = harness.MustLoad(t, wheel, loader.WithForce(), loader.WithMode(loader.Native))
		require.Contains(t, report.Warnings[0].Message, "loaded by force")
		require.EqualValues(t, 7, binding.Apply[float32](t, "Addons>Mish", 1))
	})
}

func TestAnInstalledPackageWinsOverOurs(t *testing.T) {
	for _, call := range []string{"RegisterAll", "Prepare"} {
		t.Run(call, func(t *testing.T) {
			harness.Fresh(t, func() {
				dir, err := cache.Dir(cache.Packages, tf.Version(), "tensorflow-addons")
				require.NoError(t, err)
				harness.OpLibrary(t, dir+"/mish.so", harness.Define("OP", "Addons>Mish"))
				if call == "Prepare" {
					harness.MustPrepare(t, harness.Load(t, "mish").Model)
				} else {
					harness.MustRegister(t, harness.WithOurs(t))
				}
				require.EqualValues(t, 7, binding.Apply[float32](t, "Addons>Mish", 1))
			})
		})
	}
}

func TestLoadSaysThatModeFallbackOpensNothing(t *testing.T) {
	harness.Fresh(t, func() {
		logged := harness.CaptureLog(t)
		report := harness.MustLoad(t, harness.OpLibrary(t, t.TempDir()+"/a.so", harness.Define("OP", "Addons>Mish")), loader.WithMode(loader.Fallback))
		require.Equal(t, []abi.Code{abi.LibrarySkipped}, harness.Codes(report))
		require.Len(t, logged(), 1)
		require.Empty(t, report.Libraries)
		binding.RequireMishIsOurs(t)
	})
}
