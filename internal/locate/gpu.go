package locate

import (
	"os"
	"path/filepath"
	"strings"
)

// HasGPU reports whether the machine has an NVIDIA GPU, with or without a driver.
// It is a variable for tests on machines without one.
var HasGPU = func() bool {
	// Containers and WSL show a GPU through these alone.
	for _, pattern := range []string{"dev/nvidia[0-9]*", "usr/lib/wsl/lib/libcuda.so.1"} {
		if matches, _ := filepath.Glob(filepath.Join(systemRoot, pattern)); len(matches) > 0 {
			return true
		}
	}
	const nvidia, displayController = "0x10de", "0x03"
	devices, _ := filepath.Glob(filepath.Join(systemRoot, "sys/bus/pci/devices/*"))
	for _, device := range devices {
		vendor, _ := os.ReadFile(filepath.Join(device, "vendor"))
		class, _ := os.ReadFile(filepath.Join(device, "class"))
		if strings.HasPrefix(string(vendor), nvidia) && strings.HasPrefix(string(class), displayController) {
			return true
		}
	}
	return false
}
