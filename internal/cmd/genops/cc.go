package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// definition holds the fields of an OpDef in cops/src/tf/op_def.h, as C++.
type definition struct {
	Name, LegacyName       string
	Inputs, Outputs, Attrs []string
	Signature              []string
}

func newDefinition(op *catalog.Op) definition {
	def := definition{Name: strconv.Quote(op.Name()), LegacyName: "nullptr"}
	if op.LegacyName != "" {
		def.LegacyName = strconv.Quote(op.LegacyName)
	}
	inputs, outputs, attrs := opdef.Specs(op.Def)
	for i, spec := range inputs {
		ranks := "0, kAnyRank"
		if i < len(op.Ranks) && op.Ranks[i] != opdef.AnyRank {
			ranks = fmt.Sprint(op.Ranks[i], ", ", op.Ranks[i])
		}
		def.Inputs = append(def.Inputs, fmt.Sprintf("{%q, %s}", spec, ranks))
	}
	for i, spec := range outputs {
		var pieces []string
		shape := []opdef.Piece{{Input: opdef.UnknownRank}} // from the first list on
		if i < len(op.Shapes) {
			shape = op.Shapes[i]
		}
		for _, piece := range shape {
			switch {
			case piece.Input == opdef.UnknownDim:
				pieces = append(pieces, "UnknownDim()")
			case piece.Input == opdef.UnknownRank:
				pieces = append(pieces, "UnknownRank()")
			case piece.End == opdef.ToEnd:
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
	def.Signature = signature(op.Def)
	return def
}

func signature(def *tfpb.OpDef) []string {
	var inputs, outputs, attrs []string
	for _, arg := range def.GetInputArg() {
		inputs = append(inputs, fmt.Sprintf("{%d, %q, %q}", arg.GetType(), arg.GetTypeAttr(), arg.GetNumberAttr()))
	}
	for _, arg := range def.GetOutputArg() {
		outputs = append(outputs, fmt.Sprintf("{%d, %q, %q}", arg.GetType(), arg.GetTypeAttr(), arg.GetNumberAttr()))
	}
	for _, attr := range def.GetAttr() {
		attrs = append(attrs, fmt.Sprintf("{%q, %q}", attr.GetName(), attr.GetType()))
	}
	braced := func(items []string) string { return "{" + strings.Join(items, ", ") + "}" }
	return []string{braced(inputs), braced(outputs), braced(attrs)}
}
