// Package loadcheck finds out what TensorFlow can load, and registers nothing with the one in this process.
package loadcheck

import (
	"context"
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

// Outcome is the result of checking a package's op libraries. If none is loadable, Refusals has at least one entry.
type Outcome struct {
	Loadable           int
	Refusals, Cautions []*abi.Warning
}

// Package checks and tries each op library at a path, as a service would.
func Package(ctx context.Context, path string) (outcome Outcome, err error) {
	settings, err := provide.NewSettings(loader.WithMode(loader.Auto))
	if err != nil {
		return outcome, err
	}
	libraries, err := provide.Survey(ctx, path, settings)
	for _, lib := range libraries {
		if lib.Refusal != nil {
			outcome.Refusals = append(outcome.Refusals, lib.Refusal)
			continue
		}
		outcome.Loadable++
		outcome.Cautions = append(outcome.Cautions, lib.Cautions...)
	}
	return outcome, err
}

// IsGPUBuild reports whether a runtime is built for GPUs. It asks for MatMul's
// kernels, since CPU builds have trivial GPU kernels too.
func IsGPUBuild(tf *capi.TensorFlow) (bool, error) {
	kernels, err := tf.Kernels("MatMul")
	return slices.ContainsFunc(kernels, func(k *tfpb.KernelDef) bool { return k.GetDeviceType() == "GPU" }), err
}
