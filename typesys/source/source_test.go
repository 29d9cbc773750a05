package source_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	utf16 "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/jpmq/jpmq/typesys/source"
)

func TestErrorText(t *testing.T) {
	for text, want := range map[string]string{
		"a\nb @c\nd":       "f:2:3: oops\nb @c\n  ^",
		"a\r\n\r\nb@\r\nd": "f:3:2: oops\nb@\n ^",
		"a\r@":             "f:2:1: oops\n@\n^",
		"\uFEFFa@":         "f:1:2: oops\na@\n ^",
		"\t注文e\u0301@":     "f:1:6: oops\n    注文e\u0301@\n         ^",
		"\x1b\xff@\u202E":  "f:1:3: oops\n\\x1b\\xff@\\u202e\n        ^",
	} {
		if got := source.New("f", text).Errorf(strings.Index(text, "@"), "oops").Error(); got != want {
			t.Errorf("%q: got\n%s\nwant\n%s", text, got, want)
		}
	}
}

func TestLongLineIsClippedAroundCaret(t *testing.T) {
	text := strings.Repeat("a", 5000) + "@" + strings.Repeat("b", 5000)
	err := source.New("", text).Errorf(5000, "oops %s", strings.Repeat("m", 300))
	for _, limit := range []int{100, 400, 512, 1 << 20} {
		got := err.Clip(limit)
		lines := strings.Split(got, "\n")
		if len(got) > min(limit, 1024) || len(lines) != 3 || !strings.HasPrefix(got, "1:5001: oops") || lines[1][len(lines[2])-1] != '@' {
			t.Errorf("within %d bytes:\n%s", limit, got)
		}
	}
}

func FuzzError(f *testing.F) {
	f.Add("a\tb\n注文\x1b", 7, 40)
	f.Fuzz(func(t *testing.T, text string, offset, limit int) {
		got := source.New(text, text).Errorf(offset, "%s", text).Clip(limit)
		unsafe := func(r rune) bool { return unicode.IsControl(r) && r != '\n' }
		if len(got) > max(0, min(limit, 1024)) || !utf8.ValidString(got) || strings.ContainsFunc(got, unsafe) || strings.Count(got, "\n") > 2 {
			t.Fatalf("%q", got)
		}
	})
}

func TestNearest(t *testing.T) {
	known := []string{"id", "price", "prices", "amout", "INTEGER", "größe"}
	for name, want := range map[string]string{
		"amount": "amout", "pirce": "price", "PRICES": "prices", "int": "INTEGER", "grösse": "größe", "Id": "id",
		"customer": "", "x": "", "": "",
	} {
		if got, ok := source.Nearest(name, known); got != want || ok != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", name, got, ok, want)
		}
	}
}

func TestDecodeEveryEncoding(t *testing.T) {
	text := strings.Repeat("{\"é\": \"注😀\uFFFD\"}\r\n", 3000)
	encodings := append(slices.Concat(utf16.All, utf32.All), encoding.Nop, utf16.UTF8BOM,
		utf16.UTF16(utf16.LittleEndian, utf16.UseBOM), utf32.UTF32(utf32.LittleEndian, utf32.UseBOM))
	for _, e := range encodings {
		saved, err := e.NewEncoder().Bytes([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := source.Decode(saved); got != text || err != nil {
			t.Errorf("%v: got %.20q, %v", e, got, err)
		}
		if got, err := io.ReadAll(source.NewReader(iotest.OneByteReader(bytes.NewReader(saved)))); string(got) != text || err != nil {
			t.Errorf("%v, a byte at a time: got %.20q, %v", e, got, err)
		}
	}
}

func TestDecodeErrors(t *testing.T) {
	for saved, want := range map[string]string{
		"a\nb\nMalm\xF6 x":                    "line 3: byte 0xF6 is not valid UTF-8",
		"a\n\xE6\xB3":                         "line 2: the text ends in the middle of a UTF-8 character",
		"\xFF\xFE\xFD\xFF\n\x00\x00\xDCa\x00": "line 2: the text looks like UTF-16 but holds an invalid character",
		"a\x00\x00\x00\xFD\xFF\x11\x00":       "line 1: the text looks like UTF-32 but holds an invalid character",
		"caf\xE9\n":                           "line 1: byte 0xE9 is not valid UTF-8",
		"\xFF\xFEa\x00b":                      "line 1: the text ends in the middle of a UTF-16 character",
		"\xFF\xFE\n\x00\x3D\xD8a\x00":         "line 2: the text looks like UTF-16 but holds an invalid character",
	} {
		if _, err := source.Decode([]byte(saved)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", saved, err, want)
		}
	}
}

func TestReaderYieldsTextBeforeAnError(t *testing.T) {
	failure := errors.New("disk on fire")
	got, err := io.ReadAll(source.NewReader(io.MultiReader(strings.NewReader("{}\n"), iotest.ErrReader(failure))))
	if string(got) != "{}\n" || !errors.Is(err, failure) {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "a", "\uFEFFé", "\xFF\xFE\x3D\xD8\x00\xDE", "\x00\x00\x00a"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		text, err := source.Decode(saved)
		slow, slowErr := io.ReadAll(source.NewReader(iotest.OneByteReader(bytes.NewReader(saved))))
		if !utf8.Valid(slow) || (err == nil) != (slowErr == nil) || err == nil && text != string(slow) {
			t.Fatalf("whole: %q, %v; a byte at a time: %q, %v", text, err, slow, slowErr)
		}
		if utf8.Valid(saved) && !bytes.Contains(saved, []byte{0}) && text != strings.TrimPrefix(string(saved), "\uFEFF") {
			t.Fatalf("UTF-8 came back as %q, %v", text, err)
		}
	})
}
