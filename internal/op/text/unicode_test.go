package text

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// usesGosUnicode matches the names whose results depend on the Unicode of the toolchain.
var usesGosUnicode = regexp.MustCompile(`^(unicode\.|regexp\.|syntax\.(Parse|Compile)|strconv\.Is|` +
	`(strings|bytes)\.(To(Lower|Upper|Title)|Title|EqualFold|TrimSpace|Fields(Seq)?$))`)

// harmless lists the uses that cannot reach a result.
var harmless = map[string]string{
	"sentence/emoticon.go":    "strings.FieldsSeq",                             // of ASCII
	"regexsplit/expand.go":    "regexp.MustCompile regexp.Regexp syntax.Parse", // of ASCII
	"regexsplit/split.go":     "regexp.Compile regexp.Regexp syntax.Parse",     // of what expand gives
	"regexsplit/automaton.go": "syntax.Compile unicode.SimpleFold",             // likewise
}

// With other tables than package ucd's, a model's token ids would change with the toolchain or with a user's go.mod.
func TestCharacterDataComesOnlyFromPackageUCD(t *testing.T) {
	var files int
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		files++
		packages := map[string]string{}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			assert.NotContains(t, imported, "golang.org/x/text", path)
			name := filepath.Base(imported)
			if spec.Name != nil {
				name = spec.Name.Name
			}
			packages[name] = filepath.Base(imported)
		}
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				from, _ := selector.X.(*ast.Ident)
				if name := packages[from.String()] + "." + selector.Sel.Name; usesGosUnicode.MatchString(name) {
					assert.Contains(t, strings.Fields(harmless[filepath.ToSlash(path)]), name, "%s must use package ucd", path)
				}
			}
		}
		return nil
	}))
	require.Greater(t, files, 50)
}
