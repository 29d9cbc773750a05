package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// Decode returns the text of a file as UTF-8 with no byte order mark. The file
// may be UTF-8, UTF-16 or UTF-32, with or without a mark. A broken character
// is an error that names its line; nothing is ever replaced.
func Decode(b []byte) (string, error) {
	text, _, err := transform.Bytes(new(decoder), b)
	if err != nil {
		return "", err
	}
	return string(text), nil
}

// NewReader is Decode for a stream. The reader yields all the text before a
// broken character, and then the error.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(r, 32<<10), new(decoder))
}

// A form is an encoding, and how a file in it starts: with a byte order mark, or else with
// the zero bytes that pad an ASCII first character.
type form struct {
	at       int
	start    string
	isMark   bool
	name     string
	encoding encoding.Encoding // nil for UTF-8
}

var forms = []form{
	{0, byteOrderMark, true, "UTF-8", nil},
	{0, "\xFF\xFE\x00\x00", true, "UTF-32", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
	{0, "\x00\x00\xFE\xFF", true, "UTF-32", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	{0, "\xFF\xFE", true, "UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{0, "\xFE\xFF", true, "UTF-16", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
	{0, "\x00\x00\x00", false, "UTF-32", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	{1, "\x00\x00\x00", false, "UTF-32", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
	{0, "\x00", false, "UTF-16", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
	{1, "\x00", false, "UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
}

// sniff returns the form of a file, and the length of its mark.
func sniff(head []byte) (f form, mark int) {
	for _, f := range forms {
		if len(head) <= f.at || !bytes.HasPrefix(head[f.at:], []byte(f.start)) {
			continue
		}
		if f.isMark {
			return f, len(f.start)
		}
		return f, 0
	}
	return form{name: "UTF-8"}, 0
}

// A decoder is a transform.Transformer for a file of any form.
type decoder struct {
	form
	lines int // that are complete
}

func (d *decoder) Reset() { *d = decoder{} }

func (d *decoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	mark := 0
	if d.name == "" {
		// Plain text must not wait for more: it may be coming from a keyboard.
		isPlain := len(src) >= 2 && src[0] != 0 && src[1] != 0 && src[0] < 0xEF
		if !isPlain && len(src) < 4 && !atEOF {
			return 0, 0, transform.ErrShortSrc
		}
		d.form, mark = sniff(src)
	}
	nDst, nSrc, err = d.convert(dst, src[mark:])
	nSrc += mark
	d.lines += bytes.Count(dst[:nDst], []byte{'\n'})
	switch line := d.lines + 1; {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		err = fmt.Errorf("line %d: byte 0x%02X is not valid UTF-8; if the text is Latin-1 or Windows-1252, save it as UTF-8", line, src[nSrc])
	case errors.Is(err, errReplaced):
		err = fmt.Errorf("line %d: the text looks like %s but holds an invalid character; save it as UTF-8", line, d.name)
	case errors.Is(err, transform.ErrShortSrc) && atEOF:
		err = fmt.Errorf("line %d: the text ends in the middle of a %s character; it is cut short or in another encoding", line, d.name)
	}
	return nDst, nSrc, err
}

var errReplaced = errors.New("a broken character was replaced")

// convert decodes the whole characters that src starts with. x/text puts U+FFFD in place of a
// broken one, which differs from a real U+FFFD in that it does not encode to the same bytes.
func (f form) convert(dst, src []byte) (nDst, nSrc int, err error) {
	if f.encoding == nil {
		return encoding.UTF8Validator.Transform(dst, src, false)
	}
	nDst, nSrc, err = f.encoding.NewDecoder().Transform(dst, src, false)
	if !bytes.ContainsRune(dst[:nDst], '\uFFFD') {
		return nDst, nSrc, err
	}
	again, _ := f.encoding.NewEncoder().Bytes(dst[:nDst]) // any UTF-8 can be encoded
	same := 0
	for same < min(len(again), nSrc) && again[same] == src[same] {
		same++
	}
	if same == nSrc {
		return nDst, nSrc, err
	}
	nDst, nSrc, _ = f.encoding.NewDecoder().Transform(dst, src[:same], false)
	return nDst, nSrc, errReplaced
}
