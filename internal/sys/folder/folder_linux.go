package folder

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Hold opens a folder. It needs no right to list it.
func Hold(dir string) (*Held, error) {
	file, err := os.OpenFile(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	path := fmt.Sprint("/proc/self/fd/", file.Fd())
	if _, err := os.Stat(path); err != nil {
		path = dir // /proc is not mounted
	}
	return &Held{path, file}, nil
}

// ChangeTime returns when a file was last written or renamed. Unlike its modification time, no program can set that.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
