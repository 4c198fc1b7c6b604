package fuse

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/opbridge-go/opbridge/internal/model/weights"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
)

// literal writes a constant of the given shape. Its last value repeats to fill that shape.
func literal(dtype, field string, shape []int, values ...any) string {
	text := "dtype:" + dtype + ",tensor_shape{"
	for _, size := range shape {
		text += fmt.Sprintf("dim{size:%d}", size)
	}
	text += "}"
	for _, value := range values {
		text += fmt.Sprintf(",%s:%v", field, value)
	}
	return `Const("value={tensor{` + text + `}}")`
}

func filledWith(value float64, shape ...int) string {
	return literal("DT_FLOAT", "float_val", shape, value)
}

// pairs writes the paddings of a Pad.
func pairs(values ...any) string {
	return literal("DT_INT32", "int_val", []int{len(values) / 2, 2}, values...)
}

const valid = `padding='VALID' strides=[1,1,1,1]`

// conv writes a Conv2D by the weights w.
func conv(x string, attrs ...string) string {
	return fmt.Sprintf(`Conv2D(%s, w, "%s")`, x, strings.Join(append([]string{valid}, attrs...), " "))
}

// checkImages is check for models that have images x and z, weights w and d filled with 2, and
// a vector b filled with 3. In a model, brackets hold a list of integers. The result shows each
// new constant as its first element, and leaves out attributes that have their usual values.
func checkImages(t *testing.T, changes map[string]change) {
	tidy := func(r *Run) error {
		weights.Simplify(r.Graph)
		for _, node := range r.Graph.Main().Nodes() {
			for name, value := range node.Attrs() {
				usual := []string{"[1, 1]", "[0, 0, 0, 0]", "'EXPLICIT'"}
				if strings.HasPrefix(node.Op(), fused.Family.Prefix) && (name == "channels" && node.Op() == fused.Conv || slices.Contains(usual, opdef.Format(value))) {
					node.SetAttr(name, nil)
				}
			}
		}
		r.Graph.Commit()
		return nil
	}
	start := fmt.Sprintf("x := input(-1, -1, -1, 2); z := input(-1, -1, -1, 4); w := %s; d := %s; b := %s",
		filledWith(2, 3, 3, 2, 4), filledWith(2, 3, 3, 4, 1), filledWith(3, 4))
	for name, c := range changes {
		changes[name] = change{strings.NewReplacer("=[", "={list{i:[", "]", "]}}").Replace(c.model), c.want}
	}
	check(t, start, changes, Swishes, Convolutions, BetweenConvolutions, Separable, tidy)
}

const plain = "Conv(x, 2, 0, 0)"

func TestConvolutions(t *testing.T) {
	depthwise := func(attrs string) string { return `y := DepthwiseConv2dNative(z, d, "` + valid + " " + attrs + `")` }
	checkImages(t, map[string]change{
		"plain":   {"y := " + conv("x"), plain},
		"grouped": {"y := " + conv("z"), "Conv(z, 2, 0, 0)"},
		"a window": {
			"y := " + conv("x", "padding='SAME' strides=[1,2,3,1] dilations=[1,4,5,1]"),
			"Conv(x, 2, 0, 0, dilations=[4, 5], padding=SAME, strides=[2, 3])",
		},
		"explicit padding": {
			"y := " + conv("x", "padding='EXPLICIT' explicit_paddings=[0,0,1,2,3,4,0,0]"), "Conv(x, 2, 0, 0, paddings=[1, 2, 3, 4])",
		},
		"a stride over the batch":  {"y := " + conv("x", "strides=[2,1,1,1]"), because(errWindow)},
		"a group for each channel": {"v := " + filledWith(2, 3, 3, 1, 4) + `; y := Conv2D(z, v, "` + valid + `")`, "DepthwiseConv(z, 2, 0)"},
		"a wide window to colours": {"v := " + filledWith(2, 5, 5, 8, 3) + `; y := Conv2D(x, v, "` + valid + `")`, because(errNarrow)},
		"a filter of colours":      {"v := " + filledWith(2, 3, 3, 2, 3) + `; y := Conv2D(x, v, "` + valid + `")`, because(errNarrow)},
		"weights that may change":  {`v := weight(3, 3, 2, 4); y := Conv2D(x, v, "` + valid + `")`, stays},
		"depthwise":                {depthwise(""), "DepthwiseConv(z, 2, 0)"},
		"depthwise, dilated":       {depthwise("dilations=[1,2,2,1]"), because(errWindow)},
	})
}

