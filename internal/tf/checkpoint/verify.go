package checkpoint

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// maxWorkers bounds the buffers and the open files of one Verify.
const maxWorkers = 4

// Verify checks every tensor against its checksums, as restoring them all would, and returns the first
// damage in the order of the files. Its memory does not depend on the tensors' sizes.
//
// It does not decode variants, which only TensorFlow can. A tensor's slices need not cover it,
// since TensorFlow restores those that are there.
func (r *Reader) Verify(ctx context.Context) error {
	for _, t := range r.tensors {
		if err := r.checkOverlap(ctx, t); err != nil {
			return err
		}
	}
	// Workers take the pieces in order, and finish each that they take. So every piece before a failed one is checked,
	// and the damage that is reported is always the first.
	problems := make([]error, len(r.pieces))
	var taken atomic.Int64
	var failed atomic.Bool
	var workers sync.WaitGroup
	for range min(maxWorkers, runtime.GOMAXPROCS(0), len(r.pieces)) {
		workers.Go(func() {
			files := &shardFiles{ctx: ctx, reader: r}
			defer files.close()
			buffer, scratch := make([]byte, bufferSize), make([]byte, scratchSize)
			for !failed.Load() {
				i := int(taken.Add(1) - 1)
				if i >= len(r.pieces) {
					return
				}
				c := cursor{files: files, piece: r.pieces[i], buffer: buffer}
				if problems[i] = c.check(scratch); problems[i] != nil {
					failed.Store(true)
				}
			}
		})
	}
	workers.Wait()
	return cmp.Or(problems...)
}

// checkOverlap refuses slices that overlap. TensorFlow saves those, but does not restore them.
func (r *Reader) checkOverlap(ctx context.Context, t *saved) error {
	for i, p := range t.pieces {
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, earlier := range t.pieces[:i] {
			if p.slice.overlaps(earlier.slice) {
				return blame(indexPath(r.prefix), invalid("slices of tensor %q overlap", t.Name))
			}
		}
	}
	return nil
}
