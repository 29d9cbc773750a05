package render

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/internal/decimal"
)

// AppendValue converts a value that has passed its Check, which also bounds its depth.
func AppendValue(dst []byte, v codec.Value) []byte {
	switch v.Kind() {
	case codec.KindNull:
		return append(dst, "null"...)
	case codec.KindBool:
		return strconv.AppendBool(dst, v.Bool())
	case codec.KindFloat, codec.KindDouble:
		return appendFloat(dst, v.Float())
	case codec.KindDecimal32, codec.KindDecimal64, codec.KindDecimal128:
		return appendDecimal(dst, v.Bytes())
	case codec.KindChar:
		return appendString(dst, utf8.AppendRune(nil, v.Char()))
	case codec.KindTimestamp:
		return append(time.UnixMilli(v.Timestamp()).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	case codec.KindUUID:
		return strconv.AppendQuote(dst, codec.UUID(v.Bytes()).String())
	case codec.KindBinary:
		return appendBase64(dst, v.Bytes())
	case codec.KindString, codec.KindSymbol:
		return appendString(dst, v.Bytes())
	case codec.KindList, codec.KindArray:
		return closeWith(appendItems(append(dst, '['), v), ']')
	case codec.KindMap:
		return appendMap(dst, v)
	case codec.KindDescribed:
		descriptor, value := v.Described()
		dst = AppendValue(append(dst, `{"descriptor":`...), descriptor)
		return append(AppendValue(append(dst, `,"value":`...), value), '}')
	}
	if n, signed := v.Int(); signed {
		return strconv.AppendInt(dst, n, 10)
	}
	n, _ := v.Uint()
	return strconv.AppendUint(dst, n, 10)
}

// appendSequence joins the lists of all the sections into one array.
func appendSequence(dst []byte, body message.Body) []byte {
	dst = append(dst, '[')
	for section := range body.Sections() {
		dst = appendItems(dst, section)
	}
	return closeWith(dst, ']')
}

// appendItems puts a comma after every item. closeWith takes the last one back.
func appendItems(dst []byte, list codec.Value) []byte {
	items := list.Items()
	for item, ok := items.Next(); ok; item, ok = items.Next() {
		dst = append(AppendValue(dst, item), ',')
	}
	return dst
}

func closeWith(dst []byte, bracket byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, bracket)
}

func appendMap(dst []byte, m codec.Value) []byte {
	dst = append(dst, '{')
	items := m.Items()
	for key, ok := items.Next(); ok; key, ok = items.Next() {
		value, _ := items.Next()
		dst = append(AppendValue(append(appendKey(dst, key), ':'), value), ',')
	}
	return closeWith(dst, '}')
}

// appendKey makes a string of any key. A compound one is given in its AMQP encoding,
// since quoting keys within keys would double in length at every level.
func appendKey(dst []byte, key codec.Value) []byte {
	switch key.Kind() {
	case codec.KindList, codec.KindArray, codec.KindMap, codec.KindDescribed:
		return appendBase64(dst, codec.AppendValue(nil, key))
	}
	start := len(dst)
	if dst = AppendValue(dst, key); dst[start] != '"' {
		dst = strconv.AppendQuote(dst[:start], string(dst[start:]))
	}
	return dst
}

// appendFloat writes a whole number with all its digits, so that it stays the same
// INTEGER. What JSON has no number for becomes a string.
func appendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case f == math.Trunc(f) && size < 1e21:
		return strconv.AppendFloat(dst, f, 'f', 0, 64)
	case size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// appendDecimal writes the exact digits of a decimal.
func appendDecimal(dst, encoded []byte) []byte {
	start := len(dst)
	dst = decimal.AppendIEEE(dst, encoded)
	switch string(dst[start:]) {
	case "NaN":
		return appendFloat(dst[:start], math.NaN())
	case "Inf":
		return appendFloat(dst[:start], math.Inf(1))
	case "-Inf":
		return appendFloat(dst[:start], math.Inf(-1))
	}
	return append(dst[:start], withPoint(string(dst[start:]))...)
}

// withPoint turns 980e-2 into 9.80, as a price is written. A number that would need
// zeros after its digits, or many before them, keeps its exponent.
func withPoint(number string) string {
	const mostLeadingZeros = 6
	unsigned, negative := strings.CutPrefix(number, "-")
	digits, written, _ := strings.Cut(unsigned, "e")
	exponent, _ := strconv.Atoi(written) // 0 if there is none
	var plain string
	switch point := len(digits) + exponent; {
	case exponent > 0 || point < -mostLeadingZeros:
		return number
	case exponent == 0:
		plain = digits
	case point > 0:
		plain = digits[:point] + "." + digits[point:]
	default:
		plain = "0." + strings.Repeat("0", -point) + digits
	}
	if negative {
		return "-" + plain
	}
	return plain
}
