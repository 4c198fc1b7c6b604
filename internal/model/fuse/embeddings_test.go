package fuse

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/fused"
)

var tablesAndIDs = scalars + counting("table", 5, 2) + `"ids = Placeholder() dtype=int32"; "wide = Placeholder() dtype=int64"
	"real = Placeholder() dtype=float32"; x := input(-1, 3); plain := GatherV2(table, ids, zero)
`

func fuseEmbeddings(t *testing.T, source string) *Run {
	r := &Run{Context: t.Context(), Graph: parse(t, tablesAndIDs+source)}
	faults := r.Graph.Verify()
	require.NoError(t, Embeddings(r))
	require.Empty(t, r.Graph.Verify().Since(faults))
	return r
}

// showFirstPiece writes what a fused node takes as its first piece, and the steps that it does on that.
func showFirstPiece(node *graph.Node) string {
	source := node.Attr("source").GetList().GetI()[0]
	if source < 0 {
		return node.Input(0).Node().Op()
	}
	ids := node.Input(int(node.Attr("N").GetI() + source)).Node()
	text := ids.Name()
	if len(ids.Inputs()) > 0 {
		text = ids.Op()
	}
	for _, name := range fused.LookupAttrs[1:] {
		if value := node.Attr(name).GetList().GetI()[0]; value != 0 {
			text += fmt.Sprint(" ", name, "=", value)
		}
	}
	for _, before := range node.Controls() {
		text += " ^" + before.Name()
	}
	return text
}

func TestEmbeddings(t *testing.T) {
	at := func(ids string) string { return "GatherV2(table, " + ids + ", zero)" }
	cut := func(begin, end, masks string) string {
		return at(fmt.Sprintf(`StridedSlice(ids, ints(0, %s), ints(0, %s), ints(1, 1), "%s")`, begin, end, masks))
	}
	byBatchOf := func(of string) string {
		return `Reshape(plain, Pack(StridedSlice(Shape(` + of + `), ints(0), ints(1), ints(1), "shrink_axis_mask=1"), two))`
	}
	for piece, want := range map[string]string{
		at("ids"):                                   "ids",
		"Identity(plain)":                           "ids",
		`Identity(plain, "^x")`:                     "ids ^x",
		at("wide"):                                  "wide",
		at(`Cast(ids, "SrcT=int32 DstT=int64")`):    "ids",
		at(`Cast(wide, "SrcT=int64 DstT=int32")`):   "Cast",
		at(`Cast(real, "SrcT=float32 DstT=int32")`): "Cast", // as the other ids are int32

		at("SelectV2(Less(ids, zero), AddV2(ids, five), ids)"):                        "ids wraps=1",
		at(`SelectV2(Less(wide, zero), AddV2(wide, Cast(five, "DstT=int64")), wide)`): "wide wraps=1",
		at(`SelectV2(Less(ids, zero), AddV2(ids, two), ids, "T=int32")`):              "SelectV2",
		cut("2", "3", "begin_mask=1 end_mask=1 shrink_axis_mask=2"):                   "ids slice_axis=1 slice_begin=2",
		cut("2", "4", "ellipsis_mask=1"):                                              "ids slice_axis=-1 slice_begin=2 slice_size=2",
		cut("-1", "0", "ellipsis_mask=1 shrink_axis_mask=2 T=int32"):                  "StridedSlice",
		cut("2", "3", "begin_mask=1 shrink_axis_mask=2 T=int32"):                      "StridedSlice",
		cut("2", "3", "begin_mask=1 end_mask=1 new_axis_mask=2 T=int32"):              "StridedSlice",

		"Reshape(plain, ints(-1, 4))":                  "ids rows=-1 columns=4",
		"Reshape(plain, ints(3, 2))":                   "ids rows=3 columns=2",
		"Reshape(plain, ints(-1, 3))":                  "Reshape",
		"Reshape(plain, ints(-1, 1, 2))":               "Reshape",
		byBatchOf("plain"):                             "ids rows=-2 columns=2",
		byBatchOf("x"):                                 "Reshape",
		`Squeeze(plain, "squeeze_dims={list{i:1}}")`:   "ids squeeze_axis=1",
		"Squeeze(plain)":                               "Squeeze",
		"GatherV2(table, ids, one)":                    "GatherV2",
		"GatherV2(x, ids, zero)":                       "GatherV2",
		`GatherV2(table, ids, zero, "batch_dims=1")`:   "GatherV2",
		`GatherV2(table, ids, zero, "@/device:GPU:0")`: "GatherV2",
	} {
		y := fuseEmbeddings(t, "y := ConcatV2("+piece+", plain, x, plain, minus)").Graph.Main().Node("y")
		require.Equal(t, fused.Embeddings, y.Op(), piece)
		require.Equal(t, want, showFirstPiece(y), piece)
	}
}

func TestEmbeddingsLeaveAConcatenationAlone(t *testing.T) {
	for source, reasons := range map[string]int{
		"y := ConcatV2(plain, x, one)": 0, "y := ConcatV2(plain, plain, ids)": 0, `y := ConcatV2(plain, plain, one, "@/device:GPU:0")`: 1,
	} {
		r := fuseEmbeddings(t, source)
		require.Equal(t, "ConcatV2", r.Graph.Main().Node("y").Op(), source)
		require.Len(t, r.Unfused, reasons, source)
	}
}

func TestEmbeddingsTakeHundredsOfLookupsInGroups(t *testing.T) {
	y := fuseEmbeddings(t, "y := ConcatV2("+strings.Repeat("plain, ", 2*fused.MaxPieces)+"x, one)").Graph.Main().Node("y")
	var ops []string
	for _, input := range y.Inputs() {
		ops = append(ops, input.Node().Op())
	}
	require.Equal(t, append(slices.Repeat([]string{fused.Embeddings}, 2), "Placeholder", "Const"), ops)
	require.EqualValues(t, 3, y.Attr("N").GetI())
}
