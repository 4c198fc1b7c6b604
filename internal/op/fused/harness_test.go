package fused_test

import (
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

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/op/isatest"
	"github.com/opbridge-go/opbridge/internal/source/gokernel"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

// A way to run an op is a prefix to its name.
const native, composed = "", "Composed>"

var (
	rt   *capi.TensorFlow
	ways = []string{native, composed}
)

func TestMain(m *testing.M) {
	// Seeded, unless the command line says otherwise.
	_ = flag.Set("rapid.seed", "20200421")
	_ = flag.Set("rapid.nofailfile", "true")
	_ = os.Setenv("TF_CPP_MIN_LOG_LEVEL", "2")
	if err := setUp(); err != nil {
		log.Fatalf("%v\nRun the tests with `make test`.", err)
	}
	os.Exit(m.Run())
}

func setUp() (err error) {
	if isatest.NativeOnly() {
		ways = []string{native}
	}
	if err := useThreads(0); err != nil {
		return err
	}
	rt, err = capi.Open()
	if err != nil {
		return err
	}
	for _, op := range fused.Family.Ops() {
		if err := gokernel.Register(rt, composed+op.Name(), op); err != nil {
			return err
		}
	}
	return nil
}

// useThreads loads the library under test, which brings the fused ops, and sets its thread count.
func useThreads(threads int) error {
	folder := filepath.Dir(os.Getenv("OPBRIDGE_TEST_LIBRARY"))
	report, err := loader.RegisterAll(loader.WithMode(loader.Native), loader.WithLibraryPath(folder), loader.WithThreads(threads))
	if err == nil && filepath.Dir(report.Libraries[0].Path) != folder {
		return fmt.Errorf("%s was loaded in place of the library in %s", report.Libraries[0].Path, folder)
	}
	return err
}

// call is one use of an op. Its type attributes follow from the inputs, up to the first list.
type call struct {
	op     string
	attrs  catalog.Attrs
	inputs []tensor.Tensor
}

func (c call) allAttrs() catalog.Attrs {
	attrs := maps.Clone(c.attrs)
	for i, arg := range catalog.Lookup(c.op).Def.GetInputArg() {
		if name := arg.GetTypeAttr(); name != "" && attrs[name] == nil {
			attrs[name] = tfpb.TypeAttr(c.inputs[i].Type)
		}
	}
	return attrs
}

// steps keeps a session for each distinct node, since starting one costs far more than a call.
var steps = map[string]*capi.Step{}

func startStep(t rapid.TB, graph *tfpb.GraphDef, feeds, fetches []string) *capi.Step {
	session, err := rt.NewSession(graph, &tfpb.ConfigProto{}, &tfpb.RunOptions{})
	require.NoError(t, err)
	step, err := session.Step(feeds, fetches)
	require.NoError(t, err)
	return step
}

// runAll gives the op copies of the inputs, of unknown shape, whose buffers it may take over as in a model.
func (c call) runAll(t rapid.TB, way string) ([]tensor.Tensor, error) {
	node := &tfpb.NodeDef{Name: "op", Op: way + c.op, Attr: c.allAttrs()}
	key := node.GetOp()
	for _, name := range slices.Sorted(maps.Keys(node.GetAttr())) {
		key += " " + name + "=" + opdef.Format(node.GetAttr()[name])
	}
	if steps[key] == nil {
		graph := &tfpb.GraphDef{Versions: &tfpb.VersionDef{Producer: 987}, Node: []*tfpb.NodeDef{node}}
		var feeds []string
		for i, input := range c.inputs {
			feed, copied, dtype := fmt.Sprint("feed", i), fmt.Sprint("copy", i), tfpb.TypeAttr(input.Type)
			feeds, node.Input = append(feeds, feed), append(node.Input, copied)
			graph.Node = append(graph.Node,
				&tfpb.NodeDef{Name: feed, Op: "Placeholder", Attr: catalog.Attrs{"dtype": dtype}},
				&tfpb.NodeDef{Name: copied, Op: "Snapshot", Input: []string{feed}, Attr: catalog.Attrs{"T": dtype}})
		}
		var fetches []string
		for i := range opdef.Types(node.GetAttr(), catalog.Lookup(c.op).Def.GetOutputArg()...) {
			fetches = append(fetches, fmt.Sprint("op:", i))
		}
		steps[key] = startStep(t, graph, feeds, fetches)
	}
	return steps[key].Run(c.inputs)
}

// run returns the first output.
func (c call) run(t rapid.TB, way string) (tensor.Tensor, error) {
	outputs, err := c.runAll(t, way)
	if err != nil {
		return tensor.Tensor{}, err
	}
	return outputs[0], nil
}

func (c call) result(t rapid.TB, way string) tensor.Tensor {
	y, err := c.run(t, way)
	require.NoError(t, err, way+c.op)
	return y
}

// reference is a result in float64, with the error that cops/ACCURACY.md allows each element.
type reference struct {
	shape          []int64
	values, bounds []float64
}

func (r *reference) add(value, bound float64) {
	r.values, r.bounds = append(r.values, value), append(r.bounds, bound)
}

// exactly is a reference that allows no error.
func exactly(y tensor.Tensor) reference {
	r := reference{shape: y.Shape}
	for i := range y.Len() {
		r.add(y.Float(i), 0)
	}
	return r
}

// holds requires a result within a multiple of the bounds.
func (r reference) holds(t rapid.TB, got tensor.Tensor, multiple float64, what string) {
	t.Helper()
	require.Equal(t, fmt.Sprint(r.shape), fmt.Sprint(got.Shape), what)
	require.Len(t, r.values, got.Len(), what)
	for i, want := range r.values {
		have := got.Float(i)
		near := !math.IsInf(want, 0) && math.Abs(have-want) <= multiple*r.bounds[i]
		if have != want && !near && (!math.IsNaN(want) || !math.IsNaN(have)) {
			t.Fatalf("%s: element %d of %v is %v, want %v ± %.2g", what, i, r.shape, have, want, multiple*r.bounds[i])
		}
	}
}

// stockSlack is what stock ops may err by, as a multiple of our kernels' bounds.
// The worst is 1 + erf in gelu's left tail, on TensorFlow 2.8.
const stockSlack = 16

// gives holds the kernel to a reference, and the composition to the kernel.
func (c call) gives(t rapid.TB, want reference) {
	t.Helper()
	c.givesEach(t, want)
}

// givesEach is gives for the first outputs of an op that has several.
func (c call) givesEach(t rapid.TB, wants ...reference) {
	t.Helper()
	wants, multiple := slices.Clone(wants), 1.0
	for _, way := range ways {
		outputs, err := c.runAll(t, way)
		require.NoError(t, err, way+c.op)
		for i := range wants {
			wants[i].holds(t, outputs[i], multiple, way+c.op)
			wants[i].values = exactly(outputs[i]).values
		}
		multiple = stockSlack
	}
}

// givesAtScale is gives, for a call that is worth sharing among threads. Their number must not
// change a bit. The composition also runs as in a converted model, where shapes are known and folded.
func (c call) givesAtScale(t *testing.T, want reference) {
	require.NoError(t, useThreads(1))
	alone := c.result(t, native)
	for _, threads := range []int{3, 16} {
		require.NoError(t, useThreads(threads))
		exactly(alone).holds(t, c.result(t, native), 0, fmt.Sprint(c.op, " on ", threads, " threads"))
	}
	c.gives(t, want)
	if !slices.Contains(ways, composed) {
		return
	}
	composition, err := catalog.Lookup(c.op).Compose(c.allAttrs(), rt.OpDef)
	require.NoError(t, err)
	graph, feeds, fetches := composition.Standalone()
	for i, input := range c.inputs {
		graph.Node[i].Attr["shape"] = &tfpb.AttrValue{Value: &tfpb.AttrValue_Shape{Shape: tfpb.Shape(input.Shape)}}
	}
	outputs, err := startStep(t, graph, feeds, fetches).Run(c.inputs)
	require.NoError(t, err)
	want.holds(t, outputs[0], stockSlack, c.op+" with known shapes")
}

// refuses requires InvalidArgument, with its whole message, from every way.
func (c call) refuses(t *testing.T, format string, args ...any) {
	t.Helper()
	for _, way := range ways {
		_, err := c.run(t, way)
		var status *capi.Error
		require.ErrorAs(t, err, &status, way+c.op)
		// TensorFlow adds the node on a line of its own.
		message, _, _ := strings.Cut(status.Message, "\n")
		require.Equal(t, fmt.Sprintf(format, args...), message, way+c.op)
		require.Equal(t, capi.InvalidArgument, status.Code, way+c.op)
	}
}
