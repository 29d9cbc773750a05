// Package decimal owns the values of DECIMAL: exact numbers of up to 34 significant
// digits, in the range of an IEEE 754 decimal128.
//
// Nothing here rounds unless asked to: a result that needs more digits is reported
// as such. That is what lets the arithmetic stay within 128 bits and allocate nothing.
package decimal

import (
	"cmp"
	"math"
	"math/big"
)

// MaxDigits is how many significant digits a Decimal holds.
const MaxDigits = 34

// The powers of ten that a number's first digit may stand for.
const (
	minMagnitude = -6176
	maxMagnitude = 6144
)

// A Decimal is ±coefficient × 10^exponent. The coefficient never ends in a zero, so
// equal numbers are ==. The zero value is 0.
type Decimal struct {
	coefficient uint128
	exponent    int32
	negative    bool
}

// normalize returns the Decimal of that value, or false if there is none.
func normalize(negative bool, coefficient uint128, exponent int64) (Decimal, bool) {
	if coefficient.isZero() {
		return Decimal{}, true
	}
	for {
		shorter, last := coefficient.divide(10)
		if last != 0 {
			break
		}
		coefficient = shorter
		exponent++
	}
	digits := coefficient.digits()
	magnitude := exponent + int64(digits) - 1
	if digits > MaxDigits || magnitude < minMagnitude || magnitude > maxMagnitude {
		return Decimal{}, false
	}
	return Decimal{coefficient, int32(exponent), negative}, true
}

// Sign returns -1, 0 or 1.
func (a Decimal) Sign() int {
	switch {
	case a.negative:
		return -1
	case a.coefficient.isZero():
		return 0
	}
	return 1
}

// Neg returns -a.
func (a Decimal) Neg() Decimal {
	a.negative = a.Sign() > 0
	return a
}

// Abs returns a without its sign.
func (a Decimal) Abs() Decimal {
	a.negative = false
	return a
}

// Cmp returns -1, 0 or 1 as a is below, equal to or above b.
func (a Decimal) Cmp(b Decimal) int {
	sign := a.Sign()
	if sign != b.Sign() || sign == 0 {
		return cmp.Compare(sign, b.Sign())
	}
	if a.exponent < b.exponent {
		return -b.Cmp(a)
	}
	aligned, fits := a.coefficient.shift(int(a.exponent - b.exponent))
	if !fits {
		return sign
	}
	return sign * aligned.cmp(b.coefficient)
}

// Add returns a + b, or false if no Decimal is exactly that.
func (a Decimal) Add(b Decimal) (Decimal, bool) {
	switch {
	case a.Sign() == 0:
		return b, true
	case b.Sign() == 0:
		return a, true
	case a.exponent < b.exponent:
		a, b = b, a
	}
	// What overflows here has 39 digits, and b can neither cancel the first ones nor
	// make the last a zero.
	aligned, fits := a.coefficient.shift(int(a.exponent - b.exponent))
	switch {
	case !fits:
		return Decimal{}, false
	case a.negative == b.negative:
		sum, fits := aligned.add(b.coefficient)
		if !fits {
			return Decimal{}, false
		}
		return normalize(a.negative, sum, int64(b.exponent))
	case aligned.cmp(b.coefficient) >= 0:
		return normalize(a.negative, aligned.subtract(b.coefficient), int64(b.exponent))
	}
	return normalize(b.negative, b.coefficient.subtract(aligned), int64(b.exponent))
}

// Sub returns a - b, or false if no Decimal is exactly that.
func (a Decimal) Sub(b Decimal) (Decimal, bool) { return a.Add(b.Neg()) }

// Mul returns a × b, or false if no Decimal is exactly that.
func (a Decimal) Mul(b Decimal) (Decimal, bool) {
	x, y, exponent := a.coefficient, b.coefficient, int64(a.exponent)+int64(b.exponent)
	product, fits := x.multiply(y)
	if !fits {
		// It may be long only for the zeros at its end.
		exponent += cancelTens(&x, &y) + cancelTens(&y, &x)
		product, fits = x.multiply(y)
	}
	if !fits {
		return Decimal{}, false
	}
	return normalize(a.negative != b.negative, product, exponent)
}

// cancelTens takes a 2 out of x and a 5 out of y as often as it can, and says how often.
func cancelTens(x, y *uint128) (count int64) {
	for {
		half, odd := x.divide(2)
		fifth, rest := y.divide(5)
		if odd != 0 || rest != 0 {
			return count
		}
		*x, *y = half, fifth
		count++
	}
}

// Rem returns the remainder of a / b, which has the sign of a. It reports false if b
// is 0, or if the remainder is too small for a Decimal.
func (a Decimal) Rem(b Decimal) (Decimal, bool) {
	switch {
	case b.Sign() == 0:
		return Decimal{}, false
	case a.Abs().Cmp(b.Abs()) < 0:
		return a, true
	}
	exponent := min(a.exponent, b.exponent)
	divisor, _ := b.coefficient.shift(int(b.exponent - exponent)) // it fits, being no more than a
	zeros := int(a.exponent - exponent)
	if dividend, fits := a.coefficient.shift(zeros); fits && divisor.hi == 0 {
		_, rest := dividend.divide(divisor.lo)
		return normalize(a.negative, uint128{lo: rest}, int64(exponent))
	}
	modulus := divisor.big()
	rest := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(zeros)), modulus)
	rest.Mul(rest, a.coefficient.big()).Mod(rest, modulus)
	return normalize(a.negative, fromBig(rest), int64(exponent))
}

// Floor returns the greatest whole number that is not above a.
func (a Decimal) Floor() Decimal {
	if a.exponent >= 0 {
		return a
	}
	whole := a.coefficient.drop(int(-a.exponent))
	if a.negative {
		whole, _ = whole.add(uint128{lo: 1})
	}
	floor, _ := normalize(a.negative, whole, 0) // it lost a digit, and gained one at most
	return floor
}

// Ceil returns the least whole number that is not below a.
func (a Decimal) Ceil() Decimal { return a.Neg().Floor().Neg() }

// Round keeps so many places after the point, or clears so many before it if places is
// negative. A half goes away from zero. It reports false if that leaves the range.
func (a Decimal) Round(places int) (Decimal, bool) {
	exponent := -max(min(places, math.MaxInt16), math.MinInt16)
	excess := exponent - int(a.exponent)
	if excess <= 0 {
		return a, true
	}
	kept, next := a.coefficient.drop(excess - 1).divide(10)
	if next >= 5 {
		kept, _ = kept.add(uint128{lo: 1})
	}
	return normalize(a.negative, kept, int64(exponent))
}
