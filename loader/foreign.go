package loader

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/cops"
	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/locate"
	"github.com/opbridge-go/opbridge/internal/trial"
)

// candidate is a library that has passed the checks of its file.
type candidate struct {
	loaded
	// named says that the user gave this very file, not a folder that holds it.
	named bool
}

// loadForeign loads the libraries at paths: all of them, or if wanted is not
// nil, those with one of its ops. A refusal is no error here.
func (j *job) loadForeign(paths []string, wanted map[string]bool) error {
	if j.mode == Fallback || len(paths) == 0 {
		return nil
	}
	candidates := j.screen(paths)
	trials := &trial.Trials{Runtime: j.tf, Command: j.trialCommand, Timeout: j.trialTimeout, Off: j.trialOff}
	var subjects []*trial.Subject
	for _, c := range candidates {
		if c.subject != nil {
			subjects = append(subjects, c.subject)
		}
	}
	trialErr := trials.Learn(j.ctx, subjects)
	for _, c := range candidates {
		if err := j.ctx.Err(); err != nil {
			return err
		}
		var refusal *Warning
		switch {
		case c.Manifest != nil:
			refusal = j.adopt(c, wanted)
		case c.subject.Failure() != "":
			refusal = &Warning{
				Code:    abi.TrialFailed,
				Message: fmt.Sprintf("%s failed a trial load in a child process: %s", c.Path, c.subject.Failure()),
				Remedy:  "Rebuild it against this TensorFlow. If it is only slow to load, raise OPBRIDGE_TRIAL_TIMEOUT.",
			}
		case c.subject.Parts() == nil && trialErr != nil:
			refusal = noTrial(c, trialErr)
		default:
			refusal = j.admit(c, wanted, trials)
		}
		if refusal != nil && j.ctx.Err() == nil {
			refusal.Library = c.Path
			j.refuse(refusal, c.Library)
		}
	}
	return j.ctx.Err()
}

// screen returns the libraries at paths that their files show to be fit, each once.
func (j *job) screen(paths []string) (candidates []*candidate) {
	// One warning serves for a whole package that is for another TensorFlow.
	mismatched := map[abi.Package]bool{}
	for _, path := range paths {
		libs, problems := j.discover(path)
		for _, problem := range problems {
			j.refuse(problem, nil)
		}
		for _, lib := range libs {
			if lib.Package != nil && mismatched[*lib.Package] {
				continue
			}
			verdict := abi.Check(lib, j.report.Runtime, capi.Linker{}, j.force)
			if verdict.Refusal != nil {
				if lib.Package != nil && verdict.Refusal.Code == abi.VersionMismatch {
					mismatched[*lib.Package] = true
				}
				j.refuse(verdict.Refusal, lib)
				continue
			}
			c := &candidate{loaded{Library: lib, cautions: verdict.Cautions}, sameFile(path, lib.Path)}
			if lib.Manifest == nil {
				var err error
				if c.subject, err = trial.NewSubject(lib, verdict.Dependencies); err != nil {
					j.refuse(&Warning{Code: abi.InvalidLibrary, Library: lib.Path, Message: err.Error(),
						Remedy: "Let this process read the file."}, lib)
					continue
				}
				if j.isRepeat(c, candidates) {
					continue
				}
			}
			candidates = append(candidates, c)
		}
	}
	return candidates
}

// isRepeat reports whether the loader has met the same content before.
func (j *job) isRepeat(c *candidate, earlier []*candidate) bool {
	same := func(other *loaded) bool {
		return other.subject != nil && other.subject.Library().Digest == c.subject.Library().Digest
	}
	if i := slices.IndexFunc(process.foreign, same); i >= 0 {
		j.heed(process.foreign[i])
		return true
	}
	return slices.ContainsFunc(earlier, func(other *candidate) bool { return same(&other.loaded) })
}

