package loader

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/trial"
)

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

// admit loads a library that passed its trial, or had none, if it is wanted and gets on with the rest.
func (j *job) admit(c *candidate, wanted map[string]bool, trials *trial.Trials) *Warning {
	adds, err := registrationsOf(c.subject)
	if err != nil {
		return noTrial(c, err)
	}
	c.ops = adds.ops
	tried := c.subject.Parts() != nil
	if tried && len(c.ops) == 0 && c.named {
		return &Warning{
			Code: abi.InvalidLibrary, Message: c.Path + " is a library, but registers no op or kernel",
			Remedy: "Give the library that holds the ops.",
		}
	}
	if tried && !slices.ContainsFunc(c.ops, func(op string) bool { return wanted == nil || wanted[op] }) {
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
	before, beforeErr := j.tf.KernelTable()
	if refusal := j.open(c.Library); refusal != nil {
		return refusal
	}
	if after, err := j.tf.KernelTable(); err == nil && beforeErr == nil {
		c.ops = slices.Sorted(maps.Keys(after.Since(before)))
	}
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
	c.keep(slot)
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
	j.refusedAddons = j.refusedAddons || strings.Contains(refusal.Library, "tensorflow_addons") ||
		lib != nil && lib.Kind == abi.OpLibrary && mentions(lib.Path, isAddonsOp) != nil
}

func wantsOurs(wanted map[string]bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(wanted)), func(name string) bool { return catalog.Lookup(name) != nil })
}
