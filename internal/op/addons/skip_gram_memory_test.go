//go:build slow && !race

// The race detector maps memory of its own for Go's, which an address limit would deny it.

package addons_test

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// limitAddresses lets the process map so many more bytes.
func limitAddresses(t *testing.T, more uint64) {
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(t, err)
	pages, err := strconv.ParseUint(strings.Fields(string(statm))[0], 10, 64)
	require.NoError(t, err)
	limit := pages*uint64(os.Getpagesize()) + more
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit}))
}

// Every result here is under the limit on one result, and would end the process if it were allocated.
func TestSkipGramRefusesWhatTheProcessHasNoRoomFor(t *testing.T) {
	t.Setenv("MALLOC_ARENA_MAX", "1") // or each thread's arena takes addresses for as long as there are any
	if !onPlainMalloc(t) {
		return
	}
	allPairs := func(tokens tensor.Tensor) call { return skipGram(0, 0, tokens, window{1e6, 1e6, 0, -1, 1}) }
	words := func(count, size int) tensor.Tensor {
		return tensor.Tensor{Type: tfpb.DataType_DT_STRING, Shape: []int64{int64(count)}, Strings: slices.Repeat([]string{strings.Repeat("x", size)}, count)}
	}
	for _, tokens := range []tensor.Tensor{zeros(i64, 1), words(1, 1)} {
		_, err := allPairs(tokens).run(ways["fallback"]) // starts the session and its threads
		require.NoError(t, err)
	}
	limitAddresses(t, 800<<20)

	for name, c := range map[string]call{
		"1 GB in Go":                  allPairs(zeros(i64, 8000)),
		"1 GB only once it is copied": allPairs(words(70, 1e5)),
	} {
		_, err := c.run(ways["fallback"])
		var status *capi.Error
		require.ErrorAs(t, err, &status, name)
		assert.Equal(t, capi.ResourceExhausted, status.Code, name)
		assert.ErrorContains(t, err, "too little memory is free", name)
	}

	var callers sync.WaitGroup
	var refusals atomic.Int32
	kept := make([][]tensor.Tensor, 12)
	for i := range kept {
		callers.Go(func() {
			var err error
			kept[i], err = allPairs(zeros(i64, 2000)).run(ways["fallback"]) // 64 MB
			if err != nil && assert.ErrorContains(t, err, "too little memory is free") {
				refusals.Add(1)
			}
		})
	}
	callers.Wait()
	assert.Positive(t, refusals.Load())

	clear(kept)
	_, err := allPairs(zeros(i64, 1000)).run(ways["fallback"])
	assert.NoError(t, err, "there is room again for 16 MB")
}
