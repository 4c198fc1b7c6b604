// Package fused defines the ops that an optimised model has in place of runs of stock ops.
//
// They take float32. An input that a model lacks is given as a scalar: 0 for a
// term, and 1 for a factor. cops/ACCURACY.md states their errors.
package fused

import (
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
)

// Family holds the fused ops.
var Family = &catalog.Family{Name: "fused", Prefix: prefix, OnDemand: true}

// The ops' names.
const (
	prefix = "Opbridge>"

	Attention      = prefix + "Attention"
	BiasActivation = prefix + "BiasActivation"
	Concat         = prefix + "Concat"
	Conv           = prefix + "Conv"
	Dense          = prefix + "Dense"
	DepthwiseConv  = prefix + "DepthwiseConv"
	Embeddings     = prefix + "Embeddings"
	GRU            = prefix + "GRU"
	LayerNorm      = prefix + "LayerNorm"
	LSTM           = prefix + "LSTM"
	PackedDense    = prefix + "PackedDense"
	Pool           = prefix + "Pool"
	ScaleShift     = prefix + "ScaleShift"
	SeparableConv  = prefix + "SeparableConv"
	SpatialMean    = prefix + "SpatialMean"
)

// Packed lists the ops whose compositions would spend most of each call on unpacking their weights.
var Packed = []string{Conv, PackedDense}

// Short names for the types that the compositions use.
type (
	Graph = builder.Graph
	Value = builder.Value
)

// define adds an op with the attribute T and one output, y, which compose builds.
func define(def builder.Def, compose func(g *Graph, in []Value) Value) {
	def.Family, def.Native = Family, true
	def.Outputs, def.Attrs = []string{"y: T"}, append([]string{"T: {float}"}, def.Attrs...)
	def.Compose = func(g *Graph, in []Value) []Value { return []Value{compose(g, in)} }
	builder.Define(def)
}
