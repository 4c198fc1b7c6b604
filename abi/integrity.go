package abi

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
)

// Limits on what is read. TensorFlow's own largest library is well inside them.
const (
	maxLibraryBytes  = 8 << 30
	maxTableBytes    = 256 << 20
	maxManifestBytes = 1 << 20
)

const replaceIt = "Copy, download or build it again."

// impostors are the files most often found in a library's place, by how they start.
var impostors = []struct{ magic, cause, remedy string }{
	{"version https://git-lfs", "is a Git LFS pointer, not the library itself", "Run `git lfs pull` where it was checked out."},
	{"PK\x03\x04", "is a zip archive or wheel", "Unpack it and give the folder, or run `opbridge install` on the wheel."},
	{"\xcf\xfa\xed\xfe", "is a macOS library", "Use the build for Linux."},
	{"\xca\xfe\xba\xbe", "is a macOS library", "Use the build for Linux."},
	{"MZ", "is a Windows library", "Use the build for Linux."},
	{"!<arch>", "is a static archive", "Link it as a shared object (-shared)."},
}

func checkHeader(r io.ReaderAt, size int64, path string) *Warning {
	if size == 0 {
		return invalid(path, "is empty", replaceIt)
	}
	if size > maxLibraryBytes {
		return invalid(path, fmt.Sprintf("is larger than the limit of %d GiB", maxLibraryBytes>>30), "Strip its debug information.")
	}
	buffer := make([]byte, 32)
	n, _ := r.ReadAt(buffer, 0) // a short file is judged by what there is
	start := string(buffer[:n])
	if strings.HasPrefix(start, elf.ELFMAG) {
		return nil
	}
	for _, impostor := range impostors {
		if strings.HasPrefix(start, impostor.magic) {
			return invalid(path, impostor.cause, impostor.remedy)
		}
	}
	return invalid(path, fmt.Sprintf("is not an ELF shared library (it starts with %q)", start[:min(n, 16)]), replaceIt)
}

var thisMachine = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[runtime.GOARCH]

func checkTarget(file *elf.File, path string) *Warning {
	name := func(machine elf.Machine) string { return strings.ToLower(strings.TrimPrefix(machine.String(), "EM_")) }
	if file.Machine != thisMachine || file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB {
		return invalid(path, fmt.Sprintf("is built for another architecture, %s (%s)", name(file.Machine), file.Class),
			fmt.Sprintf("Use the build for 64-bit %s.", name(thisMachine)))
	}
	if file.Type != elf.ET_DYN {
		return invalid(path, fmt.Sprintf("is not a shared library but an %s", file.Type), "Link it with -shared.")
	}
	if file.SectionByType(elf.SHT_DYNSYM) == nil {
		return invalid(path, "has no section of dynamic symbols, so it cannot be checked",
			"Use a complete copy, not one that holds only debug information or went through sstrip.")
	}
	return nil
}

// checkExtents makes sure that the file holds all that its headers promise. The
// dynamic linker does not, and dies of SIGBUS on the first missing page.
func checkExtents(file *elf.File, size int64) error {
	inside := func(offset, length uint64) bool { return offset <= uint64(size) && length <= uint64(size)-offset }
	dynamic := false
	for _, segment := range file.Progs {
		if segment.Filesz > 0 && !inside(segment.Off, segment.Filesz) {
			return fmt.Errorf("a segment of %d bytes starts at %d", segment.Filesz, segment.Off)
		}
		dynamic = dynamic || segment.Type == elf.PT_DYNAMIC
	}
	if !dynamic {
		return errors.New("it has no dynamic segment")
	}
	for _, section := range file.Sections {
		if section.Type != elf.SHT_NOBITS && section.Type != elf.SHT_NULL && !inside(section.Offset, section.FileSize) {
			return fmt.Errorf("section %q of %d bytes starts at %d", section.Name, section.FileSize, section.Offset)
		}
		isTable := section.Type == elf.SHT_DYNSYM || section.Type == elf.SHT_DYNAMIC || section.Name == ".dynstr"
		if isTable && section.Size > maxTableBytes {
			return fmt.Errorf("section %q is larger than the limit of %d MiB", section.Name, maxTableBytes>>20)
		}
	}
	return nil
}
