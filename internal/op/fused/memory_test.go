//go:build slow

package fused_test

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAttentionMemoryIsLinearInTheLength(t *testing.T) {
	const tokens = 8192 // the scores of one head would take 256 MiB
	x := seeded(4).normal(0, 1, 1, tokens, 1, 2)
	require.NoError(t, useThreads(2))
	bert.of(zeros(1, 1, 1, 1), zeros(1, 1, 1, 1), zeros(1, 1, 1, 1), zeros()).result(t, native) // starts the session
	require.NoError(t, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))                   // resets the peak
	peak := func() int {
		status, err := os.ReadFile("/proc/self/status")
		require.NoError(t, err)
		kibibytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		require.NoError(t, err)
		return kibibytes << 10
	}
	before := peak()
	bert.of(x, x, x, zeros(tokens)).result(t, native)
	require.Less(t, peak()-before, 32<<20)
}
