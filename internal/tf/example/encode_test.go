package example

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	pb "github.com/wamuir/graft/tensorflow/core/example/example_protos_go_proto"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
)

type object = map[string]any

var features = []Feature{
	{Name: "age", Type: Float, Shape: []int64{}},
	{Name: "f1", Type: Int, Shape: []int64{}, Optional: true},
	{Name: "grid", Type: Int, Shape: []int64{2, 3}, Optional: true},
	{Name: "home_city", Type: String, Shape: []int64{1}, Optional: true},
	{Name: "pairs", Type: Float, Shape: []int64{-1, 2}, Optional: true},
	{Name: "steps", Type: Int, Shape: []int64{2}, Optional: true, Sequence: true},
	{Name: "tags", Type: String, Shape: []int64{-1}, Optional: true, Sparse: true},
}

func TestValuesGetTheirFeaturesTypes(t *testing.T) {
	type name string
	three := uint8(3)
	for _, test := range []struct {
		key   string
		value any
		want  string
	}{
		{"age", &three, "float_list {value: 3}"},
		{"age", []any{true}, "float_list {value: 1}"},
		{"age", json.Number("1e-50"), "float_list {value: 0}"},
		{"f1", json.Number("-9223372036854775808"), "int64_list {value: -9223372036854775808}"},
		{"f1", 1e6, "int64_list {value: 1000000}"},
		{"grid", []byte{1, 2, 3, 4, 5, 6}, "int64_list {value: [1, 2, 3, 4, 5, 6]}"},
		{"home_city", []byte{255, 0}, `bytes_list {value: "\377\0"}`},
		{"tags", []any{name("a"), []byte("b"), ""}, `bytes_list {value: ["a", "b", ""]}`},
		{"pairs", []float64{}, "float_list {}"},
		{"label", []any{1, 2.5}, "float_list {value: [1, 2.5]}"},
		{"f2", false, "int64_list {value: 0}"},
		{"label", [][]byte{{'a'}}, `bytes_list {value: "a"}`},
		{"label", []int{}, ""},
	} {
		serialized, err := NewEncoder(features).Encode(object{"age": 0, "steps": nil, "seen": time.Time{}, test.key: test.value})
		require.NoError(t, err, test)
		got, want := &pb.Example{}, &pb.Feature{}
		require.NoError(t, proto.Unmarshal([]byte(serialized), got))
		require.NoError(t, prototext.Unmarshal([]byte(test.want), want))
		require.True(t, proto.Equal(want, got.GetFeatures().GetFeature()[test.key]), "%v gave %v", test, got)
	}
}

func TestAnErrorNamesTheCauseAndListsTheFeatures(t *testing.T) {
	cycle := []any{nil}
	cycle[0] = cycle
	for want, example := range map[string]object{
		`feature "age" is missing`:                                                   {"age": (*int)(nil)},
		`"age" is of type float32, which cannot hold the string "3"`:                 {"age": "3"},
		`"age" is of type float32, which cannot hold the float 1e+39`:                {"age": 1e39},
		`"age" is of type float32, which cannot hold an object`:                      {"age": object{}},
		`"age" has 2 values, but its shape [] takes 1`:                               {"age": []int{1, 2}},
		`"age" has 0 values`:                                                         {"age": []int{}},
		`"f1" is of type int64, which cannot hold the float 2.5`:                     {"f1": 2.5},
		`"f1" is of type int64, which cannot hold the float 9.007199254740992e+15`:   {"f1": float64(1 << 53)},
		`"f1" is of type int64, which cannot hold the float NaN`:                     {"f1": math.NaN()},
		`"f1" is of type int64, which cannot hold the number 9223372036854775808`:    {"f1": uint64(1 << 63)},
		`"f1" is of type int64, which cannot hold the number 9223372036854775809`:    {"f1": json.Number("9223372036854775809")},
		`"grid" has 3 rows, but its shape [2, 3] takes 2`:                            {"grid": [][]int{{1, 2}, {3, 4}, {5, 6}}},
		`"grid" in row 0 has 2 values`:                                               {"grid": [][]int{{1, 2}, {3, 4, 5, 6}}},
		`"pairs" has 1 value, but its shape [?, 2] takes a multiple of 2`:            {"pairs": 1},
		`"pairs" in row 0 is of type float32, which cannot hold lists nested deeper`: {"pairs": cycle},
		`"tags" is of type string, which cannot hold the number 7`:                   {"tags": 7},
		`"tags" is of type string, which cannot hold a null in a list`:               {"tags": []any{"a", nil}},
		`"steps" is a sequence`:                                                      {"steps": 1},
		`"steps" at step 1 has 1 value`:                                              {"steps": [][]int{{1, 2}, {3}}},
		`reads no "agee": rename it to "age"`:                                        {"agee": 1},
		`reads no "homeCity": rename it to "home_city"`:                              {"age": 1, "homeCity": "Oslo"},
		`reads none of its keys, such as "features"`:                                 {"features": object{"age": 1}},
	} {
		_, err := NewEncoder(features).Encode(example)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, `The features are "age": float32[], required; "f1": int64[], optional; `)
	}
	_, err := NewEncoder(features).Encode(object{"age": 1, "tag": "x", "tags": nil})
	require.NoError(t, err, "the remedy for a key that only looks like a slip")
	_, err = NewEncoder(nil).Encode(object{"seen": time.Time{}})
	require.ErrorContains(t, err, "cannot hold a time.Time")
}

func TestResembles(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"city", "ctiy"}: true, {"city", "cit"}: true, {"city", "citty"}: true, {"city", "sity"}: true, {"age", "ag"}: true,
		{"city", "cats"}: false, {"x", "y"}: false, {"id", "ip"}: false, {"item1", "item2"}: false, {"item1", "item10"}: false,
	} {
		require.Equal(t, want, resembles(pair[0], pair[1]), pair)
		require.Equal(t, want, resembles(pair[1], pair[0]), pair)
	}
}

func BenchmarkEncode(b *testing.B) {
	var features []Feature
	example := object{}
	for i := range 39 {
		f := Feature{Name: fmt.Sprint("feature", i), Type: []string{Float, Int, String}[i%3], Shape: []int64{}}
		features, example[f.Name] = append(features, f), []any{0.5, 1234, "text"}[i%3]
	}
	encoder := NewEncoder(features)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := encoder.Encode(example); err != nil {
			b.Fatal(err)
		}
	}
}
