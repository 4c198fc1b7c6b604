package command

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// forgery is added to a name. If printed unescaped, it would start new lines and send codes to the terminal.
const forgery = "\nFORGED\rFORGED\x1b[2K\u009b\u2028"

func requireNoForgery(t *testing.T, text string) {
	t.Helper()
	require.NotContains(t, text, "\nFORGED")
	require.False(t, strings.ContainsAny(text, "\r\x1b\u009b\u2028"), "%q", text)
}

func forgeKeys[V any](named map[string]V) map[string]V {
	forged := map[string]V{}
	for name, value := range named {
		forged[name+forgery] = value
	}
	return forged
}

func forgeMish(meta *tfpb.MetaGraphDef, edit func(*tfpb.NodeDef)) {
	for _, node := range graph.New(meta).Defs() {
		if node.GetOp() == "Addons>Mish" {
			edit(node)
		}
	}
}

// forgeries puts a forgery in each kind of name that the mish model has.
var forgeries = map[string]func(*tfpb.MetaGraphDef){
	"the signature, tags and version": func(meta *tfpb.MetaGraphDef) {
		signature := meta.GetSignatureDef()["serving_default"]
		signature.Inputs, signature.Outputs = forgeKeys(signature.GetInputs()), forgeKeys(signature.GetOutputs())
		meta.SignatureDef = forgeKeys(map[string]*tfpb.SignatureDef{"serve": signature})
		meta.MetaInfoDef.Tags[0] += forgery
		meta.MetaInfoDef.TensorflowVersion += forgery
	},
	"a tensor": func(meta *tfpb.MetaGraphDef) {
		meta.GetSignatureDef()["serving_default"].GetOutputs()["y"].Encoding = &tfpb.TensorInfo_Name{Name: forgery}
	},
	"an op": func(meta *tfpb.MetaGraphDef) { forgeMish(meta, func(node *tfpb.NodeDef) { node.Op += forgery }) },
	"a node and its attribute": func(meta *tfpb.MetaGraphDef) {
		forgeMish(meta, func(node *tfpb.NodeDef) { node.Name, node.Attr = node.GetName()+forgery, forgeKeys(node.GetAttr()) })
	},
	"a device": func(meta *tfpb.MetaGraphDef) {
		forgeMish(meta, func(node *tfpb.NodeDef) { node.Device = "/device:GPU:0" + forgery })
	},
	"an asset": func(meta *tfpb.MetaGraphDef) { meta.AssetFileDef = []*tfpb.AssetFileDef{{Filename: forgery}} },
}

func TestASignatureCannotForgeALineOfTheCommandsError(t *testing.T) {
	model := harness.Load(t, "mish").Edit(t, func(model *tfpb.SavedModel) { forgeries["the signature, tags and version"](model.GetMetaGraphs()[0]) })
	for _, flags := range [][]string{nil, {"--signature", "other"}, {"--tags", "other"}} {
		result := harness.Command(t, nil, append([]string{"run", model}, flags...)...)
		requireNoForgery(t, result.String())
		require.Contains(t, result.Stderr, `\nFORGED`, "the name is shown")
	}
}

func TestANameCannotForgeALineOfALogOrError(t *testing.T) {
	harness.Fresh(t, func() {
		var text strings.Builder
		// This handler, like the default one, writes a message as it is.
		asItIs := func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.MessageKey {
				text.WriteString(a.Value.String())
			}
			return a
		}
		logger := loader.WithLogger(slog.New(slog.NewTextHandler(&text, &slog.HandlerOptions{ReplaceAttr: asItIs})))
		for _, forge := range forgeries {
			path := harness.Load(t, "mish").Edit(t, func(model *tfpb.SavedModel) { forge(model.GetMetaGraphs()[0]) })
			saved, err := savedmodel.Prepare(t.Context(), path, logger, harness.WithOurs(t), loader.WithLibraries("/absent"+forgery))
			if err == nil {
				var model *inference.Model
				model, err = inference.LoadModel(t.Context(), saved, &inference.Options{SkipPrepare: true})
				if err == nil {
					_, unknown := model.Call(t.Context(), "other", nil)
					_, err = model.Call(t.Context(), "", nil)
					fmt.Fprintln(&text, unknown, model.Close())
				}
			}
			fmt.Fprintf(&text, "%+v\n", err)
		}
		requireNoForgery(t, text.String())
		require.Contains(t, text.String(), `opbridge: /absent\nFORGED`)
	})
}
