package savedmodel

import (
	"context"

	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/loader"
)

// Conversion is what Convert did.
type Conversion struct {
	// Dir holds the new model.
	Dir string `json:"dir"`
	// Replaced counts the nodes of each op that were replaced.
	Replaced map[string]int `json:"replaced"`
	// Kept counts those of each custom op that remains, with KeepOtherOps.
	Kept map[string]int `json:"kept,omitempty"`
	// DroppedJIT says that jit_compile was taken off some of the model's functions,
	// because the TensorFlow at hand could not compile them.
	DroppedJIT bool `json:"dropped_jit,omitempty"`
	// Rewrites lists what else was changed, since only Python could run the model as it was.
	Rewrites []loader.Rewrite `json:"rewrites,omitempty"`
}

// ErrNotComposable is wrapped by Convert's error for a model with custom ops that have no composition.
var ErrNotComposable = prepare.ErrNotComposable

// A ConvertOption changes a conversion.
type ConvertOption func(*convertSettings)

type convertSettings struct{ overwrite, keepOthers bool }

func newConvertSettings(opts []ConvertOption) (settings convertSettings) {
	for _, opt := range opts {
		opt(&settings)
	}
	return settings
}

// Overwrite lets Convert or Optimize replace a SavedModel at the destination.
func Overwrite() ConvertOption { return func(s *convertSettings) { s.overwrite = true } }

// KeepOtherOps leaves in place the custom ops that have no composition, for a
// server that has them, in place of refusing the model.
func KeepOtherOps() ConvertOption { return func(s *convertSettings) { s.keepOthers = true } }

// Convert writes to the folder out a copy of a SavedModel in which the ops of
// package ops are replaced by their compositions. The path is as for Open.
//
// All graphs and function bodies are converted. All else is kept, except the
// fingerprint, and a model in text format is written in binary. The source is
// not touched, and out appears whole or not at all, with one version of the model.
// If out exists and is not empty, the error wraps fs.ErrExist.
//
// Convert needs a TensorFlow, for the definitions of stock ops, and registers nothing with it.
func Convert(ctx context.Context, path, out string, opts ...ConvertOption) (*Conversion, error) {
	settings := newConvertSettings(opts)
	done, err := prepare.Export{Path: path, Out: out, Overwrite: settings.overwrite}.Convert(ctx, settings.keepOthers)
	if err != nil {
		return nil, err
	}
	return &Conversion{done.Dir, done.Replaced, done.Kept, done.DroppedJIT, describeRewrites(done.Mends)}, nil
}
