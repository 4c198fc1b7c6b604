package text

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
)

// everyChar holds each code point that UTF-8 can encode, assigned or not, but for NUL, which ends some ops' texts.
var everyChar = sync.OnceValue(func() (all []rune) {
	for char := rune(1); char <= utf8.MaxRune; char++ {
		if utf8.ValidRune(char) {
			all = append(all, char)
		}
	}
	return all
})

// aroundEveryChar returns texts in which each character stands between two strings.
func aroundEveryChar(before, after string) (texts []string) {
	for chars := range slices.Chunk(everyChar(), 64) {
		var text strings.Builder
		for _, char := range chars {
			text.WriteString(before + string(char) + after)
		}
		texts = append(texts, text.String())
	}
	return texts
}

func TestNormalizingEveryCodePoint(t *testing.T) {
	p := startBoth(t, allNormalizers)
	// Alone, and between marks, to show its combining class.
	p.agree(t, vector(aroundEveryChar("", " ")...))
	p.agree(t, vector(aroundEveryChar("a\u0345", "\u0334")...))
	var texts []string
	for _, char := range interactingChars() {
		texts = append(texts, ucd.Compatible(char), "a\u0301"+string(char)+"\u0334\u0323")
	}
	for c := range ucd.Compositions() {
		texts = append(texts, string([]rune{c.First, c.Second}), string([]rune{c.First, c.Second, c.Second}))
	}
	p.agree(t, vector(texts...))
}

// In order of script, the characters make one token of each script, or the two sides disagree on one.
func TestTheScriptOfEveryCodePoint(t *testing.T) {
	var byScript [256][]rune
	for char := range rune(utf8.MaxRune + 1) {
		script := ucd.Scripts().Of(char)
		byScript[script] = append(byScript[script], char)
	}
	// Two of our scripts might be one to the vendor, so each is also put beside every other.
	var firsts []rune
	for _, chars := range byScript {
		firsts = append(firsts, chars[:min(len(chars), 1)]...)
	}
	require.Len(t, firsts, 168+3, "the scripts of Unicode 16, and Common, Inherited and Unknown")
	all := slices.Concat(byScript[:]...)
	for _, a := range firsts {
		for _, b := range firsts {
			all = append(all, a, b)
		}
	}
	values, splits := ragged([][]rune{all}, int64Type)
	agree(t, oneNode("UnicodeScriptTokenizeWithOffsets", nil, values, splits))
	agree(t, oneNode("WhitespaceTokenizeWithOffsets", nil, values, splits))
}

// Each character is tried as a terminal mark, and as a closing bracket. Only the op for words has opening ones. It is slow,
// so it gets just the first two planes, which have all the punctuation.
func TestTheRoleOfEveryCodePointInASentence(t *testing.T) {
	var rows [][]string
	var texts []string
	for _, char := range everyChar() {
		s := string(char)
		texts = append(texts, s+"a!"+s+"a.)"+s+"a")
		if char < 0x20000 {
			rows = append(rows, []string{s, "a", ".", ")", s, "a"})
		}
	}
	agree(t, oneNode("SentenceFragments", attrs{"input_encoding": "UTF-8"}, fragmentInputs(rows, make([]int64, 6*len(rows)))...))
	agree(t, oneNode("SentenceFragmentsV2", nil, vector(texts...)))
}

func TestSplittingEveryCodePointAsBertDoes(t *testing.T) {
	regexSplit(t).agree(t, vector(aroundEveryChar("", "a")...), scalar(bertDelimiters), scalar(bertSymbols))
}

func TestTheClassesOfEveryCodePoint(t *testing.T) {
	p := regexSplit(t)
	names := slices.Concat(slices.Sorted(maps.Keys(unicode.Categories)), slices.Sorted(maps.Keys(unicode.Scripts)),
		[]string{"Any", "Garay", "Assigned", "ASCII", "Letter", "greek"})
	var categories, scripts []string
	var edges []rune
	for _, name := range names {
		class := ucd.PatternClass(name)
		for _, r := range class {
			edges = append(edges, max(r.First-1, 1), max(r.First, 1), r.Last, r.Last+1)
		}
		switch run := `\p{` + name + `}+`; {
		case class == nil:
		case unicode.Scripts[name] != nil:
			scripts = append(scripts, run)
		case len(name) == 2:
			categories = append(categories, run)
		}
	}
	slices.Sort(edges)
	nearEdges := vector(string(slices.Compact(edges)))
	for _, name := range names {
		_, _ = p.agreeOrFail(t, nearEdges, scalar(`(\p{`+name+`}+)`), scalar(""))
	}
	// These cut the text wherever the class changes. Each is small enough for our automaton.
	all := vector(aroundEveryChar("", "")...)
	for _, runs := range append(slices.Collect(slices.Chunk(scripts, 60)), categories, []string{`(?i)\p{Lu}+`}, []string{`(?i)\p{Ll}+`}) {
		p.agree(t, all, scalar("("+strings.Join(runs, "|")+")"), scalar(`(?s).+`))
	}
}

// Each letter that has a case, in the vendor's RE2 or in its ICU, is looked for among all the others.
func TestIgnoringTheCaseOfEveryLetter(t *testing.T) {
	p := regexSplit(t)
	cased := ucd.Union(slices.Concat(ucd.PatternClass("Lu"), ucd.PatternClass("Ll"), ucd.PatternClass("Lt")))
	letters := slices.DeleteFunc(slices.Clone(everyChar()), func(char rune) bool {
		return !cased.Has(char) && (ucd.Folded(char) == ucd.Compatible(char) || ucd.Folded(char) == "")
	})
	text := vector(string(letters))
	for _, letter := range letters {
		p.agree(t, text, scalar(fmt.Sprintf(`((?i)\x{%x})`, letter)), scalar(""))
	}
}
