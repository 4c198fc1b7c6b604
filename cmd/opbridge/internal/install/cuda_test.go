//go:build slow

package install

import (
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/cudatest"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

// gpuWheel writes the wheel of a GPU build, which asks for a package of NVIDIA's.
func (s *sandbox) gpuWheel(version, runpath string) {
	framework := cudatest.Framework(s.t, runpath)
	s.wheel("tensorflow-"+version, anyPython, files{"tensorflow/" + locate.WheelLibrary: framework, "tensorflow/" + locate.Framework: framework},
		`Requires-Dist: nvidia-all; extra == "and-cuda"`)
}

func TestEveryNVIDIALibraryOpens(t *testing.T) {
	s, nvidia, open := newSandbox(t), cudatest.NVIDIA(t), cudatest.Opener(t)
	s.wheel("nvidia_all-1.0", anyPython, nvidia)
	s.gpuWheel("2.21.0", cudatest.Runpath221)
	prefix := s.runtime("tensorflow[and-cuda]==2.21.0", false).Dir
	for _, runpath := range []string{cudatest.Runpath219, cudatest.Runpath220, cudatest.Runpath221} {
		cudatest.Write(t, prefix, files{"lib/" + locate.Framework: cudatest.Framework(t, runpath)})
		for library := range nvidia {
			require.NoError(t, open(prefix, path.Base(library)), runpath)
		}
	}
}

func TestInstallingAgainReplacesALostNVIDIALibrary(t *testing.T) {
	s := newSandbox(t)
	const library = "nvidia/cufft/lib/libcufft.so.11"
	s.wheel("nvidia_all-1.0", anyPython, files{library: cudatest.Library(t, "", "$ORIGIN")})
	s.gpuWheel("2.21.0", cudatest.Runpath221)
	prefix := s.runtime("tensorflow[and-cuda]==2.21.0", false).Dir
	require.NoError(t, os.Remove(filepath.Join(prefix, library)))
	s.runtime("tensorflow[and-cuda]==2.21.0", false)
	require.NoError(t, cudatest.Opener(t)(prefix, path.Base(library)))
}