func TestWindowsTakeOnZerosBeforeThem(t *testing.T) {
	sides := pairs(0, 0, 1, 2, 3, 4, 0, 0)
	padded, pool := "Pad(x, "+sides+")", `ksize=[1,3,3,1] strides=[1,2,2,1] padding=`
	checkImages(t, map[string]change{
		"a convolution":  {"y := " + conv(padded), "Conv(x, 2, 0, 0, paddings=[1, 2, 3, 4])"},
		"and SAME":       {"y := " + conv(padded, "padding='SAME'"), "Conv(Pad(x, const), 2, 0, 0, padding=SAME)"},
		"of channels":    {"y := " + conv("Pad(x, "+pairs(0, 0, 1, 1, 1, 1, 0, 2)+")"), "Conv(Pad(x, const), 2, 0, 0)"},
		"of other value": {"y := " + conv("PadV2(x, "+sides+", 1)"), "Conv(PadV2(x, const, 1), 2, 0, 0)"},
		"of a sequence": {
			"y := " + conv("ExpandDims(Pad(x, "+pairs(0, 0, 4, 0, 0, 0)+"), ints(-3))"), "Conv(ExpandDims(x, const), 2, 0, 0, paddings=[0, 0, 4, 0])",
		},
		"a pool": {
			"y := MaxPool(Pad(" + conv("x") + ", " + sides + `), "` + pool + `'VALID'")`,
			"Pool(" + plain + ", paddings=[1, 2, 3, 4], reduction=max, size=[3, 3], strides=[2, 2])",
		},
		"a pool's own padding": {
			"y := MaxPool(" + conv("x") + `, "` + pool + `'EXPLICIT' explicit_paddings=[0,0,1,1,1,1,0,0]")`, "MaxPool(" + plain + ")",
		},
	})
}

func TestConvolutionsTakeOnWhatFollows(t *testing.T) {
	c := conv("x")
	norm := func(x, attrs string) string {
		return fmt.Sprintf(`FusedBatchNormV3(%s, b, b, %s, %s, "epsilon=1.0 %s")`, x, filledWith(5, 4), filledWith(3, 4), attrs)
	}
	checkImages(t, map[string]change{
		"a bias and a batch norm": {"y := " + norm("BiasAdd("+c+", b)", "is_training=false"), "Conv(x, 3, 0, 0)"},
		"one that trains":         {"y := " + norm(c, "is_training=true"), "FusedBatchNormV3(" + plain + ", 3, 3, 5, 3)"},
		"arithmetic":              {"y := Sub(RealDiv(Mul(b, AddV2(" + c + ", " + filledWith(1, 1, 1, 1, 4) + ")), 4), b)", "Conv(x, 1.5, -2.25, 0)"},
		"a difference from it":    {"y := Sub(b, " + c + ")", "Sub(3, " + plain + ")"},
		"a factor for each row":   {"y := Mul(" + c + ", " + filledWith(3, 4, 1) + ")", "Mul(" + plain + ", 3)"},
		"a term of higher rank":   {"y := AddV2(" + c + ", " + filledWith(3, 1, 1, 1, 1, 4) + ")", "AddV2(" + plain + ", 3)"},
		"a bias that is short":    {"y := BiasAdd(" + c + ", " + filledWith(3, 1) + ")", "BiasAdd(" + plain + ", 3)"},
		"a factor after relu":     {"y := Mul(Relu(" + c + "), b)", "Mul(Conv(x, 2, 0, 0, activation=relu), 3)"},
		"a factor after a sum":    {"y := Mul(AddV2(" + c + ", z), b)", "Mul(Conv(x, 2, 0, z), 3)"},
		"a residual first":        {"y := Relu6(AddV2(z, " + c + "))", "Conv(x, 2, 0, z, activation=relu6, residual_first=true)"},
		"a residual last":         {"y := AddV2(Sigmoid(" + c + "), z)", "Conv(x, 2, 0, z, activation=sigmoid)"},
		"a broadcast residual":    {"r := input(-1, 1, 1, 4); y := AddV2(shaped(" + c + ", -1, -1, -1, 4), r)", "AddV2(" + plain + ", r)"},
		"its own residual":        {"c := " + c + "; y := AddV2(c, c)", "AddV2(" + plain + ", " + plain + ")"},
		"the shortcut, in turn":   {"y := AddV2(" + conv("Neg(x)") + ", " + c + ")", "Conv(x, 2, 0, Conv(Neg(x), 2, 0, 0))"},
		"depthwise":               {`y := Tanh(Mul(DepthwiseConv2dNative(z, d, "` + valid + `"), b))`, "DepthwiseConv(z, 6, 0, activation=tanh)"},
		"after a squeeze": {
			"s := Squeeze(" + c + `, "squeeze_dims=[-3]"); y := Relu(AddV2(s, Mul(Squeeze(` + conv("z") + `, "squeeze_dims=[1]"), b)))`,
			"Squeeze(Conv(x, 2, 0, Conv(z, 6, 0, 0), activation=relu, residual_first=true))",
		},
		"a squeeze of any axes": {"y := Relu(Squeeze(" + c + "))", "Relu(Squeeze(" + plain + "))"},
	})
}

