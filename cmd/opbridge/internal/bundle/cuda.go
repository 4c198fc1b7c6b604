package bundle

import (
	"debug/elf"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/opbridge-go/opbridge/internal/sys/cuda"
)

// addCUDA adds NVIDIA's libraries from a GPU build's prefix. TensorFlow opens them only when it has a use for them.
func (g *gathering) addCUDA(prefix string) error {
	if _, err := os.Stat(filepath.Join(prefix, cuda.Folder)); err != nil {
		g.Notes = append(g.Notes, "this TensorFlow is a GPU build without NVIDIA's libraries, "+
			"so it uses a GPU only on a machine that has CUDA and cuDNN")
		return nil
	}
	found := contents{}
	if err := found.addFolder(cuda.Folder, filepath.Join(prefix, cuda.Folder)); err != nil {
		return err
	}
	// An installed runtime links each library into the other folders. Copying those links would multiply its size.
	var files []string
	for name, e := range found {
		target, _ := os.Readlink(e.source)
		if _, inside := found[path.Join(path.Dir(name), target)]; !inside || path.Base(target) != path.Base(name) {
			files = append(files, name)
			g.contents[name] = e
		}
	}
	links := cuda.Links(files)
	for link, target := range links {
		g.contents.addLink(link, target)
	}
	return g.addSystemNeedsOf(prefix, links)
}

// addSystemNeedsOf lists what NVIDIA's libraries need from the machine, such as cuDNN's zlib.
func (g *gathering) addSystemNeedsOf(prefix string, links map[string]string) error {
	for link, target := range links {
		if path.Dir(link) != "lib" {
			continue
		}
		needed, err := dynamicStrings(filepath.Join(prefix, "lib", target), elf.DT_NEEDED)
		if err != nil {
			return err
		}
		for _, name := range needed {
			if _, carried := g.contents["lib/"+name]; !carried && !slices.Contains(g.System, name) {
				g.System = append(g.System, name)
			}
		}
	}
	return nil
}
