// Package trial loads libraries in a child process first, to learn what they
// register and whether loading them fails, aborts, exits or hangs.
//
// It asks two questions. Learn finds what each library registers on its own. Rehearse
// finds whether it loads after exactly those that the process has. Passes are
// remembered; a failure may be the machine's, so it is tried again.
//
// A trial guards against accidents at load. It cannot see a crash at an op's
// first call, and it is no sandbox: the child has all the rights of its parent.
package trial

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// Trials holds trials on one runtime.
type Trials struct {
	Runtime *capi.TensorFlow
	// Command is the child: any program that links this package. "" is this one.
	Command string
	// Timeout is the limit for each library.
	Timeout time.Duration
	// Off starts no child, and goes by remembered verdicts alone.
	Off bool
}

const earlierFailure = " (that was an earlier trial, since trials are off; `opbridge inspect` holds a new one)"

// Learn gives each subject its own verdict, from memory or from as few children
// as it can. An error is the context's, or wraps ErrNoChild.
func (t *Trials) Learn(ctx context.Context, subjects []*Subject) error {
	var doubted, untried []*Subject
	for _, s := range subjects {
		switch known := t.recall(s); {
		case known.Parts != nil:
			s.verdict = known
		case t.Off && known.Failure != "":
			s.verdict.Failure = known.Failure + earlierFailure
		case t.Off:
		case !s.foreseen:
			doubted = append(doubted, s) // first, since a failure counts only where nothing has loaded
		default:
			untried = append(untried, s)
		}
	}
	untried = append(doubted, untried...)
	for len(untried) > 0 {
		var steps []step
		for _, s := range untried {
			steps = append(steps, s.step(true))
		}
		outcomes, err := t.run(ctx, steps)
		if err != nil {
			return err
		}
		untried = append(t.readOutcomes(untried, outcomes), untried[len(outcomes):]...)
	}
	return nil
}

// readOutcomes gives a verdict to each subject whose outcome owes nothing to those before it in the
// child. It returns the others, to be tried again. The first always comes nearer to its verdict.
func (t *Trials) readOutcomes(subjects []*Subject, outcomes []outcome) (again []*Subject) {
	var failed, before []*Subject
	asInProcess := true // so far, the child has loaded them as this process would
	defined := map[string]bool{}
	for i, o := range outcomes {
		s, alone := subjects[i], len(before) == 0
		if o.failed != nil {
			if alone {
				s.unlinked = o.Unlinked
				t.fail(s, o.failed)
			} else {
				failed = append(failed, s)
			}
			continue
		}
		asInProcess = asInProcess && !s.inParts
		expected := s.inParts || s.dependsOn(o.Dependencies)
		if alone && !expected {
			if err := s.correctDependencies(o.Dependencies); err != nil {
				t.fail(s, &failure{cause: err.Error()})
			}
		}
		if asInProcess {
			s.verdict.addPass(before)
		}
		switch {
		case s.verdict.Failure != "":
		case !alone && !expected:
			again = append(again, s)
		case len(s.Files) > 1 && !s.inParts:
			s.inParts, again = true, append(again, s)
		case !alone && (!s.foreseen || o.Incomplete || s.mayRedefine(defined, o.Parts)):
			again = append(again, s)
		default:
			s.verdict.Parts = o.Parts
			t.remember(s)
		}
		before = append(before, s)
		for _, name := range definedIn(o.Parts) {
			defined[name] = true
		}
	}
	return append(failed, again...)
}

// fail records a failure that no other library had a part in.
func (t *Trials) fail(s *Subject, failed *failure) {
	s.verdict = verdict{Failure: failed.cause}
	if failed.certain {
		t.remember(s)
	}
}

// Rehearse returns how the first of next fails when it is loaded after the libraries that the
// process has, or "" if it loads. If that takes a child, the rest of next are tried in it too.
func (t *Trials) Rehearse(ctx context.Context, loaded, next []*Subject) (string, error) {
	s := next[0]
	if t.Off || s.verdict.hasPassedAfter(loaded) {
		return "", nil
	}
	all := slices.Concat(loaded, next)
	var steps []step
	for _, subject := range all {
		steps = append(steps, subject.step(false))
	}
	outcomes, err := t.run(ctx, steps)
	if errors.Is(err, ErrNoChild) && s.hasMetAll(loaded) {
		return "", nil // the best that can be known
	}
	if err != nil {
		return "", err
	}
	for i, o := range outcomes {
		switch {
		case o.failed == nil && i >= len(loaded):
			all[i].verdict.addPass(all[:i])
			t.remember(all[i])
		case o.failed == nil:
		case i < len(loaded):
			// It loaded here, and no longer does. That is no fault of the newcomer's.
			return t.Rehearse(ctx, slices.Delete(slices.Clone(loaded), i, i+1), next)
		case all[i] == s:
			return o.failed.cause, nil
		default:
			return "", nil // that one's turn will come
		}
	}
	return "", nil
}
