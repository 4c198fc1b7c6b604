// Package tokenizer joins the nodes of tensorflow-text's BertTokenizer into one, whose results are the same bit for bit.
// That saves most of the time for a short text, which is spent in calls from TensorFlow to Go, and in checks of ragged
// tensors that cannot fail.
package tokenizer

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/text"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The ops of tensorflow-text that a tokenizer is made of.
const (
	CaseFold  = "CaseFoldUTF8"
	Normalize = "NormalizeUTF8"
	Split     = "RegexSplitWithOffsets"
	Wordpiece = "WordpieceTokenizeWithOffsets"
)

// The custom ops whose nodes Join may replace, and those whose nodes it may add.
var (
	Replaced = []string{CaseFold, Normalize, Split, Wordpiece}
	Added    = []string{text.BertTokenizeOp, text.MakeLexiconOp, text.SampleCharactersOp}
)

// tokenizer is a node of Wordpiece, and the one of Split that gives it its words.
type tokenizer struct {
	split, wordpiece *graph.Node
	// attrs holds those of Wordpiece, with its defaults.
	attrs opdef.Attrs
}

// optimizedAttr is on a node of Wordpiece if its model's owner has asked for optimisation. TensorFlow ignores it.
const optimizedAttr = "_opbridge_optimized"

// Mark allows Join to join the tokenizers of the main body, now or at a later load. Without it Join leaves those alone,
// because a caller may feed any node there.
func Mark(g *graph.Graph) {
	for _, node := range g.Main().Nodes() {
		if node.Op() == Wordpiece {
			node.SetAttr(optimizedAttr, tfpb.BoolAttr(true))
		}
	}
}

// Join joins each tokenizer whose vocabulary is fixed, if it is in a function or has been marked. It returns how many.
func Join(g *graph.Graph) (joined int) {
	init := state.InitOp(g)
	if init.Op() != "NoOp" {
		return 0
	}
	tables, compiled, recorded := state.FixedTables(g, Wordpiece, 1), g.Compiled(), g.Recorded()
	lexicons := newLexicons(init)
	for _, body := range g.Reachable() {
		if compiled[body] || body.HasLoops() {
			continue
		}
		for _, node := range body.Nodes() {
			table, fixed := tables[node]
			if !fixed || !isVocabulary(table.Maker) || body == g.Main() && !node.Attr(optimizedAttr).GetB() {
				continue
			}
			if t, ok := find(node, recorded[Wordpiece]); ok {
				t.dropChecks()
				t.join(lexicons.read(body, table.Handle))
				joined++
			}
		}
	}
	g.Commit()
	return joined
}

func isVocabulary(table *graph.Node) bool {
	return table.Op() == "HashTableV2" &&
		table.Attr("key_dtype").GetType() == tfpb.DataType_DT_STRING && table.Attr("value_dtype").GetType() == tfpb.DataType_DT_INT64
}

func find(wordpiece *graph.Node, recorded *tfpb.OpDef) (t tokenizer, ok bool) {
	def, words := catalog.Lookup(Wordpiece).Def, source(wordpiece.Input(0))
	t = tokenizer{split: maker(words), wordpiece: wordpiece, attrs: opdef.Complete(def, wordpiece.Attrs(), recorded)}
	return t, t.split.Op() == Split && words.Index() == 0 && len(t.split.Inputs()) == 3 && len(wordpiece.Inputs()) == 2 &&
		isPlain(t.split) && isPlain(wordpiece) && t.split.Device() == wordpiece.Device() && opdef.Check(def, t.attrs) == nil
}

// isPlain reports whether a node runs its op's usual kernel, and no caller can feed its outputs.
func isPlain(n *graph.Node) bool { return !n.IsFed() && len(n.Attr("_kernel").GetS()) == 0 }

// join turns the split's node into the joined op, and Wordpiece's into an IdentityN of the pieces. That node must stay:
// its control inputs may read the words, so moving them to the joined node would make a cycle.
func (t tokenizer) join(lexicon *graph.Value) {
	attrs := opdef.Attrs{"steps": {Value: &tfpb.AttrValue_List{List: &tfpb.AttrValue_ListValue{S: t.takeSteps()}}}}
	for _, attr := range catalog.Lookup(Wordpiece).Def.GetAttr() {
		attrs[attr.GetName()] = t.attrs[attr.GetName()]
	}
	t.split.Reset(text.BertTokenizeOp, attrs, append(t.split.Inputs(), lexicon)...)
	t.split.SetAttr("_output_shapes", nil)

	const firstOfPieces, outputs = 4, 8
	var pieces []*graph.Value
	var types []tfpb.DataType
	for i := firstOfPieces; i < outputs; i++ {
		pieces, types = append(pieces, t.split.Output(i)), append(types, t.split.Output(i).Type())
	}
	// An Identity between the two nodes may have control inputs, which must still run first.
	if between := t.wordpiece.Input(0).Node(); between != t.split {
		t.wordpiece.After(between)
	}
	t.wordpiece.Reset("IdentityN", opdef.Attrs{"T": tfpb.TypesAttr(types)}, pieces...)
}

// takeSteps removes the nodes that clean the texts before the split, and returns their steps in order. None changes a shape.
func (t tokenizer) takeSteps() (steps [][]byte) {
	for reader := t.split; ; {
		node := maker(reader.Input(0))
		if node.Device() != t.split.Device() || !onlyShapeLeaves(node, reader) {
			break
		}
		if node.Op() == "Reshape" || node.Op() == "Identity" {
			reader = node
			continue
		}
		step := stepOf(node)
		if step == "" || len(node.Inputs()) != 1 || len(node.Controls()) > 0 {
			break
		}
		steps = append(steps, []byte(step))
		node.Output(0).ReplaceUses(node.Input(0))
		node.Remove()
	}
	slices.Reverse(steps)
	return steps
}

// onlyShapeLeaves reports whether a node is used only by Shape nodes and as the first input of reader.
func onlyShapeLeaves(node, reader *graph.Node) bool {
	return node != nil && isPlain(node) && !slices.ContainsFunc(node.Uses(), func(use graph.Use) bool {
		return use.Kind != graph.Read || use.Node.Op() != "Shape" && (use.Node != reader || use.Index != 0)
	})
}

// stepOf returns the step of text.BertTokenizeOp that does what a node does, or "".
func stepOf(n *graph.Node) string {
	attr := func(name string) string { return string(n.Attr(name).GetS()) }
	global := n.Attr("replace_global")
	switch replaces := n.Op() == "StaticRegexReplace" && (global == nil || global.GetB()); {
	case n.Op() == CaseFold:
		return text.FoldCase
	case n.Op() == Normalize && text.IsNormalForm(attr("normalization_form")):
		return attr("normalization_form")
	case replaces && attr("pattern") == text.Marks && attr("rewrite") == "":
		return text.DropMarks
	case replaces && attr("pattern") == text.Controls && attr("rewrite") == " ":
		return text.BlankControls
	}
	return ""
}

// maker returns the node that computes a value, or nil if a caller may feed it.
func maker(v *graph.Value) *graph.Node {
	if v == nil || v.IsFed() || !v.Node().Exists() {
		return nil
	}
	return v.Node()
}

// maxDepth bounds each walk towards a value's sources, so that a cycle ends.
const maxDepth = 8

// source returns a value as it was before any identities.
func source(v *graph.Value) *graph.Value {
	for i := 0; i < maxDepth && maker(v).Op() == "Identity"; i++ {
		v = v.Node().Input(0)
	}
	return v
}
