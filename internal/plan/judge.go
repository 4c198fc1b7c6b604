package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/op/bug"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// fault is why some nodes cannot run.
type fault struct {
	*abi.Warning
	// entries are the ways into the model, such as signatures, that fail because of it.
	entries needs.Entries
}

var everyEntry = needs.Entries{needs.Always}

// judge decides whether the model can run, on the runtime and the graph as they will be after the plan.
func (p *planner) judge() {
	model := p.request.Model
	if model == nil {
		if p.request.Required {
			p.Missing = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(p.request.Ops))),
				func(name string) bool { return p.world.def(name) != nil })
		}
		return
	}
	missing, faults := map[string]bool{}, []*fault(nil)
	// Only the first fault is kept for each op and code.
	byKind := map[[2]string]*fault{}
	for _, use := range model.Uses {
		if !isReached(use) {
			continue
		}
		f := p.faultOfModule(use)
		switch {
		case !p.isProvided(use.Op()):
			missing[use.Op()] = true
			if f != nil { // the module's fault is more useful than "missing op", so report only that
				f.entries, p.unprovided = everyEntry, append(p.unprovided, use.Op())
			}
		case f == nil:
			f = p.findFault(use)
		}
		if f == nil || len(f.entries) == 0 {
			continue
		}
		kind := [2]string{use.Op(), string(f.Code)}
		if first := byKind[kind]; first != nil {
			first.entries = first.entries.With(f.entries)
		} else {
			f.Ops, byKind[kind], faults = []string{use.Op()}, f, append(faults, f)
		}
	}
	p.adviseOnRelease(faults)
	p.Missing = sortedKeys(missing)
	p.Unused = slices.DeleteFunc(sortedKeys(model.Ops), func(name string) bool { return missing[name] || p.isProvided(name) })
	p.Problems = append(p.Problems, p.explainMissing()...)
	p.reportFaults(append(p.flaws(), faults...))
}

// isProvided reports whether an op's nodes will find a definition, or be replaced.
func (p *planner) isProvided(name string) bool {
	_, spliced := p.Passes.Splice[name]
	s := p.served[name]
	return spliced || p.world.def(name) != nil || s != nil && s.form == nil && len(s.uses) > 0
}

// reportFaults reports faults as problems, or as warnings if some signature can still run.
func (p *planner) reportFaults(faults []*fault) {
	var stopped needs.Entries
	for _, f := range faults {
		stopped = stopped.With(f.entries)
	}
	fatal := len(p.Problems) > 0 || stopsAll(p.request.Model.Needs, stopped)
	for _, f := range faults {
		if fatal {
			p.Problems = append(p.Problems, f.Warning)
			continue
		}
		f.Signatures = p.signaturesOf(f.entries)
		f.Message = partly(f.Signatures, f.Message)
		p.warn(f.Warning)
	}
}

// stopsAll reports whether the stopped entries leave nothing to call: they include loading, or every signature.
func stopsAll(model *needs.Needs, stopped needs.Entries) bool {
	return slices.Contains(stopped, needs.Always) || len(stopped) == len(model.Signatures)
}

// signaturesOf returns the signature keys of some entries, which must not include needs.Always.
func (p *planner) signaturesOf(entries needs.Entries) (keys []string) {
	for _, entry := range entries {
		keys = append(keys, p.request.Model.Signatures[entry])
	}
	return keys
}

// partly words the cause of a fault that stops only some signatures.
func partly(stopped []string, cause string) string {
	return fmt.Sprintf("the model loads, but calls of %s will fail: %s", strings.Join(stopped, ", "), cause)
}

func (p *planner) findFault(use *needs.Use) *fault {
	name, s := use.Op(), p.served[use.Op()]
	_, spliced := p.Passes.Splice[name]
	others := p.world.isOthers(name)
	switch {
	case isTemplate(use.Node):
		return nil
	case s != nil && s.form == nil && (!others || s.op.Fits(p.world.def(name)) && !p.world.isStock(name)):
		return p.otherDefinition(use, s.op.Def, "opbridge provides")
	case s != nil && s.form != nil && (spliced || !others):
		return p.faultOfOurs(use, s)
	}
	return p.faultOfOthers(use)
}

