package stopflag

import "github.com/opbridge-go/opbridge/internal/model/graph"

// route is the way that the flag takes from the main body to the loops.
type route struct {
	*calls
	// takesFlag holds the groups that need the flag as an argument, and checks the loops that check it.
	takesFlag map[*group]bool
	checks    map[*graph.Node]bool
}

// routeFrom finds the loops that some nodes of the main body lead to, through functions that can take the flag.
func (c *calls) routeFrom(roots []*graph.Node) *route {
	r := &route{calls: c, takesFlag: map[*group]bool{}, checks: map[*graph.Node]bool{}}
	// enteredFrom holds, for each group that is reached, the groups that call it. A nil group stands for the main body.
	enteredFrom := map[*group][]*group{}
	var takers []*group
	for queue := roots; len(queue) > 0; queue = queue[1:] {
		node := queue[0]
		here, callees := c.groups[node.Body()], c.groupOf(node)
		if isMarkedForXLA(node) || callees != nil && callees.fixed {
			continue
		}
		if IsLoop(node.Op()) {
			r.checks[node], takers = true, append(takers, here, callees)
		}
		if callees == nil {
			continue
		}
		if enteredFrom[callees] == nil {
			for _, function := range callees.functions {
				queue = append(queue, c.of[function]...)
			}
		}
		enteredFrom[callees] = append(enteredFrom[callees], here)
	}
	for ; len(takers) > 0; takers = takers[1:] {
		if taker := takers[0]; taker != nil && !r.takesFlag[taker] {
			r.takesFlag[taker], takers = true, append(takers, enteredFrom[taker]...)
		}
	}
	return r
}

// coverage reports whether some nodes of the main body lead to a loop that the caller's flag stops, and to one that it misses.
func (r *route) coverage(roots []*graph.Node) (stops, misses bool) {
	type visit struct {
		node    *graph.Node
		hasFlag bool
	}
	type entry struct {
		function *graph.Body
		hasFlag  bool
	}
	var queue []visit
	for _, node := range roots {
		queue = append(queue, visit{node, true})
	}
	entered := map[entry]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		node, hasFlag := queue[0].node, queue[0].hasFlag
		if isMarkedForXLA(node) || node.Attr(graph.MustCompile).GetB() {
			continue
		}
		if IsLoop(node.Op()) {
			checked := hasFlag && r.checks[node]
			stops, misses = stops || checked, misses || !checked
		}
		for _, callee := range node.Callees() {
			e := entry{callee, hasFlag && r.takesFlag[r.groups[callee]]}
			if entered[e] || r.compiled[callee] {
				continue
			}
			entered[e] = true
			for _, inner := range r.of[callee] {
				queue = append(queue, visit{inner, e.hasFlag})
			}
		}
	}
	return stops, misses
}
