package xlamodule

import (
	"bytes"
	"slices"
	"strings"
)

// The sections.
const (
	stringSection        = 0
	dialectSection       = 1
	attributeSection     = 2
	attributeSizeSection = 3
	programSection       = 4
	propertySection      = 8
)

// These limits are far above what any exporter writes. They bound the work that a damaged module can cause.
const (
	maxName       = 256
	maxNames      = 4096
	maxAttributes = 64 // that are searched for one op's symbol
	maxDepth      = 1000
)

// tables holds what the program refers to by index.
type tables struct {
	format                          uint64
	strings, attributes, properties [][]byte
	dialects, opNames               []string
	hasRanges                       bool
}

func readTables(format uint64, section func(id byte) *reader) *tables {
	t := &tables{format: format}
	t.readStrings(section(stringSection))
	t.readOpNames(section(dialectSection))
	t.readAttributes(section(attributeSizeSection), section(attributeSection))
	// A module whose ops have no properties may lack the section.
	if r := section(propertySection); r.more() {
		for range r.times(r.number()) {
			t.properties = append(t.properties, r.take(r.number()).data)
		}
	}
	return t
}

// readStrings reads the table of strings: their sizes, last first, and then the strings, each ending in a NUL.
func (t *tables) readStrings(r *reader) {
	var sizes []uint64
	for range r.times(r.number()) {
		sizes = append(sizes, r.number())
	}
	for _, size := range slices.Backward(sizes) {
		t.strings = append(t.strings, bytes.TrimSuffix(r.take(size).data, []byte{0}))
	}
}

func (t *tables) name(r *reader, index uint64) string {
	text := at(r, t.strings, index)
	return string(text[:min(len(text), maxName)])
}

// readOpNames reads the dialects, and then their ops in groups.
func (t *tables) readOpNames(r *reader) {
	indexSince := func(flaggedSince uint64) (index uint64, flag bool) {
		if t.format < flaggedSince {
			return r.number(), false
		}
		return r.flagged()
	}
	for range r.times(r.number()) {
		name, hasVersion := indexSince(formatWithDialectVersions)
		if hasVersion {
			r.section()
		}
		t.dialects = append(t.dialects, t.name(r, name))
		if len(t.dialects) > maxNames {
			r.fail("it has too many dialects")
		}
	}
	if t.format >= formatWithOptionalPlaces {
		r.number() // the count of all ops
	}
	for r.more() {
		dialect := at(r, t.dialects, r.number())
		for range r.times(r.number()) {
			name, _ := indexSince(formatWithProperties)
			t.opNames = append(t.opNames, dialect+"."+t.name(r, name))
			if len(t.opNames) > maxNames {
				r.fail("it has too many kinds of op")
			}
		}
	}
}

// readAttributes cuts up the attributes by their sizes, which come in groups by dialect. The types that follow are not needed.
func (t *tables) readAttributes(sizes, content *reader) {
	const rangeKind = 22 // among the attributes of the dialect builtin
	count := sizes.number()
	sizes.number() // the count of types
	for sizes.more() && uint64(len(t.attributes)) < count {
		dialect := at(sizes, t.dialects, sizes.number())
		for range sizes.times(sizes.number()) {
			size, isBinary := sizes.flagged()
			attribute := content.take(size)
			t.attributes = append(t.attributes, attribute.data)
			if dialect == "builtin" && isBinary && attribute.number() == rangeKind {
				t.hasRanges = true
			}
		}
	}
}

// terms returns Module.Terms. The table of op names has only those that the program uses.
func (t *tables) terms() []string {
	terms := slices.DeleteFunc(slices.Clone(t.opNames), func(op string) bool { return !strings.HasPrefix(op, "vhlo.") })
	if t.hasRanges {
		terms = append(terms, RangeTerm)
	}
	return slices.Compact(slices.Sorted(slices.Values(terms)))
}

// attribute returns a reader of an attribute, past the number that gives its kind.
func (t *tables) attribute(r *reader, index uint64) *reader {
	content := &reader{data: at(r, t.attributes, index), err: r.err}
	content.number()
	return content
}

// stringAttribute returns the text of an attribute that is a string.
func (t *tables) stringAttribute(r *reader, index uint64) string {
	return t.name(r, t.attribute(r, index).number())
}
