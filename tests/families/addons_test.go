// Package families takes whole models of each op family through Prepare or RegisterAll, in each mode.
// CI runs it on every tested TensorFlow.
package families

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/addons"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// The tests that share this process load our library, or need none. A test of each mode uses harness.Fresh.
func TestMain(m *testing.M) { harness.RunWithEmptyCache(m) }

func TestAddonsModelsRunInBothModes(t *testing.T) {
	for mode, want := range map[loader.Mode]loader.Provider{loader.Native: loader.ProviderNative, loader.Fallback: loader.ProviderFallback} {
		t.Run(string(mode), func(t *testing.T) {
			harness.Fresh(t, func() {
				logged := harness.CaptureLog(t)
				report := harness.MustRegister(t, loader.WithMode(mode), harness.WithOurs(t))
				for _, op := range addons.Family.Ops() {
					for _, name := range op.Names() {
						if op.Native {
							require.Equal(t, want, harness.Provider(t, report, name), name)
						} else {
							require.Equal(t, loader.ProviderFallback, harness.Provider(t, report, name), name)
						}
					}
				}
				for _, name := range []string{"transformer", "beam_search", "control_flow"} {
					binding.Serve(t, name, 64, nil)
				}
				require.InDelta(t, 0.841192, binding.Apply[float32](t, "Gelu", 1), 1e-6, "the unprefixed name")
				require.Empty(t, logged())
				// The first call knows what it has just registered. The second asks TensorFlow.
				require.Equal(t, report, harness.MustRegister(t, loader.WithMode(mode), harness.WithOurs(t)))
				require.Equal(t, mode == loader.Native, len(report.Libraries) == 1)
			})
		})
	}
}
