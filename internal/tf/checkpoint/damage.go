package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
)

// ErrLFSPointer is in the error for a file that holds Git LFS's stand-in, and not the data.
var ErrLFSPointer = errors.New("is a Git LFS pointer, not the data itself")

// The causes below complete a sentence that starts with a file's name.

var errEmpty = errors.New("is empty")

// absent matches [fs.ErrNotExist].
type absent struct{}

func (absent) Error() string { return "is absent" }
func (absent) Unwrap() error { return fs.ErrNotExist }

func changed(name string) error {
	return fmt.Errorf("has changed: tensor %q does not match its checksum", name)
}

func cutShort(name string, has, needs int64) error {
	return fmt.Errorf("is cut short, at tensor %q: it has %d bytes of %d", name, has, needs)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("is not valid: "+format, args...)
}

// unreadable turns an error from the system into a cause, which leaves out the path.
func unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return absent{}
	}
	var withPath *fs.PathError
	if errors.As(err, &withPath) {
		err = withPath.Err
	}
	return fmt.Errorf("cannot be read: %w", err)
}

// blame returns the error for a file and a cause.
func blame(path string, cause error) error {
	if isLFSPointer(path) {
		cause = ErrLFSPointer
	}
	return escape.Errorf("%s %w", filepath.Base(path), cause)
}

func isLFSPointer(path string) bool {
	const start, maxSize = "version https://git-lfs.github.com/spec/", 1024
	file, size, err := openFile(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, int64(len(start))))
	return size < maxSize && bytes.Equal(head, []byte(start))
}

// sizeOf returns the size of a regular file, or a cause.
func sizeOf(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, unreadable(err)
	}
	if !info.Mode().IsRegular() {
		return 0, errors.New("is not a regular file")
	}
	return info.Size(), nil
}

// openFile opens a regular file, or returns a cause. It checks the file's type first, since opening a pipe would block.
func openFile(path string) (file *os.File, size int64, err error) {
	if size, err = sizeOf(path); err != nil {
		return nil, 0, err
	}
	if file, err = os.Open(path); err != nil {
		return nil, 0, unreadable(err)
	}
	return file, size, nil
}
