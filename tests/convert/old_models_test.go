package convert

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// textModel writes a model whose nodes compute y from a float input x. info goes in its meta_info_def.
func textModel(t *testing.T, info, nodes string) string {
	return harness.Write(t, fmt.Sprintf(`meta_graphs {
		meta_info_def { tags: "serve" %s }
		graph_def { node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } } %s }
		signature_def { key: "serving_default" value {
			inputs { key: "x" value { name: "x:0" dtype: DT_FLOAT } }
			outputs { key: "y" value { name: "y:0" dtype: DT_FLOAT } }
		} }
	}`, info, nodes), t.TempDir(), "saved_model.pbtxt")
}

func oneOpModel(t *testing.T, opType, attrs, info string) string {
	return textModel(t, info, fmt.Sprintf(`node { name: "y" op: %q input: "x" %s }`, opType, attrs))
}

// answerOf returns a model's y for an x, both in JSON.
func answerOf(t *testing.T, model *inference.Model, x string) string {
	input, err := inference.Parse([]byte(x), model.Info().Signatures["serving_default"].Inputs["x"])
	require.NoError(t, err)
	outputs, err := model.Call(t.Context(), "serving_default", map[string]inference.Tensor{"x": input})
	require.NoError(t, err)
	y, err := outputs["y"].MarshalJSON()
	require.NoError(t, err)
	return string(y)
}

// earlierOp is a node as an earlier release of Addons saved it.
type earlierOp struct {
	op, attrs, info, input, want string
	// rewrite is part of the reason why Prepare rewrites the model, or empty if it runs as it is.
	rewrite string
}

func earlierOps() map[string]earlierOp {
	const (
		typeT, dtype = `attr { key: "T" value { type: DT_FLOAT } }`, `attr { key: "dtype" value { type: DT_FLOAT } }`
		bounds       = `attr { key: "lower" value { f: -1 } } attr { key: "upper" value { f: 1 } }`
		oldShrink    = `stripped_op_list { op { name: "Addons>Hardshrink"
			input_arg { name: "features" type_attr: "T" } output_arg { name: "activations" type_attr: "T" }
			attr { name: "T" type: "type" }
			attr { name: "lower" type: "float" default_value { f: -1 } } attr { name: "upper" type: "float" default_value { f: 1 } } } }`
		oldDistance = `tensorflow_version: "2.15.0" stripped_op_list { op { name: "Addons>EuclideanDistanceTransform"
			input_arg { name: "images" type_attr: "dtype" } output_arg { name: "transformed_images" type_attr: "dtype" }
			attr { name: "dtype" type: "type" } } }`
		images, distances = "[[[[0], [0.25], [NaN]]], [[[256], [-1], [1]]]]", "[[[[0],[1],[2]]],[[[3.4028235e+38],[3.4028235e+38],[3.4028235e+38]]]]"
	)
	return map[string]earlierOp{
		"recorded defaults": {"Addons>Hardshrink", typeT, oldShrink, "[0.75, 2]", "[0,2]", "an older default, -1"},
		"dated defaults":    {"Addons>Hardshrink", typeT, `tensorflow_version: "2.0.0"`, "[0.75, 2]", "[0,2]", "an older default, -1"},
		"explicit bounds":   {"Addons>Hardshrink", typeT + bounds, oldShrink, "[0.75, 2]", "[0,2]", ""},
		"final defaults":    {"Addons>Hardshrink", typeT, `tensorflow_version: "2.1.0"`, "[0.75, 2]", "[0.75,2]", ""},
		"recorded input":    {"Addons>EuclideanDistanceTransform", dtype, oldDistance, images, distances, "an older form"},
		"no prefix":         {"EuclideanDistanceTransform", dtype, "", images, distances, "an older form"},
	}
}

func TestOpsAsEarlierReleasesDefinedThemRun(t *testing.T) {
	harness.Fresh(t, func() {
		for name, test := range earlierOps() {
			t.Run(name, func(t *testing.T) {
				path := oneOpModel(t, test.op, test.attrs, test.info)
				prepared := harness.MustPrepare(t, path)
				require.Equal(t, test.rewrite != "", prepared.Dir != prepared.SourceDir)
				require.Contains(t, fmt.Sprint(prepared.Report.Rewrites), test.rewrite)
				require.Equal(t, test.want, answerOf(t, harness.ServeNatively(t, path), test.input))
			})
		}
	})
}

func TestOpsAsEarlierReleasesDefinedThemConvert(t *testing.T) {
	for name, test := range earlierOps() {
		t.Run(name, func(t *testing.T) {
			converted := harness.MustConvert(t, oneOpModel(t, test.op, test.attrs, test.info))
			require.Equal(t, test.want, answerOf(t, serveOnStock(t, converted), test.input))
		})
	}
}

func TestAnOpWrittenInGoIsNotConverted(t *testing.T) {
	result := harness.Command(t, nil, "convert", oneOpModel(t, "Addons>ParseTime", "", ""), t.TempDir())
	require.Equal(t, 1, result.Code, result)
	require.Contains(t, result.Stderr, "Addons>ParseTime cannot be composed")
}

// In TensorFlow 1's loops, a node that depends on nothing of its iteration belongs to another frame.
func TestConversionInsideAnOldLoop(t *testing.T) {
	const typeT, frame = `attr { key: "T" value { type: DT_FLOAT } }`, `attr { key: "frame_name" value { s: "loop" } }`
	nodes := `node { name: "one" op: "Const" input: "^merge" attr { key: "dtype" value { type: DT_FLOAT } }
		attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape {} float_val: 1 } } } }
		node { name: "cond" op: "LoopCond" input: "more" }`
	for _, node := range []string{
		`name: "enter" op: "Enter" input: "x" ` + frame,
		`name: "merge" op: "Merge" input: ["enter", "next"] attr { key: "N" value { i: 2 } }`,
		`name: "more" op: "Greater" input: ["merge", "one"]`,
		`name: "switch" op: "Switch" input: ["merge", "cond"]`,
		`name: "shrink" op: "Addons>Softshrink" input: "switch:1"`,
		// The name that the conversion would take is in use.
		`name: "shrink/opbridge/inputs" op: "Identity" input: "shrink"`,
		`name: "next" op: "NextIteration" input: "shrink/opbridge/inputs"`,
		`name: "y" op: "Exit" input: "switch"`,
	} {
		nodes += "node { " + node + " " + typeT + " }"
	}
	model, input := textModel(t, "", nodes), harness.Write(t, "3.25", t.TempDir(), "x.json")
	require.Equal(t, "0.75", answerOf(t, serveOnStock(t, harness.MustConvert(t, model)), "3.25"))
	for _, mode := range []string{"native", "fallback"} {
		result := harness.Command(t, nil, "run", model, "--input", input, "--mode", mode)
		require.Equal(t, "y: float32[]\n0.75\n", result.Stdout, result)
	}
}
