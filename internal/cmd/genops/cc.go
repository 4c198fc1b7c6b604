package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/opbridge-go/opbridge/internal/catalog"
)

// definition holds the fields of an OpDef in cops/src/tf/op_def.h, as C++.
type definition struct {
	Name, LegacyName       string
	Inputs, Outputs, Attrs []string
}

func newDefinition(op *catalog.Op) definition {
	def := definition{Name: strconv.Quote(op.Name()), LegacyName: "nullptr"}
	if op.LegacyName != "" {
		def.LegacyName = strconv.Quote(op.LegacyName)
	}
	inputs, outputs, attrs := op.Specs()
	for i, spec := range inputs {
		ranks := "0, kAnyRank"
		if rank := op.Ranks[i]; rank != catalog.AnyRank {
			ranks = fmt.Sprint(rank, ", ", rank)
		}
		def.Inputs = append(def.Inputs, fmt.Sprintf("{%q, %s}", spec, ranks))
	}
	for i, spec := range outputs {
		var pieces []string
		for _, piece := range op.Shapes[i] {
			switch {
			case piece.Input == catalog.UnknownDim:
				pieces = append(pieces, "UnknownDim()")
			case piece.End == catalog.ToEnd:
				pieces = append(pieces, fmt.Sprintf("Slice(%d, %d, kToEnd)", piece.Input, piece.Begin))
			default:
				pieces = append(pieces, fmt.Sprintf("Slice(%d, %d, %d)", piece.Input, piece.Begin, piece.End))
			}
		}
		def.Outputs = append(def.Outputs, fmt.Sprintf("{%q, {%s}}", spec, strings.Join(pieces, ", ")))
	}
	for _, spec := range attrs {
		def.Attrs = append(def.Attrs, strconv.Quote(spec))
	}
	return def
}
