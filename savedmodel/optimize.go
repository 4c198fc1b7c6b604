package savedmodel

import (
	"context"

	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/loader"
)

// WithOptimization has Prepare set Dir to a copy of the model that is optimised as by
// Optimize. It fuses nothing without the native kernels, or if the process has a GPU.
// Report.Fusion says what it did. The functions of package loader ignore this option.
func WithOptimization() loader.Option {
	return func(s *provide.Settings) { s.Optimize = true }
}

// Optimization is what Optimize did.
type Optimization struct {
	// Dir holds the new model.
	Dir string `json:"dir"`
	loader.Fusion
	// Rewrites is as in a Conversion.
	Rewrites []loader.Rewrite `json:"rewrites,omitempty"`
}

// Optimize writes to the folder out a copy of a SavedModel in which the weights are constants,
// and each dense, convolutional, recurrent or attention layer is one op of our library. The copy
// gives the same results, to rounding, and is faster on a CPU. It needs Prepare, or Convert to turn it back.
//
// A variable that no signature assigns is gone, with the nodes that could assign it.
// Of the other tensors, those that a signature or a collection names are kept.
// The path, out and Overwrite are as for Convert. Optimize needs no TensorFlow.
func Optimize(ctx context.Context, path, out string, opts ...ConvertOption) (*Optimization, error) {
	done, err := prepare.Export{Path: path, Out: out, Overwrite: newConvertSettings(opts).overwrite}.Optimize(ctx)
	if err != nil {
		return nil, err
	}
	fusion := describeFusion(&prepare.Fusion{Fused: done.Fused, Unfused: done.Unfused})
	return &Optimization{done.Dir, *fusion, describeRewrites(done.Mends)}, nil
}
