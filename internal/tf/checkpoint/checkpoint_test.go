package checkpoint

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func floats(count int64) tensor.Tensor {
	return tensor.Tensor{Type: float, Shape: []int64{count}, Data: bytes.Repeat([]byte{1, 2, 3, 4}, int(count))}
}

func twoTensors(t *testing.T) (prefix string) {
	return write(t, func(w *Writer) {
		require.NoError(t, w.AddTensor("a", floats(2)))
		require.NoError(t, w.AddTensor("b\n", floats(8)))
	})
}

func TestDamageIsNamed(t *testing.T) {
	const (
		index, data = "variables.index", "variables.data-00000-of-00001"
		pointer     = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 40\n"
	)
	replace := func(content string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(content), 0o644) }
	}
	truncate := func(path string) error { return os.Truncate(path, 20) }
	change := func(path string) error {
		content, _ := os.ReadFile(path)
		content[10]++
		return os.WriteFile(path, content, 0o644)
	}
	folder := func(path string) error {
		_ = os.Remove(path)
		return os.Mkdir(path, 0o755)
	}
	for _, test := range []struct {
		file   string
		damage func(path string) error
		cause  string
		is     error
	}{
		{index, os.Remove, "is absent", fs.ErrNotExist},
		{data, os.Remove, "is absent", fs.ErrNotExist},
		{index, replace(""), "is empty", nil},
		{data, replace(""), "is empty", nil},
		{index, replace(pointer), "is a Git LFS pointer, not the data itself", ErrLFSPointer},
		{data, replace(pointer), "is a Git LFS pointer, not the data itself", ErrLFSPointer},
		{index, truncate, "is cut short or changed: its 20 bytes do not end as a checkpoint's index does", nil},
		{data, truncate, `is cut short, at tensor "b\n": it has 20 bytes of 40`, nil},
		{index, change, "has changed: it does not match its checksum", nil},
		{data, change, `has changed: tensor "b\n" does not match its checksum`, nil},
		{data, folder, "is not a regular file", nil},
	} {
		prefix := twoTensors(t)
		before := open(t, prefix)
		require.NoError(t, test.damage(filepath.Join(filepath.Dir(prefix), test.file)))
		err := check(t, prefix)
		require.EqualError(t, err, test.file+" "+test.cause)
		if test.is != nil {
			require.ErrorIs(t, err, test.is)
		}
		if test.file == data {
			require.ErrorContains(t, before.Stream(t.Context(), io.Discard, "b\n"), data, "damage after Open")
		}
	}
}

func TestAnIndexThatMatchesItsChecksumsAndIsNotValid(t *testing.T) {
	slice := Slice{{0, 1}}.proto()
	for cause, record := range map[string]*tfpb.BundleEntryProto{
		"impossible shape":       {Dtype: float, Shape: tfpb.Shape([]int64{1 << 40, 1 << 40})},
		"impossible place":       {Dtype: float, Size: 4, Offset: -1},
		"8 bytes for 1 elements": {Dtype: float, Size: 8},
		"of type string":         {Dtype: text, Size: 8, Shape: tfpb.Shape([]int64{1 << 40})},
		"outside its shape":      {Dtype: float, Slices: []*tfpb.TensorSliceProto{slice}},
		"that it does not hold":  {Dtype: float, Slices: []*tfpb.TensorSliceProto{slice}, Shape: tfpb.Shape([]int64{2})},
	} {
		index, err := encodeIndex(&tfpb.BundleHeaderProto{NumShards: 1}, records{"v": record})
		require.NoError(t, err)
		_, err = readIndex(bytes.NewReader(index), int64(len(index)))
		require.ErrorContains(t, err, cause)
	}
	require.ErrorContains(t, checkHeader(&tfpb.BundleHeaderProto{Version: &tfpb.VersionDef{Producer: 2, MinConsumer: 2}}), "version 2")
}

func TestReadsEndWithTheContextOrTheReader(t *testing.T) {
	r := open(t, twoTensors(t))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, r.Verify(cancelled), context.Canceled)
	require.EqualError(t, r.Stream(t.Context(), io.Discard, "c"), `variables.index has no tensor "c"`)
	require.NoError(t, r.Close())
	require.ErrorIs(t, r.Verify(t.Context()), fs.ErrClosed)
}

func TestACheckpointWithNoTensors(t *testing.T) {
	prefix := write(t, func(*Writer) {})
	require.NoError(t, check(t, prefix))
	require.Empty(t, open(t, prefix).Entries())
}

func TestAWriterRefusesBadInputAndLeavesNothing(t *testing.T) {
	half, data := Entry{"half", float, []int64{4}}, func() io.Reader { return strings.NewReader("0123456789abcdef") }
	for cause, add := range map[string]func(*Writer) error{
		"written already":       func(w *Writer) error { return w.AddTensor("half", floats(4)) },
		"kept for the index":    func(w *Writer) error { return w.AddTensor("", floats(4)) },
		"overlap":               func(w *Writer) error { return w.Add(half, Slice{{1, 2}}, data()) },
		"lies outside":          func(w *Writer) error { return w.Add(half, Slice{{3, 2}}, data()) },
		"another type or shape": func(w *Writer) error { return w.Add(Entry{"half", float, []int64{5}}, Slice{{2, 2}}, data()) },
		"ends after 16 of 20":   func(w *Writer) error { return w.Add(Entry{"v", float, []int64{5}}, nil, data()) },
		"no fixed size":         func(w *Writer) error { return w.Add(Entry{"v", text, nil}, nil, data()) },
		"negative or too large": func(w *Writer) error { return w.Add(Entry{"v", float, []int64{-1}}, nil, data()) },
		"not 2 strings":         func(w *Writer) error { return w.AddStrings(Entry{"v", text, nil}, nil, []string{"a", "b"}) },
		"longer than its shape": func(w *Writer) error { return w.AddTensor("v", tensor.Tensor{Type: float, Data: make([]byte, 8)}) },
	} {
		dir := t.TempDir()
		w, err := Create(dir + "/variables")
		require.NoError(t, err)
		require.NoError(t, w.Add(half, Slice{{0, 2}}, data()))
		require.NoError(t, w.NextShard())
		require.ErrorContains(t, add(w), cause)
		require.ErrorContains(t, w.Finish(), cause)
		require.NoError(t, w.Close())
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Empty(t, left)
	}
}
