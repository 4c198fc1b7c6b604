package plan

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/model/pass"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// obstacle is something in a compiled function that XLA cannot compile.
type obstacle struct {
	function string
	// op is "" if the obstacle is an argument or a result, of the type dtype.
	op    string
	dtype tfpb.DataType
	// entries are the ways into the model, such as signatures, that fail because of it.
	entries needs.Entries
}

// rewriteForXLA takes jit_compile off the functions that XLA cannot compile. In the
// others, it replaces our ops with their compositions.
func (p *planner) rewriteForXLA() {
	obstacles := p.findObstacles()
	switch uncompiled := p.uncompileAround(obstacles); {
	case uncompiled && p.world.lacksXLA():
		p.addRewrite(opsOf(obstacles), "took jit_compile off the model's functions", "this TensorFlow has no XLA to run what is under jit_compile")
	case uncompiled:
		change := "took jit_compile off the model's functions"
		if len(p.Passes.KeepCompiled) > 0 {
			change = "took jit_compile off some of the model's functions"
		}
		p.addRewrite(opsOf(obstacles), change, "the model has under jit_compile what XLA cannot compile: "+describeObstacles(obstacles))
		var stopped []needs.Entries
		for _, o := range obstacles {
			stopped = append(stopped, o.entries)
		}
		if !slices.ContainsFunc(opsOf(obstacles), func(op string) bool { return !p.world.isStock(op) }) {
			p.needOnlyIfAllStop(stopped)
		}
	}
	for _, name := range sortedKeys(p.served) {
		s := p.served[name]
		_, spliced := p.Passes.Splice[name]
		if !spliced && p.composesForXLA(name) && slices.ContainsFunc(s.uses, func(use *needs.Use) bool { return p.isCompiled(use) && len(p.runs(use)) > 0 }) {
			p.splice(s, pass.Replacement{Inline: p.inlineAll, OnlyCompiled: true}, "the model has a custom op under jit_compile, and XLA cannot compile one")
		}
	}
}

// isCompiled reports whether XLA will run some nodes.
func (p *planner) isCompiled(use *needs.Use) bool {
	return use.Compiled && !p.world.uncompiled[use.Function]
}

// composesForXLA reports whether an op is ours to provide, with a composition that XLA can compile.
func (p *planner) composesForXLA(name string) bool {
	s := p.served[name]
	_, spliced := p.Passes.Splice[name]
	return s != nil && s.form != nil && s.form.Compiles && (spliced || !p.world.isOthers(name))
}

func (p *planner) findObstacles() (obstacles []obstacle) {
	for _, use := range p.uses() {
		if use.Compiled && len(p.runs(use)) > 0 && !p.xlaCompiles(use) {
			obstacles = append(obstacles, obstacle{function: use.Function, op: use.Op(), entries: p.runs(use)})
		}
	}
	release, _ := p.world.xla()
	for name, function := range p.request.Model.Compiled {
		for _, dtype := range function.Types {
			// Tensor lists can pass between compiled functions, but not in or out.
			crosses := dtype != tfpb.DataType_DT_VARIANT && release.Compiles("_Arg", opdef.Attrs{"T": tfpb.TypeAttr(dtype)})
			if function.Marked && len(function.Runs) > 0 && !crosses {
				obstacles = append(obstacles, obstacle{function: name, dtype: dtype, entries: function.Runs})
			}
		}
	}
	return obstacles
}

// replacedBeforeXLA lists the ops that XLA never sees, most of which are TensorFlow 1's control flow.
var replacedBeforeXLA = []string{"AccumulateNV2", "Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"}

// xlaCompiles reports whether some nodes can stay under jit_compile.
func (p *planner) xlaCompiles(use *needs.Use) bool {
	name := use.Op()
	_, spliced := p.Passes.Splice[name]
	switch {
	case p.composesForXLA(name):
		return true
	case spliced:
		return false
	case p.served[name] == nil && p.world.def(name) == nil: // it is reported as missing, so XLA does not matter
		return true
	case !p.world.isStock(name):
		return p.mayHaveXLAKernel(name)
	}
	release, sure := p.world.xla()
	if release.Compiles(name, opdef.Complete(p.world.def(name), use.Node.GetAttr())) || slices.Contains(replacedBeforeXLA, name) {
		return true
	}
	if p.hasKernelFor(use) {
		return use.Constant
	}
	// It has no ordinary kernel, so only XLA could run it. Leave it compiled on a GPU
	// or a later release, which the table may not cover.
	return !sure || p.world.gpus() > 0
}

// mayHaveXLAKernel reports whether a custom op's library may have a kernel for XLA.
func (p *planner) mayHaveXLAKernel(name string) bool {
	if lib := p.world.libraryWith(name); lib != nil {
		return lib.Compiles
	}
	// The program loaded the library itself, so we have not read it. No known package has kernels for XLA, but an unknown library may.
	return p.offers.Ops[name] == nil && abi.OriginOf(name).Package == ""
}

// uncompileAround plans to take jit_compile off the functions that reach some obstacles,
// or off all if there is no XLA. It reports whether there are any such functions.
func (p *planner) uncompileAround(obstacles []obstacle) bool {
	functions := p.request.Model.Compiled
	var starts []string
	for _, o := range obstacles {
		starts = append(starts, o.function)
	}
	callers, runs := map[string][]string{}, false
	for name, function := range functions {
		runs = runs || len(function.Runs) > 0
		for _, callee := range function.Callees {
			callers[callee] = append(callers[callee], name)
		}
	}
	if runs && p.world.lacksXLA() {
		starts = sortedKeys(functions)
	}
	blocked := closure(starts, func(name string) []string { return callers[name] })

	var kept, bound []string
	for _, name := range sortedKeys(functions) {
		switch function := functions[name]; {
		case function.Marked && blocked[name]:
			p.Passes.Uncompile = true
		case function.Marked:
			kept = append(kept, name)
		case function.Bound:
			bound = append(bound, name)
		}
	}
	if !p.Passes.Uncompile {
		return false
	}
	stillCompiled := closure(slices.Concat(kept, bound), func(name string) []string { return functions[name].Callees })
	p.Passes.KeepCompiled, p.world.uncompiled = kept, map[string]bool{}
	for name := range functions {
		p.world.uncompiled[name] = !stillCompiled[name]
	}
	return true
}

// closure returns some names, and all that following links from them reaches.
func closure(starts []string, links func(string) []string) map[string]bool {
	reached := map[string]bool{}
	for queue := slices.Clone(starts); len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !reached[name] {
			reached[name], queue = true, append(queue, links(name)...)
		}
	}
	return reached
}

func opsOf(obstacles []obstacle) []string {
	ops := map[string]bool{}
	for _, o := range obstacles {
		if o.op != "" {
			ops[o.op] = true
		}
	}
	return sortedKeys(ops)
}

func describeObstacles(obstacles []obstacle) string {
	types := map[string]bool{}
	for _, o := range obstacles {
		if o.op == "" {
			types["an argument or result of type "+tensor.TypeName(o.dtype)] = true
		}
	}
	return strings.Join(append(opsOf(obstacles), sortedKeys(types)...), ", ")
}
