// Package forest defines the inference ops of tensorflow-decision-forests and ydf-tf, and the one op that does their work.
//
// A kernel on the C API cannot keep a resource of its own. So a forest is one tensor, as layout.go describes,
// and the vendor's handle is that of a variable which holds it. Package ydf turns the vendor's files into that tensor.
package forest

import (
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
)

// Family holds the ops. ydf-tf has the same ones, which it took over from tensorflow-decision-forests.
var Family = &catalog.Family{Name: "decision forests", Package: "tensorflow-decision-forests", OnDemand: true, Whole: true}

// The ops' names.
const (
	Create  = "SimpleMLCreateModelResource"
	Load    = "SimpleMLLoadModelFromPathWithHandle"
	Predict = "SimpleMLInferenceOpWithHandle"
	Leaves  = "SimpleMLInferenceLeafIndexOpWithHandle"

	Forest = "Opbridge>Forest"
)

// Short names for the types that the compositions use.
type (
	Graph = builder.Graph
	Value = builder.Value
)

func define(def builder.Def) {
	def.Family = Family
	builder.Define(def)
}
