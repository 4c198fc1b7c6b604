package checkpoint

import (
	"bytes"
	"os"
	"testing"

	"github.com/golang/snappy"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// blockOf returns the rows of a checkpoint's index, as one block.
func blockOf(t testing.TB, prefix string) []byte {
	index, err := os.ReadFile(indexPath(prefix))
	require.NoError(t, err)
	var rows []row
	require.NoError(t, readTable(bytes.NewReader(index), int64(len(index)), func(r row) error {
		rows = append(rows, r)
		return nil
	}))
	return encodeBlock(rows)
}

// sealed returns a table whose one block is the given bytes, with checksums that match.
func sealed(block []byte, compression byte) []byte {
	table := appendSealed(nil, block, compression)
	list := encodeBlock([]row{{"\xff\xff\xff\xff", handle{0, uint64(len(block))}.encode()}})
	at := handle{uint64(len(table)), uint64(len(list))}.encode()
	return appendFooter(appendSealed(table, list, uncompressed), at, at)
}

// FuzzReader fuzzes either a whole index, or one block to which it adds valid checksums, so that mutations reach the
// code behind the checksums.
func FuzzReader(f *testing.F) {
	const wholeFile = 2
	prefix := write(f, func(w *Writer) {
		numbers, words := Entry{"numbers", tfpb.DataType_DT_INT16, []int64{2, 3}}, Entry{"words", text, []int64{3}}
		require.NoError(f, w.Add(numbers, Slice{{0, 2}, {1, 2}}, bytes.NewReader(make([]byte, 8))))
		require.NoError(f, w.Add(numbers, Slice{{0, 2}, {0, 1}}, bytes.NewReader([]byte{1, 2, 3, 4})))
		require.NoError(f, w.AddStrings(words, Slice{{0, 2}}, []string{"one", ""}))
		require.NoError(f, w.AddStrings(words, Slice{{2, 1}}, []string{"three"}))
		require.NoError(f, w.AddTensor("scalar", tensor.Tensor{Type: text, Strings: []string{"s"}}))
	})
	index, err := os.ReadFile(indexPath(prefix))
	require.NoError(f, err)
	data, err := os.ReadFile(shardPath(prefix, 0, 1))
	require.NoError(f, err)
	block := blockOf(f, prefix)
	f.Add(block, data, byte(uncompressed))
	f.Add(bytes.ReplaceAll(block, []byte{8, byte(text)}, []byte{8, byte(tfpb.DataType_DT_VARIANT)}), data, byte(uncompressed))
	f.Add(snappy.Encode(nil, block), data, byte(snappyCompressed))
	f.Add(index, data, byte(wholeFile))

	f.Fuzz(func(t *testing.T, index, data []byte, form byte) {
		if form %= 3; form != wholeFile {
			index = sealed(index, form)
		}
		require.NoError(t, os.WriteFile(indexPath(prefix), index, 0o644))
		require.NoError(t, os.WriteFile(shardPath(prefix, 0, 1), data, 0o644))
		r, err := Open(prefix)
		if err != nil {
			require.Regexp(t, `^variables\.[^\n]*$`, err.Error())
			return
		}
		verified := r.Verify(t.Context())
		for _, e := range r.Entries() {
			value, err := r.Tensor(t.Context(), e.Name)
			if err == nil {
				count := whole(e.Shape).count()
				require.Equal(t, count*max(1, elementSize(e.Type)), int64(len(value.Data)+len(value.Strings)))
			} else if verified == nil {
				require.Regexp(t, `has only \d+ of|no fixed size`, err.Error(), "Verify passed what cannot be read")
			}
		}
	})
}
