package interval

import (
	"math"
	"math/bits"

	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// kinds is a set of value.Kind.
type kinds uint8

const (
	null     kinds = 1 << value.Null
	boolean  kinds = 1 << value.Boolean
	integer  kinds = 1 << value.Integer
	floating kinds = 1 << value.Real
	exact    kinds = 1 << value.Decimal
	date     kinds = 1 << value.Date
	text     kinds = 1<<value.String | 1<<value.Binary

	number = integer | floating | exact
)

// classes returns k without NULL, and with all numbers as one kind, since they compare with each other.
func (k kinds) classes() kinds {
	if k&number != 0 {
		k = k&^number | integer
	}
	return k &^ null
}

func (k kinds) single() bool { return k&(k-1) == 0 }

const (
	huge = math.MaxFloat64
	// wholeLimit is where reals stop having every integer.
	wholeLimit = 0x1p53
)

// A span holds all the values that an expression may have. Each is of one of its kinds,
// and unless it is NULL, lies between low and high:
//
//   - a number as value.Compare has it, except that ±huge also stand for decimals beyond them;
//   - a date in milliseconds, and a boolean as 0 or 1;
//   - a text by its hash.
//
// The ends are finite, so arithmetic on them never gives NaN.
type span struct {
	low, high float64
	kinds     kinds
}

var onlyNull = span{kinds: null}

func (s span) may(k kinds) bool { return s.kinds&k != 0 }
func (s span) isNull() bool     { return s.kinds&^null == 0 }
func (s span) isPoint() bool    { return s.low == s.high }
func (s span) size() float64    { return max(-s.low, s.high) }

func (s span) or(k kinds) span {
	s.kinds |= k
	return s
}

func (s span) union(other span) span {
	switch {
	case s.isNull():
		return other.or(s.kinds)
	case other.isNull():
		return s.or(other.kinds)
	}
	return span{min(s.low, other.low), max(s.high, other.high), s.kinds | other.kinds}
}

// between returns the span of a computed result, which is NULL where that overflows.
func between(low, high float64, k kinds) span {
	if low < -huge || high > huge {
		return span{min(max(low, -huge), huge), max(min(high, huge), -huge), k | null}
	}
	return span{low, high, k}
}

// widened moves each end to the next real, to make up for one rounding.
func (s span) widened() span {
	return span{math.Nextafter(s.low, -huge), math.Nextafter(s.high, huge), s.kinds}
}

// widenedIfLarge is widened for integers, which are rounded only beyond 2^53.
func (s span) widenedIfLarge() span {
	if s.size() >= wholeLimit {
		return s.widened()
	}
	return s
}

// loosened makes up for a library function, which is accurate but need not be monotonic.
func (s span) loosened() span {
	const relative, absolute = 1e-9, 1e-300
	return between(s.low-math.Abs(s.low)*relative-absolute, s.high+math.Abs(s.high)*relative+absolute, s.kinds)
}

var kindsOfType = [...]kinds{
	check.Boolean: boolean, check.Integer: integer, check.Real: floating, check.Number: integer | floating,
	check.Decimal: exact, check.String: 1 << value.String, check.Binary: 1 << value.Binary,
	check.Ident: integer | 1<<value.String, check.Date: date, check.Dynamic: ^null, check.Node: ^null,
}

// anything returns the span of every value of some kinds, and of NULL.
func anything(k kinds) span {
	if k&^null == boolean {
		return span{0, 1, boolean | null}
	}
	return span{-huge, huge, k | null}
}

var kindsOfColumn = [...]kinds{
	column.Null: null, column.Boolean: boolean, column.Integer: integer, column.Date: date,
	column.String: 1 << value.String, column.Binary: 1 << value.Binary,
	column.Real: floating, column.Decimal: exact, column.LongDecimal: exact,
}

func ofExtent(e *column.Extent) span {
	s := span{low: e.Low, high: e.High}
	for rest := e.Kinds; rest != 0; rest &= rest - 1 {
		s.kinds |= kindsOfColumn[bits.TrailingZeros16(rest)]
	}
	switch {
	case s.isNull():
		return onlyNull
	case e.Has(column.LongDecimal):
		return s.widened()
	case s.may(integer | date):
		return s.widenedIfLarge()
	}
	return s
}

func ofValue(v value.Value) span {
	extent := column.Empty()
	extent.Add(v.Column())
	return ofExtent(&extent)
}

// truth returns the span of a condition that may have these results.
func truth(mayBeTrue, mayBeFalse, mayBeNull bool) span {
	s := span{low: 1, high: 0}
	if mayBeTrue {
		s.high, s.kinds = 1, boolean
	}
	if mayBeFalse {
		s.low, s.kinds = 0, boolean
	}
	if mayBeNull {
		s.kinds |= null
	}
	return s
}

func (s span) mayBeTrue() bool  { return s.may(boolean) && s.high >= 1 }
func (s span) mayBeFalse() bool { return s.may(boolean) && s.low <= 0 }
