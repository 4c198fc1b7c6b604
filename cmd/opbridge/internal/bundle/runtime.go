package bundle

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/install"
	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/loadcheck"
	"github.com/opbridge-go/opbridge/internal/sys/linker"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

// addRuntime adds TensorFlow's library, and those that it brought into this process.
func (g *gathering) addRuntime() error {
	soname, err := dynamicStrings(g.tf.Path, elf.DT_SONAME)
	if err != nil {
		return err
	}
	name := locate.CLibrary
	if slices.Contains(soname, locate.WheelLibrary) {
		name = locate.WheelLibrary
		g.contents.addLink("lib/"+locate.CLibrary, name)
	}
	g.contents.addFile("lib/"+name, g.tf.Path)
	if err := g.addDependencies(g.tf.Path, map[string]bool{name: true}); err != nil {
		return err
	}

	const notices = "THIRD_PARTY_NOTICES.txt"
	for _, dir := range []string{g.prefix(), filepath.Dir(g.tf.Path)} {
		if _, err := os.Stat(filepath.Join(dir, notices)); err == nil {
			g.contents.addFile(notices, filepath.Join(dir, notices))
		}
	}
	if isGPUBuild, err := loadcheck.IsGPUBuild(g.tf); err != nil || !isGPUBuild {
		return err
	}
	return g.addCUDA(g.prefix())
}

// prefix is the folder above TensorFlow's libraries. Their search paths reach no further.
func (g *gathering) prefix() string { return filepath.Dir(realFolder(filepath.Dir(g.tf.Path))) }

func (g *gathering) addDependencies(library string, seen map[string]bool) error {
	needed, err := dynamicStrings(library, elf.DT_NEEDED)
	if err != nil {
		return err
	}
	for _, name := range needed {
		if seen[name] {
			continue
		}
		seen[name] = true
		path, loaded := linker.Process{}.Loaded(name)
		if !loaded {
			return fmt.Errorf("cannot tell which file is %s, which %s needs", name, library)
		}
		dir := realFolder(filepath.Dir(path))
		switch {
		case isSystems(name, dir):
			g.System = append(g.System, name)
			continue
		case dir != realFolder(filepath.Dir(g.tf.Path)) && within(path, g.prefix()):
			// Such as a wheel's tensorflow.libs.
			relative, _ := filepath.Rel(g.prefix(), dir)
			g.contents.addFile(filepath.Join(relative, name), path)
		default:
			g.contents.addFile("lib/"+name, path)
		}
		if err := g.addDependencies(path, seen); err != nil {
			return err
		}
	}
	return nil
}

// isSystems reports whether a library belongs to the machine, and so is left to the one that runs the bundle.
func isSystems(name, dir string) bool {
	isDir := func(folder string) bool { return realFolder(folder) == dir }
	return strings.HasPrefix(name, "ld-linux") ||
		!locate.IsTensorFlow(name) && slices.ContainsFunc(append(locate.SystemFolders(), "/lib", "/lib64"), isDir)
}

// checkPrograms names the programs in a folder that link TensorFlow, and would not look in the bundle for it.
func checkPrograms(dir string) (notes []string) {
	entries, _ := os.ReadDir(dir) // it has just been written to
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !entry.Type().IsRegular() || locate.IsSharedObject(path) {
			continue
		}
		needed, _ := dynamicStrings(path, elf.DT_NEEDED) // most files are no programs
		search, _ := dynamicStrings(path, elf.DT_RUNPATH)
		if slices.ContainsFunc(needed, locate.IsTensorFlow) && !strings.Contains(strings.Join(search, ":"), install.BundleSearchPath) {
			notes = append(notes, path+` will not find the bundle's TensorFlow; build it again after eval "$(opbridge env)"`)
		}
	}
	return notes
}

func dynamicStrings(path string, tag elf.DynTag) ([]string, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	values, err := file.DynString(tag)
	return values, errors.Join(err, file.Close())
}
