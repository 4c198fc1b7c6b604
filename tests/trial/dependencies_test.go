//go:build slow

package trial

import (
	"debug/elf"
	"encoding/binary"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// turnRunpathIntoRpath edits an executable, since Go's linker writes only the newer tag.
func turnRunpathIntoRpath(t *testing.T, path string) {
	file, err := elf.Open(path)
	require.NoError(t, err)
	defer file.Close()
	content, dynamic := harness.Read(t, path), file.SectionByType(elf.SHT_DYNAMIC)
	for entry := range slices.Chunk(content[dynamic.Offset:][:dynamic.Size], 16) {
		if elf.DynTag(binary.LittleEndian.Uint64(entry)) == elf.DT_RUNPATH {
			binary.LittleEndian.PutUint64(entry, uint64(elf.DT_RPATH))
		}
	}
	harness.Write(t, content, path)
}

func TestADependencyOnTheExecutablesRpath(t *testing.T) {
	dir := t.TempDir()
	library := harness.OpLibrary(t, t.TempDir()+"/op.so", harness.Needing(t, dir, "libprivate.so", "int private;")[:2]...)
	harness.Output(t, harness.Root(t), "env", "CGO_ENABLED=0", "go", "build", "-ldflags=-s -r="+dir, "-o", dir, "./cmd/opbridge")
	turnRunpathIntoRpath(t, dir+"/opbridge")
	result := harness.Run(t, nil, dir+"/opbridge", "inspect", library)
	require.Zero(t, result.Code, result)
}

func TestWhatTheFilesDoNotForetell(t *testing.T) {
	harness.Fresh(t, func() {
		// behindLib builds a library whose dependency only the dynamic linker finds.
		behindLib := func(op string, dependency string, flags ...string) string {
			dir := t.TempDir()
			for _, lib := range libFolders {
				harness.Write(t, harness.Read(t, dependency), dir, lib, filepath.Base(dependency))
			}
			return harness.OpLibrary(t, dir+"/op.so", append(flags, harness.Define("OP", op), "-Wl,--no-as-needed", dependency, "-Wl,-rpath,$ORIGIN/$LIB")...)
		}
		plain := func(soname string) string { return harness.Needing(t, t.TempDir(), soname, "int plain;")[1] }

		report := harness.MustLoad(t, behindLib("Aborting", plain("liba.so"), "-DON_LOAD=abort()"))
		require.Equal(t, []abi.Code{abi.TrialFailed}, harness.Codes(report), "the dependency is not the cause")

		require.Empty(t, harness.Codes(harness.MustLoad(t, behindLib("Forced", plain("libb.so")), loader.WithoutTrial(), loader.WithForce())))
		require.EqualValues(t, 7, binding.Apply[float32](t, "Forced", 0))

		shared := harness.OpLibrary(t, t.TempDir()+"/libshared.so", harness.Define("OP", "Shared"), "-Wl,-soname,libshared.so")
		first, second := behindLib("First", shared), behindLib("Second", shared)
		require.Empty(t, harness.Codes(harness.MustLoad(t, first)))
		require.Empty(t, harness.Codes(harness.MustLoad(t, second)), "the dependency's op is no duplicate")
		require.EqualValues(t, 7, binding.Apply[float32](t, "Second", 0))
	})
}
