package serving

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// State is where a version is in its life, as TensorFlow Serving spells it.
type State string

// The states. A version is Unloading until its last call ends, and Ended after that, or if it failed to load.
const (
	Loading   State = "LOADING"
	Available State = "AVAILABLE"
	Unloading State = "UNLOADING"
	Ended     State = "END"
)

// Status describes one version of a model.
type Status struct {
	Version int64
	State   State
	// Err has the cause and the remedy, if the version's files cannot be served.
	// An Available version has one if it is still served only because its replacement is not ready.
	Err error
}

// Status describes the version that a Ref names. With no number and no label it describes, from the highest down, the
// versions that are served, loading or broken, and the last ten that were unloaded. Its errors are the same as Acquire's.
func (s *Set) Status(ref Ref) ([]Status, error) {
	w, err := s.find(ref.Name)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	all := w.statuses()
	if ref.Version == nil && ref.Label == "" {
		if len(all) == 0 {
			return nil, w.notServed(anyVersion)
		}
		return slices.SortedFunc(maps.Values(all), func(a, b Status) int { return cmp.Compare(b.Version, a.Version) }), nil
	}
	number, err := w.resolve(ref)
	if err != nil {
		return nil, err
	} else if status, known := all[number]; known {
		return []Status{status}, nil
	}
	return nil, w.notServed(number)
}

// statuses returns one status for each version number. Served takes precedence over loading, that over failed, and that
// over retired.
func (w *watcher) statuses() map[int64]Status {
	all := map[int64]Status{}
	for _, v := range w.retired {
		if all[v.number] = (Status{Version: v.number, State: Unloading}); v.closed {
			all[v.number] = Status{Version: v.number, State: Ended}
		}
	}
	for number, f := range w.failed {
		all[number] = Status{number, Ended, f.err}
	}
	if number := w.loading; number != nil {
		all[*number] = Status{*number, Loading, all[*number].Err}
	}
	for number, v := range w.live {
		err := all[number].Err
		switch {
		case v.heldOver && w.problem != nil:
			err = fmt.Errorf("%w: %w", errHeldOver, w.problem)
		case err != nil:
			err = fmt.Errorf("its earlier files are still served, since those that are there now cannot be: %w", err)
		case v.heldOver:
			err = errHeldOver
		}
		all[number] = Status{number, Available, err}
	}
	return all
}
