package queue

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// These tests run on synctest's clock, so no time in them is real.

const ms = time.Millisecond

// serve makes a call whose step takes some time. If allowed is 0, the call has no deadline.
func serve(q *Queue, c *Call, allowed, takes time.Duration) error {
	ctx := context.Background()
	if allowed > 0 {
		limited, cancel := context.WithTimeout(ctx, allowed)
		defer cancel()
		ctx = limited
	}
	turn, err := q.Enter(ctx, c)
	if err != nil {
		return err
	}
	if turn.Calls[0] == c {
		time.Sleep(takes)
		turn.End(true)
	}
	return nil
}

func learn(t *testing.T, q *Queue, like Call, takes time.Duration) {
	for range enoughRuns {
		c := like
		require.NoError(t, serve(q, &c, 0, takes))
	}
}

// start makes a call in the background, and waits until it runs or waits.
func start(q *Queue, c *Call, allowed, takes time.Duration) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- serve(q, c, allowed, takes) }()
	synctest.Wait()
	return outcome
}

func requireRefused(t *testing.T, q *Queue, c *Call, allowed time.Duration, why string) {
	t.Helper()
	before := time.Now()
	err := serve(q, c, allowed, 0)
	require.ErrorAs(t, err, new(Refusal))
	require.ErrorContains(t, err, why)
	require.Zero(t, time.Since(before), "it was not refused at once")
}

func TestOnlyBriefStepsTakeTheExtraPlaces(t *testing.T) {
	for name, test := range map[string]struct {
		learnt  time.Duration
		running int
	}{"brief": {ms / 5, 4}, "long": {2 * ms, 2}, "not known": {0, 2}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q, timing := New(Limits{Running: 2, Brief: 2}), &Timing{}
				if test.learnt > 0 {
					learn(t, q, Call{Timing: timing}, test.learnt)
				}
				var outcomes []<-chan error
				for range 7 {
					outcomes = append(outcomes, start(q, &Call{Timing: timing}, 0, ms/5))
				}
				running, _ := q.Len()
				require.Equal(t, test.running, running)
				for _, outcome := range outcomes {
					require.NoError(t, <-outcome)
				}
			})
		})
	}
}

func TestCallsRunInOrderAndNoMoreThanTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, begin := New(Limits{Running: 2}), time.Now()
		var outcomes []<-chan error
		for range 7 {
			outcomes = append(outcomes, start(q, &Call{}, 0, 10*ms))
		}
		running, waiting := q.Len()
		require.Equal(t, []int{2, 5}, []int{running, waiting})
		for i, outcome := range outcomes {
			require.NoError(t, <-outcome)
			require.Equal(t, time.Duration(i/2+1)*10*ms, time.Since(begin))
		}
	})
}

func TestTheBoundSparesCallsWithNoDeadlineUnlessItIsStrict(t *testing.T) {
	for _, strict := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			q := New(Limits{Running: 1, Waiting: 1, Strict: strict})
			start(q, &Call{}, 0, ms)
			queued := start(q, &Call{}, time.Hour, ms)
			requireRefused(t, q, &Call{}, time.Hour, "queue is full")
			require.Equal(t, strict, serve(q, &Call{}, 0, ms) != nil)
			require.NoError(t, <-queued)
		})
	}
}

func TestACallThatLeavesGivesUpItsPlaceInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(Limits{Running: 1, Waiting: 1})
		start(q, &Call{}, 0, time.Second)
		require.ErrorIs(t, serve(q, &Call{}, ms, 0), context.DeadlineExceeded)
		require.NoError(t, serve(q, &Call{}, time.Hour, 0))
	})
}

func TestTheWaitCountsAgainstADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, timing := New(Limits{Running: 1, Waiting: 9}), &Timing{}
		learn(t, q, Call{Timing: timing}, 100*ms)
		start(q, &Call{Timing: timing}, 0, 100*ms)
		start(q, &Call{Timing: timing}, 0, 100*ms)
		requireRefused(t, q, &Call{Timing: timing}, 290*ms, "290ms left, and such calls take about 100ms after a wait of 200ms")
		require.NoError(t, serve(q, &Call{Timing: timing}, 400*ms, 100*ms))
	})
}

func TestAnIdleQueueRefusesOnlyOnStrongEvidence(t *testing.T) {
	large := Size{Bytes: 1000, Count: 1000}
	for name, test := range map[string]struct {
		varies  bool
		size    Size
		later   time.Duration
		refused bool
	}{
		"a like call":     {size: large, refused: true},
		"a smaller input": {size: Size{Bytes: 500, Count: 1000}},
		"a smaller count": {size: Size{Bytes: 1000, Count: 10}},
		"a loop":          {size: large, varies: true},
		"old evidence":    {size: large, later: 4 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q, timing := New(Limits{Running: 2}), &Timing{Varies: test.varies}
				learn(t, q, Call{Timing: timing, Size: large}, 100*ms)
				time.Sleep(test.later)
				if test.refused {
					requireRefused(t, q, &Call{Timing: timing, Size: test.size}, 50*ms, "take about 100ms")
					return
				}
				for range 2 { // One quick run is enough to let in the next.
					require.NoError(t, serve(q, &Call{Timing: timing, Size: test.size}, 50*ms, ms))
				}
			})
		})
	}
}

func TestOneSlowRunRefusesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, timing := New(Limits{Running: 1, Waiting: 9}), &Timing{}
		for _, takes := range []time.Duration{time.Second, ms, ms} {
			require.NoError(t, serve(q, &Call{Timing: timing}, 0, takes))
			start(q, &Call{}, 0, ms)
			require.NoError(t, serve(q, &Call{Timing: timing}, 20*ms, ms))
		}
	})
}

func TestWhichCallsShareAStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, timing := New(Limits{Running: 1, Rows: 4, Waiting: 9}), &Timing{}
		learn(t, q, Call{Timing: timing, Size: Size{Bytes: 1000}}, time.Minute)
		start(q, &Call{}, 0, ms)
		calls := []*Call{
			{Value: "first", Timing: timing, Rows: 1},
			{Value: "another group", Timing: timing, Rows: 1, Group: "other"},
			{Value: "another signature", Timing: &Timing{}, Rows: 1},
			{Value: "no rows", Timing: timing},
			{Value: "too slow for the first's deadline", Timing: timing, Rows: 1, Size: Size{Bytes: 1000}},
			{Value: "second", Timing: timing, Rows: 2},
			{Value: "too many rows", Timing: timing, Rows: 2, Size: Size{Bytes: 1}},
			{Value: "third", Timing: timing, Rows: 1},
		}
		outcomes := []<-chan error{start(q, calls[0], time.Second, ms)}
		for _, c := range calls[1:] {
			outcomes = append(outcomes, start(q, c, 0, ms))
		}
		for _, outcome := range outcomes {
			require.NoError(t, <-outcome)
		}
		var joined []any
		for _, c := range calls[0].turn.Calls {
			joined = append(joined, c.Value)
		}
		require.Equal(t, []any{"first", "second", "third"}, joined)
		time.Sleep(time.Second)
	})
}

// machine shares its cores among steps, each of which can use some of them.
type machine struct {
	cores, perStep float64
	queue          *Queue
}

// work simulates a step that needs a total amount of one core's time.
func (m machine) work(total time.Duration) {
	const parts = 20
	for range parts {
		running, _ := m.queue.Len()
		time.Sleep(time.Duration(float64(total/parts) / min(m.perStep, m.cores/float64(running))))
	}
}

func TestOverloadKeepsMostOfTheCapacity(t *testing.T) {
	const deadline = 250 * ms
	for _, test := range []struct {
		cores, perStep float64
		work           time.Duration
	}{
		{2, 1.6, 10 * ms}, {2, 1.6, 80 * ms},
		{2, 2, 300 * ms},  // Two at once are both late.
		{16, 8, 400 * ms}, // So are all, if each has one core.
		{8, 1, 150 * ms},  // One at a time gains nothing.
	} {
		for _, load := range []float64{2, 10} {
			t.Run(fmt.Sprint(test, load), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					const calls = 300
					m, timing := machine{test.cores, test.perStep, New(Limits{Running: int(test.cores), Waiting: 4096})}, &Timing{}
					gap := float64(test.work) / test.cores
					random, begin := rand.New(rand.NewPCG(1, 2)), time.Now()
					var counting sync.Mutex
					var inTime, late float64
					var done sync.WaitGroup
					for range int(calls * load) {
						time.Sleep(time.Duration(gap / load * (0.5 + random.Float64())))
						work := time.Duration(float64(test.work) * (0.9 + 0.2*random.Float64()))
						done.Go(func() {
							ctx, cancel := context.WithTimeout(context.Background(), deadline)
							defer cancel()
							turn, err := m.queue.Enter(ctx, &Call{Timing: timing})
							if err == nil {
								m.work(work)
								turn.End(true)
							}
							counting.Lock()
							defer counting.Unlock()
							if ctx.Err() != nil {
								late++
							} else if !errors.As(err, new(Refusal)) {
								inTime++
							}
						})
					}
					done.Wait()
					require.Greater(t, inTime/(float64(time.Since(begin))/gap), 0.85)
					require.Less(t, late/(calls*load), 0.1, "too many were neither answered nor refused")
				})
			})
		}
	}
}

func TestHalfOctaves(t *testing.T) {
	var got []int
	for n := range 17 {
		got = append(got, halfOctave(n))
	}
	require.Equal(t, []int{0, 1, 2, 3, 4, 4, 5, 5, 6, 6, 6, 6, 7, 7, 7, 7, 8}, got)
}

func TestThePlacesShareTheRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(Limits{Running: 2, Rows: 32})
		start(q, &Call{}, 0, ms)
		start(q, &Call{}, 0, 2*ms)
		calls := make([]*Call, 20)
		for i := range calls {
			calls[i] = &Call{Rows: 1}
			start(q, calls[i], 0, 10*ms)
		}
		time.Sleep(time.Second)
		synctest.Wait()
		require.Len(t, calls[0].turn.Calls, 10)
		require.Len(t, calls[19].turn.Calls, 10)
		require.Zero(t, q.rows)
	})
}
