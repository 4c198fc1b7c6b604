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
			doubted = append(doubted, s) // these go first: a failure counts only if the child had loaded nothing before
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

// readOutcomes gives a verdict to each subject whose outcome cannot have been affected by those that the child loaded before
// it. It returns the others, to be tried again. Learn's loop ends because the first subject has none before it: it either
// gets its verdict, or is marked to be loaded file by file, which happens only once.
func (t *Trials) readOutcomes(subjects []*Subject, outcomes []outcome) (again []*Subject) {
	var failed, before []*Subject
	asInProcess := true // true while the child has loaded the libraries just as this process would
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

// fail records the failure of a library that was loaded on its own.
func (t *Trials) fail(s *Subject, failed *failure) {
	s.verdict = verdict{Failure: failed.cause}
	if failed.certain {
		t.remember(s)
	}
}

// Rehearse loads next[0] in a child, after the libraries that this process has, and returns how that fails, or "" if it loads. A
// remembered pass spares the child. If one is started, it tries the rest of next too, and their passes are remembered.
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
		return "", nil // no child can start, but it has loaded beside each of these before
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
			// A library that this process has loaded failed in the child. The new library is not to blame, so try without that one.
			return t.Rehearse(ctx, slices.Delete(slices.Clone(loaded), i, i+1), next)
		case all[i] == s:
			return o.failed.cause, nil
		default:
			return "", nil // a later library failed, which its own rehearsal will report
		}
	}
	return "", nil
}
