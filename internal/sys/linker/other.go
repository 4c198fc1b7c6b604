//go:build !linux

package linker

import (
	"unsafe"

	"github.com/opbridge-go/opbridge/internal/sys"
)

// OpenGlobally loads nothing on this system.
func OpenGlobally(string) (Handle, error) { return Global, sys.NeedLinux("loading a library") }

// OpenLocally loads nothing on this system.
func OpenLocally(path string) (Handle, error) { return OpenGlobally(path) }

// Keep finds nothing on this system.
func Keep(string) Handle { return Global }

// FileAt finds nothing on this system.
func FileAt(uintptr) string { return "" }

// ThreadLocals finds nothing on this system.
func (Handle) ThreadLocals() unsafe.Pointer { return nil }

func (Handle) lookUp(_, _ string) uintptr { return 0 }

func (Handle) file() (string, bool) { return "", false }

func withLoaded(string, func(Handle)) {}
