package addons_test

import (
	"os"
	"testing"

	"github.com/opbridge-go/opbridge/internal/op/isatest"
)

// On the lower instruction sets the native kernel also stands in for the fallback,
// which would only repeat itself slowly.
const nativeOnly = "OPBRIDGE_TEST_NATIVE_ONLY"

func init() {
	if os.Getenv(nativeOnly) != "" {
		ways["fallback"] = ways["native"]
	}
}

func TestLowerInstructionSets(t *testing.T) {
	const tests, inGo = "Match|Shrinks|Tanh|Lisht", "SkipGram|ParseTime"
	t.Setenv(nativeOnly, "1")
	isatest.Rerun(t, "TestResamplerMatchesItsFormula", "-test.run="+tests, "-test.skip="+inGo)
}
