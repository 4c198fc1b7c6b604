// Package register tests giving ops to TensorFlow from Go, beside a real binding: the modes, our own
// kernel library, private ops and threads.
package register

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestImportingRegistersNothing(t *testing.T) {
	harness.Fresh(t, func() {
		_, err := tf.LoadSavedModel(harness.Load(t, "mish").Model, []string{"serve"}, nil)
		require.ErrorContains(t, err, "Op type not registered 'Addons>Mish'")
	})
}

func TestPyOpsMeansFallbackInSilence(t *testing.T) {
	harness.Fresh(t, func() {
		t.Setenv("TF_ADDONS_PY_OPS", "1")
		t.Setenv("OPBRIDGE_LIBRARY_PATH", filepath.Dir(harness.Library(t)))
		logged := harness.CaptureLog(t)
		report := harness.MustRegister(t, loader.WithLibraries(harness.OpLibrary(t, t.TempDir()+"/abort.so", "-DON_LOAD=abort()")))
		require.Equal(t, loader.ProviderFallback, harness.Provider(t, report, "Addons>GatherTree"))
		binding.Serve(t, "beam_search", 4, nil)
		require.Empty(t, report.Libraries)
		require.Empty(t, logged())

		t.Setenv("OPBRIDGE_MODE", " Auto ")
		require.Equal(t, loader.Auto, harness.MustRegister(t).Mode, "OPBRIDGE_MODE is the more specific")
		t.Setenv("OPBRIDGE_MODE", "fast")
		_, err := loader.RegisterAll()
		require.EqualError(t, err, `OPBRIDGE_MODE is "fast": use auto, native or fallback`)
		require.Equal(t, loader.Native, harness.MustRegister(t, loader.WithMode(loader.Native)).Mode, "an option overrides both")
	})
}

func TestRepeatedAndConcurrentCalls(t *testing.T) {
	harness.Fresh(t, func() {
		logged := harness.CaptureLog(t)
		_, err := loader.RegisterAll(loader.WithMode(loader.Native))
		require.ErrorIs(t, err, abi.LibraryNotFound)

		failures := make([]error, 16)
		var group sync.WaitGroup
		for i := range failures {
			group.Go(func() { _, failures[i] = loader.RegisterAll() })
		}
		group.Wait()
		require.NoError(t, errors.Join(failures...))
		require.Equal(t, []abi.Code{abi.LibraryNotFound}, harness.Codes(harness.MustRegister(t)), "each report has the warning")
		require.Len(t, logged(), 2, "once as an error's cause, and once with the fallback")
		binding.Serve(t, "mish", 4, nil)

		// A library that appears later takes over, and stays.
		for _, mode := range []loader.Mode{loader.Auto, loader.Native, loader.Fallback} {
			report := harness.MustRegister(t, harness.WithOurs(t), loader.WithMode(mode))
			require.Equal(t, loader.ProviderNative, harness.Provider(t, report, "Addons>Mish"))
			require.Equal(t, loader.ProviderNative, harness.Provider(t, report, "GatherTree"))
			require.Empty(t, harness.Codes(report))
			binding.Serve(t, "mish", 4, nil)
		}
	})
}

func TestReportAsJSON(t *testing.T) {
	harness.Fresh(t, func() {
		report := harness.MustRegister(t, harness.WithOurs(t))
		text, err := json.Marshal(report)
		require.NoError(t, err)
		var decoded loader.Report
		require.NoError(t, json.Unmarshal(text, &decoded))
		require.Equal(t, tf.Version(), decoded.Runtime.Version.String())
		require.FileExists(t, decoded.Runtime.Path)

		mish, _ := decoded.Op("Addons>Mish")
		text, err = json.Marshal(mish)
		require.NoError(t, err)
		require.JSONEq(t, `{"name": "Addons>Mish", "provider": "native", "library": "`+harness.Library(t)+`",
			"reason": "our library fits this TensorFlow", "kernels": [
				{"device": "CPU", "types": {"T": ["float32"]}, "provider": "native"},
				{"device": "CPU", "types": {"T": ["float64"]}, "provider": "native"},
				{"device": "CPU", "types": {"T": ["float16"]}, "provider": "native"}]}`, string(text))
	})
}

func TestALibraryThatTheProgramLoadsWins(t *testing.T) {
	for _, mode := range []loader.Mode{loader.Native, loader.Fallback} {
		for when, registerFirst := range sample("after", map[string]bool{"before": false, "after": true}) {
			t.Run(string(mode)+" "+when, func(t *testing.T) {
				harness.Fresh(t, func() {
					if registerFirst {
						harness.MustRegister(t, loader.WithMode(mode), harness.WithOurs(t))
					}
					_, err := tf.LoadLibrary(harness.OpLibrary(t, t.TempDir()+"/mish.so", harness.Define("OP", "Addons>Mish")))
					require.NoError(t, err)
					report := harness.MustRegister(t, loader.WithMode(mode), harness.WithOurs(t))
					require.Equal(t, loader.ProviderForeign, harness.Provider(t, report, "Addons>Mish"))
					require.EqualValues(t, 7, binding.Apply[float32](t, "Addons>Mish", 1))
					require.InDelta(t, harness.MishOfOne, binding.Apply[float64](t, "Addons>Mish", 1), 1e-14, "ours serve the types that it lacks")
					require.Empty(t, harness.Codes(report))
				})
			})
		}
	}
}

func TestCopiesOfOurLibraryAreHarmless(t *testing.T) {
	harness.Fresh(t, func() {
		loadCopy := func() {
			_, err := tf.LoadLibrary(harness.Write(t, harness.Read(t, harness.Library(t)), t.TempDir(), "copy.so"))
			require.NoError(t, err)
		}
		loadCopy()
		report := harness.MustRegister(t, loader.WithMode(loader.Native), loader.WithThreads(1))
		require.Equal(t, loader.ProviderNative, harness.Provider(t, report, "Addons>Mish"))
		harness.MustRegister(t, harness.WithOurs(t), loader.WithLibraries(harness.Library(t)))
		loadCopy()
		binding.Serve(t, "transformer", 4, nil)
	})
}

func TestAnUnprefixedNameThatIsTakenIsLeftAlone(t *testing.T) {
	for name, mode := range sample("native", map[string]loader.Mode{"native": loader.Native, "fallback": loader.Fallback}) {
		t.Run(name, func(t *testing.T) {
			harness.Fresh(t, func() {
				_, err := tf.LoadLibrary(harness.OpLibrary(t, t.TempDir()+"/gelu.so", harness.Define("OP", "Gelu")))
				require.NoError(t, err)
				gelu, _ := harness.MustRegister(t, loader.WithMode(mode), harness.WithOurs(t)).Op("Gelu")
				require.Len(t, gelu.Kernels, 1)
				require.EqualValues(t, 7, binding.Apply[float32](t, "Gelu", 1))
				require.InDelta(t, 0.841192, binding.Apply[float32](t, "Addons>Gelu", 1), 1e-6)
			})
		})
	}
}
