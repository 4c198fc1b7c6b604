// Package xlamodule reads the program that an XlaCallModule node holds, as far as is needed to tell
// whether a TensorFlow can compile it. The program is StableHLO, in MLIR's bytecode.
package xlamodule

import (
	"bytes"
	"errors"
	"fmt"
)

// Op is the op of TensorFlow that runs a module.
const Op = "XlaCallModule"

// RangeTerm is MLIR's name for a place in the source that has a start and an end.
const RangeTerm = "builtin.file_line_range"

// Module is what a module asks of the TensorFlow that compiles it.
type Module struct {
	// Producer is the version of StableHLO that the module was written for, as in "StableHLO_v1.9.3". An older version
	// can read the module too, if it knows all of Terms.
	Producer string
	// Terms names, sorted, the features of StableHLO that the module uses and that only some releases know: versioned
	// ops such as "vhlo.add_v1", and RangeTerm.
	Terms []string
	// Calls names, sorted, the custom calls (routines that are not XLA's ops) that the module makes outside any
	// conditional. BranchCalls names the other custom calls that are inside exactly one conditional.
	Calls, BranchCalls []string
}

const (
	magic = "ML\xefR"
	// newestFormat is the latest version of the bytecode format, which MLIR defined in 2023.
	newestFormat = 6
)

// The versions of the format that changed a part that this package reads.
const (
	formatWithDialectVersions = 1
	formatWithRegionSections  = 2
	formatWithUseOrders       = 3
	formatWithOptionalPlaces  = 4
	formatWithProperties      = 5
)

// Read reads a module. The result does not refer to the bytecode.
func Read(bytecode []byte) (*Module, error) {
	if !bytes.HasPrefix(bytecode, []byte(magic)) {
		return nil, errors.New("the module is not MLIR bytecode")
	}
	var failure error
	r := &reader{data: bytecode[len(magic):], offset: uint64(len(magic)), err: &failure}
	format := r.number()
	if format > newestFormat {
		return nil, fmt.Errorf("the module's bytecode has the unknown version %d", format)
	}
	producer := r.text()
	sections := map[byte]*reader{}
	for r.more() {
		id, section := r.section()
		sections[id] = &section
	}
	section := func(id byte) *reader {
		if sections[id] == nil {
			return r // which is at its end, and so fails whoever reads it
		}
		return sections[id]
	}
	w := &walker{tables: readTables(format, section), functions: map[string]*function{}}
	w.block(section(programSection), place{function: &function{}})
	if failure != nil {
		return nil, fmt.Errorf("the module's bytecode cannot be read: %w", failure)
	}
	module := &Module{Producer: producer[:min(len(producer), maxName)], Terms: w.terms()}
	module.Calls, module.BranchCalls = w.customCalls()
	return module, nil
}
