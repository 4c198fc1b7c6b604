package abi

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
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
	// UncheckedVersion: the library was loaded, but it uses TensorFlow's C++ API and nothing says for which version.
	UncheckedVersion Code = "unchecked_version"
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
	// GPUMismatch: our CUDA library is too new for the driver, or has no code for a GPU here.
	GPUMismatch Code = "gpu_mismatch"
	// MissingOp: a model has an op that nothing here provides.
	MissingOp Code = "missing_op"
	// NeedsNewerRuntime: a model has an op that a later TensorFlow added.
	NeedsNewerRuntime Code = "needs_newer_runtime"
	// NeedsConversion: registering a model's ops is not enough to serve it rightly, and no rewritten copy could be made.
	NeedsConversion Code = "needs_conversion"
	// NoKernel: a model has an op that is defined, but that nothing here can run for its types.
	NoKernel Code = "no_kernel"
	// InvalidNode: a node's attributes, or a constant that it reads, are not valid for its op.
	InvalidNode Code = "invalid_node"
	// NoShapeFunction: a library's op lacks the shape function that TensorFlow's C API needs to load a model.
	NoShapeFunction Code = "no_shape_function"
	// HubModule: the model is a module of TensorFlow 1's Hub, whose state only Hub restores.
	HubModule Code = "hub_module"
	// DamagedModel: a model lacks an asset or its weights, or those are cut short, changed, or another graph's.
	DamagedModel Code = "damaged_model"
	// UnsetState: a signature reads a variable or a table that loading the model never sets.
	UnsetState Code = "unset_state"
	// NoSignature: a model has no signature, and no saved function that can become one.
	NoSignature Code = "no_signature"
	// LoadFailed: a model passed the checks, but TensorFlow then failed to load it.
	LoadFailed Code = "load_failed"
	// AbsentDevice: a model's nodes are pinned to a device that this process lacks.
	AbsentDevice Code = "absent_device"
	// NotBatched: batching was asked for, but a signature's calls cannot be joined.
	NotBatched Code = "not_batched"
	// WarmUpFailed: a model was loaded, but some of its warm-up requests could not be read or run.
	WarmUpFailed Code = "warm_up_failed"
	// LibrarySkipped: the mode opens no library, so the one given to Load was not loaded.
	LibrarySkipped Code = "library_skipped"
)

func (c Code) Error() string { return string(c) }

// Warning says what is wrong and what to do about it. Where it stops the work,
// a *Warning is also the error, and errors.Is matches it with its Code. An error
// can hold several: Find returns the one with a code.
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
	// Signatures are those of a model that cannot run for this cause, if the others can.
	Signatures []string `json:"signatures,omitempty"`
	// Runtime is the version of the TensorFlow in the process.
	Runtime string `json:"runtime,omitempty"`
	// Expected is the version of TensorFlow that the library is for.
	Expected string `json:"expected,omitempty"`
	// MissingSymbols lists them all, demangled.
	MissingSymbols []string `json:"missing_symbols,omitempty"`
}

// Find returns the first warning with a code among those that an error wraps, or nil.
// errors.As would return the first of all, whatever its code.
func Find(err error, code Code) *Warning {
	switch err := err.(type) { //nolint:errorlint // this is the walk that errors.As makes
	case *Warning:
		if err.Code == code {
			return err
		}
	case Warning:
		return Find(&err, code)
	case interface{ Unwrap() error }:
		return Find(err.Unwrap(), code)
	case interface{ Unwrap() []error }:
		for _, wrapped := range err.Unwrap() {
			if found := Find(wrapped, code); found != nil {
				return found
			}
		}
	}
	return nil
}

// Error returns two lines: the code and the cause, then the remedy. Control characters in them are escaped.
func (w Warning) Error() string {
	return fmt.Sprintf("%s: %s\n  %s", w.Code, escape.Line(w.Message), escape.Line(w.Remedy))
}

// Unwrap returns the code.
func (w Warning) Unwrap() error { return w.Code }

// Format implements fmt.Formatter: %+v adds every missing symbol, one to a line.
func (w Warning) Format(f fmt.State, verb rune) {
	fmt.Fprintf(f, fmt.FormatString(f, verb), w.Error())
	if verb == 'v' && f.Flag('+') {
		for _, symbol := range w.MissingSymbols {
			_, _ = io.WriteString(f, "\n    "+escape.Line(symbol))
		}
	}
}

// loggedSymbols is how many of the missing symbols a log gets. There can be thousands.
const loggedSymbols = 5

// LogValue implements slog.LogValuer: a group of the fields that are set, named as in JSON.
func (w Warning) LogValue() slog.Value {
	attrs := []slog.Attr{slog.String("code", string(w.Code))}
	text := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	list := func(key string, values []string) {
		if len(values) > 0 {
			attrs = append(attrs, slog.Any(key, values))
		}
	}
	text("message", w.Message)
	text("remedy", w.Remedy)
	text("runtime", w.Runtime)
	text("library", w.Library)
	text("expected", w.Expected)
	list("ops", w.Ops)
	list("signatures", w.Signatures)
	list("missing_symbols", w.MissingSymbols[:min(len(w.MissingSymbols), loggedSymbols)])
	return slog.GroupValue(attrs...)
}
