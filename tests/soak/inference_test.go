package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// impatient is a client that calls through package inference. It gives up on calls at any
// point in their course, and makes so much garbage that the collector runs during most of them.
type impatient map[string]*subject

// subject is a model of the impatient client's, and how its calls have ended in all its versions.
type subject struct {
	fixture  *harness.Fixture
	dir      string
	options  *inference.Options
	failures []failure
	// lasting is the version that is loaded for the whole soak.
	lasting *inference.Model

	cancelled, expired, failed atomic.Int64
}

// batched ends the name of a fixture whose calls are joined.
const batched = ", batched"

func newImpatient(t *testing.T, w workload) client {
	debug.SetGCPercent(20)
	return impatient(newSubjects(t, w))
}

func newSubjects(t *testing.T, w workload) map[string]*subject {
	subjects := map[string]*subject{}
	for name := range w.opCalls {
		fixtureName, isBatched := strings.CutSuffix(name, batched)
		fixture := harness.Load(t, fixtureName)
		options := &inference.Options{Loader: []loader.Option{loader.WithMode(w.mode)}}
		if isBatched {
			// The warm-up must meet every size of batch, since oneDNN caches 3 MB of kernels for each. tests/memory has many sizes.
			options.Batching = &inference.Batching{Signatures: []string{"serving_default"}, MaxRows: 6}
		}
		subjects[name] = &subject{
			fixture: fixture, dir: withFailingSignature(t, fixture), options: options, failures: failuresOf(t, fixtureName, fixture),
		}
	}
	return subjects
}

// load returns a model whose check makes a call in full and then abandons one. Closing
// it therefore often finds TensorFlow still at work for an abandoned one.
func (c impatient) load(name string) (model, error) {
	s := c[name]
	loaded, err := inference.Load(context.Background(), s.dir, s.options)
	if err != nil {
		return model{}, err
	}
	s.lasting = cmp.Or(s.lasting, loaded)
	answer := func(ctx context.Context) error { return s.fixture.Call(ctx, loaded) }
	check := func() error {
		if err := answer(context.Background()); err != nil {
			return err
		}
		makeGarbage()
		return s.abandon(answer)
	}
	return model{check: check, fail: func(int) error { return s.fail(loaded) }, close: loaded.Close}, nil
}

// fail makes each call that gives no answer twice: with a distant deadline, as a service's calls have, and abandoned.
func (s *subject) fail(loaded *inference.Model) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	for _, f := range s.failures {
		if f.cause != "" {
			err = errors.Join(err, f.call(ctx, loaded))
			s.failed.Add(1)
		}
		err = errors.Join(err, s.abandon(func(ctx context.Context) error { return f.call(ctx, loaded) }))
	}
	return err
}

// abandon makes a call that is cancelled, or passes its deadline, after 1 µs to 16 ms. One that is done sooner must be right.
func (s *subject) abandon(call func(context.Context) error) error {
	patience := time.Microsecond << rand.N(15)
	if rand.N(2) == 0 {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		defer time.AfterFunc(patience, cancel).Stop()
		if err := call(ctx); !errors.Is(err, context.Canceled) {
			return err
		}
		s.cancelled.Add(1)
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := call(ctx); !ranOutOfTime(err) {
		return err
	}
	s.expired.Add(1)
	return nil
}

// ranOutOfTime reports whether a call passed its deadline, or was refused because it would have.
func ranOutOfTime(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, inference.ErrOverloaded)
}

var garbage atomic.Pointer[[]byte]

// makeGarbage overwrites freed memory of many sizes, so that whatever still reads it gets a wrong answer.
func makeGarbage() {
	for size := 8; size <= 16<<10; size *= 2 {
		block := slices.Repeat([]byte{0xA5}, size)
		garbage.Store(&block)
	}
}

// callsAtOnce allows each caller one abandoned call beside the one that it waits for.
func (impatient) callsAtOnce() int { return 2 * callers }

func (c impatient) warmedUp() {
	for _, s := range c {
		s.cancelled.Store(0)
		s.expired.Store(0)
		s.failed.Store(0)
	}
}

func (c impatient) finish(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		cancelled, expired, failed := c[name].cancelled.Load(), c[name].expired.Load(), c[name].failed.Load()
		fmt.Printf("%s: %d calls cancelled, %d out of time and %d failed\n", name, cancelled, expired, failed)
		require.Positive(t, min(cancelled, expired, failed), name)
		if strings.HasSuffix(name, batched) {
			batches := c[name].lasting.Stats().Batches
			fmt.Println("batches by their rows:", batches)
			require.Greater(t, len(batches), 1, "no calls were joined")
		}
	}
	var collector debug.GCStats
	debug.ReadGCStats(&collector)
	fmt.Printf("%d collections since the start\n", collector.NumGC)
}
