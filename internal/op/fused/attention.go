package fused

import "github.com/opbridge-go/opbridge/internal/op/builder"

// A layout names the axes: Batch, Tokens, Number of heads, Head size, and Features for N and H merged.
func init() {
	define(builder.Def{
		Name: Attention,
		Doc: "computes softmax(scale·query·keyᵀ + mask)·value for each head. A bool mask instead puts masked_score " +
			"in place of the scores where it is false, and with zero_masked also 0 in place of their probabilities. " +
			"A causal attention also has masked_score for each key after the query: from_first pairs the first of each, and acts " +
			"after the mask; from_last pairs the last, and acts before it. Without broadcast_key, key has the batch and " +
			"heads of query; without broadcast_value, value has those of the masked scores.",
		Inputs: []string{"query: T", "key: T", "value: T", "mask: Tmask"},
		Attrs: []string{
			"Tmask: {float, bool}", "scale: float",
			"layout: {'BTNH', 'BNTH'} = 'BTNH'", "output_layout: {'BTNH', 'BNTH', 'BTF'} = 'BTNH'",
			"masked_score: float = -1e9", "zero_masked: bool = false",
			"causal: {'none', 'from_first', 'from_last'} = 'none'", "broadcast_key: bool = true", "broadcast_value: bool = true",
		},
		LaterAttrs: []string{"causal", "broadcast_key", "broadcast_value"},
		Shapes:     []string{"*"}, // it depends on the layouts
	}, attention)
}

// swapMiddle turns either layout of rank 4 into the other.
var swapMiddle = []int{0, 2, 1, 3}

func attention(g *Graph, in []Value) Value {
	query, key, value, mask := in[0], in[1], in[2], in[3]
	g.Require(query.HasRank(4).And(key.HasRank(4)).And(value.HasRank(4)).And(mask.Op("Rank").Op("LessEqual", 4)),
		"query, key and value must have rank 4 and mask at most 4, but they have shapes %v, %v, %v and %v",
		query.Shape64(), key.Shape64(), value.Shape64(), mask.Shape64())
	maskShape := withRank(mask.Shape64(), g.Const(builder.Int32, 4))
	shape := attentionShape(g, in, maskShape)

	// Without keys the result is zeros, and an empty result needs no scores.
	present := elements(shape).AtMost(builder.Presence(value))
	cropped := func(v, shape Value) Value {
		d := g.Outputs("Unpack", shape.Mul(present), builder.With("num", 4))
		return v.Cropped(d[0], d[1], d[2], d[3])
	}
	heads := func(v Value) Value {
		if g.Text("layout") == "BNTH" {
			return cropped(v, v.Shape64())
		}
		return cropped(v, v.Shape64()).Op("Transpose", swapMiddle)
	}
	scores := batchedProduct(heads(query), heads(key), true).Mul(g.Float("scale"))
	y := batchedProduct(maskedSoftmax(g, scores, cropped(mask, maskShape)), heads(value), false)
	if g.Text("output_layout") != "BNTH" {
		y = y.Op("Transpose", swapMiddle)
	}
	return y.OrZeros(shape)
}

// batchedProduct multiplies tensors of rank 4. It broadcasts them first, since oneDNN's product can write past the end
// of its result when it broadcasts by itself.
func batchedProduct(x, y Value, transposeY bool) Value {
	batch, _ := broadcast(first(x.Shape64(), 2), first(y.Shape64(), 2))
	whole := func(v Value) Value { return v.Op("BroadcastTo", join(batch, from(v.Shape64(), 2))) }
	return x.Graph().Op("BatchMatMulV2", whole(x), whole(y), builder.With("adj_y", transposeY))
}

func maskedSoftmax(g *Graph, scores, mask Value) Value {
	scores = withoutLaterKeys(g, scores, "from_last")
	if mask.Type() == builder.Bool {
		scores = mask.Choose(scores, g.Float("masked_score"))
	} else {
		scores = scores.Add(mask)
	}
	probabilities := withoutLaterKeys(g, scores, "from_first").Op("Softmax")
	if mask.Type() == builder.Bool && g.Bool("zero_masked") {
		return mask.Choose(probabilities, 0)
	}
	return probabilities
}

// withoutLaterKeys applies the causal mask if the attribute causal equals kind, and otherwise returns scores unchanged.
func withoutLaterKeys(g *Graph, scores Value, kind string) Value {
	if g.Text("causal") != kind {
		return scores
	}
	sizes := scores.Dims64(4)
	places := func(count Value) Value {
		all := g.Op("Range", g.Const(builder.Int64, 0), count, g.Const(builder.Int64, 1))
		if kind == "from_last" {
			return all.Sub(count)
		}
		return all
	}
	return places(sizes[2]).Op("ExpandDims", 1).Op("GreaterEqual", places(sizes[3])).Choose(scores, g.Float("masked_score"))
}

// attentionShape checks inputs of the right ranks against one another, and returns the result's shape.
func attentionShape(g *Graph, in []Value, maskShape Value) Value {
	// Each of these is batch, heads, tokens, head size.
	dims := func(v Value) []Value {
		d := v.Dims64(4)
		if g.Text("layout") == "BTNH" {
			d[1], d[2] = d[2], d[1]
		}
		return d
	}
	q, k, v := dims(in[0]), dims(in[1]), dims(in[2])
	keys := v[2]

	scored, keyFits := broadcast(g.Vector(q[0], q[1], q[2]), g.Vector(k[0], k[1], 1))
	rows, valueFits := broadcast(scored, g.Vector(v[0], v[1], 1))
	// A single key is also allowed if the mask has a column for each value: its score is broadcast to them all.
	maskKeys := elements(from(maskShape, 3))
	lengthFits := k[2].Equals(keys).Or(k[2].Equals(1).And(maskKeys.Equals(keys)))
	g.Require(q[3].Equals(k[3]).And(lengthFits).And(keyFits).And(valueFits),
		"query and key must have one head size, key and value one length, and all three a batch and heads "+
			"that broadcast, but they have shapes %v, %v and %v", in[0].Shape64(), in[1].Shape64(), in[2].Shape64())

	maskedRows, maskFits := broadcast(rows, first(maskShape, 3))
	g.Require(maskFits.And(maskKeys.Equals(1).Or(maskKeys.Equals(keys))),
		"mask must broadcast against the scores, %v, and add no keys, but has shape %v",
		join(rows, g.Vector(keys)), in[3].Shape64())

	requireSame := func(name string, got, want Value) {
		if !g.Bool("broadcast_" + name) {
			g.Require(g.SameShape(got, want), name+" must have the batch and heads %v, but has %v", want, got)
		}
	}
	masked, _ := broadcast(scored, first(maskShape, 3))
	requireSame("key", g.Vector(k[0], k[1]), g.Vector(q[0], q[1]))
	requireSame("value", g.Vector(v[0], v[1]), first(masked, 2))

	r := g.Outputs("Unpack", maskedRows, builder.With("num", 3))
	if g.Text("output_layout") != "BNTH" {
		r[1], r[2] = r[2], r[1]
	}
	shape := g.Vector(r[0], r[1], r[2], v[3])
	if g.Text("output_layout") == "BTF" {
		requireCountable(g.Vector(r[2], v[3]))
		shape = g.Vector(r[0], r[1], r[2].Mul(v[3]))
	}
	requireResult(shape)
	return shape
}
