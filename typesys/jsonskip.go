package typesys

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// Most of a real payload is undeclared, and needs only to be JSON. The functions here see
// to that and decode nothing. Each takes the offset where something starts, and returns
// the offset after it, or invalid.
const invalid = -1

// skip passes a value that lies at the given depth. It checks only syntax and depth.
func (r *jsonReader) skip(depth int) *rejection {
	if end := endOfValue(r.text, r.at, r.doc.maxDepth-depth+1); end != invalid {
		r.at = end
		return nil
	}
	// An ANY takes the same texts, and its reader can say what is wrong.
	_, rej := r.value(anyItem, depth)
	if rej != nil {
		rej.path = nil // it would lack its first step
	}
	return rej
}

// endOfValue passes white space and a value that may nest so many objects and arrays.
func endOfValue(text []byte, at, levels int) int {
	at = endOfSpace(text, at)
	if at == len(text) {
		return invalid
	}
	switch text[at] {
	case '"':
		return endOfString(text, at)
	case '{':
		return endOfCompound(text, at, levels, '}')
	case '[':
		return endOfCompound(text, at, levels, ']')
	case 't':
		return endOfWord(text, at, "true")
	case 'f':
		return endOfWord(text, at, "false")
	case 'n':
		return endOfWord(text, at, "null")
	}
	return endOfNumber(text, at)
}

func endOfCompound(text []byte, at, levels int, closing byte) int {
	if levels <= 0 {
		return invalid
	}
	at = endOfSpace(text, at+1)
	if byteAt(text, at) == closing {
		return at + 1
	}
	for {
		if closing == '}' {
			at = endOfKey(text, at)
			if at == invalid {
				return invalid
			}
		}
		if isDigit(byteAt(text, at)) { // saves a call for each item of a long series
			at = endOfNumber(text, at)
		} else {
			at = endOfValue(text, at, levels-1)
		}
		if at == invalid {
			return invalid
		}
		at = endOfSpace(text, at)
		switch byteAt(text, at) {
		case ',':
			at++
		case closing:
			return at + 1
		default:
			return invalid
		}
	}
}

// endOfKey passes white space, a member's name and its colon.
func endOfKey(text []byte, at int) int {
	at = endOfSpace(text, at)
	if byteAt(text, at) != '"' {
		return invalid
	}
	at = endOfString(text, at)
	if at == invalid {
		return invalid
	}
	at = endOfSpace(text, at)
	if byteAt(text, at) != ':' {
		return invalid
	}
	return at + 1
}

// endOfString lets half of a surrogate pair through, as anyString does.
func endOfString(text []byte, at int) int {
	start := at + 1
	var seen uint64 // the union of all bytes, to tell whether any is beyond ASCII
	for at = start; at < len(text); {
		if at+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[at:])
			seen |= word
			plain := plainPrefix(word)
			at += plain
			if plain == 8 {
				continue
			}
		}
		switch c := text[at]; {
		case c == '"':
			if seen&highBits != 0 && !utf8.Valid(text[start:at]) {
				return invalid
			}
			return at + 1
		case c == '\\':
			at = endOfEscape(text, at)
			if at == invalid {
				return invalid
			}
		case c < ' ':
			return invalid
		default:
			seen |= uint64(c)
			at++
		}
	}
	return invalid
}

// These have the lowest and the highest bit of each of eight bytes.
const lowBits, highBits = 0x0101010101010101, 0x8080808080808080

// plainPrefix counts the bytes of a word, from the lowest, before the first quote,
// backslash or control character.
func plainPrefix(word uint64) int {
	// Taking n from a byte of ASCII sets its high bit if the byte is below n. The borrow
	// may spoil higher bytes, but never one before the first that is found.
	quotes := (word ^ lowBits*'"') - lowBits
	backslashes := (word ^ lowBits*'\\') - lowBits
	controls := word - lowBits*' '
	return bits.TrailingZeros64((quotes|backslashes|controls)&^word&highBits) / 8
}

func endOfEscape(text []byte, at int) int {
	switch byteAt(text, at+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return at + 2
	case 'u':
		if hex := text[at+2:]; len(hex) >= 4 && isHexDigit(hex[0]) && isHexDigit(hex[1]) && isHexDigit(hex[2]) && isHexDigit(hex[3]) {
			return at + len(`\u0000`)
		}
	}
	return invalid
}

func isHexDigit(c byte) bool { return isDigit(c) || (c|0x20)-'a' < 6 }

func endOfNumber(text []byte, at int) int {
	if byteAt(text, at) == '-' {
		at++
	}
	first := at
	at = endOfDigits(text, at)
	if at == invalid || at > first+1 && text[first] == '0' {
		return invalid
	}
	if byteAt(text, at) == '.' {
		at = endOfDigits(text, at+1)
	}
	if byteAt(text, at)|0x20 != 'e' {
		return at
	}
	at++
	if sign := byteAt(text, at); sign == '+' || sign == '-' {
		at++
	}
	return endOfDigits(text, at)
}

// endOfDigits passes one digit or more.
func endOfDigits(text []byte, at int) int {
	first := at
	for isDigit(byteAt(text, at)) {
		at++
	}
	if at == first {
		return invalid
	}
	return at
}

func endOfWord(text []byte, at int, word string) int {
	end := at + len(word)
	if end > len(text) || string(text[at:end]) != word {
		return invalid
	}
	return end
}

// endOfSpace passes any amount of white space, or none.
func endOfSpace(text []byte, at int) int {
	for ; at < len(text); at++ {
		if c := text[at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			break
		}
	}
	return at
}

// byteAt returns 0 at the end of the text, and for the offset invalid.
func byteAt(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}