// isTemplate reports whether a node, in a generic function, leaves an attribute to its caller.
func isTemplate(node *tfpb.NodeDef) bool {
	for _, value := range node.GetAttr() {
		if value.GetPlaceholder() != "" {
			return true
		}
	}
	return false
}

// whenPlaced returns the entries that fail for a fault that TensorFlow finds when it assigns
// nodes to devices. That is all of them if it does so as the model loads.
func (p *planner) whenPlaced(use *needs.Use) needs.Entries {
	if use.Placed {
		return everyEntry
	}
	return p.runs(use)
}

func (p *planner) faultOfOurs(use *needs.Use, s *served) *fault {
	attrs, built := s.attrs(use), s.attempts[use]
	_, spliced := p.Passes.Splice[s.name]
	switch {
	case opdef.Check(s.form.Def, attrs) == nil && s.form.CheckAttrs(attrs) != nil:
		return &fault{p.noKernel(use, s.form.Def, s.form.Kernels(s.name, 0)), p.whenPlaced(use)}
	case s.form.CheckAttrs(attrs) != nil:
		return p.invalid(use, built.err, p.whenPlaced(use))
	case built.err != nil && spliced: // it stays in the graph, with no definition
		return p.invalid(use, built.err, everyEntry)
	case built.err != nil:
		return p.invalid(use, built.err, p.runs(use))
	case use.Damage != nil && len(p.runs(use)) > 0:
		return p.invalid(use, use.Damage, everyEntry)
	case s.op.Family != catalog.Private || p.isCompiled(use):
		return nil
	}
	// A program's own composition may use ops that this runtime cannot run. Ours are tested on every runtime.
	for node := range built.graph.All {
		inner := &needs.Use{Node: &tfpb.NodeDef{Name: use.Node.GetName(), Op: node.Op, Attr: node.Attrs}, Function: use.Function}
		if p.offers.Ops[node.Op] == nil && !p.hasKernelFor(inner) {
			problem := p.noKernel(inner, p.anyDef(node.Op), p.world.kernels(node.Op))
			problem.Message = fmt.Sprintf("in the composition of %s, %s", s.name, problem.Message)
			return &fault{problem, p.runs(use)}
		}
	}
	return nil
}

// faultOfOthers judges nodes of a stock op, or of someone's library.
func (p *planner) faultOfOthers(use *needs.Use) *fault {
	name, node, model := use.Op(), use.Node, p.request.Model
	def := p.world.def(name)
	attrs := opdef.Complete(def, node.GetAttr())
	for attr, value := range p.Passes.Defaults[name] {
		attrs[attr] = cmp.Or(node.GetAttr()[attr], value)
	}
	invalid := opdef.Check(def, attrs)
	complete := len(attrs) == len(def.GetAttr())
	switch removed := def.GetDeprecation(); {
	case !complete && use.Inferred:
		return p.invalid(use, invalid, everyEntry)
	case complete && !hasInputsOf(def, attrs, use) || hasOtherTypes(model.Recorded[name], def):
		return p.otherDefinition(use, def, "is registered")
	case removed != nil && model.Producer >= removed.GetVersion():
		return p.invalid(use, fmt.Errorf("TensorFlow has removed the op. %s", removed.GetExplanation()), p.whenPlaced(use))
	case complete && !p.isCompiled(use) && !p.hasKernelFor(use) || isPython(name):
		entries := p.whenPlaced(use)
		if p.hasKernelFor(use) {
			entries = p.runs(use)
		}
		return &fault{p.noKernel(use, def, p.world.kernels(name)), entries}
	case invalid != nil:
		return p.invalid(use, invalid, p.whenPlaced(use))
	case use.Inferred && p.world.facts.Def(name) != nil && !p.world.isStock(name) && p.world.facts.LacksShapeFunction(node):
		return &fault{&abi.Warning{
			Code: abi.NoShapeFunction, Message: name + " has no shape function, so TensorFlow's C API cannot load a model that has it",
			Remedy: "Rebuild its library with one: SetShapeFn(shape_inference::UnknownShape) is enough.",
		}, everyEntry}
	}
	return nil
}

