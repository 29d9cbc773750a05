package decimal

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/jpmq/jpmq/amqp/codec"
)

// FromUint returns n as a Decimal.
func FromUint(n uint64) Decimal {
	d, _ := normalize(false, uint128{lo: n}, 0)
	return d
}

// FromInt returns n as a Decimal.
func FromInt(n int64) Decimal {
	if n < 0 {
		return FromUint(-uint64(n)).Neg()
	}
	return FromUint(uint64(n))
}

// FromFloat returns the shortest decimal that reads back as f, which is a float of 32
// or 64 bits. It reports false if f is not finite.
func FromFloat(f float64, bitSize int) (Decimal, bool) {
	var buf [maxTextSize]byte
	d, err := Parse(strconv.AppendFloat(buf[:0], f, 'e', -1, bitSize))
	return d, err == nil
}

// FromIEEE reads the bytes of an AMQP decimal. It reports false if that is not finite.
func FromIEEE(encoded []byte) (Decimal, bool) {
	var buf [maxTextSize]byte
	d, err := Parse(AppendIEEE(buf[:0], encoded))
	return d, err == nil
}

// FromAMQP reads any finite AMQP number.
func FromAMQP(v codec.Value) (Decimal, bool) {
	switch v.Kind() {
	case codec.KindFloat:
		return FromFloat(v.Float(), 32)
	case codec.KindDouble:
		return FromFloat(v.Float(), 64)
	case codec.KindDecimal32, codec.KindDecimal64, codec.KindDecimal128:
		return FromIEEE(v.Bytes())
	}
	if n, ok := v.Int(); ok {
		return FromInt(n), true
	}
	n, ok := v.Uint()
	return FromUint(n), ok
}

// Int64 returns a, or false if it is not whole or does not fit.
func (a Decimal) Int64() (int64, bool) {
	if a.exponent < 0 {
		return 0, false
	}
	n, fits := a.coefficient.shift(int(a.exponent))
	switch {
	case !fits || n.hi != 0:
		return 0, false
	case a.negative:
		return int64(-n.lo), n.lo <= 1<<63
	}
	return int64(n.lo), n.lo <= math.MaxInt64
}

// Float64 returns the nearest double, which is infinite if a is beyond them all.
func (a Decimal) Float64() float64 {
	// Both operands are exact here, so one operation rounds correctly.
	if a.coefficient.hi == 0 && a.coefficient.lo < 1<<53 && -22 <= a.exponent && a.exponent <= 22 {
		f := float64(a.Sign()) * float64(a.coefficient.lo)
		if a.exponent < 0 {
			return f / math.Pow10(int(-a.exponent))
		}
		return f * math.Pow10(int(a.exponent))
	}
	var buf [maxTextSize]byte
	f, _ := strconv.ParseFloat(string(a.Append(buf[:0])), 64) // overflow gives ±Inf
	return f
}

// AppendIEEE appends the text of an IEEE 754 decimal of 4, 8 or 16 bytes in the binary
// integer encoding, which is a sign, a biased exponent and a coefficient. The text is
// NaN, Inf, -Inf, or a JSON number with exactly the encoded digits.
func AppendIEEE(dst, b []byte) []byte {
	var hi, lo uint64
	var hiBits, exponentBits, bias, precision int
	switch len(b) {
	case 4:
		hi, hiBits, exponentBits, bias, precision = uint64(binary.BigEndian.Uint32(b)), 32, 8, 101, 7
	case 8:
		hi, hiBits, exponentBits, bias, precision = binary.BigEndian.Uint64(b), 64, 10, 398, 16
	default:
		hi, hiBits, exponentBits, bias, precision = binary.BigEndian.Uint64(b), 64, 14, 6176, 34
		lo = binary.BigEndian.Uint64(b[8:])
	}
	if b[0]&0x7C == 0x7C {
		return append(dst, "NaN"...)
	}
	if b[0]&0x80 != 0 {
		dst = append(dst, '-')
	}
	if b[0]&0x78 == 0x78 {
		return append(dst, "Inf"...)
	}

	shift, implied := hiBits-1-exponentBits, uint64(0)
	if b[0]&0x60 == 0x60 { // these two bits stand for a coefficient that starts with 100
		shift -= 2
		implied = 4 << shift
	}
	exponent := int64(hi>>shift&(1<<exponentBits-1)) - int64(bias)
	coefficient := uint128{hi&(1<<shift-1) | implied, lo}
	if len(b) < 16 {
		coefficient = uint128{lo: coefficient.hi}
	}
	if coefficient.digits() > precision {
		return append(dst, '0') // as the standard reads a coefficient out of range
	}
	return strconv.AppendInt(append(coefficient.append(dst), 'e'), exponent, 10)
}
