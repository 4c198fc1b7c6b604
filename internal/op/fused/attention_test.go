package fused_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// attender holds the attributes of Attention.
type attender struct {
	layout, outputLayout string
	scale, maskedScore   float32
	zeroMasked           bool
	causal               string
}

// These are few, because each needs a new session. A scale of a power of two is exact.
var (
	bert      = attender{"BTNH", "BTF", 0.25, -1e9, false, "none"}
	attenders = []attender{
		bert,
		{"BNTH", "BNTH", 0.5, -2.37e38, false, "none"},
		{"BNTH", "BTNH", -0.25, -1e9, true, "none"},
		{"BTNH", "BNTH", 0.125, float32(math.Inf(-1)), true, "none"},
		{"BTNH", "BTNH", 1, float32(math.Inf(-1)), false, "none"},
		{"BTNH", "BTF", 0.25, -4, false, "from_first"},
		{"BNTH", "BTNH", 0.5, -4, true, "from_last"},
	}
)

func (a attender) of(inputs ...tensor.Tensor) call {
	return call{fused.Attention, catalog.Attrs{
		"layout": tfpb.StringAttr(a.layout), "output_layout": tfpb.StringAttr(a.outputLayout),
		"scale": tfpb.FloatAttr(a.scale), "masked_score": tfpb.FloatAttr(a.maskedScore), "zero_masked": tfpb.BoolAttr(a.zeroMasked),
		"causal": tfpb.StringAttr(a.causal), "broadcast_key": tfpb.BoolAttr(true), "broadcast_value": tfpb.BoolAttr(true),
	}, inputs}
}

// in reorders batch, heads, tokens and head size to a layout, or back.
func in(layout string, dims ...int64) []int64 {
	if layout == "BNTH" {
		return dims
	}
	return []int64{dims[0], dims[2], dims[1], dims[3]}
}

// probabilities returns those of one query, and the largest sum of the magnitudes of a score's terms.
func (a attender) probabilities(query, key, mask tensor.Tensor, b, n, t, keys int64) (p []float64, magnitude float64) {
	k, boolean := in(a.layout, key.Shape...), mask.Type == tfpb.DataType_DT_BOOL
	p, hidden := make([]float64, keys), make([]bool, keys)
	queries := in(a.layout, query.Shape...)[2]
	highest := math.Inf(-1)
	for s := range keys {
		terms := 0.0
		for h := range k[3] {
			term := float64(a.scale) * query.Float(offsetIn(query.Shape, in(a.layout, b, n, t, h)...)) *
				key.Float(offsetIn(key.Shape, in(a.layout, b, n, s, h)...))
			p[s], terms = p[s]+term, terms+math.Abs(term)
		}
		if a.causal == "from_last" && s%k[2]-k[2] > t%queries-queries {
			p[s] = float64(a.maskedScore)
		}
		at := offsetIn(mask.Shape, b, n, t, s)
		hidden[s] = boolean && mask.Bits(at) == 0
		if hidden[s] {
			p[s] = float64(a.maskedScore)
		} else if !boolean {
			p[s] = rounded(p[s] + mask.Float(at))
		}
		if a.causal == "from_first" && s > t {
			p[s] = float64(a.maskedScore)
		}
		highest, magnitude = max(highest, p[s]), max(magnitude, terms)
	}
	total := 0.0
	for s := range p {
		p[s] = math.Exp(p[s] - highest)
		total += p[s]
	}
	for s := range p {
		p[s] /= total
		if hidden[s] && a.zeroMasked {
			p[s] = 0
		}
	}
	return p, magnitude
}

// attend rounds a score plus its mask as float32 does. Where the mask dwarfs the
// scores of a whole row, the scores must be exact for that to be the same rounding.
func (a attender) attend(query, key, value, mask tensor.Tensor) (call, reference) {
	q, k, v := in(a.layout, query.Shape...), in(a.layout, key.Shape...), in(a.layout, value.Shape...)
	rows := broadcastOf(q[:3], []int64{k[0], k[1], 1}, []int64{v[0], v[1], 1}, mask.Shape[:max(len(mask.Shape)-1, 0)])
	want := reference{shape: in(a.outputLayout, rows[0], rows[1], rows[2], v[3])}
	for start := 0; start < count(want.shape); start += int(v[3]) {
		at := in(a.outputLayout, positionOf(want.shape, start)...)
		p, magnitude := a.probabilities(query, key, mask, at[0], at[1], at[2], v[2])
		roundings := 2*float64(k[3]+4)*magnitude + 2*float64(v[2]) + 16
		for h := range v[3] {
			var sum, largest float64
			for s := range v[2] {
				element := value.Float(offsetIn(value.Shape, in(a.layout, at[0], at[1], s, h)...))
				sum, largest = sum+p[s]*element, max(largest, math.Abs(element))
			}
			want.add(sum, roundings*unit*largest)
		}
	}
	if a.outputLayout == "BTF" {
		want.shape = []int64{rows[0], rows[2], rows[1] * v[3]}
	}
	return a.of(query, key, value, mask), want
}

