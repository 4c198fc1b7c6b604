package prepare

import (
	"github.com/opbridge-go/opbridge/internal/sys/heap"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// largeModel is the size of a model's files from which it is worth emptying oneDNN's pool and collecting Go's garbage
// after Close.
const largeModel = 1 << 20

// free closes TensorFlow's session, and gives its memory back to the system. Otherwise each version of a
// model would leave its size behind, in another part of the heap.
func (s *Session) free() {
	heap.Release(s.Session.Close)
	if size := s.source.size(); size >= largeModel {
		capi.ReleasePool(size)
		heap.ReleaseGarbage()
	}
}

// size returns the bytes in the model's files.
func (s *Source) size() (bytes int64) {
	for _, file := range s.Files.Files {
		if file.Info != nil && file.Info.Mode().IsRegular() {
			bytes += file.Info.Size()
		}
	}
	return bytes
}
