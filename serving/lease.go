package serving

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/opbridge-go/opbridge/inference"
)

// Ref names a version of a model: by its number, or else by a label, or else the highest that is served.
type Ref struct {
	Name    string
	Version *int64
	Label   string
}

// Lease keeps a version open, even if another takes its place. Hold it for one request, and do not close its Model.
type Lease struct {
	Model   *inference.Model
	Version int64

	held atomic.Pointer[version]
}

// Release ends the lease. It can be repeated.
func (l *Lease) Release() {
	if v := l.held.Swap(nil); v != nil {
		v.leases.Done()
	}
}

// Acquire returns a lease on a version that is served. It never waits.
// Its error wraps ErrNotFound or ErrNoLabel, and says why a version that should be served is not.
func (s *Set) Acquire(ref Ref) (*Lease, error) {
	w, err := s.find(ref.Name)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	number, err := w.resolve(ref)
	if err != nil {
		return nil, err
	}
	v := w.live[number]
	if v == nil {
		return nil, w.notServed(number)
	}
	v.leases.Add(1)
	lease := &Lease{Model: v.model, Version: number}
	lease.held.Store(v)
	return lease, nil
}

// anyVersion is what a Ref with no number and no label means while no version is served.
const anyVersion = -1

// resolve returns the number that a Ref means now, whether that is served or not.
func (w *watcher) resolve(ref Ref) (int64, error) {
	switch {
	case ref.Version != nil && *ref.Version < 0:
		return 0, fmt.Errorf("version %d of model %q is %w: no version is negative", *ref.Version, ref.Name, ErrNotFound)
	case ref.Version != nil:
		return *ref.Version, nil
	case ref.Label == "":
		highest := int64(anyVersion)
		for number := range w.live {
			highest = max(highest, number)
		}
		return highest, nil
	}
	if v := w.labelled(ref.Label); v != nil {
		return v.number, nil
	} else if number, known := w.config.Labels[ref.Label]; known {
		return number, nil
	}
	return 0, fmt.Errorf("model %q has %w as %.80q: its labels are %q", ref.Name, ErrNoLabel, ref.Label, slices.Sorted(maps.Keys(w.config.Labels)))
}

func (w *watcher) labelled(label string) *version {
	if number, known := w.config.Labels[label]; known && w.live[number] != nil {
		return w.live[number]
	} else if number, moved := w.oldLabels[label]; moved {
		return w.live[number]
	}
	return nil
}

// notServed returns the error for a version that is not served. It quotes the cause as text, so that callers do not take a
// failure to load for a failure of their own request.
func (w *watcher) notServed(number int64) error {
	what := fmt.Sprintf("version %d", number)
	if number == anyVersion {
		what = "a good version"
		for failed := range w.failed {
			number = max(number, failed)
		}
	}
	why := fmt.Sprint("it serves the versions ", slices.Sorted(maps.Keys(w.live)))
	switch {
	case w.problem != nil:
		why = w.problem.Error()
	case w.failed[number] != nil:
		why = fmt.Sprintf("version %d cannot be served: %v", number, w.failed[number].err)
	case w.loading != nil && (number == anyVersion || number == *w.loading):
		why = "it is still loading"
	}
	return fmt.Errorf("%s of model %q is %w: %s", what, w.config.Name, ErrNotFound, why)
}
