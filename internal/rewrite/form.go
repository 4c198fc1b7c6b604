package rewrite

import (
	"fmt"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// Form is one of our ops as a particular model means it.
type Form struct {
	// Op is the definition that fits the model's nodes: the current one, or a former.
	*catalog.Op
	// recorded gives the defaults of the attributes that saving stripped.
	recorded *tfpb.OpDef
}

// Forms returns, by name, how a model means each of the given ops that is ours.
// An op that has one of our names but another signature is left out.
func Forms(meta *tfpb.MetaGraphDef, names map[string]int) map[string]Form {
	recorded := map[string]*tfpb.OpDef{}
	for _, def := range meta.GetMetaInfoDef().GetStrippedOpList().GetOp() {
		recorded[def.GetName()] = def
	}
	forms := map[string]Form{}
	for name := range names {
		op, def := catalog.Lookup(name), recorded[name]
		switch {
		case op == nil:
		case def == nil && op.Former != nil && (name == op.LegacyName || savedBy(meta, op.Former.LastMinor)):
			forms[name] = Form{op.Former.Op, op.Former.Def}
		case def == nil:
			forms[name] = Form{op, op.Def}
		case op.Fits(def):
			forms[name] = Form{op, def}
		case op.Former != nil && op.Former.Fits(def):
			forms[name] = Form{op.Former.Op, def}
		}
	}
	return forms
}

// graphVersions holds the GraphDef version that TensorFlow 2.0, 2.1, … wrote.
var graphVersions = []int32{119, 175, 175, 440, 561}

// savedBy reports whether a model is known to come from TensorFlow 2.minor or earlier.
func savedBy(meta *tfpb.MetaGraphDef, minor int) bool {
	if version, err := abi.ParseVersion(meta.GetMetaInfoDef().GetTensorflowVersion()); err == nil {
		return version.Major < 2 || version.Major == 2 && version.Minor <= minor
	}
	producer := meta.GetGraphDef().GetVersions().GetProducer()
	return producer > 0 && producer <= graphVersions[minor]
}

// Attrs returns a node's attributes, with the model's own defaults filled in.
func (f Form) Attrs(node *tfpb.NodeDef) (catalog.Attrs, error) {
	attrs := catalog.Attrs{}
	for _, def := range f.Def.GetAttr() {
		name := def.GetName()
		value := node.GetAttr()[name]
		if value == nil {
			value = catalog.Attr(f.recorded, name).GetDefaultValue()
		}
		if value == nil {
			value = def.GetDefaultValue()
		}
		if err := f.CheckAttr(def, value); err != nil {
			return nil, fmt.Errorf("attribute %s %w", name, err)
		}
		attrs[name] = value
	}
	return attrs, nil
}
