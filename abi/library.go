package abi

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/sys/pydist"
	"github.com/opbridge-go/opbridge/internal/sys/seal"
)

// Library is what a shared object's file says about it.
type Library struct {
	// Path is absolute.
	Path string `json:"path"`
	// Needed lists the libraries that it names as dependencies.
	Needed []string `json:"needed"`
	// Kind says what it is for.
	Kind Kind `json:"kind"`
	// Manifest is set if the library is opbridge's own.
	Manifest *Manifest `json:"manifest,omitempty"`
	// Package is set if the library lies in an unpacked wheel or a Python environment.
	Package *Package `json:"package,omitempty"`

	soname         string
	rpath, runpath []string
	imports        []elf.Symbol
	// exports holds each symbol as "name" and as "name@version".
	exports map[string]bool
	// versioned says that it gives its symbols versions.
	versioned bool
	// symbolic says that it prefers its own definitions to the process's.
	symbolic bool
	// wantedTF is the Requires-Dist of its package for TensorFlow, or "".
	wantedTF pydist.Specifier
}

// Kind is the role of a shared object.
type Kind string

// The kinds.
const (
	// OpLibrary is a library that registers ops or kernels with TensorFlow.
	OpLibrary Kind = "op library"
	// PythonExtension is a module that only Python can load.
	PythonExtension Kind = "Python extension module"
	// TensorFlow is a part of a runtime.
	TensorFlow Kind = "part of TensorFlow"
	// Other is any other library.
	Other Kind = "plain library"
)

// Manifest is what our own library records of itself.
type Manifest struct {
	// SourceHash identifies the sources that it was built from.
	SourceHash string `json:"source_hash"`
	// Ops lists the ops that it has kernels for.
	Ops []string `json:"ops"`
	// TensorFlow is the version that the CUDA library was built for. The CPU library fits any.
	TensorFlow string `json:"tensorflow,omitempty"`
	// NVCC is the version of the compiler that built the CUDA library, such as "12.9".
	NVCC string `json:"nvcc,omitempty"`
	// GPUArchitectures lists those that it has code for, such as 80 for sm_80. This and PTX are read from the code itself.
	GPUArchitectures []int `json:"gpu_architectures,omitempty"`
	// PTX says that a driver can also compile it for later ones.
	PTX bool `json:"ptx,omitempty"`
}

// Open reads a library's file. Its error is a *Warning.
func Open(path string) (*Library, error) {
	lib, problem := open(path)
	if problem != nil {
		return nil, problem
	}
	return lib, nil
}

func open(path string) (*Library, *Warning) {
	path, err := filepath.Abs(path)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &Warning{
			Code: LibraryNotFound, Library: path, Message: path + " does not exist",
			Remedy: "Check the path, and that no link on it is broken.",
		}
	}
	// Opening a named pipe would wait for a writer.
	if err == nil && !info.Mode().IsRegular() {
		return nil, invalid(path, "is not a regular file", "Give the library's .so file.")
	}
	var file *os.File
	if err == nil {
		file, err = os.Open(path)
	}
	if err != nil {
		return nil, invalid(path, fmt.Sprintf("cannot be read: %v", err), "Let this process read the file.")
	}
	defer file.Close()
	lib, problem := read(file, info.Size(), path)
	if problem != nil {
		return nil, problem
	}
	lib.Package, lib.wantedTF = packageOf(path)
	return lib, nil
}

func invalid(path, cause, remedy string) *Warning {
	return &Warning{Code: InvalidLibrary, Library: path, Message: path + " " + cause, Remedy: remedy}
}

func read(r io.ReaderAt, size int64, path string) (lib *Library, problem *Warning) {
	damaged := func(cause any) *Warning {
		return invalid(path, fmt.Sprintf("is truncated or damaged (%d bytes; %v)", size, cause), replaceIt)
	}
	defer func() {
		// debug/elf is not hardened against malformed files.
		if cause := recover(); cause != nil {
			lib, problem = nil, damaged(cause)
		}
	}()
	if problem := checkHeader(r, size, path); problem != nil {
		return nil, problem
	}
	file, err := elf.NewFile(r)
	if err != nil {
		return nil, damaged(err)
	}
	if problem := checkTarget(file, path); problem != nil {
		return nil, problem
	}
	lib = &Library{Path: path}
	if err := checkExtents(file, size); err != nil {
		return nil, damaged(err)
	}
	if err := lib.readDynamic(file); err != nil {
		return nil, damaged(err)
	}
	if section := file.Section(seal.Section); section != nil {
		text, err := io.ReadAll(io.LimitReader(section.Open(), maxManifestBytes))
		if err == nil {
			err = seal.Verify(file, r, text)
		}
		if err == nil {
			lib.Manifest = parseManifest(string(text))
			err = lib.Manifest.readGPUCode(file)
		}
		if err != nil {
			return nil, damaged(err)
		}
	}
	lib.Kind = lib.classify()
	return lib, nil
}

