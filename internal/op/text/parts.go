package text

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/opbridge-go/opbridge/internal/op/bug"
	"github.com/opbridge-go/opbridge/internal/sys/threads"
)

// minPartBytes is the least text that is worth waking another thread for.
const minPartBytes = 4 << 10

// inParts cuts a batch into runs of texts with about as many bytes each, and computes those on several cores. There is
// always at least one. The error is that of the first part that fails.
//
// Each goroutine takes the next part that is left, so on a busy machine the caller does them all, and waits for no one.
func inParts[Part any](texts []string, compute func(from, to int) (Part, error)) ([]Part, error) {
	const partsForEachHelper = 3
	cores := threads.ForGo()
	bounds := partBounds(texts, 1+partsForEachHelper*(cores-1))
	parts, errs := make([]Part, len(bounds)-1), make([]error, len(bounds)-1)
	var unfinished sync.WaitGroup
	unfinished.Add(len(parts))
	run := func(i int) {
		defer unfinished.Done()
		defer bug.Recover(&errs[i]) // the caller can recover only from a panic in its own goroutine
		parts[i], errs[i] = compute(bounds[i], bounds[i+1])
	}
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)); i <= len(parts); i = int(taken.Add(1)) {
			run(i - 1)
		}
	}
	for range min(cores, len(parts)) - 1 {
		go work()
	}
	work()
	unfinished.Wait()
	return parts, cmp.Or(errs...)
}

// partBounds returns where each of at most so many parts starts, and then the number of texts.
func partBounds(texts []string, most int) []int {
	total := totalSize(texts)
	count := min(total/minPartBytes, most)
	bounds, before := []int{0}, 0
	for i, text := range texts {
		if len(bounds) < count && before >= total/count*len(bounds) {
			bounds = append(bounds, i)
		}
		before += len(text)
	}
	return append(bounds, len(texts))
}
