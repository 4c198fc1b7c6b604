package fuse

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Convolutions replaces the convolutions that have constant weights, and the pools in
// the same bodies. It then merges the neighbouring steps into them.
func Convolutions(r *Run) error {
	if err := replaceCompiledConvolutions(r); err != nil {
		return err
	}
	convolution := rule{Op("Conv2D|DepthwiseConv2dNative", Var("x"), Constant("filters")), func(m *Match) (*New, error) {
		x, filters := m.Get("x"), m.Get("filters")
		return inLayoutOf(m.Root, x, func(images Input) (*New, error) {
			return newConvolution(m.Root, images, channelsOf(x, hasChannelsFirst(m.Root)), filters, filters.ProvedShape())
		})
	}}
	if err := r.fuse(fusion{kind: "convolution", rules: []rule{convolution}}); err != nil {
		return err
	}
	steps := slices.Concat([]rule{takePadding()}, beforeSqueeze(), afterConvolution())
	return r.amongConvolutions(
		[]rule{{Op("MaxPool|AvgPool", Var("x")), buildPool}},
		towardsChannelsLast(),
		[]rule{takeDilation()},
		steps,
		append(steps, takeResidual()), // last, so that both terms of a sum have absorbed their own steps
	)
}

func isConvolution(t Tensor) bool { return t.Op() == fused.Conv || t.Op() == fused.DepthwiseConv }

// amongConvolutions edits the bodies that have a fused convolution. It applies each set
// of rules in turn, until none of the set matches.
func (r *Run) amongConvolutions(sets ...[]rule) error {
	// Each round moves or removes a step, so only a graph with a cycle should reach this limit.
	const maxRounds = 2000
	compiled := r.Graph.Compiled()
	return r.edit(func(open *Body, body *graph.Body) {
		if !slices.ContainsFunc(open.Nodes(), isConvolution) {
			return
		}
		for _, n := range body.Nodes() {
			if (n.Op() == "MaxPool" || n.Op() == "LeakyRelu") && n.Attr("T") == nil {
				n.SetAttr("T", tfpb.TypeAttr(tfpb.DataType_DT_FLOAT)) // the default, which an export leaves out
			}
		}
		for _, rules := range sets {
			for round, changed := 0, true; changed && round < maxRounds && r.Context.Err() == nil; round++ {
				changed = false
				for _, root := range inputsFirst(open, body) {
					for _, rule := range rules {
						changed = rule.pattern.Find(root, func(m *Match) bool { return rule.apply(m, compiled[body]) == nil }) || changed
					}
				}
			}
		}
	})
}

// inputsFirst returns the first output of each node, in topological order.
func inputsFirst(open *Body, body *graph.Body) []Tensor {
	places := make([]int, body.IDs())
	for place, node := range body.InOrder() {
		places[node.ID()] = place
	}
	all := open.Nodes()
	slices.SortFunc(all, func(a, b Tensor) int { return places[a.Value().Node().ID()] - places[b.Value().Node().ID()] })
	return all
}

// channelsOf guesses how many channels some images have, or returns -1.
func channelsOf(x Tensor, channelsFirst bool) int64 {
	if shape := x.RecordedShape(); channelsFirst && len(shape) > 1 {
		return shape[1]
	}
	return x.LastSize()
}

// newConvolution returns a fused node that does to NHWC images what the stock node does. guess
// is the likely number of input channels; a wrong guess makes the node slower but not wrong.
func newConvolution(stock Tensor, images Input, guess int64, filters Input, shape []int64) (*New, error) {
	if len(shape) != 4 || slices.Contains(shape, 0) {
		return nil, errShape
	}
	if filtersColours(stock, shape) {
		return nil, errNarrow
	}
	attrs, err := windowOf(stock)
	if err != nil {
		return nil, err
	}
	dilations := []int64{1, 1}
	if given := listOf(stock, "dilations"); given != nil {
		dilations = overSides(given, 1, 1, hasChannelsFirst(stock))
	}
	if dilations == nil {
		return nil, errWindow
	}
	attrs["dilations"], attrs["activation"] = intList(dilations...), tfpb.StringAttr("none")
	if stock.Op() == "DepthwiseConv2dNative" {
		// With unequal strides or any dilation, the stock op's result depends on whether oneDNN is on, so leave it alone.
		if strides := attrs["strides"].GetList().GetI(); strides[0] != strides[1] || slices.Max(dilations) > 1 {
			return nil, errWindow
		}
		return newNode(fused.DepthwiseConv, attrs, images, filters, scalar(0)), nil
	}

	height, width, depth, channels := shape[0], shape[1], shape[2], shape[3]
	groups := guess / depth
	if groups < 1 || channels%groups != 0 {
		groups = 1
	}
	if depth == 1 && groups > 1 {
		return newNode(fused.DepthwiseConv, attrs, images, withShape(filters, height, width, channels), scalar(0)), nil
	}
	// With under four output channels to a group, gathering the pixels of a wide window or
	// of many groups costs more than fusing saves.
	if taps := height * width; channels/groups < 4 && (taps > 3*3 && depth >= 8 || taps > 1 && groups >= 8) {
		return nil, errNarrow
	}
	attrs["channels"], attrs["residual_first"] = tfpb.IntAttr(channels), tfpb.BoolAttr(false)
	return newNode(fused.Conv, attrs, images, packedFilters(filters, groups, height, width, depth, channels), scalar(0), scalar(0)), nil
}

// filtersColours reports whether a convolution is larger than 1×1 and has at most three channels
// in and out, as an image filter does. The fused op would leave most of its SIMD lanes idle.
func filtersColours(stock Tensor, filters []int64) bool {
	const colours = 3
	channels := max(filters[2], filters[3])
	if stock.Op() == "DepthwiseConv2dNative" {
		channels = filters[2] * filters[3]
	}
	return filters[0]*filters[1] > 1 && channels <= colours
}

// packedFilters lays out filters of [height, width, depth, channels] as Conv takes them.
func packedFilters(filters Input, groups, height, width, depth, channels int64) *New {
	return withShape(packedParts(filters, height*width*depth, groups, channels/groups), groups, -1, height, width, depth, fused.PanelWidth)
}

func buildPool(m *Match) (*New, error) {
	attrs, err := windowOf(m.Root)
	size := overSides(listOf(m.Root, "ksize"), 1, 1, hasChannelsFirst(m.Root))
	// A stock pool ignores its explicit padding, where the fused op would treat it as zeros.
	if err != nil || size == nil || m.Root.Text("padding", "") == "EXPLICIT" {
		return nil, errWindow
	}
	attrs["size"], attrs["reduction"] = intList(size...), tfpb.StringAttr(map[string]string{"MaxPool": "max", "AvgPool": "mean"}[m.Root.Op()])
	return inLayoutOf(m.Root, m.Get("x"), func(images Input) (*New, error) { return newNode(fused.Pool, attrs, images), nil })
}
