// Code generated from package ops. DO NOT EDIT.

package tfop

import (
	tf "github.com/wamuir/graft/tensorflow"
	"github.com/wamuir/graft/tensorflow/op"
)

// AdjustHsvInYiq rotates the hue of RGB images by an angle in radians, and
// scales their saturation and value.
func AdjustHsvInYiq(scope *op.Scope, images, deltaH, scaleS, scaleV tf.Output) (output tf.Output) {
	node := add(scope, "Addons>AdjustHsvInYiq", attrs{}, images, deltaH, scaleS, scaleV)
	return outputOf(node, 0)
}

// CorrelationCostAttr is an optional attribute of CorrelationCost.
type CorrelationCostAttr func(attrs)

// CorrelationCostDataFormat sets data_format. The default is "NHWC".
func CorrelationCostDataFormat(value string) CorrelationCostAttr {
	return func(a attrs) { a["data_format"] = value }
}

// CorrelationCost compares each patch of one image with displaced patches of
// another. Its output is always NCHW.
func CorrelationCost(scope *op.Scope, inputA, inputB tf.Output, kernelSize int64, maxDisplacement int64, stride1 int64, stride2 int64, pad int64, optional ...CorrelationCostAttr) (output tf.Output) {
	node := add(scope, "Addons>CorrelationCost", with(attrs{"kernel_size": kernelSize, "max_displacement": maxDisplacement, "stride_1": stride1, "stride_2": stride2, "pad": pad}, optional), inputA, inputB)
	return outputOf(node, 0)
}

// CorrelationCostGradAttr is an optional attribute of CorrelationCostGrad.
type CorrelationCostGradAttr func(attrs)

// CorrelationCostGradDataFormat sets data_format. The default is "NHWC".
func CorrelationCostGradDataFormat(value string) CorrelationCostGradAttr {
	return func(a attrs) { a["data_format"] = value }
}

// CorrelationCostGrad gives the gradients of CorrelationCost with respect to
// both images.
func CorrelationCostGrad(scope *op.Scope, origInputA, origInputB, topDiff tf.Output, kernelSize int64, maxDisplacement int64, stride1 int64, stride2 int64, pad int64, optional ...CorrelationCostGradAttr) (bottomDiffA, bottomDiffB tf.Output) {
	node := add(scope, "Addons>CorrelationCostGrad", with(attrs{"kernel_size": kernelSize, "max_displacement": maxDisplacement, "stride_1": stride1, "stride_2": stride2, "pad": pad}, optional), origInputA, origInputB, topDiff)
	return outputOf(node, 0), outputOf(node, 1)
}

// EmbeddingBagAttr is an optional attribute of EmbeddingBag.
type EmbeddingBagAttr func(attrs)

// EmbeddingBagCombiner sets combiner. The default is "SUM".
func EmbeddingBagCombiner(value string) EmbeddingBagAttr {
	return func(a attrs) { a["combiner"] = value }
}

// EmbeddingBag gives, for each row of indices, the weighted sum or mean of
// those rows of params.
func EmbeddingBag(scope *op.Scope, indices, params, weights tf.Output, optional ...EmbeddingBagAttr) (output tf.Output) {
	node := add(scope, "Addons>EmbeddingBag", with(attrs{}, optional), indices, params, weights)
	return outputOf(node, 0)
}

// EmbeddingBagGradAttr is an optional attribute of EmbeddingBagGrad.
type EmbeddingBagGradAttr func(attrs)

// EmbeddingBagGradCombiner sets combiner. The default is "SUM".
func EmbeddingBagGradCombiner(value string) EmbeddingBagGradAttr {
	return func(a attrs) { a["combiner"] = value }
}

// EmbeddingBagGrad gives the gradients of EmbeddingBag with respect to params
// and weights.
func EmbeddingBagGrad(scope *op.Scope, indices, params, weights, grads tf.Output, optional ...EmbeddingBagGradAttr) (paramsGrads, weightsGrads tf.Output) {
	node := add(scope, "Addons>EmbeddingBagGrad", with(attrs{}, optional), indices, params, weights, grads)
	return outputOf(node, 0), outputOf(node, 1)
}

// EuclideanDistanceTransform gives each pixel of NHWC images its distance to
// the nearest zero in the same image and channel.
func EuclideanDistanceTransform(scope *op.Scope, images tf.Output, dtype tf.DataType) (transformedImages tf.Output) {
	node := add(scope, "Addons>EuclideanDistanceTransform", attrs{"dtype": dtype}, images)
	return outputOf(node, 0)
}

// GatherTree follows each beam of a beam search back through its parents, and
// returns the full sequences.
func GatherTree(scope *op.Scope, stepIDs, parentIDs, maxSequenceLengths, endToken tf.Output) (beams tf.Output) {
	node := add(scope, "Addons>GatherTree", attrs{}, stepIDs, parentIDs, maxSequenceLengths, endToken)
	return outputOf(node, 0)
}

