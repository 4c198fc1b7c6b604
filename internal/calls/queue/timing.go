package queue

import (
	"math/bits"
	"slices"
	"time"
)

// Timing remembers how long the steps of one kind took. It belongs to one queue, whose lock guards it.
type Timing struct {
	// Varies says that inputs of one size may take very different times, as with a loop.
	Varies bool

	runs map[class]*runs
	// shares holds each recent step's time divided by the number of its calls, whatever their size.
	shares runs
}

// Size is what a step's time is taken to depend on.
type Size struct {
	Bytes int
	// Count is the sum of the inputs that are integer scalars. Those often set the amount of work, as a maximum length
	// does.
	Count uint64
}

// class is a range of sizes, and of how many steps ran at once.
type class struct{ bytes, count, crowd int }

func classOf(size Size, crowd int) class {
	return class{halfOctave(size.Bytes), bits.Len64(size.Count), halfOctave(crowd)}
}

// halfOctave numbers the ranges that start at 1, 2, 3, 4, 6, 8, 12 and so on.
func halfOctave(n int) int {
	if n < 4 {
		return n
	}
	length := bits.Len(uint(n))
	return 2*length - 2 + n>>(length-2)&1
}

// runs holds the latest times of one class of step. least and usual are their minimum and median. Both are zero until
// there are enoughRuns, so that one slow step does not decide them.
type runs struct {
	latest       [9]time.Duration
	count        int
	at           time.Time
	least, usual time.Duration
}

const enoughRuns = 3

func (r *runs) add(took time.Duration, now time.Time) {
	r.latest[r.count%len(r.latest)] = took
	r.count++
	r.at = now
	if r.count >= enoughRuns {
		latest := r.latest
		sorted := latest[:min(r.count, len(latest))]
		slices.Sort(sorted)
		r.least, r.usual = sorted[0], sorted[(len(sorted)-1)/2]
	}
}

// fresh reports whether the times are recent enough to refuse a call on. Refused calls add no times, so without this
// expiry one slow spell could have every later call refused.
func (r *runs) fresh(now time.Time) bool { return now.Sub(r.at) < time.Second+20*r.usual }

var noRuns runs

// like returns the times of steps of about a size, with crowd steps running at once. Lacking those, it tries ever smaller
// crowds.
func (t *Timing) like(size Size, crowd int) *runs {
	for c := classOf(size, crowd); c.crowd > 0; c.crowd-- {
		if r := t.runs[c]; r != nil && r.count >= enoughRuns {
			return r
		}
	}
	return &noRuns
}

func (t *Timing) add(size Size, crowd, calls int, took time.Duration, now time.Time) {
	c := classOf(size, crowd)
	if t.runs[c] == nil {
		if t.runs == nil {
			t.runs = map[class]*runs{}
		}
		t.runs[c] = &runs{}
	}
	t.runs[c].add(took, now)
	t.shares.add(took/time.Duration(calls), now)
}
