package inference

import (
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// Stats is a model's counters at one moment. All but Running and Waiting only ever grow.
type Stats struct {
	// Calls counts those that have returned. Of them, Refused got ErrOverloaded,
	// Abandoned got their context's error, and Failed got any other.
	Calls, Refused, Abandoned, Failed int64
	// Running is how many calls or batches TensorFlow is working on, even if
	// their callers have left. Waiting is the length of the queue.
	Running, Waiting int
	// AbandonedRuns counts the calls or batches that TensorFlow was running when their last caller left. AbandonedTime is
	// the whole time that it spent on those, from their start.
	AbandonedRuns int64
	AbandonedTime time.Duration
	// Batches counts the batches by their rows. A call that could have joined others but ran alone is one too.
	Batches map[int]int64
	// Unbatched has the reason for each signature that Options.Batching covers but that is not batched.
	Unbatched map[string]string
}

// Stats returns the model's counters, also after Close.
func (m *Model) Stats() Stats {
	c := &m.counters
	s := Stats{
		Refused: c.refused.Load(), Abandoned: c.abandoned.Load(), Failed: c.failed.Load(),
		AbandonedRuns: c.abandonedRuns.Load(), AbandonedTime: time.Duration(c.abandonedTime.Load()),
	}
	s.Calls = c.answered.Load() + s.Refused + s.Abandoned + s.Failed
	for _, q := range m.queues {
		running, waiting := q.Len()
		s.Running, s.Waiting = s.Running+running, s.Waiting+waiting
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s.Batches, s.Unbatched = maps.Clone(c.batches), maps.Clone(c.unbatched)
	return s
}

type counters struct {
	answered, refused, abandoned, failed atomic.Int64
	abandonedRuns, abandonedTime         atomic.Int64

	mu        sync.Mutex
	batches   map[int]int64
	unbatched map[string]string
}

func (c *counters) countCall(err error) {
	switch {
	case err == nil:
		c.answered.Add(1)
	case errors.Is(err, ErrOverloaded):
		c.refused.Add(1)
	case isContextError(err):
		c.abandoned.Add(1)
	default:
		c.failed.Add(1)
	}
}

func (c *counters) countAbandonedRun(start time.Time) {
	c.abandonedRuns.Add(1)
	c.abandonedTime.Add(int64(time.Since(start)))
}

func (c *counters) countBatch(rows int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.batches == nil {
		c.batches = map[int]int64{}
	}
	c.batches[rows]++
}

func (c *counters) noteUnbatched(signature string, why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unbatched == nil {
		c.unbatched = map[string]string{}
	}
	c.unbatched[signature] = why.Error()
}
