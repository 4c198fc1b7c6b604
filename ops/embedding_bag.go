package ops

func init() {
	inputs := []string{"indices: Tindices", "params: T", "weights: T"}
	attrs := []string{
		"T: {bfloat16, half, float, double}", "Tindices: {int32, int64}", "combiner: {'SUM', 'MEAN'} = 'SUM'",
	}
	types := map[string][]DataType{"T": {Float16, Float32, Float64}}
	define(addon{
		doc:         "gives, for each row of indices, the weighted sum or mean of those rows of params.",
		kernelTypes: types,
		Def: Def{
			Name:    "EmbeddingBag",
			Inputs:  inputs,
			Outputs: []string{"output: T"},
			Attrs:   attrs,
			Ranks:   map[string]int{"indices": 2, "params": 2, "weights": 2},
			Shapes:  []string{"indices[0], params[1]"},
			Compose: embeddingBag,
		},
	})
	define(addon{
		doc:         "gives the gradients of EmbeddingBag with respect to params and weights.",
		kernelTypes: types,
		Def: Def{
			Name:    "EmbeddingBagGrad",
			Inputs:  append(inputs, "grads: T"),
			Outputs: []string{"params_grads: T", "weights_grads: T"},
			Attrs:   attrs,
			Ranks:   map[string]int{"indices": 2, "params": 2, "weights": 2, "grads": 2},
			Shapes:  []string{"params", "indices"},
			Compose: embeddingBagGrad,
		},
	})
}

// bagChunk is how many elements of params to gather at once, where the inputs
// and outputs are smaller than that.
const bagChunk = 1 << 18

func embeddingBag(g *Graph, in []Value) []Value {
	shape := requireBagShapes(g, in)
	requireBagIndices(g, in[0], in[1])
	g.requireFits(in[1].Type(), shape)

	b := newBags(in[0], in[1], in[2])
	sum := func(indices, weights Value) Value { return b.rows(indices).Mul(weights).op("Sum", 1) }
	chunks := b.inChunks(g.Const(Int64, bagChunk))
	total := g.repeat(chunks.count, []Value{sum(chunks.first())}, func(i Value, total []Value) []Value {
		return []Value{total[0].Add(sum(chunks.next(i)))}
	})[0]
	// A mean of nothing is 0/0, so the zeros come before the division.
	total = total.orZeros(g.vector(shape.op("Prod", 0)))
	return []Value{combined(g, total, in[0]).Cast(in[1].Type()).op("Reshape", shape)}
}

func embeddingBagGrad(g *Graph, in []Value) []Value {
	shape := requireBagShapes(g, in)
	g.Require(g.sameShape(shape, in[3].shape64()),
		"grads must have the shape of the output, %v, but has %v", shape, in[3].shape64())
	requireBagIndices(g, in[0], in[1])

	b := newBags(in[0], in[1], in[2])
	grads := combined(g, in[3].cropped(b.count, 1, b.width).widened(), in[0])
	toParams := func(indices, weights Value) Value {
		return grads.Mul(weights).op("UnsortedSegmentSum", indices, b.vocabulary)
	}
	toWeights := func(indices, _ Value) Value { return b.rows(indices).Mul(grads).op("Sum", 2) }

	// Each round rewrites both results, so it must do at least as much work of its own.
	chunks := b.inChunks(b.params.size64().atLeast(b.indices.size64()).atLeast(bagChunk))
	indices, weights := chunks.first()
	// The columns of weights_grads enter on the right, and push out zeros on the left.
	zeros := g.Op("Fill", g.vector(b.count, b.length.Sub(chunks.rest)), g.Const(grads.Type(), 0))
	results := g.repeat(chunks.count,
		[]Value{toParams(indices, weights), g.Op("ConcatV2", []Value{zeros, toWeights(indices, weights)}, 1)},
		func(i Value, sofar []Value) []Value {
			indices, weights := chunks.next(i)
			kept := b.columns(sofar[1], chunks.size, b.length.Sub(chunks.size))
			return []Value{
				sofar[0].Add(toParams(indices, weights)), g.Op("ConcatV2", []Value{kept, toWeights(indices, weights)}, 1),
			}
		})
	t := in[1].Type()
	return []Value{results[0].Cast(t).orZeros(in[1].shape64()), results[1].Cast(t).orZeros(in[0].shape64())}
}

