package abi

import (
	"os"
	"path/filepath"
	"strings"
)

// Package is a Python distribution that ships op libraries.
type Package struct {
	// Name is as pip spells it, such as "tensorflow-text".
	Name    string  `json:"name"`
	Version Version `json:"version"`
}

// String returns the name and the version.
func (p Package) String() string { return p.Name + " " + p.Version.String() }

// packageOf finds the wheel that a file came in: some folder above it, say
// tensorflow_text, has a tensorflow_text-VERSION.dist-info beside it.
func packageOf(path string) *Package {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		module := filepath.Base(dir)
		if !strings.HasPrefix(module, "tensorflow_") {
			continue
		}
		siblings, _ := os.ReadDir(filepath.Dir(dir))
		for _, sibling := range siblings {
			stem, isInfo := strings.CutSuffix(sibling.Name(), ".dist-info")
			name, text, _ := strings.Cut(stem, "-")
			if version, err := ParseVersion(text); isInfo && err == nil && strings.EqualFold(name, module) {
				return &Package{strings.ReplaceAll(module, "_", "-"), version}
			}
		}
	}
	return nil
}