// admit loads a library that passed its trial, or had none, if it is wanted and gets on with the rest.
func (j *job) admit(c *candidate, wanted map[string]bool, trials *trial.Trials) *Warning {
	adds, err := registrationsOf(c.subject)
	if err != nil {
		return noTrial(c, err)
	}
	c.ops = adds.ops
	if tried := c.subject.Parts() != nil; tried && len(c.ops) == 0 && c.named {
		return &Warning{
			Code: abi.InvalidLibrary, Message: c.Path + " is a library, but registers no op or kernel",
			Remedy: "Give the library that holds the ops.",
		}
	} else if tried && (len(c.ops) == 0 ||
		wanted != nil && !slices.ContainsFunc(c.ops, func(op string) bool { return wanted[op] })) {
		return nil
	}

	if !inProcess(c.subject.Library()) {
		if refusal := j.findDuplicates(c, adds); refusal != nil {
			return refusal
		}
		var others []*trial.Subject
		for _, lib := range process.foreign {
			others = append(others, lib.subject)
		}
		clash, err := trials.Clash(j.ctx, others, c.subject)
		if err != nil {
			return noTrial(c, err)
		}
		if clash != "" {
			return &Warning{
				Code: abi.TrialFailed, Ops: c.ops,
				Message: fmt.Sprintf("%s loads alone, but not after the libraries already loaded: %s", c.Path, clash),
				Remedy:  "Serve their models from separate processes, or rebuild the libraries with hidden visibility.",
			}
		}
		if refusal := j.openForeign(c); refusal != nil {
			return refusal
		}
	}
	process.foreign = append(process.foreign, &c.loaded)
	j.heed(&c.loaded)
	return nil
}

// openForeign loads a library, and learns its ops if no trial has.
func (j *job) openForeign(c *candidate) *Warning {
	if c.subject.Parts() != nil {
		return j.open(c.Library)
	}
	// The report is the poorer for an error here, and nothing else.
	count := func(sign int, into map[string]int) map[string]int {
		list, _ := j.tf.AllKernels()
		for _, kernel := range list {
			into[kernel.GetOp()] += sign
		}
		return into
	}
	added := count(-1, map[string]int{})
	if refusal := j.open(c.Library); refusal != nil {
		return refusal
	}
	maps.DeleteFunc(count(1, added), func(_ string, n int) bool { return n == 0 })
	c.ops = slices.Sorted(maps.Keys(added))
	return nil
}

// adopt loads one of our own libraries that was given among the foreign ones.
func (j *job) adopt(c *candidate, wanted map[string]bool) *Warning {
	slot := &process.own
	if c.Manifest.TensorFlow != "" {
		slot = &process.cuda
	}
	if *slot != nil || wanted != nil && !wantsOurs(wanted) {
		return nil
	}
	if refusal := j.open(c.Library); refusal != nil {
		return refusal
	}
	if c.ops, *slot = c.Manifest.Ops, &c.loaded; c.Manifest.SourceHash != cops.SourceHash() {
		c.cautions = append(c.cautions, staleWarning(c.Library, "so it may lack fixes and ops"))
	}
	for _, caution := range c.cautions {
		j.warn(caution)
	}
	return nil
}

func noTrial(c *candidate, err error) *Warning {
	return &Warning{
		Code: abi.TrialFailed, Message: fmt.Sprintf("%s was not loaded, because it could not be tried: %v", c.Path, err),
		Remedy: "Set OPBRIDGE_TRIAL to the opbridge command, settle it beforehand with `opbridge inspect`, or set OPBRIDGE_TRIAL=off.",
	}
}

// refuse reports a library that is not loaded. lib is nil if its file could not be read.
func (j *job) refuse(refusal *Warning, lib *abi.Library) {
	if j.warn(refusal); j.mode == Native {
		j.failures = append(j.failures, refusal)
	}
	if lib != nil && !errors.Is(refusal, abi.DuplicateOp) {
		j.refusedAddons = j.refusedAddons || len(mentioned(lib.Path, []string{"Addons>"}, "")) > 0
	}
	j.refusedAddons = j.refusedAddons || strings.Contains(refusal.Library, "tensorflow_addons")
}

// loadInstalled turns to the packages from `opbridge install` for the required ops that are still missing.
func (j *job) loadInstalled() error {
	wanted := map[string]bool{}
	for _, name := range j.missing() {
		// In mode Native, one of ours is missing because our library is.
		if catalog.Lookup(name) == nil {
			wanted[name] = true
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	// Nobody asked for these libraries, so their faults count only if an op stays missing.
	warnings, failures := len(j.report.Warnings), len(j.failures)
	err := j.loadForeign(locate.PackageDirs(j.tf.Version), wanted)
	if !slices.ContainsFunc(j.missing(), func(name string) bool { return wanted[name] }) {
		j.failures = j.failures[:failures]
		j.report.Warnings = append(j.report.Warnings[:warnings], slices.DeleteFunc(j.report.Warnings[warnings:],
			func(w Warning) bool {
				return !slices.ContainsFunc(process.foreign, func(lib *loaded) bool { return lib.Path == w.Library })
			})...)
	}
	return err
}

func wantsOurs(wanted map[string]bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(wanted)), func(name string) bool { return catalog.Lookup(name) != nil })
}
