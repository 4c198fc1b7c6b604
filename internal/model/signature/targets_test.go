package signature

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
)

func TestTargets(t *testing.T) {
	g := graph.New(graphtest.Parse(t, `
		x = Placeholder(); shared = Placeholder()
		first = StatefulPartitionedCall(x) f=&put
		second = StatefulPartitionedCall(shared) f=&other
		third = StatefulPartitionedCall(shared) f=&other
		fourth = StatefulPartitionedCall() f=&reset
		signature get(x) first; signature put(x); signature reset(); signature unclear(shared); signature damaged()
		signature recorded(); signature stale()
		object_graph_def { nodes { children { node_id: 1 local_name: "signatures" } } }
		object_graph_def { nodes { children { node_id: 2 local_name: "reset" } children { node_id: 9 local_name: "damaged" } } }
		object_graph_def { nodes { bare_concrete_function { concrete_function_name: "reset" } } }`))
	SetTargets(g.Meta, "recorded", "third")
	SetTargets(g.Meta, "stale", "gone")
	for key, want := range map[string][]string{
		"put": {"first"}, "reset": {"fourth"}, "recorded": {"third"},
		"get": nil, "unclear": nil, "damaged": nil, "stale": nil, "absent": nil,
	} {
		require.Equal(t, want, Targets(g, key), key)
	}
}
