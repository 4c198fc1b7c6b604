// Package regexsplit splits text at the matches of a regular expression, with the results of RE2.
package regexsplit

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// A Splitter splits at delimiters, and keeps some of them as tokens. It is safe for concurrent use.
type Splitter struct {
	// delimiter is nil if its pattern has no group, and keep if its pattern is empty.
	delimiter, keep *matcher
}

// A matcher is a compiled pattern.
type matcher struct {
	regexp *regexp.Regexp
	// automaton is many times faster, but nil for a pattern that it cannot serve.
	automaton *automaton
}

// New returns a Splitter whose delimiters are what the first group of a pattern matches. A pattern with no group finds
// none. Those that the pattern keep matches from end to end are tokens too.
func New(delimiter, keep string) (*Splitter, error) {
	var s Splitter
	tree, err := parse(delimiter)
	if err == nil && tree.MaxCap() > 0 {
		s.delimiter, err = compile(tree, tree.Op == syntax.OpCapture, false)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid pattern %q: %w", delimiter, err)
	}
	tree, err = parse(keep)
	if err == nil && keep != "" {
		s.keep, err = compile(tree, true, true)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid pattern %q: %w", keep, err)
	}
	return &s, nil
}

func parse(pattern string) (tree *syntax.Regexp, err error) {
	expanded, err := expand(pattern)
	if err == nil {
		tree, err = syntax.Parse(expanded, syntax.Perl)
	}
	if err == nil {
		fitClasses(tree)
	}
	// The error may quote the expansion, which the pattern's author would not recognize.
	if bad := new(syntax.Error); errors.As(err, &bad) && (bad.Expr == "" || !strings.Contains(pattern, bad.Expr)) {
		bad.Expr = pattern
	}
	return tree, err
}

// compile prepares a pattern to match whole texts, or to be searched for. An automaton cannot tell where a group is, so
// it serves only if the whole match is all that is needed.
func compile(tree *syntax.Regexp, groupless, wholeText bool) (m *matcher, err error) {
	pattern := tree.String()
	if wholeText {
		pattern = `\A(?:` + pattern + `)\z`
	}
	m = new(matcher)
	m.regexp, err = regexp.Compile(pattern)
	if err == nil && groupless {
		m.automaton = newAutomaton(tree, wholeText)
	}
	return m, err
}

var (
	errEmptyMatch = errors.New("the delimiter pattern matches the empty string, so splitting would never end; " +
		"make it match at least one character, as with + in place of *")
	errUnsetGroup = errors.New("the delimiter pattern matched without its first group; put the whole pattern in parentheses")
)

// Split calls token with the span of each token of text, in order, and stops at its first error.
//
// As in tensorflow-text, the text ends at its first NUL, and each search sees only what follows the last match, so that
// ^ and \b take that for the start of the text.
func (s *Splitter) Split(text string, token func(start, end int) error) error {
	text, _, _ = strings.Cut(text, "\x00")
	search := search{matcher: s.delimiter, text: text, spareSteps: stepsPerByte * len(text)}
	at := 0
	for s.delimiter != nil {
		start, end, next, err := search.find(at)
		if err != nil {
			return err
		}
		if next < 0 {
			break
		}
		if next == at {
			return errEmptyMatch
		}
		if start > at {
			err = token(at, start)
		}
		if err == nil && s.keep != nil && s.keep.matches(text[start:end]) {
			err = token(start, end)
		}
		if err != nil {
			return err
		}
		at = next
	}
	if at < len(text) {
		return token(at, len(text))
	}
	return nil
}

func (m *matcher) matches(text string) bool {
	if m.automaton != nil {
		end, _ := m.automaton.match(text, 0)
		return end == len(text)
	}
	return m.regexp.MatchReader(&reader{text})
}

// A search finds the delimiters of one text.
type search struct {
	*matcher
	text string
	// The automaton is tried at each character, which is quadratic if it often reads far and then fails. When it has
	// wasted spareSteps so, regexp takes over.
	spareSteps int
	// checked says that valid has been set to whether the text is UTF-8.
	checked, valid bool
}

const stepsPerByte = 8

// find returns the span of the next delimiter from an offset on, and where the whole match ends, which is -1 if there
// is none.
func (s *search) find(at int) (start, end, next int, err error) {
	for a := s.automaton; a != nil && s.spareSteps >= 0; {
		at = a.skip(s.text, at)
		end, read := a.match(s.text, at)
		if end >= 0 || at == len(s.text) {
			return at, end, end, nil
		}
		s.spareSteps -= read - at
		_, size := decode(s.text[at:])
		at += size
	}
	if !s.checked {
		s.checked, s.valid = true, utf8.ValidString(s.text)
	}
	var spans []int
	if s.valid {
		spans = s.regexp.FindStringSubmatchIndex(s.text[at:])
	} else {
		spans = s.regexp.FindReaderSubmatchIndex(&reader{s.text[at:]})
	}
	switch {
	case spans == nil:
		return -1, -1, -1, nil
	case spans[2] < 0:
		return -1, -1, -1, errUnsetGroup
	}
	return at + spans[2], at + spans[3], at + spans[1], nil
}
