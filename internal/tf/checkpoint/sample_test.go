package checkpoint

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const (
	float = tfpb.DataType_DT_FLOAT
	text  = tfpb.DataType_DT_STRING
)

// sampleTypes are those that every tested TensorFlow has. tests/wheels covers the rest.
var sampleTypes = func() (types []tfpb.DataType) {
	for t := float; t <= tfpb.DataType_DT_UINT64; t++ {
		if t != tfpb.DataType_DT_RESOURCE && t != tfpb.DataType_DT_VARIANT {
			types = append(types, t)
		}
	}
	return types
}()

// sample is the content of a checkpoint: whole tensors, and the parts that each shard holds.
type sample struct {
	tensors map[string]tensor.Tensor
	shards  [][]part
}

// part is a slice of a tensor, and its elements.
type part struct {
	Entry
	slice Slice
	value tensor.Tensor
}

// newSample draws a tensor of each type. Some are scalars, some empty, and some cut into slices.
func newSample(seed uint64) *sample {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &sample{tensors: map[string]tensor.Tensor{}, shards: make([][]part, 1+random.IntN(4))}
	next := 0
	for _, dtype := range sampleTypes {
		// The last two suffixes hold the bytes that a slice's key must escape.
		name := fmt.Sprint("layer/", dtype, []string{"", "/é", "\x00x", "\xff"}[random.IntN(4)])
		shape := make([]int64, random.IntN(4))
		for i := range shape {
			shape[i] = []int64{0, 1, 2, 3, 5, 6, 7}[random.IntN(7)]
		}
		if len(shape) == 1 && random.IntN(2) == 0 {
			shape[0] = random.Int64N(20_000) // for longer numbers in a slice's key
		}
		value := randomTensor(random, dtype, shape)
		s.tensors[name] = value
		for _, slice := range split(random, whole(shape), random.IntN(4)) {
			s.shards[next] = append(s.shards[next], part{Entry{name, dtype, shape}, slice, cut(value, slice)})
			next = (next + 1) % len(s.shards)
		}
	}
	return s
}

func randomTensor(random *rand.Rand, dtype tfpb.DataType, shape []int64) tensor.Tensor {
	noise := func(n int64, limit int) []byte {
		data := make([]byte, n)
		for i := range data {
			data[i] = byte(random.IntN(limit))
		}
		return data
	}
	value, count := tensor.Tensor{Type: dtype, Shape: shape}, whole(shape).count()
	switch dtype {
	case text:
		for range count {
			value.Strings = append(value.Strings, string(noise([]int64{0, 1, 7, 200}[random.IntN(4)], 256)))
		}
	case tfpb.DataType_DT_BOOL:
		value.Data = noise(count, 2)
	default:
		value.Data = noise(count*elementSize(dtype), 256)
	}
	return value
}

// split cuts a slice in two along any dimension, and the halves again.
func split(random *rand.Rand, s Slice, depth int) []Slice {
	if depth == 0 || s.count() < 2 {
		return []Slice{s}
	}
	dim := random.IntN(len(s))
	if s[dim].Length < 2 {
		return split(random, s, depth-1)
	}
	low, high, at := slices.Clone(s), slices.Clone(s), 1+random.Int64N(s[dim].Length-1)
	low[dim].Length, high[dim] = at, Extent{s[dim].Start + at, s[dim].Length - at}
	return append(split(random, high, depth-1), split(random, low, depth-1)...)
}

// cut returns the elements in a slice, by looking at each of the tensor's in turn.
func cut(value tensor.Tensor, s Slice) tensor.Tensor {
	result, size := tensor.Tensor{Type: value.Type, Shape: s.shape()}, elementSize(value.Type)
	for i := range whole(value.Shape).count() {
		inside, rest := true, i
		for dim, length := range slices.Backward(value.Shape) {
			at := rest % length
			inside, rest = inside && at >= s[dim].Start && at < s[dim].Start+s[dim].Length, rest/length
		}
		if inside && value.Type == text {
			result.Strings = append(result.Strings, value.Strings[i])
		} else if inside {
			result.Data = append(result.Data, value.Data[i*size:(i+1)*size]...)
		}
	}
	return result
}

// write saves the sample with a Writer, and returns the prefix.
func (s *sample) write(t testing.TB) string {
	return write(t, func(w *Writer) {
		for i, parts := range s.shards {
			if i > 0 {
				require.NoError(t, w.NextShard())
			}
			for _, p := range parts {
				if p.Type == text {
					require.NoError(t, w.AddStrings(p.Entry, p.slice, p.value.Strings))
				} else {
					require.NoError(t, w.Add(p.Entry, p.slice, bytes.NewReader(p.value.Data)))
				}
			}
		}
	})
}

func write(t testing.TB, fill func(*Writer)) (prefix string) {
	prefix = t.TempDir() + "/variables"
	w, err := Create(prefix)
	require.NoError(t, err)
	fill(w)
	require.NoError(t, w.Finish())
	require.NoError(t, w.Close())
	return prefix
}

func open(t testing.TB, prefix string) *Reader {
	r, err := Open(prefix)
	require.NoError(t, err)
	return r
}

// check does what a service does at start-up.
func check(t testing.TB, prefix string) error {
	r, err := Open(prefix)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.Verify(t.Context())
}

func requireSame(t testing.TB, want, got tensor.Tensor, name string) {
	require.True(t, slices.Equal(want.Shape, got.Shape), "%q has shape %v, not %v", name, got.Shape, want.Shape)
	require.True(t, bytes.Equal(want.Data, got.Data) && slices.Equal(want.Strings, got.Strings), "%q has other elements", name)
}

// requireHolds requires a Reader to find just the sample's tensors.
func (s *sample) requireHolds(t testing.TB, prefix string) {
	r := open(t, prefix)
	require.NoError(t, r.Verify(t.Context()))
	var names []string
	for _, e := range r.Entries() {
		names = append(names, e.Name)
		want := s.tensors[e.Name]
		found, _ := r.Lookup(e.Name)
		require.Equal(t, Entry{e.Name, want.Type, append([]int64{}, want.Shape...)}, found)
		got, err := r.Tensor(t.Context(), e.Name)
		require.NoError(t, err)
		requireSame(t, want, got, e.Name)
	}
	require.Len(t, names, len(s.tensors))
	require.IsIncreasing(t, names)
}