// GeluAttr is an optional attribute of Gelu.
type GeluAttr func(attrs)

// GeluApproximate sets approximate. The default is true.
func GeluApproximate(value bool) GeluAttr {
	return func(a attrs) { a["approximate"] = value }
}

// Gelu computes x·Φ(x), with Φ the normal distribution function or its tanh
// approximation.
func Gelu(scope *op.Scope, features tf.Output, optional ...GeluAttr) (activations tf.Output) {
	node := add(scope, "Addons>Gelu", with(attrs{}, optional), features)
	return outputOf(node, 0)
}

// GeluGradAttr is an optional attribute of GeluGrad.
type GeluGradAttr func(attrs)

// GeluGradApproximate sets approximate. The default is true.
func GeluGradApproximate(value bool) GeluGradAttr {
	return func(a attrs) { a["approximate"] = value }
}

// GeluGrad multiplies gradients by the derivative of Gelu at features.
func GeluGrad(scope *op.Scope, gradients, features tf.Output, optional ...GeluGradAttr) (backprops tf.Output) {
	node := add(scope, "Addons>GeluGrad", with(attrs{}, optional), gradients, features)
	return outputOf(node, 0)
}

// HardshrinkAttr is an optional attribute of Hardshrink.
type HardshrinkAttr func(attrs)

// HardshrinkLower sets lower. The default is -0.5.
func HardshrinkLower(value float32) HardshrinkAttr {
	return func(a attrs) { a["lower"] = value }
}

// HardshrinkUpper sets upper. The default is 0.5.
func HardshrinkUpper(value float32) HardshrinkAttr {
	return func(a attrs) { a["upper"] = value }
}

// Hardshrink keeps the values below lower or above upper, and gives 0 for the
// rest.
func Hardshrink(scope *op.Scope, features tf.Output, optional ...HardshrinkAttr) (activations tf.Output) {
	node := add(scope, "Addons>Hardshrink", with(attrs{}, optional), features)
	return outputOf(node, 0)
}

// HardshrinkGradAttr is an optional attribute of HardshrinkGrad.
type HardshrinkGradAttr func(attrs)

// HardshrinkGradLower sets lower. The default is -0.5.
func HardshrinkGradLower(value float32) HardshrinkGradAttr {
	return func(a attrs) { a["lower"] = value }
}

// HardshrinkGradUpper sets upper. The default is 0.5.
func HardshrinkGradUpper(value float32) HardshrinkGradAttr {
	return func(a attrs) { a["upper"] = value }
}

// HardshrinkGrad multiplies gradients by the derivative of Hardshrink at
// features.
func HardshrinkGrad(scope *op.Scope, gradients, features tf.Output, optional ...HardshrinkGradAttr) (backprops tf.Output) {
	node := add(scope, "Addons>HardshrinkGrad", with(attrs{}, optional), gradients, features)
	return outputOf(node, 0)
}

// ImageConnectedComponents labels the regions of equal, non-zero, 4-connected
// pixels in NHW images. A region's id is 1 + the flat index of its first pixel,
// and the background's is 0.
func ImageConnectedComponents(scope *op.Scope, image tf.Output) (components tf.Output) {
	node := add(scope, "Addons>ImageConnectedComponents", attrs{}, image)
	return outputOf(node, 0)
}

// ImageProjectiveTransformV2 resamples NHWC images through projective
// transforms, with the interpolation NEAREST or BILINEAR.
func ImageProjectiveTransformV2(scope *op.Scope, images, transforms, outputShape tf.Output, interpolation string) (transformedImages tf.Output) {
	node := add(scope, "Addons>ImageProjectiveTransformV2", attrs{"interpolation": interpolation}, images, transforms, outputShape)
	return outputOf(node, 0)
}

// Lisht computes x·tanh(x).
func Lisht(scope *op.Scope, features tf.Output) (activations tf.Output) {
	node := add(scope, "Addons>Lisht", attrs{}, features)
	return outputOf(node, 0)
}

// LishtGrad multiplies gradients by the derivative of Lisht at features.
func LishtGrad(scope *op.Scope, gradients, features tf.Output) (backprops tf.Output) {
	node := add(scope, "Addons>LishtGrad", attrs{}, gradients, features)
	return outputOf(node, 0)
}

// Mish computes x·tanh(softplus(x)).
func Mish(scope *op.Scope, features tf.Output) (activations tf.Output) {
	node := add(scope, "Addons>Mish", attrs{}, features)
	return outputOf(node, 0)
}

// MishGrad multiplies gradients by the derivative of Mish at features.
func MishGrad(scope *op.Scope, gradients, features tf.Output) (backprops tf.Output) {
	node := add(scope, "Addons>MishGrad", attrs{}, gradients, features)
	return outputOf(node, 0)
}

