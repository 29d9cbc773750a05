package source

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

const (
	maxErrorBytes   = 1000
	maxExcerptBytes = 120
	minExcerptBytes = 24
	maxQuoteBytes   = 64
	ellipsis        = "..."
	byteOrderMark   = "\uFEFF"
)

// An Error is a message about one place in a text.
type Error struct {
	Name         string // of the text; may be empty
	Line, Column int    // both count from 1, the column in code points
	Message      string

	before, after string // the source line on either side of the place
}

// Errorf returns an error that points at an offset into s.Text.
func (s Span) Errorf(offset int, format string, args ...any) *Error {
	offset = max(0, min(offset, len(s.Text)))
	head, after := strings.TrimPrefix(s.Text[:offset], byteOrderMark), s.Text[offset:]
	before := head[strings.LastIndexAny(head, "\r\n")+1:]
	if end := strings.IndexAny(after, "\r\n"); end >= 0 {
		after = after[:end]
	}
	return &Error{
		Name:    s.Name,
		Line:    1 + strings.Count(head, "\n") + strings.Count(head, "\r") - strings.Count(head, "\r\n"),
		Column:  1 + utf8.RuneCountInString(before),
		Message: fmt.Sprintf(format, args...),
		before:  printable(suffix(before, 2*maxExcerptBytes)),
		after:   printable(prefix(after, 2*maxExcerptBytes)),
	}
}

// Error returns "name:line:column: message", then the source line, then a
// caret under the place. A long line is cut down around the caret.
func (e *Error) Error() string { return e.Clip(maxErrorBytes) }

// Clip is Error within maxBytes. It gives up the far parts of the source line
// first, then the end of the message.
func (e *Error) Clip(maxBytes int) string {
	maxBytes = max(0, min(maxBytes, maxErrorBytes))
	head := fmt.Sprintf("%d:%d: %s", e.Line, e.Column, printable(prefix(e.Message, maxErrorBytes)))
	if e.Name != "" {
		head = clipStart(printable(e.Name), maxBytes/4) + ":" + head
	}
	excerpt := e.excerpt(maxExcerptBytes)
	for n := maxExcerptBytes; n >= minExcerptBytes && len(head)+len(excerpt) > maxBytes; n -= 8 {
		excerpt = e.excerpt(n)
	}
	if len(head)+len(excerpt) > maxBytes && len(excerpt) > maxBytes/2 {
		excerpt = ""
	}
	return clipEnd(head, maxBytes-len(excerpt)) + excerpt
}

// excerpt returns at most n bytes of the source line, and the caret's line.
func (e *Error) excerpt(n int) string {
	before := clipStart(e.before, max(n/2, n-len(e.after)))
	after := clipEnd(e.after, n-len(before))
	return "\n" + before + after + "\n" + strings.Repeat(" ", uniseg.StringWidth(before)) + "^"
}

// Quote returns a user's text for use in a message: in double quotes, with
// control characters escaped, and cut short if it is long.
func Quote(text string) string {
	if len(text) > maxQuoteBytes {
		return strconv.Quote(prefix(text, maxQuoteBytes)) + ellipsis
	}
	return strconv.Quote(text)
}

// printable escapes whatever could move a terminal's cursor or hide in it.
func printable(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == '\t':
			b.WriteString("    ")
		case unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1):
			b.WriteRune(r)
		default:
			quoted := strconv.Quote(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}

func clipEnd(s string, n int) string {
	if len(s) <= n || n < len(ellipsis) {
		return prefix(s, n)
	}
	return prefix(s, n-len(ellipsis)) + ellipsis
}

func clipStart(s string, n int) string {
	if len(s) <= n || n < len(ellipsis) {
		return suffix(s, n)
	}
	return ellipsis + suffix(s, n-len(ellipsis))
}

// prefix returns the first n bytes of s, less any split character.
func prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// suffix returns the last n bytes of s, less any split character.
func suffix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	start := len(s) - n
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return s[start:]
}
