package eval

import (
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
)

// tagged compiles an expression of any type to a value that carries its kind.
// A NULL is always the zero Value, so callers may ignore the flag.
func (c *compiler) tagged(e *check.Expr) fn[value.Value] {
	switch e.Type {
	case check.Boolean:
		return tag(c.boolean(e), value.OfBool)
	case check.Integer:
		return tag(c.integer(e), value.OfInt)
	case check.Date:
		return tag(c.integer(e), value.OfDate)
	case check.Real:
		return tag(c.real(e), value.OfReal)
	case check.Decimal:
		return c.taggedDecimal(e)
	case check.String:
		return tag(c.text(e), value.OfString)
	case check.Binary:
		return tag(c.text(e), value.OfBinary)
	}
	c.cost++
	values := taggedValues(e.Type)
	switch e.Op {
	case check.Read:
		if e.Type == check.Dynamic {
			return c.dynamic(e.Place)
		}
		return c.identOrNode(e)
	case check.Arith:
		return arithmetic(c, e, values, numberOperator)
	case check.Negate, check.Abs, check.Round, check.Floor, check.Ceil:
		return lift(c.tagged(e.Args[0]), numberFunction(e.Op))
	case check.Sum:
		return sum(c, e, values, value.OfInt(0), numberOperator('+'))
	}
	return anyType(c, e, values)
}

// identOrNode reads an IDENT. It reads a Node too, of which all that can be
// asked is whether it is NULL.
func (c *compiler) identOrNode(e *check.Expr) fn[value.Value] {
	field := c.access(e.Place)
	return func(m *Machine) (value.Value, bool) {
		v := field.read(m)
		if v.IsText() {
			return value.OfString(m.Doc.Bytes(v)), true
		}
		return tagInteger(v.Int(), !v.IsNull())
	}
}

func tag[T any](x fn[T], of func(T) value.Value) fn[value.Value] {
	return func(m *Machine) (value.Value, bool) {
		if v, ok := x(m); ok {
			return of(v), true
		}
		return value.Value{}, false
	}
}

func tagInteger(n int64, ok bool) (value.Value, bool) {
	if !ok {
		return value.Value{}, false
	}
	return value.OfInt(n), true
}

func tagReal(f float64, ok bool) (value.Value, bool) {
	if !ok {
		return value.Value{}, false
	}
	return value.OfReal(f), true
}

// convert returns v as type t, or NULL if it has no such form.
func (m *Machine) convert(v value.Value, t check.Type) value.Value {
	switch {
	case v.Kind == value.Decimal && (t == check.Real || t == check.Number):
		return value.OfReal(v.Decimal().Float64())
	case t == check.Real && v.IsNumber():
		return value.OfReal(v.Float())
	case t == check.Ident && v.Kind == value.String:
		return m.ident(v.Bytes())
	case t == check.Ident, t == check.Integer:
		v, _ = tagInteger(v.Whole())
		return v
	case t == check.Number && v.IsNumber(),
		t == check.Boolean && v.Kind == value.Boolean,
		t == check.Date && v.Kind == value.Date,
		t == check.String && v.Kind == value.String,
		t == check.Binary && v.Kind == value.Binary:
		return v
	}
	return value.Value{}
}

// ident returns the IDENT that text stands for.
func (m *Machine) ident(text []byte) value.Value {
	if n, ok := typesys.IdentInt(text); ok {
		return value.OfInt(n)
	}
	if len(text) == uuidTextLength && m.spend(uuidTextLength) {
		text = m.keep(typesys.AppendIdentText(m.text, text))
	}
	return value.OfString(text)
}
