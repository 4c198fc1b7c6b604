package addons_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func components(image tensor.Tensor) call {
	return call{op: "ImageConnectedComponents", inputs: []tensor.Tensor{image}}
}

// floodFill labels an image of colours, where 0 is the background and NaN joins nothing.
func floodFill(shape []int64, colours []float64) tensor.Tensor {
	height, width := int(shape[1]), int(shape[2])
	ids := make([]int, len(colours))
	for first, colour := range colours {
		if colour == 0 || ids[first] != 0 {
			continue
		}
		ids[first] = first + 1
		for queue := []int{first}; len(queue) > 0; queue = queue[1:] {
			y, x := queue[0]/width%height, queue[0]%width
			for _, step := range [][2]int{{0, 1}, {1, 0}, {0, -1}, {-1, 0}} {
				next, y, x := queue[0]+step[0]*width+step[1], y+step[0], x+step[1]
				if y >= 0 && y < height && x >= 0 && x < width && colours[next] == colour && ids[next] == 0 {
					ids[next], queue = first+1, append(queue, next)
				}
			}
		}
	}
	return of(i64, shape, ids...)
}

// paint turns colours into pixels that differ as little as the type allows.
func paint(dtype tfpb.DataType, shape []int64, colours []float64) tensor.Tensor {
	switch tensor.KindOf(dtype) {
	case tensor.Float, tensor.Bool:
		return of(dtype, shape, colours...)
	case tensor.String:
		image := tensor.Tensor{Type: dtype, Shape: shape}
		for _, colour := range colours {
			image.Strings = append(image.Strings, []string{"", "\x00", strings.Repeat("long", 9) + "a", strings.Repeat("long", 9) + "b"}[int(colour)])
		}
		return image
	default:
		return fill(dtype, shape, func(i int) int64 { return int64(colours[i]) << (8*tensor.SizeOf(dtype) - 2) })
	}
}

func TestComponentsMatchAFloodFill(t *testing.T) {
	for _, dtype := range catalog.Lookup("Addons>ImageConnectedComponents").Types["dtype"] {
		t.Run(tensor.TypeName(dtype), rapid.MakeCheck(func(t *rapid.T) {
			random := drawRandom(t)
			shape := []int64{random.Int64N(4), random.Int64N(12), random.Int64N(pick[int64](random, 4, 20, 200))}
			palette := pick(random, []float64{0, 1, 1}, []float64{0, 1, 2, 3}, []float64{2, 3})
			if tensor.KindOf(dtype) == tensor.Bool {
				palette = []float64{0, 1, 1}
			} else if tensor.KindOf(dtype) == tensor.Float && random.IntN(3) == 0 {
				palette = []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(1), -1}
			}
			colours, changes := make([]float64, shape[0]*shape[1]*shape[2]), pick(random, 1, 0.3, 0.01)
			for i := range colours {
				colours[i] = pick(random, palette...)
				if i > 0 && random.Float64() > changes {
					colours[i] = colours[i-1]
				}
			}
			components(paint(dtype, shape, colours)).gives(t, tolerance{}, floodFill(shape, colours))
		}))
	}
}

// spiral draws one path, a pixel wide, that winds in from the corner.
func spiral(side int) []float64 {
	colours := make([]float64, side*side)
	at, steps := -1, []int{1, side, -1, -side}
	for turn := 0; ; turn++ {
		length := side - max(turn-1, 0)/2*2 - min(turn, 1)
		if length <= 0 {
			return colours
		}
		for range length {
			at += steps[turn%4]
			colours[at] = 1
		}
	}
}

// A label that spread one pixel a round would take hours on the spiral.
func TestComponentsOfLargeImages(t *testing.T) {
	const side = 601
	colours, random := spiral(side), rand.New(rand.NewPCG(1, 2))
	// Noise near the percolation threshold makes the most tangled regions.
	for range side * side {
		colours = append(colours, pick(random, 0.0, 0, 1, 1, 1))
	}
	for _, shape := range [][]int64{{2, side, side}, {1, 2 * side, side}} {
		components(of(u8, shape, colours...)).gives(t, tolerance{}, floodFill(shape, colours))
	}
}

func TestComponentsTakeHugeEmptyTensors(t *testing.T) {
	for _, shape := range [][]int64{{1, huge, 0}, {1, 0, 2e9}, {0, 1e6, 1e6}} {
		components(zeros(f32, shape...)).gives(t, tolerance{}, zeros(i64, shape...))
	}
}

func TestComponentsRefuseOtherRanks(t *testing.T) {
	for _, shape := range [][]int64{{}, {2, 2}, {1, 2, 2, 1}} {
		components(zeros(i32, shape...)).refuses(t, capi.InvalidArgument, "image must have rank 3, but has shape %v", shape)
	}
}

func largeComponents() call { return components(noise(u8, 2, 3, 400, 500)) }

func TestComponentsOnThreadsAndKnownShapes(t *testing.T) {
	largeComponents().agreesOnAnyThreads(t, tolerance{})
	largeComponents().composesWithKnownShapes(t, tolerance{})
}
