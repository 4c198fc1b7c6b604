package loader

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/trial"
)

// candidate is a library that has passed the checks of its file.
type candidate struct {
	loaded
	// named says that the user gave this very file, not a folder that holds it.
	named bool
}

// screen returns the libraries at paths that their files show to be fit, each once.
func (j *job) screen(paths []string) (candidates []*candidate) {
	for _, path := range paths {
		libs, problems := j.discover(path)
		for _, problem := range problems {
			j.refuse(problem, nil)
		}
		given, _ := filepath.Abs(path) // discover has reported any error
		var refusals refusals
		for _, lib := range libs {
			if c, refusal := j.check(lib); refusal != nil {
				refusals.add(refusal, lib)
			} else if c.named = lib.Path == given; !j.isRepeat(c, candidates) {
				candidates = append(candidates, c)
			}
		}
		for _, r := range refusals {
			if r.more > 0 {
				r.Message += fmt.Sprintf(" (and likewise %d more of its package's libraries)", r.more)
			}
			j.refuse(r.Warning, r.lib)
		}
	}
	return candidates
}

func (j *job) check(lib *abi.Library) (*candidate, *Warning) {
	verdict := abi.Check(lib, j.report.Runtime, capi.Linker{}, j.force)
	if verdict.Refusal != nil {
		return nil, verdict.Refusal
	}
	c := &candidate{loaded: loaded{Library: lib, cautions: verdict.Cautions}}
	if lib.Manifest != nil {
		return c, nil
	}
	var err error
	if c.subject, err = trial.NewSubject(lib, verdict.Dependencies); err != nil {
		return nil, &Warning{
			Code: abi.InvalidLibrary, Library: lib.Path, Message: err.Error(), Remedy: "Let this process read the file.",
		}
	}
	return c, nil
}

// isRepeat reports whether the loader has met the same foreign content before.
func (j *job) isRepeat(c *candidate, earlier []*candidate) bool {
	same := func(other *loaded) bool {
		return c.subject != nil && other.subject != nil && other.subject.Library().Digest == c.subject.Library().Digest
	}
	if i := slices.IndexFunc(process.foreign, same); i >= 0 {
		j.heed(process.foreign[i])
		return true
	}
	return slices.ContainsFunc(earlier, func(other *candidate) bool { return same(&other.loaded) })
}

// refusals gathers a folder's refusals. A wheel has dozens of libraries that
// fail alike, and one warning serves for them all.
type refusals []*refusal

type refusal struct {
	*Warning
	lib  *abi.Library
	more int
}

func (all *refusals) add(w *Warning, lib *abi.Library) {
	for _, r := range *all {
		if lib.Package != nil && r.lib.Package != nil && *lib.Package == *r.lib.Package && w.Code == r.Code && w.Remedy == r.Remedy {
			r.MissingSymbols = slices.Compact(slices.Sorted(slices.Values(append(r.MissingSymbols, w.MissingSymbols...))))
			r.more++
			return
		}
	}
	*all = append(*all, &refusal{Warning: w, lib: lib})
}
