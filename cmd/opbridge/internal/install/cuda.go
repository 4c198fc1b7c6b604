package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/sys/cuda"
)

// cudaRequirement picks NVIDIA's packages out of TensorFlow's and-cuda extra.
var cudaRequirement = regexp.MustCompile(`^(nvidia-[^;]+);.*extra *== *["']and-cuda["']`)

// addCUDA adds the releases of NVIDIA's libraries that a TensorFlow wheel asks for.
// It returns notes for the user.
func (in *Installer) addCUDA(ctx context.Context, work *workspace, tf *wheel) ([]string, error) {
	notes := []string{fmt.Sprintf("%s %s names no packages of NVIDIA's, as releases do from 2.14 on, "+
		"so CUDA and cuDNN must come from the system; `opbridge doctor` lists what is missing", tf.name, tf.version)}
	for _, field := range tf.requires {
		match := cudaRequirement.FindStringSubmatch(field)
		if match == nil {
			continue
		}
		notes = nil
		// Older wheels write "name (==1.0)".
		request, err := ParseRequest(strings.NewReplacer("(", "", ")", "").Replace(match[1]))
		if err != nil || request.Wheel != "" {
			return nil, fmt.Errorf("%s has a requirement that is not a package: %q", tf.file, field)
		}
		if err := in.addCUDAPackage(ctx, work, request); err != nil {
			return nil, err
		}
	}
	return notes, linkCUDA(work.product())
}

func (in *Installer) addCUDAPackage(ctx context.Context, work *workspace, r Request) error {
	w, err := in.fetch(ctx, work, r)
	if err != nil {
		return err
	}
	defer w.close()
	fmt.Fprintln(in.progress, "Unpacking", w.name, w.version)
	_, err = w.unpack(ctx, work.product(), func(member string) string {
		// XLA needs ptxas and libdevice too, beside the libraries.
		if strings.HasPrefix(member, cuda.Folder+"/") && !strings.Contains(member, "/include/") && path.Ext(member) != ".py" {
			return member
		}
		return ""
	})
	return err
}

// linkCUDA adds the links that a prefix lacks for NVIDIA's libraries to be found. It changes nothing
// that exists, so it is safe while a service uses the runtime.
func linkCUDA(prefix string) error {
	var files []string
	err := fs.WalkDir(os.DirFS(prefix), cuda.Folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files = append(files, name)
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for link, target := range cuda.Links(files) {
		if err := os.Symlink(target, filepath.Join(prefix, link)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// isCUDAIntact reports whether none of NVIDIA's libraries in a prefix has been lost or damaged.
func isCUDAIntact(prefix string) bool {
	for _, library := range cuda.Carried(prefix) {
		if _, err := abi.Open(library); err != nil {
			return false
		}
	}
	return true
}
