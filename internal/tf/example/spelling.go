package example

import (
	"fmt"
	"strings"
	"unicode"
)

// misspellings reports the unknown keys, others, that look like a typo for a feature that the example lacks. Any other
// unknown key is allowed, as in TensorFlow, since rows often include labels and ids. But a typo would silently leave
// the feature at its default.
func (e *Encoder) misspellings(example map[string]any, others []string) (problems []string) {
	if len(others) == 0 || len(e.features) == 0 {
		return nil
	}
	var spellings []string
	for _, f := range e.features {
		if _, given := example[f.Name]; given {
			continue
		}
		for _, key := range others[len(spellings):] {
			spellings = append(spellings, plain(key))
		}
		name := plain(f.Name)
		for i, key := range others {
			if len(problems) < maxListed && resembles(spellings[i], name) {
				problems = append(problems, fmt.Sprintf(
					"the model reads no %.80q: rename it to %q or, if it is another feature, give %[2]q too, which may be null", key, f.Name))
			}
		}
	}
	if problems == nil && len(others) == len(example) {
		return []string{fmt.Sprintf("the model reads none of its keys, such as %.80q", others[0])}
	}
	return problems
}

// plain drops the case of a name, and what separates its words.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// minTypoLength is the shortest name in which one wrong letter is more likely a typo than a different name.
const minTypoLength = 3

// resembles reports whether two names are equal but for one letter added, dropped, changed, or swapped with the next.
// Names that differ in a digit, such as f1 and f2, are taken to be different features.
func resembles(a, b string) bool {
	if a == b {
		return true
	}
	if min(len(a), len(b)) < minTypoLength-1 || max(len(a), len(b)) < minTypoLength {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return (swapped || len(a) <= 1 && len(b) <= 1) && !strings.ContainsFunc(a+b, unicode.IsDigit)
}
