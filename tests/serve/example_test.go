//go:build slow

package serve

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

// usersCache has Go's build cache. It is read before TestMain replaces it.
var usersCache = "XDG_CACHE_HOME=" + os.Getenv("XDG_CACHE_HOME")

func TestTheExampleService(t *testing.T) {
	program := filepath.Join(t.TempDir(), "service")
	harness.Output(t, harness.Root(t), "env", usersCache, "CGO_ENABLED=0", "go", "build", "-o", program, "./examples/service")
	refused := harness.Run(t, nil, program, harness.Load(t, "mish").WithOps(t, "Addons>Mish", "Nobody>Mish"))
	require.Equal(t, 1, refused.Code, refused)
	require.Contains(t, refused.Stderr, "Nobody>Mish")

	server, _ := served.Ports(t)
	server.Start(t, exec.Command(program, "-name", "calls", "-listen", server.REST, "-grpc", server.GRPC, callsModel(t)))
	require.Equal(t, `{"outputs":2.0}`, server.Expect(t, 200, callsURL, small))
	require.Contains(t, server.Expect(t, 200, "/opbridge/report", ""), "EuclideanDistanceTransform")
	response, err := predict(t, server, floats(oneFloat))
	require.NoError(t, err)
	require.Equal(t, []float32{2}, response.GetOutputs()["y"].GetFloatVal())
	require.NoError(t, server.Cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, <-server.Ended, server.Log)
}
