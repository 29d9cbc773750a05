// Package value holds scalars whose kind is known only at run time, the one
// total order over them, and byte encodings that keep that order.
package value

import (
	"bytes"
	"cmp"
	"math"
	"unsafe"
)

// Kind is what a Value holds. Values of different kinds order as their kinds
// do, except that numbers mix.
type Kind uint8

// The kinds of value. An IDENT is an Integer or a String.
const (
	Null Kind = iota
	Boolean
	Integer
	Real
	Decimal
	Date
	String
	Binary
)

// Value is a scalar. The zero Value is NULL.
//
// It holds a text as a pointer and a length, as slog.Value does: with a whole
// slice it would be too large for the compiler to keep in registers.
type Value struct {
	Kind Kind
	bits int64 // a number, or the length of a text
	text *byte
}

// OfBool returns a Boolean.
func OfBool(b bool) Value {
	if b {
		return Value{Kind: Boolean, bits: 1}
	}
	return Value{Kind: Boolean}
}

// OfInt returns an Integer.
func OfInt(n int64) Value { return Value{Kind: Integer, bits: n} }

// OfReal returns a Real, or NULL if f is not finite.
func OfReal(f float64) Value {
	if !Finite(f) {
		return Value{}
	}
	return Value{Kind: Real, bits: int64(math.Float64bits(f))}
}

// OfDate returns the Date at ms milliseconds since 1970.
func OfDate(ms int64) Value { return Value{Kind: Date, bits: ms} }

// OfString returns a String that shares b.
func OfString(b []byte) Value { return Value{String, int64(len(b)), unsafe.SliceData(b)} }

// OfBinary returns a Binary that shares b.
func OfBinary(b []byte) Value { return Value{Binary, int64(len(b)), unsafe.SliceData(b)} }

// Bool returns a Boolean.
func (v Value) Bool() bool { return v.bits != 0 }

// Int returns an Integer, or a Date in milliseconds.
func (v Value) Int() int64 { return v.bits }

// Float returns a Real, or the real nearest to an Integer.
func (v Value) Float() float64 {
	if v.Kind == Integer {
		return float64(v.bits)
	}
	return math.Float64frombits(uint64(v.bits))
}

// Bytes returns a String, a Binary or the key of a Decimal, and nil for other kinds.
func (v Value) Bytes() []byte {
	if v.text == nil {
		return nil
	}
	return unsafe.Slice(v.text, v.bits)
}

// IsNumber reports whether v is an Integer, a Real or a Decimal.
func (v Value) IsNumber() bool { return Integer <= v.Kind && v.Kind <= Decimal }

// Whole returns the integer that an Integer or a Real equals, if there is one.
func (v Value) Whole() (int64, bool) {
	if v.Kind != Real {
		return v.bits, v.Kind == Integer
	}
	f := v.Float()
	return int64(f), fitsInt(f) && f == math.Trunc(f)
}

// Finite reports whether f is neither infinite nor NaN.
func Finite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func fitsInt(f float64) bool { return f >= -0x1p63 && f < 0x1p63 }

// Alike reports whether a and b are both numbers, or both of one other kind.
func Alike(a, b Value) bool { return a.Kind == b.Kind || a.IsNumber() && b.IsNumber() }

// Compare returns -1, 0 or 1 as a is below, equal to or above b. It is exact
// for an integer against a real or a decimal, takes a real against a decimal
// by its shortest digits, and orders text by code point.
func Compare(a, b Value) int {
	switch {
	case !Alike(a, b):
		return cmp.Compare(a.Kind, b.Kind)
	case a.Kind != b.Kind && max(a.Kind, b.Kind) == Decimal:
		return a.rank().Cmp(b.rank())
	case a.Kind == Integer && b.Kind == Real:
		return compareMixed(a.bits, b.Float())
	case a.Kind == Real && b.Kind == Integer:
		return -compareMixed(b.bits, a.Float())
	case a.Kind == Real:
		return cmp.Compare(a.Float(), b.Float())
	case a.Kind >= String, a.Kind == Decimal:
		return bytes.Compare(a.Bytes(), b.Bytes())
	}
	return cmp.Compare(a.bits, b.bits)
}

// compareMixed avoids turning n into a real, which would round it beyond 2^53.
func compareMixed(n int64, f float64) int {
	if !fitsInt(f) {
		return cmp.Compare(0, f)
	}
	whole := math.Trunc(f)
	return cmp.Or(cmp.Compare(n, int64(whole)), cmp.Compare(whole, f))
}