// eighths returns numbers whose products add up exactly in any order.
func (s source) eighths(shape ...int64) tensor.Tensor {
	return generate(shape, func() float64 { return float64(s.IntN(33)-16) / 8 })
}

// mask hides a share of the keys: it is false there if penalty is 0, and otherwise the penalty.
func (s source) mask(penalty, share float64, shape ...int64) tensor.Tensor {
	if penalty != 0 {
		return generate(shape, func() float64 {
			if s.Float64() < share {
				return penalty
			}
			return 0
		})
	}
	mask := tensor.Tensor{Type: tfpb.DataType_DT_BOOL, Shape: shape, Data: make([]byte, count(shape))}
	for i := range mask.Data {
		if s.Float64() >= share {
			mask.Data[i] = 1
		}
	}
	return mask
}

func TestAttentionMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		a := pick(s, attenders...)
		batch, heads, queries, keys := s.size(2), s.size(3), s.size(5, 20, 70), s.size(3, 20, 20, 220)
		keySize, valueSize := s.size(8, 36), s.size(8, 36)
		shape := func(tokens, size int64) []int64 {
			return in(a.layout, append(s.sometimesOne(batch, heads), tokens, size)...)
		}
		penalty, draw := pick(s, 0, 0, -2, math.Inf(-1), -1e4, -1e9), s.eighths
		if penalty >= -2 {
			draw = func(shape ...int64) tensor.Tensor { return s.normal(0, 1, shape...) }
		}
		mask := s.mask(penalty, pick(s, 0, 0.3, 0.3, 0.9, 1), s.sometimesOne(batch, heads, queries, keys)[pick(s, 0, 0, s.IntN(5)):]...)
		keyRows := keys
		if len(mask.Shape) > 0 && mask.Shape[len(mask.Shape)-1] == keys {
			keyRows = s.sometimesOne(keys)[0]
		}
		c, want := a.attend(draw(shape(s.sometimesOne(queries)[0], keySize)...), draw(shape(keyRows, keySize)...),
			s.normal(0, 1, shape(keys, valueSize)...), mask)
		c.gives(t, want)
	})
}

func TestAttentionAtScale(t *testing.T) {
	s := seeded(1)
	for _, mask := range []tensor.Tensor{s.mask(-1e4, 0.2, 2, 1, 1, 200), s.mask(0, 0.5, 70, 200)} {
		c, want := bert.attend(s.normal(0, 1, 2, 70, 3, 8), s.normal(0, 1, 2, 200, 3, 8), s.normal(0, 1, 2, 200, 3, 9), mask)
		c.givesAtScale(t, want)
	}
}

func TestAttentionWithLongHeads(t *testing.T) {
	s := seeded(2)
	c, want := bert.attend(s.eighths(1, 9, 1, 400), s.normal(0, 0.1, 1, 5, 1, 400), s.normal(0, 1, 1, 5, 1, 3), zeros())
	c.gives(t, want)
}

func TestAttentionToAWhollyMaskedRow(t *testing.T) {
	s := seeded(3)
	// The scores are 0 and 1, and the values 0 and 4.
	key, value := floats([]int64{1, 2, 1, 1}, 0, 4), floats([]int64{1, 2, 1, 1}, 0, 4)
	hiding := func(score float64, zero bool) attender {
		return attender{"BTNH", "BTF", 0.25, float32(score), zero, "none"}
	}
	for _, test := range []struct {
		attender
		penalty, want float64
	}{
		{bert, -1e4, 4 / (1 + 1/math.E)}, // the scores survive the sum
		{bert, -1e9, 2},                  // they are rounded away
		{bert, math.Inf(-1), math.NaN()},
		{hiding(-1e9, false), 0, 2},
		{hiding(math.Inf(-1), false), 0, math.NaN()},
		{hiding(-1e9, true), 0, 0},
		{hiding(math.Inf(-1), true), 0, 0},
	} {
		for _, queries := range []int64{1, 40} {
			want := exactly(constant(test.want, 1, queries, 1))
			want.bounds = slices.Repeat([]float64{1e-6}, int(queries))
			test.of(constant(1, 1, queries, 1, 1), key, value, s.mask(test.penalty, 1, 2)).gives(t, want)
		}
	}
}

