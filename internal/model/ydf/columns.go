package ydf

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/opbridge-go/opbridge/internal/op/forest"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// The types of column that can be features.
const (
	numerical   = 1
	categorical = 4
	set         = 5
	boolean     = 7
	discretized = 9
)

// column describes a column of the training data.
type column struct {
	name []byte
	kind int32
	// feature is the column's index among the inputs of its kind, or -1 if it is not an input.
	feature int

	mean       float64
	boundaries []float32
	// mostlyTrue and commonest are what YDF's fast engines substitute for a missing boolean or category.
	mostlyTrue            bool
	commonest, categories int32
	// dictionary is the message that names the categories, or nil if they are numbers.
	dictionary []byte
}

func readColumns(spec []byte) (columns []column, err error) {
	err = decode(spec, field{1, func(message []byte) error {
		c, err := readColumn(message)
		if err == nil {
			columns, err = memory.Append(columns, c)
		}
		return err
	}})
	return columns, err
}

func readColumn(message []byte) (column, error) {
	c := column{feature: -1}
	var numbers, bins, booleans []byte
	var trues, falses, categories int64
	var areNumbers bool
	err := decode(message, field{1, &c.kind}, field{2, &c.name}, field{5, &numbers}, field{6, &c.dictionary}, field{8, &bins}, field{9, &booleans})
	err = cmp.Or(err,
		decode(numbers, field{1, &c.mean}),
		decode(bins, field{1, &c.boundaries}),
		decode(booleans, field{1, &trues}, field{2, &falses}),
		decode(c.dictionary, field{1, &c.commonest}, field{2, &categories}, field{5, &areNumbers}),
	)
	if areNumbers {
		c.dictionary = nil
	}
	c.mostlyTrue, c.categories = trues >= falses, int32(min(max(categories, 0), forest.MaxCategories))
	return c, err
}

// maxClasses bounds what a few bytes of a file can ask for.
const maxClasses = 1 << 20

// classes returns the names of a label's categories, except category 0, which stands for all that were too rare.
func (c *column) classes() ([]string, error) {
	if c.kind != categorical || c.categories < 2 {
		return nil, fmt.Errorf("its label %q has no classes", c.name)
	}
	if c.categories-1 > maxClasses {
		return nil, unknown("it has more than %d classes", maxClasses)
	}
	names := make([]string, c.categories-1)
	if c.dictionary == nil {
		for i := range names {
			names[i] = strconv.Itoa(i + 1)
		}
	}
	return names, decode(c.dictionary, field{7, func(entry []byte) error {
		var name, value []byte
		var index int64
		err := decode(entry, field{1, &name}, field{2, &value})
		err = cmp.Or(err, decode(value, field{1, &index}))
		if index > 0 && index <= int64(len(names)) {
			names[index-1] = string(name)
		}
		return err
	}})
}
