package check

import (
	"strings"

	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// Context is what a tree is checked against.
type Context struct {
	Source  source.Span
	Dialect syntax.Dialect
	Type    *typesys.Type // nil if there is no body to read
	// Reads, if not nil, collects every field that a path passes.
	Reads *typesys.Projection

	// Clock allows NOW().
	Clock bool
	// Unbound allows parameters that have no value. They check as NULL, which fits anywhere.
	Unbound bool
}

// Condition checks an SP or a selector. The result is one Boolean.
func (ctx Context) Condition(n syntax.Node) (*Expr, error) {
	c := checker{Context: ctx}
	return c.finish(c.single(c.condition(n)))
}

// Constraint checks a type's CHECK: a condition on the body alone.
func (ctx Context) Constraint(n syntax.Node) (*Expr, error) {
	c := checker{Context: ctx, isConstraint: true}
	return c.finish(c.single(c.condition(n)))
}

// Priority checks a PCF. The result is one Real.
func (ctx Context) Priority(n syntax.Node) (*Expr, error) {
	c := checker{Context: ctx, isPriority: true}
	return c.finish(c.convert(c.number(c.single(c.scalar(n)), "a priority"), Real))
}

// Key checks a key of an order or of a queue. The result is one scalar.
func (ctx Context) Key(n syntax.Node) (*Expr, error) {
	c := checker{Context: ctx}
	return c.finish(c.single(c.scalar(n)))
}

// Values checks an expression that may have many values. The result is a scalar to
// evaluate once for each turn of the loops.
func (ctx Context) Values(n syntax.Node) ([]*Loop, *Expr, error) {
	c := checker{Context: ctx}
	e, err := c.finish(c.scalar(n))
	if err != nil {
		return nil, nil, err
	}
	return e.over.chain(), e, nil
}

// checker keeps its first error. From then on every expression checks as NULL,
// which fits anywhere, so its methods need not pass errors up.
type checker struct {
	Context
	scope
	isPriority, isConstraint bool
	converted                map[conversion]*Expr
	err                      error

	hasDecimal, readsAny bool
	oversized            *syntax.Literal // the first that only a DECIMAL can hold
}

func (c *checker) finish(e *Expr) (*Expr, error) {
	if n := c.oversized; n != nil && !c.hasDecimal && !c.readsAny {
		c.fail(n.Pos(), "%s is too large for a 64-bit number", source.Quote(syntax.Format(n, syntax.OQL)))
	}
	if c.err != nil {
		return nil, c.err
	}
	return e, nil
}

func (c *checker) fail(pos int, format string, args ...any) *Expr {
	if c.err == nil {
		c.err = c.Source.Errorf(pos, format, args...)
	}
	return null(Null)
}

func (c *checker) isSelector() bool { return c.Dialect == syntax.JMS }

func null(t Type) *Expr { return &Expr{Op: Const, Type: t} }

func constant(t Type, v value.Value, pos int) *Expr {
	return &Expr{Op: Const, Type: t, Value: v, pos: pos}
}

func (c *checker) expr(n syntax.Node) *Expr {
	if c.err != nil {
		return null(Null)
	}
	e := c.dispatch(n)
	e.pos, e.written = n.Pos(), n
	return e
}

func (c *checker) dispatch(n syntax.Node) *Expr {
	switch n := n.(type) {
	case *syntax.Literal:
		return c.literal(n)
	case *syntax.Param:
		return c.param(n)
	case *syntax.Interval:
		return c.fail(n.Pos(), "an INTERVAL is only added to a date or subtracted from one, as in NOW() - INTERVAL '5m'")
	case *syntax.Path:
		if c.isSelector() {
			return c.identifier(n.Steps[0].Name)
		}
		return c.path(n, eachValue)
	case *syntax.Envelope:
		return c.envelope(n)
	case *syntax.Sign:
		return c.sign(n)
	case *syntax.Chain:
		return c.chain(n)
	case *syntax.Compare:
		return c.anyOf(false, func() *Expr { return c.compare(n.Pos(), relations[n.Op], c.scalar(n.X), c.scalar(n.Y)) })
	case *syntax.Between:
		return c.between(n)
	case *syntax.In:
		return c.anyOf(n.Not, func() *Expr { return c.in(n) })
	case *syntax.Like:
		return c.anyOf(n.Not, func() *Expr { return c.like(n) })
	case *syntax.Matches:
		return c.anyOf(n.Not, func() *Expr { return c.matches(n) })
	case *syntax.IsNull:
		return c.anyOf(n.Not, func() *Expr { return c.isNull(n) })
	case *syntax.Not:
		return c.apply(Not, Boolean, c.condition(n.X))
	case *syntax.Logic:
		return c.logic(n)
	case *syntax.Case:
		return c.caseOf(n)
	case *syntax.Call:
		return c.call(n)
	case *syntax.Cast:
		return c.cast(n)
	case *syntax.Quantifier:
		return c.quantifier(n)
	}
	return c.fail(n.Pos(), "a subquery goes directly inside an aggregate or IN (...), as in SUM(SELECT l.price FROM l IN lines)")
}

func (c *checker) literal(n *syntax.Literal) *Expr {
	switch v := n.Value.(type) {
	case bool:
		return constant(Boolean, value.OfBool(v), n.Pos())
	case int64:
		return constant(Integer, value.OfInt(v), n.Pos())
	case float64:
		return constant(Real, value.OfReal(v), n.Pos())
	case syntax.Digits:
		return c.longNumber(n, string(v))
	case string:
		return constant(String, value.OfString([]byte(v)), n.Pos())
	case syntax.DateText:
		return c.date(string(v), n.Pos())
	}
	return null(Null)
}

func (c *checker) date(text string, pos int) *Expr {
	ms, ok := typesys.ParseDate(text)
	if !ok {
		return c.fail(pos, "%s is not a date; %s", source.Quote(text), dateAdvice(text))
	}
	return constant(Date, value.OfDate(ms), pos)
}

func dateAdvice(text string) string {
	if why := typesys.ExplainDate(text); !strings.HasSuffix(why, typesys.DateForms) {
		return why
	}
	return "write " + typesys.DateForms
}

// scalar checks an expression that must have values, and not nodes.
func (c *checker) scalar(n syntax.Node) *Expr { return c.notNode(c.expr(n)) }

func (c *checker) notNode(e *Expr) *Expr {
	if e.Type == Node {
		return c.fail(e.pos, "this is a node, %s, and not a value; name one of its fields, or use COUNT, EXISTS or IS NULL",
			source.Quote(e.target().Name))
	}
	return e
}

func (c *checker) scalars(nodes []syntax.Node) []*Expr {
	exprs := make([]*Expr, len(nodes))
	for i, n := range nodes {
		exprs[i] = c.scalar(n)
	}
	return exprs
}

func (c *checker) condition(n syntax.Node) *Expr {
	e := c.scalar(n)
	if e.Type != Boolean && e.Type != Dynamic && e.Type != Null {
		e = c.fail(e.pos, "expected a condition, but this is %s; compare it with something", e.describe())
	}
	return c.convert(e, Boolean)
}

func (c *checker) logic(n *syntax.Logic) *Expr {
	terms := make([]*Expr, len(n.Terms))
	for i, term := range n.Terms {
		terms[i] = c.condition(term)
	}
	if n.Op == "AND" {
		return c.apply(And, Boolean, terms...)
	}
	return c.apply(Or, Boolean, terms...)
}

func (c *checker) caseOf(n *syntax.Case) *Expr {
	var conditions, results []*Expr
	for _, when := range n.Whens {
		perNode := c.perNode
		c.perNode = c.inAggregate
		conditions = append(conditions, c.condition(when.If))
		c.perNode = perNode
		results = append(results, c.scalar(when.Then))
	}
	otherwise := null(Null)
	if n.Else != nil {
		otherwise = c.scalar(n.Else)
	}
	results = append(results, otherwise)
	t := c.unify("the results of CASE", results)

	var args []*Expr
	for i, condition := range conditions {
		args = append(args, condition, results[i])
	}
	return c.apply(Case, t, append(args, results[len(conditions)])...)
}
