// Package normalize puts text in Unicode's normal forms as ICU does, and applies the embedded character map of the fast
// BERT normalizer.
//
// The normalizer of golang.org/x/text would not do: its Unicode depends on the toolchain, it inserts a grapheme joiner
// after 30 combining marks, it lacks NFKC_Casefold, and it does not say which bytes became which.
package normalize

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/op/text/chars"
	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// A Form is a normal form. It is safe for concurrent use.
type Form struct {
	// decompose returns the full decomposition of one character, unless that is a Hangul syllable.
	decompose func(char rune) string
	composes  bool
	chars     charTable
}

// The normal forms. CaseFold is Unicode's NFKC_Casefold, which also drops the default-ignorable characters.
var (
	NFC      = &Form{decompose: ucd.Canonical, composes: true}
	NFD      = &Form{decompose: ucd.Canonical}
	NFKC     = &Form{decompose: ucd.Compatible, composes: true}
	NFKD     = &Form{decompose: ucd.Compatible}
	CaseFold = &Form{decompose: ucd.Folded, composes: true}
)

// Named returns the form of a name, in either case.
func Named(name string) (*Form, error) {
	form := map[string]*Form{"NFC": NFC, "NFD": NFD, "NFKC": NFKC, "NFKD": NFKD}[chars.UpperASCII(name)]
	if form == nil {
		return nil, fmt.Errorf("the normalization form %q is unknown; use NFC, NFD, NFKC or NFKD", name)
	}
	return form, nil
}

// Append appends the normal form of text to dst. Bytes that are not UTF-8 are kept, and nothing combines across them.
// If offsets is not nil, the text's OffsetMap is appended to it.
//
// It works by segments, which are the shortest runs of characters that can be normalized apart from their neighbours.
// Most are one character, whose normal form is in a table.
func (f *Form) Append(dst []byte, text string, offsets *OffsetMap) ([]byte, error) {
	out := output{bytes: dst, base: len(dst), source: text, offsets: offsets}
	var marks []mark
	for i := 0; i < len(text) && out.err == nil; {
		i = f.skipStable(text, i)
		if i == len(text) {
			break
		}
		first, size := f.next(text[i:])
		end := i + size
		if first.endsSegment || f.startsSegment(text[end:]) {
			if first.changes {
				out.replace(i, end, first.normal)
			}
			i = end
			continue
		}
		marks, end, out.err = f.readSegment(marks[:0], text, i)
		out.replaceWithMarks(i, end, f.normalizeSegment(marks))
		i = end
	}
	return out.finish()
}

// skipStable returns the start of the first segment, from the one at an offset on, that may not be in the form already.
func (f *Form) skipStable(text string, at int) int {
	ascii, previous := &f.page(0).stable, at
	for at < len(text) {
		end := at
		for end < len(text) && text[end] < utf8.RuneSelf && ascii[text[end]] {
			end++
		}
		if end > at {
			previous, at = end-1, end
			continue
		}
		char, size := utf8.DecodeRuneInString(text[at:])
		p := f.chars[char/pageSize].Load() // not a call of page, which is too large to be inlined
		if p == nil {
			p = f.fillPage(char / pageSize)
		}
		switch {
		case p.stable[uint8(char)]:
			previous, at = at, at+size
		case p.chars[uint8(char)].startsSegment:
			return at
		default:
			return previous
		}
	}
	return at
}

func (f *Form) startsSegment(text string) bool {
	if text == "" || text[0] < utf8.RuneSelf {
		return true
	}
	c, _ := f.next(text)
	return c.startsSegment
}

// readSegment appends the decomposition of the segment that starts at text[start], and returns where it ends.
func (f *Form) readSegment(marks []mark, text string, start int) (_ []mark, end int, err error) {
	// ICU joins the jamo of a whole syllable before it looks at what follows them, which shows in the offsets.
	limit := len(text)
	if size := syllableSize(text[start:]); f.composes && size > 0 {
		limit = start + size
	}
	for end = start; end < limit; {
		c, size := f.next(text[end:])
		if end > start && c.startsSegment {
			break
		}
		marks, err = memory.Grow(marks, len(c.decomposition))
		if err != nil {
			return nil, end, err
		}
		marks = append(marks, c.decomposition...)
		end += size
		if c.endsSegment && f.composes { // otherwise it is a mark of class 1, and sorts before those already read
			break
		}
	}
	return marks, end, nil
}

// normalizeSegment puts a decomposed segment in the form, in place.
func (f *Form) normalizeSegment(marks []mark) []mark {
	for start := 0; start < len(marks); start++ {
		end := start
		for end < len(marks) && marks[end].class != 0 {
			end++
		}
		if end-start > 1 {
			slices.SortStableFunc(marks[start:end], func(a, b mark) int { return cmp.Compare(a.class, b.class) })
		}
		start = end
	}
	if f.composes {
		return compose(marks)
	}
	return marks
}
