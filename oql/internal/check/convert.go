package check

import (
	"slices"

	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
)

// convert returns e as type t, which the caller has found that it can take.
func (c *checker) convert(e *Expr, t Type) *Expr {
	switch {
	case e.Type == t:
		return e
	case e.Type == Null, e.Op == Const && e.Value.Kind == value.Null:
		typed := null(t)
		typed.pos, typed.over = e.pos, e.over
		return typed
	case e.Op == Const && e.Type == Integer && t == Real:
		return realOf(e)
	case isStringLiteral(e) && (t == Date || t == Ident || t == Decimal):
		return c.reread(e, t)
	case t == Decimal:
		return c.toDecimal(e)
	case t == Date && e.is(typesys.Any):
		return c.apply(Cast, Date, e) // JSON can give a date only as text
	}
	return c.apply(Convert, t, e)
}

// reread returns a string literal as a constant of another type. It keeps the
// result, since the subject of IN may be long, and meets every item of the list.
func (c *checker) reread(e *Expr, t Type) *Expr {
	key := conversion{e, t}
	if c.converted == nil {
		c.converted = make(map[conversion]*Expr)
	}
	if c.converted[key] == nil {
		switch text := string(e.Value.Bytes()); t {
		case Date:
			c.converted[key] = c.date(text, e.pos)
		case Decimal:
			c.converted[key] = c.decimal(digitsOf(text), e.pos)
		default:
			c.converted[key] = ident(text, e.pos)
		}
	}
	return c.converted[key]
}

type conversion struct {
	from *Expr
	to   Type
}

func ident(text string, pos int) *Expr {
	if n, ok := typesys.IdentInt(text); ok {
		return constant(Ident, value.OfInt(n), pos)
	}
	return constant(Ident, value.OfString(typesys.AppendIdentText(nil, text)), pos)
}

func isStringLiteral(e *Expr) bool { return e.Op == Const && e.Value.Kind == value.String }

// number returns e as an Integer, a Real, a Number or a Decimal, for the use of user.
func (c *checker) number(e *Expr, user string) *Expr {
	switch {
	case e.Type.numeric():
		return e
	case e.Type == Dynamic:
		return c.convert(e, Number)
	case e.param() != "" && e.Type != Null:
		e = c.fail(e.pos, "%s needs a number, but this is %s", user, e.describe())
	case e.Type == Date && (user == `"+"` || user == `"-"`):
		e = c.fail(e.pos, "%s needs a number, but this is a DATE; EPOCH(...) gives its seconds since 1970, and INTERVAL '5m' moves it", user)
	case e.Type == Date:
		e = c.fail(e.pos, "%s needs a number, but this is a DATE; EPOCH(...) gives its seconds since 1970", user)
	case e.Type == String && user == `"+"` && !c.isSelector():
		e = c.fail(e.pos, `"+" needs a number, but this is a STRING; "||" joins strings`)
	case e.Type == String && !c.isSelector():
		e = c.fail(e.pos, "%s needs a number, but this is a STRING; CAST(... AS DECIMAL) reads a number in a text", user)
	case e.Type != Null:
		e = c.fail(e.pos, "%s needs a number, but this is %s", user, e.Type)
	}
	return c.convert(e, Integer)
}

// text returns e as a String. An IDENT gives its canonical text.
func (c *checker) text(e *Expr, user string) *Expr {
	if e.Type == Ident {
		return c.apply(Spell, String, e)
	}
	return c.exactly(e, String, user)
}

// exactly returns e as type t, which only a NULL, a property or the text of a
// date may be without saying so.
func (c *checker) exactly(e *Expr, t Type, user string) *Expr {
	if e.Type != t && e.Type != Dynamic && e.Type != Null && (t != Date || !isStringLiteral(e)) {
		e = c.fail(e.pos, "%s needs %s, but this is %s", user, t, e.describe())
	}
	return c.convert(e, t)
}

// unify converts exprs, in place, to the one type that they can all take.
func (c *checker) unify(what string, exprs []*Expr) Type {
	if slices.ContainsFunc(exprs, isDecimal) {
		for i, e := range exprs {
			exprs[i] = c.besideDecimal(e)
		}
	}
	// A string literal goes last, since beside a date it is one.
	t := Null
	for _, literals := range []bool{false, true} {
		for _, e := range exprs {
			if isStringLiteral(e) != literals || literals && t == Date {
				continue
			}
			joined, ok := join(t, e.Type)
			if !ok {
				return c.fail(e.pos, "%s must be of one type, but this is %s and another is %s", what, e.describe(), t).Type
			}
			t = joined
		}
	}
	for i, e := range exprs {
		exprs[i] = c.convert(e, t)
	}
	return t
}

// join returns the type that holds the values of both a and b.
func join(a, b Type) (Type, bool) {
	a, b = min(a, b), max(a, b)
	switch {
	case a == b, a == Null:
		return b, true
	case b == Dynamic && a == Integer:
		return Number, true // so that COALESCE(@props.weight, 0) keeps a fraction
	case b == Dynamic:
		return a, true
	case a.numeric() && b.numeric():
		return arithmeticType(a, b), true
	case b == Ident && (a == Integer || a == Number || a == String):
		return Ident, true
	}
	return Null, false
}

func arithmeticType(a, b Type) Type {
	switch {
	case a == Real || b == Real:
		return Real
	case a == Decimal || b == Decimal:
		return Decimal
	case a == Number || b == Number:
		return Number
	}
	return Integer
}
