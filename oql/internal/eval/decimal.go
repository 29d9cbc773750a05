package eval

import (
	"math"

	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// The steps for an operation on decimals, and for a remainder, which may need long division.
const (
	decimalCost   = 8
	remainderCost = 512
)

func decimals() form[decimal.Decimal] {
	return form[decimal.Decimal]{(*compiler).decimal, value.Value.Decimal, func(_ *Machine, a, b decimal.Decimal) (int, bool) {
		return a.Cmp(b), true
	}}
}

// decimal compiles a Decimal. A result that needs too many digits is NULL.
func (c *compiler) decimal(e *check.Expr) fn[decimal.Decimal] {
	c.cost += decimalCost
	switch e.Op {
	case check.Read:
		field := c.access(e.Place)
		return func(m *Machine) (decimal.Decimal, bool) {
			v := field.read(m)
			return m.Doc.Decimal(v), !v.IsNull()
		}
	case check.Convert:
		return lift(c.tagged(e.Args[0]), func(v value.Value) (decimal.Decimal, bool) { return v.Decimal(), v.IsNumber() })
	case check.Arith:
		return arithmetic(c, e, decimals(), decimalOperator)
	case check.Negate, check.Abs, check.Round, check.Floor, check.Ceil:
		if len(e.Args) == 2 {
			return binary(c.decimal(e.Args[0]), c.integer(e.Args[1]), roundDecimal)
		}
		return lift(c.decimal(e.Args[0]), decimalFunctions[e.Op])
	case check.Sum:
		return sum(c, e, decimals(), decimal.Decimal{}, decimalOperator('+'))
	}
	return anyType(c, e, decimals())
}

func decimalOperator(symbol byte) operator[decimal.Decimal] {
	switch symbol {
	case '+':
		return func(_ *Machine, a, b decimal.Decimal) (decimal.Decimal, bool) { return a.Add(b) }
	case '-':
		return func(_ *Machine, a, b decimal.Decimal) (decimal.Decimal, bool) { return a.Sub(b) }
	case '*':
		return func(_ *Machine, a, b decimal.Decimal) (decimal.Decimal, bool) { return a.Mul(b) }
	}
	return func(m *Machine, a, b decimal.Decimal) (decimal.Decimal, bool) {
		if !m.spend(remainderCost) {
			return decimal.Decimal{}, false
		}
		return a.Rem(b)
	}
}

var decimalFunctions = map[check.Op]func(decimal.Decimal) (decimal.Decimal, bool){
	check.Negate: func(d decimal.Decimal) (decimal.Decimal, bool) { return d.Neg(), true },
	check.Abs:    func(d decimal.Decimal) (decimal.Decimal, bool) { return d.Abs(), true },
	check.Floor:  func(d decimal.Decimal) (decimal.Decimal, bool) { return d.Floor(), true },
	check.Ceil:   func(d decimal.Decimal) (decimal.Decimal, bool) { return d.Ceil(), true },
	check.Round:  func(d decimal.Decimal) (decimal.Decimal, bool) { return d.Round(0) },
}

func roundDecimal(_ *Machine, d decimal.Decimal, places int64) (decimal.Decimal, bool) {
	return d.Round(int(max(min(places, math.MaxInt32), math.MinInt32)))
}

// nearestReal compiles a Decimal to the real nearest to it.
func (c *compiler) nearestReal(e *check.Expr) fn[float64] {
	return lift(c.decimal(e), func(d decimal.Decimal) (float64, bool) { return finite(d.Float64()) })
}

func (c *compiler) taggedDecimal(e *check.Expr) fn[value.Value] {
	x := c.decimal(e)
	return func(m *Machine) (v value.Value, _ bool) {
		if d, ok := x(m); ok {
			v = m.tagDecimal(d)
		}
		return v, v.Kind != value.Null
	}
}

// tagDecimal returns d as a Value, whose key it keeps among the texts.
func (m *Machine) tagDecimal(d decimal.Decimal) value.Value {
	if !m.spend(decimal.MaxKeySize) {
		return value.Value{}
	}
	return value.OfDecimal(m.keep(d.AppendKey(m.text)))
}