func TestConvolutionsTakeOnTheirDilation(t *testing.T) {
	dilated := func(inner, block, crops string) string {
		return fmt.Sprintf("s := SpaceToBatchND(x, ints(2, 3), %s); y := BatchToSpaceND(%s, %s, %s)", pairs(2, 3, 3, 5), inner, block, crops)
	}
	const checked = "Reshape(x, AddV2(Shape(x), Size(SpaceToBatchND(Slice(x, const, const), const, const))))"
	left := func(attrs string) string {
		return "BatchToSpaceND(Conv(SpaceToBatchND(x, const, const), 2, 0, 0" + attrs + "), const, const)"
	}
	checkImages(t, map[string]change{
		"plain":             {dilated(conv("s"), "ints(2, 3)", pairs(0, 1, 0, 2)), "Conv(" + checked + ", 2, 0, 0, dilations=[2, 3], paddings=[2, 2, 3, 3])"},
		"another block":     {dilated(conv("s"), "ints(3, 2)", pairs(0, 1, 0, 2)), left("")},
		"cropped far":       {dilated(conv("s"), "ints(2, 3)", pairs(0, 4, 0, 2)), left("")},
		"with a stride":     {dilated(conv("s", "strides=[1,2,2,1]"), "ints(2, 3)", pairs(0, 0, 0, 0)), left(", strides=[2, 2]")},
		"with more padding": {dilated(conv("s", "padding='SAME'"), "ints(2, 3)", pairs(0, 0, 0, 0)), left(", padding=SAME")},
	})
}

func TestTransposesAroundConvolutionsCancel(t *testing.T) {
	first := func(x string) string { return "Transpose(" + x + ", ints(0, 3, 1, 2))" }
	last := func(x string) string { return "Transpose(" + x + ", ints(0, 2, 3, 1))" }
	c := first(conv("x"))
	checkImages(t, map[string]change{
		"around an activation": {"y := " + conv(last("Relu("+c+")")), "Conv(Conv(x, 2, 0, 0, activation=relu), 2, 0, 0)"},
		"around a padding": {
			"y := " + conv(last("Pad("+c+", "+pairs(0, 0, 0, 0, 1, 2, 3, 4)+")")), "Conv(" + plain + ", 2, 0, 0, paddings=[1, 2, 3, 4])",
		},
		"a factor for each channel": {"y := Mul(" + c + ", " + filledWith(3, 4, 1, 1) + ")", "Transpose(Conv(x, 6, 0, 0), const)"},
		"a factor for each column":  {"y := Mul(" + c + ", b)", "Transpose(Mul(" + plain + ", 3), const)"},
		"a bias for each column":    {"y := BiasAdd(" + c + ", b)", "BiasAdd(Transpose(" + plain + ", const), 3)"},
		"a residual of any rank":    {"y := AddV2(" + c + ", " + first("z") + ")", "Transpose(Conv(x, 2, 0, EnsureShape(z)), const)"},
		"a mean":                    {"y := Mean(" + c + ", ints(2, 3))", "SpatialMean(" + plain + ", axes=2)"},
		"layers in NCHW": {
			"y := " + conv(`BiasAdd(`+conv("x", "data_format='NCHW' strides=[1,1,2,3]")+`, b, "data_format='NCHW'")`, "data_format='NCHW'"),
			"Transpose(Conv(Conv(Transpose(x, const), 2, 3, 0, strides=[2, 3]), 2, 0, 0), const)",
		},
	})
}

