package plan

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/model/pass"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
)

// chooseRewrites chooses a rewrite for each of the model's needs that registering ops cannot meet.
func (p *planner) chooseRewrites() {
	model := p.request.Model
	if model == nil {
		return
	}
	p.Passes = pass.Job{Stock: p.anyDef, KeepFaulty: true, Defaults: map[string]opdef.Attrs{}, Splice: map[string]pass.Replacement{}}
	for _, name := range sortedKeys(p.served) {
		if s := p.served[name]; s.form != nil && slices.ContainsFunc(s.uses, isReached) {
			p.rewriteOp(s)
		}
	}
	p.rewriteForXLA()
	if model.Frozen {
		p.refuseToRewrite()
	}
	p.rewriteDevices()
}

// isReached reports whether TensorFlow needs an op's definition for some nodes.
func isReached(use *needs.Use) bool {
	return use.Inferred || use.Placed || len(use.Runs)+len(use.RunsIfStateful) > 0
}

// runs returns the entries that run some nodes.
func (p *planner) runs(use *needs.Use) needs.Entries {
	if len(use.RunsIfStateful) > 0 && p.anyDef(use.Op()).GetIsStateful() {
		return use.Runs.With(use.RunsIfStateful)
	}
	return use.Runs
}

// runsInCalls reports whether a signature runs some nodes.
func (p *planner) runsInCalls(use *needs.Use) bool {
	return slices.ContainsFunc(p.runs(use), func(e needs.Entry) bool { return e != needs.Always })
}

func (p *planner) addRewrite(ops []string, change, reason string) {
	p.Rewrites = append(p.Rewrites, Rewrite{Ops: ops, Change: change, Reason: reason})
}

// rewriteOp handles an op of ours that cannot be registered as the model means it.
func (p *planner) rewriteOp(s *served) {
	registered := p.anyDef(s.name)
	var reason string
	switch {
	case p.world.isStock(s.name):
		p.replaceLostKernel(s)
		return
	case s.op.RewriteOnly && !p.hasLibraryForFamily(s):
		reason = "opbridge provides it by rewriting, as it does every op that passes a handle or has a name from tf.contrib"
	case !p.world.isOthers(s.name) && !opdef.SameArgs(s.form.Def, registered):
		reason = "the model has it in an older form, with other inputs than the registered op"
	case p.world.isOthers(s.name) && !p.suitsLibrary(s):
		reason = "a library defines another op by that name"
	}
	if reason != "" && s.form.Compose != nil {
		p.splice(s, pass.Replacement{Inline: p.inlineUnregistered}, reason)
		return
	}
	for _, attr := range s.form.Def.GetAttr() {
		name := attr.GetName()
		then, now := opdef.Complete(s.form.Def, nil, s.recorded)[name], opdef.Attr(registered, name).GetDefaultValue()
		stripped := slices.ContainsFunc(s.uses, func(use *needs.Use) bool { return use.Node.GetAttr()[name] == nil })
		if !stripped || then == nil || opdef.Attr(registered, name) == nil || proto.Equal(then, now) {
			continue
		}
		if p.Passes.Defaults[s.name] == nil {
			p.Passes.Defaults[s.name] = opdef.Attrs{}
		}
		p.Passes.Defaults[s.name][name] = then
		p.addRewrite([]string{s.name}, fmt.Sprintf("set %s of %s to %s", name, s.name, opdef.Format(then)),
			fmt.Sprintf("the model leaves it to an older default, %s, and would silently get %s", opdef.Format(then), opdef.Format(now)))
	}
}

// replaceLostKernel replaces a stock op with our composition, if this runtime has no kernel for it and some entry would fail.
func (p *planner) replaceLostKernel(s *served) {
	if !p.standsInForStock(s.name) || slices.ContainsFunc(p.world.kernels(s.name), onCPU) {
		return
	}
	var stopped []needs.Entries
	for _, use := range s.uses {
		if entries := p.whenPlaced(use); len(entries) > 0 {
			stopped = append(stopped, entries)
		}
	}
	if len(stopped) > 0 {
		p.splice(s, pass.Replacement{Inline: p.inlineUnregistered}, "this TensorFlow still defines "+s.name+", but no longer has its kernel")
		p.needOnlyIfAllStop(stopped)
	}
}

// needOnlyIfAllStop makes the latest rewrite optional, unless the model is of no use without the entries that it rescues.
func (p *planner) needOnlyIfAllStop(rescued []needs.Entries) {
	if entries := (needs.Entries{}).With(slices.Concat(rescued...)); !stopsAll(p.request.Model.Needs, entries) {
		latest := &p.Rewrites[len(p.Rewrites)-1]
		latest.Optional, latest.Rescues = true, p.signaturesOf(entries)
	}
}

