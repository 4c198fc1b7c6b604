package plan

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/internal/tf/xlarelease"
)

// world is the runtime as it will be after the steps that are planned so far.
type world struct {
	facts   *Facts
	version abi.Version
	ops     map[string]*catalog.Op

	libraries    []*Library
	addedDefs    map[string]*tfpb.OpDef
	addedKernels map[string][]*tfpb.KernelDef
	addedFiles   map[string]bool
	// uncompiled holds the model's functions that XLA no longer compiles.
	uncompiled map[string]bool
}

func newWorld(facts *Facts, ops map[string]*catalog.Op) *world {
	version, _ := abi.ParseVersion(facts.Version) // an unreadable version stays zero, which counts as untested
	return &world{
		facts: facts, version: version, ops: ops, libraries: slices.Clone(facts.Loaded),
		addedDefs: map[string]*tfpb.OpDef{}, addedKernels: map[string][]*tfpb.KernelDef{}, addedFiles: map[string]bool{},
	}
}

func (w *world) def(name string) *tfpb.OpDef {
	if def := w.addedDefs[name]; def != nil {
		return def
	}
	return w.facts.Def(name)
}

// kernels returns an op's kernels. It skips the slow query for an op that the runtime has not defined yet.
func (w *world) kernels(name string) []*tfpb.KernelDef {
	if w.facts.Def(name) == nil && !slices.ContainsFunc(w.facts.Loaded, func(lib *Library) bool { return lib.has(name) }) {
		return w.addedKernels[name]
	}
	return slices.Concat(w.facts.Kernels(name), w.addedKernels[name])
}

// define does as TensorFlow does with a library's definitions: it ignores a second one.
func (w *world) define(name string, def *tfpb.OpDef) {
	if w.def(name) == nil {
		w.addedDefs[name] = def
	}
}

// addOurs adds one of our ops, with the kernels of one provider.
func (w *world) addOurs(name string, op *catalog.Op, priority int32) {
	w.define(name, op.Def)
	w.addedKernels[name] = append(w.addedKernels[name], op.Kernels(name, priority)...)
}

// newFiles returns the parts of a library that loading it would add.
func (w *world) newFiles(lib *Library) []File {
	return slices.DeleteFunc(slices.Clone(lib.Files), func(file File) bool { return lib.Present || file.Loaded || w.addedFiles[file.Path] })
}

func (w *world) addLibrary(lib *Library) {
	w.libraries = append(w.libraries, lib)
	for _, file := range w.newFiles(lib) {
		w.addedFiles[file.Path] = true
		for _, def := range file.Defs {
			w.define(def.GetName(), def)
		}
		for _, kernel := range file.Kernels {
			w.addedKernels[kernel.GetOp()] = append(w.addedKernels[kernel.GetOp()], kernel)
		}
	}
	if lib.Kind != Native {
		return
	}
	// This mirrors Register in cops/src/tf/library.cc.
	for name, op := range w.ops {
		if op.Native && lib.has(op.Name()) && w.acceptsOurKernels(name, op) && !w.hasKernel(name, catalog.NativePriority) {
			w.addOurs(name, op, catalog.NativePriority)
		}
	}
}

// acceptsOurKernels reports whether a name is free, or has a definition that one of our ops fits.
func (w *world) acceptsOurKernels(name string, op *catalog.Op) bool {
	def := w.def(name)
	// An unprefixed name that someone else has taken may well be another op.
	return def == nil || op.Fits(def) && (name != op.LegacyName || slices.ContainsFunc(w.kernels(name), isOurs))
}

func (w *world) hasKernel(name string, priority int32) bool {
	return slices.ContainsFunc(w.kernels(name), func(k *tfpb.KernelDef) bool { return k.GetPriority() == priority })
}

// isOurs tells our kernels from others' for an op of the catalog.
func isOurs(kernel *tfpb.KernelDef) bool { return providerOf(kernel) != ProviderForeign }

// othersKernels returns the kernels of an op that are not ours.
func (w *world) othersKernels(name string) []*tfpb.KernelDef {
	return slices.DeleteFunc(slices.Clone(w.kernels(name)), isOurs)
}

// isOthers reports whether an op comes from the runtime or from someone's library, and not from us alone.
func (w *world) isOthers(name string) bool {
	return w.def(name) != nil && (w.ops[name] == nil || len(w.kernels(name)) == 0 || len(w.othersKernels(name)) > 0)
}

// isStock reports whether an op is TensorFlow's own. Being defined does not make it so.
func (w *world) isStock(name string) bool {
	if w.facts.Def(name) == nil || strings.Contains(name, ">") || abi.OriginOf(name).Package != "" || !w.isOthers(name) {
		return false
	}
	// A library may also just add a kernel to a stock op.
	if lib := w.libraryWith(name); lib != nil {
		return lib.Files != nil && lib.def(name) == nil
	}
	return !w.facts.InOpLibrary(name)
}

// library returns one of our libraries, or nil.
func (w *world) library(kind Kind) *Library {
	return w.find(func(lib *Library) bool { return lib.Kind == kind })
}

// libraryWith returns the foreign library that has an op, or nil.
func (w *world) libraryWith(op string) *Library {
	return w.find(func(lib *Library) bool { return lib.Kind == Foreign && lib.has(op) })
}

func (w *world) find(match func(*Library) bool) *Library {
	if i := slices.IndexFunc(w.libraries, match); i >= 0 {
		return w.libraries[i]
	}
	return nil
}

// gpus returns how many GPUs a session will have.
func (w *world) gpus() int {
	// CPU builds have a few trivial GPU kernels too, so it is MatMul's that shows a GPU build.
	if count := w.facts.GPUs(); count > 0 && slices.ContainsFunc(w.facts.SomeKernels("MatMul"), onGPU) {
		return count
	}
	return 0
}

// onCPU reports whether a kernel runs on the CPU, which includes those registered for any device.
func onCPU(kernel *tfpb.KernelDef) bool {
	return kernel.GetDeviceType() == "CPU" || kernel.GetDeviceType() == "DEFAULT"
}

func onGPU(kernel *tfpb.KernelDef) bool { return kernel.GetDeviceType() == "GPU" }

// xla returns the release whose table says what XLA can compile here. sure is false if this runtime may compile more than that.
func (w *world) xla() (release xlarelease.Release, sure bool) {
	if w.version.Major != 2 || w.version.Minor > int(xlarelease.Newest) {
		return xlarelease.Newest, false
	}
	return max(xlarelease.Release(w.version.Minor), xlarelease.Oldest), true
}

// lacksXLA recognises the builds of libtensorflow before 2.13 that have XLA's ops but not its compiler.
func (w *world) lacksXLA() bool {
	return w.version != abi.Version{} && w.version.Compare(abi.Version{Major: 2, Minor: 13}) < 0 &&
		!slices.ContainsFunc(w.facts.SomeKernels("XlaLaunch"), func(k *tfpb.KernelDef) bool {
			return strings.HasPrefix(k.GetDeviceType(), "XLA_")
		})
}
