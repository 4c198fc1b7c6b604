package forest_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/forest"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

var nan, inf = float32(math.NaN()), float32(math.Inf(1))

type row struct {
	numbers, booleans []float32
	categories        []int32
	sets              [][]int32
}

// node is a leaf, or a split that has a plain function for its test.
type node struct {
	passes           func(row) bool
	failing, passing *node
	number           int32
	values           []float32
}

// randomForest writes each node as it makes it.
type randomForest struct {
	forest.Writer
	*rand.Rand
	trees  []*node
	leaves int32
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func listOf[T any](count int, item func() T) []T {
	list := make([]T, count)
	for i := range list {
		list[i] = item()
	}
	return list
}

func drawForest(t *rapid.T) *randomForest {
	f := &randomForest{Rand: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
	// The sizes are around those at which a bitmap takes another word, or another vector.
	categories := func() int32 { return oneOf[int32](f.Rand, 1, 5, 29, 30, 31, 250, 520, 1100, 2100) }
	for f.Numerical+f.Boolean+len(f.Categorical)+len(f.Sets) == 0 {
		f.Numerical, f.Boolean = oneOf(f.Rand, 0, 1, 5, 300), f.IntN(3)
		f.Categorical, f.Sets = listOf(f.IntN(4), categories), listOf(oneOf(f.Rand, 0, 0, 1, 2), categories)
	}
	sums := oneOf(f.Rand, 1, 1, 3)
	f.Width, f.Link, f.Biases = oneOf(f.Rand, 1, sums), forest.Link(f.IntN(5)), listOf(sums, f.Float32)
	f.Labels = listOf(oneOf(f.Rand, sums, max(sums, 2)), func() string { return strings.Repeat("\xff\x00é", f.IntN(9)) + oneOf(f.Rand, "", "ab", "abc") })
	depth, trees := oneOf(f.Rand, 1, 4, 6, 11), oneOf(f.Rand, 0, 1, 5, 12)
	if depth <= 4 && f.IntN(4) == 0 {
		trees = 530
	}
	for range trees * sums / f.Width {
		f.leaves = 0
		f.trees = append(f.trees, f.grow(depth))
	}
	return f
}

func (f *randomForest) number() float32 {
	return oneOf(f.Rand, nan, inf, -inf, 0, float32(math.Copysign(0, -1)), 0.5, float32(f.IntN(9)-4)/4, float32(f.NormFloat64()), float32(f.NormFloat64()))
}

func (f *randomForest) grow(depth int) *node {
	if depth == 0 || f.IntN(7) == 0 {
		f.leaves++
		n := &node{number: f.leaves - 1, values: listOf(f.Width, func() float32 { return float32(f.IntN(64)-32) / 16 })}
		f.Leaf(n.values...)
		return n
	}
	n := &node{}
	for n.passes == nil {
		n.passes = oneOf(f.Rand, f.atLeast, f.atLeast, f.ofClass, f.among, f.anyAmong, f.oblique)()
	}
	n.failing = f.grow(depth - 1)
	n.passing = f.grow(depth - 1)
	return n
}

func isMissing(x float32) bool { return math.IsNaN(float64(x)) }

func (f *randomForest) atLeast() func(row) bool {
	if f.Numerical == 0 {
		return nil
	}
	feature, threshold, missingPasses := f.IntN(f.Numerical), f.number(), f.IntN(2) == 0
	f.AtLeast(feature, threshold, missingPasses)
	return func(r row) bool {
		return r.numbers[feature] >= threshold || missingPasses && isMissing(r.numbers[feature])
	}
}

func (f *randomForest) ofClass() func(row) bool {
	if f.Boolean == 0 {
		return nil
	}
	feature, classes := f.IntN(f.Boolean), listOf(2, func() forest.BooleanClass { return forest.BooleanClass(f.IntN(4)) })
	f.OfClass(feature, classes...)
	return func(r row) bool {
		x := r.booleans[feature]
		is := map[forest.BooleanClass]bool{forest.Missing: isMissing(x), forest.Zero: x == 0, forest.BelowHalf: x != 0 && x < 0.5, forest.FromHalf: x >= 0.5}
		return is[classes[0]] || is[classes[1]]
	}
}

// someOf returns about half of the categories from one up.
func (f *randomForest) someOf(from, categories int32) (some []int32) {
	for category := from; category < categories; category++ {
		if f.IntN(2) == 0 {
			some = append(some, category)
		}
	}
	return some
}

func known(value, categories int32) int32 {
	if value < forest.NoCategory || value >= categories {
		return 0
	}
	return value
}

func (f *randomForest) among() func(row) bool {
	if len(f.Categorical) == 0 {
		return nil
	}
	feature := f.IntN(len(f.Categorical))
	listed := f.someOf(forest.NoCategory, f.Categorical[feature])
	f.Among(feature, listed)
	return func(r row) bool { return slices.Contains(listed, known(r.categories[feature], f.Categorical[feature])) }
}

func (f *randomForest) anyAmong() func(row) bool {
	if len(f.Sets) == 0 {
		return nil
	}
	set, items := f.IntN(len(f.Sets)), oneOf(f.Rand, forest.AllItems, forest.RisingItems)
	listed := f.someOf(forest.Gap, f.Sets[set])
	f.AnyAmong(set, listed, items)
	return func(r row) bool {
		var earlier []int32
		for i, value := range r.sets[set] {
			item := known(value, f.Sets[set])
			if item == forest.NoCategory && i == 0 {
				return slices.Contains(listed, item)
			} else if item == forest.NoCategory {
				item = forest.Gap
			}
			if earlier = append(earlier, item); slices.Contains(listed, item) && (items == forest.AllItems || item == slices.Max(earlier)) {
				return true
			}
		}
		return false
	}
}

func (f *randomForest) oblique() func(row) bool {
	if f.Numerical == 0 {
		return nil
	}
	terms := listOf(1+f.IntN(3), func() forest.Term {
		return forest.Term{Feature: f.IntN(f.Numerical), Weight: oneOf(f.Rand, 1, -1, f.Float32()), StandIn: f.Float32()}
	})
	threshold, ifMissing := f.number(), forest.IfMissing(f.IntN(3))
	f.Oblique(terms, threshold, ifMissing)
	return func(r row) bool {
		sum := float32(0)
		for _, term := range terms {
			x := r.numbers[term.Feature]
			if isMissing(x) && ifMissing != forest.StandIn {
				return ifMissing == forest.Pass
			} else if isMissing(x) {
				x = term.StandIn
			}
			sum += float32(x * term.Weight) // the conversion keeps it from being fused
		}
		return sum >= threshold
	}
}

func (f *randomForest) row() row {
	r := row{numbers: listOf(f.Numerical, f.number), booleans: listOf(f.Boolean, f.number)}
	category := func(of int32) int32 {
		return oneOf(f.Rand, -1, -2, of, math.MaxInt32, of-1, f.Int32N(of), f.Int32N(of), f.Int32N(of))
	}
	for _, of := range f.Categorical {
		r.categories = append(r.categories, category(of))
	}
	for _, of := range f.Sets {
		r.sets = append(r.sets, listOf(f.IntN(5), func() int32 { return category(of) }))
	}
	return r
}

// inputs are as the vendor's Python gives them, with no rows for a kind of feature that the forest lacks.
func (f *randomForest) inputs(t rapid.TB, rows []row) []tensor.Tensor {
	var all row
	var items []int32
	itemSplits, setSplits := []int64{0}, []int64{0}
	for _, r := range rows {
		all.numbers, all.booleans, all.categories = append(all.numbers, r.numbers...), append(all.booleans, r.booleans...), append(all.categories, r.categories...)
		for _, set := range r.sets {
			items = append(items, set...)
			itemSplits = append(itemSplits, int64(len(items)))
		}
		if len(f.Sets) > 0 {
			setSplits = append(setSplits, int64(len(itemSplits)-1))
		}
	}
	shape := func(width int) []int { return []int{len(rows) * min(width, 1), width} }
	words, err := f.Words()
	require.NoError(t, err)
	return []tensor.Tensor{
		tensorOf(float32s, all.numbers, shape(f.Numerical)...), tensorOf(float32s, all.booleans, shape(f.Boolean)...),
		tensorOf(int32s, all.categories, shape(len(f.Categorical))...),
		tensorOf(int32s, items), tensorOf(int64s, itemSplits), tensorOf(int64s, setSplits), tensorOf(int32s, words),
	}
}

// answer returns a row's predictions and leaves.
func (f *randomForest) answer(r row) (y []float64, leaves []int32) {
	for _, bias := range f.Biases {
		y = append(y, float64(bias))
	}
	for i, n := range f.trees {
		for n.passes != nil {
			n = map[bool]*node{false: n.failing, true: n.passing}[n.passes(r)]
		}
		leaves = append(leaves, n.number)
		for j, value := range n.values {
			y[(i*f.Width+j)%len(y)] += float64(value)
		}
	}
	largest, total := slices.Max(y), 0.0
	for _, x := range y {
		total += math.Exp(x - largest)
	}
	for i, x := range y {
		y[i] = []float64{
			forest.Identity: x, forest.Sigmoid: 1 / (1 + math.Exp(-x)), forest.Softmax: math.Exp(x-largest) / total,
			forest.Exp: math.Exp(min(max(x, -19), 19)), forest.Share: min(max(x, 0), 1),
		}[f.Link]
	}
	if len(f.Labels) > len(y) {
		y = []float64{1 - y[0], y[0]}
	}
	return y, leaves
}
