package interval

import (
	"math"

	"github.com/jpmq/jpmq/oql/internal/check"
)

var operations = map[check.Type]func(byte, span, span) span{
	check.Real: onReals, check.Integer: onIntegers, check.Date: onDates, check.Number: onNumbers, check.Decimal: onDecimals,
}

func arithmetic(e *check.Expr, args []fn) fn {
	operate := operations[e.Type]
	return func(s *Scope) span {
		x := args[0](s)
		for i, operator := range e.Operators {
			y := args[i+1](s)
			if x.isNull() || y.isNull() {
				return onlyNull
			}
			x = operate(operator, x, y).or((x.kinds | y.kinds) & null)
		}
		return x
	}
}

// onReals needs no allowance for rounding: that is monotonic, and the ends are rounded
// just as the values between them are.
func onReals(operator byte, x, y span) span {
	switch {
	case operator == '+':
		return between(x.low+y.low, x.high+y.high, floating)
	case operator == '-':
		return between(x.low-y.high, x.high-y.low, floating)
	case operator == '*':
		return corners(x.low*y.low, x.low*y.high, x.high*y.low, x.high*y.high)
	case y.low == 0 && y.high == 0:
		return onlyNull
	case operator == '%':
		return remainder(x, y)
	case y.low <= 0 && 0 <= y.high:
		return anything(floating)
	}
	return corners(x.low/y.low, x.low/y.high, x.high/y.low, x.high/y.high)
}

func corners(a, b, c, d float64) span { return between(min(a, b, c, d), max(a, b, c, d), floating) }

// remainder has the sign of x, and is smaller than both x and y.
func remainder(x, y span) span {
	withinPeriod := y.isPoint() && x.high-x.low < y.size()/2 && (x.low >= 0 || x.high <= 0)
	if withinPeriod && x.size() < wholeLimit {
		if low, high := math.Mod(x.low, y.low), math.Mod(x.high, y.low); low <= high {
			return span{low, high, floating}
		}
	}
	result := span{max(min(x.low, 0), -y.size()), min(max(x.high, 0), y.size()), floating}
	if y.low <= 0 && 0 <= y.high {
		return result.or(null)
	}
	return result
}

// as returns s with another kind in the place of all but NULL.
func (s span) as(k kinds) span {
	if !s.isNull() {
		s.kinds = s.kinds&null | k
	}
	return s
}

func onIntegers(operator byte, x, y span) span {
	result := onReals(operator, x, y).as(integer)
	switch {
	case operator == '/' && x.size() < wholeLimit/2:
		result.low, result.high = math.Trunc(result.low), math.Trunc(result.high)
	case operator == '/':
		result = result.widened()
		result.low, result.high = math.Floor(result.low), math.Ceil(result.high)
	}
	return result.widenedIfLarge().orOverflow()
}

// orOverflow allows for the NULL that an integer beyond 64 bits becomes.
func (s span) orOverflow() span {
	if s.may(integer) && s.size() >= 0x1p63 {
		return s.or(null)
	}
	return s
}

func onDates(operator byte, x, y span) span { return onIntegers(operator, x, y).as(date) }

// onNumbers keeps two integers an integer.
func onNumbers(operator byte, x, y span) span {
	var result span
	if x.may(integer) && y.may(integer) {
		result = onIntegers(operator, x, y)
	}
	if x.may(floating) || y.may(floating) {
		result = result.union(onReals(operator, x, y))
	}
	return result
}

// onDecimals allows for each decimal lying beside its real, and for a result with too many digits.
func onDecimals(operator byte, x, y span) span {
	const tooLarge = 1e100
	if x.size() > tooLarge || y.size() > tooLarge {
		return anything(exact)
	}
	result := onReals(operator, x.widened(), y.widened())
	return result.widened().widened().as(exact).or(null)
}

// convert keeps the values that have a form in type t.
func convert(x span, t check.Type) span {
	from, to := number, kindsOfType[t]
	switch t {
	case check.Boolean, check.Date:
		from = to
	case check.Number:
		to = x.kinds & integer
		if x.may(floating | exact) {
			to |= floating
		}
	}
	if !x.may(from) {
		return onlyNull
	}
	result := span{x.low, x.high, to}
	if t == check.Decimal {
		result = result.widenedIfLarge()
	}
	mayOverflow := x.may(exact) && x.size() == huge
	if x.may(^from) || mayOverflow || t == check.Integer && x.may(^integer) {
		return result.or(null)
	}
	return result
}
