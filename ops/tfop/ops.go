// Code generated from package ops. DO NOT EDIT.

package tfop

import (
	tf "github.com/wamuir/graft/tensorflow"
	"github.com/wamuir/graft/tensorflow/op"
)

// GatherTree follows each beam of a beam search back through its parents, and
// returns the full sequences.
func GatherTree(scope *op.Scope, stepIDs, parentIDs, maxSequenceLengths, endToken tf.Output) (beams tf.Output) {
	node := add(scope, "Addons>GatherTree", attrs{}, stepIDs, parentIDs, maxSequenceLengths, endToken)
	return output(node, 0)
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
	return output(node, 0)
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
	return output(node, 0)
}

// Mish computes x·tanh(softplus(x)).
func Mish(scope *op.Scope, features tf.Output) (activations tf.Output) {
	node := add(scope, "Addons>Mish", attrs{}, features)
	return output(node, 0)
}

// MishGrad multiplies gradients by the derivative of Mish at features.
func MishGrad(scope *op.Scope, gradients, features tf.Output) (backprops tf.Output) {
	node := add(scope, "Addons>MishGrad", attrs{}, gradients, features)
	return output(node, 0)
}
