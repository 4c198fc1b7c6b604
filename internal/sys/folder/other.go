//go:build !linux

package folder

import (
	"io/fs"
	"time"
)

// Hold only remembers the path.
func Hold(dir string) (*Held, error) { return &Held{Path: dir}, nil }

// ChangeTime returns when a file was last written.
func ChangeTime(info fs.FileInfo) time.Time { return info.ModTime() }
