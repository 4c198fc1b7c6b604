//go:build slow

package foreign

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestLibrariesThatClash(t *testing.T) {
	for _, how := range []string{"together", "in turn"} {
		t.Run(how, func(t *testing.T) {
			harness.Fresh(t, func() {
				// Like two copies of one protobuf file, each claims a name in a registry that they share.
				dir := t.TempDir()
				flags := append(harness.Needing(t, dir, "libregistry.so", "int claims;"),
					"-DEXTRA=extern int claims;", `-DON_LOAD=if (claims++) abort()`)
				first := harness.OpLibrary(t, dir+"/a.so", append(flags, harness.Define("OP", "First"))...)
				second := harness.OpLibrary(t, dir+"/b.so", append(flags, harness.Define("OP", "Second"))...)
				if how == "in turn" {
					harness.MustLoad(t, first)
				}
				report := harness.MustLoad(t, second, loader.WithLibraries(first))
				require.Equal(t, []abi.Code{abi.TrialFailed}, harness.Codes(report))
				require.Contains(t, report.Warnings[0].Message, "b.so loads alone, but not after")
				require.EqualValues(t, 7, binding.Apply[float32](t, "First", 0))
			})
		})
	}
}
