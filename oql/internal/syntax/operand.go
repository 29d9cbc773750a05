package syntax

import (
	"errors"
	"slices"
	"strconv"

	"github.com/jpmq/jpmq/typesys/source"
)

// What the operators apply to:
//
//	operand  = number | string | "NULL" | "TRUE" | "FALSE" | "DATE" string
//	         | "$" name | "INTERVAL" (string | "$" name)
//	         | path | "@" path
//	         | "CAST" "(" expression "AS" type ")"
//	         | function "(" [list] ")"
//	         | "CASE" "WHEN" expression "THEN" expression {"WHEN" ...} ["ELSE" expression] "END"
//	         | "(" (subquery | expression) ")"
//	path     = name {"." name | "[" expression "]"}
//	list     = subquery | expression {"," expression}
//	subquery = "SELECT" expression "FROM" range {"," range} ["WHERE" expression]
//	range    = name "IN" path

const operatorOrClose = `an operator or ")"`

func (p *parser) operand() Node {
	t := p.peek()
	switch {
	case t.kind == nameToken:
		return p.path("a value")
	case t.kind == numberToken:
		return p.number(t.at, "")
	case t.kind == stringToken:
		return &Literal{At: t.at, Value: unquote(p.take().text)}
	case t.kind == paramToken:
		return p.param()
	case t.is("INTERVAL"):
		p.take()
		return &Interval{At: t.at, X: p.operand()}
	case t.kind == functionToken && t.text == "CAST":
		return p.cast()
	case t.kind == functionToken:
		return p.call()
	case t.is("("):
		return p.group()
	case t.is("CASE"):
		return p.caseOf()
	case t.is("NULL"):
		return &Literal{At: p.take().at}
	case t.is("TRUE", "FALSE"):
		return &Literal{At: t.at, Value: p.take().is("TRUE")}
	case t.is("DATE"):
		p.take()
		text := p.take()
		return &Literal{At: text.at, Value: DateText(unquote(text.text))}
	case t.is("@"):
		p.take()
		return &Envelope{At: t.at, Steps: p.steps(`a name after "@", as in @subject`)}
	}
	p.missingOperand()
	return &Literal{At: t.at}
}

// number parses a number that starts at the given place, with the given sign.
func (p *parser) number(at At, sign string) Node {
	text := p.take().text
	v, err := parseNumber(sign, text, p.dialect)
	switch {
	case errors.Is(err, strconv.ErrRange):
		p.fail(at, "%s is too large for a 64-bit number", source.Quote(sign+text))
	case err != nil:
		p.fail(at, "%s is not a number", source.Quote(sign+text))
	}
	return &Literal{At: at, Value: v}
}

// path, steps and name say that they expected what, if no name comes.
func (p *parser) path(what string) *Path {
	p.text.HasPaths = true
	steps := p.steps(what)
	return &Path{At: steps[0].At, Steps: steps}
}

func (p *parser) steps(what string) []Step {
	defer p.returnTo(p.depth)
	steps := []Step{{Name: p.name(what)}}
	for p.peek().is(".", "[") {
		opener := p.take()
		p.descend(steps[0].At)
		if opener.is(".") {
			steps = append(steps, Step{Name: p.name(`a name after "."`)})
			continue
		}
		steps = append(steps, Step{Name: Name{At: opener.at}, Subscript: p.expression()})
		p.expect("]", `an operator or "]"`)
	}
	return steps
}

func (p *parser) name(what string) Name {
	if p.peek().kind != nameToken {
		p.unexpected(what)
		return Name{}
	}
	t := p.take()
	return Name{At: t.at, Text: unquote(t.text)}
}

func (p *parser) call() Node {
	name := p.take()
	p.take() // the "(" that made it a function
	n := &Call{At: name.at, Name: name.text}
	if !p.accept(")") {
		n.Args = p.list()
	}
	if n.Name == "NOW" && len(n.Args) == 0 {
		return p.now(n)
	}
	return n
}

// cast reads AS and the type as names, so that neither is a reserved word.
func (p *parser) cast() Node {
	defer p.returnTo(p.depth)
	n := &Cast{At: p.take().at}
	p.descend(p.take().at)
	n.X = p.expression()
	if upperASCII(p.peek().text) != "AS" {
		p.unexpected("an operator or AS, as in CAST(price AS DECIMAL)")
	}
	p.take()
	n.Type = upperASCII(p.peek().text)
	if !slices.Contains(CastTypes, n.Type) {
		p.unexpected("INTEGER, REAL, DECIMAL, STRING or DATE after AS")
	}
	p.take()
	p.expect(")", `")" after the type`)
	return n
}

// list parses from after its opening parenthesis to after its closing one.
func (p *parser) list() []Node {
	defer p.returnTo(p.depth)
	p.descend(p.behind(1).at)
	if p.peek().is("SELECT") {
		return []Node{p.subquery()}
	}
	items := separated(p, ",", p.expression)
	p.expect(")", operatorOrClose)
	return items
}

// group admits a subquery so that the checker can say where one belongs.
func (p *parser) group() Node {
	defer p.returnTo(p.depth)
	p.descend(p.take().at)
	if p.peek().is("SELECT") {
		return p.subquery()
	}
	x := p.expression()
	p.expect(")", operatorOrClose)
	return x
}

// subquery also takes the parenthesis that closes it.
func (p *parser) subquery() Node {
	const example = "FROM l IN lines"
	deepestOutside := p.deepest
	p.deepest = p.depth

	n := &Select{At: p.take().at}
	n.Item = p.expression()
	p.expect("FROM", "an operator or FROM")
	n.From = separated(p, ",", func() Range { return p.rangeOf(example) })
	closer := `",", WHERE or ")"`
	if p.accept("WHERE") {
		n.Where, closer = p.expression(), operatorOrClose
	}
	p.expect(")", closer)

	// Each further range nests all of the subquery, even the item before it.
	p.reach(n.At, p.deepest+len(n.From)-1)
	p.deepest = max(p.deepest, deepestOutside)
	return n
}

func (p *parser) rangeOf(example string) Range {
	require := func(ok bool, what string) {
		if !ok {
			p.unexpected(what + " (as in " + example + ")")
		}
	}
	require(p.peek().kind == nameToken, "a name for the variable")
	variable := p.name("")
	require(p.accept("IN"), "IN")
	require(p.peek().kind == nameToken, "a path")
	return Range{Var: variable, Path: p.path("")}
}

func (p *parser) caseOf() Node {
	defer p.returnTo(p.depth)
	n := &Case{At: p.take().at}
	p.descend(n.At)
	p.expect("WHEN", "WHEN after CASE")
	n.Whens = separated(p, "WHEN", p.when)
	closer := "an operator, WHEN, ELSE or END"
	if p.accept("ELSE") {
		n.Else, closer = p.expression(), "an operator or END"
	}
	p.expect("END", closer)
	return n
}

func (p *parser) when() When {
	condition := p.expression()
	p.expect("THEN", "an operator or THEN")
	return When{If: condition, Then: p.expression()}
}