// hasLibraryForFamily reports whether libraries provide an op that we cannot
// register, and also every op that may share a handle with it.
func (p *planner) hasLibraryForFamily(s *served) bool {
	for _, other := range p.served {
		related := other == s || s.op.Family.Whole && other.op.Family == s.op.Family && other.op.RewriteOnly
		if related && slices.ContainsFunc(other.uses, isReached) && !p.world.isOthers(other.name) {
			return false
		}
	}
	return true
}

// suitsLibrary reports whether the model's nodes are those of the op that a library has defined.
func (p *planner) suitsLibrary(s *served) bool {
	registered := p.world.def(s.name)
	switch {
	case s.op.Family.Whole: // in such a family, later releases of an op only add attributes
		return true
	case s.recorded != nil || s.form != s.op:
		return s.form.Accepts(registered)
	}
	return !slices.ContainsFunc(s.uses, func(use *needs.Use) bool { return !isNodeOf(registered, use.Node) })
}

func (p *planner) splice(s *served, replacement pass.Replacement, reason string) {
	replacement.Op = s.form
	p.Passes.Splice[s.name] = replacement
	change := "replaced " + s.name + " with its composition"
	// Ops that are rewritten for the same reason share one entry.
	if last := len(p.Rewrites) - 1; last >= 0 && p.Rewrites[last].Reason == reason {
		ops := append(p.Rewrites[last].Ops, s.name)
		p.Rewrites[last] = Rewrite{Ops: ops, Change: "replaced " + strings.Join(ops, ", ") + " with their compositions", Reason: reason}
		return
	}
	p.addRewrite([]string{s.name}, change, reason)
}

// inlineUnregistered and inlineAll say which of the ops in a composition to expand as well.
func (p *planner) inlineUnregistered(name string) *catalog.Op {
	if op := p.inlineAll(name); op != nil && op.RewriteOnly {
		return op
	}
	return nil
}

func (p *planner) inlineAll(name string) *catalog.Op {
	if op := p.offers.Ops[name]; op != nil && op.Compose != nil && !p.world.isStock(name) {
		return op
	}
	return nil
}

// rewriteDevices handles nodes that are pinned to a device which is not here.
func (p *planner) rewriteDevices() {
	var absent, remote []*needs.Use
	for _, use := range p.uses() {
		if use.Node.GetDevice() == "" || p.isCompiled(use) || !use.Placed && len(p.runs(use)) == 0 {
			continue
		}
		switch device := graph.ParseDevice(use.Node.GetDevice()); {
		case device.Remote || device.Type == "CPU" && device.Index > 0:
			remote = append(remote, use)
		case device.IsAbsentGPU(0) && device.IsAbsentGPU(p.world.gpus()):
			absent = append(absent, use)
		}
	}
	const ownSession = "Export the model without devices, or give the session that device or allow_soft_placement."
	if len(remote) > 0 {
		p.warn(&abi.Warning{Code: abi.AbsentDevice, Message: pinned(remote) + ", which a session with default options lacks", Remedy: ownSession})
	}
	if len(absent) == 0 {
		return
	}
	reason := pinned(absent) + ", which this process lacks"
	if p.request.Model.Frozen {
		p.warn(&abi.Warning{Code: abi.AbsentDevice, Message: reason, Remedy: ownSession})
		return
	}
	p.Passes.Unpin, p.Passes.GPUs = true, p.world.gpus()
	p.addRewrite(nil, "left it to TensorFlow to place the nodes that were pinned to an absent GPU", reason)
	p.warn(&abi.Warning{
		Code: abi.AbsentDevice, Message: reason + "; they run on another device",
		Remedy: "If a GPU was meant to be used, run `opbridge doctor`. If not, export the model without devices.",
	})
}

func pinned(uses []*needs.Use) string {
	return fmt.Sprintf("nodes such as %s are pinned to %s", uses[0].Node.GetName(), uses[0].Node.GetDevice())
}

// refuseToRewrite turns the rewrites so far into problems, for a model of which no copy can be made.
func (p *planner) refuseToRewrite() {
	for _, rewrite := range p.Rewrites {
		p.Problems = append(p.Problems, &abi.Warning{
			Code: abi.NeedsConversion, Ops: rewrite.Ops,
			Message: fmt.Sprintf("%s needs a rewrite, which a frozen graph cannot have: %s", strings.Join(rewrite.Ops, ", "), rewrite.Reason),
			Remedy:  "Export the graph as a SavedModel.",
		})
	}
	p.Rewrites = nil
}
