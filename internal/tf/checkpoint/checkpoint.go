// Package checkpoint reads and writes TensorFlow's checkpoints, as a stream and without TensorFlow.
//
// A checkpoint, which TensorFlow calls a tensor bundle, is the files that share a prefix:
//
//	PREFIX.index                 a sorted table from each tensor's name to its type, shape, place and checksum
//	PREFIX.data-00000-of-00002   the tensors' bytes, in one or more shards
//
// A tensor is saved whole, or as slices that may lie in different shards. This package calls either
// a piece: one run of bytes under one checksum.
//
// An error about damage gives the file's base name and the cause. The caller adds any remedy.
package checkpoint

import (
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// formatVersion is the only version of the format that TensorFlow has had.
const formatVersion = 1

// Entry describes a whole tensor.
type Entry struct {
	Name  string
	Type  tfpb.DataType
	Shape []int64
}

// piece is a whole tensor, or one slice of it, in a shard.
type piece struct {
	of *Entry
	// slice is the part of the tensor that the piece holds, and count its number of elements.
	slice        Slice
	count        int64
	shard        int32
	offset, size int64
	// checksum is in its stored form: see mask.
	checksum uint32
}

func indexPath(prefix string) string { return prefix + ".index" }

func shardPath(prefix string, shard, shards int32) string {
	return fmt.Sprintf("%s.data-%05d-of-%05d", prefix, shard, shards)
}

// elementSize returns the bytes that an element takes, or 0 if that varies or the type is unknown.
func elementSize(t tfpb.DataType) int64 {
	switch t {
	case tfpb.DataType_DT_QINT32:
		return 4
	case tfpb.DataType_DT_QINT16, tfpb.DataType_DT_QUINT16:
		return 2
	case tfpb.DataType_DT_QINT8, tfpb.DataType_DT_QUINT8,
		tfpb.DataType_DT_FLOAT8_E5M2, tfpb.DataType_DT_FLOAT8_E4M3FN, tfpb.DataType_DT_FLOAT8_E4M3FNUZ,
		tfpb.DataType_DT_FLOAT8_E4M3B11FNUZ, tfpb.DataType_DT_FLOAT8_E5M2FNUZ, tfpb.DataType_DT_FLOAT4_E2M1FN,
		tfpb.DataType_DT_INT4, tfpb.DataType_DT_UINT4, tfpb.DataType_DT_INT2, tfpb.DataType_DT_UINT2:
		return 1 // narrower types are not packed
	default:
		return int64(tensor.SizeOf(t))
	}
}

// castagnoli selects CRC-32C, which package crc32 computes with the processor's own instruction.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func extend(crc uint32, data []byte) uint32 { return crc32.Update(crc, castagnoli, data) }

// mask returns a checksum as it is stored. The format scrambles it, since a CRC is weak on data that contains CRCs.
func mask(crc uint32) uint32 { return bits.RotateLeft32(crc, -15) + 0xa282ead8 }
