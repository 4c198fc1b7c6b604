package abi

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Linker answers for the dynamic linker of the process that would load a library.
type Linker interface {
	// Loaded returns the file of the loaded library with a soname or path.
	Loaded(name string) (path string, ok bool)
	// Defines reports whether a loaded library or its dependencies define a
	// symbol. An empty library means the global scope, and an empty version any.
	Defines(library, symbol, version string) bool
	// SearchPath returns the folders of LD_LIBRARY_PATH, and the system's.
	SearchPath() (environment, system []string)
}

// maxDependencies bounds the libraries that one check reads.
const maxDependencies = 512

// systemName matches the C and C++ runtimes, which every library needs.
var systemName = regexp.MustCompile(`^(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)|ld-linux[\w-]*)\.so`)

// closure is a library and all that loading it would bring, found as ld.so(8) describes.
type closure struct {
	linker              Linker
	environment, system []string
	// seen maps each dependency's name to its file.
	seen map[string]string
	// loaded holds the files that are in the process already.
	loaded []string
	// pending holds the libraries that loading would add, each after those it needs.
	pending []*Library
	// private is Verdict.Dependencies.
	private []*Library
}

func link(lib *Library, linker Linker) (*closure, *Warning) {
	c := &closure{linker: linker, seen: map[string]string{lib.soname: lib.Path}}
	c.environment, c.system = linker.SearchPath()
	return c, c.add(lib, nil)
}

// add resolves a library's dependencies. Those without a RUNPATH inherit the RPATHs above them.
func (c *closure) add(lib *Library, inherited []string) *Warning {
	folders := slices.Concat(c.environment, lib.expand(lib.runpath), c.system)
	if len(lib.runpath) == 0 {
		inherited = slices.Concat(lib.expand(lib.rpath), inherited)
		folders = slices.Concat(inherited, folders)
	}
	for _, name := range lib.Needed {
		if _, done := c.seen[name]; done {
			continue
		}
		lacking := func(cause, remedy string) *Warning {
			return &Warning{Code: MissingDependency, Message: fmt.Sprintf("%s needs %s, %s", lib.Path, name, cause), Remedy: remedy}
		}
		if len(c.seen) > maxDependencies {
			return lacking(fmt.Sprintf("past the limit of %d dependencies", maxDependencies), "Link fewer libraries into it.")
		}
		if path, ok := c.linker.Loaded(name); ok {
			c.addLoaded(name, path)
			continue
		}
		dependency, problem := find(lib.expand([]string{name})[0], folders)
		switch {
		case runtimeName.MatchString(filepath.Base(name)) || dependency != nil && dependency.Kind == TensorFlow:
			return lacking("which is not part of this runtime, and a second TensorFlow would break the process",
				"Use the TensorFlow that the library was built for, or rebuild it against this one.")
		case problem != nil:
			return lacking("but "+problem.Message, problem.Remedy)
		case dependency == nil:
			return lacking("which cannot be found", "Install it, or add its folder to LD_LIBRARY_PATH before the process starts.")
		}
		c.seen[name] = dependency.Path
		if problem := c.add(dependency, inherited); problem != nil {
			return problem
		}
		if !c.inSystem(dependency.Path) || dependency.Kind == OpLibrary {
			c.private = append(c.private, dependency)
		}
	}
	c.pending = append(c.pending, lib)
	return nil
}

func (c *closure) addLoaded(name, path string) {
	c.seen[name], c.loaded = path, append(c.loaded, path)
	if runtimeName.MatchString(filepath.Base(name)) || systemName.MatchString(name) {
		return
	}
	// It is listed as it was before it was loaded, so that a trial's verdict still applies.
	dependency, err := Open(path)
	if err != nil || dependency.Kind == TensorFlow {
		return
	}
	for _, next := range dependency.Needed {
		if _, done := c.seen[next]; done {
			continue
		}
		if nextPath, ok := c.linker.Loaded(next); ok {
			c.addLoaded(next, nextPath)
		}
	}
	if !c.inSystem(path) || dependency.Kind == OpLibrary {
		c.private = append(c.private, dependency)
	}
}

func (c *closure) inSystem(path string) bool { return slices.Contains(c.system, filepath.Dir(path)) }

// expand replaces $ORIGIN with the library's folder.
func (lib *Library) expand(paths []string) []string {
	origin := strings.NewReplacer("$ORIGIN", filepath.Dir(lib.Path), "${ORIGIN}", filepath.Dir(lib.Path))
	expanded := make([]string, len(paths))
	for i, path := range paths {
		expanded[i] = origin.Replace(path)
	}
	return expanded
}

// find returns the library that the dynamic linker would take for a name, or nil.
func find(name string, folders []string) (*Library, *Warning) {
	if strings.Contains(name, "/") {
		return open(name)
	}
	for _, folder := range folders {
		// Links first: filepath.Join would resolve ".." without following them.
		path, err := filepath.EvalSymlinks(cmp.Or(folder, "."))
		path = filepath.Join(path, name)
		if _, statErr := os.Stat(path); err == nil && statErr == nil && !forOtherMachine(path) {
			return open(path)
		}
	}
	return nil, nil
}

// forOtherMachine picks out the files that the dynamic linker passes over.
func forOtherMachine(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	var header [20]byte
	_, err = file.ReadAt(header[:], 0)
	machine := elf.Machine(header[18]) | elf.Machine(header[19])<<8
	return err == nil && string(header[:4]) == elf.ELFMAG && machine != thisMachine
}

// missing returns the symbols that the pending libraries need and would not get.
func (c *closure) missing() (symbols []elf.Symbol) {
	versioned := map[string]bool{}
	for _, lib := range c.pending {
		for _, symbol := range lib.imports {
			if c.defines(symbol.Name, symbol.Version) {
				continue
			}
			// A library that has no versions at all satisfies any.
			if symbol.Version != "" && c.defines(symbol.Name, "") {
				if _, known := versioned[symbol.Library]; !known {
					provider, err := Open(c.seen[symbol.Library])
					versioned[symbol.Library] = err != nil || provider.versioned
				}
				if !versioned[symbol.Library] {
					continue
				}
			}
			symbols = append(symbols, symbol)
		}
	}
	return symbols
}

func (c *closure) defines(name, version string) bool {
	key := strings.TrimSuffix(name+"@"+version, "@")
	return c.linker.Defines("", name, version) ||
		slices.ContainsFunc(c.pending, func(lib *Library) bool { return lib.exports[key] }) ||
		slices.ContainsFunc(c.loaded, func(path string) bool { return c.linker.Defines(path, name, version) })
}
