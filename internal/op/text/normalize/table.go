package normalize

import (
	"slices"
	"sync/atomic"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
)

// A mark is a character that does not decompose, with its canonical combining class. One of class 0 is a starter.
type mark struct {
	char  rune
	class uint8
}

func marksOf(decomposed string) []mark {
	var marks []mark
	for _, char := range decomposed {
		marks = append(marks, mark{char, ucd.CombiningClass(char)})
	}
	return marks
}

func appendMarks(dst []byte, marks []mark) []byte {
	for _, m := range marks {
		dst = utf8.AppendRune(dst, m.char)
	}
	return dst
}

// charInfo is what a form does with one character.
type charInfo struct {
	decomposition []mark
	// normal is the normal form of the character alone, and changes is whether that is another string.
	normal  string
	changes bool
	// startsSegment and endsSegment say that no character before, or after, affects this one.
	startsSegment, endsSegment bool
}

// inert stands for the characters that never change or combine, which are most, and for bytes that are not UTF-8.
var inert = &charInfo{startsSegment: true, endsSegment: true}

const pageSize = 256

type page struct {
	chars [pageSize]*charInfo
	// stable says that a character starts a segment and does not change alone, in less memory than chars does.
	stable [pageSize]bool
}

// inertPage is shared by the pages that hold nothing else, so that no text makes a table large.
var inertPage = newPage(func(rune) *charInfo { return inert }, 0)

func newPage(describe func(rune) *charInfo, first rune) *page {
	p := new(page)
	for i := range p.chars {
		c := describe(first + rune(i))
		p.chars[i], p.stable[i] = c, c.startsSegment && !c.changes
	}
	return p
}

// A charTable is filled a page at a time, as texts reach them.
type charTable [(utf8.MaxRune + 1) / pageSize]atomic.Pointer[page]

// next returns the first character of a text that is not empty, and its size.
func (f *Form) next(text string) (*charInfo, int) {
	char, size := utf8.DecodeRuneInString(text) // an invalid byte is U+FFFD, which is inert
	return f.page(char / pageSize).chars[uint8(char)], size
}

func (f *Form) page(number rune) *page {
	if p := f.chars[number].Load(); p != nil {
		return p
	}
	return f.fillPage(number)
}

func (f *Form) fillPage(number rune) *page {
	p := newPage(f.describe, number*pageSize)
	if *p == *inertPage {
		p = inertPage
	}
	f.chars[number].Store(p)
	return p
}

func (f *Form) describe(char rune) *charInfo {
	text := string(char)
	decomposed := f.decompose(char)
	if isSyllable(char) {
		decomposed = jamoOf(char)
	}
	marks := marksOf(decomposed)
	c := &charInfo{decomposition: marks, normal: string(appendMarks(nil, f.normalizeSegment(slices.Clone(marks))))}
	c.changes = c.normal != text
	if len(marks) == 0 {
		return c // what is on either side of it may combine
	}
	c.startsSegment = marks[0].class == 0 && (!f.composes || !combinesBackward(marks[0].char))
	c.endsSegment = marks[len(marks)-1].class <= 1 // no mark sorts before class 1
	if f.composes {
		// A mark that sorts into a composite leaves it as it is, unless they combine. ICU reads on after any replacement
		// that it has to compose, which shows in the offsets.
		isSettled := !c.changes || c.endsSegment && c.normal == decomposed
		// A composite whose first part joins the character before it comes apart, and its other parts are free to combine.
		mayComeApart := !c.changes && combinesBackward(marks[0].char)
		c.endsSegment = isSettled && !mayComeApart && f.staysComposed(marks)
	}
	if c.startsSegment && c.endsSegment && decomposed == text {
		return inert
	}
	return c
}

// staysComposed reports whether a decomposed character has a last starter, and no following character can alter it.
func (f *Form) staysComposed(marks []mark) bool {
	last := lastStarter(marks)
	if last < 0 || last == 0 && combinesBackward(marks[0].char) {
		return false
	}
	composed := f.normalizeSegment(slices.Clone(marks))
	at := lastStarter(composed)
	for _, m := range marks {
		for _, follower := range followers(m.char) {
			longer := f.normalizeSegment(append(slices.Clone(marks), follower))
			if longer[at] != composed[at] {
				return false
			}
		}
	}
	return true
}

func lastStarter(marks []mark) int {
	i := len(marks) - 1
	for i >= 0 && marks[i].class != 0 {
		i--
	}
	return i
}
