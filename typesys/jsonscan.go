package typesys

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jpmq/jpmq/typesys/source"
)

// A jsonScanner reads the tokens of RFC 8259, and nothing more lenient.
type jsonScanner struct {
	text    []byte
	at      int
	scratch *[]byte // for a string with escapes
	lenient bool    // during anyString
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *jsonScanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *jsonScanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *jsonScanner) literal(word string) bool {
	end := s.at + len(word)
	if end > len(s.text) || string(s.text[s.at:end]) != word {
		return false
	}
	s.at = end
	return true
}

// quoted passes the string that starts here, if it is exactly name.
func (s *jsonScanner) quoted(name string) bool {
	end := s.at + 1 + len(name)
	if end >= len(s.text) || s.text[end] != '"' || string(s.text[s.at+1:end]) != name {
		return false
	}
	s.at = end + 1
	return true
}

// plainASCII marks the bytes that stand for themselves in a string.
var plainASCII = func() (plain [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// string reads the string that starts here. If it had escapes, its content is
// not in the message, and is valid only until the next call.
func (s *jsonScanner) string() (content []byte, inMessage bool, rej *rejection) {
	text, start := s.text, s.at+1
	var decoded []byte // all that precedes start; not empty after an escape
	for i := start; ; {
		for i < len(text) && plainASCII[text[i]] {
			i++
		}
		s.at = i
		switch {
		case i == len(text):
			return nil, false, s.unexpected("the end of a string")
		case text[i] == '"':
			s.at++
			if len(decoded) == 0 {
				return text[start:i], true, nil
			}
			*s.scratch = append(decoded, text[start:i]...)
			return *s.scratch, false, nil
		case text[i] == '\\':
			r, size := unescape(text[i:])
			if size == 0 && s.lenient && codeUnit(text[i:]) >= 0 {
				r, size = utf8.RuneError, len(`\uD800`)
			}
			if size == 0 {
				return nil, false, s.invalid("%s does not start with a valid escape or surrogate pair", s.ahead())
			}
			if len(decoded) == 0 {
				decoded = (*s.scratch)[:0]
			}
			decoded = utf8.AppendRune(append(decoded, text[start:i]...), r)
			i += size
			start = i
		case text[i] < ' ':
			return nil, false, s.invalid("the control character %U in a string must be escaped", text[i])
		default:
			_, size := utf8.DecodeRune(text[i:])
			if size == 1 {
				return nil, false, s.invalid("0x%02X is not valid UTF-8; is the text Latin-1 or Windows-1252?", text[i])
			}
			i += size
		}
	}
}

// anyString is string for content that no declaration describes. There, half of a
// surrogate pair is let through, as JSON's grammar has it, and reads as U+FFFD.
func (s *jsonScanner) anyString() (content []byte, inMessage bool, rej *rejection) {
	s.lenient = true
	content, inMessage, rej = s.string()
	s.lenient = false
	return content, inMessage, rej
}

// key reads a member's name and its colon.
func (s *jsonScanner) key(lenient bool) (name []byte, inMessage bool, rej *rejection) {
	if s.peek() != '"' {
		return nil, false, s.unexpected("a field's name in double quotes")
	}
	s.lenient = lenient
	name, inMessage, rej = s.string()
	s.lenient = false
	if rej == nil && !s.accept(':') {
		rej = s.unexpected(`":"`)
	}
	return name, inMessage, rej
}

// unescape decodes the escape that text starts with. The size is 0 if it is invalid.
func unescape(text []byte) (r rune, size int) {
	if len(text) < 2 {
		return 0, 0
	}
	if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 2
	}
	switch r = codeUnit(text); {
	case r < 0:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(text[6:])); r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

// codeUnit decodes \uXXXX, or returns -1.
func codeUnit(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	var unit [2]byte
	if _, err := hex.Decode(unit[:], text[2:6]); err != nil {
		return -1
	}
	return rune(unit[0])<<8 | rune(unit[1])
}

// refuse rejects the value that starts here: as a mismatch if it is JSON, and
// otherwise as a syntax error.
func (s *jsonScanner) refuse(mismatch func(got string) *rejection) *rejection {
	switch first := s.peek(); {
	case first == '{':
		return mismatch("an object")
	case first == '[':
		return mismatch("an array")
	case first == '"':
		content, _, rej := s.string()
		if rej != nil {
			return rej
		}
		return mismatch("string " + source.Quote(string(content)))
	case s.literal("null"):
		return mismatch("null")
	case s.literal("true"), s.literal("false"):
		return mismatch(fmt.Sprint("boolean ", first == 't'))
	}
	if _, size := scanNumber(s.text[s.at:]); size > 0 {
		return mismatch("number " + strings.ReplaceAll(source.Quote(string(s.text[s.at:s.at+size])), `"`, ""))
	}
	return s.unexpected("a value")
}

// notAnObject rejects a whole body, and names what it is if it can tell.
func (s *jsonScanner) notAnObject() *rejection {
	switch {
	case isWideText(s.text):
		return notABody("what looks like UTF-16 or UTF-32 text; JSON must be UTF-8")
	case s.at == len(s.text):
		return notABody("an empty body")
	case bytes.HasPrefix(s.text, []byte("\x1F\x8B")):
		return notABody("gzip data; send it uncompressed")
	case bytes.HasPrefix(s.text, []byte("\xAC\xED")):
		return notABody("a serialized Java object")
	}
	return notABody("a body that starts with " + s.ahead())
}

// isWideText reports whether text starts as JSON in UTF-16 or UTF-32 does:
// with a byte order mark, or with ASCII that is padded with zeros.
func isWideText(text []byte) bool {
	head := string(text[:min(len(text), 4)])
	unpadded := strings.ReplaceAll(head, "\x00", "")
	if strings.HasPrefix(unpadded, "\xFF\xFE") || strings.HasPrefix(unpadded, "\xFE\xFF") {
		return true
	}
	return len(head) == 4 && (len(unpadded) == 1 || len(unpadded) == 2) && strings.IndexByte("{[ \t\r\n", unpadded[0]) >= 0
}

func (s *jsonScanner) unexpected(wanted string) *rejection {
	if s.at == len(s.text) {
		return s.invalid("expected %s, but the body ends", wanted)
	}
	return s.invalid("expected %s, got %s", wanted, s.ahead())
}

func (s *jsonScanner) invalid(format string, args ...any) *rejection {
	return reject("invalid JSON at byte %d: %s", s.at, fmt.Sprintf(format, args...))
}

// ahead quotes the next few characters.
func (s *jsonScanner) ahead() string {
	return fmt.Sprintf("%.16q", s.text[s.at:])
}
