package memory

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// refuse acts as a call that was refused an allocation which might fit at another time.
func refuse() bool {
	ledger.refusals.Add(1)
	return true
}

func TestALoneCallRunsOnce(t *testing.T) {
	for name, call := range map[string]func() bool{
		"it succeeds": func() bool { return false }, "it can never fit": func() bool { return true }, "it is refused": refuse,
	} {
		runs := 0
		Rebase()
		require.NoError(t, Retry(t.Context(), true, func() bool {
			runs++
			return call()
		}))
		assert.Equal(t, 1, runs, name)
	}
}

func TestCallsThatWereInEachOthersWayRunAgainIfTheyMay(t *testing.T) {
	Rebase()
	var callers, started sync.WaitGroup
	started.Add(3)
	for _, c := range []struct {
		repeatable bool
		want       int
	}{{true, 2}, {true, 2}, {false, 1}} {
		callers.Go(func() {
			runs := 0
			assert.NoError(t, Retry(t.Context(), c.repeatable, func() bool {
				if runs++; runs > 1 {
					return false
				}
				started.Done()
				started.Wait()
				time.Sleep(15 * poll) // filling memory
				return refuse()
			}))
			assert.Equal(t, c.want, runs)
		})
	}
	callers.Wait()
}

func TestTheContextEndsTheWaitForATurn(t *testing.T) {
	turn <- struct{}{}
	defer func() { <-turn }()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, Retry(ctx, true, func() bool {
		time.Sleep(brief + poll)
		return refuse()
	}), context.Canceled)
	require.NoError(t, Retry(t.Context(), true, refuse), "a brief call needs no turn")
}
