package fused_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// lookupSteps holds those of one piece, by the names of fused.LookupAttrs.
type lookupSteps map[string]int64

var (
	notALookup = lookupSteps{"source": -1}
	idTypes    = []tfpb.DataType{tfpb.DataType_DT_INT32, tfpb.DataType_DT_INT64, tfpb.DataType_DT_FLOAT}
)

func embeddings(axis int64, lookups []lookupSteps, inputs ...tensor.Tensor) call {
	attrs := catalog.Attrs{
		"N": tfpb.IntAttr(int64(len(lookups))), "M": tfpb.IntAttr(int64(len(inputs) - len(lookups))),
		"Tids": tfpb.TypeAttr(inputs[len(lookups)].Type), "axis": tfpb.IntAttr(axis),
	}
	for _, name := range fused.LookupAttrs {
		var values []int64
		for _, l := range lookups {
			values = append(values, l[name])
		}
		attrs[name] = ints(values...)
	}
	return call{fused.Embeddings, attrs, inputs}
}

func idsOf(dtype tfpb.DataType, shape []int64, next func() float64) tensor.Tensor {
	ids := tensor.Tensor{Type: dtype, Shape: shape}
	for range count(shape) {
		if dtype == tfpb.DataType_DT_FLOAT {
			ids.AppendFloat(next())
		} else {
			ids.AppendBits(uint64(int64(next())))
		}
	}
	return ids
}

// ranker looks up each column of some ids in a table of its own, and joins some numbers on.
func (s source) ranker(dtype tfpb.DataType, batch int64, widths ...int64) (call, reference) {
	const entries = 11
	columns := int64(len(widths))
	var values []float64
	ids := idsOf(dtype, []int64{batch, columns}, func() float64 {
		values = append(values, float64(s.IntN(8*entries)-4*entries)/4)
		return values[len(values)-1]
	})
	var lookups []lookupSteps
	var pieces []tensor.Tensor
	for i, width := range widths {
		lookups, pieces = append(lookups, lookupSteps{"slice_axis": 1, "slice_begin": int64(i), "wraps": 1}), append(pieces, s.normal(0, 1, entries, width))
	}
	numbers := s.normal(0, 1, batch, s.size(20))
	want := reference{shape: []int64{batch, numbers.Shape[1]}}
	for _, width := range widths {
		want.shape[1] += width
	}
	take := func(from tensor.Tensor, row int64) {
		for i := range from.Shape[1] {
			want.add(from.Float(int(row*from.Shape[1]+i)), 0)
		}
	}
	for row := range batch {
		for i, table := range pieces {
			take(table, (int64(values[int(row*columns)+i])+entries)%entries)
		}
		take(numbers, row)
	}
	return embeddings(-1, append(lookups, notALookup), append(pieces, numbers, ids)...), want
}

func TestEmbeddingsMatchTheRowsOfTheirTables(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		c, want := s.ranker(pick(s, idTypes...), s.size(3, 80), 1+s.size(3, 40), 16, 1+s.size(40))
		c.gives(t, want)
	})
}

func TestEmbeddingsAtScale(t *testing.T) {
	c, want := seeded(1).ranker(tfpb.DataType_DT_INT32, 1500, slices.Repeat([]int64{9, 16}, 4)...)
	c.givesAtScale(t, want)
}

