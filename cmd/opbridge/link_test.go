//go:build slow

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEnvLinksAProgramThatStartsWithoutSettings(t *testing.T) {
	awkward := filepath.Join(t.TempDir(), "it's my, $(tf)")
	require.NoError(t, os.Symlink(os.Getenv("OPBRIDGE_TF"), awkward))
	const program = `package main
// #cgo LDFLAGS: -ltensorflow
// #include "tensorflow/c/c_api.h"
import "C"
func main() { C.TF_DeleteStatus(C.TF_NewStatus()); println("TensorFlow", C.GoString(C.TF_Version())) }`
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	require.NoError(t, err)
	user := aNewUser(t, "OPBRIDGE_TF="+awkward, "GOCACHE="+strings.TrimSpace(string(goCache)), "CGO_CPPFLAGS=-DMINE")
	output := user.succeeds(`
		eval "$(opbridge env)"; once=$CGO_LDFLAGS; eval "$(opbridge env)"
		[[ $once == "$CGO_LDFLAGS" && $CGO_CPPFLAGS == *' -DMINE' ]]
		echo "$1" >main.go
		echo "said:$(go build -o program main.go 2>&1)"
		env -i ./program 2>&1`, program)
	require.Contains(t, output, "said:\n", "the linker has no complaint")
	require.Contains(t, output, "TensorFlow 2.")
}
