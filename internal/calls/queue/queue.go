// Package queue decides when calls run. A few run at once, and the rest wait in order, unless
// they could not finish by their deadlines. Waiting calls that can share a step start together.
package queue

import (
	"container/list"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Limits bound a queue.
type Limits struct {
	// Running is how many steps run at once. Rows is the most rows in a step that several calls share.
	Running, Rows int
	// Brief is how many more steps may run, if they usually take under a millisecond.
	Brief int
	// Waiting is how many calls with a deadline may wait. With Strict, those without one count too.
	Waiting int
	Strict  bool
}

// Queue is safe for concurrent use.
type Queue struct {
	limits Limits

	mu      sync.Mutex
	running []*Turn
	waiting list.List // of *Call, oldest first
	// bounded is how many of the waiting calls count against Limits.Waiting. backlog is the sum of all waiting calls'
	// shares.
	bounded int
	backlog time.Duration
	// rows is the sum of the Rows of the calls that wait or run.
	rows int
	// busy is the running time of all steps added together, as of the time counted. Its growth during a step tells how
	// many others ran beside that.
	busy    time.Duration
	counted time.Time
}

// New returns an empty queue.
func New(limits Limits) *Queue { return &Queue{limits: limits} }

// Call asks for one turn.
type Call struct {
	// Timing has the past times of its kind of step. With nil, nothing is predicted.
	Timing *Timing
	Size   Size
	// Calls of one Timing and one Group can share a step, if they have Rows.
	Group string
	Rows  int
	// Value is the caller's own data, which whoever runs a shared step finds in Turn.Calls.
	Value any

	deadline time.Time
	// share is the time that it is expected to add to a step.
	share time.Duration
	place *list.Element
	// decided is closed once a waiting call has a turn or a refusal.
	decided chan struct{}
	turn    *Turn
	refusal Refusal
}

// Turn is the right to run one step. Whoever entered Calls[0] must call End.
type Turn struct {
	Calls []*Call

	queue       *Queue
	size        Size
	start, end  time.Time // the end is a prediction
	busyAtStart time.Duration
}

// Refusal says why a call gets no turn.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Enter waits for the call's turn. Its error is a Refusal or the context's. A turn may come just as the context ends.
func (q *Queue) Enter(ctx context.Context, c *Call) (*Turn, error) {
	c.deadline, _ = ctx.Deadline()
	q.mu.Lock()
	q.admit(c)
	waits := c.place != nil
	q.mu.Unlock()
	if waits {
		select {
		case <-c.decided:
		case <-ctx.Done():
			if q.leave(c) {
				return nil, ctx.Err()
			}
		}
	}
	if c.turn == nil {
		return nil, c.refusal
	}
	return c.turn, nil
}

// admit starts a call, refuses it, or has it wait.
func (q *Queue) admit(c *Call) {
	switch now := time.Now(); {
	case q.hasPlaceFor(c) && q.mayFinish(c, now):
		if q.waiting.Len() == 0 {
			q.start([]*Call{c}, c.Size, now)
		} else {
			q.push(c)
			q.dispatch(now)
		}
	case len(q.running) == 0:
		c.refusal = q.tooSlow(c, 0, now)
	case q.isBounded(c) && q.bounded >= q.limits.Waiting:
		c.refusal = Refusal(fmt.Sprintf("its queue is full, with %d calls", q.bounded))
	case !fits(c.deadline, q.wait(c, now)+c.usual(c.Size, len(q.running)), now):
		c.refusal = q.tooSlow(c, q.wait(c, now), now)
	default:
		q.push(c)
		q.dispatch(now)
	}
}

// brief is the time under which a step spends much of it waiting for threads to wake, so more can run than there are
// cores.
const brief = time.Millisecond

func (q *Queue) hasPlaceFor(c *Call) bool {
	switch {
	case len(q.running) < q.limits.Running:
		return true
	case len(q.running) >= q.limits.Running+q.limits.Brief:
		return false
	}
	takes := c.usual(c.Size, q.limits.Running)
	return 0 < takes && takes < brief
}

// dispatch gives the free places to the oldest calls that can still use them.
func (q *Queue) dispatch(now time.Time) {
	for q.waiting.Len() > 0 {
		c := q.waiting.Front().Value.(*Call)
		last := q.waiting.Len() == 1
		switch {
		case !q.hasPlaceFor(c):
			return
		case fits(c.deadline, c.usual(c.Size, len(q.running)+1), now), last && q.mayFinish(c, now):
			calls, size := q.gather(c, now)
			q.start(calls, size, now)
			for _, call := range calls {
				q.remove(call)
			}
		case last && len(q.running) > 0:
			return // it may be quick enough once it has more of the cores
		default:
			c.refusal = q.tooSlow(c, 0, now)
			q.remove(c)
		}
	}
}

// mostPassed is how many unsuitable calls gather skips before it gives up looking for more.
const mostPassed = 1024

// gather returns the oldest call, and the waiting calls that can share its step without any of them missing its deadline.
func (q *Queue) gather(first *Call, now time.Time) ([]*Call, Size) {
	calls, size, rows, deadline := []*Call{first}, first.Size, first.Rows, first.deadline
	// Spread the rows over the running places. If one step took them all, the other places would run single calls, which
	// cost most per row.
	most := min(q.limits.Rows, (q.rows+q.limits.Running-1)/q.limits.Running)
	place := first.place.Next()
	for passed := 0; place != nil && rows > 0 && rows < most && passed < mostPassed; place = place.Next() {
		c := place.Value.(*Call)
		if c.Timing != first.Timing || c.Group != first.Group || c.Rows == 0 || rows+c.Rows > q.limits.Rows {
			passed++
			continue
		}
		joined, earliest := Size{size.Bytes + c.Size.Bytes, size.Count}, earlier(deadline, c.deadline)
		if !fits(earliest, first.usual(joined, len(q.running)+1), now) {
			passed++
			continue
		}
		calls, size, rows, deadline = append(calls, c), joined, rows+c.Rows, earliest
	}
	return calls, size
}

func (q *Queue) start(calls []*Call, size Size, now time.Time) {
	turn := &Turn{Calls: calls, queue: q, size: size, start: now, busyAtStart: q.countBusy(now)}
	q.running = append(q.running, turn)
	turn.end = now.Add(calls[0].usual(size, len(q.running)))
	for _, c := range calls {
		c.turn = turn
		q.rows += c.Rows
	}
}

// End frees the turn's place. Pass whole as true if the step ran once and to its end: only then is its time used for
// predictions.
func (t *Turn) End(whole bool) {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	took, busy := max(now.Sub(t.start), 1), q.countBusy(now)-t.busyAtStart
	if timing := t.Calls[0].Timing; timing != nil && whole {
		crowd := max(int((busy+took/2)/took), 1)
		timing.add(t.size, crowd, len(t.Calls), took, now)
	}
	for _, c := range t.Calls {
		q.rows -= c.Rows
	}
	i := slices.Index(q.running, t)
	q.running = slices.Delete(q.running, i, i+1)
	q.dispatch(now)
}

func (q *Queue) countBusy(now time.Time) time.Duration {
	q.busy += time.Duration(len(q.running)) * now.Sub(q.counted)
	q.counted = now
	return q.busy
}

func (q *Queue) isBounded(c *Call) bool { return q.limits.Strict || !c.deadline.IsZero() }

func (q *Queue) push(c *Call) {
	c.share, c.decided = q.share(c), make(chan struct{})
	c.place = q.waiting.PushBack(c)
	q.backlog, q.rows = q.backlog+c.share, q.rows+c.Rows
	if q.isBounded(c) {
		q.bounded++
	}
}

func (q *Queue) remove(c *Call) {
	q.waiting.Remove(c.place)
	c.place = nil
	q.backlog, q.rows = q.backlog-c.share, q.rows-c.Rows
	if q.isBounded(c) {
		q.bounded--
	}
	close(c.decided)
}

// leave reports whether the call was still waiting.
func (q *Queue) leave(c *Call) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := c.place != nil
	if waiting {
		q.remove(c)
	}
	return waiting
}

// Len returns how many steps are running, and how many calls are waiting.
func (q *Queue) Len() (running, waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.running), q.waiting.Len()
}
