package value

import (
	"unsafe"

	"github.com/jpmq/jpmq/internal/decimal"
)

// OfDecimal returns the Decimal that has this key, which it shares. A Value has no
// room for the number itself, and keys compare as their numbers do.
func OfDecimal(key []byte) Value { return Value{Decimal, int64(len(key)), unsafe.SliceData(key)} }

// Decimal returns a number, a Real by its shortest digits. It is 0 for other kinds.
func (v Value) Decimal() (d decimal.Decimal) {
	switch v.Kind {
	case Integer:
		d = decimal.FromInt(v.bits)
	case Real:
		d, _ = decimal.FromFloat(v.Float(), 64) // it is finite
	case Decimal:
		d, _ = decimal.FromKey(v.Bytes())
	}
	return d
}

// rank returns the place of a number among decimals. A Real that equals an Integer
// takes that one's place, whatever its shortest digits, so that equality is transitive.
func (v Value) rank() decimal.Decimal {
	if n, ok := v.Whole(); ok {
		return decimal.FromInt(n)
	}
	return v.Decimal()
}

// nearest returns the real nearest to d, and -1, 0 or 1 as d is below, equal to or
// above it. What is beyond every real is infinite, and never equal.
func nearest(d decimal.Decimal) (f float64, side int) {
	f = d.Float64()
	if !Finite(f) {
		return f, 1
	}
	return f, d.Cmp(OfReal(f).rank())
}

// simplest returns the Integer or Real that a Decimal equals, or else the Decimal.
func (v Value) simplest() Value {
	d := v.Decimal()
	if n, ok := d.Int64(); ok {
		return OfInt(n)
	}
	if f, side := nearest(d); side == 0 {
		return OfReal(f)
	}
	return v
}
