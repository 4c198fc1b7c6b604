package gokernel

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	pb "github.com/wamuir/graft/tensorflow/core/protobuf/for_core_protos_go_proto"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/op/bug"
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	_ "github.com/opbridge-go/opbridge/ops"
)

// This needs no GPU: it checks the setting that stops TensorFlow from creating a GPU device.
func TestAnInnerSessionAsksForNoGPU(t *testing.T) {
	encoded, err := proto.Marshal(innerConfig)
	require.NoError(t, err)
	var config pb.ConfigProto
	require.NoError(t, proto.Unmarshal(encoded, &config))
	require.Equal(t, map[string]int32{"GPU": 0}, config.GetDeviceCount())
	require.Nil(t, config.GetGpuOptions())
}

// start registers an op under a name, and returns a session with one node of it, on a float scalar.
func start(t *testing.T, name string, op *catalog.Op) (*capi.Session, func() error) {
	t.Helper()
	require.NotEmpty(t, os.Getenv("OPBRIDGE_TF"), "run the tests with `make test`")
	rt, err := capi.Open()
	require.NoError(t, err)
	if rt.OpDef(name) == nil {
		require.NoError(t, Register(rt, name, op))
	}
	float := tfpb.TypeAttr(tfpb.DataType_DT_FLOAT)
	session, err := rt.NewSession(&tfpb.GraphDef{Node: []*tfpb.NodeDef{
		{Name: "x", Op: "Placeholder", Attr: catalog.Attrs{"dtype": float}},
		{Name: "y", Op: name, Input: []string{"x"}, Attr: catalog.Attrs{"T": float}},
	}}, &tfpb.ConfigProto{}, &tfpb.RunOptions{})
	require.NoError(t, err)
	t.Cleanup(session.Close)
	step, err := session.Step([]string{"x"}, []string{"y"})
	require.NoError(t, err)
	return session, func() error {
		_, err := step.Run([]tensor.Tensor{{Type: tfpb.DataType_DT_FLOAT, Data: make([]byte, 4)}})
		return err
	}
}

func TestAnInnerSessionGoesWithItsLastUser(t *testing.T) {
	first, runFirst := start(t, "SharedMish", catalog.Lookup("Addons>Mish"))
	second, runSecond := start(t, "SharedMish", catalog.Lookup("Addons>Mish"))
	require.NoError(t, runFirst())
	require.NoError(t, runSecond())
	require.Len(t, shared.kernels, 1)
	first.Close()
	require.NoError(t, runSecond())
	second.Close()
	require.Empty(t, shared.kernels)
}

func TestAFaultyGoKernelGivesAStatus(t *testing.T) {
	computing := func(compute catalog.KernelFunc) func(catalog.Attrs) (catalog.KernelFunc, error) {
		return func(catalog.Attrs) (catalog.KernelFunc, error) { return compute, nil }
	}
	returning := func(outputs ...tensor.Tensor) func(catalog.Attrs) (catalog.KernelFunc, error) {
		return computing(func([]tensor.Tensor) ([]tensor.Tensor, error) { return outputs, nil })
	}
	for name, test := range map[string]struct {
		newKernel func(catalog.Attrs) (catalog.KernelFunc, error)
		message   string
	}{
		"PanicAtCreation": {func(catalog.Attrs) (catalog.KernelFunc, error) { panic("boom") }, "panic in a Go kernel: boom"},
		"PanicAtCall":     {computing(func(in []tensor.Tensor) ([]tensor.Tensor, error) { return in[:9], nil }), "out of range"},
		"WrappedBug": {computing(func([]tensor.Tensor) ([]tensor.Tensor, error) {
			return nil, fmt.Errorf("row 3: %w", bug.Errorf("boom"))
		}), "row 3: boom"},
		"NoOutput":    {returning(), "gave 0 outputs"},
		"WrongType":   {returning(tensor.Tensor{Type: tfpb.DataType_DT_INT32, Data: make([]byte, 4)}), "gave int32"},
		"ShortOutput": {returning(tensor.Tensor{Type: tfpb.DataType_DT_FLOAT, Shape: []int64{9}}), "needs 9 elements"},
	} {
		op, err := builder.Def{
			Name: name, Inputs: []string{"x: T"}, Outputs: []string{"y: T"}, Attrs: []string{"T: {float}"}, Kernel: test.newKernel,
		}.Parse()
		require.NoError(t, err)
		_, run := start(t, name, op)
		for range 2 {
			var status *capi.Error
			require.ErrorAs(t, run(), &status, name)
			require.Equal(t, capi.Internal, status.Code, name)
			require.Contains(t, status.Message, test.message)
		}
	}
}

func TestOnlyARefusedCompositionIsTheCallersFault(t *testing.T) {
	type values = []builder.Value
	for name, test := range map[string]struct {
		compose func(*builder.Graph, values) values
		code    capi.Code
		message string
	}{
		"Refuses": {func(g *builder.Graph, in values) values { g.Refuse("not that"); return in }, capi.InvalidArgument, "not that"},
		"Panics":  {func(_ *builder.Graph, in values) values { return values{in[9]} }, capi.Internal, "out of range"},
		"Misfits": {func(g *builder.Graph, in values) values {
			return values{g.Op("MatMul", in[0], g.Const(builder.Float32, 1))}
		}, capi.Internal, "must be rank 2"},
	} {
		op, err := builder.Def{
			Name: name, Inputs: []string{"x: T"}, Outputs: []string{"y: T"}, Attrs: []string{"T: {float}"}, Compose: test.compose,
		}.Parse()
		require.NoError(t, err)
		_, run := start(t, name, op)
		err = run()
		require.ErrorContains(t, err, test.message)
		require.Equal(t, test.code, capi.CodeOf(err), name)
	}
}

// A plan calls an op's functions directly, so no kernel is there to recover from their panics.
func TestAPanicWhileAModelIsCheckedIsAnError(t *testing.T) {
	op, err := builder.Def{
		Name: "Checked", Outputs: []string{"y: float"},
		Kernel:         func(catalog.Attrs) (catalog.KernelFunc, error) { panic("boom") },
		CheckConstants: func([]*tensor.Tensor) error { panic("boom") },
	}.Parse()
	require.NoError(t, err)
	_, err = op.NewKernel(nil)
	require.True(t, bug.Is(err), err)
	require.True(t, bug.Is(op.CheckConstants(nil)))
}
