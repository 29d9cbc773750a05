// Package render writes AMQP messages as JSON. Whatever the message, the result is one
// line of valid JSON that is safe to show on a terminal, and a body that fits a message
// type still fits it, with the same values, when the line is sent again. The exception
// is an AMQP float in a DECIMAL: knowing no type, it writes the digits that a REAL or an
// INTEGER needs, which may be more than the shortest.
package render

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/internal/printable"
)

// A Renderer keeps its buffers from one message to the next. The zero value is ready.
type Renderer struct {
	// Meta wraps each body in an object with its priority and type, and for a dead letter
	// why and where it died.
	Meta bool

	message   message.Message
	mediaType string // of the body in hand
	joined    []byte
	compacted bytes.Buffer
}

// AppendLine appends an encoded message's JSON and a line feed. Of a message that is
// not well-formed AMQP, it gives all the bytes in base64.
func (r *Renderer) AppendLine(dst, payload []byte) []byte {
	m := &r.message
	readable := m.Parse(payload) == nil && m.Check() == nil
	if r.Meta {
		priority, _ := m.Annotation("x-opt-jpmq-priority")
		typeName, _ := m.Annotation("x-opt-jpmq-type")
		dst = AppendValue(append(dst, `{"priority":`...), priority)
		dst = AppendValue(append(dst, `,"type":`...), typeName)
		if reason, _ := m.Annotation("x-opt-jpmq-dead-reason"); !reason.IsNull() {
			from, _ := m.Annotation("x-opt-jpmq-dead-from")
			dst = AppendValue(append(dst, `,"dead":{"reason":`...), reason)
			dst = append(AppendValue(append(dst, `,"from":`...), from), '}')
		}
		dst = append(dst, `,"body":`...)
	}
	if readable {
		dst = r.AppendBody(dst, m)
	} else {
		dst = appendBase64(dst, payload)
	}
	if r.Meta {
		dst = append(dst, '}')
	}
	return append(dst, '\n')
}

// AppendBody appends the JSON of the body of a message that has passed its Check.
func (r *Renderer) AppendBody(dst []byte, m *message.Message) []byte {
	mediaType, _, _ := strings.Cut(string(m.Property(message.ContentType).Bytes()), ";")
	r.mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	body := m.Body()
	value := body.Value()
	switch {
	case body.Kind == message.BodySequence:
		return appendSequence(dst, body)
	case body.Kind == message.BodyData:
		data := body.Data(&r.joined)
		return r.appendContent(dst, data, r.isText(data))
	case value.Kind() == codec.KindString, value.Kind() == codec.KindBinary:
		return r.appendContent(dst, value.Bytes(), value.Kind() == codec.KindString)
	}
	return AppendValue(dst, value)
}

func (r *Renderer) appendContent(dst, content []byte, isText bool) []byte {
	switch {
	case r.compact(content):
		return appendEscaped(dst, r.compacted.Bytes(), false)
	case isText:
		return appendString(dst, content)
	}
	return appendBase64(dst, content)
}

// compact reports whether content is JSON, and leaves it in r.compacted. Text such as
// 42 or true counts as JSON only if the message says that it is.
func (r *Renderer) compact(content []byte) bool {
	content = bytes.TrimLeft(content, "\ufeff \t\r\n")
	structured := len(content) > 0 && (content[0] == '{' || content[0] == '[')
	r.compacted.Reset()
	return (structured || strings.HasSuffix(r.mediaType, "json")) && utf8.Valid(content) && json.Compact(&r.compacted, content) == nil
}

// isText decides for data sections, in which many clients send text without saying so.
func (r *Renderer) isText(data []byte) bool {
	const controls = "\x00\x01\x02\x03\x04\x05\x06" // no terminal program writes these
	switch {
	case r.mediaType == "application/octet-stream":
		return false
	case strings.HasPrefix(r.mediaType, "text/"):
		return utf8.Valid(data)
	}
	return utf8.Valid(data) && !bytes.ContainsAny(data, controls)
}

func appendBase64(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

func appendString(dst, text []byte) []byte {
	return append(appendEscaped(append(dst, '"'), text, true), '"')
}

var shortEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

// appendEscaped escapes what is unsafe on a terminal, and, if quoting, what would end
// a string. In compact JSON, unsafe characters can only be inside strings.
func appendEscaped(dst, text []byte, quoting bool) []byte {
	copied := 0
	for i := 0; i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text[i:])
		}
		if printable.Unsafe(r) || quoting && (r == '"' || r == '\\') {
			dst, copied = append(dst, text[copied:i]...), i+size
			if short, ok := shortEscapes[r]; ok {
				dst = append(dst, short...)
			} else {
				dst = fmt.Appendf(dst, `\u%04x`, r)
			}
		}
		i += size
	}
	return append(dst, text[copied:]...)
}
