package syntax

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// precedence says how tightly a node binds.
type precedence uint8

const (
	disjunction precedence = iota
	conjunction
	negation
	comparison
	concatenation
	addition
	multiplication
	unary
)

func operatorPrecedence(op string) precedence {
	switch op {
	case "OR":
		return disjunction
	case "AND":
		return conjunction
	case "||":
		return concatenation
	case "+", "-":
		return addition
	}
	return multiplication
}

func precedenceOf(n Node) precedence {
	switch n := n.(type) {
	case *Logic:
		return operatorPrecedence(n.Op)
	case *Not, *Quantifier:
		return negation
	case *Compare, *Between, *In, *Like, *Matches, *IsNull:
		return comparison
	case *Chain:
		return operatorPrecedence(n.Links[0].Op)
	}
	return unary
}

// Format returns the canonical text of n: keywords in upper case, single
// spaces, and only the quotes and parentheses that it needs.
func Format(n Node, d Dialect) string {
	p := printer{dialect: d}
	p.whole(n)
	return p.String()
}

// FormatKeys returns the canonical text of an order.
func FormatKeys(keys []Key) string {
	var p printer
	for i, key := range keys {
		p.writeIf(i > 0, ", ")
		p.whole(key.X)
		p.writeIf(key.Ascending, " ASC")
	}
	return p.String()
}

type printer struct {
	strings.Builder
	dialect Dialect
}

func (p *printer) write(texts ...string) {
	for _, text := range texts {
		p.WriteString(text)
	}
}

func (p *printer) writeIf(needed bool, text string) {
	if needed {
		p.WriteString(text)
	}
}

// whole prints n where any expression may stand.
func (p *printer) whole(n Node) { p.operand(n, disjunction, false) }

// side prints an operand of a comparison after the given text.
func (p *printer) side(before string, n Node) {
	p.write(before)
	p.operand(n, concatenation, false)
}

// operand prints n where it must bind at least as tightly as least. followed
// says that an AND or OR comes next, which a quantifier's body would swallow.
func (p *printer) operand(n Node, least precedence, followed bool) {
	_, isQuantifier := n.(*Quantifier)
	_, isSubquery := n.(*Select)
	enclose := precedenceOf(n) < least || isQuantifier && followed || isSubquery
	p.writeIf(enclose, "(")
	p.node(n, followed && !enclose)
	p.writeIf(enclose, ")")
}

func (p *printer) node(n Node, followed bool) {
	switch n := n.(type) {
	case *Literal:
		p.literal(n.Value)
	case *Param:
		p.write("$", n.Name)
	case *Interval:
		p.write("INTERVAL ")
		p.whole(n.X)
	case *Path:
		p.path(n.Steps, true)
	case *Envelope:
		p.write("@")
		p.path(n.Steps, false)
	case *Sign:
		p.write(n.Op)
		_, isSign := n.X.(*Sign)
		_, isLiteral := n.X.(*Literal)
		p.writeIf(isSign || isLiteral, " ") // "--" would start a comment
		p.operand(n.X, unary, false)
	case *Chain:
		p.operand(n.First, precedenceOf(n), false)
		for _, link := range n.Links {
			p.write(" ", link.Op, " ")
			p.operand(link.X, precedenceOf(n)+1, false)
		}
	case *Not:
		p.write("NOT ")
		p.operand(n.X, negation, followed)
	case *Logic:
		for i, term := range n.Terms {
			p.writeIf(i > 0, " "+n.Op+" ")
			p.operand(term, precedenceOf(n), followed || i < len(n.Terms)-1)
		}
	case *Case:
		p.caseOf(n)
	case *Call:
		p.write(n.Name)
		p.list(n.Args)
	case *Cast:
		p.write("CAST(")
		p.whole(n.X)
		p.write(" AS ", n.Type, ")")
	case *Quantifier:
		p.writeIf(n.All, "FOR ALL ")
		p.writeIf(!n.All, "EXISTS ")
		p.rangeOf(n.Range)
		p.write(": ")
		p.whole(n.Body)
	case *Select:
		p.subquery(n)
	default:
		p.test(n)
	}
}

func (p *printer) test(n Node) {
	subject := func(x Node, not bool) {
		p.side("", x)
		p.writeIf(not, " NOT")
	}
	switch n := n.(type) {
	case *Compare:
		subject(n.X, false)
		p.side(" "+n.Op+" ", n.Y)
	case *Between:
		subject(n.X, n.Not)
		p.side(" BETWEEN ", n.Low)
		p.side(" AND ", n.High)
	case *In:
		subject(n.X, n.Not)
		p.write(" IN ")
		p.list(n.List)
	case *Like:
		subject(n.X, n.Not)
		p.side(" LIKE ", n.Pattern)
		if n.Escape != nil {
			p.side(" ESCAPE ", n.Escape)
		}
	case *Matches:
		subject(n.X, n.Not)
		p.side(" MATCHES ", n.Pattern)
	case *IsNull:
		subject(n.X, false)
		p.write(" IS")
		p.writeIf(n.Not, " NOT")
		p.write(" NULL")
	}
}

func (p *printer) literal(value any) {
	switch v := value.(type) {
	case nil:
		p.write("NULL")
	case bool:
		p.write(upperASCII(strconv.FormatBool(v)))
	case int64:
		p.write(strconv.FormatInt(v, 10))
	case float64:
		p.write(formatReal(v))
	case Digits:
		p.write(string(v))
	case string:
		p.quoted(`'`, v)
	case DateText:
		p.write("DATE ")
		p.quoted(`'`, string(v))
	}
}

func (p *printer) quoted(quote, text string) {
	p.write(quote, strings.ReplaceAll(text, quote, quote+quote), quote)
}

func (p *printer) path(steps []Step, leading bool) {
	for i, step := range steps {
		if step.Subscript == nil {
			p.writeIf(i > 0, ".")
			p.name(step.Text, leading && i == 0)
			continue
		}
		p.write("[")
		p.whole(step.Subscript)
		p.write("]")
	}
}

func (p *printer) name(text string, leading bool) {
	first, _ := utf8.DecodeRuneInString(text)
	plain := p.dialect.startsName(first) && p.dialect.wordLength(text) == len(text)
	if !plain || leading && reserved[p.dialect][upperASCII(text)] {
		p.quoted(`"`, text)
	} else {
		p.write(text)
	}
}

func (p *printer) list(items []Node) {
	p.write("(")
	for i, item := range items {
		p.writeIf(i > 0, ", ")
		if s, ok := item.(*Select); ok && len(items) == 1 {
			p.subquery(s)
		} else {
			p.whole(item)
		}
	}
	p.write(")")
}

func (p *printer) caseOf(c *Case) {
	p.write("CASE")
	for _, when := range c.Whens {
		p.write(" WHEN ")
		p.whole(when.If)
		p.write(" THEN ")
		p.whole(when.Then)
	}
	if c.Else != nil {
		p.write(" ELSE ")
		p.whole(c.Else)
	}
	p.write(" END")
}

func (p *printer) rangeOf(r Range) {
	p.name(r.Var.Text, true)
	p.write(" IN ")
	p.path(r.Path.Steps, true)
}

func (p *printer) subquery(s *Select) {
	p.write("SELECT ")
	p.whole(s.Item)
	p.write(" FROM ")
	for i, r := range s.From {
		p.writeIf(i > 0, ", ")
		p.rangeOf(r)
	}
	if s.Where != nil {
		p.write(" WHERE ")
		p.whole(s.Where)
	}
}
