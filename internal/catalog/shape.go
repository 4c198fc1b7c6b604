package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

var pieceSpec = regexp.MustCompile(`^(\w+)(?:\[(-?\d{1,3})?(:)?(-?\d{1,3})?\])?$`)

// SetShapes gives the op its shape rule, in the syntax of ops.Def.
func (op *Op) SetShapes(ranks map[string]int, shapes []string) error {
	for name, rank := range ranks {
		i := op.input(name)
		if i < 0 || rank < 0 || rank > tensor.MaxRank {
			return fmt.Errorf("rank %d of %q: want an input's name and a rank from 0 to %d", rank, name, tensor.MaxRank)
		}
		op.Ranks[i] = rank
	}
	if want := len(op.Def.GetOutputArg()); shapes != nil && len(shapes) != want {
		return fmt.Errorf("there are %d shapes for %d outputs", len(shapes), want)
	}
	for _, shape := range shapes {
		var pieces []Piece
		for _, text := range strings.Fields(strings.ReplaceAll(shape, ",", " ")) {
			piece, ok := op.parsePiece(text)
			if !ok {
				return fmt.Errorf("shape %q: %q is not ?, input, input[i] or input[i:j]", shape, text)
			}
			pieces = append(pieces, piece)
		}
		op.Shapes = append(op.Shapes, pieces)
	}
	return nil
}

func (op *Op) input(name string) int {
	return slices.IndexFunc(op.Def.GetInputArg(), func(arg *tfpb.OpDef_ArgDef) bool { return arg.GetName() == name })
}

func (op *Op) parsePiece(text string) (Piece, bool) {
	if text == "?" {
		return Piece{Input: UnknownDim}, true
	}
	match := pieceSpec.FindStringSubmatch(text)
	if match == nil || op.input(match[1]) < 0 {
		return Piece{}, false
	}
	piece := Piece{Input: op.input(match[1]), End: ToEnd}
	begin, colon, end := match[2], match[3], match[4]
	piece.Begin, _ = strconv.ParseInt(begin, 10, 64) // 0 if absent
	if end != "" {
		piece.End, _ = strconv.ParseInt(end, 10, 64)
	} else if begin != "" && colon == "" && piece.Begin != -1 {
		piece.End = piece.Begin + 1
	}
	return piece, colon != "" || end == ""
}
