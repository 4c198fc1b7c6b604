package main

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyALaterSignalEndsTheProcess(t *testing.T) {
	const inChild = "TEST_SIGNALS_ITSELF"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		output, err := child.Output()
		require.EqualError(t, err, "signal: terminated")
		require.Equal(t, "survived the repeat", string(output))
		return
	}
	self, err := os.FindProcess(os.Getpid())
	require.NoError(t, err)
	ctx := untilSignal()
	require.NoError(t, self.Signal(syscall.SIGTERM))
	<-ctx.Done()
	time.Sleep(repeatTime / 20)
	require.NoError(t, self.Signal(syscall.SIGTERM))
	time.Sleep(repeatTime / 20)
	fmt.Print("survived the repeat")
	for range 100 {
		time.Sleep(repeatTime / 5)
		require.NoError(t, self.Signal(syscall.SIGTERM))
	}
}
