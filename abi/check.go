package abi

import (
	"fmt"
	"path/filepath"
)

// Verdict says whether a library fits a runtime.
type Verdict struct {
	// Refusal is why the library must not be loaded, or nil.
	Refusal *Warning
	// Cautions are what to know if it is loaded.
	Cautions []*Warning
	// Dependencies lists the libraries that it needs, other than TensorFlow's
	// and the system's, each after those that it needs itself.
	Dependencies []*Library
}

// Check judges a library by the compatibility matrix, its dependencies and its
// symbols. Neither versions nor symbols suffice alone: matching versions can
// lack a symbol, and a library for another version can link and then crash.
//
// With force, a version mismatch is only a caution. What cannot link is refused all the same.
func Check(lib *Library, rt Runtime, linker Linker, force bool) Verdict {
	var verdict Verdict
	if lib.Kind == TensorFlow || lib.Kind == PythonExtension {
		verdict.Refusal = invalid(lib.Path, fmt.Sprintf("is a %s, not an op library", lib.Kind),
			"Give the op library itself, or the folder that holds it.")
	} else {
		verdict = judge(lib, rt, linker, force)
	}
	for _, warning := range append(verdict.Cautions, verdict.Refusal) {
		if warning != nil {
			warning.Library, warning.Runtime = lib.Path, rt.Version.String()
		}
	}
	return verdict
}

func judge(lib *Library, rt Runtime, linker Linker, force bool) (verdict Verdict) {
	closure, unlinkable := link(lib, linker)
	var detail string
	if unlinkable == nil {
		verdict.Dependencies = closure.private
		if missing := closure.missing(); len(missing) > 0 {
			unlinkable, detail = explainMissing(lib, rt, missing, closure)
		}
	}
	mismatch := consultMatrix(lib, rt.Version)
	if mismatch == nil && unlinkable == nil {
		mismatch = compareStringABI(lib, linker)
	}
	switch {
	case mismatch != nil && mismatch.Code == VersionMismatch && !force:
		// The version is the cause, and the symbols are the evidence.
		if verdict.Refusal = mismatch; detail != "" {
			mismatch.Message += "; " + detail
			mismatch.MissingSymbols = unlinkable.MissingSymbols
		}
	case unlinkable != nil:
		verdict.Refusal = unlinkable
	case mismatch != nil:
		if mismatch.Code == VersionMismatch {
			mismatch.Message += "; it is loaded by force, and may crash the process"
		}
		verdict.Cautions = append(verdict.Cautions, mismatch)
	}
	if verdict.Refusal == nil {
		if caution := compareResourceTypes(lib, linker); caution != nil {
			verdict.Cautions = append(verdict.Cautions, caution)
		}
	}
	return verdict
}

// consultMatrix returns what the matrix has against a library on a TensorFlow, or nil.
func consultMatrix(lib *Library, tf Version) *Warning {
	mismatch := func(subject, expected, remedy string) *Warning {
		return &Warning{
			Code: VersionMismatch, Expected: expected, Remedy: remedy,
			Message: fmt.Sprintf("%s is built for TensorFlow %s, but this is %s", subject, expected, tf),
		}
	}
	switch {
	case lib.Manifest != nil && lib.Manifest.TensorFlow != "":
		if built, _ := ParseVersion(lib.Manifest.TensorFlow); built != tf {
			return mismatch(lib.Path, lib.Manifest.TensorFlow, "Run `opbridge build --cuda` with this TensorFlow.")
		}
	case lib.Manifest != nil:
		tested := matrix().Tested
		oldest, newest := tested[0], tested[len(tested)-1]
		if tf != (Version{}) && tf.compareSeries(oldest) < 0 {
			return mismatch(filepath.Base(lib.Path), oldest.series()+" or later",
				"Upgrade TensorFlow, for example with `opbridge install tensorflow`.")
		}
		if tf == (Version{}) || tf.Nightly() || tf.compareSeries(newest) > 0 {
			return &Warning{
				Code: UntestedRuntime, Expected: oldest.series() + " to " + newest.series(),
				Message: fmt.Sprintf("TensorFlow %s is not among the tested releases, %s to %s; %s is loaded because its symbols resolve",
					tf, oldest.series(), newest.series(), filepath.Base(lib.Path)),
				Remedy: "Check your model's results on it, or upgrade opbridge.",
			}
		}
	case lib.Package != nil:
		if built, known := builtFor(*lib.Package); known && (built.compareSeries(tf) != 0 || tf.Nightly()) {
			return mismatch(lib.Package.String(), built.series(), packageRemedy(lib.Package.Name, tf, built))
		}
	}
	return nil
}

func packageRemedy(name string, tf, built Version) string {
	if name == "tensorflow-addons" {
		return "Leave it out: opbridge provides the Addons ops itself."
	}
	if _, err := Release(name, tf); err != nil || tf.Nightly() {
		return fmt.Sprintf("Use TensorFlow %s: `opbridge install 'tensorflow==%s.*'`.", built.series(), built.series())
	}
	return fmt.Sprintf("Run `opbridge install %s`, which picks the release for this TensorFlow.", name)
}
