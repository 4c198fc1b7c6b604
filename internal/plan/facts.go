package plan

import (
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Facts is what the process has now.
type Facts struct {
	Registry
	// Version is as the runtime reports it.
	Version string
	// Loaded holds the libraries that the loader has loaded.
	Loaded []*Library
	// GoReasons holds, by op name, why its Go kernels were registered.
	GoReasons map[string]string
	// GoLacks names the functions that Go kernels need and the runtime lacks.
	GoLacks []string
}

// Registry answers questions about the runtime. Asking changes nothing.
type Registry interface {
	// Def returns an op's definition, or nil.
	Def(op string) *tfpb.OpDef
	// Kernels returns an op's kernels, and is slow. SomeKernels is cached, so it may leave out those added lately.
	Kernels(op string) []*tfpb.KernelDef
	SomeKernels(op string) []*tfpb.KernelDef
	// InOpLibrary reports whether a defined op may come from an op library that the program loaded itself.
	InOpLibrary(op string) bool
	// LacksShapeFunction reports whether a valid node's op has none.
	LacksShapeFunction(node *tfpb.NodeDef) bool
	// GPUs returns how many GPUs the process could use, if the runtime is built for them.
	GPUs() int
	// XLAFlags returns the flags that the environment gives to XLA.
	XLAFlags() string
}

// Offers is what the sources can provide. Looking costs time, so a plan asks only for what it may use.
type Offers struct {
	// Ops is the catalog: our Go kernels and compositions, by name.
	Ops map[string]*catalog.Op
	// Given holds the libraries that the caller named, in order.
	Given []*Library
	// Installed returns the installed packages. With undeclared, which is slower, it adds those
	// in the runtime's Python environment whose metadata does not name TensorFlow.
	Installed func(undeclared bool) []*Package
	// Setup describes the machine, for remedies.
	Setup func() Setup
	// Native returns our kernel library, or nil, and the refusals of the files that it passed over. If
	// search is false, it looks for no file, and returns what it found before.
	Native func(search bool) (*Library, []*abi.Warning)
	// CUDA returns the GPU kernels beside our library, which is in the process or is the given one; or nil.
	CUDA func(beside *Library) *Library
}

// Kind says whose a library is.
type Kind int

// The kinds.
const (
	Foreign Kind = iota
	Native
	CUDA
)

// Library is an op library, as a survey found it.
type Library struct {
	Path    string
	Kind    Kind
	Package *abi.Package
	// Origin is the name of the Python package that it is taken to be from, or "".
	Origin string
	// Named says that the user gave this very file, not a folder that holds it.
	Named bool
	// Linked says that it is compiled into the program, which Path then names.
	Linked bool
	// Refusal is why it must not be loaded, or nil. Cautions are the warnings to give if it is loaded.
	Refusal  *abi.Warning
	Cautions []*abi.Warning

	// Ops names all that it and its dependencies define or have kernels for.
	Ops []string
	// Files holds what each of its shared objects registers: its dependencies first, and itself last. It is nil if
	// there was no trial. Mentions then guesses its ops from the strings in the file.
	Files    []File
	Mentions func(match func(word string) bool) []string
	// Holder returns the file of a library that the program loaded itself and that may have an op, or "".
	Holder func(op string) string
	// Present says that it, or a copy, is in the process, though the loader did not load it.
	Present bool
	// Compiles says that it has kernels for XLA.
	Compiles bool
}

// File is what one shared object registers.
type File struct {
	Path    string
	Defs    []*tfpb.OpDef
	Kernels []*tfpb.KernelDef
	// Loaded says that this very file is in the process.
	Loaded bool
}

func (lib *Library) has(op string) bool { return slices.Contains(lib.Ops, op) }

// def returns the library's definition of an op, if its trial showed one.
func (lib *Library) def(op string) *tfpb.OpDef {
	for _, file := range lib.Files {
		for _, def := range file.Defs {
			if def.GetName() == op {
				return def
			}
		}
	}
	return nil
}
