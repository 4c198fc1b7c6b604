package fuse

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/model/weights"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Recurrent replaces the loops of LSTM and GRU layers, which it recognises by their arithmetic and not by names.
func Recurrent(r *Run) error {
	g := r.Graph
	main := g.Main()
	if !slices.ContainsFunc(g.Reachable(), hasRecurrentLoop) {
		return nil
	}
	refused := map[string]error{}
	if !main.HasFlow() {
		for _, call := range main.Nodes() {
			if function := implementationCalled(call); function != nil && r.Context.Err() == nil {
				refused[function.Name()] = inlineImplementation(call, function)
			}
		}
		weights.Simplify(g)
		open := Open(main)
		for _, node := range main.InOrder() {
			if l := recurrentLoop(open, node); l != nil && r.Context.Err() == nil {
				if err := replaceLoop(l); err != nil {
					r.noteUnfused(recurrentKind, l.Tensor, err.Error())
				}
			}
		}
		weights.Simplify(g)
		pairDirections(main)
		g.Prune()
	}

	// Report the loops that could not be tried. Weights are constants only in the main body.
	compiled := g.Compiled()
	return r.edit(func(open *Body, body *graph.Body) {
		for _, node := range body.Nodes() {
			if l := recurrentLoop(open, node); l != nil && (body != main || main.HasFlow()) {
				r.noteUnfused(recurrentKind, l.Tensor, cmp.Or(refused[body.Name()], checkPlace(node, compiled[body]), errLoopWeights).Error())
			}
		}
	})
}

const recurrentKind = "recurrent layer"

// recurrentLoop returns a node as a loop, if it is likely to be a recurrent layer's.
func recurrentLoop(open *Body, node *graph.Node) *loop {
	if l := openLoop(open, open.Tensor(node.Output(0))); l != nil && len(l.stepProducts()) > 0 {
		return l
	}
	return nil
}

func hasRecurrentLoop(body *graph.Body) bool {
	open := Open(body)
	return slices.ContainsFunc(body.Nodes(), func(node *graph.Node) bool { return recurrentLoop(open, node) != nil })
}

func replaceLoop(l *loop) error {
	if err := checkPlace(l.Node(), false); err != nil {
		return err
	}
	found, err := readLayer(l)
	if err != nil {
		return err
	}
	return found.replace()
}

// implementationCalled returns the function that call calls, if that is the CPU implementation of
// a recurrent layer. Keras 2 saves a layer as two functions, one for the CPU and one for cuDNN.
func implementationCalled(call *graph.Node) *graph.Body {
	function := call.Body().Graph().Function(call.Attr("f").GetFunc().GetName())
	if function == nil || !call.IsPlainCall() || string(function.Function.GetAttr()["api_preferred_device"].GetS()) != "CPU" || !hasRecurrentLoop(function) {
		return nil
	}
	return function
}

// inlineImplementation inlines call, if the loops in function can then be replaced. It tries
// that first on an unused copy of the call, so that a failure leaves the real one as it was.
func inlineImplementation(call *graph.Node, function *graph.Body) error {
	if err := checkPlace(call, false); err != nil {
		return err
	}
	main, plain := call.Body(), proto.CloneOf(function.Function)
	delete(plain.GetAttr(), "api_implements")
	for main.Graph().Function(plain.GetSignature().GetName()) != nil {
		plain.Signature.Name += "_plain"
	}
	main.Graph().AddFunctions(plain)
	trial := main.Add(graph.Spec{Name: call.Name(), Op: call.Op(), Attrs: call.Attrs(), Inputs: call.Inputs()})
	trial.SetAttr("f", tfpb.FuncAttr(plain.GetSignature().GetName()))
	callee := trial.Attr("f")
	nodes, err := trial.Inline()
	if err != nil {
		return err
	}
	open := Open(main)
	for _, node := range nodes {
		if l := recurrentLoop(open, node); l != nil {
			if err := replaceLoop(l); err != nil {
				return err
			}
		}
	}
	call.SetAttr("f", callee)
	_, err = call.Inline()
	return err
}
