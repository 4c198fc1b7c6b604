// Package serving keeps a set of models current, as new versions of them arrive on disk.
//
//	models, err := serving.Open(ctx, nil, serving.Model{Name: "ranker", Path: "/models/ranker"})
//	defer models.Close()
//	lease, err := models.Acquire(serving.Ref{Name: "ranker"})
//	defer lease.Release()
//	outputs, err := lease.Model.Call(ctx, "", inputs)
//
// A new version is loaded and warmed up before it takes calls, and the one that it replaces closes after its last.
// A version that fails to load, as a half-copied or broken one does, displaces none,
// and is tried again when its files change.
//
// It uses no network. Package tfserving answers TensorFlow Serving's clients from a Set.
package serving

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
)

// Options are for all the models of a Set. Nil and the zero value mean the defaults.
type Options struct {
	// Inference is for loading each version, and Tags choose its graph, as for savedmodel.Open.
	Inference inference.Options
	Tags      []string
	// Poll is how often the folders are looked at: each second with 0, and only at Open and Configure if it is negative.
	// A version is loaded once its files have been left alone for that long, or for a second if that is less.
	Poll time.Duration
	// Retries is how many times a version that failed is tried again though its files are unchanged, since memory may have
	// been freed or a library installed: 5 with 0, and none if it is negative. RetryWait is the least time between tries,
	// and a minute with 0.
	Retries   int
	RetryWait time.Duration
	// Logger is told of each version that comes, fails or goes. It is slog's default if nil.
	Logger *slog.Logger
}

// The errors of Acquire and Status wrap one of these.
var (
	ErrNotFound = errors.New("not found")
	ErrNoLabel  = errors.New("no such label")
)

// Set holds models, each with the versions that its policy chooses. It is safe for concurrent use.
type Set struct {
	opts Options
	// loading is a semaphore that limits how many versions load at once.
	loading chan struct{}
	// work counts the watchers, and the versions that are closing.
	work sync.WaitGroup

	mu       sync.RWMutex
	watchers map[string]*watcher
	// wasReady is set once each model has had a version.
	wasReady, closed bool
}

// Open starts to watch some models, and returns when each has been tried. A model that has no good version
// is no error, since one may come: see Ready and Status. The context bounds only the wait.
func Open(ctx context.Context, opts *Options, models ...Model) (*Set, error) {
	s := &Set{opts: *cmp.Or(opts, &Options{}), loading: make(chan struct{}, max(runtime.GOMAXPROCS(0), 2))}
	o := &s.opts
	o.Poll, o.Retries, o.RetryWait = cmp.Or(o.Poll, time.Second), cmp.Or(o.Retries, 5), cmp.Or(o.RetryWait, time.Minute)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.Inference.Loader = slices.Concat([]loader.Option{loader.WithLogger(o.Logger)}, o.Inference.Loader)
	if err := s.Configure(models...); err != nil {
		return nil, err
	}
	if err := s.Wait(ctx); err != nil {
		go s.Close() // TensorFlow's own loading cannot be interrupted
		return nil, err
	}
	return s, nil
}

// Configure replaces the models, or on an error changes nothing. It does not wait for their versions to load.
// A model that keeps its name goes on with the versions that it has until others are ready.
func (s *Set) Configure(models ...Model) error {
	byName := map[string]*Model{}
	for _, model := range models {
		checked, err := model.checked()
		if err != nil {
			return err
		} else if byName[model.Name] != nil {
			return fmt.Errorf("two models are named %q: give each its own name", model.Name)
		}
		byName[model.Name] = checked
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the set of models is closed")
	}
	s.noteReady()
	s.replace(byName)
	return nil
}

func (s *Set) replace(models map[string]*Model) {
	watchers := map[string]*watcher{}
	for name, model := range models {
		if watchers[name] = s.watchers[name]; watchers[name] == nil {
			watchers[name] = s.watch(model)
		} else {
			watchers[name].configure(model)
		}
	}
	for name, w := range s.watchers {
		if watchers[name] == nil {
			w.stop()
		}
	}
	s.watchers = watchers
}

// Wait returns when the versions that the last Configure asked for have all been tried.
func (s *Set) Wait(ctx context.Context) error {
	s.mu.RLock()
	watchers := s.watchers
	s.mu.RUnlock()
	for _, w := range watchers {
		select {
		case <-w.tried():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Ready reports whether each model has had a warmed-up version. It then stays true until Close,
// so that adding a broken model does not take every replica of a service out at once.
func (s *Set) Ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteReady()
	return s.wasReady && !s.closed
}

func (s *Set) noteReady() {
	if s.wasReady || s.watchers == nil {
		return
	}
	for _, w := range s.watchers {
		if !w.isServing() {
			return
		}
	}
	s.wasReady = true
}

// Names returns the models' names, sorted.
func (s *Set) Names() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.watchers))
}

// Has reports whether a name is among Names.
func (s *Set) Has(name string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.watchers[name] != nil
}

func (s *Set) find(name string) (*watcher, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if w := s.watchers[name]; w != nil {
		return w, nil
	}
	return nil, fmt.Errorf("model %.80q is %w: the models are %q", name, ErrNotFound, slices.Sorted(maps.Keys(s.watchers)))
}

// Close waits for the leases to be released and for any load to end, and closes the models.
// It can be repeated, and its error is nil.
func (s *Set) Close() error {
	s.mu.Lock()
	s.closed = true
	s.replace(nil)
	s.mu.Unlock()
	s.work.Wait()
	return nil
}
