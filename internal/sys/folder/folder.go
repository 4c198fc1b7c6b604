// Package folder holds a folder open, so that it can still be read after its path is renamed or replaced. It also tells
// when a file last changed.
package folder

import "os"

// Held is an open folder.
type Held struct {
	// Path leads to this very folder until Close, even after it is renamed. On a
	// system that cannot do that, it is the path that was opened.
	Path string
	file *os.File
}

// Close lets go of the folder. It can be repeated.
func (h *Held) Close() {
	_ = h.file.Close() // nothing was written, and a nil file only gives an error
}