func TestAttentionTakesHugeEmptyTensors(t *testing.T) {
	for _, shapes := range [][4][]int64{
		{{0, 9, huge, 2}, {0, 9, huge, 2}, {0, 9, 1, 2}, {0, 9, 2 * huge}},
		{{1, huge, 1, 0}, {1, huge, 1, 0}, {1, huge, 1, 0}, {1, huge, 0}},
		{{1, 2, 1, 0}, {1, 0, 1, 0}, {1, 0, 1, 3}, {1, 2, 3}},
	} {
		bert.of(zeros(shapes[0]...), zeros(shapes[1]...), zeros(shapes[2]...), zeros()).gives(t, exactly(zeros(shapes[3]...)))
	}
}

func TestAttentionRefusesBadShapes(t *testing.T) {
	with := func(index int, shape []int64) (call, []any) {
		shapes := [][]int64{{2, 5, 3, 4}, {2, 6, 3, 4}, {2, 6, 3, 7}, {2, 1, 5, 6}}
		shapes[index] = shape
		return bert.of(zeros(shapes[0]...), zeros(shapes[1]...), zeros(shapes[2]...), zeros(shapes[3]...)),
			[]any{shapes[0], shapes[1], shapes[2], shapes[3]}
	}
	for index, shape := range [][]int64{{2, 5, 12}, {}, {2, 6, 3, 7, 1}, {1, 2, 1, 5, 6}} {
		c, shapes := with(index, shape)
		c.refuses(t, "query, key and value must have rank 4 and mask at most 4, but they have shapes %v, %v, %v and %v", shapes...)
	}
	for index, bad := range [][][]int64{
		{{2, 5, 3, 1}, {3, 5, 3, 4}, {2, 5, 2, 4}}, {{2, 2, 3, 4}, {0, 6, 3, 4}}, {{2, 1, 3, 7}, {3, 6, 3, 7}, {2, 6, 2, 7}},
	} {
		for _, shape := range bad {
			c, shapes := with(index, shape)
			c.refuses(t, "query and key must have one head size, key and value one length, and all three a batch and heads "+
				"that broadcast, but they have shapes %v, %v and %v", shapes[:3]...)
		}
	}
	for _, shape := range [][]int64{{5}, {0}, {6, 6}, {2, 5, 6}, {3, 1, 1, 6}} {
		c, _ := with(3, shape)
		c.refuses(t, "mask must broadcast against the scores, [2 3 5 6], and add no keys, but has shape %v", shape)
	}
	bert.of(zeros(1, huge, 1, 0), zeros(1, 0, 1, 0), zeros(1, 0, 1, 1024), zeros()).refuses(t,
		"a tensor of shape [1 %d 1024] is too large", huge)
	bert.of(zeros(0, 1, huge, 0), zeros(0, 1, 1, 0), zeros(0, 1, 1, huge), zeros()).refuses(t,
		"a tensor of shape [%d %d] is too large", huge, huge)
}

func TestAttentionRefusesToBroadcastWhenToldTo(t *testing.T) {
	strict := func(query, key, value, mask int64) call {
		c := bert.of(zeros(query, 1, 3, 1), zeros(key, 1, 3, 1), zeros(value, 1, 3, 1), zeros(mask, 1, 1, 1))
		c.attrs["broadcast_key"], c.attrs["broadcast_value"] = tfpb.BoolAttr(false), tfpb.BoolAttr(false)
		return c
	}
	strict(1, 1, 2, 2).gives(t, exactly(zeros(2, 1, 3)))
	strict(2, 1, 2, 1).refuses(t, "key must have the batch and heads [2 3], but has [1 3]")
	strict(1, 1, 1, 2).refuses(t, "value must have the batch and heads [2 3], but has [1 3]")
}
