package value

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/bits"
)

// The first byte of an encoding. These are stored on disk, and so are fixed.
// Neither 0x00 nor 0xFF is among them, so that NullOrder sorts last whether or
// not the others are inverted.
const (
	tagFalse        = 0x10
	tagTrue         = 0x11
	tagFarNegative  = 0x70 // a real below every int64
	tagZero         = 0x80 // integers lie from 9 below this to 8 above; see AppendInt
	tagFarPositive  = 0x90 // a real above every int64
	tagDecimal      = 0x98 // the identity of a decimal that equals no integer or real
	tagDate         = 0xA0
	tagString       = 0xB0
	tagStringDigest = 0xB1
	tagBinary       = 0xC0
	tagBinaryDigest = 0xC1
)

// longText is the length above which AppendIdentity uses a digest.
const longText = 128

// NullOrder sorts after all that AppendOrder and AppendInt write, inverted or
// not, and NullRealOrder after all that AppendReal does.
const (
	NullOrder     = "\xff"
	NullRealOrder = "\xff\xff\xff\xff\xff\xff\xff\xff"
)

// AppendOrder appends bytes that order as Compare does, and of which none is a
// prefix of another. Equal values give equal bytes. NULL gives none.
func AppendOrder(dst []byte, v Value) []byte {
	switch v.Kind {
	case Boolean:
		if v.Bool() {
			return append(dst, tagTrue)
		}
		return append(dst, tagFalse)
	case Integer, Real:
		dst = appendNumber(dst, v)
		if _, whole := v.Whole(); !whole {
			dst = append(dst, atReal)
		}
		return dst
	case Decimal:
		return appendDecimal(dst, v)
	case Date:
		return AppendInt(append(dst, tagDate), v.bits)
	case String:
		return appendText(append(dst, tagString), v.Bytes())
	case Binary:
		return appendText(append(dst, tagBinary), v.Bytes())
	}
	return dst
}

// AppendIdentity is like AppendOrder, for when only equality matters. It stays short
// by standing a SHA-256 digest in for a long text.
func AppendIdentity(dst []byte, v Value) []byte {
	switch v.Kind {
	case Integer, Real:
		return appendNumber(dst, v)
	case Decimal:
		if v = v.simplest(); v.Kind != Decimal {
			return appendNumber(dst, v)
		}
		return append(append(dst, tagDecimal), v.Bytes()...)
	}
	if len(v.Bytes()) <= longText {
		return AppendOrder(dst, v)
	}
	tag := byte(tagStringDigest)
	if v.Kind == Binary {
		tag = tagBinaryDigest
	}
	digest := sha256.Sum256(v.Bytes())
	return append(append(dst, tag), digest[:]...)
}

// AppendInt is a shorter AppendOrder for where every value is an integer: one
// byte for the sign and length, then only the bytes that matter.
func AppendInt(dst []byte, n int64) []byte {
	size := (bits.Len64(uint64(n^n>>63)) + 7) / 8
	if n < 0 {
		dst = append(dst, byte(tagZero-1-size))
	} else {
		dst = append(dst, byte(tagZero+size))
	}
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

// AppendReal is AppendOrder in eight bytes, for where every value is a real.
func AppendReal(dst []byte, f float64) []byte {
	ordered := math.Float64bits(f) | 1<<63 // which also makes one zero of the two
	if f < 0 {
		ordered = ^ordered
	}
	return binary.BigEndian.AppendUint64(dst, ordered)
}

// appendNumber puts integers and reals on one scale: the floor as an integer,
// then whether there is more.
func appendNumber(dst []byte, v Value) []byte {
	if n, ok := v.Whole(); ok {
		return append(AppendInt(dst, n), 0)
	}
	f := v.Float()
	return appendInexact(dst, int64(math.Floor(f)), fitsInt(f), f)
}

// atReal follows a real in an order. The decimals nearest to it lie on either side.
const atReal = 1

// appendDecimal puts a decimal on the scale of appendNumber: by the nearest real,
// then by the side of that on which it lies, then by its own key.
func appendDecimal(dst []byte, v Value) []byte {
	d := v.Decimal()
	if n, ok := d.Int64(); ok {
		return appendNumber(dst, OfInt(n))
	}
	floor, fits := d.Floor().Int64()
	f, side := nearest(d)
	dst = append(appendInexact(dst, floor, fits, f), byte(atReal+side))
	if side != 0 {
		dst = append(dst, v.Bytes()...)
	}
	return dst
}

// appendInexact appends a number that is no integer, and is nearest to f.
func appendInexact(dst []byte, floor int64, floorFits bool, f float64) []byte {
	switch {
	case floorFits:
		dst = append(AppendInt(dst, floor), 1)
	case f < 0:
		dst = append(dst, tagFarNegative)
	default:
		dst = append(dst, tagFarPositive)
	}
	return AppendReal(dst, f)
}

// appendText ends text with 00 00, and writes a zero byte within it as 00 01.
func appendText(dst, text []byte) []byte {
	for {
		before, after, found := bytes.Cut(text, []byte{0})
		dst = append(dst, before...)
		if !found {
			return append(dst, 0, 0)
		}
		dst, text = append(dst, 0, 1), after
	}
}

// Invert reverses, in place, the order of encodings.
func Invert(encoded []byte) {
	for i := range encoded {
		encoded[i] = ^encoded[i]
	}
}
