package soak

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// failure is a call that gives no answer.
type failure struct {
	signature string
	inputs    map[string]inference.Tensor
	// cause is a part of its error. Without one, the call goes on until its context ends.
	cause string
}

// call returns nil if the call fails for its cause, and else the error that it has, if any.
func (f failure) call(ctx context.Context, model *inference.Model) error {
	_, err := model.Call(ctx, f.signature, f.inputs)
	var refusal *inference.Error
	if f.cause != "" && errors.As(err, &refusal) && refusal.Code == "INVALID_ARGUMENT" && strings.Contains(refusal.Message, f.cause) {
		return nil
	}
	return errors.Join(fmt.Errorf("the call did not fail with %q", f.cause), err)
}

// withFailingSignature returns a copy of a fixture's model with the signature "fails", which does the model's
// work and then a false assertion. No input makes a tokenizer fail.
func withFailingSignature(t *testing.T, fixture *harness.Fixture) string {
	return fixture.Edit(t, func(model *tfpb.SavedModel) {
		meta := model.GetMetaGraphs()[0]
		fails := proto.CloneOf(meta.GetSignatureDef()["serving_default"])
		output := fails.GetOutputs()[slices.Min(slices.Collect(maps.Keys(fails.GetOutputs())))]
		added := graphtest.Parse(t, fmt.Sprintf(`
			untrue = Const() dtype=bool value={tensor{dtype:DT_BOOL,tensor_shape{},bool_val:false}}
			answer = Identity(%[1]s) T=%[2]s
			assertion = Assert(untrue, untrue, ^answer) T=[bool]
			never = Identity(answer, ^assertion) T=%[2]s`, output.GetName(), tensor.TypeName(output.GetDtype())))
		meta.GraphDef.Node = append(meta.GraphDef.Node, added.GetGraphDef().GetNode()...)
		output.Encoding = &tfpb.TensorInfo_Name{Name: "never:0"}
		meta.SignatureDef["fails"] = fails
	})
}

// failuresOf returns the ways for a call to fail: before TensorFlow, in it, and for some models inside their own graph.
func failuresOf(t *testing.T, name string, fixture *harness.Fixture) []failure {
	good := map[string]inference.Tensor{}
	for key, input := range fixture.Inputs {
		file, err := tensorfile.EncodeNPY(input)
		require.NoError(t, err)
		good[key], err = inference.Parse(file, fixture.Signature.Inputs[key])
		require.NoError(t, err)
	}
	with := func(key string, value inference.Tensor, cause string) failure {
		inputs := maps.Clone(good)
		inputs[key] = value
		return failure{"serving_default", inputs, cause}
	}
	failures := []failure{
		with(slices.Min(slices.Collect(maps.Keys(good))), filled(t, true, 1), "its type is bool"),
		{"fails", good, "assertion failed"},
	}
	switch name {
	case "transformer":
		return append(failures, with("tokens", filled(t, int32(1<<20), 2, 6), "is not in"))
	case "control_flow":
		return append(failures,
			with("x", filled(t, float32(math.NaN()), 2, 3), "x is not finite"), with("steps", filled(t, int32(math.MaxInt32), 1), ""))
	}
	return failures
}

func filled[T bool | int32 | float32](t *testing.T, value T, shape ...int64) inference.Tensor {
	count := 1
	for _, size := range shape {
		count *= int(size)
	}
	result, err := inference.NewTensor(slices.Repeat([]T{value}, count), shape...)
	require.NoError(t, err)
	return result
}
