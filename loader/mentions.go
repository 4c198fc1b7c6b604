package loader

import (
	"bufio"
	"os"
	"slices"
	"strings"
)

// mentions returns the words in a file that match: its runs of the characters
// of op names. It is a guess at a library's ops, for when no trial has told them.
func mentions(path string, match func(word string) bool) (found []string) {
	file, err := os.Open(path)
	if err != nil {
		return nil // then it cannot be loaded either
	}
	defer file.Close()
	const longest = 256
	word := make([]byte, 0, longest)
	for reader := bufio.NewReader(file); ; {
		c, err := reader.ReadByte()
		if err == nil && ('a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '>') {
			word = append(word[:min(len(word), longest-1)], c)
			continue
		}
		if len(word) > 0 && match(string(word)) && !slices.Contains(found, string(word)) {
			found = append(found, string(word))
		}
		if word = word[:0]; err != nil {
			return found
		}
	}
}

func isAddonsOp(word string) bool { return strings.HasPrefix(word, "Addons>") }
