package graph

import (
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Dump returns the graph as text for a person, with a line for each node. Equal graphs give equal text.
func (g *Graph) Dump() string {
	var text strings.Builder
	for _, body := range g.Bodies {
		indent := ""
		if body.Function != nil {
			results := each(body.linked().results, func(r result) string {
				if r.value == nil {
					return "?"
				}
				return r.value.Name()
			})
			results = append(results, each(body.ControlResults(), func(n *Node) string { return "^" + n.Name() })...)
			escape.Fprintf(&text, "func %s(%s) %s%s\n",
				body.Name(), strings.Join(each(body.Args(), (*Value).Name), ", "), strings.Join(results, " "), formatAttrs(body.Function.GetAttr()))
			indent = "  "
		}
		for _, n := range body.Nodes() {
			escape.Fprintf(&text, "%s%s\n", indent, n.String())
		}
	}
	return text.String()
}

// String returns the node as in "y = Neg(x, ^z) T=float @/cpu:0". The names in it are not escaped.
func (n *Node) String() string {
	line := n.Name() + " = " + n.Op() + "(" + strings.Join(n.inputNames(), ", ") + ")" + formatAttrs(n.Attrs())
	if n.Device() != "" {
		line += " @" + n.Device()
	}
	return line
}

func formatAttrs(attrs map[string]*tfpb.AttrValue) string {
	const longest = 100
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		value := opdef.Format(attrs[name])
		if len(value) > longest {
			value = strings.ToValidUTF8(value[:longest], "") + "..."
		}
		text.WriteString(" " + name + "=" + value)
	}
	return text.String()
}
