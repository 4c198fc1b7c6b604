package ydf

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"math"
	"slices"
	"testing/fstest"

	"google.golang.org/protobuf/encoding/protowire"
)

// message encodes pairs of a field's number and its value. A []byte is a message.
func message(pairs ...any) []byte {
	encoded := []byte{}
	for pair := range slices.Chunk(pairs, 2) {
		tag := func(kind protowire.Type) []byte {
			return protowire.AppendTag(encoded, protowire.Number(pair[0].(int)), kind)
		}
		switch value := pair[1].(type) {
		case int:
			encoded = protowire.AppendVarint(tag(protowire.VarintType), uint64(value))
		case float32:
			encoded = protowire.AppendFixed32(tag(protowire.Fixed32Type), math.Float32bits(value))
		case float64:
			encoded = protowire.AppendFixed64(tag(protowire.Fixed64Type), math.Float64bits(value))
		case string:
			encoded = protowire.AppendString(tag(protowire.BytesType), value)
		case []byte:
			encoded = protowire.AppendBytes(tag(protowire.BytesType), value)
		}
	}
	return encoded
}

// The columns of the sample.
const (
	number = iota
	colour
	words
	flag
	bins
	label
)

// sample is a forest's files. To override a field, append it to the message: the last value wins.
type sample struct {
	header, spec, learner []byte
	nodes                 [][]byte
}

func splitOn(column, kind int, test []byte) []byte {
	return message(3, message(2, column, 3, message(kind, test)))
}

func leaf(value float32) []byte { return message(2, message(1, value)) }

// boosted has one tree, with a split of each kind.
func boosted() *sample {
	column := func(kind int, name string, more ...any) []byte {
		return message(append([]any{1, kind, 2, name}, more...)...)
	}
	class := func(name string, index int) []byte { return message(1, name, 2, message(1, index)) }
	s := &sample{
		header: message(1, "GRADIENT_BOOSTED_TREES", 2, classification, 3, label, 5, number, 5, colour, 5, words, 5, flag, 5, bins),
		spec: message(
			1, column(numerical, "number", 5, message(1, 0.25)), 1, column(categorical, "colour", 6, message(2, 4)), 1, column(set, "words", 6, message(2, 9)),
			1, column(boolean, "flag", 9, message(2, 1)), 1, column(discretized, "bins", 8, message(1, float32(1), 1, float32(2))),
			1, column(categorical, "label", 6, message(2, 3, 7, class("no", 1), 7, class("yes", 2)))),
		learner: message(1, 1, 2, 1, 3, 1, 4, float32(0.5), 7, "BLOB_SEQUENCE"),
		nodes: [][]byte{
			splitOn(number, isHigher, message(1, float32(1))), splitOn(colour, inList, message(1, 1, 1, 3)), splitOn(words, inBitmap, message(1, "\x82\x01")),
			splitOn(flag, isTrue, nil), splitOn(bins, inHigherBin, message(1, 2)), splitOn(colour, isMissing, nil),
			splitOn(number, isOblique, message(1, number, 2, float32(2), 3, float32(1))),
		},
	}
	for i := range 8 {
		s.nodes = append(s.nodes, leaf(float32(i)))
	}
	return s
}

// voting has one tree of one split.
func voting() *sample {
	s := boosted()
	s.header = append(s.header, message(1, "RANDOM_FOREST")...)
	s.learner = message(1, 1, 2, 1, 7, "BLOB_SEQUENCE")
	s.nodes = [][]byte{s.nodes[0], message(1, message(1, 1)), message(1, message(1, 2))}
	return s
}

func shardOf(compressed bool, nodes ...[]byte) []byte {
	var records []byte
	for _, node := range nodes {
		records = append(binary.LittleEndian.AppendUint32(records, uint32(len(node))), node...)
	}
	if !compressed {
		return append([]byte("BS\x00\x00\x00\x00\x00\x00"), records...)
	}
	file := bytes.NewBufferString("BS\x01\x00\x01\x00\x00\x00")
	w := gzip.NewWriter(file)
	_, _ = w.Write(records) // a buffer takes it all
	_ = w.Close()
	return file.Bytes()
}

const onlyShard = "nodes-00000-of-00001"

func assetsOf(header, spec, learner, shard []byte) fstest.MapFS {
	return fstest.MapFS{headerFile: {Data: header}, specFile: {Data: spec}, boostedFile: {Data: learner}, randomFile: {Data: learner}, onlyShard: {Data: shard}}
}

func (s *sample) assets() fstest.MapFS {
	return assetsOf(s.header, s.spec, s.learner, shardOf(false, s.nodes...))
}
