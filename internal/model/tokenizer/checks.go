package tokenizer

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The indexes of the row splits among the outputs of Split and of Wordpiece.
const wordSplits, pieceSplits = 3, 1

// dropChecks removes what RaggedTensor.from_row_splits asserts of the tokenizer's results: that row splits start at 0, never
// decrease, and end at the number of values. The nodes that compute the conditions stay, and TensorFlow prunes them.
func (t tokenizer) dropChecks() {
	holds := tensor.Tensor{Type: tfpb.DataType_DT_BOOL}
	holds.AppendBits(1)
	for _, node := range t.split.Body().Nodes() {
		if t.isNeedlessCheck(node) {
			constant := graph.Const("", holds)
			node.Reset(constant.Op, constant.Attrs)
			node.After(t.split)
		}
	}
}

// isNeedlessCheck reports whether a node is a tf.Assert whose condition always holds. Inside a function, that is an If
// whose true branch does nothing.
func (t tokenizer) isNeedlessCheck(n *graph.Node) bool {
	if n.Op() != "If" || !returnsFirstArgument(n.Body().Graph().Function(n.Attr("then_branch").GetFunc().GetName())) {
		return false
	}
	all := maker(n.Input(0))
	comparison := maker(all.Input(0))
	// Any other input might fail, or have an effect.
	isOther := func(v *graph.Value) bool { return v != n.Input(0) && !slices.Contains(comparison.Inputs(), v) }
	return all.Op() == "All" && !all.Attr("keep_dims").GetB() && t.alwaysHolds(comparison, all.Input(1)) &&
		n.Input(1) == n.Input(0) && !slices.ContainsFunc(n.Inputs(), isOther)
}

// returnsFirstArgument reports whether a function, which may be nil, only returns its first argument.
func returnsFirstArgument(function *graph.Body) bool {
	if function == nil || len(function.Results()) != 1 || len(function.Args()) == 0 {
		return false
	}
	doesMore := func(n *graph.Node) bool { return n.Op() != "Identity" && n.Op() != "NoOp" }
	return source(function.Results()[0]) == function.Args()[0] && !slices.ContainsFunc(function.Nodes(), doesMore)
}

// alwaysHolds reports whether every element of a comparison is true, and whether axes lists all of its axes.
func (t tokenizer) alwaysHolds(comparison *graph.Node, axes *graph.Value) bool {
	x, y := comparison.Input(0), comparison.Input(1)
	switch comparison.Op() {
	case "Equal":
		startsAtZero := t.partitioned(element(x, 0)) != nil && isScalar(y, 0)
		values := t.partitioned(element(x, -1))
		return isVector(axes) && (startsAtZero || values != nil && values == t.oneForEach(measured(element(y, 0)), maxDepth))
	case "LessEqual":
		return isVector(axes, 0) && isScalar(x, 0) && t.partitioned(differenced(y)) != nil
	}
	return false
}

// partitioned returns the split's node if a value is row splits of the words, Wordpiece's if of the pieces, and otherwise nil.
func (t tokenizer) partitioned(splits *graph.Value) *graph.Node {
	ofWords := func(v *graph.Value) bool { return source(v) == t.split.Output(wordSplits) }
	ofPieces := func(v *graph.Value) bool {
		return source(v) == t.wordpiece.Output(pieceSplits) && string(t.attrs["output_row_partition_type"].GetS()) == "row_splits"
	}
	n := maker(source(splits))
	// This is how the pieces of each word become the pieces of each text.
	merged := n.Op() == "GatherV2" && n.Attr("batch_dims").GetI() == 0 && ofPieces(n.Input(0)) && ofWords(n.Input(1)) && isScalar(n.Input(2), 0)
	switch {
	case ofWords(splits):
		return t.split
	case ofPieces(splits) || merged:
		return t.wordpiece
	}
	return nil
}

// oneForEach returns the split's node if a value has one element for each word, Wordpiece's if for each piece, and otherwise nil.
func (t tokenizer) oneForEach(v *graph.Value, depth int) *graph.Node {
	v = source(v)
	n := maker(v)
	switch op := n.Op(); {
	case depth == 0:
	case n == t.split && v.Index() != wordSplits, n == t.wordpiece && v.Index() != pieceSplits:
		return n
	case op == "Cast", op == "StringToHashBucketFast":
		return t.oneForEach(n.Input(0), depth-1)
	case t.looksUp(n):
		return t.oneForEach(n.Input(1), depth-1)
	// The remaining ops give ids to the pieces that the vocabulary lacks. None changes the length by broadcasting: a table's
	// size is a scalar, and its default value is a scalar or has the shape of the keys.
	case op == "AddV2" && maker(n.Input(1)).Op() == "LookupTableSizeV2",
		op == "NotEqual" && t.looksUp(maker(n.Input(0))) && source(n.Input(1)) == source(n.Input(0).Node().Input(2)):
		return t.oneForEach(n.Input(0), depth-1)
	case op == "SelectV2":
		if first := t.oneForEach(n.Input(0), depth-1); first == t.oneForEach(n.Input(1), depth-1) && first == t.oneForEach(n.Input(2), depth-1) {
			return first
		}
	}
	return nil
}

// looksUp reports whether a node finds ids in the tokenizer's vocabulary.
func (t tokenizer) looksUp(n *graph.Node) bool {
	return n.Op() == "LookupTableFindV2" && source(n.Input(0)) == source(t.wordpiece.Input(1))
}
