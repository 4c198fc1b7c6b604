package forest

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/op/builder"
)

func init() {
	define(builder.Def{
		Name: Forest,
		Doc: "takes rows through a forest. With T float, y has their predictions, and labels a name for each of its outputs columns. " +
			"With T int32, y has the number of each tree's leaf, and labels is empty.",
		Inputs:  slices.Concat(features, []string{"forest: int32"}),
		Outputs: []string{"y: T", "labels: string"},
		Attrs:   []string{"T: {float, int32}", "outputs: int >= 0"},
		Shapes:  []string{"?, ?", "?"},
		Native:  true,
		Compose: compose,
	})
}

func compose(g *Graph, in []Value) []Value {
	f := readForest(in[len(features)])
	predicts := g.Type("T") == builder.Float32
	if predicts {
		g.Require(f.header[wordOutputs].Equals(g.Int("outputs")), "the forest has %d outputs, but its node expects %d",
			f.header[wordOutputs], g.Const(builder.Int32, g.Int("outputs")))
	}
	r := f.readRows(in)
	leaves := f.walk(r).Reshape(r.count, f.header[wordTrees])
	if predicts {
		return []Value{f.link(f.sum(leaves, r.count)), f.labels()}
	}
	return []Value{leaves.Sub(cut(f.firstLeaves, 0, f.header[wordTrees])), g.Op("Fill", []int{0}, "")}
}

// sections are the parts of a forest's tensor.
type sections struct {
	*Graph
	header                                                                               []Value
	splits, roots, firstLeaves, categories, biases, values, tests, labelEnds, labelBytes Value
}

const damaged = "the tensor of the forest is damaged"

func readForest(words Value) *sections {
	g := words.Graph()
	g.Require(words.HasRank(1).And(words.Size64().Op("GreaterEqual", headerWords)), damaged)
	words = words.Reshape(-1)
	header := cut(words, 0, headerWords)
	h := g.Outputs("Unpack", header, builder.With("num", headerWords))
	long := g.Outputs("Unpack", header.Cast(builder.Int64), builder.With("num", headerWords))
	sizes := g.Vector(headerWords, long[wordSplits].Mul(splitWords), long[wordTrees], long[wordTrees].Add(1), long[wordCategorical].Add(long[wordSets]),
		long[wordSums], long[wordLeaves].Mul(long[wordWidth]), long[wordTests], long[wordOutputs], long[wordLabelBytes])
	g.Require(all(header.Op("GreaterEqual", 0)).And(sizes.Op("Sum", 0).Equals(words.Size64())), damaged)
	s := g.Outputs("SplitV", words, sizes, 0, builder.With("num_split", 10))
	return &sections{g, h, s[1].Reshape(-1, splitWords), s[2], s[3], s[4], toFloat(s[5]), toFloat(s[6]), s[7], s[8], s[9]}
}

// sum adds up, for each row, the values of its leaves.
func (f *sections) sum(leaves, rows Value) Value {
	width, sums := f.header[wordWidth], f.header[wordSums]
	values := at(f.values.Reshape(f.header[wordLeaves], width), leaves)
	// A boosted forest of many classes has a tree for each class in turn. turns counts the rounds through all classes.
	turns := f.header[wordTrees].Op("FloorDiv", sums.Op("FloorDiv", width))
	return values.Reshape(rows, turns, sums).Op("Sum", 1).Add(f.biases)
}

func (f *sections) link(sums Value) Value {
	byLink := []Value{
		Identity: sums, Sigmoid: sums.Op("Sigmoid"), Softmax: sums.Op("Softmax"),
		Exp: sums.Clamp(-maxExponent, maxExponent).Op("Exp"), Share: sums.Clamp(0, 1),
	}
	linked := at(f.Op("Pack", byLink), f.header[wordLink])
	both := f.Op("ConcatV2", []Value{f.Op("Sub", f.Const(builder.Float32, 1), linked), linked}, 1)
	return both.Op("Slice", f.Vector(0, f.header[wordSums].Mul(2).Sub(f.header[wordOutputs])), []int{-1, -1})
}

func (f *sections) labels() Value {
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	text := f.Op("Substr", string(everyByte), f.labelBytes, f.labelBytes.Op("OnesLike")).Op("ReduceJoin", 0)
	starts := cut(f.Op("ConcatV2", []any{[]int{0}, f.labelEnds}, 0), 0, f.header[wordOutputs])
	return text.Op("Substr", starts, f.labelEnds.Sub(starts))
}

// at returns the rows of a tensor at some indices.
func at(from Value, indices any) Value { return from.Op("GatherV2", indices, 0) }

// cut returns count elements of a vector, from start on.
func cut(from Value, start, count any) Value {
	g := from.Graph()
	return from.Op("Slice", g.Vector(start), g.Vector(count))
}

func all(conditions Value) Value { return conditions.Op("All", 0) }

func toFloat(words Value) Value { return words.Op("Bitcast", builder.With("type", builder.Float32)) }