func hasInputsOf(def *tfpb.OpDef, attrs opdef.Attrs, use *needs.Use) bool {
	return use.ReadsWholeList || len(use.Node.GetInput()) == opdef.Count(attrs, def.GetInputArg()...)
}

// hasOtherTypes reports whether the model's recorded definition gives some input another fixed type than def does.
func hasOtherTypes(recorded, def *tfpb.OpDef) bool {
	then, now := recorded.GetInputArg(), def.GetInputArg()
	return len(then) == len(now) && !slices.EqualFunc(then, now, func(a, b *tfpb.OpDef_ArgDef) bool {
		return a.GetType() == b.GetType() || a.GetType() == tfpb.DataType_DT_INVALID || b.GetType() == tfpb.DataType_DT_INVALID
	})
}

func (p *planner) otherDefinition(use *needs.Use, def *tfpb.OpDef, whose string) *fault {
	name := use.Op()
	has := fmt.Sprintf("%d inputs and the attributes %s", len(use.Node.GetInput()), strings.Join(sortedKeys(use.Node.GetAttr()), ", "))
	if recorded := p.request.Model.Recorded[name]; recorded != nil && !opdef.Fit(recorded, def) {
		has = opdef.Signature(recorded)
	}
	remedy := "Load the library that defines it first: with --library, or loader.WithLibraries."
	switch op := p.offers.Ops[name]; {
	case p.world.isStock(name):
		remedy = "Export the model again, with TensorFlow's own op or with another name for this one."
	case p.world.isOthers(name):
		remedy = "Use the release of its library that the model was saved with."
	case op.Family.Package != "" && op.Family.OnDemand:
		remedy = "If a newer " + op.Family.Package + " saved the model, upgrade opbridge. Otherwise: " + remedy
	}
	return &fault{&abi.Warning{
		Code: abi.MissingOp, Remedy: remedy,
		Message: fmt.Sprintf("the model's %s has other inputs or attributes than the op of that name that %s: %s, against %s",
			name, whose, has, opdef.Signature(def)),
	}, everyEntry}
}

func (p *planner) invalid(use *needs.Use, cause error, entries needs.Entries) *fault {
	verdict, remedy := "is not valid", "Correct it in the code that built the model, and export that again."+p.newerModelHint()
	if bug.Is(cause) {
		verdict, remedy = "met a bug in its op", "Correct the op's Go code if it is your own, or else report this to opbridge."
	}
	message := fmt.Sprintf("%s (%s) %s: %v", where(use), use.Op(), verdict, cause)
	return &fault{&abi.Warning{Code: abi.InvalidNode, Message: message, Remedy: remedy}, entries}
}

func where(use *needs.Use) string {
	if use.Function == "" {
		return "node " + use.Node.GetName()
	}
	return fmt.Sprintf("node %s of function %s", use.Node.GetName(), use.Function)
}

// savedByNewer returns the version that saved the model, if it is of a later series than the runtime.
func (p *planner) savedByNewer() (abi.Version, bool) {
	savedBy, _ := abi.ParseVersion(p.request.Model.SavedBy)
	tf := p.world.version
	return savedBy, savedBy.Major > tf.Major || savedBy.Major == tf.Major && savedBy.Minor > tf.Minor
}

func (p *planner) newerModelHint() string {
	if savedBy, newer := p.savedByNewer(); newer {
		return fmt.Sprintf(" If it ran on TensorFlow %s, which saved it, upgrade to that.", savedBy)
	}
	return ""
}
