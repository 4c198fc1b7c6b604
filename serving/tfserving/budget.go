package tfserving

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

const (
	// overhead is about the memory that a request takes apart from its body. Counting it bounds the number of requests.
	overhead = 32 << 10
	// The last eighth of the budget is kept for requests that hold no more than small bytes.
	small = 1 << 20
)

// budget is the memory of all requests together. Nothing waits for it: a request that does not fit is refused.
type budget struct {
	limit int64
	// mostInputs bounds the input tensors of one request.
	mostInputs int64
	used       atomic.Int64
}

// share is one request's part of the budget.
type share struct {
	budget *budget

	// A gRPC handler can outlast its request, so take can race with release.
	mu           sync.Mutex
	held, inputs int64
	released     bool
}

func (b *budget) newShare() *share { return &share{budget: b} }

// take adds to the share, or with a negative number gives back.
func (s *share) take(bytes int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	most := s.budget.limit
	if s.held+bytes > small {
		most -= most / 8
	}
	if s.released {
		return context.Canceled
	} else if bytes > 0 && s.held+bytes > most {
		return errorf(codes.ResourceExhausted, "the request, its tensors and its reply take over %s, which is all that one may: "+
			"send or ask for less at a time, or raise the server's limit on bytes in flight", sizeText(most))
	}
	for {
		used := s.budget.used.Load()
		if bytes > 0 && used+bytes > most {
			return errorf(codes.ResourceExhausted, "the requests in flight have taken the server's %s for them: try again shortly",
				sizeText(s.budget.limit))
		} else if s.budget.used.CompareAndSwap(used, used+bytes) {
			s.held += bytes
			return nil
		}
	}
}

// takeForInput is take for a tensor that a request describes, which may be far larger than the request.
func (s *share) takeForInput(bytes int64) error {
	if s.inputs += bytes; s.inputs > s.budget.mostInputs {
		return tooLarge("the request's tensors take over %s", s.budget.mostInputs)
	}
	return s.take(bytes)
}

func (s *share) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.budget.used.Add(-s.held)
	s.held, s.released = 0, true
}

func sizeOf(v tensor.Value) int64 {
	size := len(v.Elements.Data) + len(v.Elements.Strings)*tensor.StringBytes
	for _, text := range v.Elements.Strings {
		size += len(text)
	}
	for _, splits := range v.RowSplits {
		size += 8 * len(splits)
	}
	if v.Sparse != nil {
		size += 8 * len(v.Sparse.Indices)
	}
	return int64(size)
}

func sizeText(bytes int64) string {
	if bytes >= 10<<20 || bytes >= 1<<20 && bytes%(1<<20) == 0 {
		return fmt.Sprint(bytes>>20, " MiB")
	}
	return fmt.Sprint(bytes, " bytes")
}
