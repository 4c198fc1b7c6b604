package graph

import (
	"slices"
	"strings"
)

// The ops whose one result has the shape of their first input, and those that broadcast their inputs to it.
var (
	shapeKeepers = wordSet(`Abs Cast Ceil CheckNumerics ClipByValue Cos Cumprod Cumsum Elu Erf Erfc Exp Floor LeakyRelu Log Log1p
		LogSoftmax LogicalNot MatrixBandPart Neg OnesLike Reciprocal Relu Relu6 ReverseSequence ReverseV2 Round Rsqrt Selu Sigmoid Sign
		Sin Softmax Softplus Softsign Sqrt Square Tanh ZerosLike AddN`)
	broadcasters = wordSet(`Add AddV2 Div DivNoNan FloorDiv FloorMod Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr
		Maximum Minimum Mul Pow RealDiv SelectV2 SquaredDifference Sub`)
	reductions = wordSet("All Any ArgMax ArgMin Max Mean Min Prod Sum")
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// KeepsAxes reports whether the node's first output always has at least the rank of the given input.
func (n *Node) KeepsAxes(input int) bool {
	op := n.Op()
	return broadcasters[op] || input == 0 && (shapeKeepers[op] || op == "BiasAdd" || op == "Identity" || op == "StopGradient" ||
		reductions[op] && n.Attr("keep_dims").GetB())
}

// byOp returns the shape that an output of a node has if the node does not fail.
func (p prover) byOp(n *Node, output int) fact {
	x, y := n.Input(0), n.Input(1)
	switch op := n.Op(); {
	case op == "Split", op == "SplitV", op == "Unpack":
		return p.part(n, output)
	case op == "Switch":
		return p.shape(x)
	case strings.Contains(op, ">"):
		return p.byOurOp(n, output)
	case output != 0:
		return fact{}
	case shapeKeepers[op]:
		return p.shape(x)
	case reductions[op]:
		return p.reduced(x, y, n.Attr("keep_dims").GetB())
	// Without incompatible_shape_error, Equal and NotEqual return a scalar for shapes that do not broadcast.
	case broadcasters[op], (op == "Equal" || op == "NotEqual") && n.flag("incompatible_shape_error", true):
		all := ranked()
		for _, input := range n.inputs {
			all = broadcast(all, p.shape(input))
		}
		return all
	}
	switch n.Op() {
	case "Const":
		return shaped(constantShape(n))
	case "ReadVariableOp":
		f := p.prove(subject{x, true, p.recorded})
		f.like = nil // an assignment may come between two reads
		return f
	case "EnsureShape":
		if shape := sizesOf(n.Attr("shape").GetShape()); shape != nil {
			return ranked(p.last(x, len(shape))...).and(shape)
		}
		return p.shape(x)
	case "Select":
		return p.shape(y)
	case "Rank", "Size":
		return ranked()
	case "Shape":
		if f := p.of(x); f.ranked {
			return ranked(Fixed(int64(len(f.sizes))))
		}
		return ranked(unknown)
	case "Range":
		if p.isNumber(x, 0) && p.isNumber(n.Input(2), 1) && len(p.ints(y)) == 1 && p.ints(y)[0].factor >= 0 {
			return ranked(p.ints(y)...)
		}
		return ranked(unknown)
	case "BiasAdd":
		f := p.atLeast(x, 1)
		if n.text("data_format", "NHWC") == "NHWC" {
			f.sizes[len(f.sizes)-1] = either(f.sizes[len(f.sizes)-1], p.last(y, 1)[0])
		}
		return f
	case "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3":
		return p.atLeast(x, 4)
	case "MatMul":
		return ranked(p.side(x, n.Attr("transpose_a").GetB()), p.side(y, !n.Attr("transpose_b").GetB()))
	case "BatchMatMul", "BatchMatMulV2":
		f := broadcast(p.atLeast(x, 2).without(2), p.atLeast(y, 2).without(2))
		return f.followedBy(p.side(x, n.Attr("adj_x").GetB()), p.side(y, !n.Attr("adj_y").GetB()))
	case "Einsum":
		return p.einsum(n)
	case "Conv2D", "DepthwiseConv2dNative", "AvgPool", "MaxPool":
		return p.windowed(n)
	case "ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor":
		image := p.last(x, 4)
		return ranked(image[0], unknown, unknown, image[3])
	}
	return p.rearranged(n)
}

func (n *Node) flag(name string, byDefault bool) bool {
	return n.Attr(name).GetB() || byDefault && n.Attr(name) == nil
}

func (n *Node) text(name, byDefault string) string {
	if attr := n.Attr(name); attr != nil {
		return string(attr.GetS())
	}
	return byDefault
}

// without returns the shape without its last count axes. f.sizes must have that many.
func (f fact) without(count int) fact {
	return fact{sizes: f.sizes[:len(f.sizes)-count], ranked: f.ranked}
}

func (f fact) followedBy(sizes ...Size) fact {
	return fact{sizes: slices.Concat(f.sizes, sizes), ranked: f.ranked}
}

// joined returns the axes of some shapes, one after another.
func joined(parts ...fact) fact {
	all := ranked()
	for _, part := range parts {
		if all = all.followedBy(part.sizes...); !part.ranked {
			all = fact{sizes: part.sizes}
		}
	}
	return all
}

// axis returns the index of an axis in f.sizes, and whether it is there. A negative axis counts from the end.
func (f fact) axis(axis int64) (int, bool) {
	if axis < 0 {
		axis += int64(len(f.sizes))
	} else if !f.ranked {
		return 0, false
	}
	return int(axis), axis >= 0 && axis < int64(len(f.sizes))
}

// broadcast returns the shape of the result of an elementwise op.
func broadcast(a, b fact) fact {
	if len(a.sizes) < len(b.sizes) || a.ranked && len(a.sizes) == 0 {
		a, b = b, a
	}
	if b.ranked && len(b.sizes) == 0 {
		return a
	}
	sizes := slices.Clone(a.sizes)
	for i := 1; i <= len(sizes); i++ {
		if size := &sizes[len(sizes)-i]; i <= len(b.sizes) {
			*size = stretched(*size, b.sizes[len(b.sizes)-i])
		} else if !b.ranked {
			*size = stretched(*size, unknown)
		}
	}
	return fact{sizes: sizes, ranked: a.ranked && b.ranked}
}

func (p prover) reduced(x, along *Value, keep bool) fact {
	f := p.of(x)
	axes, known := p.numbers(along)
	gone := make([]bool, len(f.sizes))
	for _, axis := range axes {
		if i, found := f.axis(axis); found {
			gone[i] = true
		} else {
			known = false
		}
	}
	switch {
	case !known && keep:
		return fact{sizes: unknowns(len(f.sizes)), ranked: f.ranked}
	case !known:
		return fact{}
	}
	result := fact{ranked: f.ranked}
	for i, size := range f.sizes {
		if !gone[i] {
			result.sizes = append(result.sizes, size)
		} else if keep {
			result.sizes = append(result.sizes, Fixed(1))
		}
	}
	return result
}

// side returns the number of a matrix's rows, or of its columns.
func (p prover) side(matrix *Value, columns bool) Size {
	if columns {
		return p.last(matrix, 2)[1]
	}
	return p.last(matrix, 2)[0]
}

// einsum returns the shape of an Einsum's result. It handles an ellipsis only at the start of a term.
func (p prover) einsum(n *Node) fact {
	operands, result, _ := strings.Cut(n.text("equation", ""), "->")
	batch, sizes := ranked(), map[byte]Size{}
	for i, operand := range strings.Split(operands, ",") {
		labels, hasBatch := strings.CutPrefix(operand, "...")
		if strings.Contains(labels, ".") {
			return fact{}
		}
		if hasBatch {
			batch = broadcast(batch, p.atLeast(n.Input(i), len(labels)).without(len(labels)))
		}
		for axis, size := range p.last(n.Input(i), len(labels)) {
			if before, seen := sizes[labels[axis]]; seen {
				size = either(before, size)
			}
			sizes[labels[axis]] = size
		}
	}
	labels, hasBatch := strings.CutPrefix(result, "...")
	if !hasBatch {
		batch = ranked()
	}
	for _, label := range []byte(labels) {
		size, seen := sizes[label]
		if !seen {
			return fact{}
		}
		batch = batch.followedBy(size)
	}
	return batch
}

// windowed is for convolutions and pooling in two dimensions.
func (p prover) windowed(n *Node) fact {
	image, sizes := p.last(n.Input(0), 4), unknowns(4)
	channels := slices.Index([]string{"", "NCHW", "", "NHWC"}, n.text("data_format", "NHWC"))
	if channels%2 != 1 {
		return fact{}
	}
	strides := n.Attr("strides").GetList().GetI()
	for axis := range min(len(strides), 4) {
		if strides[axis] == 1 && axis != channels && n.text("padding", "") == "SAME" {
			sizes[axis] = image[axis]
		}
	}
	switch window := n.Attr("ksize").GetList().GetI(); {
	case n.Op() == "Conv2D":
		sizes[0], sizes[channels] = image[0], p.last(n.Input(1), 4)[3]
	case n.Op() == "DepthwiseConv2dNative":
		sizes[0], sizes[channels] = image[0], Product(p.last(n.Input(1), 2)...)
	case len(window) == 4 && window[channels] == 1:
		sizes[0], sizes[channels] = image[0], image[channels]
	}
	return ranked(sizes...)
}