// requireBagShapes returns the shape of the forward output.
func requireBagShapes(g *Graph, in []Value) Value {
	indices, params, weights := in[0], in[1], in[2]
	g.Require(indices.hasRank(2), "indices must have rank 2, but has shape %v", indices.shape64())
	g.Require(params.hasRank(2), "params must have rank 2, but has shape %v", params.shape64())
	g.Require(g.sameShape(indices.shape64(), weights.shape64()),
		"weights must have the shape of indices, %v, but has %v", indices.shape64(), weights.shape64())
	return g.vector(indices.dims64(2)[0], params.dims64(2)[1])
}

// requireBagIndices reports the first index that is out of range.
func requireBagIndices(g *Graph, indices, params Value) {
	size, length, vocabulary := indices.size64(), indices.dims64(2)[1].atLeast(1), params.dims64(2)[0]
	flat := indices.reshape(size).Cast(Int64)
	bad := flat.less(0).or(flat.op("GreaterEqual", vocabulary))
	first := bad.choose(g.count(size), size).op("Min", 0).atMost(size)
	g.Require(first.equals(size),
		"indices at %v is %d, but an index must be at least 0 and less than %d, the number of rows in params",
		g.vector(first.op("FloorDiv", length), first.op("FloorMod", length)),
		flat.grown(0, 1, 1).op("GatherV2", first, 0), vocabulary)
}

// combined divides by the length of a bag, if the op takes means.
func combined(g *Graph, v, indices Value) Value {
	if g.Text("combiner") == "MEAN" {
		return v.Div(indices.dims64(2)[1].Cast(v.Type()))
	}
	return v
}

// bags holds checked inputs. If there is nothing to add up, all its dimensions are 0.
type bags struct {
	indices, params, weights         Value
	count, length, vocabulary, width Value
}

func newBags(indices, params, weights Value) bags {
	present, outer, inner := presence(indices, params), indices.dims64(2), params.dims64(2)
	b := bags{
		count: outer[0].Mul(present), length: outer[1].Mul(present),
		vocabulary: inner[0].Mul(present), width: inner[1].Mul(present),
	}
	b.indices, b.weights = indices.cropped(b.count, b.length), weights.cropped(b.count, b.length)
	b.params = params.cropped(b.vocabulary, b.width)
	return b
}

func (b bags) rows(indices Value) Value { return b.params.op("GatherV2", indices, 0).widened() }

func (b bags) columns(matrix Value, begin any, size Value) Value {
	g := matrix.scope.graph
	return matrix.op("Slice", g.vector(g.Const(Int64, 0), begin), g.vector(b.count, size))
}

// bagChunks splits the columns into a short first chunk, then count chunks of one size.
// All the columns' rows at once would take length times the memory of the output.
type bagChunks struct {
	bags              bags
	rest, count, size Value
}

// inChunks makes chunks whose rows have at most so many elements, or else one column.
func (b bags) inChunks(elements Value) bagChunks {
	size := elements.op("FloorDiv", b.count.Mul(b.width).atLeast(1)).atMost(b.length).atLeast(1)
	return bagChunks{b, b.length.op("FloorMod", size), b.length.op("FloorDiv", size), size}
}

func (c bagChunks) first() (indices, weights Value) { return c.take(0, c.rest) }

func (c bagChunks) next(i Value) (indices, weights Value) {
	return c.take(i.Mul(c.size).Add(c.rest), c.size)
}

// take gives the weights a last axis, to multiply rows.
func (c bagChunks) take(begin any, size Value) (indices, weights Value) {
	b := c.bags
	// Gathering by int32 refuses a table that has more rows than int32 counts.
	return b.columns(b.indices, begin, size).Cast(Int64), b.columns(b.weights, begin, size).widened().op("ExpandDims", 2)
}
