package families

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/text"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/fixtures"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestTextOpsComeWithPrepareAndNotWithRegisterAll(t *testing.T) {
	harness.Fresh(t, func() {
		harness.MustRegister(t, harness.WithOurs(t))
		runtime, err := capi.Open()
		require.NoError(t, err)
		for _, op := range text.Family.Ops() {
			require.Nil(t, runtime.OpDef(op.Name()), op.Name())
		}

		logged := harness.CaptureLog(t)
		for _, name := range []string{"bert_tokenizer", "fast_wordpiece", "sentence_piece", "viterbi"} {
			fixture, err := fixtures.Read(harness.Root(t, "tests/fixtures", name))
			require.NoError(t, err)
			for _, mode := range []loader.Mode{loader.Native, loader.Auto, loader.Fallback} {
				model, err := savedmodel.Prepare(t.Context(), fixture.Model, loader.WithMode(mode))
				require.NoError(t, err, mode)
				require.Empty(t, harness.Codes(model.Report), "%s, %s", name, mode)
				_, err = fixture.CheckOnce(model.Dir)
				require.NoError(t, err, "%s, %s", name, mode)
			}
		}
		for _, record := range logged() {
			require.NotEqual(t, "WARN", record["level"], record)
		}
	})
}

// withEmbeddedModel returns a copy of a fixture in which the tokenizer's model is changed.
func withEmbeddedModel(t *testing.T, name string, change func([]byte) []byte) string {
	return harness.Load(t, name).Edit(t, func(model *tfpb.SavedModel) {
		for _, node := range graph.New(model.GetMetaGraphs()[0]).Defs() {
			if proto := node.GetAttr()["model"]; proto != nil {
				node.Attr["model"] = tfpb.StringAttr(string(change(proto.GetS())))
			}
			if flatbuffer := node.GetAttr()["value"].GetTensor(); flatbuffer.GetDtype() == tfpb.DataType_DT_UINT8 {
				flatbuffer.TensorContent = change(flatbuffer.GetTensorContent())
				flatbuffer.TensorShape.Dim[0].Size = int64(len(flatbuffer.GetTensorContent()))
				delete(node.Attr, "_output_shapes")
			}
		}
	})
}

// withLaterField gives a flatbuffer's root table a field that no schema has yet, by a new vtable at the end.
func withLaterField(flatbuffer []byte) []byte {
	const vtableSize, laterOffset = 64, 4
	order := binary.LittleEndian
	root := int(order.Uint32(flatbuffer))
	old := flatbuffer[root-int(int32(order.Uint32(flatbuffer[root:]))):]
	vtable := make([]byte, vtableSize)
	copy(vtable, old[:order.Uint16(old)])
	order.PutUint16(vtable, vtableSize)
	order.PutUint16(vtable[vtableSize-2:], laterOffset)
	order.PutUint32(flatbuffer[root:], uint32(root-len(flatbuffer)))
	return slices.Concat(flatbuffer, vtable)
}

func TestAnEmbeddedModelThatCannotBeServedIsAnErrorAtStartUp(t *testing.T) {
	cutShort := func(model []byte) []byte { return model[:len(model)/2] }
	// It sets trainer_spec.model_type, which has four values, to 9.
	ofLaterType := func(model []byte) []byte { return slices.Concat(model, []byte{2<<3 | 2, 2, 3 << 3, 9}) }
	for _, test := range []struct {
		fixture   string
		change    func([]byte) []byte
		op, cause string
	}{
		{"fast_wordpiece", cutShort, "FastWordpieceTokenizeWithOffsets", "damaged"},
		{"fast_wordpiece", withLaterField, "FastWordpieceTokenizeWithOffsets", "upgrade opbridge"},
		{"sentence_piece", cutShort, "SentencepieceOp", "SentencePiece model cannot be used"},
		{"sentence_piece", ofLaterType, "SentencepieceOp", "model type, 9,"},
	} {
		_, err := savedmodel.Prepare(t.Context(), withEmbeddedModel(t, test.fixture, slices.Clone))
		require.NoError(t, err, "the edit alone does no harm")

		model, err := savedmodel.Prepare(t.Context(), withEmbeddedModel(t, test.fixture, test.change))
		require.ErrorIs(t, err, abi.InvalidNode, test.fixture)
		require.ErrorContains(t, err, test.cause)
		require.Equal(t, []string{test.op}, model.Problems[0].Ops)
	}
}
