package abi

import (
	"fmt"
	"io"
	"strings"
)

// Code names a kind of Warning. It is also an error, to give errors.Is.
type Code string

// The codes.
const (
	// LibraryNotFound: there is no library where one was sought.
	LibraryNotFound Code = "library_not_found"
	// InvalidLibrary: the file is damaged, is for another machine, or is no op library.
	InvalidLibrary Code = "invalid_library"
	// VersionMismatch: the library is not for this version or build of TensorFlow.
	VersionMismatch Code = "version_mismatch"
	// UntestedRuntime: our library was loaded on a TensorFlow newer than any tested, or on a nightly.
	UntestedRuntime Code = "untested_runtime"
	// MissingSymbols: the library needs symbols that nothing here defines.
	MissingSymbols Code = "missing_symbols"
	// MissingDependency: the library needs another that cannot be loaded.
	MissingDependency Code = "missing_dependency"
	// TrialFailed: loading the library in a child process did not end well.
	TrialFailed Code = "trial_failed"
	// DuplicateOp: the library has an op that another already provides.
	DuplicateOp Code = "duplicate_op"
	// StaleLibrary: our library was built from other sources than this program.
	StaleLibrary Code = "stale_library"
	// ResourceMismatch: the library was loaded, but its ops cannot use this runtime's lookup tables.
	ResourceMismatch Code = "resource_mismatch"
	// CPUOnly: the process can use a GPU, but an op has no GPU kernel.
	CPUOnly Code = "cpu_only"
	// MissingOp: a model has an op that nothing here provides.
	MissingOp Code = "missing_op"
	// NeedsNewerRuntime: a model has an op that a later TensorFlow added.
	NeedsNewerRuntime Code = "needs_newer_runtime"
	// NeedsConversion: registering a model's ops is not enough to serve it rightly.
	NeedsConversion Code = "needs_conversion"
)

func (c Code) Error() string { return string(c) }

// Warning says what is wrong and what to do about it. Where it stops the work,
// a *Warning is also the error, and errors.Is matches it with its Code.
type Warning struct {
	Code Code `json:"code"`
	// Message is the cause, in one line.
	Message string `json:"message"`
	// Remedy is what to do, in one line.
	Remedy string `json:"remedy"`
	// Library is the file or folder concerned.
	Library string `json:"library,omitempty"`
	// Ops are the ops concerned, where they are known.
	Ops []string `json:"ops,omitempty"`
	// Runtime is the version of the TensorFlow in the process.
	Runtime string `json:"runtime,omitempty"`
	// Expected is the version of TensorFlow that the library is for.
	Expected string `json:"expected,omitempty"`
	// MissingSymbols lists them all, demangled.
	MissingSymbols []string `json:"missing_symbols,omitempty"`
}

// Error returns two lines: the code and the cause, then the remedy.
func (w *Warning) Error() string {
	return fmt.Sprintf("%s: %s\n  %s", w.Code, oneLine.Replace(w.Message), oneLine.Replace(w.Remedy))
}

var oneLine = strings.NewReplacer("\n", `\n`, "\r", `\r`)

// Unwrap returns the code.
func (w *Warning) Unwrap() error { return w.Code }

// Format implements fmt.Formatter: %+v adds every missing symbol, one to a line.
func (w *Warning) Format(f fmt.State, verb rune) {
	fmt.Fprintf(f, fmt.FormatString(f, verb), w.Error())
	if verb == 'v' && f.Flag('+') {
		for _, symbol := range w.MissingSymbols {
			_, _ = io.WriteString(f, "\n    "+symbol)
		}
	}
}
