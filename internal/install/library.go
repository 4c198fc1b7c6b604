package install

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"runtime"
)

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

func checkArchitecture(path string) error {
	file, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("%s is not a library for Linux: %w", filepath.Base(path), err)
	}
	defer file.Close()
	if want := machines[runtime.GOARCH]; file.Machine != want {
		return fmt.Errorf("%s is built for %v, and this machine is %v", filepath.Base(path), file.Machine, want)
	}
	return nil
}