// ParseTime parses strings by a format such as "%Y-%m-%d %H:%M:%S", and returns
// Unix times in the unit SECOND, MILLISECOND, MICROSECOND or NANOSECOND.
func ParseTime(scope *op.Scope, timeString tf.Output, timeFormat string, outputUnit string) (timeInt64 tf.Output) {
	node := add(scope, "Addons>ParseTime", attrs{"time_format": timeFormat, "output_unit": outputUnit}, timeString)
	return outputOf(node, 0)
}

// Resampler samples images bilinearly at the (x, y) points of warp, with zeros
// outside them.
func Resampler(scope *op.Scope, data, warp tf.Output) (output tf.Output) {
	node := add(scope, "Addons>Resampler", attrs{}, data, warp)
	return outputOf(node, 0)
}

// ResamplerGrad gives the gradients of Resampler with respect to data and warp.
func ResamplerGrad(scope *op.Scope, data, warp, gradOutput tf.Output) (gradData, gradWarp tf.Output) {
	node := add(scope, "Addons>ResamplerGrad", attrs{}, data, warp, gradOutput)
	return outputOf(node, 0), outputOf(node, 1)
}

// SkipGramGenerateCandidatesAttr is an optional attribute of SkipGramGenerateCandidates.
type SkipGramGenerateCandidatesAttr func(attrs)

// SkipGramGenerateCandidatesSeed sets seed. The default is 0.
func SkipGramGenerateCandidatesSeed(value int64) SkipGramGenerateCandidatesAttr {
	return func(a attrs) { a["seed"] = value }
}

// SkipGramGenerateCandidatesSeed2 sets seed2. The default is 0.
func SkipGramGenerateCandidatesSeed2(value int64) SkipGramGenerateCandidatesAttr {
	return func(a attrs) { a["seed2"] = value }
}

// SkipGramGenerateCandidates pairs each token with its neighbours in a window
// of random size.
func SkipGramGenerateCandidates(scope *op.Scope, inputTensor, minSkips, maxSkips, start, limit, emitSelfAsTarget tf.Output, optional ...SkipGramGenerateCandidatesAttr) (tokens, labels tf.Output) {
	node := add(scope, "Addons>SkipGramGenerateCandidates", with(attrs{}, optional), inputTensor, minSkips, maxSkips, start, limit, emitSelfAsTarget)
	return outputOf(node, 0), outputOf(node, 1)
}

// SoftshrinkAttr is an optional attribute of Softshrink.
type SoftshrinkAttr func(attrs)

// SoftshrinkLower sets lower. The default is -0.5.
func SoftshrinkLower(value float32) SoftshrinkAttr {
	return func(a attrs) { a["lower"] = value }
}

// SoftshrinkUpper sets upper. The default is 0.5.
func SoftshrinkUpper(value float32) SoftshrinkAttr {
	return func(a attrs) { a["upper"] = value }
}

// Softshrink gives x−lower below lower, x−upper above upper, and 0 between
// them.
func Softshrink(scope *op.Scope, features tf.Output, optional ...SoftshrinkAttr) (activations tf.Output) {
	node := add(scope, "Addons>Softshrink", with(attrs{}, optional), features)
	return outputOf(node, 0)
}

// SoftshrinkGradAttr is an optional attribute of SoftshrinkGrad.
type SoftshrinkGradAttr func(attrs)

// SoftshrinkGradLower sets lower. The default is -0.5.
func SoftshrinkGradLower(value float32) SoftshrinkGradAttr {
	return func(a attrs) { a["lower"] = value }
}

// SoftshrinkGradUpper sets upper. The default is 0.5.
func SoftshrinkGradUpper(value float32) SoftshrinkGradAttr {
	return func(a attrs) { a["upper"] = value }
}

// SoftshrinkGrad multiplies gradients by the derivative of Softshrink at
// features.
func SoftshrinkGrad(scope *op.Scope, gradients, features tf.Output, optional ...SoftshrinkGradAttr) (backprops tf.Output) {
	node := add(scope, "Addons>SoftshrinkGrad", with(attrs{}, optional), gradients, features)
	return outputOf(node, 0)
}

// Tanhshrink computes x − tanh(x).
func Tanhshrink(scope *op.Scope, features tf.Output) (activations tf.Output) {
	node := add(scope, "Addons>Tanhshrink", attrs{}, features)
	return outputOf(node, 0)
}

// TanhshrinkGrad multiplies gradients by the derivative of Tanhshrink at
// features.
func TanhshrinkGrad(scope *op.Scope, gradients, features tf.Output) (backprops tf.Output) {
	node := add(scope, "Addons>TanhshrinkGrad", attrs{}, gradients, features)
	return outputOf(node, 0)
}
