package needs

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/internal/tf/xlamodule"
)

// CompiledFunction is a function that XLA must compile. If it is neither Marked nor Bound, that is because a caller is compiled.
type CompiledFunction struct {
	// Marked says that the function, or a call of it, has jit_compile. Bound says that an Xla op names it.
	Marked, Bound bool
	// Runs holds the entries that run it.
	Runs Entries
	// Types holds the types of its arguments and results.
	Types []tfpb.DataType
	// Callees names the functions that it names.
	Callees []string
}

// compiledFunction returns the record of a function that is compiled.
func (s *survey) compiledFunction(body *graph.Body) *CompiledFunction {
	function := s.Compiled[body.Name()]
	if function == nil {
		function = &CompiledFunction{Marked: body.Function.GetAttr()[graph.MustCompile].GetB()}
		signature := body.Function.GetSignature()
		for _, arg := range slices.Concat(signature.GetInputArg(), signature.GetOutputArg()) {
			function.Types = append(function.Types, arg.GetType())
		}
		s.Compiled[body.Name()] = function
	}
	return function
}

// noteCompiled records what a body's calls tell of the compiled functions.
func (s *survey) noteCompiled(body *graph.Body, calls []call) {
	for _, call := range calls {
		for _, callee := range call.callees {
			if !s.compiled[callee] {
				continue
			}
			function := s.compiledFunction(callee)
			function.Marked = function.Marked || call.node.Attr(graph.MustCompile).GetB()
			function.Bound = function.Bound || strings.HasPrefix(call.node.Op(), "Xla")
			if s.compiled[body] {
				caller := s.compiledFunction(body)
				caller.Callees = append(caller.Callees, callee.Name())
			}
		}
	}
}

func (s *survey) markCompiledRun(body *graph.Body, entry Entry) {
	if s.compiled[body] {
		s.compiledFunction(body).Runs.add(entry)
	}
}

// constantNodes returns the nodes that read only constants, and the results of stateless ops on those.
// TensorFlow replaces such nodes with their values before XLA sees them.
func constantNodes(body *graph.Body) map[*graph.Node]bool {
	constant, constantInputs := map[*graph.Node]bool{}, map[*graph.Node]int{}
	for queue := slices.DeleteFunc(slices.Clone(body.Nodes()), isNoConst); len(queue) > 0; queue = queue[1:] {
		for _, use := range queue[0].Uses() {
			if use.Kind != graph.Read {
				continue
			}
			constantInputs[use.Node]++
			if constantInputs[use.Node] == len(use.Node.Inputs()) && isFoldable(use.Node) {
				constant[use.Node], queue = true, append(queue, use.Node)
			}
		}
	}
	return constant
}

func isNoConst(node *graph.Node) bool { return node.Op() != "Const" || len(node.Inputs()) > 0 }

// isFoldable reports whether TensorFlow's constant folding would evaluate a node whose inputs are all constant.
func isFoldable(node *graph.Node) bool {
	def := node.Definition()
	isVariant := func(arg *tfpb.OpDef_ArgDef) bool { return arg.GetType() == tfpb.DataType_DT_VARIANT }
	return def != nil && !def.GetIsStateful() && len(node.Callees()) == 0 && !slices.ContainsFunc(def.GetOutputArg(), isVariant)
}

// moduleOf parses the module of an XlaCallModule. That must happen here, since Use.Node keeps only the start of it.
func moduleOf(node *graph.Node) *xlamodule.Module {
	if node.Op() != xlamodule.Op {
		return nil
	}
	// Ignore the error: the module may be text, or in a later format, which TensorFlow may still read.
	module, _ := xlamodule.Read(node.Attr("module").GetS())
	return module
}
