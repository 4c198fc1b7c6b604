package savedmodel

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/modelfile"
	"github.com/opbridge-go/opbridge/internal/rewrite"
	"github.com/opbridge-go/opbridge/internal/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

// use is how a model uses an op that has one of our names.
type use struct {
	op string
	// form is unset if the model means another op by the name.
	form rewrite.Form
	// stripped holds the values of the attributes that some node leaves to their defaults.
	stripped catalog.Attrs
	// compiled says that some node is under jit_compile.
	compiled bool
}

func findUses(meta *tfpb.MetaGraphDef, ops map[string]int) []use {
	forms, uses := rewrite.Forms(meta, ops), map[string]*use{}
	for name := range ops {
		if catalog.Lookup(name) != nil {
			uses[name] = &use{op: name, form: forms[name], stripped: catalog.Attrs{}}
		}
	}
	compiled := rewrite.Compiled(meta.GetGraphDef())
	for function, node := range modelfile.Nodes(meta.GetGraphDef()) {
		u := uses[node.GetOp()]
		if u == nil || u.form.Op == nil {
			continue
		}
		u.compiled = u.compiled || compiled[function]
		attrs, _ := u.form.Attrs(node) // TensorFlow reports bad attributes well enough
		for name, value := range attrs {
			if node.GetAttr()[name] == nil {
				u.stripped[name] = value
			}
		}
	}
	var list []use
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		list = append(list, *uses[name])
	}
	return list
}

// problem returns why the op, as it is registered, would serve the model wrongly or not at all.
func (u use) problem(registered *tfpb.OpDef) *loader.Warning {
	convert := func(format string, args ...any) *loader.Warning {
		return &loader.Warning{
			Code: abi.NeedsConversion, Ops: []string{u.op}, Message: fmt.Sprintf(format, args...),
			Remedy: "Run `opbridge convert MODEL OUT`, and serve OUT.",
		}
	}
	if u.form.Op == nil {
		if !catalog.Lookup(u.op).Fits(registered) {
			return nil // its own library is loaded
		}
		return &loader.Warning{
			Code: abi.MissingOp, Ops: []string{u.op},
			Message: fmt.Sprintf("the model's %s has other inputs or attributes than the op of that name that opbridge provides", u.op),
			Remedy:  "Load the library that defines it first: with --library, or loader.WithLibraries.",
		}
	}
	if !u.form.Fits(registered) {
		return convert("the model has %s in an older form, with other input types than the registered op", u.op)
	}
	for _, name := range slices.Sorted(maps.Keys(u.stripped)) {
		if now := catalog.Attr(registered, name).GetDefaultValue(); !proto.Equal(now, u.stripped[name]) {
			return convert("the model leaves %s of %s to an older default, %s, and would silently get %s",
				name, u.op, catalog.FormatValue(u.stripped[name]), catalog.FormatValue(now))
		}
	}
	if u.compiled {
		problem := convert("the model has %s under jit_compile, and XLA cannot compile a custom op", u.op)
		if u.form.Compose == nil {
			problem.Remedy = "Export the model without jit_compile around it; `opbridge convert` cannot replace this op."
		}
		return problem
	}
	return nil
}
