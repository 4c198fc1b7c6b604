package inference

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/tf/example"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
)

const (
	// sampleLength and sampleSide are for a sequence and an image of any size.
	sampleLength, sampleSide = 8, 64
	// maxSampleValues bounds the values of all the inputs together, and has room for a large image.
	maxSampleValues = 1 << 22
)

// Only an input's name hints at which integers are valid for it.
var (
	maskName    = regexp.MustCompile(`(?i)mask`)
	segmentName = regexp.MustCompile(`(?i)type_?id|segment`)
	// layoutName matches the parts of a ragged or sparse tensor, which kernels trust to agree with its values.
	layoutName = regexp.MustCompile(`(?i)splits|indices|offsets|row_?(ids|lengths|starts|limits)|dense_shape`)
)

var sampleWords = strings.Fields("the cat sat on a warm mat and two dogs ran home")

// sample makes up one row of each input that has no default. The seed changes the values and the lengths of texts, but not
// the shapes. It reports false where made-up values could do harm or are sure to fail. The caller must check that the
// signature has no side effects, and give the call a deadline.
func (e *entry) sample(seed uint64) (map[string]Tensor, bool) {
	if e.unusable != nil || !e.session.TakesAnyInput(e.key) {
		return nil, false
	}
	s := &sampler{seed: seed, random: rand.New(rand.NewPCG(seed, 0)), room: maxSampleValues}
	inputs := map[string]Tensor{}
	for _, p := range e.inputs {
		input := e.described.Inputs[p.name]
		if input.Optional {
			continue
		}
		t, ok := s.input(p, input)
		if !ok || isLayout(p, e.described.Inputs) {
			return nil, false
		}
		inputs[p.name] = t
	}
	return inputs, true
}

// isLayout reports whether an input seems to hold the row splits or indices of another. Besides telling names, it knows
// that TensorFlow 2 exports a ragged or sparse input x as the dense inputs x, x_1 and so on.
func isLayout(p port, inputs map[string]savedmodel.Tensor) bool {
	whole, numbered := strings.CutSuffix(p.name, "_1")
	if !numbered {
		whole, numbered = strings.CutSuffix(p.name, "_2")
	}
	_, hasWhole := inputs[whole]
	return tensor.KindOf(p.Type) == tensor.Int && (layoutName.MatchString(p.name) || numbered && hasWhole && len(p.Shape) == 1)
}

type sampler struct {
	seed   uint64
	random *rand.Rand
	// room is how many more values it may make.
	room int64
}

func (s *sampler) input(p port, input savedmodel.Tensor) (Tensor, bool) {
	if len(input.Features) > 0 {
		return s.examples(input)
	}
	if p.Shape == nil || len(p.Shape) <= p.RaggedRank && p.RaggedRank > 0 {
		return Tensor{}, false // a kernel may end the process over a wrong rank
	}
	shape := sampleShape(p)
	elements, ok := s.values(p.name, p.Type, shape)
	if !ok {
		return Tensor{}, false
	}
	v := tensor.Value{Elements: elements}
	if p.Sparse {
		// A sparse sample has one value, at index 0 of every dimension.
		v.Elements, ok = s.values(p.name, p.Type, []int64{1})
		v.Sparse = &tensor.Sparse{Indices: make([]int64, len(shape)), Shape: shape}
	}
	for range p.RaggedRank {
		dims := v.Elements.Shape
		if dims[0] > s.room {
			return Tensor{}, false
		}
		splits := make([]int64, dims[0]+1)
		for i := range splits {
			splits[i] = int64(i) * dims[1]
		}
		v.RowSplits, v.Elements.Shape = append(v.RowSplits, splits), append([]int64{dims[0] * dims[1]}, dims[2:]...)
	}
	t, err := checked(v)
	return t, ok && err == nil
}

func sampleShape(p port) []int64 {
	shape := slices.Clone(p.Shape)
	for i, size := range shape {
		switch isImage := len(shape) == 4 && p.RaggedRank == 0; {
		case size >= 0:
		case i == 0 || p.Type == tfpb.DataType_DT_STRING:
			shape[i] = 1
		case isImage && i == 3:
			shape[i] = 3
		case isImage:
			shape[i] = sampleSide
		default:
			shape[i] = sampleLength
		}
	}
	return shape
}

// values returns floats from 0.5 up to 1, integers that are 0 or 1, and short texts.
func (s *sampler) values(name string, dtype tfpb.DataType, shape []int64) (tensor.Tensor, bool) {
	count, err := tensor.Count(shape)
	if s.room -= int64(count); err != nil || s.room < 0 || count == 0 {
		return tensor.Tensor{}, false
	}
	t, kind := tensor.Tensor{Type: dtype, Shape: shape}, tensor.KindOf(dtype)
	isMask, isSegment := maskName.MatchString(name), segmentName.MatchString(name)
	for i := range count {
		switch {
		case kind == tensor.String:
			t.Strings = append(t.Strings, s.text())
		case kind == tensor.Complex:
			t.Data = append(t.Data, make([]byte, tensor.SizeOf(dtype))...)
		case kind == tensor.Float && isMask:
			t.AppendFloat(1)
		case kind == tensor.Float:
			t.AppendFloat(0.5 + s.random.Float64()/2)
		case isSegment || kind == tensor.Bool && len(shape) == 0: // a lone bool may turn training on
			t.AppendBits(0)
		case isMask || len(shape) == 0: // a lone integer may be a size or a divisor
			t.AppendBits(1)
		default:
			t.AppendBits(^s.seed >> (i % 8) & 1)
		}
	}
	return t, true
}

func (s *sampler) text() string {
	words := make([]string, 2+s.seed%8)
	for i := range words {
		words[i] = sampleWords[s.random.IntN(len(sampleWords))]
	}
	return strings.Join(words, " ")
}

// examples makes up tf.Examples with a value for each feature, so that they run the same ops as real ones.
func (s *sampler) examples(input savedmodel.Tensor) (Tensor, bool) {
	one := map[string]any{}
	// A ragged feature of integers may hold the row lengths of another, which made-up values would contradict. So if there
	// is one, all ragged features are left out.
	mayDivide := slices.ContainsFunc(input.Features, func(f savedmodel.Feature) bool { return f.Ragged && f.Type == example.Int })
	for _, f := range input.Features {
		dtype, typed := tensor.TypeNamed(f.Type)
		if f.Type == example.Int && layoutName.MatchString(f.Name) {
			return Tensor{}, false
		} else if !typed || f.Ragged && mayDivide {
			continue
		}
		count, _ := example.Count(f.Shape)
		values, ok := s.values(f.Name, dtype, []int64{count})
		if !ok {
			return Tensor{}, false
		}
		if one[f.Name] = goValues(values); f.Sequence {
			one[f.Name] = []any{one[f.Name]}
		}
	}
	// A signature may fix the number of Examples.
	rows, _ := example.Count(input.Shape)
	if rows*max(maxSampleValues-s.room, 1) > maxSampleValues {
		return Tensor{}, false
	}
	t, err := NewExamples(input, slices.Repeat([]map[string]any{one}, int(rows))...)
	return t, err == nil
}

func goValues(t tensor.Tensor) any {
	switch t.Type {
	case tfpb.DataType_DT_FLOAT:
		return codecOf[float32]().values(t)
	case tfpb.DataType_DT_INT64:
		return codecOf[int64]().values(t)
	}
	return t.Strings
}
