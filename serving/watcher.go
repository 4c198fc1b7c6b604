package serving

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
)

// watcher keeps one model's versions as its folder and its policy say. It has a goroutine
// of its own, so that a slow load holds up no other model.
type watcher struct {
	set    *Set
	logger *slog.Logger
	stop   context.CancelFunc
	// wake has the goroutine read the folder now, ahead of the next poll.
	wake chan struct{}

	// mu guards the rest. Only the watcher's goroutine writes the fields from live on, so it may read those without the
	// lock.
	mu     sync.Mutex
	config *Model
	// looked is closed once look has finished with the current config. started says that it has finished at least once.
	looked  chan struct{}
	started bool
	// added holds the Specific versions that a change of the config has asked for, until one of them is served.
	added []int64
	// oldLabels holds what labels named before the config moved them.
	oldLabels map[string]int64

	live    map[int64]*version
	failed  map[int64]*failure
	loading *int64
	// retired holds the last few versions that were taken out of service, oldest first.
	retired []*version
	// problem is why the folder had no versions at the last look.
	problem error
}

var errHeldOver = errors.New("a version that the folder or the config no longer has is still served, until its replacement is ready")

// mostRetired bounds the history that Status gives.
const mostRetired = 10

// version is a version of a model that has loaded.
type version struct {
	number int64
	files  snapshot.Stamp
	model  *inference.Model
	leases sync.WaitGroup
	// The watcher's lock guards these. heldOver says that it is still served only because its replacement is not ready.
	heldOver, closed bool
}

// failure records the last failed attempt to load a version's files.
type failure struct {
	files snapshot.Stamp
	err   error
	tries int
	at    time.Time
}

func (s *Set) watch(config *Model) *watcher {
	ctx, stop := context.WithCancel(context.Background())
	w := &watcher{
		set: s, logger: s.opts.Logger.With("model", config.Name), stop: stop, wake: make(chan struct{}, 1),
		config: config, looked: make(chan struct{}), live: map[int64]*version{}, failed: map[int64]*failure{},
	}
	s.work.Go(func() { w.run(ctx) })
	return w
}

func (w *watcher) configure(config *Model) {
	w.mu.Lock()
	defer w.mu.Unlock()
	old := map[string]int64{}
	for label := range config.Labels {
		if v := w.labelled(label); v != nil {
			old[label] = v.number
		}
	}
	w.added = slices.DeleteFunc(slices.Clone(config.Specific), func(number int64) bool {
		return slices.Contains(w.config.Specific, number) && !slices.Contains(w.added, number)
	})
	if w.config, w.oldLabels = config, old; isClosed(w.looked) {
		w.looked = make(chan struct{})
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (w *watcher) tried() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.looked
}

func (w *watcher) isServing() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.started && len(w.live) > 0
}

func (w *watcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		w.look(ctx)
		var poll <-chan time.Time
		if w.set.opts.Poll > 0 {
			poll = time.After(w.set.opts.Poll)
		}
		select {
		case <-poll:
		case <-w.wake:
		case <-ctx.Done():
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, v := range w.live {
		w.retire(v)
	}
	w.finishLook()
}
