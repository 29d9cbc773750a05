package eval

import (
	"math"
	"time"

	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/scalar"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// integer compiles an Integer, or a Date in milliseconds.
func (c *compiler) integer(e *check.Expr) fn[int64] {
	c.cost++
	switch e.Op {
	case check.Read:
		field := c.access(e.Place)
		if register, slot := field.register, field.slot; field.direct() {
			return func(m *Machine) (int64, bool) {
				v := m.Doc.Field(m.items[register], slot)
				return v.Int(), !v.IsNull()
			}
		}
		return func(m *Machine) (int64, bool) {
			v := field.read(m)
			return v.Int(), !v.IsNull()
		}
	case check.Column:
		i := e.Column
		return func(m *Machine) (int64, bool) { return int64(m.Row.Words[i]), m.Row.Kinds.At(i) != column.Null }
	case check.Arith:
		return arithmetic(c, e, integers(), integerOperator)
	case check.Negate, check.Abs, check.Round, check.Floor, check.Ceil:
		return lift(c.integer(e.Args[0]), integerFunction(e.Op))
	case check.Count:
		return c.count(e)
	case check.Sum:
		return sum(c, e, integers(), 0, integerOperator('+'))
	case check.Length:
		return c.length(e.Args[0])
	case check.Year, check.Month, check.Day:
		return lift(c.integer(e.Args[0]), datePart(e.Op))
	}
	return anyType(c, e, integers())
}

// real compiles a Real. Its values are finite.
func (c *compiler) real(e *check.Expr) fn[float64] {
	c.cost++
	switch e.Op {
	case check.Read:
		field := c.access(e.Place)
		if register, slot := field.register, field.slot; field.direct() {
			return func(m *Machine) (float64, bool) {
				v := m.Doc.Field(m.items[register], slot)
				return v.Float(), !v.IsNull()
			}
		}
		return func(m *Machine) (float64, bool) {
			v := field.read(m)
			return v.Float(), !v.IsNull()
		}
	case check.Convert:
		if e.Args[0].Type == check.Decimal {
			return c.nearestReal(e.Args[0])
		}
		if e.Args[0].Type == check.Integer {
			x := c.integer(e.Args[0])
			return func(m *Machine) (float64, bool) {
				n, ok := x(m)
				return float64(n), ok
			}
		}
	case check.Arith:
		if string(e.Operators) == "*" {
			return product(c.real(e.Args[0]), c.real(e.Args[1]))
		}
		return arithmetic(c, e, reals(), realOperator)
	case check.Power:
		return binary(c.real(e.Args[0]), c.real(e.Args[1]), func(_ *Machine, x, y float64) (float64, bool) {
			return finite(scalar.Power(x, y))
		})
	case check.Distance:
		return c.distance(e)
	case check.Column:
		i := e.Column
		return func(m *Machine) (float64, bool) {
			return math.Float64frombits(m.Row.Words[i]), m.Row.Kinds.At(i) != column.Null
		}
	case check.Negate, check.Abs, check.Round, check.Floor, check.Ceil, check.Sqrt, check.Ln, check.Exp, check.Sin, check.Cos:
		if len(e.Args) == 2 {
			return binary(c.real(e.Args[0]), c.integer(e.Args[1]), roundTo)
		}
		return lift(c.real(e.Args[0]), realFunction(e.Op))
	case check.Sum:
		return c.sumReals(e)
	case check.Avg:
		return c.average(e)
	case check.Epoch:
		return lift(c.integer(e.Args[0]), func(ms int64) (float64, bool) { return float64(ms) / 1000, true })
	}
	return anyType(c, e, reals())
}

func (c *compiler) distance(e *check.Expr) fn[float64] {
	args := compileAll(c, e.Args, (*compiler).real)
	return func(m *Machine) (float64, bool) {
		var degrees [4]float64
		for i, arg := range args {
			var ok bool
			if degrees[i], ok = arg(m); !ok {
				return 0, false
			}
		}
		return finite(scalar.Distance(degrees[0], degrees[1], degrees[2], degrees[3]))
	}
}

// operator combines two values, or reports false for NULL.
type operator[T any] = func(m *Machine, a, b T) (T, bool)

// binary applies f to x and y, unless one is NULL.
func binary[X, Y, T any](x fn[X], y fn[Y], f func(*Machine, X, Y) (T, bool)) fn[T] {
	return func(m *Machine) (result T, _ bool) {
		a, ok := x(m)
		if !ok {
			return result, false
		}
		b, ok := y(m)
		if !ok {
			return result, false
		}
		return f(m, a, b)
	}
}

func arithmetic[T any](c *compiler, e *check.Expr, f form[T], operatorFor func(byte) operator[T]) fn[T] {
	args := compileAll(c, e.Args, f.compile)
	operators := make([]operator[T], len(e.Operators))
	for i, symbol := range e.Operators {
		operators[i] = operatorFor(symbol)
	}
	if len(args) == 2 {
		return binary(args[0], args[1], operators[0])
	}
	return func(m *Machine) (T, bool) {
		result, ok := args[0](m)
		for i := 0; ok && i < len(operators); i++ {
			var next T
			if next, ok = args[i+1](m); ok {
				result, ok = operators[i](m, result, next)
			}
		}
		if !ok {
			var null T // a tagged NULL must be the zero Value
			return null, false
		}
		return result, true
	}
}

// product is a short cut for what most priorities sum: a quantity times a price.
func product(x, y fn[float64]) fn[float64] {
	return func(m *Machine) (float64, bool) {
		a, aOK := x(m)
		b, bOK := y(m)
		return a * b, aOK && bOK && value.Finite(a*b)
	}
}

func integerOperator(symbol byte) operator[int64] {
	switch symbol {
	case '+':
		return func(_ *Machine, a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) }
	case '-':
		return func(_ *Machine, a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }
	case '*':
		return multiply
	case '/':
		return func(_ *Machine, a, b int64) (int64, bool) {
			if b == 0 || a == math.MinInt64 && b == -1 {
				return 0, false
			}
			return a / b, true
		}
	}
	return func(_ *Machine, a, b int64) (int64, bool) {
		if b == 0 {
			return 0, false
		}
		return a % b, true
	}
}

