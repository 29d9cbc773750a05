package decimal

// MaxKeySize is the most that AppendKey appends.
const MaxKeySize = 3 + MaxDigits/2

// A key starts with one of these. For 0, that is all of it.
const (
	negativeKey = 1 + iota
	zeroKey
	positiveKey
)

// AppendKey appends bytes that sort as the numbers do. No key is the start of another.
//
// After the sign come the place of the first digit, in two bytes, and the digits in
// pairs. A pair's byte is twice its value, plus one if more follow. For a negative
// number these bytes are inverted.
func (a Decimal) AppendKey(dst []byte) []byte {
	dst = append(dst, byte(zeroKey+a.Sign()))
	if a.Sign() == 0 {
		return dst
	}
	var buf [MaxDigits]byte
	digits := a.coefficient.append(buf[:0])
	place := int(a.exponent) + len(digits) - minMagnitude
	if len(digits)%2 != 0 {
		digits = append(digits, '0')
	}
	mask := keyMask(a.negative)
	dst = append(dst, byte(place>>8)^mask, byte(place)^mask)
	for ; len(digits) > 0; digits = digits[2:] {
		b := 2 * (10*(digits[0]-'0') + digits[1] - '0')
		if len(digits) > 2 {
			b++
		}
		dst = append(dst, b^mask)
	}
	return dst
}

// FromKey reads what AppendKey wrote at the start of key.
func FromKey(key []byte) (d Decimal, size int) {
	if key[0] == zeroKey {
		return Decimal{}, 1
	}
	negative := key[0] == negativeKey
	mask := keyMask(negative)
	exponent := int64(key[1]^mask)<<8 + int64(key[2]^mask) + minMagnitude
	var coefficient uint128
	size = 3
	for more := true; more; size++ {
		b := key[size] ^ mask
		coefficient, _ = coefficient.shift(2)
		coefficient, _ = coefficient.add(uint128{lo: uint64(b / 2)})
		exponent -= 2
		more = b%2 != 0
	}
	d, _ = normalize(negative, coefficient, exponent)
	return d, size
}

func keyMask(negative bool) byte {
	if negative {
		return 0xFF
	}
	return 0
}
