package jsonscan

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

var mistakes = map[string]string{
	" \r\n":                         "it is empty",
	"[1, 2":                         "a comma or ] must follow, but the text ends",
	"[1,\n é]":                      `a value must follow, at line 2, column 2: "é]"`,
	"[1, 2,]":                       "a value must follow",
	"[1 2]":                         "a comma or ] must follow",
	"[1}":                           "a comma or ] must follow",
	"[01]":                          "a value must follow",
	"[1.]":                          "a value must follow",
	"[.5]":                          "a value must follow",
	"[+1]":                          "a value must follow",
	"[1e]":                          "a value must follow",
	"[0x10]":                        "a value must follow",
	"[nan]":                         "a value must follow",
	"[True]":                        "a value must follow",
	"{'a': 1}":                      "a key in double quotes",
	`{"a" 1}`:                       "a colon must follow",
	"[\"a\nb\"]":                    "control character",
	`["\x"]`:                        "an escape is malformed",
	`["\ud83d"]`:                    "half of a surrogate pair",
	`["\ude00\ud83d"]`:              "half of a surrogate pair",
	`"abc`:                          "a closing quote",
	"\"caf\xe9\"":                   "not UTF-8",
	"{}{}":                          "more than one JSON value",
	strings.Repeat("[", MaxDepth+1): "nested over 300 deep",
}

func TestCheckNamesTheMistakeAndItsPlace(t *testing.T) {
	for text, want := range mistakes {
		_, err := Check(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestTheWordsThatJSONLacks(t *testing.T) {
	c, err := Check("[NaN, -NaN, Infinity, -Infinity, Inf, -Inf]")
	require.NoError(t, err)
	var got []string
	for c.Enter(); c.Next(); {
		x, ok := Float(c.Word())
		require.True(t, ok)
		got = append(got, strconv.FormatFloat(x, 'g', -1, 64))
	}
	require.Equal(t, []string{"NaN", "NaN", "+Inf", "-Inf", "+Inf", "-Inf"}, got)
}

func TestBase64AsClientsWriteIt(t *testing.T) {
	for _, encoded := range []string{`//4=`, `//4`, `\/\/4=`, `//\r\n4=\n`} {
		c, err := Check(`{ "b64" : "` + encoded + `" }`)
		require.NoError(t, err)
		require.Equal(t, Binary, c.Kind())
		text, err := c.Text()
		require.NoError(t, err)
		require.Equal(t, "\xff\xfe", text)
	}
	for _, text := range []string{`{}`, `{"b64": 1}`, `{"b64": "", "more": 1}`} {
		c, _ := Check(text)
		require.Equal(t, Object, c.Kind(), text)
	}
}

// walk returns what package json would, and counts the leaves.
func walk(c *Cursor, leaves *int) any {
	switch c.Kind() {
	case List:
		list := []any{}
		for c.Enter(); c.Next(); {
			list = append(list, walk(c, leaves))
		}
		return list
	case Object, Binary:
		object := map[string]any{}
		for c.Enter(); c.Next(); {
			key := c.Key()
			object[key] = walk(c, leaves)
		}
		return object
	}
	*leaves++
	switch c.Kind() {
	case String:
		text, _ := c.Text()
		return text
	case Number:
		return json.Number(c.Word())
	}
	return map[string]any{"true": true, "false": false}[c.Word()]
}

// differs matches the texts that we treat differently from package json on purpose.
var differs = regexp.MustCompile(`NaN|Inf|\\u[dD][89a-fA-F]`)

func FuzzItReadsWhatPackageJSONDoes(f *testing.F) {
	for text := range mistakes {
		f.Add(text)
	}
	f.Add(` {"a\u00e9\n": [1, -0.5e+3, [], {}, null, true, "\ud83d\ude00\"\\"], "b": {"b64": "AA=="}, "": [[NaN]]} `)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Check(text)
		if !differs.MatchString(text) && utf8.ValidString(text) && len(text) <= MaxDepth {
			require.Equal(t, json.Valid([]byte(text)), err == nil, err)
		}
		if err != nil {
			return
		}
		skipped, leaves := c, 0
		got := walk(&c, &leaves)
		require.Equal(t, leaves, skipped.Skip().Leaves)
		require.Equal(t, strings.TrimSpace(text[c.at:]), strings.TrimSpace(text[skipped.at:]))
		var want any
		decoder := json.NewDecoder(strings.NewReader(text))
		if decoder.UseNumber(); decoder.Decode(&want) == nil {
			require.Equal(t, want, got)
		}
	})
}
