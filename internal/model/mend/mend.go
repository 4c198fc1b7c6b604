// Package mend rewrites the exports that Python runs and TensorFlow's C API does not.
//
// Python rebuilds a model from its object graph, and from TensorFlow 1's collections. The C API reads only
// the main graph and the signatures. Each repair writes into those what Python would have worked out.
package mend

import (
	"fmt"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
)

// Change says what was mended and why, for a report. Names from the model are escaped.
type Change struct{ What, Reason string }

// Apply mends a graph in place, and commits it. It leaves alone a model that runs as it is, such as one that it has mended.
func Apply(g *graph.Graph) (changes []Change) {
	for _, mend := range []func(*graph.Graph) []Change{rebindVariables, addSignatures, runInitialisers} {
		if made := mend(g); len(made) > 0 {
			changes = append(changes, made...)
			g.Commit()
		}
	}
	return changes
}

// listed joins the first few names for a report, and counts the rest.
func listed(names []string) string {
	const most = 5
	text := escape.Line(strings.Join(names[:min(len(names), most)], ", "))
	if len(names) > most {
		text += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return text
}
