package fuse

import (
	"math"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Embeddings replaces a concatenation of several lookups in tables, with the steps around each.
// The fused op does those steps on any shapes, so only the tables' shapes need to be known.
func Embeddings(r *Run) error {
	compiled := r.Graph.Compiled()
	err := r.edit(func(open *Body, body *graph.Body) {
		for _, t := range open.Nodes() {
			if t.Op() == "ConcatV2" && t.Node().Exists() && t.Attr("T").GetType() == tfpb.DataType_DT_FLOAT {
				if err := joinLookups(t, compiled[body]); err != nil {
					r.noteUnfused("embeddings", t, err.Error())
				}
			}
		}
	})
	r.Graph.Prune()
	return err
}

// piece is an input of a concatenation: a lookup of ids in the table data or, if there are no ids, just data.
type piece struct {
	data, ids Tensor
	// attrs holds the piece's value for each of fused.LookupAttrs. A value of 0 leaves that step out.
	attrs map[string]int64
}

func countLookups(pieces []piece) (count int) {
	for _, p := range pieces {
		if p.ids.Exists() {
			count++
		}
	}
	return count
}

func joinLookups(concat Tensor, compiled bool) error {
	const fewest = 2
	count := len(concat.Node().Inputs()) - 1
	axis, known := knownInt(concat.Input(count))
	var pieces []piece
	for i := range count {
		pieces = append(pieces, readPiece(concat.Input(i)))
	}
	if !known || countLookups(pieces) < fewest {
		return nil
	}
	if err := checkNode(concat.Node(), compiled); err != nil {
		return err
	}
	var groups []Input
	for group := range slices.Chunk(pieces, fused.MaxPieces) {
		if countLookups(group) > 0 {
			groups = append(groups, newEmbeddings(group, axis))
			continue
		}
		for _, p := range group {
			groups = append(groups, p.data)
		}
	}
	with, _ := groups[0].(*New)
	if len(groups) > 1 {
		with = newNode("ConcatV2", publicAttrs(concat), append(groups, concat.Input(count))...)
		with.Attrs["N"] = tfpb.IntAttr(int64(len(groups)))
	}
	concat.Node().After(skippedWaits(concat.Node(), with)...)
	return (&Match{Root: concat}).Replace(with)
}

// readPiece goes back from an input of the concatenation, through the steps that the fused op can do.
func readPiece(input Tensor) piece {
	p, t := piece{attrs: map[string]int64{}}, input.Source()
	if t.Op() == "Reshape" {
		p.attrs["rows"], p.attrs["columns"] = matrixShape(t)
		if p.attrs["rows"] != fused.RowsAsTheyAre {
			t = t.Input(0).Source()
		}
	}
	if axes := t.Attr("squeeze_dims").GetList().GetI(); t.Op() == "Squeeze" && len(axes) == 1 && axes[0] != 0 {
		p.attrs["squeeze_axis"], t = axes[0], t.Input(0).Source()
	}
	p.data, p.ids = t.Input(0), t.Input(1).Source()
	table := p.data.ProvedShape()
	if !isA(Op("GatherV2", Any, Any, Int(0)), t) || t.Attr("batch_dims").GetI() != 0 || checkPlace(t.Node(), false) != nil ||
		len(table) != 2 || slices.Min(table) < 1 || p.attrs["columns"]%table[1] != 0 {
		return piece{data: input}
	}

	ids := Var("ids")
	if found := parts(Op("SelectV2", Op("Less", ids, Int(0)), Add(ids, Int(table[0])), ids), p.ids, "ids"); found != nil {
		p.attrs["wraps"], p.ids = 1, found[0]
	}
	if from, to := p.ids.Attr("SrcT").GetType(), p.ids.Attr("DstT").GetType(); p.ids.Op() == "Cast" &&
		(from == tfpb.DataType_DT_FLOAT && to == tfpb.DataType_DT_INT32 || from == tfpb.DataType_DT_INT32 && to == tfpb.DataType_DT_INT64) {
		p.ids = p.ids.Input(0).Source()
	}
	if c, ok := columnsTaken(p.ids); ok && c.begin >= 0 && max(c.begin, c.end) <= math.MaxInt32 && (c.drops || c.end > c.begin) {
		p.attrs["slice_axis"], p.attrs["slice_begin"], p.ids = c.axis, c.begin, p.ids.Input(0).Source()
		if !c.drops {
			p.attrs["slice_size"] = c.end - c.begin
		}
	}
	if !slices.Contains(idTypes, p.ids.Value().Type()) {
		return piece{data: input}
	}
	return p
}

// idTypes are the types of ids that the fused op takes. Casting one to the next does not change which rows it selects.
var idTypes = []tfpb.DataType{tfpb.DataType_DT_FLOAT, tfpb.DataType_DT_INT32, tfpb.DataType_DT_INT64}

// matrixShape returns the sizes that a Reshape to a matrix asks for, or zeros if the number of columns is unknown.
func matrixShape(reshape Tensor) (rows, columns int64) {
	if shape := knownInts(reshape.Input(1)); len(shape) == 2 && (shape[0] > 0 || shape[0] == -1) {
		rows, columns = shape[0], shape[1]
	} else if found := parts(Op("Pack", firstSizeOf(just(reshape.Input(0))), Var("columns")), reshape.Input(1), "columns"); found != nil {
		rows = fused.RowsOfTheBatch
		columns, _ = knownInt(found[0])
	}
	if columns < 1 || max(rows, columns) > math.MaxInt32 {
		return 0, 0
	}
	return rows, columns
}

func newEmbeddings(pieces []piece, axis int64) *New {
	var inputs []Input
	var sources []Tensor
	lists, widest := map[string][]int64{}, 0
	for _, p := range pieces {
		inputs = append(inputs, p.data)
		if p.ids.Exists() && !slices.Contains(sources, p.ids) {
			sources, widest = append(sources, p.ids), max(widest, slices.Index(idTypes, p.ids.Value().Type()))
		}
		for _, name := range fused.LookupAttrs {
			value := p.attrs[name]
			if name == "source" {
				value = int64(slices.Index(sources, p.ids))
			}
			lists[name] = append(lists[name], value)
		}
	}
	for _, source := range sources {
		var ids Input = source
		for i := slices.Index(idTypes, source.Value().Type()); i < widest; i++ {
			ids = &New{Op: "Cast", Attrs: opdef.Attrs{"SrcT": tfpb.TypeAttr(idTypes[i]), "DstT": tfpb.TypeAttr(idTypes[i+1])}, Inputs: []Input{ids}}
		}
		inputs = append(inputs, ids)
	}
	attrs := opdef.Attrs{
		"N": tfpb.IntAttr(int64(len(pieces))), "M": tfpb.IntAttr(int64(len(sources))),
		"Tids": tfpb.TypeAttr(idTypes[widest]), "axis": tfpb.IntAttr(axis),
	}
	for name, values := range lists {
		attrs[name] = intList(values...)
	}
	return newNode(fused.Embeddings, attrs, inputs...)
}
