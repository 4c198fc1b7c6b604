package savedmodel

import (
	"context"
	"maps"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/pass"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/loader"
)

// WithOptimization has Prepare set Dir to a copy of the model that is optimised as by
// Optimize. It fuses nothing without the native kernels, or if the process has a GPU.
// Report.Fusion says what it did. The functions of package loader ignore this option.
func WithOptimization() loader.Option {
	return provide.Option[loader.Option](func(s *provide.Settings) { s.Optimize = true })
}

// Optimization is what Optimize did.
type Optimization struct {
	// Dir holds the new model.
	Dir string `json:"dir"`
	loader.Fusion
}

// Optimize writes to the folder out a copy of a SavedModel in which gelu, mish, dense
// layers, layer norm and attention are each one op of our library. The copy gives the
// same results, to rounding, and is faster on a CPU. It needs Prepare, or Convert to turn it back.
//
// The tensors that a signature or a collection names are kept; others may be gone.
// The path, out and Overwrite are as for Convert. Optimize needs no TensorFlow.
func Optimize(ctx context.Context, path, out string, opts ...ConvertOption) (*Optimization, error) {
	done := &Optimization{Fusion: loader.Fusion{Fused: map[string]int{}}}
	var err error
	done.Dir, err = export(ctx, "optimize", path, out, newConvertSettings(opts).overwrite, func(graphs []*graph.Graph) error {
		for _, g := range graphs {
			result, err := plan.Optimize().Run(ctx, g)
			if err != nil {
				return err
			}
			addFusion(&done.Fusion, result)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return done, nil
}

func addFusion(fusion *loader.Fusion, result pass.Result) {
	for op, count := range result.Fused {
		fusion.Fused[op] += count
	}
	for _, unfused := range result.Unfused {
		fusion.Unfused = append(fusion.Unfused, loader.Unfused(unfused))
	}
}

// reportFusion adds to the report what the passes fused, and returns whether that is anything.
func (m *Model) reportFusion(result pass.Result) bool {
	if m.Report.Fusion == nil {
		return false
	}
	addFusion(m.Report.Fusion, result)
	if len(result.Fused) == 0 {
		return false
	}
	m.Report.Rewrites = append(m.Report.Rewrites, loader.Rewrite{
		Ops: slices.Sorted(maps.Keys(result.Fused)), Change: "fused stock ops", Reason: "the caller asked for optimisation",
	})
	return true
}

// skipFusion reports that the model stays as it is, for want of a copy.
func (m *Model) skipFusion(cause error) {
	m.Report.Fusion = &loader.Fusion{Fused: map[string]int{}, Skipped: "no copy of the model could be made: " + cause.Error()}
}
