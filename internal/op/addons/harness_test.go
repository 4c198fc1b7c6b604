package addons_test

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/addons"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/isatest"
	"github.com/opbridge-go/opbridge/internal/source/gokernel"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

// One case runs every way in one process: the native kernel under the op's own
// name, and the fallback under another prefix. converted_test.go has the third way.
var ways = map[string]string{"native": "Addons>", "fallback": "Fallback>"}

// checkedWays returns the ways that each case is checked in.
func checkedWays() map[string]string {
	if isatest.NativeOnly() {
		return map[string]string{"native": ways["native"]}
	}
	return ways
}

var rt *capi.TensorFlow

const (
	f16 = tfpb.DataType_DT_HALF
	f32 = tfpb.DataType_DT_FLOAT
	f64 = tfpb.DataType_DT_DOUBLE
	i32 = tfpb.DataType_DT_INT32
	i64 = tfpb.DataType_DT_INT64
)

var floatTypes = []tfpb.DataType{f16, f32, f64}

func TestMain(m *testing.M) {
	// Seeded, unless the command line says otherwise.
	_ = flag.Set("rapid.seed", "20200421")
	_ = flag.Set("rapid.nofailfile", "true")
	_ = os.Setenv("TF_CPP_MIN_LOG_LEVEL", "2")
	if err := setUp(); err != nil {
		log.Fatalf("%v\nRun the tests with `make test`.", err)
	}
	code := m.Run()
	ranAll := flag.Lookup("test.run").Value.String() == "" && flag.Lookup("test.list").Value.String() == ""
	if missed := unconverted(); code == 0 && ranAll && !isatest.NativeOnly() && missed != nil {
		log.Fatalf("no test has converted %v", missed)
	}
	os.Exit(code)
}

func setUp() (err error) {
	library := os.Getenv("OPBRIDGE_TEST_LIBRARY")
	if library == "" {
		return errors.New("OPBRIDGE_TEST_LIBRARY is not set")
	}
	report, err := loader.RegisterAll(loader.WithMode(loader.Native), loader.WithLibraryPath(filepath.Dir(library)))
	if err != nil {
		return err
	}
	if got := report.Libraries[0].Path; filepath.Dir(got) != filepath.Dir(library) {
		return fmt.Errorf("%s was loaded in place of %s", got, library)
	}
	rt, err = capi.Open()
	if err != nil {
		return err
	}
	for _, op := range addons.Family.Ops() {
		if err := gokernel.Register(rt, strings.Replace(op.Name(), "Addons>", "Fallback>", 1), op); err != nil {
			return err
		}
	}
	return nil
}

// call is one use of an op.
type call struct {
	// op lacks the prefix.
	op string
	// attrs need not hold the type attributes that follow from the inputs.
	attrs  catalog.Attrs
	inputs []tensor.Tensor
}

// graph returns the node, named "op", on placeholders of unknown shape.
func (c call) graph(prefix string) (graph *tfpb.GraphDef, feeds, fetches []string) {
	def := rt.OpDef(prefix + c.op)
	node := &tfpb.NodeDef{Name: "op", Op: prefix + c.op, Attr: map[string]*tfpb.AttrValue{}}
	maps.Copy(node.Attr, c.attrs)
	graph = &tfpb.GraphDef{Versions: &tfpb.VersionDef{Producer: 987}}
	for i, arg := range def.GetInputArg() {
		dtype := tfpb.TypeAttr(c.inputs[i].Type)
		if arg.GetTypeAttr() != "" {
			node.Attr[arg.GetTypeAttr()] = dtype
		}
		node.Input = append(node.Input, arg.GetName())
		graph.Node = append(graph.Node, &tfpb.NodeDef{Name: arg.GetName(), Op: "Placeholder", Attr: catalog.Attrs{"dtype": dtype}})
	}
	for i := range def.GetOutputArg() {
		fetches = append(fetches, fmt.Sprint("op:", i))
	}
	graph.Node = append(graph.Node, node)
	return graph, node.GetInput(), fetches
}

// steps keeps a session for each distinct node, since starting one costs far more than a call.
var steps = map[string]*capi.Step{}

