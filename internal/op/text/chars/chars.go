// Package chars steps through UTF-8 in the two ways that tensorflow-text does.
// Both differ from package utf8 on invalid bytes, and offsets show it.
package chars

import "unicode/utf8"

// Invalid is what Next returns for bytes that are no character.
const Invalid rune = -1

// Next returns the first character of a text that is not empty, and its size.
// As in ICU, the longest run of bytes that could have begun a character is one
// Invalid, where package utf8 sees an error in each byte.
func Next(text string) (char rune, size int) {
	// Nearly all characters take one of these ways, which are quicker than package utf8's tables.
	switch lead := rune(text[0]); {
	case lead < utf8.RuneSelf:
		return lead, 1
	case len(text) < 3 || text[1]&0xc0 != 0x80:
	case 0xc2 <= lead && lead < 0xe0:
		return lead&0x1f<<6 | rune(text[1]&0x3f), 2
	case 0xe1 <= lead && lead < 0xed && text[2]&0xc0 == 0x80:
		return lead&0xf<<12 | rune(text[1]&0x3f)<<6 | rune(text[2]&0x3f), 3
	}
	char, size = utf8.DecodeRuneInString(text)
	if size > 1 {
		return char, size
	}
	for size < len(text) && !utf8.FullRuneInString(text[:size+1]) {
		size++
	}
	return Invalid, size
}

// SizeFromLead returns the size that a character's first byte claims for it,
// whatever follows. A byte that can begin no longer character claims 1.
func SizeFromLead(lead byte) int {
	switch {
	case lead < 0xc0:
		return 1
	case lead < 0xe0:
		return 2
	case lead < 0xf0:
		return 3
	}
	return 4
}

// UpperASCII returns a name with the letters a to z in upper case, and no other character changed.
func UpperASCII(name string) string {
	upper := []byte(name)
	for i, b := range upper {
		if 'a' <= b && b <= 'z' {
			upper[i] -= 'a' - 'A'
		}
	}
	return string(upper)
}
