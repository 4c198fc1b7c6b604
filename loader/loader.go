// Package loader makes custom ops available to the TensorFlow in this process.
//
//	report, err := loader.RegisterAll()
//	model, err := tf.LoadSavedModel(dir, []string{"serve"}, nil)
//
// It links beside any TensorFlow binding, and needs no cgo itself. Importing it
// registers nothing. Every function is safe to repeat and to call concurrently.
// What has been registered stays: TensorFlow cannot take it back.
//
// The fallback's kernels are Go functions called from TensorFlow's threads, and
// Go holds such calls back until main starts. So do not run a model from an init
// function; registering and loading there are fine.
package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/locate"
	"github.com/opbridge-go/opbridge/internal/tfpb"
	_ "github.com/opbridge-go/opbridge/ops" // fills the catalog
)

// ErrNoRuntime is wrapped by the error when no TensorFlow is in the process or on the machine.
var ErrNoRuntime = locate.ErrNoRuntime

// RegisterAll provides every op of package ops: from the native library where
// there is a fit one, and otherwise from compositions of stock ops. Any
// libraries given with WithLibraries are loaded first.
//
// What goes wrong on the way is a Warning, logged once in the life of the
// process. In mode Native, what would have been refused or have fallen back is
// an error too, which wraps that *Warning. The report comes with the error
// whenever TensorFlow was found.
func RegisterAll(opts ...Option) (*Report, error) {
	return do(context.Background(), opts, func(j *job) error {
		if err := j.loadForeign(j.libraries, nil); err != nil {
			return err
		}
		return j.provide(catalog.Names())
	})
}

// Load checks and loads someone else's op library: a file, or all those in a
// folder or an unpacked wheel. If it refuses a library of TensorFlow Addons,
// opbridge provides its own ops in their place.
//
// A refusal is a warning, and in mode Native an error too. Mode Fallback opens
// no library. The context bounds the waiting and the trial, but not the load itself.
func Load(ctx context.Context, path string, opts ...Option) (*Report, error) {
	return do(ctx, opts, func(j *job) error {
		if err := j.loadForeign(append(j.libraries, path), nil); err != nil || !j.refusedAddons {
			return err
		}
		return j.provide(catalog.Names())
	})
}

// Require provides the named ops, and loads only what they need: of the
// libraries given with WithLibraries, then our own, then the packages from
// `opbridge install`. The report lists each op that nothing provides as Missing.
//
// For a SavedModel, savedmodel.Prepare finds the names and explains what is missing.
func Require(ctx context.Context, ops []string, opts ...Option) (*Report, error) {
	return do(ctx, opts, func(j *job) error {
		j.required = map[string]bool{}
		for _, name := range ops {
			j.required[name] = true
		}
		ours := slices.DeleteFunc(catalog.Names(), func(name string) bool { return !j.required[name] })
		if err := j.loadForeign(j.libraries, j.required); err != nil {
			return err
		}
		if err := j.provide(ours); err != nil {
			return err
		}
		return j.loadInstalled()
	})
}

// process is what the loader has done so far. Holding turn gives access to it.
var process = struct {
	turn chan struct{}
	// own and cuda are our libraries, once loaded.
	own, cuda *loaded
	foreign   []*loaded
	// fellBack holds, by op name, why the fallback was registered.
	fellBack map[string]string
	logged   map[string]bool
}{turn: make(chan struct{}, 1), fellBack: map[string]string{}, logged: map[string]bool{}}

// job is one call to the loader.
type job struct {
	settings
	ctx    context.Context
	tf     *capi.Runtime
	report *Report
	// known caches the kernels of each op, until something is registered.
	known map[string][]*tfpb.KernelDef
	// required holds the ops that Require was given, or is nil.
	required map[string]bool
	// failures become the error once all else is done, so that it names every cause.
	failures      []error
	refusedAddons bool
}

func do(ctx context.Context, opts []Option, work func(*job) error) (*Report, error) {
	settings, err := newSettings(opts)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	j := &job{settings: settings, ctx: ctx, known: map[string][]*tfpb.KernelDef{}}
	select {
	case process.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var news []Warning
	// Logging waits until the turn is over: a handler may call the loader.
	defer func() { j.log(news) }()
	defer func() { <-process.turn }()

	if j.tf, err = capi.Open(); err != nil {
		return nil, err
	}
	version, _ := abi.ParseVersion(j.tf.Version) // zero counts as untested
	j.report = &Report{Runtime: abi.Runtime{Version: version, Path: j.tf.Path, Source: j.tf.Source}, Mode: j.mode}
	err = errors.Join(work(j), j.describe())
	for _, warning := range j.report.Warnings {
		if key := fmt.Sprint(warning.Code, warning.Library, warning.Message); !process.logged[key] {
			process.logged[key], news = true, append(news, warning)
		}
	}
	return j.report, errors.Join(append(j.failures, err)...)
}

// warn adds a warning to the report.
func (j *job) warn(w *Warning) {
	if w.Runtime == "" {
		w.Runtime = j.tf.Version
	}
	j.report.Warnings = append(j.report.Warnings, *w)
}

func (j *job) log(warnings []Warning) {
	for _, w := range warnings {
		attrs := []any{"code", string(w.Code), "remedy", w.Remedy, "runtime", w.Runtime}
		if w.Library != "" {
			attrs = append(attrs, "library", w.Library)
		}
		if w.Expected != "" {
			attrs = append(attrs, "expected", w.Expected)
		}
		if w.MissingSymbols != nil {
			// The report has them all.
			attrs = append(attrs, "missing_symbols", w.MissingSymbols[:min(len(w.MissingSymbols), 5)])
		}
		j.logger.WarnContext(j.ctx, "opbridge: "+w.Message, attrs...)
	}
}
