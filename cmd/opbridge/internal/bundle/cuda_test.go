package bundle

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/cudatest"
	"github.com/opbridge-go/opbridge/internal/sys/cuda"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

func TestABundleHoldsEachNVIDIALibraryOnceAndOpensIt(t *testing.T) {
	nvidia, open := cudatest.NVIDIA(t), cudatest.Opener(t)
	nvidia["nvidia/cudnn/lib/libcudnn_graph.so.9"] = cudatest.Library(t, "", "$ORIGIN", "libm.so.6")
	files := maps.Clone(nvidia)
	files["lib/"+locate.Framework] = cudatest.Framework(t, cudatest.Runpath221)
	var wantSize int64
	for _, content := range files {
		wantSize += int64(len(content))
	}
	for source, links := range map[string]map[string]string{
		"a Python environment": nil,
		"an installed runtime": cuda.Links(slices.Collect(maps.Keys(nvidia))),
	} {
		prefix, bundle := t.TempDir(), filepath.Join(t.TempDir(), locate.BundleName)
		cudatest.Write(t, prefix, files)
		for link, target := range links {
			require.NoError(t, os.Symlink(target, filepath.Join(prefix, link)))
		}
		g := &gathering{contents: contents{}}
		g.contents.addFile("lib/"+locate.Framework, filepath.Join(prefix, "lib", locate.Framework))
		require.NoError(t, g.addCUDA(prefix))
		size, err := g.contents.publish(t.Context(), bundle)
		require.NoError(t, err)
		require.NoError(t, os.RemoveAll(prefix))

		require.Equal(t, wantSize, size, source)
		require.Contains(t, g.System, "libm.so.6", source)
		require.NotContains(t, g.System, "libnvJitLink.so.12", source)
		for library := range nvidia {
			require.NoError(t, open(bundle, path.Base(library)), source)
		}
	}
}
