// Package stopflag lets a caller stop the loops of one step, which TensorFlow's C API offers no way to do.
//
// It adds a tensor to the graph, the flag, and hands it down to each loop that a signature reaches. TensorFlow
// passes a tensor on without copying it, so a caller that feeds the flag can still write to it while the step runs.
// At each turn a loop reshapes the flag, with the flag as the shape. That changes nothing while the flag
// is {1}, and fails the step once it is {0}. The loop then has no result, so nothing that follows it runs.
//
// The flag is an int32 because those stay in the host's memory even on a GPU. The check is a Reshape because that is
// one cheap node with no state: an Assert takes three, and makes TensorFlow treat its function and the callers differently.
package stopflag

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const flagType = tfpb.DataType_DT_INT32

// raised returns the flag's default, {1}, which lets loops go on.
func raised() tensor.Tensor { return tensor.FromInts(flagType, []int64{1}, 1) }

// Flag says what a graph's flag can stop.
type Flag struct {
	// Tensor names the tensor to feed, or is "" if no loop checks the flag.
	Tensor string
	// Stops lists the signatures with a loop that checks it, and Misses those with a loop that it cannot
	// reach. A loop that XLA compiles counts for neither, since nothing stops that.
	Stops, Misses []string
}

// IsLoop reports whether an op makes a loop that can check the flag.
func IsLoop(op string) bool { return op == "LoopCond" || passers[op].kind != once || readsFlag(op) }

// readsFlag reports whether an op's kernel has a loop of its own, which reads the flag as an input.
func readsFlag(op string) bool { return op == fused.LSTM || op == fused.GRU }

// Add gives a graph a flag, unless no loop could check it.
func Add(g *graph.Graph) (flag Flag) {
	calls := findCalls(g)
	keys, roots := state.Signatures(g), map[string][]*graph.Node{}
	var all []*graph.Node
	for _, key := range keys {
		roots[key] = neededBy(g, key, calls.of[g.Main()])
		all = append(all, roots[key]...)
	}
	route := calls.routeFrom(all)
	for _, key := range keys {
		stops, misses := route.coverage(roots[key])
		if stops {
			flag.Stops = append(flag.Stops, key)
		}
		if misses {
			flag.Misses = append(flag.Misses, key)
		}
	}
	if flag.Stops != nil {
		flag.Tensor = route.build().TensorName()
	}
	return flag
}

// neededBy returns the members of nodes, which are in the main body, that a signature may run.
func neededBy(g *graph.Graph, key string, nodes []*graph.Node) []*graph.Node {
	main, def := g.Main(), g.Meta.GetSignatureDef()[key]
	fed := map[*graph.Value]bool{}
	for _, name := range graph.TensorNames(def.GetInputs()) {
		fed[main.Value(name)] = main.Node(name).Op() != "PlaceholderWithDefault"
	}
	var fetched []*graph.Node
	for _, name := range slices.Concat(graph.TensorNames(def.GetOutputs()), signature.Targets(g, key)) {
		fetched = append(fetched, main.Node(name))
	}
	needed := main.Upstream(fetched, fed)
	return slices.DeleteFunc(slices.Clone(nodes), func(node *graph.Node) bool { return !needed[node.ID()] })
}
