package cuda

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

// Folder is where NVIDIA's packages lie in a runtime's prefix, as they do in a Python environment.
const Folder = "nvidia"

// Links returns the symbolic links that let TensorFlow and NVIDIA's libraries open each other, given a prefix's files.
// It maps each link's path in the prefix to its relative target.
//
// glibc searches only the RUNPATH of the library that calls dlopen. TensorFlow's names some of NVIDIA's folders, which
// differ by release, and most of NVIDIA's name only their own. So each of those folders, and lib, gets every library.
func Links(files []string) map[string]string {
	libraries := slices.DeleteFunc(slices.Sorted(slices.Values(files)), func(file string) bool {
		return !strings.HasPrefix(file, Folder+"/") || path.Base(path.Dir(file)) != "lib" || !locate.IsSharedObject(file)
	})
	folders := map[string]bool{"lib": true}
	for _, library := range libraries {
		folders[path.Dir(library)] = true
	}
	links := map[string]string{}
	for folder := range folders {
		toPrefix := strings.Repeat("../", strings.Count(folder, "/")+1)
		for _, library := range libraries {
			if link := path.Join(folder, path.Base(library)); !slices.Contains(libraries, link) {
				links[link] = toPrefix + library
			}
		}
	}
	return links
}

// Carried returns the paths in a prefix's lib folder that [Links] made. There is one for each of NVIDIA's
// libraries that was installed or bundled, even if the library has since been lost.
func Carried(prefix string) (links []string) {
	entries, _ := os.ReadDir(filepath.Join(prefix, "lib")) // without the folder, it carries none
	for _, entry := range entries {
		link := filepath.Join(prefix, "lib", entry.Name())
		if target, _ := os.Readlink(link); strings.HasPrefix(target, "../"+Folder+"/") {
			links = append(links, link)
		}
	}
	return links
}
