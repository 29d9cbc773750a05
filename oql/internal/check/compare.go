package check

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
)

var relations = map[string]Relation{
	"=": Equal, "<>": Less | Greater, "<": Less, "<=": Less | Equal, ">": Greater, ">=": Greater | Equal,
}

func (c *checker) mismatch() Mismatch {
	if c.isSelector() {
		return MismatchFalse
	}
	return MismatchNull
}

func (c *checker) compare(pos int, r Relation, x, y *Expr) *Expr {
	x, y = c.towards(x, y), c.towards(y, x)
	switch {
	case c.isSelector():
		for _, side := range []*Expr{x, y} {
			if r.Orders() && (side.Type == String || side.Type == Boolean) {
				return c.fail(side.pos, "a selector compares %s only with = and <>", side.Type)
			}
		}
	case !canCompare(x.Type, y.Type):
		return c.fail(pos, "cannot compare %s with %s%s", x.describe(), y.describe(), comparisonHint(x, y))
	}
	e := c.apply(Compare, Boolean, x, y)
	e.Relation, e.Mismatch = r, c.mismatch()
	if x.Type == Ident || y.Type == Ident {
		e.Mismatch = MismatchOrdered
	}
	return e
}

// towards readies e for comparison with another value.
func (c *checker) towards(e, counterpart *Expr) *Expr {
	switch other := counterpart.Type; {
	case isStringLiteral(e) && counterpart.is(typesys.Enum) && !counterpart.field.Allows(string(e.Value.Bytes())):
		return c.outsideEnum(e, counterpart.field)
	case other == Decimal,
		// An ANY keeps the digits that a REAL would lose, as far as a DECIMAL does.
		counterpart.is(typesys.Any) && e.digits != nil && e.digits.err == nil:
		return c.besideDecimal(e)
	case other == Date && (isStringLiteral(e) || e.is(typesys.Any)),
		other == Ident && (e.Type == String || e.Type == Dynamic),
		// Two reals compare fastest, but only an exact conversion will do.
		other == Real && e.Op == Const && e.Type == Integer && value.Compare(e.Value, value.OfReal(e.Value.Float())) == 0:
		return c.convert(e, other)
	}
	return e
}

func canCompare(a, b Type) bool {
	_, ok := join(a, b)
	return ok || min(a, b).numeric() && max(a, b) == Ident
}

func comparisonHint(x, y *Expr) string {
	switch {
	case x.Type == Date && y.Type.numeric(), y.Type == Date && x.Type.numeric():
		return "; a date goes in quotes, as in DATE '2026-01-31'"
	case isStringLiteral(x) && y.Type != Binary, isStringLiteral(y) && x.Type != Binary:
		return "; only a string or a date goes in quotes"
	}
	return ""
}

// let lets body use x many times while it is evaluated once. Repeating x would
// make nested tests grow exponentially.
func (c *checker) let(x *Expr, counterparts []*Expr, body func(x *Expr) *Expr) *Expr {
	if x.Op == Const {
		return body(x)
	}
	if slices.ContainsFunc(counterparts, isDecimal) {
		x = c.besideDecimal(x) // while it is still known how x is computed
	}
	return c.apply(Let, Boolean, x, body(&Expr{Op: Local, Type: x.Type, pos: x.pos, declaration: x.declaration}))
}

func (c *checker) between(n *syntax.Between) *Expr {
	op, low, high, negated := And, Greater|Equal, Less|Equal, n.Not
	if n.Not && c.isSelector() {
		// JMS defines NOT BETWEEN thus, which makes it FALSE for unlike types.
		op, low, high, negated = Or, Less, Greater, false
	}
	return c.anyOf(negated, func() *Expr {
		subject, bounds := c.scalar(n.X), c.scalars([]syntax.Node{n.Low, n.High})
		return c.let(subject, bounds, func(x *Expr) *Expr {
			return c.apply(op, Boolean, c.compare(n.Low.Pos(), low, x, bounds[0]), c.compare(n.High.Pos(), high, x, bounds[1]))
		})
	})
}

func (c *checker) in(n *syntax.In) *Expr {
	subject := c.scalar(n.X)
	if query, ok := n.List[0].(*syntax.Select); ok && len(n.List) == 1 {
		loops, item := c.values(query, eachValue)
		return c.let(subject, []*Expr{item}, func(x *Expr) *Expr {
			return reduce(Exists, Boolean, loops, c.compare(item.pos, Equal, x, c.notNode(item)))
		})
	}
	items := c.scalars(n.List)
	return c.let(subject, items, func(x *Expr) *Expr {
		// Constants go into one sorted set, so that a long list costs little.
		set := c.apply(InSet, Boolean, x)
		var tests []*Expr
		for i, item := range items {
			test := c.compare(n.List[i].Pos(), Equal, x, item)
			if test.Op == Compare && test.Args[0] == x && test.Args[1].Value.Kind != value.Null {
				set.Set, set.Mismatch = append(set.Set, test.Args[1].Value), test.Mismatch
			} else {
				tests = append(tests, test)
			}
		}
		if len(set.Set) > 0 {
			slices.SortFunc(set.Set, value.Compare)
			tests = append(tests, set)
		}
		return c.apply(Or, Boolean, tests...)
	})
}

func (c *checker) like(n *syntax.Like) *Expr {
	x := c.scalar(n.X)
	if !c.isSelector() {
		x = c.text(x, "LIKE")
	}
	pattern := c.text(c.scalar(n.Pattern), "the pattern of LIKE")
	if c.isSelector() && !isStringLiteral(pattern) {
		return c.fail(n.Pattern.Pos(), "in a selector, the pattern of LIKE must be a string in single quotes")
	}
	e := c.apply(Like, Boolean, x, pattern)
	e.Mismatch = c.mismatch()
	if n.Escape == nil {
		return e
	}
	escape := c.scalar(n.Escape)
	if !isStringLiteral(escape) || utf8.RuneCount(escape.Value.Bytes()) != 1 {
		return c.fail(n.Escape.Pos(), "ESCAPE needs one character in single quotes, as in ESCAPE '!'")
	}
	e.Name = string(escape.Value.Bytes())
	text := string(pattern.Value.Bytes())
	if trailing := len(text) - len(strings.TrimRight(text, e.Name)); trailing/len(e.Name)%2 == 1 {
		return c.fail(pattern.pos, "the pattern ends with its escape character; double that to match it")
	}
	return e
}

func (c *checker) matches(n *syntax.Matches) *Expr {
	x := c.text(c.scalar(n.X), "MATCHES")
	return c.apply(Matches, Boolean, x, c.text(c.scalar(n.Pattern), "the pattern of MATCHES"))
}

func (c *checker) isNull(n *syntax.IsNull) *Expr {
	if path, ok := n.X.(*syntax.Path); ok && !c.isSelector() {
		return c.apply(IsNull, Boolean, c.path(path, wholeField))
	}
	return c.apply(IsNull, Boolean, c.expr(n.X))
}
