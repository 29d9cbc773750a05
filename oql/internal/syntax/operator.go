package syntax

import (
	"slices"
	"strings"
)

// The operators, loosest binding first:
//
//	key         = expression ["ASC" | "DESC"]
//	expression  = conjunction {"OR" conjunction}
//	conjunction = negation {"AND" negation}
//	negation    = "NOT" negation | quantifier | value [test]
//	quantifier  = ("EXISTS" | "FOR" "ALL") range ":" expression
//	test        = ("=" | "<>" | "!=" | "<" | "<=" | ">" | ">=") value
//	            | "IS" ["NOT"] "NULL"
//	            | ["NOT"] "BETWEEN" value "AND" value
//	            | ["NOT"] "IN" "(" list ")"
//	            | ["NOT"] "LIKE" value ["ESCAPE" value]
//	            | ["NOT"] "MATCHES" value
//	value       = sum {"||" sum}
//	sum         = product {("+" | "-") product}
//	product     = signed {("*" | "/" | "%") signed}
//	signed      = ("+" | "-") signed | operand

var (
	relations = []string{"=", "<>", "!=", "<", "<=", ">", ">="}
	tests     = append(slices.Clip(relations), "IS", "IN", "LIKE", "MATCHES", "BETWEEN")
	// chainOperators are those that make a Chain at each precedence.
	chainOperators = [...][]string{concatenation: {"||"}, addition: {"+", "-"}, multiplication: {"*", "/", "%"}}
)

func (p *parser) key() Key {
	key := Key{X: p.expression()}
	if p.peek().is("ASC", "DESC") {
		key.Ascending = p.take().is("ASC")
	}
	return key
}

func (p *parser) expression() Node { return p.logic("OR", p.conjunction) }

func (p *parser) conjunction() Node { return p.logic("AND", p.negation) }

func (p *parser) logic(op string, term func() Node) Node {
	first := term()
	if !p.accept(op) {
		return first
	}
	n := &Logic{At: At(first.Pos()), Op: op, Terms: slices.Insert(separated(p, op, term), 0, first)}
	p.logics = append(p.logics, n)
	return n
}

// flatten turns "a AND (b AND c)" into one node of three terms. Working from the
// outside in, it moves each term once however deeply it was nested.
func flatten(logics []*Logic) {
	for _, n := range slices.Backward(logics) {
		n.Terms = moveTerms(make([]Node, 0, len(n.Terms)), n)
	}
}

func moveTerms(dst []Node, from *Logic) []Node {
	for _, term := range from.Terms {
		if inner, ok := term.(*Logic); ok && inner.Op == from.Op {
			dst = moveTerms(dst, inner)
		} else {
			dst = append(dst, term)
		}
	}
	from.Terms = nil
	return dst
}

func (p *parser) negation() Node {
	t := p.peek()
	switch {
	case t.is("NOT"):
		defer p.returnTo(p.depth)
		p.descend(p.take().at)
		return &Not{At: t.at, X: p.negation()}
	case t.is("EXISTS", "FOR"):
		return p.quantifier()
	}
	x := p.value()
	if !p.peek().is("NOT") && !p.peek().is(tests...) {
		return x
	}
	test := p.test(x)
	if next := p.peek(); next.is(tests...) {
		p.fail(next.at, "comparisons do not chain; join them with AND, or use BETWEEN")
	}
	return test
}

func (p *parser) quantifier() Node {
	defer p.returnTo(p.depth)
	t := p.take()
	p.descend(t.at)
	n, example := &Quantifier{At: t.at, All: t.is("FOR")}, "EXISTS l IN lines: l.price > 10"
	if n.All {
		p.expect("ALL", "ALL after FOR")
		example = "FOR ALL l IN lines: l.price > 10"
	}
	n.Range = p.rangeOf(example)
	p.expect(":", `":" and a condition`)
	n.Body = p.expression()
	return n
}

func (p *parser) test(x Node) Node {
	at := p.peek().at
	if p.peek().is(relations...) {
		op := p.take().text
		if op == "!=" {
			op = "<>"
		}
		y := p.value()
		if op == "=" || op == "<>" {
			p.noteTypeNames(x, y)
			p.noteTypeNames(y, x)
		}
		return &Compare{At: at, Op: op, X: x, Y: y}
	}
	if p.accept("IS") {
		not := p.accept("NOT")
		p.expect("NULL", "NULL, as in IS NULL or IS NOT NULL")
		return &IsNull{At: at, Not: not, X: x}
	}
	not := p.accept("NOT")
	if p.accept("BETWEEN") {
		low := p.value()
		p.expect("AND", "AND and the upper bound of BETWEEN")
		return &Between{At: at, Not: not, X: x, Low: low, High: p.value()}
	}
	if p.accept("IN") {
		p.expect("(", "a list in parentheses after IN")
		list := p.list()
		p.noteTypeNames(x, list...)
		return &In{At: at, Not: not, X: x, List: list}
	}
	if p.accept("MATCHES") {
		return &Matches{At: at, Not: not, X: x, Pattern: p.value()}
	}
	p.expect("LIKE", "IN, LIKE or BETWEEN after NOT")
	like := &Like{At: at, Not: not, X: x, Pattern: p.value()}
	if p.accept("ESCAPE") {
		like.Escape = p.value()
	}
	return like
}

func (p *parser) value() Node { return p.chain(concatenation) }

// chain parses a run of the operators of one precedence.
func (p *parser) chain(level precedence) Node {
	if level == unary {
		return p.signed()
	}
	first := p.chain(level + 1)
	if !p.peek().is(chainOperators[level]...) {
		return first
	}
	n, ok := first.(*Chain) // "(a + b) + c" is "a + b + c"
	if !ok || precedenceOf(n) != level {
		n = &Chain{At: At(first.Pos()), First: first}
	}
	for p.peek().is(chainOperators[level]...) {
		op := p.take()
		n.Links = append(n.Links, Link{At: op.at, Op: op.text, X: p.chain(level + 1)})
	}
	return n
}

func (p *parser) signed() Node {
	if !p.peek().is("-", "+") {
		return p.operand()
	}
	sign := p.take()
	if sign.is("-") && p.peek().kind == numberToken {
		return p.number(sign.at, "-")
	}
	defer p.returnTo(p.depth)
	p.descend(sign.at)
	x := p.signed()
	// A sign is folded into a number, so that each constant has one spelling.
	if literal, ok := x.(*Literal); ok {
		if v, ok := applySign(sign.text, literal.Value); ok {
			return &Literal{At: sign.at, Value: v, Param: literal.Param}
		}
	}
	return &Sign{At: sign.at, Op: sign.text, X: x}
}

// noteTypeNames records the texts among values, if x is @type.
func (p *parser) noteTypeNames(x Node, values ...Node) {
	envelope, ok := x.(*Envelope)
	if !ok || len(envelope.Steps) != 1 || !strings.EqualFold(envelope.Steps[0].Text, "type") {
		return
	}
	for _, v := range values {
		if literal, ok := v.(*Literal); ok {
			if name, ok := literal.Value.(string); ok {
				p.text.TypeNames = append(p.text.TypeNames, name)
			}
		}
	}
}
