package forest

import "math"

// A forest is a vector of int32 words, in which a float is its bits. cops/src/ops/forest.h reads the same layout.
// It starts with a header:
const (
	// wordSize is that of the whole vector.
	wordSize = iota
	// These count the features of each kind, and the parts of the trees.
	wordNumerical
	wordBoolean
	wordCategorical
	wordSets
	wordTrees
	wordSplits
	wordLeaves
	// wordDepth is the most splits on the way to a leaf.
	wordDepth
	// A leaf has wordWidth values. The trees take turns to add them to the next so many of wordSums sums.
	wordWidth
	wordSums
	wordLink
	// wordOutputs is wordSums, or 2 for a single sum that is the second of two probabilities.
	wordOutputs
	// These are the sizes of two sections.
	wordTests
	wordLabelBytes

	headerWords = 16
)

// Then come these sections:
//
//	splits        [splits, 4]      test, column, the next node if the test fails, and if it passes
//	roots         [trees]          a node, which is the index of a split, or else the complement of a leaf's
//	first leaves  [trees + 1]      a tree's leaves lie together, as do its splits, each after its parent
//	categories    [features]       how many each categorical feature and each set has. A value past them counts as 0, and -1 is missing
//	biases        [sums]
//	values        [leaves, width]
//	tests         [tests]          bitmaps and records
//	label ends    [outputs]
//	label bytes   [label bytes]    one in each word
const splitWords = 4

// Most splits look at one cell of a row, and can be followed with no branch. A row has these columns of cells:
//
//	numerical    keyOf the number, or the lowest key if that is missing. It passes a test that is no higher
//	numerical    the same, with the highest key for what is missing
//	boolean      a code, which is the value's BooleanClass. It passes if it has its bit in the bitmap that the test places
//	categorical  the same, for the category plus codeOffset
//
// A bitmap lies in the section of tests, and has a bit for every code. In any other split, the test places a record there:
//
//   - A column past the cells counts on through the sets. The record is an Items, and a bitmap for the items' codes.
//     It passes if any of them has its bit.
//   - obliqueColumn weighs several numerical features. The record has the number of terms, the threshold, an IfMissing,
//     and for each term the feature, the weight, and what stands in for a missing value.
const (
	obliqueColumn = -1
	obliqueWords  = 3
	termWords     = 3
)

// Two categories that no feature is given as its own.
const (
	// NoCategory is a missing value, or a set whose first item is missing. Such a set has no other item.
	NoCategory = -1
	// Gap is a later item of a set that is missing.
	Gap = -2

	codeOffset = -Gap
)

// BooleanClass is a kind of the floats that a boolean feature may be given as.
type BooleanClass int32

// The classes. The vendor's engines differ on whether BelowHalf is true.
const (
	Missing BooleanClass = iota
	Zero
	BelowHalf
	FromHalf
)

// Items says which of a set's items a split looks at.
type Items int32

// The choices.
const (
	AllItems Items = iota
	// RisingItems leaves out each that is lower than an earlier one.
	RisingItems
)

// IfMissing says what an oblique split makes of a missing value.
type IfMissing int32

// The choices.
const (
	Fail IfMissing = iota
	Pass
	StandIn
)

// Link turns a row's sums into its outputs.
type Link int32

// The links.
const (
	Identity Link = iota
	Sigmoid
	Softmax
	// Exp takes a sum of at most maxExponent either way.
	Exp
	// Share keeps an average of probabilities between 0 and 1.
	Share
)

const maxExponent = 19

// The bits of some floats.
const (
	smallestNormal = 0x00800000
	half           = 0x3f000000
	infinity       = 0x7f800000
)

// keyOf returns an integer that sorts as a number does. Denormals are zero, as in TensorFlow, and NaN is above infinity.
func keyOf(x float32) int32 {
	switch magnitude := int32(math.Float32bits(x) & math.MaxInt32); {
	case magnitude > infinity:
		return infinity + 1
	case magnitude < smallestNormal:
		return 0
	case x < 0:
		return -magnitude
	default:
		return magnitude
	}
}
