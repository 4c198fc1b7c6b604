package regexsplit

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
)

// expand returns a pattern that means the same in any version of Unicode. Each class, such as \p{L}, and each letter
// whose case is ignored, becomes a list of the ranges that RE2 gives it. What it does not change, it does not check.
func expand(pattern string) (string, error) {
	if !utf8.ValidString(pattern) {
		return "", &syntax.Error{Code: syntax.ErrInvalidUTF8, Expr: pattern}
	}
	e := expander{rest: pattern}
	for e.rest != "" && e.err == nil {
		e.expandNext()
	}
	return e.out.String(), e.err
}

type expander struct {
	rest string
	out  strings.Builder
	err  error
	// anyCase is the flag i, and outerAnyCase holds its value outside each open group.
	anyCase      bool
	outerAnyCase []bool
	// ranges counts those of all the classes so far.
	ranges int
}

// mostRanges bounds the memory that a pattern takes. RE2 refuses far smaller ones.
const mostRanges = 1 << 20

var (
	flagsSyntax     = regexp.MustCompile(`^\(\?([imsU]*)(?:-([imsU]+))?([:)])`)
	groupSyntax     = regexp.MustCompile(`^\((?:\?P?<\w*>)?`)
	quotationSyntax = regexp.MustCompile(`(?s)^\\Q(.*?)(?:\\E|$)`)
	assertionSyntax = regexp.MustCompile(`^\\[AbBz]`)
	// A character stands for itself, or is an escape.
	charSyntax         = regexp.MustCompile(`(?s)^(?:\\(?:x\{[[:xdigit:]]*\}|x..|[0-7]{1,3}|.)|.)`)
	unicodeClassSyntax = regexp.MustCompile(`(?s)^\\([pP])(?:\{(\^?)(.*?)\}|(.))`)
	perlClassSyntax    = regexp.MustCompile(`^\\(?:([dsw])|([DSW]))`)
	posixClassSyntax   = regexp.MustCompile(`(?s)^\[:(\^?)(.*?):\]`)
)

// take consumes a match at the start of the rest, and returns it with its groups, or nil.
func (e *expander) take(form *regexp.Regexp) []string {
	match := form.FindStringSubmatch(e.rest)
	if match != nil {
		e.rest = e.rest[len(match[0]):]
	}
	return match
}

func (e *expander) takePrefix(prefix string) (found bool) {
	e.rest, found = strings.CutPrefix(e.rest, prefix)
	return found
}

func (e *expander) fail(code syntax.ErrorCode, text string) {
	if e.err == nil {
		e.err = &syntax.Error{Code: code, Expr: text}
	}
}

func (e *expander) expandNext() {
	if flags := e.take(flagsSyntax); flags != nil {
		e.setFlags(flags[1], flags[2], flags[3])
	} else if opening := e.take(groupSyntax); opening != nil {
		e.outerAnyCase = append(e.outerAnyCase, e.anyCase)
		e.out.WriteString(opening[0])
		if strings.HasPrefix(e.rest, "?") {
			e.fail(syntax.ErrInvalidPerlOp, opening[0]+e.rest)
		}
	} else if last := len(e.outerAnyCase) - 1; last >= 0 && e.takePrefix(")") {
		e.anyCase, e.outerAnyCase = e.outerAnyCase[last], e.outerAnyCase[:last]
		e.out.WriteString(")")
	} else if quotation := e.take(quotationSyntax); quotation != nil {
		e.out.WriteString(`\Q\E`) // even an empty one keeps its neighbours apart
		for _, char := range quotation[1] {
			e.write(e.withCases(ucd.Set{{First: char, Last: char}}))
		}
	} else if assertion := e.take(assertionSyntax); assertion != nil {
		e.out.WriteString(assertion[0])
	} else if strings.HasPrefix(e.rest, "[") {
		e.write(e.takeBrackets())
	} else if class, found := e.takeEscapedClass(); found {
		e.write(class)
	} else {
		e.expandChar()
	}
}

// setFlags notes the flag i, and writes the flags with it turned off.
func (e *expander) setFlags(on, off, end string) {
	if end == ":" {
		e.outerAnyCase = append(e.outerAnyCase, e.anyCase)
	}
	e.anyCase = (e.anyCase || strings.Contains(on, "i")) && !strings.Contains(off, "i")
	e.out.WriteString("(?" + on + "-i" + off + end)
}

