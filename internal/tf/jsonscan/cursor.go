package jsonscan

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// Kind is a type of value.
type Kind int

// The kinds. Binary is an object such as {"b64": "AAE="}, which stands for a string of any bytes.
const (
	Number Kind = iota
	String
	Binary
	Bool
	Null
	List
	Object
)

// Cursor is a position in a text that Check has accepted. Copy it to save the position. A method that reads a value
// moves past it, and must be called only when the next value is of the right kind.
type Cursor struct {
	text string
	at   int
}

func (c *Cursor) peek() byte {
	if c.at == len(c.text) {
		return 0
	}
	return c.text[c.at]
}

func (c *Cursor) skipSpace() {
	for b := c.peek(); b == ' ' || b == '\n' || b == '\r' || b == '\t'; b = c.peek() {
		c.at++
	}
}

// take moves past a punctuation mark and the space after it, if that mark is next.
func (c *Cursor) take(mark byte) bool {
	if c.peek() != mark {
		return false
	}
	c.Enter()
	return true
}

var inWords = func() (set [256]bool) {
	for _, b := range "+-.0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" {
		set[b] = true
	}
	return set
}()

// Word reads a Number, a Bool or Null, as it is written.
func (c *Cursor) Word() string {
	text, end := c.text[c.at:], 0
	for end < len(text) && inWords[text[end]] {
		end++
	}
	c.at += end
	return text[:end]
}

// Kind returns the kind of the next value.
func (c *Cursor) Kind() Kind {
	switch c.peek() {
	case '[':
		return List
	case '"':
		return String
	case 't', 'f':
		return Bool
	case 'n':
		return Null
	case '{':
		return c.kindOfObject()
	}
	return Number
}

func (c Cursor) kindOfObject() Kind {
	if c.Enter(); c.Next() && c.Key() == "b64" && c.peek() == '"' {
		if c.quoted(); !c.Next() {
			return Binary
		}
	}
	return Object
}

// Enter goes into a list or an object. Call Next before reading each item.
func (c *Cursor) Enter() {
	c.at++
	c.skipSpace()
}

// Next reports whether another item follows. If none does, it leaves the list or the object.
func (c *Cursor) Next() bool {
	c.skipSpace()
	return c.take(',') || !c.take(']') && !c.take('}')
}

// Key reads the key of an object's item. The value follows.
func (c *Cursor) Key() string {
	key := c.unquoted()
	c.skipSpace()
	c.take(':')
	return key
}

// Float returns the value of a Number's word, and false if no float64 is that large.
func Float(word string) (float64, bool) {
	if word == "-NaN" {
		return math.NaN(), true
	}
	x, err := strconv.ParseFloat(word, 64)
	return x, err == nil
}

// Int returns the value of a Number's word, and false if that is no int64. A whole
// float, such as 3.0, is one unless it is so large that it may have been rounded.
func Int(word string) (int64, bool) {
	if !IsFloat(word) {
		n, err := strconv.ParseInt(word, 10, 64)
		return n, err == nil
	}
	x, _ := Float(word)
	return int64(x), x == math.Trunc(x) && math.Abs(x) < 1<<53
}

// IsFloat reports whether a Number's word is written as a float.
func IsFloat(word string) bool {
	for _, b := range []byte(word) {
		if b > '9' || b == '.' {
			return true
		}
	}
	return false
}

// Text reads a String or a Binary. A string with no escapes shares the text's memory.
func (c *Cursor) Text() (string, error) {
	if c.peek() == '"' {
		return c.unquoted(), nil
	}
	raw, err := c.AppendText(nil)
	return memory.String(raw), err
}

// AppendText is Text, into a slice.
func (c *Cursor) AppendText(to []byte) (_ []byte, err error) {
	if c.peek() == '"' {
		return appendUnescaped(to, c.quoted()), nil
	}
	c.Enter()
	c.Key()
	encoded := c.unquoted()
	c.Next()
	// The padding may be left out, and the lines broken.
	if to, err = base64.RawStdEncoding.AppendDecode(to, memory.StringBytes(strings.TrimRight(encoded, "=\r\n"))); err != nil {
		return nil, fmt.Errorf(`"b64" must hold standard base64: %w`, err)
	}
	return to, nil
}

// quoted moves past a string, and returns what is between its quotes.
func (c *Cursor) quoted() string {
	start := c.at + 1
	for c.at = start; c.text[c.at] != '"'; c.at++ {
		if c.text[c.at] == '\\' {
			c.at++
		}
	}
	c.at++
	return c.text[start : c.at-1]
}

func (c *Cursor) unquoted() string {
	text := c.quoted()
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	return memory.String(appendUnescaped(make([]byte, 0, len(text)), text))
}

func appendUnescaped(to []byte, text string) []byte {
	for {
		next := strings.IndexByte(text, '\\')
		if next < 0 {
			return append(to, text...)
		}
		r, size := unescape(text[next:])
		to, text = utf8.AppendRune(append(to, text[:next]...), r), text[next+size:]
	}
}

// Size is how much some values hold.
type Size struct {
	// Leaves counts what is no list or object, and Text the bytes of the strings and keys as they are written.
	Leaves, Lists, Text int
}

// Add returns the sum.
func (s Size) Add(more Size) Size {
	return Size{s.Leaves + more.Leaves, s.Lists + more.Lists, s.Text + more.Text}
}

// Skip moves past a value of any kind, and measures it.
func (c *Cursor) Skip() (size Size) {
	for depth := 0; ; {
		switch b := c.text[c.at]; {
		case inWords[b]:
			size.Leaves++
			c.Word()
		case b == '"':
			size.Leaves++
			size.Text += len(c.quoted())
		default:
			c.at++
			switch b {
			case '[':
				size.Lists++
				depth++
			case '{':
				depth++
			case ']', '}':
				depth--
			case ':': // what came before was a key
				size.Leaves--
			}
		}
		if depth == 0 {
			return size
		}
	}
}

// Excerpt returns the start of the next value, for a message.
func (c Cursor) Excerpt() string {
	start := c.at
	c.Skip()
	return fmt.Sprintf("%.40s", c.text[start:c.at])
}
