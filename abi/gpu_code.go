package abi

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// gpuSection holds nvcc's fat binaries, end to end. Each is a header and a list of images, one for each kind of code and GPU.
const gpuSection = ".nv_fatbin"

type fatBinaryHeader struct {
	Magic      uint32
	_          uint16
	HeaderSize uint16
	BodySize   uint64
}

type imageHeader struct {
	Kind         uint16
	_            uint16
	HeaderSize   uint32
	BodySize     uint64
	_            [12]byte
	Architecture uint32
	_            [8]byte
	Flags        uint64
}

const (
	fatBinaryMagic = 0xba55ed50

	kindPTX         = 1
	kindMachineCode = 2

	// These flags mark code such as compute_90a and compute_100f, which no later generation can run.
	flagOneGPU    = 1 << 20
	flagOneFamily = 1 << 21
)

// readGPUCode fills in the GPUs that a library runs on, from the code that it holds. The build cannot record that:
// nvcc's macros name neither the machine code nor the PTX, and what -arch=native makes depends on the machine.
func (m *Manifest) readGPUCode(file *elf.File) error {
	section := file.Section(gpuSection)
	if section == nil {
		return nil
	}
	images, err := readImages(section)
	if err != nil {
		return fmt.Errorf("its GPU code cannot be read: %w", err)
	}
	for _, image := range images {
		if image.Kind == kindPTX || image.Kind == kindMachineCode {
			m.GPUArchitectures = append(m.GPUArchitectures, int(image.Architecture))
		}
		m.PTX = m.PTX || image.Kind == kindPTX && image.Flags&(flagOneGPU|flagOneFamily) == 0
	}
	slices.Sort(m.GPUArchitectures)
	m.GPUArchitectures = slices.Compact(m.GPUArchitectures)
	return nil
}

func readImages(section *elf.Section) (images []imageHeader, err error) {
	content := section.Open()
	readAt := func(offset uint64, header any) error {
		_, err := content.Seek(int64(offset), io.SeekStart)
		return errors.Join(err, binary.Read(content, binary.LittleEndian, header))
	}
	for at := uint64(0); at < section.Size; {
		var fat fatBinaryHeader
		if err := readAt(at, &fat); err != nil {
			return nil, err
		}
		if fat.Magic != fatBinaryMagic || int(fat.HeaderSize) < binary.Size(fat) || fat.BodySize > section.Size {
			return nil, fmt.Errorf("no fat binary starts at offset %d", at)
		}
		at += uint64(fat.HeaderSize)
		for end := at + fat.BodySize; at < end; {
			var image imageHeader
			if err := readAt(at, &image); err != nil {
				return nil, err
			}
			if int(image.HeaderSize) < binary.Size(image) || image.BodySize > end-at {
				return nil, fmt.Errorf("the image at offset %d has an impossible size", at)
			}
			images = append(images, image)
			at += uint64(image.HeaderSize) + image.BodySize
		}
	}
	return images, nil
}
