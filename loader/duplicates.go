package loader

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/kernels"
	"github.com/opbridge-go/opbridge/internal/tfpb"
	"github.com/opbridge-go/opbridge/internal/trial"
)

// registrations is what a library registers.
type registrations struct {
	// ops names all that it and its dependencies define or have kernels for.
	ops []string
	// defs and kernels leave out those of files that are in the process already.
	defs    []*tfpb.OpDef
	kernels []*tfpb.KernelDef
}

func registrationsOf(s *trial.Subject) (r registrations, err error) {
	for i, part := range s.Parts() {
		defs, list, err := part.Registrations()
		if err != nil {
			return r, err
		}
		for _, def := range defs {
			r.ops = append(r.ops, def.GetName())
		}
		for _, kernel := range list {
			r.ops = append(r.ops, kernel.GetOp())
		}
		// A dependency is shared only if the linker takes the loaded file for it, not a copy.
		if _, shared := (capi.Linker{}).Loaded(s.Files[i].Path); !shared {
			r.defs, r.kernels = append(r.defs, defs...), append(r.kernels, list...)
		}
	}
	slices.Sort(r.ops)
	r.ops = slices.Compact(r.ops)
	return r, nil
}

// findDuplicates refuses a library that has an op which someone else provides.
// TensorFlow would load it, and then fail every graph with that op.
func (j *job) findDuplicates(c *candidate, adds registrations) *Warning {
	var taken []string
	remedy := "Load only one of them."
	for _, def := range adds.defs {
		name := def.GetName()
		if j.tf.OpDef(name) == nil {
			continue
		}
		// Our own kernels give way, provided that the definition in place fits the library's.
		list, err := j.kernels(name)
		ours := catalog.Lookup(name)
		if err != nil || ours == nil || len(list) == 0 || slices.ContainsFunc(list, isForeign) {
			taken = append(taken, name)
		} else if !ours.Fits(def) {
			taken = append(taken, name)
			remedy = "It defines the op differently from opbridge, so load it first: give it to RegisterAll with WithLibraries."
		}
	}
	for _, kernel := range adds.kernels {
		list, err := j.kernels(kernel.GetOp())
		if err != nil || slices.ContainsFunc(list, func(other *tfpb.KernelDef) bool { return kernels.Collide(kernel, other) }) {
			taken = append(taken, kernel.GetOp())
		}
	}
	if c.subject.Parts() == nil {
		// Without a trial, the names in the file are all there is to go by.
		foreign := j.foreignOps()
		taken = mentions(c.Path, func(word string) bool { return foreign[word] })
	}
	if len(taken) == 0 {
		return nil
	}
	slices.Sort(taken)
	taken = slices.Compact(taken)
	holder := "this process"
	if lib := foreignWith(taken[0]); lib != nil {
		holder = lib.Path
	}
	return &Warning{
		Code: abi.DuplicateOp, Ops: taken, Remedy: remedy,
		Message: fmt.Sprintf("%s has %s, which %s already provides", c.Path, strings.Join(taken, ", "), holder),
	}
}

func isForeign(kernel *tfpb.KernelDef) bool { return !isOurs(kernel) }

// foreignWith returns the loaded foreign library that has an op, or nil.
func foreignWith(op string) *loaded {
	for _, lib := range process.foreign {
		if slices.Contains(lib.ops, op) {
			return lib
		}
	}
	return nil
}

// foreignOps returns the ops that are known to have a foreign provider.
func (j *job) foreignOps() map[string]bool {
	names := map[string]bool{}
	for _, lib := range process.foreign {
		for _, name := range lib.ops {
			names[name] = true
		}
	}
	for _, op := range catalog.All() {
		if list, _ := j.kernels(op.Name()); slices.ContainsFunc(list, isForeign) {
			names[op.Name()] = true
		}
	}
	return names
}

// inProcess reports whether a file, or a copy of it, is mapped into the process,
// as it is when the program has loaded it without the loader.
func inProcess(file trial.File) bool {
	if _, ok := (capi.Linker{}).Loaded(file.Path); ok {
		return true
	}
	info, err := os.Stat(file.Path)
	mappings, mapsErr := os.Open("/proc/self/maps")
	if err != nil || mapsErr != nil {
		return false
	}
	defer mappings.Close()
	for lines := bufio.NewScanner(mappings); lines.Scan(); {
		// Each library has one executable mapping.
		head, path, _ := strings.Cut(lines.Text(), " /")
		if path = "/" + path; !strings.Contains(head, " r-xp ") {
			continue
		}
		if other, err := os.Stat(path); err == nil && other.Size() == info.Size() {
			if digest, _ := trial.Digest(path); digest == file.Digest {
				return true
			}
		}
	}
	return false
}
