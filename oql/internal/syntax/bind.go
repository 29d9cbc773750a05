package syntax

import (
	"strings"

	"github.com/jpmq/jpmq/typesys/source"
)

// Values are what the parser puts in the place of parameters and NOW(). Each becomes
// one Literal, and is never read as text.
type Values struct {
	Params map[string]any // as in Literal.Value
	Now    DateText       // "" leaves NOW() as it is
}

func (p *parser) param() Node {
	t := p.take()
	name := t.text[1:]
	if v, ok := p.text.Values.Params[name]; ok {
		return &Literal{At: t.at, Value: v, Param: name}
	}
	n := &Param{At: t.at, Name: name}
	p.text.Params = append(p.text.Params, n)
	return n
}

func (p *parser) now(call *Call) Node {
	if now := p.text.Values.Now; now != "" {
		return &Literal{At: call.At, Value: now}
	}
	p.text.ReadsClock = true
	return call
}

// ParseLiteral returns the value of a text that is one literal and nothing else.
func ParseLiteral(src source.Span, l Limits) (value any, ok bool) {
	p, err := newParser(src, OQL, l, Values{})
	if err != nil {
		return nil, false
	}
	// The lexer drops comments, which here would lose a part of the value.
	last := p.tokens[len(p.tokens)-1]
	before, after := src.Text[src.Start:p.peek().at], src.Text[last.at:src.End]
	if strings.TrimSpace(before) != "" || strings.TrimSpace(after) != "" || p.peek().is("(") {
		return nil, false
	}
	literal, ok := p.signed().(*Literal)
	if !ok || p.finish() != nil {
		return nil, false
	}
	return literal.Value, true
}
