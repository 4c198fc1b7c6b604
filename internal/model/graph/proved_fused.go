package graph

import (
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
)

// byOurOp is byOp for the fused ops. Most give their shapes in their definitions.
func (p prover) byOurOp(n *Node, output int) fact {
	op := catalog.Lookup(n.Op())
	switch {
	case n.Op() == fused.PackedDense:
		return p.packedDense(n)
	case n.Op() == fused.LSTM || n.Op() == fused.GRU:
		return p.recurrent(n, output)
	case op == nil || op.Family != fused.Family || output >= len(op.Shapes):
		return fact{}
	case n.Op() == fused.Conv:
		return broadcast(ranked(p.last(n.Input(0), 4)[0], unknown, unknown, Fixed(n.Attr("channels").GetI())), p.shape(n.Input(3)))
	case n.Op() == fused.DepthwiseConv:
		return ranked(p.last(n.Input(0), 4)[0], unknown, unknown, p.filtered(n.Input(1)))
	case n.Op() == fused.SeparableConv && n.Attr("channels").GetI() == 0:
		return ranked(p.last(n.Input(0), 4)[0], unknown, unknown, p.filtered(n.Input(3)))
	case n.Op() == fused.SeparableConv:
		return broadcast(ranked(p.last(n.Input(0), 4)[0], unknown, unknown, Fixed(n.Attr("channels").GetI())), p.shape(n.Input(7)))
	case n.Op() == fused.Concat:
		return p.joinedAlong(n.Inputs(), n.Attr("axis").GetI())
	case n.Op() == fused.Pool:
		images := p.last(n.Input(0), 4)
		return ranked(images[0], unknown, unknown, images[3])
	case n.Op() == fused.ScaleShift:
		return broadcast(broadcast(p.shape(n.Input(0)), p.shape(n.Input(1))), p.shape(n.Input(2)))
	case n.Op() == fused.LayerNorm:
		return broadcast(p.atLeast(n.Input(0), 1), p.shape(n.Input(2)))
	case n.Op() == fused.Attention:
		return p.attended(n)
	}
	var parts []fact
	for _, piece := range op.Shapes[output] {
		parts = append(parts, p.piece(n, piece, op.Ranks))
	}
	return joined(parts...)
}

// filtered returns the number of output channels of a depthwise convolution with the given weights.
func (p prover) filtered(weights *Value) Size {
	if f := p.shape(weights); f.ranked && len(f.sizes) > 2 {
		return Product(f.sizes[2:]...)
	}
	return unknown
}

func (p prover) piece(n *Node, piece opdef.Piece, ranks []int) fact {
	switch piece.Input {
	case opdef.UnknownDim:
		return ranked(unknown)
	case opdef.UnknownRank:
		return fact{}
	}
	x := n.Input(piece.Input)
	f := p.atLeast(x, int(max(-piece.Begin, -piece.End, 0)))
	if rank := ranks[piece.Input]; rank != opdef.AnyRank {
		f = ranked(p.last(x, rank)...)
	}
	place := func(axis int64) int {
		if axis < 0 {
			axis += int64(len(f.sizes))
		}
		return int(min(max(axis, 0), int64(len(f.sizes))))
	}
	if !f.ranked && (piece.Begin > 0 || piece.End >= 0 && piece.End != opdef.ToEnd) {
		return fact{}
	}
	begin, end := place(piece.Begin), place(piece.End)
	return fact{sizes: f.sizes[begin:max(begin, end)], ranked: f.ranked || piece.Begin < 0}
}

func (p prover) packedDense(n *Node) fact {
	return p.atLeast(n.Input(0), 1).without(1).followedBy(fixedSizes(n.Attr("units").GetList().GetI())...)
}

func (p prover) attended(n *Node) fact {
	headsFirst := func(sizes []Size, layout string) []Size {
		if n.text(layout, "BTNH") != "BNTH" {
			sizes[1], sizes[2] = sizes[2], sizes[1]
		}
		return sizes
	}
	query := headsFirst(p.last(n.Input(0), 4), "layout")
	all := broadcast(ranked(query[0], query[1], query[2], Fixed(1)), p.shape(n.Input(3)))
	var size Size
	for _, input := range []*Value{n.Input(1), n.Input(2)} {
		sizes := headsFirst(p.last(input, 4), "layout")
		all, size = broadcast(all, ranked(sizes[0], sizes[1], Fixed(1), Fixed(1))), sizes[3]
	}
	sizes := headsFirst(all.without(1).followedBy(size).sizes, "output_layout")
	if n.text("output_layout", "") == "BTF" {
		return ranked(sizes[0], sizes[1], Product(sizes[2:]...))
	}
	return ranked(sizes...)
}

func (p prover) recurrent(n *Node, output int) fact {
	layers, outputs := int(n.Attr("N").GetI()), int(n.Attr("M").GetI())
	if min(layers, outputs) < 1 || layers > len(n.inputs) || output < 0 {
		return fact{}
	}
	if output >= outputs {
		return ranked(p.recurrentState(n, layers, (output-outputs)%layers))
	}
	batch, units := p.recurrentState(n, layers, output)
	for layer := outputs; layer < layers; layer++ { // these layers' outputs are concatenated
		_, more := p.recurrentState(n, layers, layer)
		units = sum(units, more)
	}
	if !n.flag("return_sequences", false) {
		return ranked(batch, units)
	}
	if steps := n.Attr("steps").GetI(); steps > 0 {
		return ranked(batch, Fixed(steps), units)
	}
	return ranked(batch, p.last(n.Input(0), 3)[1], units)
}

func (p prover) recurrentState(n *Node, layers, layer int) (batch, units Size) {
	const bias, firstState = 2, 3 // indexes among the op's input lists
	of := func(list int) *Value { return n.Input(fused.FirstList + list*layers + layer) }
	state := ranked(p.last(n.Input(0), 3)[0], Fixed(1))
	if n.text("masking", "none") != "none" {
		state = broadcast(state, ranked(p.last(n.Input(1), 2)[0], Fixed(1)))
	}
	for list := firstState; of(list) != nil; list++ {
		state = broadcast(state, p.shape(of(list)))
	}
	if units = p.last(of(bias), 1)[0]; !state.ranked {
		return unknown, units
	}
	return state.sizes[0], units
}
