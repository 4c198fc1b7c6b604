package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"
	pb "github.com/wamuir/graft/tensorflow/core/protobuf/for_core_protos_go_proto"

	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// TensorFlow names the threads of its global pools.
const (
	interOpThread = "tf_Compute"
	intraOpThread = "tf_numa_-1_Eige"
)

// requireThreads waits until this process has a number of threads with a name: each names itself once it runs.
func requireThreads(t *testing.T, name string, want int) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		files, _ := filepath.Glob("/proc/self/task/*/comm")
		count := 0
		for _, file := range files {
			if comm, _ := os.ReadFile(file); strings.TrimSpace(string(comm)) == name {
				count++
			}
		}
		assert.Equal(t, want, count, name)
	}, 20*time.Second, 10*time.Millisecond)
}

func sessionOptions(t *testing.T, config *pb.ConfigProto) *tf.SessionOptions {
	return &tf.SessionOptions{Config: harness.Marshal(t, config)}
}

func TestTheFallbackLeavesTheServicesThreadsAlone(t *testing.T) {
	harness.Fresh(t, func() {
		mustRegister(t, loader.WithMode(loader.Fallback))
		serve(t, "transformer", 8, sessionOptions(t, &pb.ConfigProto{InterOpParallelismThreads: 5, IntraOpParallelismThreads: 3}))
		requireThreads(t, interOpThread, 5)
		requireThreads(t, intraOpThread, 3)
	})
}

func TestTheFallbackDoesNotSizeAPoolThatTheServiceMakesLater(t *testing.T) {
	harness.Fresh(t, func() {
		mustRegister(t, loader.WithMode(loader.Fallback))
		serve(t, "mish", 8, sessionOptions(t, &pb.ConfigProto{UsePerSessionThreads: true, InterOpParallelismThreads: 2}))
		requireThreads(t, interOpThread, 0)
		serve(t, "mish", 8, sessionOptions(t, &pb.ConfigProto{InterOpParallelismThreads: 7}))
		requireThreads(t, interOpThread, 7)
	})
}

func TestTheFallbackNeedsNoSpareThread(t *testing.T) {
	harness.Fresh(t, func() {
		mustRegister(t, loader.WithMode(loader.Fallback))
		options := sessionOptions(t, &pb.ConfigProto{InterOpParallelismThreads: 1, IntraOpParallelismThreads: 1})
		serve(t, "transformer", 64, options)
		serve(t, "beam_search", 64, options)
	})
}
