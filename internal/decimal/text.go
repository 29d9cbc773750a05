package decimal

import (
	"errors"
	"strconv"
)

// The errors of Parse.
var (
	ErrSyntax = errors.New("a DECIMAL is written like 409.94, -5 or 1.5e3")
	ErrDigits = errors.New("a DECIMAL has at most 34 significant digits, and is never rounded")
	ErrRange  = errors.New("a DECIMAL other than 0 lies from 1e-6176 to below 1e6145 in size")
)

// maxTextSize is the longest text that Append writes, rounded up.
const maxTextSize = 48

// Parse reads digits with an optional sign, point and exponent. Zeros at either end
// of the digits do not count against MaxDigits.
func Parse[T string | []byte](text T) (Decimal, error) {
	negative, text := cutSign(text)
	var coefficient uint128
	var exponent int64
	digits, zeros := 0, 0 // in the coefficient, and since its last digit
	sawDigit, sawPoint := false, false
	for ; len(text) > 0 && text[0]|0x20 != 'e'; text = text[1:] {
		digit := text[0] - '0'
		switch {
		case text[0] == '.' && !sawPoint:
			sawPoint = true
			continue
		case digit > 9:
			return Decimal{}, ErrSyntax
		case digit != 0:
			digits += zeros + 1
			coefficient, _ = coefficient.shift(zeros + 1) // an overflow shows in digits
			coefficient, _ = coefficient.add(uint128{lo: uint64(digit)})
			zeros = 0
		case digits > 0:
			zeros++
		}
		sawDigit = true
		if sawPoint {
			exponent--
		}
	}
	written, ok := parseExponent(text)
	switch {
	case !ok || !sawDigit:
		return Decimal{}, ErrSyntax
	case digits > MaxDigits:
		return Decimal{}, ErrDigits
	}
	d, ok := normalize(negative, coefficient, exponent+int64(zeros)+written)
	if !ok {
		return Decimal{}, ErrRange
	}
	return d, nil
}

func cutSign[T string | []byte](text T) (negative bool, rest T) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

// parseExponent reads nothing, or an e and a whole number.
func parseExponent[T string | []byte](text T) (exponent int64, ok bool) {
	const beyondAnyText = 1 << 40
	if len(text) == 0 {
		return 0, true
	}
	negative, text := cutSign(text[1:])
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		exponent = min(exponent*10+int64(digit), beyondAnyText)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, len(text) > 0
}

// Append appends the number as JSON writes one, with an exponent only if it is very
// large or very small.
func (a Decimal) Append(dst []byte) []byte {
	const zeros = "0000000000000000000000000000000000"
	var buf [MaxDigits]byte
	digits := a.coefficient.append(buf[:0])
	if a.negative {
		dst = append(dst, '-')
	}
	switch point := len(digits) + int(a.exponent); {
	case point > MaxDigits || point < -8:
		dst = append(dst, digits[0])
		if len(digits) > 1 {
			dst = append(append(dst, '.'), digits[1:]...)
		}
		return strconv.AppendInt(append(dst, 'e'), int64(point-1), 10)
	case a.exponent >= 0:
		return append(append(dst, digits...), zeros[:a.exponent]...)
	case point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	default:
		return append(append(append(dst, "0."...), zeros[:-point]...), digits...)
	}
}

// String returns what Append appends.
func (a Decimal) String() string { return string(a.Append(make([]byte, 0, maxTextSize))) }
