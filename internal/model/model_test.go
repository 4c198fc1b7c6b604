package model

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A fix to code that the digest misses would leave the copies that the old code made in use.
func TestTheDigestCoversThePackagesThatPassesUse(t *testing.T) {
	exempt := []string{
		"op/catalog",                               // pass.Job.Recipe hashes the graphs that it builds
		"tf/example", "tf/kernels", "tf/xlamodule", // these describe a model, and write nothing
	}
	names, err := fs.Glob(sources, "*/*.go")
	require.NoError(t, err)
	used := map[string]bool{}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, err := sources.ReadFile(name)
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			if _, pkg, ours := strings.Cut(strings.Trim(spec.Path.Value, `"`), "/opbridge/internal/"); ours {
				used[pkg] = true
			}
		}
	}
	require.Contains(t, used, "op/forest")
	for pkg := range used {
		if path.Dir(pkg) == "." || path.Dir(pkg) == "sys" || slices.Contains(exempt, pkg) {
			continue
		}
		_, folder, _ := strings.Cut(pkg, "/")
		covered := slices.ContainsFunc(rewriters, func(tree fs.FS) bool {
			files, _ := fs.Glob(tree, folder+"/*.go")
			return len(files) > 0
		})
		assert.True(t, covered, "embed internal/%s in Sources, or say here why it cannot change a copy", pkg)
	}
}
