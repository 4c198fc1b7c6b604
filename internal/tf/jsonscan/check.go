// Package jsonscan reads JSON in place, without building a tree, so that reading a large tensor allocates only the
// tensor.
// Unlike package json, it reads the bare NaN and Infinity that Python and TensorFlow Serving write.
package jsonscan

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxDepth is how deep lists and objects may nest. It has room for a tensor of any rank, inside a request.
const MaxDepth = 300

// The errors of Check that have no position.
var (
	ErrEmpty   = errors.New("it is empty")
	ErrNotUTF8 = errors.New("it is not UTF-8")
)

// ErrSeveral is wrapped by the error for text after the first value.
var ErrSeveral = errors.New("it holds more than one JSON value")

// Check returns a cursor at the start of a text, if that is one JSON value.
func Check(text string) (Cursor, error) {
	if !utf8.ValidString(text) {
		return Cursor{}, ErrNotUTF8
	}
	c := Cursor{text: text}
	if c.skipSpace(); c.at == len(text) {
		return Cursor{}, ErrEmpty
	}
	start := c
	err := c.checkValue(0)
	if err == nil && c.at < len(text) {
		err = ErrSeveral
	}
	if err == nil {
		return start, nil
	}
	if c.at == len(text) {
		return Cursor{}, fmt.Errorf("%w, but the text ends", err)
	}
	before := text[:c.at]
	line, column := 1+strings.Count(before, "\n"), 1+utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	return Cursor{}, fmt.Errorf("%w, at line %d, column %d: %.20q", err, line, column, text[c.at:])
}

// checkValue moves past a value and the space after it, or stops at a mistake.
func (c *Cursor) checkValue(depth int) (err error) {
	switch c.peek() {
	case '[':
		err = c.checkItems(']', depth+1)
	case '{':
		err = c.checkItems('}', depth+1)
	case '"':
		err = c.checkString()
	default:
		start := c.at
		if word := c.Word(); !isNumber(word) && word != "true" && word != "false" && word != "null" {
			c.at, err = start, errors.New("a value must follow")
		}
	}
	if err == nil {
		c.skipSpace()
	}
	return err
}

func (c *Cursor) checkItems(end byte, depth int) error {
	if depth > MaxDepth {
		return fmt.Errorf("it is nested over %d deep", MaxDepth)
	}
	if c.Enter(); c.take(end) {
		return nil
	}
	for {
		if end == '}' {
			if err := c.checkKey(); err != nil {
				return err
			}
		}
		if err := c.checkValue(depth); err != nil || c.take(end) {
			return err
		}
		if !c.take(',') {
			return fmt.Errorf("a comma or %c must follow", end)
		}
	}
}

func (c *Cursor) checkKey() error {
	if c.peek() != '"' {
		return errors.New("a key in double quotes must follow")
	}
	if err := c.checkString(); err != nil {
		return err
	}
	if c.skipSpace(); !c.take(':') {
		return errors.New("a colon must follow")
	}
	return nil
}

func (c *Cursor) checkString() error {
	for c.at++; c.at < len(c.text); {
		switch b := c.text[c.at]; {
		case b == '"':
			c.at++
			return nil
		case b < ' ':
			return errors.New(`a control character in a string must be escaped, as \n or \u0000`)
		case b != '\\':
			c.at++
		default:
			_, size := unescape(c.text[c.at:])
			if size == 0 {
				return errors.New("an escape is malformed, or half of a surrogate pair")
			}
			c.at += size
		}
	}
	return errors.New("a closing quote must follow")
}

// unescape reads the escape that starts a text. The size is 0 if the escape is invalid.
func unescape(text string) (r rune, size int) {
	if len(text) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	first := codeUnit(text)
	if first < 0 {
		return 0, 0
	} else if !utf16.IsSurrogate(first) {
		return first, 6
	}
	if r = utf16.DecodeRune(first, codeUnit(text[6:])); r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

// codeUnit reads \uXXXX, or returns -1.
func codeUnit(text string) rune {
	if len(text) >= 6 && text[:2] == `\u` {
		if unit, err := strconv.ParseUint(text[2:6], 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}

func isNumber(word string) bool {
	word = strings.TrimPrefix(word, "-")
	rest, ok := cutDigits(word)
	if !ok {
		return word == "NaN" || word == "Infinity" || word == "Inf"
	} else if word[0] == '0' && len(word)-len(rest) > 1 {
		return false
	}
	if rest != "" && rest[0] == '.' {
		rest, ok = cutDigits(rest[1:])
	}
	if ok && rest != "" && rest[0]|' ' == 'e' {
		if rest = rest[1:]; rest != "" && (rest[0] == '+' || rest[0] == '-') {
			rest = rest[1:]
		}
		rest, ok = cutDigits(rest)
	}
	return ok && rest == ""
}

func cutDigits(text string) (rest string, found bool) {
	i := 0
	for i < len(text) && text[i]-'0' < 10 {
		i++
	}
	return text[i:], i > 0
}
