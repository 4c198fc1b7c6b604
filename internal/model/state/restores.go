package state

import (
	"strconv"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Restore is an entry that the restore op asks of the checkpoint. Loading fails if it is absent or of another type.
type Restore struct {
	Key  string
	Type tfpb.DataType
	// Slice is the part that is asked for, as in "5 2 0,3:0,2", or "" for all. Each part has a Restore of its own.
	Slice string
	// Shape is that of the whole entry, as the slice or else the variable declares it. It has -1 for a dimension
	// of any size, and is nil if nothing is declared. TensorFlow enforces it only if it comes from a slice.
	Shape []int64

	// Resource is the resource that receives the entry unchanged, or nil.
	Resource *Resource
	// Handle is the value of the main body that refers to that resource, or nil.
	Handle *graph.Value
	// variable is the node of the variable that is given the entry, or a part of it, as its whole value.
	variable *graph.Node
}

// Restores returns the entries that loading is certain to ask of the model's checkpoint.
func Restores(g *graph.Graph) []Restore { return Follow(g).restores() }

func (f *Flow) restores() (all []Restore) {
	var others []site
	// entries maps each output of a RestoreV2 to its index in all.
	entries := map[place]int{}
	prefix := f.graph.Main().Value(f.graph.Meta.GetSaverDef().GetFilenameTensorName())
	f.visit(step{targets: []*graph.Node{RestoreOp(f.graph)}}, func(in *frame, n *graph.Node) {
		switch {
		case !in.always:
		case n.Op() != "RestoreV2":
			if len(n.Inputs()) > 1 {
				others = append(others, site{in, n})
			}
		// Count only reads of the model's checkpoint: a registered saver may read files of its own.
		case prefix != nil && f.comesFrom(place{in, n.Input(0)}, prefix):
			types := n.Attr("dtypes").GetList().GetType()
			keys, slices := f.texts(place{in, n.Input(1)}, len(types)), f.texts(place{in, n.Input(2)}, len(types))
			for i := range min(len(keys), len(slices)) {
				if keys[i].known && slices[i].known {
					entries[place{in, n.Output(i)}] = len(all)
					all = append(all, Restore{Key: keys[i].text, Type: types[i], Slice: slices[i].text, Shape: wholeShape(slices[i].text)})
				}
			}
		}
	})
	for _, s := range others {
		if f.passesHandles(s.in, s.node) {
			continue
		}
		h := f.handleAt(place{s.in, s.node.Input(0)})
		for _, v := range s.node.Inputs()[1:] {
			if i, ok := entries[f.origin(place{s.in, v})]; ok && h.resource != nil && all[i].Resource == nil {
				all[i].Resource, all[i].Handle = h.resource, h.inMain
				if h.resource.Kind == Variable && actionOf(s.node.Op()) == Set {
					all[i].variable = h.maker
				}
			}
		}
	}
	for i, r := range all {
		if r.variable != nil && r.Slice == "" {
			all[i].Shape = declaredShape(r.variable)
		}
	}
	return all
}

// comesFrom reports whether p is source, a value of the main body, passed on through identities and calls.
func (f *Flow) comesFrom(p place, source *graph.Value) bool {
	for p.value != nil && p.value != source {
		p = f.before(p)
	}
	return p.value == source
}

func declaredShape(variable *graph.Node) []int64 {
	shape := variable.Attr("shape").GetShape()
	// For the old op Variable, a shape with no dimensions may mean either a scalar or an unknown shape.
	if shape == nil || shape.GetUnknownRank() || variable.Op() == "Variable" && len(shape.GetDim()) == 0 {
		return nil
	}
	dims := []int64{}
	for _, dim := range shape.GetDim() {
		dims = append(dims, max(dim.GetSize(), -1))
	}
	return dims
}

// wholeShape returns the shape of the whole entry, with which a slice's text starts, or nil.
func wholeShape(slice string) (dims []int64) {
	words := strings.Fields(slice)
	for _, word := range words[:max(len(words)-1, 0)] {
		size, err := strconv.ParseInt(word, 10, 64)
		if err != nil || size < 0 {
			return nil
		}
		dims = append(dims, size)
	}
	return dims
}
