package syntax

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/typesys/source"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	keywordToken
	nameToken
	functionToken
	numberToken
	stringToken
	symbolToken
	paramToken
)

// token holds a keyword or a function's name in upper case, and anything else as
// it was written, quotes included.
type token struct {
	kind tokenKind
	text string
	at   At
}

// is reports whether t is one of the given keywords and symbols.
func (t token) is(spellings ...string) bool {
	return (t.kind == keywordToken || t.kind == symbolToken) && slices.Contains(spellings, t.text)
}

func (t token) isWord() bool { return t.kind == nameToken && t.text[0] != '"' }

func (t token) endsOperand() bool {
	return t.kind == nameToken || t.kind == numberToken || t.kind == stringToken || t.kind == paramToken ||
		t.is(")", "]", "END", "NULL", "TRUE", "FALSE")
}

// String describes t for an error message.
func (t token) String() string {
	switch t.kind {
	case endToken:
		return "the end"
	case keywordToken:
		return t.text
	case stringToken:
		return "the string " + source.Quote(unquote(t.text))
	}
	return source.Quote(unquote(t.text))
}

func unquote(text string) string {
	switch text[0] {
	case '\'':
		return strings.ReplaceAll(text[1:len(text)-1], `''`, `'`)
	case '"':
		return strings.ReplaceAll(text[1:len(text)-1], `""`, `"`)
	}
	return text
}
