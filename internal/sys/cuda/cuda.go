// Package cuda asks NVIDIA's driver what it can run, and lays out NVIDIA's libraries so that they can be opened.
package cuda

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/internal/sys/linker"
)

// Version is a release of CUDA, or a GPU's compute capability.
type Version struct{ Major, Minor int }

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// Compare orders versions as cmp.Compare does numbers.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor))
}

// Machine is what the driver reports. It is empty if there is no working driver.
type Machine struct {
	// Driver is the newest CUDA that the driver supports.
	Driver Version
	// GPUs holds the capability of each GPU that the process may use.
	GPUs []Version
}

// From cuda.h.
const (
	attributeCapabilityMajor = 75
	attributeCapabilityMinor = 76
)

// Ask starts the driver, which then reads CUDA_VISIBLE_DEVICES. It makes no context, so it claims no GPU memory.
var Ask = sync.OnceValue(func() (m Machine) {
	library, err := linker.OpenLocally("libcuda.so.1")
	if err != nil {
		return Machine{}
	}
	// Each returns 0 for success.
	var (
		start         func(flags uint32) int32
		driverVersion func(version *int32) int32
		deviceCount   func(count *int32) int32
		deviceAt      func(device *int32, ordinal int32) int32
		attribute     func(value *int32, attribute, device int32) int32
	)
	for name, function := range map[string]any{
		"cuInit": &start, "cuDriverGetVersion": &driverVersion, "cuDeviceGetCount": &deviceCount,
		"cuDeviceGet": &deviceAt, "cuDeviceGetAttribute": &attribute,
	} {
		address := library.Symbol(name)
		if address == 0 {
			return Machine{}
		}
		purego.RegisterFunc(function, address)
	}
	var version, count int32
	if start(0) != 0 || driverVersion(&version) != 0 || deviceCount(&count) != 0 {
		return Machine{}
	}
	m.Driver = Version{int(version / 1000), int(version % 1000 / 10)}
	for i := range count {
		var device, major, minor int32
		if deviceAt(&device, i) != 0 || attribute(&major, attributeCapabilityMajor, device) != 0 ||
			attribute(&minor, attributeCapabilityMinor, device) != 0 {
			return Machine{}
		}
		m.GPUs = append(m.GPUs, Version{int(major), int(minor)})
	}
	return m
})
