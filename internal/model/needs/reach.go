package needs

import (
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// markLoaded marks what loading does to nodes that may never run. TensorFlow's C API
// infers shapes through plain calls, and a session inlines the main body's loops and branches.
func (s *survey) markLoaded() {
	s.spread(func(call call) bool { return s.graph.IsPlainCall(call.node) }, func(use *Use) { use.Inferred = true })
	s.spread(func(call call) bool { return call.node.GetAttr()["_lower_using_switch_merge"].GetB() },
		func(use *Use) { use.Placed = true })
}

// spread marks the uses of the main body, and of the functions that it reaches by the calls which are followed.
func (s *survey) spread(follow func(call) bool, mark func(*Use)) {
	seen := make([]bool, len(s.graph.Bodies))
	for queue := []*graph.Body{s.graph.Main()}; len(queue) > 0; queue = queue[1:] {
		scanned := s.scan(queue[0])
		for _, use := range scanned.uses {
			if use != nil {
				mark(use)
			}
		}
		for _, call := range scanned.calls {
			for _, callee := range call.callees {
				if !seen[callee.ID] && follow(call) {
					seen[callee.ID], queue = true, append(queue, callee)
				}
			}
		}
	}
}

// reach says of each node, by its body's ID and its position, whether that body's results need it in one entry.
type reach struct {
	entry Entry
	live  [][]bool
}

// followEdges sends the reach of each entry, in order, and closes the channel.
func followEdges(g *graph.Graph, reaches chan<- reach) {
	defer close(reaches)
	live := make([][]bool, len(g.Bodies))
	for _, body := range g.Bodies[1:] {
		results := slices.AppendSeq(slices.Collect(maps.Values(body.Function.GetRet())), maps.Values(body.Function.GetControlRet()))
		live[body.ID] = upstream(body, results, nil)
	}
	for _, step := range entriesOf(g.Meta, signaturesOf(g.Meta)) {
		live[g.Main().ID] = upstream(g.Main(), step.fetches, step.feeds)
		reaches <- reach{step.entry, slices.Clone(live)}
	}
}

// markRun marks the nodes that one call of a session runs, given those that each body's results need.
func (s *survey) markRun(entry Entry, live [][]bool) {
	seen := make([]bool, len(s.graph.Bodies))
	for queue := []*graph.Body{s.graph.Main()}; len(queue) > 0; queue = queue[1:] {
		body := queue[0]
		scanned := s.scan(body)
		for i, use := range scanned.uses {
			switch {
			case use == nil:
			case live[body.ID][i]:
				use.Runs.add(entry)
			case body.Function != nil:
				use.RunsIfStateful.add(entry)
			}
		}
		for _, call := range scanned.calls {
			op := call.node.GetOp()
			stateless := op == "PartitionedCall" || strings.HasPrefix(op, "Stateless")
			if !live[body.ID][call.position] && (body.Function == nil || stateless) {
				continue
			}
			for _, callee := range call.callees {
				callee = s.onCPU(callee)
				if !seen[callee.ID] {
					seen[callee.ID], queue = true, append(queue, callee)
				}
			}
		}
	}
}

// upstream says of each node whether computing some tensors, given others, needs it.
func upstream(body *graph.Body, fetches, feeds []string) []bool {
	fed := map[string]bool{}
	for _, feed := range feeds {
		fed[feed], fed[strings.TrimSuffix(feed, ":0")] = true, true
	}
	live := make([]bool, len(body.Defs()))
	var unvisited []int
	need := func(reader int, tensors []string) {
		for _, tensor := range tensors {
			if i := body.PositionBefore(reader, tensor); i >= 0 && !live[i] && !fed[tensor] {
				live[i], unvisited = true, append(unvisited, i)
			}
		}
	}
	need(len(live), fetches)
	for len(unvisited) > 0 {
		reader := unvisited[len(unvisited)-1]
		unvisited = unvisited[:len(unvisited)-1]
		need(reader, body.Defs()[reader].GetInput())
	}
	return live
}

// onCPU returns the function that runs for a call where there is no GPU. Keras saves a
// recurrent layer twice, once for cuDNN, and TensorFlow swaps them to suit the device.
func (s *survey) onCPU(function *graph.Body) *graph.Body {
	attr := func(body *graph.Body, name string) string { return string(body.Function.GetAttr()[name].GetS()) }
	const implements, device = "api_implements", "api_preferred_device"
	if attr(function, device) != "GPU" {
		return function
	}
	// A forward function that also keeps values for its gradient has other outputs.
	kind := func(body *graph.Body) [2]any {
		return [2]any{attr(body, implements), len(body.Function.GetSignature().GetOutputArg())}
	}
	if s.forCPU == nil {
		s.forCPU = map[[2]any]*graph.Body{}
		for _, body := range s.graph.Bodies {
			if attr(body, device) == "CPU" {
				s.forCPU[kind(body)] = body
			}
		}
	}
	if twin := s.forCPU[kind(function)]; twin != nil {
		return twin
	}
	return function
}
