package needs

import (
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// markLoaded marks what loading does to nodes that may never run. TensorFlow's C API
// infers shapes through plain calls, and a session inlines the main body's loops and branches.
func (s *survey) markLoaded() {
	s.spread(func(call call) bool { return call.node.IsPlainCall() }, func(use *Use) { use.Inferred = true })
	s.spread(func(call call) bool { return call.node.Attr("_lower_using_switch_merge").GetB() },
		func(use *Use) { use.Placed = true })
}

// spread marks the uses of the main body, and of the functions that it reaches through calls for which follow is true.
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

// markRun marks the nodes that one call of a session runs.
func (s *survey) markRun(step step) {
	seen := make([]bool, len(s.graph.Bodies))
	for queue := []*graph.Body{s.graph.Main()}; len(queue) > 0; queue = queue[1:] {
		body := queue[0]
		scanned := s.scan(body)
		s.markCompiledRun(body, step.entry)
		if body.Function == nil {
			scanned.live = neededByStep(body, step)
		} else if scanned.live == nil {
			scanned.live = neededByResults(body)
		}
		for id, use := range scanned.uses {
			switch {
			case use == nil:
			case scanned.live[id]:
				use.Runs.add(step.entry)
			case body.Function != nil:
				use.RunsIfStateful.add(step.entry)
			}
		}
		for _, call := range scanned.calls {
			op := call.node.Op()
			stateless := op == "PartitionedCall" || strings.HasPrefix(op, "Stateless")
			if !scanned.live[call.node.ID()] && (body.Function == nil || stateless) {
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

// neededByStep says of each node of the main body, by its ID, whether a step's fetches need it.
func neededByStep(main *graph.Body, step step) []bool {
	fed := map[*graph.Value]bool{}
	for _, name := range step.feeds {
		fed[main.Value(name)] = true
	}
	var fetched []*graph.Node
	for _, name := range step.fetches {
		if len(fed) == 0 || !fed[main.Value(name)] {
			fetched = append(fetched, main.Node(name))
		}
	}
	return main.Upstream(fetched, fed)
}

// neededByResults says of each node of a function, by its ID, whether a result or a control result needs it.
func neededByResults(function *graph.Body) []bool {
	roots := function.ControlResults()
	for _, result := range function.Results() {
		roots = append(roots, result.Node())
	}
	return function.Upstream(roots, nil)
}

// onCPU returns the function that runs for a call where there is no GPU. Keras saves a
// recurrent layer twice, once for cuDNN, and TensorFlow swaps them to suit the device.
func (s *survey) onCPU(function *graph.Body) *graph.Body {
	attr := func(body *graph.Body, name string) string { return string(body.Function.GetAttr()[name].GetS()) }
	const implements, device = "api_implements", "api_preferred_device"
	if attr(function, device) != "GPU" {
		return function
	}
	// Match on the number of outputs too: a forward function that keeps values for its gradient has more.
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
