package forest

import "math"

// A forest is a vector of int32 words, in which a float is its bits. cops/src/ops/forest.h reads the same layout.
// It starts with a header:
const (
	// wordSize holds the length of the whole vector.
	wordSize = iota
	// These count the features of each kind, and the parts of the trees.
	wordNumerical
	wordBoolean
	wordCategorical
	wordSets
	wordTrees
	wordSplits
	wordLeaves
	// wordDepth holds the most splits on any path from a root to a leaf.
	wordDepth
	// A leaf has wordWidth values, and a row has wordSums sums. Each tree adds its leaf's values to the next wordWidth
	// sums, starting again at the first sum after the last.
	wordWidth
	wordSums
	wordLink
	// wordOutputs equals wordSums, except in a binary classifier: there one sum gives p, and the 2 outputs are 1-p and
	// p.
	wordOutputs
	// These hold the lengths of the sections of tests and of label bytes.
	wordTests
	wordLabelBytes

	headerWords = 16
)

// Then come these sections:
//
//	splits        [splits, 4]      the test, the column, the next node if the test fails, and the next if it passes
//	roots         [trees]          each tree's first node
//	first leaves  [trees + 1]      the index of each tree's first leaf, and then the number of leaves
//	categories    [features]       the number of categories of each categorical feature, and then of each set
//	biases        [sums]           what is added to each sum
//	values        [leaves, width]  each leaf's values
//	tests         [tests]          bitmaps and records, as described below
//	label ends    [outputs]        where each label ends in the label bytes
//	label bytes   [label bytes]    one in each word
//
// A node is the index of a split, or the bitwise complement of the index of a leaf. A tree's leaves are adjacent, and so
// are its splits, each after its parent. A category of -1 is missing, and any other that is out of range counts as 0.
const splitWords = 4

// Each input row is first turned into int32 cells. Most splits test one cell, which their column names, and so can be
// followed with no branch. The columns are in four groups, each with one column for each feature of its kind:
//
//	numerical    keyOf the number, or the lowest key if the number is missing
//	numerical    the same, but with the highest key if the number is missing
//	boolean      a code: the value's BooleanClass
//	categorical  a code: the category plus codeOffset
//
// A key passes if it is at least the split's test. For a code, the test is the offset of a bitmap in the section of
// tests, and the code passes if its bit is set. For the other splits, the test is the offset of a record there:
//
//   - The columns after the cells stand for the sets. The record is an Items, and then a bitmap of codes.
//     The set passes if the bit of any of its items is set.
//   - obliqueColumn tests a weighted sum of numerical features. The record has the number of terms, the threshold, an
//     IfMissing, and for each term the feature, the weight, and what stands in for a missing value.
const (
	obliqueColumn = -1
	obliqueWords  = 3
	termWords     = 3
)

// Two negative categories, which stand for missing values. A feature's real categories count from 0.
const (
	// NoCategory is a missing value, or a set whose first item is missing. Such a set has no other item.
	NoCategory = -1
	// Gap is a missing item of a set, other than its first.
	Gap = -2

	codeOffset = -Gap
)

// BooleanClass is a range of the floats in which a boolean feature is given.
type BooleanClass int32

// The classes. BelowHalf is any number under 0.5 but zero: the vendor's fast engines take it for true, and its slow one
// for false.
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
	// RisingItems ignores each item that is lower than an earlier one, as the vendor's slow engine does.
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
	// Exp first clamps the sum to ±maxExponent.
	Exp
	// Share clamps the sum, an average of probabilities, to [0, 1].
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
