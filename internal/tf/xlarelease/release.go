// Package xlarelease tells what the XLA of each release of TensorFlow can compile.
//
// The facts are in a table, which internal/cmd/genxla measures on the real releases. We cannot ask the loaded
// TensorFlow instead: XLA lists its kernels only once a session has started, and the first session fixes the sizes of
// TensorFlow's thread pools and claims the GPUs.
package xlarelease

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Each line has the first and the last TensorFlow 2.x that a fact holds for, and the fact.
//
//go:embed releases.txt
var table string

// The kinds of fact, each of which is followed by its subject.
const (
	// KernelFact has an op, and for each attribute that the kernel constrains, a mask of types as in "T=1e".
	KernelFact = "kernel"
	// ModuleVersionFact has a value that the version attribute of XlaCallModule may have.
	ModuleVersionFact = "module-version"
	// ModuleTermFact has a term that a module may use.
	ModuleTermFact = "module-term"
)

// LastListedType is the highest type that a mask covers. Later ones, such as float8, exist only for XLA.
const LastListedType = tfpb.DataType_DT_UINT64

// Release is a series of TensorFlow 2, by its minor version.
type Release int

type fact struct {
	first, last Release
	details     []string
}

// facts holds the table's lines, by kind and subject.
var facts = sync.OnceValue(func() map[[2]string][]fact {
	all := map[[2]string][]fact{}
	for line := range strings.Lines(table) {
		if words := strings.Fields(line); words[0] != "#" {
			first, _ := strconv.Atoi(words[0])
			last, _ := strconv.Atoi(words[1])
			key := [2]string{words[2], words[3]}
			all[key] = append(all[key], fact{Release(first), Release(last), words[4:]})
		}
	}
	return all
})

// The releases that the table covers. Oldest is the first whose wheel works without Python.
const (
	Oldest Release = 12
	Newest Release = 22
)

// String is as in "2.15".
func (r Release) String() string { return fmt.Sprint("2.", int(r)) }

func (r Release) has(kind, subject string, match func(details []string) bool) bool {
	return slices.ContainsFunc(facts()[[2]string{kind, subject}], func(f fact) bool {
		return f.first <= r && r <= f.last && (match == nil || match(f.details))
	})
}

// Compiles reports whether XLA has a kernel for a node on the CPU, given its attributes with their defaults.
func (r Release) Compiles(op string, attrs opdef.Attrs) bool {
	return r.has(KernelFact, op, func(constraints []string) bool {
		return !slices.ContainsFunc(constraints, func(constraint string) bool { return !allows(constraint, attrs) })
	})
}

func allows(constraint string, attrs opdef.Attrs) bool {
	name, digits, _ := strings.Cut(constraint, "=")
	mask, _ := strconv.ParseUint(digits, 16, 64)
	types := slices.Concat(attrs[name].GetList().GetType(), []tfpb.DataType{attrs[name].GetType()})
	return !slices.ContainsFunc(types, func(t tfpb.DataType) bool {
		return t > tfpb.DataType_DT_INVALID && t <= LastListedType && mask&(1<<t) == 0
	})
}

// TakesModuleVersion reports whether XlaCallModule accepts a value of its version attribute.
func (r Release) TakesModuleVersion(version int64) bool {
	// TensorFlow 2.12 accepts any version number, but modules from version 4 on use versioned ops, which it cannot
	// read.
	if version >= 4 && !r.ReadsTerm("vhlo.func_v1") {
		return false
	}
	return r.has(ModuleVersionFact, strconv.FormatInt(version, 10), nil)
}

// ReadsTerm reports whether a module may use one of the terms that package xlamodule lists.
func (r Release) ReadsTerm(term string) bool { return r.has(ModuleTermFact, term, nil) }
