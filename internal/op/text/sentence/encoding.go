package sentence

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/op/text/chars"
)

// OnlyChar returns a function that gives the character that a token in an
// encoding consists of, or -1 if it has more than one.
func OnlyChar(name string) (func(token string) rune, error) {
	switch chars.UpperASCII(strings.NewReplacer("-", "", "_", "", " ", "").Replace(name)) {
	case "UTF8":
		return onlyUTF8, nil
	case "USASCII":
		return onlyASCII, nil
	case "ISO88591":
		return onlyLatin1, nil
	case "UTF16BE":
		return onlyUTF16(binary.BigEndian), nil
	case "UTF16LE":
		return onlyUTF16(binary.LittleEndian), nil
	case "UTF32BE":
		return onlyUTF32(binary.BigEndian), nil
	case "UTF32LE":
		return onlyUTF32(binary.LittleEndian), nil
	}
	return nil, fmt.Errorf("the encoding %.100q is not supported; use UTF-8, US-ASCII, ISO-8859-1, or UTF-16 or UTF-32 with BE or LE", name)
}

func onlyLatin1(token string) rune {
	if len(token) != 1 {
		return -1
	}
	return rune(token[0])
}

func onlyUTF16(order binary.ByteOrder) func(token string) rune {
	return func(token string) rune {
		unit := func(at int) rune { return rune(order.Uint16([]byte(token[at:]))) }
		switch {
		case len(token) == 2:
			return unit(0)
		case len(token) == 4 && utf16.IsSurrogate(unit(0)):
			return utf16.DecodeRune(unit(0), unit(2))
		}
		return -1
	}
}

func onlyUTF32(order binary.ByteOrder) func(token string) rune {
	return func(token string) rune {
		if len(token) != 4 {
			return -1
		}
		return rune(order.Uint32([]byte(token)))
	}
}

func onlyUTF8(token string) rune {
	if char, size := utf8.DecodeRuneInString(token); size == len(token) {
		return char
	}
	return -1
}

func onlyASCII(token string) rune {
	if len(token) > 1 {
		return -1
	}
	return onlyUTF8(token)
}
