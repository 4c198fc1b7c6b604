// Package trial loads libraries in a child process first, to learn what they
// register and whether loading them aborts, exits or hangs. It remembers each
// verdict by the content of the library and of the runtime.
//
// A trial guards against accidents at load. It cannot see a crash at an op's
// first call, and it is no sandbox: the child has all the rights of its parent.
package trial

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/capi"
)

// Trials holds trials on one runtime.
type Trials struct {
	Runtime *capi.Runtime
	// Command is the child: any program that links this package. "" is this one.
	Command string
	// Timeout is the limit for each library.
	Timeout time.Duration
	// Off starts no child, and goes by remembered verdicts alone.
	Off bool
}

// Subject is a library to try.
type Subject struct {
	// Files holds the op libraries that it depends on, then the library itself.
	Files []File

	key     string
	verdict *verdict
}

// File is a library's file.
type File struct{ Path, Digest string }

// NewSubject reads a library and its dependencies, as abi.Check lists them.
func NewSubject(lib *abi.Library, dependencies []*abi.Library) (*Subject, error) {
	s, key := &Subject{}, sha256.New()
	for _, part := range append(slices.Clone(dependencies), lib) {
		digest, err := Digest(part.Path)
		if err != nil {
			return nil, err
		}
		if key.Write([]byte(digest)); part == lib || part.Kind == abi.OpLibrary {
			s.Files = append(s.Files, File{part.Path, digest})
		}
	}
	s.key = hex.EncodeToString(key.Sum(nil)[:16])
	return s, nil
}

// Library returns the library's own file.
func (s *Subject) Library() File { return s.Files[len(s.Files)-1] }

// Failure returns how the library failed its trial, or "".
func (s *Subject) Failure() string {
	if s.verdict == nil {
		return ""
	}
	return s.verdict.Failure
}

// Parts returns what each of Files registers, or nil if that is not known.
func (s *Subject) Parts() []Part {
	if s.verdict == nil {
		return nil
	}
	return s.verdict.Parts
}

// Learn gives each subject its own verdict, from memory or from as few children
// as it can. An error is the context's, or wraps ErrNoChild.
func (t *Trials) Learn(ctx context.Context, subjects []*Subject) error {
	var untried []*Subject
	for _, s := range subjects {
		if s.verdict = t.recall(s); s.verdict == nil && !t.Off {
			untried = append(untried, s)
		}
	}
	for len(untried) > 0 {
		loaded, failed, err := t.run(ctx, untried)
		if err != nil {
			return err
		}
		for i, parts := range loaded {
			untried[i].verdict = &verdict{Parts: parts}
			t.met(untried[i], untried[:i])
		}
		// A library that fails after others goes first next time: the fault may be theirs.
		if untried = untried[len(loaded):]; len(loaded) == 0 {
			if untried[0].verdict = (&verdict{Failure: failed.cause}); failed.certain {
				t.remember(untried[0])
			}
			untried = untried[1:]
		}
	}
	return nil
}

// Clash returns how a library fails when it is loaded after others, all of
// which have passed alone, or "" if it loads.
func (t *Trials) Clash(ctx context.Context, others []*Subject, s *Subject) (string, error) {
	knows := func(a, b *Subject) bool { return a.verdict != nil && slices.Contains(a.verdict.Companions, b.key) }
	if t.Off || !slices.ContainsFunc(others, func(o *Subject) bool { return !knows(s, o) && !knows(o, s) }) {
		return "", nil
	}
	_, failed, err := t.run(ctx, append(slices.Clone(others), s))
	if err != nil {
		return "", err
	}
	if failed != nil {
		return failed.cause, nil
	}
	t.met(s, others)
	return "", nil
}

// met records that a library loaded after others.
func (t *Trials) met(s *Subject, others []*Subject) {
	for _, other := range others {
		if !slices.Contains(s.verdict.Companions, other.key) {
			s.verdict.Companions = append(s.verdict.Companions, other.key)
		}
	}
	t.remember(s)
}