// expandChar copies an operator or a literal, unless that stands for several cases.
func (e *expander) expandChar() {
	from := e.rest
	char := e.takeChar()
	alone := ucd.Set{{First: char, Last: char}}
	if cases := e.withCases(alone); slices.Equal(cases, alone) {
		e.out.WriteString(from[:len(from)-len(e.rest)])
	} else {
		e.write(cases)
	}
}

// takeChar consumes a character or its escape, from a rest that is not empty.
func (e *expander) takeChar() rune {
	text := e.take(charSyntax)[0]
	if text[0] != '\\' {
		char, _ := utf8.DecodeRuneInString(text)
		return char
	}
	tree, err := syntax.Parse(text, syntax.POSIX) // which has no classes or assertions among its escapes
	if err != nil {
		e.fail(syntax.ErrInvalidEscape, text)
		return 0
	}
	return tree.Rune[0]
}

// takeBrackets consumes a class such as [^a-z\d].
func (e *expander) takeBrackets() ucd.Set {
	from := e.rest
	e.takePrefix("[")
	negated := e.takePrefix("^")
	var ranges []ucd.Range
	for first := true; e.err == nil && (first || !e.takePrefix("]")); first = false {
		if e.rest == "" {
			e.fail(syntax.ErrMissingBracket, from)
		} else if posix := e.take(posixClassSyntax); posix != nil {
			ranges = append(ranges, e.class(posix[0], asciiClass("[[:"+posix[2]+":]]"), posix[1] != "")...)
		} else if class, found := e.takeEscapedClass(); found {
			ranges = append(ranges, class...)
		} else {
			ranges = append(ranges, e.takeRange()...)
		}
	}
	if negated {
		return ucd.Union(ranges).Complement()
	}
	return ucd.Union(ranges)
}

// takeRange consumes a character, or a range such as a-z.
func (e *expander) takeRange() ucd.Set {
	from := e.rest
	first := e.takeChar()
	last := first
	if len(e.rest) > 1 && e.rest[1] != ']' && e.takePrefix("-") {
		last = e.takeChar()
	}
	if last < first {
		e.fail(syntax.ErrInvalidCharRange, from[:len(from)-len(e.rest)])
	}
	return e.withCases(ucd.Set{{First: first, Last: last}})
}

// takeEscapedClass consumes a class such as \pL or \W, if one is next.
func (e *expander) takeEscapedClass() (_ ucd.Set, found bool) {
	if m := e.take(unicodeClassSyntax); m != nil {
		return e.class(m[0], ucd.PatternClass(m[3]+m[4]), (m[1] == "P") != (m[2] == "^")), true
	}
	m := e.take(perlClassSyntax)
	switch {
	case m == nil:
		return nil, false
	case m[2] != "":
		return e.class(m[0], asciiClass(m[0]).Complement(), true), true
	}
	return e.class(m[0], asciiClass(m[0]), false), true
}

// asciiClass returns the characters of one of Perl's or POSIX's classes, or nil if there is no such class.
func asciiClass(pattern string) (set ucd.Set) {
	if tree, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		for bounds := range slices.Chunk(tree.Rune, 2) {
			set = append(set, ucd.Range{First: bounds[0], Last: bounds[1]})
		}
	}
	return set
}

// class returns what a named class matches. A negated one leaves out the other cases of its members too.
func (e *expander) class(text string, members ucd.Set, negated bool) ucd.Set {
	if members == nil {
		e.fail(syntax.ErrInvalidCharRange, text)
	}
	if negated {
		return e.withCases(members).Complement()
	}
	return e.withCases(members)
}

// withCases adds the other cases of a set's characters, if the flag i is set. Every set passes here, so it counts them too.
func (e *expander) withCases(set ucd.Set) ucd.Set {
	if e.anyCase {
		set = set.InAnyCase()
	}
	if e.ranges += len(set); e.ranges > mostRanges {
		e.fail(syntax.ErrLarge, "")
	}
	return set
}

func (e *expander) write(set ucd.Set) {
	if len(set) == 0 {
		e.out.WriteString(`[^\x00-\x{10ffff}]`)
		return
	}
	e.out.WriteString("[")
	for _, r := range set {
		fmt.Fprintf(&e.out, `\x{%x}-\x{%x}`, r.First, r.Last)
	}
	e.out.WriteString("]")
}
