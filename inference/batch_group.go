package inference

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/opbridge-go/opbridge/internal/calls/queue"
	"github.com/opbridge-go/opbridge/internal/calls/rows"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// mostShared is the most bytes that an input without rows may have. Calls are joined only if those inputs are equal, and
// larger ones cost too much to compare.
const mostShared = 4096

// offer marks a call as one that the queue may put in a batch, if its inputs allow that.
func (b *batcher) offer(ctx context.Context, call *queue.Call, s *step, inputs []tensor.Value) {
	if b.stopped.Load() || len(b.apartOf(s)) == len(s.outputs) {
		return
	}
	if count, group := b.group(s, inputs); count > 0 && count < b.maxRows {
		call.Rows, call.Group = count, string(binary.AppendVarint(group, lengthClass(longestRow(s, inputs))))
		call.Value = &member{ctx: ctx, inputs: inputs, rows: count, copied: make(chan struct{}), done: make(chan struct{})}
	}
}

// group returns how many rows a call has, or 0 if it cannot be batched. It also returns a key that is equal for calls that
// can be joined: the other dimensions of the inputs with rows, and the values of those without, such as a threshold.
func (b *batcher) group(s *step, inputs []tensor.Value) (count int, group []byte) {
	for i, v := range inputs {
		shape := v.Shape()
		if want := s.inputs[i].Shape; want != nil && len(shape) != len(want) {
			return 0, nil // servingShape allows another rank, but the checks at load did not try it
		}
		group = binary.AppendVarint(group, int64(len(shape)))
		if !s.inputs[i].joins(v) {
			if !v.IsDense() || sizeOf(inputs[i:i+1]).Bytes > mostShared {
				return 0, nil
			}
			group = appendWhole(group, v.Elements)
			continue
		}
		if shape[0] == 0 || count != 0 && count != rows.Count(v) {
			return 0, nil
		}
		count = rows.Count(v)
		for _, size := range shape[1:] {
			if b.pad && v.IsDense() {
				size = lengthClass(size * tokenBytes)
			}
			group = binary.AppendVarint(group, size)
		}
	}
	return count, group
}

// joins reports whether a batch concatenates its calls' values of this input. If not, they are all equal, and it feeds the
// first.
func (p port) joins(v tensor.Value) bool { return p.hasRows() && rows.Count(v) >= 0 }

func appendWhole(group []byte, t tensor.Tensor) []byte {
	for _, size := range t.Shape {
		group = binary.AppendVarint(group, size)
	}
	for _, text := range t.Strings {
		group = append(binary.AppendVarint(group, int64(len(text))), text...)
	}
	return append(group, t.Data...)
}

// longestRow returns the bytes of the longest text or ragged row in the inputs. A model is likely to pad the others to it.
func longestRow(s *step, inputs []tensor.Value) (longest int64) {
	for i, v := range inputs {
		if !s.inputs[i].joins(v) {
			continue
		}
		for _, text := range v.Elements.Strings {
			longest = max(longest, int64(len(text)))
		}
		for _, splits := range v.RowSplits {
			for row, end := range splits[1:] {
				longest = max(longest, (end-splits[row])*tokenBytes)
			}
		}
	}
	return longest
}

// tokenBytes is about how much text makes one token.
const tokenBytes = 4

// lengthClass sorts lengths, in bytes, into classes within which padding wastes little work. Classes start at 0, 19, 41
// and 67 bytes, and grow to be 15% wide.
func lengthClass(length int64) int64 {
	const short, ratio = 128, 1.15
	return int64(math.Log(float64(length)/short+1) / math.Log(ratio))
}