func TestStepsBetweenConvolutions(t *testing.T) {
	images := func(x string) string { return "shaped(" + x + ", -1, -1, -1, 2)" }
	before := func(x string) string { return "y := " + conv(images(x)) }
	feeds := func(x string) string { return "Conv(" + x + ", 2, 0, 0)" }
	norm := `FusedBatchNormV3(z, b, b, b, b, "epsilon=1.0 is_training=false")`
	checkImages(t, map[string]change{
		"a batch norm":    {before("Relu(" + images(norm) + ")"), feeds("ScaleShift(z, 1.5, -1.5, activation=relu, batch_norm=true)")},
		"a normalisation": {before("Sub(RealDiv(" + images("Mul(x, 8)") + ", 2), b)"), feeds("ScaleShift(x, 4, -3)")},
		"a mean first":    {before("RealDiv(" + images("Sub(x, b)") + ", 2)"), feeds("ScaleShift(ScaleShift(x, 1, -3), 0.5, 0)")},
		"a gate":          {before("AddV2(" + images("Mul(x, z)") + ", x)"), feeds("ScaleShift(x, z, x)")},
		"small images":    {"y := " + conv("shaped(Mul(x, z), -1, 1, 1, 2)"), feeds("Mul(x, z)")},
		"no convolution":  {"y := " + images("Mul(x, z)"), stays},
		"a mean":          {"y := Mean(" + conv("x") + `, ints(2, 1), "keep_dims=true")`, "SpatialMean(" + plain + ", axes=2, keep_dims=true)"},
		"a concatenation": {before("ConcatV2(x, z, int(3))"), feeds("Concat(x, z, N=2, axis=3)")},
		"another mean":    {"y := Mean(" + conv("x") + ", ints(1, 3))", "Mean(" + plain + ", const)"},
	})
}

func TestSeparableConvolutionsAreJoined(t *testing.T) {
	layer := func(op, x string, shape ...int) string {
		return fmt.Sprintf(`%s(%s, %s, "%s")`, op, x, filledWith(float64(shape[3]), shape...), valid)
	}
	expanded := func(x string) string { return "Relu6(" + layer("Conv2D", x, 1, 1, 2, 4) + ")" }
	filtered := func(x string) string { return layer("DepthwiseConv2dNative", x, 3, 3, 4, 1) }
	projected := func(x string) string { return layer("Conv2D", x, 1, 1, 4, 2) }
	const p = "p := checked(-1, -1, -1, 2);"
	checkImages(t, map[string]change{
		"all three": {
			p + "y := AddV2(p, " + projected(filtered(expanded("p"))) + ")",
			"SeparableConv(p, 4, 0, 1, 0, 2, 0, p, channels=2, expanded=4, expansion_activation=relu6)",
		},
		"no projection": {p + "y := " + filtered(expanded("p")), "SeparableConv(p, 4, 0, 1, 0, 0, 0, 0, channels=0, expanded=4, expansion_activation=relu6)"},
		"channels that may be groups": {
			"y := " + projected(filtered(expanded("x"))), "SeparableConv(Conv(x, 4, 0, 0, activation=relu6), 0, 0, 1, 0, 2, 0, 0, channels=2, expanded=0)",
		},
		"a multiplier":            {"y := " + projected(layer("DepthwiseConv2dNative", "x", 3, 3, 2, 2)), "Conv(DepthwiseConv(x, 2, 0), 2, 0, 0)"},
		"a projection in groups":  {"y := " + layer("Conv2D", filtered("z"), 1, 1, 2, 2), "Conv(DepthwiseConv(z, 1, 0), 2, 0, 0)"},
		"a wider projection":      {"y := " + layer("Conv2D", filtered("z"), 1, 3, 4, 2), "Conv(DepthwiseConv(z, 1, 0), 2, 0, 0)"},
		"a residual that is last": {"y := AddV2(x, Relu(" + projected(filtered("z")) + "))", "Conv(DepthwiseConv(z, 1, 0), 2, 0, x, activation=relu)"},
	})
}