func multiply(_ *Machine, a, b int64) (int64, bool) {
	product := a * b
	if a == int64(int32(a)) && b == int64(int32(b)) || a == 0 {
		return product, true // without the cost of a division
	}
	return product, product/a == b && (a != -1 || b != math.MinInt64)
}

func realOperator(symbol byte) operator[float64] {
	switch symbol {
	case '+':
		return func(_ *Machine, a, b float64) (float64, bool) { return finite(a + b) }
	case '-':
		return func(_ *Machine, a, b float64) (float64, bool) { return finite(a - b) }
	case '*':
		return func(_ *Machine, a, b float64) (float64, bool) { return finite(a * b) }
	case '/':
		return func(_ *Machine, a, b float64) (float64, bool) { return finite(a / b) }
	}
	return func(m *Machine, a, b float64) (float64, bool) {
		// math.Mod takes a turn for each bit by which a outweighs b.
		if b == 0 || a != 0 && !m.spend(max(math.Ilogb(a)-math.Ilogb(b), 0)) {
			return 0, false
		}
		return finite(math.Mod(a, b))
	}
}

// numberOperator keeps two integers an integer.
func numberOperator(symbol byte) operator[value.Value] {
	onIntegers, onReals := integerOperator(symbol), realOperator(symbol)
	return func(m *Machine, a, b value.Value) (value.Value, bool) {
		if a.Kind == value.Integer && b.Kind == value.Integer {
			return tagInteger(onIntegers(m, a.Int(), b.Int()))
		}
		return tagReal(onReals(m, a.Float(), b.Float()))
	}
}

func integerFunction(op check.Op) func(int64) (int64, bool) {
	return func(n int64) (int64, bool) {
		if op == check.Negate || op == check.Abs && n < 0 {
			return -n, n != math.MinInt64
		}
		return n, true
	}
}

var realFunctions = map[check.Op]func(float64) float64{
	check.Negate: func(f float64) float64 { return -f },
	check.Abs:    math.Abs,
	check.Round:  math.Round,
	check.Floor:  math.Floor,
	check.Ceil:   math.Ceil,
	check.Sqrt:   math.Sqrt,
	check.Ln:     math.Log,
	check.Exp:    math.Exp,
	check.Sin:    math.Sin,
	check.Cos:    math.Cos,
}

func realFunction(op check.Op) func(float64) (float64, bool) {
	f := realFunctions[op]
	return func(x float64) (float64, bool) { return finite(f(x)) }
}

func numberFunction(op check.Op) func(value.Value) (value.Value, bool) {
	onInteger, onReal := integerFunction(op), realFunction(op)
	return func(v value.Value) (value.Value, bool) {
		if v.Kind == value.Integer {
			return tagInteger(onInteger(v.Int()))
		}
		return tagReal(onReal(v.Float()))
	}
}

// roundTo rounds to so many decimals; to tens, hundreds and so on if that is negative.
func roundTo(_ *Machine, x float64, decimals int64) (float64, bool) {
	const beyondAnyReal = 309
	switch {
	case decimals <= -beyondAnyReal:
		return 0, true
	case decimals < 0:
		unit := math.Pow10(int(-decimals))
		return finite(math.Round(x/unit) * unit)
	}
	scale := math.Pow10(int(min(decimals, beyondAnyReal)))
	if math.Abs(x*scale) < 0x1p53 {
		return math.Round(x*scale) / scale, true
	}
	return x, true // it has no digits that far down
}

func datePart(op check.Op) func(ms int64) (int64, bool) {
	return func(ms int64) (int64, bool) {
		year, month, day := time.UnixMilli(ms).UTC().Date()
		switch op {
		case check.Year:
			return int64(year), true
		case check.Month:
			return int64(month), true
		}
		return int64(day), true
	}
}
