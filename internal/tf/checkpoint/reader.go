package checkpoint

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
)

// Reader reads a checkpoint. It is safe for concurrent use.
//
// It keeps the index in memory, and opens a shard only while it reads from it. So the prefix must stay
// valid. A shard that is replaced in the meantime fails its checksums.
type Reader struct {
	prefix string
	*index
	// pieces holds the pieces of all tensors, sorted by shard and then by offset.
	pieces []*piece
	closed atomic.Bool
}

// Open reads and checks the index, and that each shard in use is there and is long enough.
// The error for an absent file matches [io/fs.ErrNotExist].
func Open(prefix string) (*Reader, error) {
	file, size, err := openFile(indexPath(prefix))
	if err != nil {
		return nil, blame(indexPath(prefix), err)
	}
	defer file.Close()
	r := &Reader{prefix: prefix}
	if r.index, err = readIndex(file, size); err != nil {
		return nil, blame(indexPath(prefix), err)
	}
	for _, t := range r.tensors {
		r.pieces = append(r.pieces, t.pieces...)
	}
	slices.SortStableFunc(r.pieces, func(a, b *piece) int {
		return cmp.Or(cmp.Compare(a.shard, b.shard), cmp.Compare(a.offset, b.offset))
	})
	for rest := r.pieces; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].shard == rest[0].shard {
			n++
		}
		if err := checkSize(r.pathOf(rest[0]), rest[:n]); err != nil {
			return nil, blame(r.pathOf(rest[0]), err)
		}
		rest = rest[n:]
	}
	return r, nil
}

// checkSize returns the cause if a shard cannot hold its pieces.
func checkSize(path string, pieces []*piece) error {
	has, err := sizeOf(path)
	if err != nil {
		return err
	}
	var firstCut *piece
	var needs int64
	for _, p := range pieces {
		if end := p.offset + p.size; p.size > 0 && end > has {
			firstCut, needs = cmp.Or(firstCut, p), max(needs, end)
		}
	}
	switch {
	case firstCut == nil:
		return nil
	case has == 0:
		return errEmpty
	default:
		return cutShort(firstCut.of.Name, has, needs)
	}
}

func (r *Reader) pathOf(p *piece) string { return shardPath(r.prefix, p.shard, r.shards) }

// Entries returns the tensors, sorted by name. One that is saved as slices is listed once.
func (r *Reader) Entries() []Entry {
	entries := make([]Entry, len(r.tensors))
	for i, t := range r.tensors {
		entries[i] = t.entry()
	}
	return entries
}

// Lookup returns the tensor of a name, if there is one.
func (r *Reader) Lookup(name string) (Entry, bool) {
	if t := r.find(name); t != nil {
		return t.entry(), true
	}
	return Entry{}, false
}

func (t *saved) entry() Entry { return Entry{Name: t.Name, Type: t.Type, Shape: slices.Clone(t.Shape)} }

func (r *Reader) find(name string) *saved {
	i, found := slices.BinarySearchFunc(r.tensors, name, func(t *saved, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return r.tensors[i]
}

// Close makes all later reads of the shards fail. It can be repeated.
func (r *Reader) Close() error {
	r.closed.Store(true)
	return nil
}
