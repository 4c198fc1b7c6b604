package forest_test

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/forest"
	"github.com/opbridge-go/opbridge/internal/op/isatest"
	"github.com/opbridge-go/opbridge/internal/source/gokernel"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

const (
	native, composed = forest.Forest, "Composed>" + forest.Forest

	float32s, int32s, int64s = tfpb.DataType_DT_FLOAT, tfpb.DataType_DT_INT32, tfpb.DataType_DT_INT64
)

var (
	rt   *capi.TensorFlow
	ways = []string{native, composed}
)

func TestMain(m *testing.M) {
	// Seeded, unless the command line says otherwise.
	_ = flag.Set("rapid.seed", "20210506")
	_ = flag.Set("rapid.nofailfile", "true")
	_ = os.Setenv("TF_CPP_MIN_LOG_LEVEL", "2")
	if isatest.NativeOnly() {
		ways = []string{native}
	}
	err := useThreads(0)
	if err == nil {
		rt, err = capi.Open()
	}
	if err == nil {
		err = gokernel.Register(rt, composed, catalog.Lookup(forest.Forest))
	}
	if err != nil {
		log.Fatalf("%v\nRun the tests with `make test`.", err)
	}
	os.Exit(m.Run())
}

func useThreads(threads int) error {
	folder := filepath.Dir(os.Getenv("OPBRIDGE_TEST_LIBRARY"))
	report, err := loader.RegisterAll(loader.WithMode(loader.Native), loader.WithLibraryPath(folder), loader.WithThreads(threads))
	if err == nil && filepath.Dir(report.Libraries[0].Path) != folder {
		return fmt.Errorf("%s was loaded in place of the library in %s", report.Libraries[0].Path, folder)
	}
	return err
}

func tensorOf[T memory.Plain](dtype tfpb.DataType, values []T, shape ...int) tensor.Tensor {
	t := tensor.Tensor{Type: dtype, Shape: []int64{int64(len(values))}, Data: memory.Bytes(values)}
	if shape != nil {
		t.Shape = nil
	}
	for _, size := range shape {
		t.Shape = append(t.Shape, int64(size))
	}
	return t
}

// steps keeps a session for each distinct node, since starting one costs far more than a call.
var steps = map[string]*capi.Step{}

// run asks for a given number of predictions for each row. If that number is 0, it asks for the leaves instead.
func run(t rapid.TB, way string, outputs int, inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	key := fmt.Sprint(way, outputs)
	if steps[key] == nil {
		result := map[bool]tfpb.DataType{true: int32s, false: float32s}[outputs == 0]
		node := &tfpb.NodeDef{Name: "op", Op: way, Attr: catalog.Attrs{"T": tfpb.TypeAttr(result), "outputs": tfpb.IntAttr(int64(outputs))}}
		graph := &tfpb.GraphDef{Versions: &tfpb.VersionDef{Producer: 987}, Node: []*tfpb.NodeDef{node}}
		for i, input := range inputs {
			node.Input = append(node.Input, fmt.Sprint("feed", i))
			graph.Node = append(graph.Node, &tfpb.NodeDef{Name: node.GetInput()[i], Op: "Placeholder", Attr: catalog.Attrs{"dtype": tfpb.TypeAttr(input.Type)}})
		}
		session, err := rt.NewSession(graph, &tfpb.ConfigProto{}, &tfpb.RunOptions{})
		require.NoError(t, err)
		steps[key], err = session.Step(node.GetInput(), []string{"op:0", "op:1"})
		require.NoError(t, err)
	}
	return steps[key].Run(inputs)
}

// refuses requires InvalidArgument, with its whole message, from every way.
func refuses(t *testing.T, outputs int, inputs []tensor.Tensor, message string) {
	t.Helper()
	for _, way := range ways {
		_, err := run(t, way, outputs, inputs)
		var status *capi.Error
		require.ErrorAs(t, err, &status, way)
		// TensorFlow adds the node on a line of its own.
		got, _, _ := strings.Cut(status.Message, "\n")
		require.Equal(t, message, got, way)
		require.Equal(t, capi.InvalidArgument, status.Code, way)
	}
}
