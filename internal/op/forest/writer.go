package forest

import (
	"cmp"
	"math"
	"slices"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// The limits keep category codes and the indices of cells within int32.
const (
	MaxCategories = math.MaxInt32 - codeOffset
	MaxFeatures   = 1 << 23
)

// Outline describes everything about a forest except its trees.
type Outline struct {
	Numerical, Boolean int
	// Categorical and Sets hold the number of categories of each feature, which is at most MaxCategories.
	Categorical, Sets []int32
	// Width is the number of values in a leaf. There is a sum for each bias, and an output for each label.
	Width  int
	Biases []float32
	Link   Link
	Labels []string
}

// Writer makes the tensor of a forest from its nodes, which are added in pre-order: a split, the subtree for rows that
// fail its test, and then the subtree for rows that pass. The methods do not check their arguments. They can fail only
// for lack of memory, and do nothing after that.
type Writer struct {
	Outline
	splits, roots, firstLeaves, values, tests []int32
	leaves, depth                             int32
	// open is a stack of the sides of splits that have no child yet. The next node goes to the top one.
	open []side
	err  error
}

type side struct{ word, depth int32 }

// Trees returns how many trees are complete.
func (w *Writer) Trees() int { return len(w.roots) - min(len(w.open), 1) }

// Err returns the first error.
func (w *Writer) Err() error { return w.err }

// Leaf adds a leaf.
func (w *Writer) Leaf(values ...float32) {
	w.attach(^w.leaves)
	w.leaves++
	push(w, &w.values, floatWords(values)...)
}

// AtLeast adds a split whose test is feature >= threshold, for a numerical feature. No number passes a NaN threshold.
func (w *Writer) AtLeast(feature int, threshold float32, missingPasses bool) {
	if missingPasses {
		feature += w.Numerical
	}
	w.split(keyOf(threshold), feature)
}

// OfClass adds a split that tests whether a boolean feature is in one of the classes.
func (w *Writer) OfClass(feature int, classes ...BooleanClass) {
	bits := int32(0)
	for _, class := range classes {
		bits |= 1 << class
	}
	w.split(int32(len(w.tests)), 2*w.Numerical+feature)
	push(w, &w.tests, bits)
}

// Among adds a split that tests whether a categorical feature is one of the categories.
func (w *Writer) Among(feature int, categories []int32) {
	w.split(int32(len(w.tests)), 2*w.Numerical+w.Boolean+feature)
	w.bitmap(categories, w.Categorical[feature])
}

// AnyAmong adds a split that tests whether a set has any of the categories.
func (w *Writer) AnyAmong(set int, categories []int32, items Items) {
	w.split(int32(len(w.tests)), 2*w.Numerical+w.Boolean+len(w.Categorical)+set)
	push(w, &w.tests, int32(items))
	w.bitmap(categories, w.Sets[set])
}

func (w *Writer) bitmap(categories []int32, of int32) {
	place, words := len(w.tests), int(of+codeOffset)/32+1
	if w.err == nil {
		w.tests, w.err = memory.Grow(w.tests, words)
	}
	if w.err != nil {
		return
	}
	w.tests = append(w.tests, make([]int32, words)...)
	for _, category := range categories {
		code := int(category) + codeOffset
		w.tests[place+code/32] |= 1 << (code % 32)
	}
}

// Term is one part of an oblique split's sum.
type Term struct {
	Feature         int
	Weight, StandIn float32
}

// Oblique adds a split that tests whether a weighted sum of numerical features is at least the threshold.
func (w *Writer) Oblique(terms []Term, threshold float32, ifMissing IfMissing) {
	w.split(int32(len(w.tests)), obliqueColumn)
	push(w, &w.tests, int32(len(terms)), floatWord(threshold), int32(ifMissing))
	for _, term := range terms {
		push(w, &w.tests, int32(term.Feature), floatWord(term.Weight), floatWord(term.StandIn))
	}
}

func (w *Writer) split(test int32, column int) {
	at := int32(len(w.splits))
	depth := w.attach(at/splitWords) + 1
	w.depth = max(w.depth, depth)
	push(w, &w.splits, test, int32(column), 0, 0)
	push(w, &w.open, side{at + 3, depth}, side{at + 2, depth})
}

// attach makes a node the child of the top open side, or else a new root. It returns the number of splits above the
// node.
func (w *Writer) attach(node int32) int32 {
	if len(w.open) == 0 {
		push(w, &w.roots, node)
		push(w, &w.firstLeaves, w.leaves)
		return 0
	}
	parent := w.open[len(w.open)-1]
	w.splits[parent.word], w.open = node, w.open[:len(w.open)-1]
	return parent.depth
}

func push[T any](w *Writer, to *[]T, items ...T) {
	if w.err == nil {
		*to, w.err = memory.Append(*to, items...)
	}
}

// Words returns the forest. Its last tree must be complete.
func (w *Writer) Words() ([]int32, error) {
	var labelEnds, labelBytes []int32
	for _, label := range w.Labels {
		for _, b := range []byte(label) {
			push(w, &labelBytes, int32(b))
		}
		labelEnds = append(labelEnds, int32(len(labelBytes)))
	}
	// Neither section may be empty. The native kernel reads a word of tests even for splits that do not use it, and
	// Substr needs a position to read.
	push(w, &w.tests, 0)
	push(w, &labelBytes, 0)

	header := make([]int32, headerWords)
	sections := [][]int32{
		header, w.splits, w.roots, w.firstLeaves, {w.leaves}, w.Categorical, w.Sets, floatWords(w.Biases), w.values, w.tests, labelEnds, labelBytes,
	}
	size := 0
	for _, section := range sections {
		size += len(section)
	}
	for word, value := range map[int]int{
		wordSize: size, wordNumerical: w.Numerical, wordBoolean: w.Boolean, wordCategorical: len(w.Categorical), wordSets: len(w.Sets),
		wordTrees: len(w.roots), wordSplits: len(w.splits) / splitWords, wordLeaves: int(w.leaves), wordDepth: int(w.depth),
		wordWidth: w.Width, wordSums: len(w.Biases), wordLink: int(w.Link), wordOutputs: len(w.Labels),
		wordTests: len(w.tests), wordLabelBytes: len(labelBytes),
	} {
		header[word] = int32(value)
	}
	words, err := memory.Grow([]int32(nil), size)
	if err := cmp.Or(w.err, err); err != nil {
		return nil, err
	}
	for _, section := range sections {
		words = append(words, section...)
	}
	return slices.Clip(words), nil
}

func floatWord(x float32) int32 { return int32(math.Float32bits(x)) }

func floatWords(values []float32) []int32 { return memory.View[int32](memory.Bytes(values)) }
