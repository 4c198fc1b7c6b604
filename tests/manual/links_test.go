// Package manual holds the README and the docs to the tree. scripts/run-manual.sh runs their commands.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// pages returns the text of each page of the manual, by its path.
func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/guides/*.md", "cops/*.md", "tests/bench/*.md"} {
		paths, err := filepath.Glob(harness.Root(t, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			texts[path] = string(text)
		}
	}
	return texts
}

var (
	code        = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([^)#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// anchors returns the names that GitHub gives a page's headings.
func anchors(text string) (names []string) {
	for _, found := range heading.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkLeadsSomewhereAndTheREADMELeadsEverywhere(t *testing.T) {
	texts, readme := pages(t), harness.Root(t, "README.md")
	inREADME := map[string]bool{readme: true}
	for page, text := range texts {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			target, anchor := page, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			_, err := os.Stat(target)
			assert.NoError(t, err, page)
			if anchor != "" {
				assert.Contains(t, anchors(texts[target]), anchor, "%s links to %s", page, target)
			}
			inREADME[target] = inREADME[target] || page == readme
		}
	}
	for page := range texts {
		if strings.HasPrefix(page, harness.Root(t, "docs")) {
			assert.True(t, inREADME[page], "the README has no link to %s", page)
		}
	}
}

func TestEveryWarningCodeIsDocumented(t *testing.T) {
	source, err := os.ReadFile(harness.Root(t, "abi/warning.go"))
	require.NoError(t, err)
	codes := regexp.MustCompile(`Code = "(\w+)"`).FindAllSubmatch(source, -1)
	require.NotEmpty(t, codes)
	page := pages(t)[harness.Root(t, "docs/warnings.md")]
	for _, found := range codes {
		assert.True(t, strings.Contains(page, "| `"+string(found[1])+"` |"), "docs/warnings.md lacks %s", found[1])
	}
}
