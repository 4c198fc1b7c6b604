package tensorfile

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// DecodeAny reads JSON of any structure as package json does with UseNumber, but for this:
// {"b64": "…"} is a string, and a bare NaN or Infinity is a float64.
func DecodeAny(data []byte) (any, error) {
	value, err := parseJSON(markBareWords(data), tfpb.DataType_DT_STRING)
	if err != nil {
		return nil, err
	}
	return resolve(value)
}

// markBareWords puts each bare word in an object, under the empty key, so that it can be told from a string.
func markBareWords(data []byte) []byte {
	if !bytes.Contains(data, []byte("NaN")) && !bytes.Contains(data, []byte("Infinity")) {
		return data
	}
	return bareWord.ReplaceAllFunc(data, func(word []byte) []byte {
		if word[0] == '"' {
			return word
		}
		return fmt.Appendf(nil, `{"":%q}`, word)
	})
}

// resolve replaces the objects that stand for one value.
func resolve(value any) (_ any, err error) {
	switch v := value.(type) {
	case []any:
		for i := range v {
			if v[i], err = resolve(v[i]); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		if text, ok := v["b64"].(string); ok && len(v) == 1 {
			raw, err := base64.StdEncoding.DecodeString(text)
			return string(raw), err
		}
		if word, ok := v[""].(string); ok && len(v) == 1 {
			return strconv.ParseFloat(word, 64)
		}
		for key := range v {
			if v[key], err = resolve(v[key]); err != nil {
				return nil, fmt.Errorf("under %.80q: %w", key, err)
			}
		}
	}
	return value, nil
}
