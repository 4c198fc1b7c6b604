package abi

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// fatBinary lays out images as nvcc does. gpu_code_release_test.go holds the reader to nvcc's own output.
func fatBinary(t *testing.T, images ...imageHeader) []byte {
	const headerSize, bodySize = 64, 8
	content, err := binary.Append(nil, binary.LittleEndian,
		fatBinaryHeader{Magic: fatBinaryMagic, HeaderSize: 16, BodySize: uint64(len(images)) * (headerSize + bodySize)})
	require.NoError(t, err)
	for _, image := range images {
		image.HeaderSize, image.BodySize = headerSize, bodySize
		content, err = binary.Append(content, binary.LittleEndian, image)
		require.NoError(t, err)
		content = append(content, make([]byte, headerSize+bodySize-binary.Size(image))...)
	}
	return content
}

// withGPUCode reads a library whose recorded entries claim PTX and sm_52, whatever it holds.
func withGPUCode(t *testing.T, code []byte) (*Library, *Warning) {
	return parse(compile(t, fmt.Sprintf(`
		__attribute__((section(".opbridge"))) const char manifest[] = "gpu_architectures=520\0ptx=1";
		__attribute__((section(".nv_fatbin"))) const unsigned char code[] = {%s};`,
		strings.Trim(strings.ReplaceAll(fmt.Sprintf("%d", code), " ", ","), "[]"))))
}

func TestTheManifestNamesTheGPUCodeThatIsThere(t *testing.T) {
	sm := func(number uint32) imageHeader { return imageHeader{Kind: kindMachineCode, Architecture: number} }
	ptx := func(number uint32, flags uint64) imageHeader {
		return imageHeader{Kind: kindPTX, Architecture: number, Flags: flags}
	}
	for flags, test := range map[string]struct {
		code []byte
		want Manifest
	}{
		"native":       {fatBinary(t, sm(86)), Manifest{GPUArchitectures: []int{86}}},
		"sm_80":        {append(fatBinary(t, sm(80)), fatBinary(t, sm(80), ptx(80, 0))...), Manifest{GPUArchitectures: []int{80}, PTX: true}},
		"compute_90a":  {fatBinary(t, ptx(90, flagOneGPU), sm(70)), Manifest{GPUArchitectures: []int{70, 90}}},
		"compute_100f": {fatBinary(t, ptx(100, flagOneFamily)), Manifest{GPUArchitectures: []int{100}}},
	} {
		lib, problem := withGPUCode(t, test.code)
		require.Nil(t, problem, flags)
		require.Equal(t, test.want, *lib.Manifest, flags)
	}
}

func TestDamagedGPUCodeIsRefused(t *testing.T) {
	whole := fatBinary(t, imageHeader{Kind: kindPTX})
	for name, code := range map[string][]byte{
		"cut short":    whole[:30],
		"no magic":     whole[1:],
		"zeroed image": append(whole[:16:16], make([]byte, len(whole)-16)...),
	} {
		_, problem := withGPUCode(t, code)
		require.ErrorIs(t, problem, InvalidLibrary, name)
	}
}
