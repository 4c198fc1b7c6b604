package ops

import (
	"fmt"
	"math"
)

// requirePixels checks an input's rank, and that int32 can index it. It returns the
// dimensions, or zeros for an empty tensor, whose own may be too large to count over.
func requirePixels(g *Graph, name string, v Value, rank int) []Value {
	shape, size := v.shape64(), v.size64()
	g.Require(v.hasRank(rank), fmt.Sprintf("%s must have rank %d, but has shape %%v", name, rank), shape)
	g.Require(size.op("LessEqual", math.MaxInt32), name+" must have at most 2147483647 elements, but has shape %v", shape)
	return g.Outputs("Unpack", shape.Mul(presence(v)).Cast(Int32), With("num", rank))
}
