package inference

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/opbridge-go/opbridge/internal/calls/queue"
	"github.com/opbridge-go/opbridge/internal/calls/rows"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// mostShared is the most bytes of inputs without rows that calls are compared by.
const mostShared = 4096

// offer lets a call join others, if it can.
func (b *batcher) offer(ctx context.Context, call *queue.Call, s *step, inputs []tensor.Value) {
	if b.stopped.Load() || len(b.apartOf(s)) == len(s.outputs) {
		return
	}
	if count, group := b.group(s, inputs); count > 0 && count < b.maxRows {
		call.Rows, call.Group = count, string(binary.AppendVarint(group, lengthClass(longestRow(s, inputs))))
		call.Value = &member{ctx: ctx, inputs: inputs, rows: count, copied: make(chan struct{}), done: make(chan struct{})}
	}
}

// group returns a call's rows, or 0 if its inputs do not agree on them, and what another must have too to join it:
// the later dimensions of the inputs that have rows, and the whole of the others, such as a threshold.
func (b *batcher) group(s *step, inputs []tensor.Value) (count int, group []byte) {
	for i, v := range inputs {
		shape := v.Shape()
		if want := s.inputs[i].Shape; want != nil && len(shape) != len(want) {
			return 0, nil // as servingShape allows; what the model makes of such rows has not been tried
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

// joins reports whether calls' values of an input are joined. Otherwise they are equal, and a batch takes one.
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

// lengthClass is the same for lengths, in bytes, that waste little if padded to each other.
// Classes start at 0, 19, 41 and 67 bytes, and grow to be 15% wide.
func lengthClass(length int64) int64 {
	const short, ratio = 128, 1.15
	return int64(math.Log(float64(length)/short+1) / math.Log(ratio))
}
