package ydf

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/op/forest"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/wire"
)

// The kinds of condition, by the numbers of their fields.
const (
	isMissing = 1 + iota
	isHigher
	isTrue
	inList
	inBitmap
	inHigherBin
	isOblique
)

// split has the fields of all the kinds of condition.
type split struct {
	missingPasses bool
	attribute     int32
	test, bitmap  []byte
	threshold     float32
	bin           int32
	// integers are the categories that pass, or an oblique split's columns.
	integers          []int32
	weights, standIns []float32
	terms             []forest.Term
}

func (s *split) emptied() split {
	return split{integers: s.integers[:0], weights: s.weights[:0], standIns: s.standIns[:0], terms: s.terms[:0]}
}

func (r *reader) addSplit(message []byte) error {
	s := &r.node.split
	var kind protowire.Number
	var test []byte
	err := decode(message, field{1, &s.missingPasses}, field{2, &s.attribute}, field{3, &s.test})
	if err == nil {
		err = wire.EachField(s.test, func(f wire.Field) error {
			kind, test = f.Number, f.Bytes
			return nil
		})
	}
	switch {
	case err != nil:
		return err
	case kind == 0:
		return errors.New("it is a split, but has no condition")
	case kind > isOblique:
		return unknown("its condition is of the kind %d", kind)
	}
	defer r.noteSplit(kind)
	if kind == isOblique {
		return r.addOblique(s, test)
	}
	c, err := r.feature(s.attribute)
	switch {
	case err != nil:
		return err
	case kind == isMissing:
		r.addIsMissing(c)
		return nil
	case kind == isHigher && c.kind == numerical, kind == inHigherBin && c.kind == discretized:
		return r.addHigher(s, c, test)
	case kind == isTrue && c.kind == boolean:
		r.addIsTrue(s, c)
		return nil
	case (kind == inList || kind == inBitmap) && (c.kind == categorical || c.kind == set):
		return r.addAmong(s, c, kind, test)
	}
	return fmt.Errorf("its condition, of the kind %d, does not suit the feature %.100q", kind, c.name)
}

func (r *reader) feature(index int32) (*column, error) {
	c, err := r.of.column(index)
	if err == nil && c.feature < 0 {
		return nil, fmt.Errorf("it looks at the column %.100q, which is no input", c.name)
	}
	return c, err
}

var notANumber = float32(math.NaN())

func (r *reader) addIsMissing(c *column) {
	switch c.kind {
	case numerical, discretized:
		r.AtLeast(c.feature, notANumber, true)
	case boolean:
		r.OfClass(c.feature, forest.Missing)
	case categorical:
		r.Among(c.feature, []int32{forest.NoCategory})
	default:
		r.AnyAmong(c.feature, []int32{forest.NoCategory}, forest.AllItems)
	}
}

func (r *reader) addHigher(s *split, c *column, test []byte) error {
	into := field{1, &s.threshold}
	if c.kind == discretized {
		into = field{1, &s.bin}
	}
	if err := decode(test, into); err != nil {
		return err
	}
	meanPasses := float32(c.mean) >= s.threshold
	if c.kind == discretized {
		if s.bin < 1 || int(s.bin) > len(c.boundaries) {
			return fmt.Errorf("the feature %.100q has no bin %d", c.name, s.bin)
		}
		s.threshold = c.boundaries[s.bin-1]
		meanPasses = c.mean >= float64(s.threshold)
	}
	r.AtLeast(c.feature, s.threshold, r.missingNumberPasses(s.missingPasses, meanPasses))
	return nil
}

func (r *reader) addIsTrue(s *split, c *column) {
	classes := []forest.BooleanClass{forest.FromHalf}
	if !r.assumed.slow {
		classes = append(classes, forest.BelowHalf)
	}
	if r.missingCategoryPasses(s.missingPasses, c.mostlyTrue) {
		classes = append(classes, forest.Missing)
	}
	r.OfClass(c.feature, classes...)
}

func (r *reader) addAmong(s *split, c *column, kind protowire.Number, test []byte) error {
	into := field{1, &s.integers}
	if kind == inBitmap {
		into = field{1, &s.bitmap}
	}
	err := decode(test, into)
	if kind == inBitmap && int64(len(s.bitmap))*8 < int64(c.categories) {
		return fmt.Errorf("it has a bitmap of %d bytes for the %d categories of %.100q", len(s.bitmap), c.categories, c.name)
	}
	for category := int32(0); kind == inBitmap && category < c.categories && err == nil; category++ {
		if s.bitmap[category/8]>>(category%8)&1 != 0 {
			s.integers, err = memory.Append(s.integers, category)
		}
	}
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(s.integers, func(category int32) bool { return category < 0 || category >= c.categories }); i >= 0 {
		return fmt.Errorf("the feature %.100q has no category %d", c.name, s.integers[i])
	}
	if c.kind == categorical {
		s.missingPasses = r.missingCategoryPasses(s.missingPasses, slices.Contains(s.integers, c.commonest))
	}
	if s.missingPasses {
		s.integers = append(s.integers, forest.NoCategory)
	}
	if c.kind == categorical {
		r.Among(c.feature, s.integers)
	} else {
		r.addAnyAmong(s, c, kind)
	}
	return nil
}

func (r *reader) addAnyAmong(s *split, c *column, kind protowire.Number) {
	items, gapPasses := forest.AllItems, s.missingPasses
	// Imitate two quirks of YDF's slow engine. It merges a list with the input set as if the set were sorted.
	// And it looks up a missing item as bit -1 of a bitmap, which reads bit 7 of the first byte.
	if r.assumed.slow && kind == inList {
		items, gapPasses = forest.RisingItems, false
	} else if r.assumed.slow {
		gapPasses = slices.Contains(s.integers, 7)
	}
	if gapPasses {
		s.integers = append(s.integers, forest.Gap)
	}
	r.AnyAmong(c.feature, s.integers, items)
}

func (r *reader) addOblique(s *split, test []byte) error {
	if err := decode(test, field{1, &s.integers}, field{2, &s.weights}, field{3, &s.threshold}, field{4, &s.standIns}); err != nil {
		return err
	}
	if count := len(s.integers); count == 0 || len(s.weights) != count || len(s.standIns) != count && len(s.standIns) != 0 {
		return fmt.Errorf("it weighs %d features with %d weights and %d values for what is missing", count, len(s.weights), len(s.standIns))
	}
	for i, index := range s.integers {
		c, err := r.feature(index)
		if err != nil {
			return err
		}
		if c.kind != numerical {
			return fmt.Errorf("it weighs the feature %.100q, which is not numerical", c.name)
		}
		term := forest.Term{Feature: c.feature, Weight: s.weights[i], StandIn: float32(c.mean)}
		if r.assumed.slow && len(s.standIns) > 0 {
			term.StandIn = s.standIns[i]
		}
		if s.terms, err = memory.Append(s.terms, term); err != nil {
			return err
		}
	}
	ifMissing := forest.StandIn
	switch lacksStandIns := r.assumed.slow && len(s.standIns) == 0; {
	case lacksStandIns && s.missingPasses:
		ifMissing = forest.Pass
	case lacksStandIns, !r.assumed.slow && r.assumed.keepsMissing:
		ifMissing = forest.Fail
	}
	r.Oblique(s.terms, s.threshold, ifMissing)
	return nil
}
