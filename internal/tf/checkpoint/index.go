package checkpoint

import (
	"io"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// index is what PREFIX.index says.
type index struct {
	shards    int32
	bigEndian bool
	// tensors is sorted by name.
	tensors []*saved
}

// saved is a tensor, and the pieces that hold it.
type saved struct {
	Entry
	pieces []*piece
}

// records holds the index's entries by key: a tensor's name, or a [sliceKey].
type records map[string]*tfpb.BundleEntryProto

func readIndex(file io.ReaderAt, size int64) (*index, error) {
	var header *tfpb.BundleHeaderProto
	all := records{}
	err := readTable(file, size, func(r row) error {
		var value proto.Message
		if r.key == "" {
			header = &tfpb.BundleHeaderProto{}
			value = header
		} else {
			all[r.key] = &tfpb.BundleEntryProto{}
			value = all[r.key]
		}
		if proto.Unmarshal(r.value, value) != nil {
			return invalid("its entry for %q is malformed", r.key)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := checkHeader(header); err != nil {
		return nil, err
	}
	x := &index{shards: header.GetNumShards(), bigEndian: header.GetEndianness() == tfpb.BundleHeaderProto_BIG}
	// A slice's key starts with a zero byte, so going backwards meets each tensor before its slices.
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(all))) {
		if all[key] != nil {
			t, err := all.take(key)
			if err != nil {
				return nil, err
			}
			x.tensors = append(x.tensors, t)
		}
	}
	slices.Reverse(x.tensors)
	return x, nil
}

func checkHeader(header *tfpb.BundleHeaderProto) error {
	version := header.GetVersion()
	switch {
	case header == nil:
		return invalid("it has no header")
	case version.GetProducer() < 0 || version.GetMinConsumer() > formatVersion || slices.Contains(version.GetBadConsumers(), formatVersion):
		return invalid("it is in version %d of the format, which a reader of version %d may not read", version.GetProducer(), formatVersion)
	}
	return nil
}

// take returns a tensor, and removes the records of its slices.
func (all records) take(name string) (*saved, error) {
	record := all[name]
	shape, ok := shapeOf(record)
	if !ok {
		return nil, invalid("tensor %q has an impossible shape", name)
	}
	t := &saved{Entry: Entry{Name: name, Type: record.GetDtype(), Shape: shape}}
	if len(record.GetSlices()) == 0 {
		return t, t.addPiece(whole(shape), record)
	}
	for _, listed := range record.GetSlices() {
		slice, ok := sliceOf(listed, shape)
		if !ok {
			return nil, invalid("a slice of tensor %q lies outside its shape %v", name, shape)
		}
		key := sliceKey(name, listed)
		part := all[key]
		if partShape, ok := shapeOf(part); part == nil || !ok || part.GetDtype() != t.Type || !slices.Equal(partShape, slice.shape()) {
			return nil, invalid("it lists a slice of tensor %q that it does not hold", name)
		}
		if err := t.addPiece(slice, part); err != nil {
			return nil, err
		}
		delete(all, key)
	}
	return t, nil
}

func shapeOf(record *tfpb.BundleEntryProto) (shape []int64, ok bool) {
	shape = make([]int64, len(record.GetShape().GetDim()))
	for i, dim := range record.GetShape().GetDim() {
		shape[i] = dim.GetSize()
	}
	_, err := tensor.Count(shape)
	return shape, err == nil && !record.GetShape().GetUnknownRank()
}

func (t *saved) addPiece(slice Slice, record *tfpb.BundleEntryProto) error {
	p := &piece{
		of: &t.Entry, slice: slice, count: slice.count(),
		shard: record.GetShardId(), offset: record.GetOffset(), size: record.GetSize(), checksum: record.GetCrc32C(),
	}
	if p.offset < 0 || p.size < 0 || p.size > math.MaxInt64-p.offset {
		return invalid("tensor %q is at an impossible place", t.Name)
	}
	// A type that is newer than this package still has a checksum, so it is not refused.
	size := elementSize(t.Type)
	if size > 0 && p.size != size*p.count || t.Type == tfpb.DataType_DT_STRING && p.size < p.count {
		return invalid("tensor %q has %d bytes for %d elements of type %s", t.Name, p.size, p.count, tensor.TypeName(t.Type))
	}
	t.pieces = append(t.pieces, p)
	return nil
}
