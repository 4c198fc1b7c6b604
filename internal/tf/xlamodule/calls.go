package xlamodule

import (
	"maps"
	"slices"
)

// function is what one of a module's functions calls.
type function struct{ callees, customCalls []call }

// call is a name, and how many conditionals lie around its use.
type call struct {
	name         string
	conditionals int
}

// customCalls returns Module.Calls and Module.BranchCalls, counting only the calls that the function main can reach.
func (w *walker) customCalls() (always, inBranch []string) {
	found := [2]map[string]bool{{}, {}}
	seen := map[call]bool{}
	for queue := []call{{name: "main"}}; len(queue) > 0; queue = queue[1:] {
		entered, f := queue[0], w.functions[queue[0].name]
		if f == nil || entered.conditionals >= len(found) || seen[entered] {
			continue
		}
		seen[entered] = true
		for _, callee := range f.callees {
			queue = append(queue, call{callee.name, entered.conditionals + callee.conditionals})
		}
		for _, custom := range f.customCalls {
			if conditionals := entered.conditionals + custom.conditionals; conditionals < len(found) {
				found[conditionals][custom.name] = true
			}
		}
	}
	maps.DeleteFunc(found[1], func(name string, _ bool) bool { return found[0][name] })
	return slices.Sorted(maps.Keys(found[0])), slices.Sorted(maps.Keys(found[1]))
}
