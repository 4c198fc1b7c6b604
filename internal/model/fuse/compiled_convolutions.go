package fuse

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
)

// replaceCompiledConvolutions replaces the calls of a function that is only a convolution. Keras puts each
// grouped one under jit_compile, since some of TensorFlow's own kernels lack groups.
func replaceCompiledConvolutions(r *Run) error {
	compiled := r.Graph.Compiled()
	return r.edit(func(open *Body, body *graph.Body) {
		for _, call := range inputsFirst(open, body) {
			node := call.Node()
			if node == nil || compiled[body] || !node.IsPlainCall() || len(node.Callees()) != 1 || !mayRunHere(node) {
				continue
			}
			with := convolutionFor(call, node.Callees()[0])
			if with != nil && Any.Find(call, func(m *Match) bool { return m.Replace(with) == nil }) && !body.HasFlow() {
				node.Bypass() // others waited for the call only to order its read of a variable
			}
		}
	})
}

// mayRunHere reports whether a call may run on this machine's CPU.
func mayRunHere(call *graph.Node) bool {
	device := graph.ParseDevice(call.Device())
	return !device.Remote && (device.Type == "" || device.Type == "CPU") && call.Attr("_tpu_replicate") == nil
}

// convolutionFor returns what a call of a function computes, or nil unless that is a convolution in one or two dimensions.
func convolutionFor(call Tensor, function *graph.Body) (with *New) {
	harmless := []string{"Const", "Conv2D", "ExpandDims", "Identity", "NoOp", "Squeeze"}
	if len(function.Results()) != 1 || slices.ContainsFunc(function.Nodes(), func(n *graph.Node) bool {
		return !slices.Contains(harmless, n.Op()) || n.Op() == "Conv2D" && checkNode(n, false) != nil
	}) {
		return nil
	}
	argument := func(name string) Pattern {
		return Var(name).If(func(t Tensor) bool { return t.Value().ArgIndex() >= 0 })
	}
	convolution := func(x, filters Pattern) Pattern {
		return Op("Conv2D", x, filters).If(func(t Tensor) bool { return !hasChannelsFirst(t) }).As("convolution")
	}
	OneOf(
		convolution(argument("x"), argument("filters")),
		Op("Squeeze", convolution(asImages(argument("x")), Op("ExpandDims", argument("filters"), Int(0)))),
	).Find(Open(function).Tensor(function.Results()[0]).Source(), func(m *Match) bool {
		given := func(name string) Tensor { return call.Input(m.Get(name).Source().Value().ArgIndex()) }
		x, filters := given("x"), given("filters")
		if !x.Exists() || !filters.IsConstant() {
			return false
		}
		images, shape := Input(x), filters.ProvedShape()
		if m.Root.Op() == "Squeeze" {
			axis := knownInts(m.Get("images").Source().Input(1))
			images, shape = withIndices("ExpandDims", "Tdim", x, vector(axis...)), slices.Insert(shape, 0, 1)
		}
		node, err := newConvolution(m.Get("convolution").Source(), images, x.LastSize(), filters, shape)
		if with = node; err == nil && m.Root.Op() == "Squeeze" {
			with = newNode("Squeeze", publicAttrs(m.Root), node)
		}
		return true
	})
	return with
}