// The composition is the stock nodes that the op stands for.
func TestEmbeddingsGiveOrRefuseWhatStockOpsDoOnAnyShape(t *testing.T) {
	s := seeded(2)
	table, other := s.normal(0, 1, 5, 2), s.normal(0, 1, 6, 1)
	for _, kind := range []struct {
		axis          int64
		first, second lookupSteps
	}{
		{-1, lookupSteps{}, lookupSteps{"source": 1}},
		{0, lookupSteps{"slice_axis": -1, "slice_begin": 1}, lookupSteps{"source": 1, "rows": fused.RowsAsNeeded, "columns": 2}},
		{1, lookupSteps{"slice_axis": 1, "slice_begin": 1, "slice_size": 2, "rows": fused.RowsOfTheBatch, "columns": 4}, lookupSteps{"slice_axis": 1}},
		{2, lookupSteps{"slice_axis": -1, "slice_size": 2}, lookupSteps{"slice_axis": -1, "slice_begin": 1, "slice_size": 2}},
		{-1, lookupSteps{"squeeze_axis": 1}, lookupSteps{"source": 1, "squeeze_axis": -2}},
		{1, lookupSteps{"rows": 2, "columns": 2}, lookupSteps{"source": 1, "squeeze_axis": -1}},
	} {
		given, refused := 0, 0
		for range 300 {
			shape := s.sizes(3, 2, 3)
			ids := func(shape []int64) tensor.Tensor {
				return idsOf(tfpb.DataType_DT_INT64, shape, func() float64 { return float64(s.IntN(5)) })
			}
			c := embeddings(kind.axis, []lookupSteps{kind.first, kind.second}, table, other, ids(shape), ids(pick(s, shape, shape, s.sizes(2, 2))))
			want, refusal := c.run(t, composed)
			got, err := c.run(t, native)
			if refusal != nil {
				refused++
				var status *capi.Error
				require.ErrorAs(t, err, &status, "%v of %v: %v", kind, shape, refusal)
				require.Equal(t, capi.InvalidArgument, status.Code)
				continue
			}
			given++
			require.NoError(t, err, kind)
			exactly(want).holds(t, got, 0, c.op)
		}
		require.Positive(t, min(given, refused), kind)
	}
}

func TestEmbeddingsRefuseAnIDOutOfRange(t *testing.T) {
	for _, bad := range []struct {
		dtype     tfpb.DataType
		id        float64
		wraps     int64
		described string
	}{
		{idTypes[0], 4, 1, "4"}, {idTypes[0], -1, 0, "-1"}, {idTypes[0], -5, 1, "-5"}, {idTypes[1], 1 << 32, 0, "4294967296"},
		{idTypes[1], math.MinInt64, 1, "-9223372036854775808"}, {idTypes[2], 4.5, 0, "4.5"}, {idTypes[2], 1e20, 1, "1e+20"},
	} {
		ids := idsOf(bad.dtype, []int64{1}, func() float64 { return bad.id })
		c := embeddings(1, []lookupSteps{notALookup, {"wraps": bad.wraps}}, zeros(1, 2), zeros(4, 3), ids)
		_, err := c.run(t, native)
		require.ErrorContains(t, err, "id "+bad.described+" of piece 1 is not in [0, 4)")
		for _, way := range ways {
			_, err := c.run(t, way)
			var status *capi.Error
			require.ErrorAs(t, err, &status, way)
			require.Equal(t, capi.InvalidArgument, status.Code, way)
		}
	}
}

func TestEmbeddingsRefuseBadTablesAndAttributes(t *testing.T) {
	for _, shape := range [][]int64{{}, {4}, {0, 2}, {4, 0}, {4, 3}, {4, 2, 2}} {
		embeddings(0, []lookupSteps{{"rows": -1, "columns": 2}}, zeros(shape...), zeros(1)).refuses(t,
			"a table must be a matrix, not empty, whose rows fill those of its piece, but has shape %v", shape)
	}
	for _, bad := range []lookupSteps{{"source": 1}, {"source": -2}, {"slice_axis": 2}, {"slice_begin": -1}, {"slice_size": 1 << 31}, {"rows": -3}, {"rows": 1}} {
		embeddings(0, []lookupSteps{bad}, zeros(4, 2), zeros(1)).refuses(t, "the attributes of piece 0 are out of range")
	}
	c := embeddings(0, []lookupSteps{{}}, zeros(4, 2), zeros(1))
	c.gives(t, exactly(zeros(1, 2)))
	c.attrs["wraps"] = ints(0, 0)
	c.refuses(t, "wraps must have a value for each of the 1 pieces, but has 2")
}
