// Package loader makes custom ops available to the TensorFlow in this process.
//
//	report, err := loader.RegisterAll()
//	model, err := tf.LoadSavedModel(dir, []string{"serve"}, nil)
//
// It links beside any TensorFlow binding, and needs no cgo itself. Importing it
// registers nothing. Every function is safe to repeat and to call concurrently.
// What has been registered stays: TensorFlow cannot take it back.
//
// It needs Linux. On other systems it compiles, and each call returns an error
// that wraps errors.ErrUnsupported.
//
// The fallback's kernels are Go functions called from TensorFlow's threads, and
// Go holds such calls back until main starts. So do not load or run a model through
// a binding from an init function. Registering there is fine, and so is package inference.
package loader

import (
	"context"
	"slices"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	_ "github.com/opbridge-go/opbridge/ops" // fills the catalog
)

// ErrNoRuntime is wrapped by the error when no TensorFlow is in the process or on the machine.
var ErrNoRuntime = locate.ErrNoRuntime

// RegisterAll provides the ops of TensorFlow Addons, and those given to ops.Register:
// from the native library where there is a compatible one, and otherwise from compositions of
// stock ops. Libraries given with WithLibraries, and packages from `opbridge install`
// that have these ops, are loaded first, and win.
//
// What goes wrong on the way is a Warning, logged once in the life of the
// process. In mode Native, what would have been refused or have fallen back is
// an error too, which wraps that *Warning. The report comes with the error
// whenever TensorFlow was found.
func RegisterAll(opts ...Option) (*Report, error) {
	return run(context.Background(), plan.Request{Ops: catalog.EagerNames()}, opts)
}

// Load checks and loads someone else's op library: a file, or all those in a
// folder or an unpacked wheel. If it refuses a library of TensorFlow Addons,
// opbridge provides its own ops in their place.
//
// A refusal is a warning, and in mode Native an error too. Mode Fallback opens
// no library, and says so with abi.LibrarySkipped. The context bounds the waiting and the trial, but not the load itself.
func Load(ctx context.Context, path string, opts ...Option) (*Report, error) {
	return run(ctx, plan.Request{StandIn: true}, append(slices.Clip(opts), WithLibraries(path)))
}

// Require provides the named ops, and loads only what they need: of the
// libraries given with WithLibraries, then the packages from `opbridge install`,
// then our own. The report lists each op that nothing provides as Missing.
//
// For a SavedModel, savedmodel.Prepare finds the names and explains what is missing.
func Require(ctx context.Context, ops []string, opts ...Option) (*Report, error) {
	return run(ctx, plan.Request{Ops: ops, Required: true}, opts)
}

func run(ctx context.Context, request plan.Request, opts []Option) (*Report, error) {
	s, err := provide.NewSettings(opts...)
	if err != nil {
		return nil, err
	}
	done, err := provide.Run(ctx, request, s)
	return ReportOf(done), err
}
