package serving

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// look reads the model's folder once. It loads the versions that the policy wants, from the highest down, and then retires
// the rest.
func (w *watcher) look(ctx context.Context) {
	w.mu.Lock()
	config := w.config
	w.mu.Unlock()
	folders, problem := versionsIn(config.Path)
	if problem != nil && fmt.Sprint(problem) != fmt.Sprint(w.problem) {
		w.logger.Error("opbridge: the model's folder has no version", "error", problem)
	}
	named := config.named()
	candidates := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(named), maps.Keys(folders)))))
	var wanted []int64
	for _, number := range slices.Backward(candidates) {
		if ctx.Err() != nil {
			return
		} else if !config.All && len(wanted) >= config.Latest && !slices.Contains(named, number) {
			continue
		}
		if w.update(ctx, number, folders[number]) {
			wanted = append(wanted, number)
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.problem = problem
	maps.DeleteFunc(w.failed, func(number int64, _ *failure) bool { return !slices.Contains(candidates, number) })
	if config == w.config && ctx.Err() == nil {
		w.retireOthers(wanted)
		for number, v := range w.live {
			was := v.heldOver
			if v.heldOver = !slices.Contains(wanted, number); v.heldOver && !was {
				// The logger may call the Set, so it must not run under the lock.
				w.set.work.Go(func() { w.logger.Warn("opbridge: "+errHeldOver.Error(), "version", number) })
			}
		}
		w.finishLook()
	}
}

func (w *watcher) finishLook() {
	if w.started = true; !isClosed(w.looked) {
		close(w.looked)
	}
}

// update loads a version if its files are new, and reports whether it is on disk and served.
// If new files of a served version fail, the old ones go on serving.
func (w *watcher) update(ctx context.Context, number int64, folders []string) bool {
	var files snapshot.Stamp
	if len(folders) == 1 {
		files = snapshot.StampOf(folders[0])
	}
	served, failed, opts := w.live[number], w.failed[number], &w.set.opts
	if failed != nil && !failed.files.Equal(files) {
		failed = nil
	}
	switch {
	case served != nil && served.files.Equal(files):
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.failed, number)
	case len(folders) == 0:
		w.fail(number, files, failed, fmt.Errorf("its folder is %w: copy it in, or take it out of the policy and the labels", ErrNotFound))
	case len(folders) > 1:
		w.fail(number, files, failed, escape.Errorf("both %s and %s have its number: remove one", folders[0], folders[1]))
	case failed == nil || failed.tries <= opts.Retries && time.Since(failed.at) >= opts.RetryWait:
		w.setLoading(&number)
		defer w.setLoading(nil)
		if model, err := w.set.load(ctx, files); err == nil {
			w.serve(&version{number: number, files: files, model: model})
		} else if ctx.Err() == nil {
			w.fail(number, files, failed, err)
		}
	}
	return len(folders) > 0 && w.live[number] != nil
}

func (w *watcher) setLoading(number *int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loading = number
}

// fail records that a version cannot be served, and logs that unless the error is a repeat. earlier is the previous
// failure of the same files, or nil.
func (w *watcher) fail(number int64, files snapshot.Stamp, earlier *failure, err error) {
	now := &failure{files: files, err: err, tries: 1, at: time.Now()}
	if earlier != nil {
		now.tries += earlier.tries
	}
	switch last := w.failed[number]; {
	case last != nil && last.err.Error() == err.Error():
	case errors.Is(err, savedmodel.ErrChanged):
		w.logger.Info("opbridge: a version is still being written", "version", number)
	default:
		w.logger.Error("opbridge: a version cannot be served", "version", number, "error", err.Error())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failed[number] = now
}

func (w *watcher) serve(v *version) {
	w.mu.Lock()
	if old := w.live[v.number]; old != nil {
		w.retire(old)
	}
	w.live[v.number] = v
	delete(w.failed, v.number)
	w.mu.Unlock()
	w.logger.Info("opbridge: a version is available", "version", v.number, "path", v.files.Dir)
}

// retireOthers retires the served versions that are not wanted, except any whose replacement has not loaded yet.
func (w *watcher) retireOthers(wanted []int64) {
	if slices.ContainsFunc(w.added, func(number int64) bool { return slices.Contains(wanted, number) }) {
		w.added = nil
	}
	if len(wanted) == 0 || len(w.added) > 0 {
		return
	}
	maps.DeleteFunc(w.oldLabels, func(label string, old int64) bool {
		target := w.config.Labels[label]
		return old == target || slices.Contains(wanted, target)
	})
	wanted = slices.AppendSeq(slices.Clone(wanted), maps.Values(w.oldLabels))
	for number, v := range w.live {
		if !slices.Contains(wanted, number) {
			w.retire(v)
		}
	}
}

// retire takes a version out of service at once, and closes it after its last call. The lock is held.
func (w *watcher) retire(v *version) {
	delete(w.live, v.number)
	w.retired = append(w.retired[max(len(w.retired)+1-mostRetired, 0):], v)
	w.set.work.Go(func() {
		v.leases.Wait()
		_ = v.model.Close() // its error is nil
		w.logger.Info("opbridge: a version is unloaded", "version", v.number, "path", v.files.Dir)
		w.mu.Lock()
		defer w.mu.Unlock()
		v.model, v.closed = nil, true
	})
}
