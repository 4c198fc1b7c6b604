package tensorfile

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/opbridge-go/opbridge/internal/tf/jsonscan"
)

// DecodeAny reads JSON of any structure as package json does with UseNumber, but for this:
// {"b64": "…"} is a string, and a bare NaN or Infinity is a float64.
func DecodeAny(data []byte) (any, error) {
	c, err := checkJSON(data)
	if err != nil {
		return nil, err
	}
	return readAny(&c)
}

func readAny(c *jsonscan.Cursor) (_ any, err error) {
	switch c.Kind() {
	case jsonscan.List:
		list := []any{}
		for c.Enter(); c.Next(); {
			item, err := readAny(c)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	case jsonscan.Object:
		object := map[string]any{}
		for c.Enter(); c.Next(); {
			key := c.Key()
			if object[key], err = readAny(c); err != nil {
				return nil, fmt.Errorf("under %.80q: %w", key, err)
			}
		}
		return object, nil
	case jsonscan.String, jsonscan.Binary:
		return c.Text()
	case jsonscan.Bool:
		return c.Word() == "true", nil
	case jsonscan.Null:
		c.Skip()
		return nil, nil
	}
	word := c.Word()
	if strings.ContainsAny(word, "NI") {
		x, _ := jsonscan.Float(word)
		return x, nil
	}
	return json.Number(word), nil
}
