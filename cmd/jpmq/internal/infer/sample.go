package infer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// A Sample is a body that is a map or a JSON object. It borrows the bytes that it was made of.
//
// So that one walk serves both forms, JSON is rewritten as AMQP maps and lists. Each scalar
// but null becomes a string that holds its JSON text: how a number is written matters, and
// what it is worth is for the validator to say.
type Sample struct {
	body codec.Value
	json []byte // as it was written; nil for a native map
}

func (s Sample) isJSON() bool { return s.json != nil }

// FromMessage returns the body of a message, or says why it is no sample.
func FromMessage(m *message.Message) (Sample, error) {
	body := m.Body()
	switch v := body.Value(); {
	case body.Kind == message.BodyData:
		return FromJSON(body.Data(nil))
	case v.Kind() == codec.KindString, v.Kind() == codec.KindBinary:
		return FromJSON(v.Bytes())
	case v.Kind() != codec.KindMap:
		return Sample{}, errors.New("the body is neither a map nor JSON")
	}
	return Sample{body: body.Value()}, m.Check()
}

// FromJSON is FromMessage for a JSON text.
func FromJSON(text []byte) (Sample, error) {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if !utf8.Valid(text) {
		return Sample{}, errors.New("the body is not JSON, or not in UTF-8")
	}
	if !json.Valid(text) {
		return Sample{}, fmt.Errorf("not valid JSON: %w", json.Unmarshal(text, new(any)))
	}
	// Repeated keys and half a surrogate pair are for the learner to judge.
	in := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if in.PeekKind() != '{' {
		return Sample{}, errors.New("a body must be a JSON object")
	}
	body, _, err := codec.Read(appendOutline(nil, in))
	return Sample{body: body, json: text}, err
}

// appendOutline rewrites the next value of JSON that is known to be valid.
func appendOutline(out []byte, in *jsontext.Decoder) []byte {
	var start, count int
	switch in.PeekKind() {
	case '{':
		out, start = codec.BeginMap(out)
		for _, _ = in.ReadToken(); in.PeekKind() != '}'; count++ {
			key, _ := in.ReadValue()
			out = appendOutline(codec.AppendString(out, unquoteKey(key)), in)
		}
		_, _ = in.ReadToken()
		return codec.EndMap(out, start, count)
	case '[':
		out, start = codec.BeginList(out)
		for _, _ = in.ReadToken(); in.PeekKind() != ']'; count++ {
			out = appendOutline(out, in)
		}
		_, _ = in.ReadToken()
		return codec.EndList(out, start, count)
	}
	scalar, _ := in.ReadValue()
	if scalar.Kind() == 'n' {
		return codec.AppendNull(out)
	}
	return codec.AppendString(out, string(scalar))
}

// unquoteKey decodes a key. Half a surrogate pair, which the validator rejects, is left as
// broken UTF-8, so that it is refused as a name.
func unquoteKey(quoted []byte) string {
	key, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		key = append(key, 0xFF)
	}
	return string(key)
}
