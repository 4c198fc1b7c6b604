package ops

func init() {
	attrs := []string{"T: {bfloat16, half, float, double}"}
	types := map[string][]DataType{"T": {Float16, Float32, Float64}}
	define(addon{
		doc:         "samples images bilinearly at the (x, y) points of warp, with zeros outside them.",
		kernelTypes: types,
		Def: Def{
			Name:    "Resampler",
			Inputs:  []string{"data: T", "warp: T"},
			Outputs: []string{"output: T"},
			Attrs:   attrs,
			Shapes:  []string{"warp[:-1], data[-1]"},
			Compose: resampler,
		},
	})
	define(addon{
		doc:         "gives the gradients of Resampler with respect to data and warp.",
		kernelTypes: types,
		Def: Def{
			Name:    "ResamplerGrad",
			Inputs:  []string{"data: T", "warp: T", "grad_output: T"},
			Outputs: []string{"grad_data: T", "grad_warp: T"},
			Attrs:   attrs,
			Shapes:  []string{"data", "warp"},
			Compose: resamplerGrad,
		},
	})
}

func resampler(g *Graph, in []Value) []Value {
	data, warp := in[0], in[1]
	shape := requireResamplerShapes(g, data, warp)
	g.requireFits(data.Type(), shape)

	s := newSamples(data, warp)
	along := func(row int) Value { return s.x.blend(s.corner(row, 0), s.corner(row, 1)) }
	return []Value{s.y.blend(along(0), along(1)).Cast(data.Type()).orZeros(shape)}
}

func resamplerGrad(g *Graph, in []Value) []Value {
	data, warp := in[0], in[1]
	shape := requireResamplerShapes(g, data, warp)
	g.Require(g.sameShape(shape, in[2].shape64()),
		"grad_output must have the shape of the output, %v, but has %v", shape, in[2].shape64())

	s := newSamples(data, warp)
	grads := in[2].cropped(s.batch, s.points, s.channels).widened()
	spread := func(row, column int) Value {
		weighted := grads.Mul(s.y.weight[row].Mul(s.x.weight[column]))
		return weighted.op("UnsortedSegmentSum", s.pixel(row, column), s.none.Add(1))
	}
	toData := spread(0, 0).Add(spread(0, 1)).Add(spread(1, 0)).Add(spread(1, 1))
	toData = toData.op("Slice", []int{0, 0}, g.vector(s.none, s.channels))

	d00, d01, d10, d11 := s.corner(0, 0), s.corner(0, 1), s.corner(1, 0), s.corner(1, 1)
	dot := func(slope Value) Value { return s.inside.choose(slope.Mul(grads).op("Sum", 2), 0) }
	toX, toY := dot(s.y.blend(d01.Sub(d00), d11.Sub(d10))), dot(s.x.blend(d10.Sub(d00), d11.Sub(d01)))
	toWarp := g.Op("Pack", []Value{toX, toY}, With("axis", 2))
	return []Value{toData.Cast(data.Type()).orZeros(data.shape64()), toWarp.Cast(data.Type()).orZeros(warp.shape64())}
}

// requireResamplerShapes returns the shape of the forward output.
func requireResamplerShapes(g *Graph, data, warp Value) Value {
	g.requireImplemented(data.hasRank(4),
		"data must have rank 4, for batch, height, width and channels, but has shape %v", data.shape64())
	g.Require(warp.op("Rank").op("Greater", 1), "warp must have rank 2 or more, but has shape %v", warp.shape64())
	shape, dims := warp.shape64(), data.dims64(4)
	last := warp.op("Rank").Sub(1)
	g.requireImplemented(shape.op("GatherV2", last, 0).equals(2),
		"the last dimension of warp must be 2, for x and y, but its shape is %v", shape)
	batch := shape.op("GatherV2", 0, 0)
	g.Require(batch.equals(dims[0]), "data and warp must have the same batch size, but have %d and %d", dims[0], batch)
	return g.Op("ConcatV2", []Value{shape.op("Slice", []int{0}, g.vector(last)), g.vector(dims[3])}, 0)
}

// samples locates the points of warp in data. If either is empty, there are no points.
type samples struct {
	batch, points, channels Value
	// pixels has a row for each pixel, then the row of zeros whose index is none.
	pixels, none Value
	// inside is false for the points that give 0.
	inside Value
	x, y   sampleAxis
}

// sampleAxis describes each point's two neighbours along one axis.
type sampleAxis struct {
	// offset is a neighbour's share of a pixel's index, and at least none if it is outside.
	offset [2]Value
	// weight has a last axis, to multiply channels.
	weight [2]Value
}

func (a sampleAxis) blend(first, second Value) Value {
	return first.Mul(a.weight[0]).Add(second.Mul(a.weight[1]))
}

func newSamples(data, warp Value) samples {
	g, present, dims := data.scope.graph, presence(data, warp), data.dims64(4)
	height, width := dims[1].Mul(present), dims[2].Mul(present)
	s := samples{batch: dims[0].Mul(present), channels: dims[3].Mul(present).atLeast(1)}
	s.points = warp.size64().Mul(present).op("FloorDiv", s.batch.atLeast(1).Mul(2))
	s.none = s.batch.Mul(height).Mul(width)
	s.pixels = data.cropped(s.none, s.channels).grown(0, 1, 2)

	// The comparisons with the size are of integers, since a float may not hold it.
	// Coordinates too large for one, and NaN, move to a cell that has no pixels.
	warp = warp.cropped(s.batch, s.points, 2).widened()
	warp = warp.op("Greater", -1).and(warp.less(float64(maxTensorBytes))).choose(warp, -2)
	xy := g.Outputs("Unpack", warp, With("num", 2), With("axis", 2))
	axis := func(at, size, stride Value) (a sampleAxis, inside Value) {
		floor := at.op("Floor")
		cell, fraction := floor.Cast(Int64), at.Sub(floor).op("ExpandDims", 2)
		a.offset = [2]Value{offsetOr(s.none, cell, size, stride), offsetOr(s.none, cell.Add(1), size, stride)}
		a.weight = [2]Value{g.Op("Sub", 1, fraction), fraction}
		return a, cell.op("Greater", -2).and(cell.less(size))
	}
	var insideX, insideY Value
	s.x, insideX = axis(xy[0], width, g.Const(Int64, 1))
	s.y, insideY = axis(xy[1], height, width)
	s.inside = insideX.and(insideY)
	image := g.count(s.batch).Mul(height.Mul(width)).op("ExpandDims", 1)
	s.y.offset = [2]Value{s.y.offset[0].Add(image), s.y.offset[1].Add(image)}
	return s
}

// offsetOr returns position·stride, or none for a position outside [0, size).
func offsetOr(none, position, size Value, stride any) Value {
	return position.op("Greater", -1).and(position.less(size)).choose(position.Mul(stride), none)
}

// pixel returns the index of one of each point's four neighbours.
func (s samples) pixel(row, column int) Value {
	return s.y.offset[row].Add(s.x.offset[column]).atMost(s.none)
}

func (s samples) corner(row, column int) Value {
	return s.pixels.op("GatherV2", s.pixel(row, column), 0).widened()
}
