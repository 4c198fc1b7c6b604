package register

import (
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"
	"github.com/wamuir/graft/tensorflow/op"

	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/ops/tfop"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestGraphsBuiltInGo(t *testing.T) {
	for name, mode := range sample("native", map[string]loader.Mode{"native": loader.Native, "fallback": loader.Fallback}) {
		t.Run(name, func(t *testing.T) {
			harness.Fresh(t, func() {
				harness.MustRegister(t, loader.WithMode(mode), harness.WithOurs(t))
				difference, err := binding.Evaluate(func(scope *op.Scope) tf.Output {
					x := op.Const(scope, 1.0)
					return op.Sub(scope, tfop.Gelu(scope, x, tfop.GeluApproximate(false)), tfop.Gelu(scope, x))
				})
				require.NoError(t, err)
				require.InDelta(t, 0.8413447460685429-0.8411919906082768, difference, 1e-14)

				scope := op.NewScope()
				input := func(dtype tf.DataType, dims ...int64) tf.Output {
					return op.Placeholder(scope.SubScope("input"), dtype, op.PlaceholderShape(tf.MakeShape(dims...)))
				}
				ids, lengths, end := input(tf.Int32, 5, -1, 3), input(tf.Int32, -1), input(tf.Int32)
				x := input(tf.Half, -1, 7)
				require.Equal(t, "[?, 7]", tfop.Mish(scope, x).Shape().String())
				require.Equal(t, "[?, 7]", tfop.MishGrad(scope, x, x).Shape().String())
				require.Equal(t, "[5, ?, 3]", tfop.GatherTree(scope, ids, ids, lengths, end).Shape().String())
				require.NoError(t, scope.Err())
				tfop.GatherTree(scope, lengths, ids, lengths, end)
				require.ErrorContains(t, scope.Err(), "must be rank 3")
			})
		})
	}
}

func TestTfopRegistersWhatItNeeds(t *testing.T) {
	harness.Fresh(t, func() {
		y, err := binding.Evaluate(func(scope *op.Scope) tf.Output { return tfop.Mish(scope, op.Const(scope, 1.0)) })
		require.NoError(t, err)
		require.InDelta(t, harness.MishOfOne, y, 1e-14)
	})
}