func (c call) run(prefix string) ([]tensor.Tensor, error) {
	graph, feeds, fetches := c.graph(prefix)
	key := prefix + c.op
	attrs := graph.GetNode()[len(feeds)].GetAttr()
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		key += " " + name + "=" + opdef.Format(attrs[name])
	}
	if steps[key] == nil {
		session, err := rt.NewSession(graph, &tfpb.ConfigProto{}, &tfpb.RunOptions{})
		if err != nil {
			return nil, err
		}
		steps[key], err = session.Step(feeds, fetches)
		if err != nil {
			return nil, err
		}
	}
	return steps[key].Run(c.inputs)
}

// tolerance lets a float differ by abs + rel·|want|. The zero value is exact.
type tolerance struct{ rel, abs float64 }

// gives requires the outputs, from every way.
func (c call) gives(t rapid.TB, within tolerance, want ...tensor.Tensor) {
	t.Helper()
	check := func(way string, got []tensor.Tensor, err error) {
		require.NoError(t, err, "%s %s", way, c.op)
		require.Len(t, got, len(want))
		for i := range want {
			requireClose(t, want[i], got[i], within, fmt.Sprintf("%s %s, output %d", way, c.op, i))
		}
	}
	for way, prefix := range checkedWays() {
		got, err := c.run(prefix)
		check(way, got, err)
	}
	c.alsoConverted(t, "result", check)
}

// refuses requires a status, with its whole message, from every way.
func (c call) refuses(t rapid.TB, code capi.Code, format string, args ...any) {
	t.Helper()
	for way, prefix := range checkedWays() {
		_, err := c.run(prefix)
		var status *capi.Error
		require.ErrorAs(t, err, &status, "%s %s", way, c.op)
		// TensorFlow adds the node on a line of its own.
		message, _, _ := strings.Cut(status.Message, "\n")
		require.Equal(t, fmt.Sprintf(format, args...), message, "%s %s", way, c.op)
		require.Equal(t, code, status.Code, "%s %s", way, c.op)
	}
	c.alsoConverted(t, "refusal", func(way string, _ []tensor.Tensor, err error) {
		requireSameWords(t, way, err, fmt.Sprintf(format, args...))
	})
}

func requireClose(t rapid.TB, want, got tensor.Tensor, within tolerance, what string) {
	t.Helper()
	require.Equal(t, want.Type, got.Type, what)
	require.Equal(t, fmt.Sprint(want.Shape), fmt.Sprint(got.Shape), what)
	for i := range want.Len() {
		switch tensor.KindOf(want.Type) {
		case tensor.Float:
			w, g := want.Float(i), got.Float(i)
			near := !math.IsInf(w, 0) && math.Abs(g-w) <= within.abs+within.rel*math.Abs(w)
			if g != w && !near && (!math.IsNaN(w) || !math.IsNaN(g)) {
				t.Fatalf("%s (%s): element %d is %v, want %v", what, tensor.TypeName(want.Type), i, g, w)
			}
		case tensor.String:
			require.Equal(t, want.Strings[i], got.Strings[i], "%s: element %d", what, i)
		default:
			if want.Int(i) != got.Int(i) {
				t.Fatalf("%s: element %d is %v, want %v", what, i, got.Int(i), want.Int(i))
			}
		}
	}
}

// fill returns a tensor of numbers, with element i given by value.
func fill[N int | int64 | float64](dtype tfpb.DataType, shape []int64, value func(i int) N) tensor.Tensor {
	t := tensor.Tensor{Type: dtype, Shape: shape}
	count, _ := tensor.Count(shape)
	for i := range count {
		if tensor.KindOf(dtype) == tensor.Float {
			t.AppendFloat(float64(value(i)))
		} else {
			t.AppendBits(uint64(int64(value(i))))
		}
	}
	return t
}

// of returns a tensor of the given numbers.
func of[N int | int64 | float64](dtype tfpb.DataType, shape []int64, values ...N) tensor.Tensor {
	return fill(dtype, shape, func(i int) N { return values[i] })
}

func zeros(dtype tfpb.DataType, shape ...int64) tensor.Tensor {
	return fill(dtype, shape, func(int) int { return 0 })
}

// drawShape draws a shape of a rank in a range, with dimensions from 0 to limit.
func drawShape(t *rapid.T, minRank, maxRank int, limit int64) []int64 {
	return rapid.SliceOfN(rapid.Int64Range(0, limit), minRank, maxRank).Draw(t, "shape")
}