func (lib *Library) readDynamic(file *elf.File) error {
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return err
	}
	strs := func(tag elf.DynTag) []string {
		values, tagErr := file.DynString(tag)
		err = errors.Join(err, tagErr)
		return values
	}
	folders := func(tag elf.DynTag) []string { return filepath.SplitList(strings.Join(strs(tag), ":")) }
	lib.Needed, lib.soname = strs(elf.DT_NEEDED), strings.Join(strs(elf.DT_SONAME), "")
	lib.rpath, lib.runpath = folders(elf.DT_RPATH), folders(elf.DT_RUNPATH)
	lib.versioned = file.SectionByType(elf.SHT_GNU_VERDEF) != nil
	flags, _ := file.DynValue(elf.DT_FLAGS) // DynString has read the same section
	lib.symbolic = len(flags) > 0 && elf.DynFlag(flags[0])&elf.DF_SYMBOLIC != 0
	lib.exports = make(map[string]bool, len(symbols))
	for _, symbol := range symbols {
		switch binding := elf.ST_BIND(symbol.Info); {
		case binding == elf.STB_LOCAL:
		case symbol.Section != elf.SHN_UNDEF:
			lib.exports[symbol.Name] = true
			if symbol.Version != "" {
				lib.exports[symbol.Name+"@"+symbol.Version] = true
			}
		case binding != elf.STB_WEAK:
			lib.imports = append(lib.imports, symbol)
		}
	}
	return err
}

// parseManifest reads NUL-terminated key=value strings. It skips keys that it
// does not know, which is how the format grows.
func parseManifest(text string) *Manifest {
	manifest := &Manifest{}
	for entry := range strings.SplitSeq(text, "\x00") {
		switch key, value, _ := strings.Cut(entry, "="); key {
		case "source_hash":
			manifest.SourceHash = value
		case "tf_version":
			manifest.TensorFlow = value
		case "nvcc":
			manifest.NVCC = value
		case "op":
			manifest.Ops = append(manifest.Ops, value)
		}
	}
	slices.Sort(manifest.Ops)
	manifest.Ops = slices.Compact(manifest.Ops)
	return manifest
}

// registrars are the starts of the symbols behind REGISTER_OP and its kin.
var registrars = []string{
	"TF_Register", "_ZN10tensorflow11register_op", "_ZN10tensorflow10OpRegistry8Register", "_ZN10tensorflow14kernel_factory",
	"_ZN10tensorflow12OpDefBuilder", "_ZN10tensorflow16KernelDefBuilder", xlaRegistrar,
}

const xlaRegistrar = "_ZN10tensorflow14XlaOpRegistrar"

func (lib *Library) classify() Kind {
	if lib.exports["TF_NewGraph"] || lib.exports["_ZN10tensorflow10OpRegistry6GlobalEv"] ||
		locate.IsTensorFlow(lib.soname) {
		return TensorFlow
	}
	isModule := lib.importsAny("PyExc_", "PyErr_", "PyModule_")
	for name := range lib.exports {
		isModule = isModule || strings.HasPrefix(name, "PyInit_")
	}
	switch {
	case isModule:
		return PythonExtension
	case lib.importsAny(registrars...):
		return OpLibrary
	}
	return Other
}

// HasXLAKernels reports whether the library registers kernels with XLA, which jit_compile needs.
func (lib *Library) HasXLAKernels() bool { return lib.importsAny(xlaRegistrar) }

// usesCXX reports whether the library calls TensorFlow's C++ API, which no two builds share.
func (lib *Library) usesCXX() bool { return lib.importsAny("_ZN10tensorflow", "_ZNK10tensorflow") }

func (lib *Library) importsAny(prefixes ...string) bool {
	return slices.ContainsFunc(lib.imports, func(symbol elf.Symbol) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(symbol.Name, prefix) })
	})
}
