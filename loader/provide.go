package loader

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/fallback"
	"github.com/opbridge-go/opbridge/internal/kernels"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// provide makes sure that each of some names from the catalog has a CPU kernel for all its types.
func (j *job) provide(names []string) error {
	var problems []*Warning
	var err error
	if j.mode != Fallback && len(names) > 0 {
		if problems, err = j.provideNative(names); err != nil {
			return err
		}
	}
	// unprovided holds the names that should have a native kernel, and do not.
	var unprovided []string
	for _, name := range names {
		op := catalog.Lookup(name)
		lacking, err := j.lacks(name, op)
		if lacking && op.Native && j.mode != Fallback {
			unprovided = append(unprovided, name)
		}
		if lacking && (!op.Native || j.mode != Native) {
			err = j.fallBack(name, op, problems)
		}
		if err != nil {
			j.settle(problems, nil)
			return err
		}
	}
	j.settle(problems, unprovided)
	return nil
}

// settle reports what was wrong with our library, now that the effect is known.
func (j *job) settle(problems []*Warning, unprovided []string) {
	for _, problem := range problems {
		w := *problem
		if w.Ops = unprovided; unprovided != nil && j.mode == Auto {
			w.Message += "; using the slower fallback"
		}
		if j.warn(&w); unprovided != nil && j.mode == Native {
			j.failures = append(j.failures, &w)
		}
	}
	if unprovided != nil && j.mode == Native && problems == nil {
		j.failures = append(j.failures, fmt.Errorf("no native kernel for %s: run `opbridge build`", strings.Join(unprovided, ", ")))
	}
}

// lacks reports whether a name is ours to provide, and has types with neither a native nor a foreign kernel.
func (j *job) lacks(name string, op *catalog.Op) (bool, error) {
	def := j.tf.OpDef(name)
	if def == nil {
		return true, nil
	}
	list, err := j.kernels(name)
	if err != nil || !op.Fits(def) {
		return false, err
	}
	// An unprefixed name that someone else has taken may well be another op.
	if name == op.LegacyName && !slices.ContainsFunc(list, isOurs) {
		return false, nil
	}
	return !kernels.Cover(list, op, nativePriority), nil
}

func isOurs(kernel *tfpb.KernelDef) bool { return providerOf(kernel) != ProviderForeign }

func (j *job) fallBack(name string, op *catalog.Op, problems []*Warning) error {
	var list []*tfpb.KernelDef
	if j.tf.OpDef(name) != nil {
		var err error
		list, err = j.kernels(name)
		if err != nil || slices.ContainsFunc(list, func(k *tfpb.KernelDef) bool { return k.GetPriority() == fallback.Priority }) {
			return err
		}
	}
	if missing := j.tf.Lacks(capi.GoKernels); missing != nil {
		return errors.Join(fmt.Errorf("cannot provide %s", name), &Warning{
			Code: abi.VersionMismatch, Runtime: j.tf.Version, MissingSymbols: missing, Ops: []string{name},
			Message: fmt.Sprintf("TensorFlow %s is too old for the fallback: it lacks %s", j.tf.Version, missing[0]),
			Remedy:  "Upgrade TensorFlow, or run `opbridge convert` on the model.",
		})
	}
	switch {
	case !op.Native:
		process.fellBack[name] = "it is the op's only implementation"
	case j.mode == Fallback:
		process.fellBack[name] = "the mode is fallback"
	case problems != nil:
		process.fellBack[name] = fmt.Sprintf("%s: %s", problems[0].Code, problems[0].Message)
	default:
		process.fellBack[name] = "our library lacks it"
	}
	if err := fallback.Register(j.tf, name, op); err != nil {
		delete(j.known, name)
		return err
	}
	j.known[name] = append(list, kernels.Of(name, op, fallback.Priority)...)
	return nil
}

// kernels returns an op's kernels. Each look-up walks TensorFlow's whole registry, so the job keeps them.
func (j *job) kernels(name string) (list []*tfpb.KernelDef, err error) {
	list, ok := j.known[name]
	if !ok {
		if list, err = j.tf.Kernels(name); err == nil {
			j.known[name] = list
		}
	}
	return list, err
}

// open loads a library that has passed its checks.
func (j *job) open(lib *abi.Library) *Warning {
	clear(j.known)
	if err := j.tf.LoadLibrary(lib.Path); err != nil {
		return &Warning{
			Code: abi.InvalidLibrary, Library: lib.Path, Message: fmt.Sprintf("TensorFlow cannot load %s: %v", lib.Path, err),
			Remedy: "Rebuild it here, and keep it on a file system that allows execution.",
		}
	}
	return nil
}
