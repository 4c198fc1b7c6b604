package checkpoint

import (
	"iter"
	"slices"
)

// runs yields a complete tensor's elements in row-major order, as runs: the index of a piece,
// and how many of its next elements follow. A piece's own elements are in row-major order too,
// so each piece is read once, from start to end.
func (t *saved) runs() iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		// waiting maps the position in the tensor of each unfinished piece's next element to that piece's index.
		waiting := map[int64]int{}
		for i, p := range t.pieces {
			if p.count > 0 {
				waiting[p.place(0)] = i
			}
		}
		done := make([]int64, len(t.pieces))
		for place := int64(0); len(waiting) > 0; {
			i := waiting[place]
			delete(waiting, place)
			p := t.pieces[i]
			run := p.runLength()
			if !yield(i, run) {
				return
			}
			place += run
			if done[i] += run; done[i] < p.count {
				waiting[p.place(done[i])] = i
			}
		}
	}
}

// place returns the row-major position in the tensor of the piece's nth element.
func (p *piece) place(n int64) (place int64) {
	stride := int64(1)
	for dim, extent := range slices.Backward(p.slice) {
		place += (extent.Start + n%extent.Length) * stride
		n /= extent.Length
		stride *= p.of.Shape[dim]
	}
	return place
}

// runLength returns how many consecutive elements of the piece are also consecutive in the tensor.
func (p *piece) runLength() int64 {
	run := int64(1)
	for dim, extent := range slices.Backward(p.slice) {
		if run *= extent.Length; extent.Length != p.of.Shape[dim] {
			break
		}
	}
	return run
}
