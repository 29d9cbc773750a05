package eval

import (
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

const maxIntegerLength = len("-9223372036854775808")

// text compiles a String or a Binary.
func (c *compiler) text(e *check.Expr) fn[[]byte] {
	c.cost++
	switch e.Op {
	case check.Read:
		field := c.access(e.Place)
		return func(m *Machine) ([]byte, bool) {
			v := field.read(m)
			return m.Doc.Bytes(v), !v.IsNull()
		}
	case check.Spell:
		return spell(c.tagged(e.Args[0]))
	case check.Concat:
		return concat(compileAll(c, e.Args, (*compiler).text))
	case check.Lower:
		return mapRunes(c.text(e.Args[0]), unicode.ToLower)
	case check.Upper:
		return mapRunes(c.text(e.Args[0]), unicode.ToUpper)
	}
	return anyType(c, e, texts())
}

func spell(x fn[value.Value]) fn[[]byte] {
	return func(m *Machine) ([]byte, bool) {
		v, _ := x(m)
		if n, ok := v.Whole(); ok && m.spend(maxIntegerLength) {
			return m.keep(strconv.AppendInt(m.text, n, 10)), true
		}
		return v.Bytes(), v.Kind == value.String
	}
}

// concat evaluates all its operands before it copies any, since they may make
// text of their own.
func concat(operands []fn[[]byte]) fn[[]byte] {
	return func(m *Machine) ([]byte, bool) {
		base := len(m.pieces)
		defer func() {
			clear(m.pieces[base:])
			m.pieces = m.pieces[:base]
		}()
		for _, operand := range operands {
			piece, ok := operand(m)
			if !ok || !m.spend(len(piece)) {
				return nil, false
			}
			m.pieces = append(m.pieces, piece)
		}
		joined := m.text
		for _, piece := range m.pieces[base:] {
			joined = append(joined, piece...)
		}
		return m.keep(joined), true
	}
}

func mapRunes(x fn[[]byte], mapping func(rune) rune) fn[[]byte] {
	return func(m *Machine) ([]byte, bool) {
		text, ok := x(m)
		if !ok || !m.spend(len(text)) {
			return nil, false
		}
		mapped := m.text
		for len(text) > 0 {
			r, size := utf8.DecodeRune(text)
			mapped, text = utf8.AppendRune(mapped, mapping(r)), text[size:]
		}
		return m.keep(mapped), true
	}
}

// length counts the code points of a string, or the bytes of a binary.
func (c *compiler) length(e *check.Expr) fn[int64] {
	x := c.text(e)
	if e.Type == check.Binary {
		return lift(x, func(b []byte) (int64, bool) { return int64(len(b)), true })
	}
	return func(m *Machine) (n int64, _ bool) {
		text, ok := x(m)
		if !ok || !m.read(len(text)) {
			return 0, false
		}
		// utf8.RuneCount would copy text that is not ASCII.
		for _, b := range text {
			if utf8.RuneStart(b) {
				n++
			}
		}
		return n, true
	}
}
