package decimal

import (
	"cmp"
	"encoding/binary"
	"math/big"
	"math/bits"
	"strconv"
)

// A uint128 is an unsigned integer. Its methods report an overflow as false.
type uint128 struct{ hi, lo uint64 }

// powers holds every power of ten that fits.
var powers = func() (p [39]uint128) {
	p[0].lo = 1
	for i := 1; i < len(p); i++ {
		p[i], _ = p[i-1].multiply(uint128{lo: 10})
	}
	return p
}()

// wordDigits is how many digits always fit 64 bits.
const wordDigits = 19

func (x uint128) isZero() bool { return x == uint128{} }

func (x uint128) cmp(y uint128) int {
	if x.hi != y.hi {
		return cmp.Compare(x.hi, y.hi)
	}
	return cmp.Compare(x.lo, y.lo)
}

func (x uint128) add(y uint128) (uint128, bool) {
	lo, carry := bits.Add64(x.lo, y.lo, 0)
	hi, carry := bits.Add64(x.hi, y.hi, carry)
	return uint128{hi, lo}, carry == 0
}

// subtract needs y to be no more than x.
func (x uint128) subtract(y uint128) uint128 {
	lo, borrow := bits.Sub64(x.lo, y.lo, 0)
	return uint128{x.hi - y.hi - borrow, lo}
}

func (x uint128) multiply(y uint128) (uint128, bool) {
	if y.hi != 0 {
		x, y = y, x
	}
	hi, lo := bits.Mul64(x.lo, y.lo)
	over, cross := bits.Mul64(x.hi, y.lo)
	hi, carry := bits.Add64(hi, cross, 0)
	return uint128{hi, lo}, y.hi|over|carry == 0
}

func (x uint128) divide(divisor uint64) (quotient uint128, rest uint64) {
	if x.hi == 0 {
		return uint128{lo: x.lo / divisor}, x.lo % divisor
	}
	lo, rest := bits.Div64(x.hi%divisor, x.lo, divisor)
	return uint128{x.hi / divisor, lo}, rest
}

// shift appends zeros to the digits of x.
func (x uint128) shift(zeros int) (uint128, bool) {
	if zeros >= len(powers) {
		return x, x.isZero()
	}
	return x.multiply(powers[zeros])
}

// drop removes the last digits of x.
func (x uint128) drop(digits int) uint128 {
	for ; digits > 0 && !x.isZero(); digits -= wordDigits {
		x, _ = x.divide(powers[min(digits, wordDigits)].lo)
	}
	return x
}

// digits counts the digits of x, of which 0 has none.
func (x uint128) digits() int {
	width := bits.Len64(x.lo)
	if x.hi != 0 {
		width = 64 + bits.Len64(x.hi)
	}
	n := width * 1233 >> 12 // 1233/4096 is just under log₁₀ 2, so this is right or one short
	if x.cmp(powers[n]) >= 0 {
		n++
	}
	return n
}

// append appends the digits of a number below 2¹²⁷.
func (x uint128) append(dst []byte) []byte {
	if x.hi == 0 {
		return strconv.AppendUint(dst, x.lo, 10)
	}
	high, low := x.divide(powers[wordDigits].lo)
	dst = strconv.AppendUint(dst, high.lo, 10)
	for unit := powers[wordDigits-1].lo; unit > 0; unit /= 10 {
		dst = append(dst, byte('0'+low/unit%10))
	}
	return dst
}

func (x uint128) big() *big.Int {
	return new(big.Int).SetBytes(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, x.hi), x.lo))
}

func fromBig(n *big.Int) uint128 {
	b := n.FillBytes(make([]byte, 16))
	return uint128{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])}
}
