package stopping

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// fusedLayerModel writes a model whose GRU takes n steps, up to 20 million. Each takes tens of microseconds.
func fusedLayerModel(t *testing.T) string {
	ints := func(name string, values ...int) (text string) {
		for _, value := range values {
			text += fmt.Sprint(",int_val:", value)
		}
		return fmt.Sprintf("%s = Const() dtype=int32 value={tensor{dtype:DT_INT32,tensor_shape{dim{size:%d}}%s}};", name, len(values), text)
	}
	zeros := func(name string, shape ...int) string {
		return ints(name+"_shape", shape...) + fmt.Sprintf("%s = Fill(%[1]s_shape, zero) T=float32;", name)
	}
	meta := graphtest.Parse(t, `signature layer(n) y; n = Placeholder() dtype=int32
		zero = Const() dtype=float32 value={tensor{dtype:DT_FLOAT}}; mask = Const() dtype=bool value={tensor{dtype:DT_BOOL}};`+
		ints("go_on", 1)+ints("both", 0, 1)+ints("most", 1, 20_000_000, 1)+zeros("w", 96, 1, 16)+zeros("r", 96, 512, 16)+zeros("b", 4, 512)+zeros("h", 1, 512)+`
		shape = Minimum(most, n) T=int32; x = Fill(shape, zero) T=float32
		gru = Opbridge>GRU(x, mask, go_on, w, r, b, h) T=float32 N=1 M=1 backwards={list{i:0}}
		total = Sum(gru, both) T=float32; nothing = Cast(total) SrcT=float32 DstT=int32; y = AddV2(n, nothing) T=int32`)
	signature := meta.GetSignatureDef()["layer"]
	signature.GetInputs()["n"].Dtype, signature.GetOutputs()["y"].Dtype = tfpb.DataType_DT_INT32, tfpb.DataType_DT_INT32
	dir := t.TempDir()
	harness.Write(t, harness.Marshal(t, &tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{meta}}), dir, "saved_model.pb")
	return dir
}

func TestAFusedLayerStopsWithItsContext(t *testing.T) {
	harness.Fresh(t, func() {
		library := loader.WithLibraryPath(filepath.Dir(harness.Library(t)))
		requireLoopsStop(t, harness.Serve(t, fusedLayerModel(t), &inference.Options{Loader: []loader.Option{library, loader.WithMode(loader.Native)}}), "layer")
	})
}
