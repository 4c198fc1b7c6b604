package queue

import (
	"fmt"
	"time"
)

// fits reports whether something would end by a deadline, even if it took a quarter longer. The zero time is no deadline.
func fits(deadline time.Time, takes time.Duration, now time.Time) bool {
	return deadline.IsZero() || takes+takes/4 < deadline.Sub(now)
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// usual returns the median time of the call's kind of step, for inputs of a size and with crowd steps running at once. It
// is 0 if that is not known.
func (c *Call) usual(size Size, crowd int) time.Duration {
	if c.Timing == nil {
		return 0
	}
	return c.Timing.like(size, crowd).usual
}

// share returns how long a waiting call is expected to occupy a running place. For a call that may be batched, or whose
// size is new, that is the recent time of a step divided by its calls.
func (q *Queue) share(c *Call) time.Duration {
	if alone := c.usual(c.Size, q.limits.Running); c.Timing == nil || c.Rows == 0 && alone > 0 {
		return alone
	}
	return c.Timing.shares.usual
}

// wait returns how long a new call would wait. Some step must be running.
func (q *Queue) wait(c *Call, now time.Time) time.Duration {
	if c.deadline.IsZero() {
		return 0
	}
	first := q.running[0].end
	for _, turn := range q.running {
		first = earlier(first, turn.end)
	}
	return max(first.Sub(now), 0) + q.backlog/time.Duration(q.limits.Running)
}

// mayFinish reports whether to start a call that has a free place and nobody behind it. Refusing such a call helps no
// other, so this is more lenient than fits: it allows no margin, ignores old times, and if nothing is running goes by the
// quickest recent time.
func (q *Queue) mayFinish(c *Call, now time.Time) bool {
	if c.deadline.IsZero() || c.Timing == nil || c.Timing.Varies {
		return true
	}
	runs := c.Timing.like(c.Size, len(q.running)+1)
	takes := runs.usual
	if len(q.running) == 0 {
		takes = runs.least
	}
	return takes <= c.deadline.Sub(now) || !runs.fresh(now)
}

func (q *Queue) tooSlow(c *Call, wait time.Duration, now time.Time) Refusal {
	takes := c.usual(c.Size, min(len(q.running)+1, q.limits.Running))
	round := func(d time.Duration) time.Duration { return max(d, 0).Round(10 * time.Microsecond) }
	text := fmt.Sprintf("the call has %v left, and such calls take about %v", round(c.deadline.Sub(now)), round(takes))
	if wait > 0 {
		text += fmt.Sprintf(" after a wait of %v", round(wait))
	}
	return Refusal(text)
}
