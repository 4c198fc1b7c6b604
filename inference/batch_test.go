package inference

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

// batchedModel's signatures take matrices. They say nothing of their shapes, so Load can make up no inputs to try.
const batchedModel = `
	x = Placeholder() dtype=float32; other = Placeholder() dtype=float32
	both = Const() dtype=int32 value={tensor{dtype:DT_INT32,tensor_shape{dim{size:2}},int_val:[0,1]}}
	last = Const() dtype=int32 value={tensor{dtype:DT_INT32,int_val:1}}
	zero = Const() dtype=int32 value={tensor{dtype:DT_INT32,int_val:0}}
	twice = AddV2(x, x) T=float32
	sum = Sum(x, last) T=float32 keep_dims=true
	signature two_inputs(x, other) twice

	four = Const() dtype=float32 value={tensor{dtype:DT_FLOAT,tensor_shape{dim{size:4}},float_val:[1,2,3,4]}}
	four_wide = Mul(sum, four) T=float32
	signature fixed_width(x) four_wide

	largest = Max(x, both) T=float32
	width = Cast(largest) SrcT=float32 DstT=int32
	range = Range(zero, width, last)
	columns = Cast(range) SrcT=int32 DstT=float32
	as_wide_as_largest = Mul(sum, columns) T=float32
	signature varying_width(x) sum as_wide_as_largest

	shape = Shape(x) T=float32
	noise = RandomUniform(shape) T=int32 dtype=float32
	signature random(x) noise`

func loadBatched(t *testing.T, batching Batching) *Model {
	encoded, err := proto.Marshal(&tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{graphtest.Parse(t, batchedModel)}})
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, modelfile.BinaryName), encoded, 0o600))
	quiet := loader.WithLogger(slog.New(slog.DiscardHandler))
	model, err := Load(t.Context(), dir, &Options{Batching: &batching, Loader: []loader.Option{quiet}})
	require.NoError(t, err)
	t.Cleanup(func() { _ = model.Close() })
	return model
}

// oneRow has a row for each input of a call, by name.
type oneRow = map[string][]float32

// requireAsAlone runs some calls as one batch, and holds each to the answer that it gets alone.
func requireAsAlone(t *testing.T, e *entry, calls ...oneRow) {
	t.Helper()
	var members []*member
	for _, call := range calls {
		inputs := map[string]Tensor{}
		for name, values := range call {
			var err error
			inputs[name], err = NewTensor(values, 1, int64(len(values)))
			require.NoError(t, err)
		}
		_, values, err := e.bind(inputs)
		require.NoError(t, err)
		members = append(members, &member{ctx: t.Context(), inputs: values, rows: 1, done: make(chan struct{})})
	}
	e.batcher.run(e.usual, append([]*member{}, members...))
	for i, m := range members {
		want, err := e.usual.run(t.Context(), m.inputs)
		require.NoError(t, err)
		require.NoError(t, m.err)
		require.Equal(t, fmt.Sprint(want), fmt.Sprint(m.outputs), "call %d", i)
	}
}

// Each case's last batch is the fifth, which is the first that is not checked for its number alone.
func TestABatchGivesEachCallItsOwnWidths(t *testing.T) {
	model := loadBatched(t, Batching{Pad: true})
	for signature, test := range map[string]struct {
		harmless, last []oneRow
		stops          bool
	}{
		"two_inputs": {
			harmless: []oneRow{{"x": {1, 2}, "other": {1, 2}}, {"x": {1, 2, 3}, "other": {1, 2, 3}}},
			last:     []oneRow{{"x": {1}, "other": {1, 2}}, {"x": {1, 2, 3}, "other": {1, 2, 3}}},
		},
		"fixed_width": {
			harmless: []oneRow{{"x": {1}}, {"x": {1, 2}}},
			last:     []oneRow{{"x": {1, 2, 3}}, {"x": {1, 2, 3, 4}}},
			stops:    true,
		},
		"varying_width": {
			harmless: []oneRow{{"x": {2}}, {"x": {2}}},
			last:     []oneRow{{"x": {2}}, {"x": {3}}},
		},
	} {
		t.Run(signature, func(t *testing.T) {
			e := model.signatures[signature]
			for range 4 {
				requireAsAlone(t, e, test.harmless...)
			}
			require.False(t, e.batcher.stopped.Load())
			requireAsAlone(t, e, test.last...)
			require.Equal(t, test.stops, e.batcher.stopped.Load())
		})
	}
}

func TestARandomSignatureIsBatchedOnlyByName(t *testing.T) {
	unbatched := loadBatched(t, Batching{}).Stats().Unbatched
	require.Len(t, unbatched, 1)
	require.Contains(t, unbatched["random"], "draws random numbers")
	require.NotNil(t, loadBatched(t, Batching{Signatures: []string{"random"}}).signatures["random"].batcher)
}
