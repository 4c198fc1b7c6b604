//go:build slow

package stopping

import (
	"testing"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestLoopsStopThoughXLAClustersWhatItCan(t *testing.T) {
	harness.Fresh(t, func() { requireLoopsStop(t, functions(), "while", "case", "not_lowered") }, func() string {
		return "TF_XLA_FLAGS=--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --tf_xla_min_cluster_size=1"
	})
}
