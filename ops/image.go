package ops

import (
	"fmt"
	"math"
)

// requirePixels checks an input's rank, and that int32 can index it.
func requirePixels(g *Graph, name string, v Value, rank int) {
	g.Require(v.hasRank(rank), fmt.Sprintf("%s must have rank %d, but has shape %%v", name, rank), v.shape64())
	g.Require(v.size64().op("LessEqual", math.MaxInt32),
		name+" must have at most 2147483647 elements, but has shape %v", v.shape64())
}

// pixelDims returns the int32 dimensions of such an input, or zeros if it is empty.
func pixelDims(g *Graph, v Value, rank int) []Value {
	return g.Outputs("Unpack", v.shape64().Mul(presence(v)).Cast(Int32), With("num", rank))
}
