//go:build !linux

package memory

import "unsafe"

func resident() int64 { return ownPages("") }

// Discard gives nothing back on this system.
func Discard(unsafe.Pointer, int) bool { return false }
