package split

import (
	"fmt"

	"github.com/opbridge-go/opbridge/internal/op/text/chars"
	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
)

// Labels is a model's choice, for each character of a text, to split before it
// or to merge it into the token so far.
type Labels struct {
	Count int
	// SplitsAt reports whether character i starts a token.
	SplitsAt func(i int) bool
	// SplitAtWhitespace starts a token after whitespace, whatever the label.
	SplitAtWhitespace bool
}

// Tokens calls add with each token of a text, and its bounds in bytes. Whitespace
// has labels, but is in no token. A character is as long as its first byte says.
func (l Labels) Tokens(text string, add func(token string, start, end int)) error {
	// The token so far is text[start:end]. If it has skipped whitespace, it is head + text[tail:end].
	var head []byte
	var start, tail, end int
	flush := func() {
		if len(head) > 0 {
			add(string(append(head, text[tail:end]...)), start, end)
		} else if end > start {
			add(text[start:end], start, end)
		}
	}
	for i, next := 0, 0; next < len(text); i++ {
		if i == l.Count {
			return fmt.Errorf("the text %.100q has more than %d characters, and each needs a label", text, l.Count)
		}
		at := next
		next = min(at+chars.SizeFromLead(text[at]), len(text))
		switch char, _ := chars.Next(text[at:next]); {
		case ucd.IsSpace(char):
			continue
		case end == 0 || l.SplitsAt(i) || l.SplitAtWhitespace && at > end:
			flush()
			head, start, tail = head[:0], at, at
		case at > end:
			head, tail = append(head, text[tail:end]...), at
		}
		end = next
	}
	flush()
	return nil
}
