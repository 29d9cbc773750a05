package typesys

import (
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/typesys/source"
)

func (d *Doc) nativeScalar(f *Field, v codec.Value) (Value, *rejection) {
	var value Value
	kind, ok := f.Kind, false
	switch v.Kind() {
	case codec.KindString, codec.KindSymbol:
		if utf8.Valid(v.Bytes()) {
			value, ok = d.fromText(f, v.Bytes(), true)
		}
	case codec.KindUbyte, codec.KindUshort, codec.KindUint, codec.KindUlong,
		codec.KindByte, codec.KindShort, codec.KindInt, codec.KindLong:
		value, ok = d.fromInteger(kind, v)
	case codec.KindFloat, codec.KindDouble:
		value, ok = fromFloat(kind, v.Float())
	case codec.KindDecimal32, codec.KindDecimal64, codec.KindDecimal128:
		value, ok = fromIEEE(kind, v.Bytes())
	case codec.KindBool:
		value, ok = boolValue(v.Bool()), kind == Boolean && (len(v.Bytes()) == 0 || v.Bytes()[0] <= 1)
	case codec.KindTimestamp:
		value, ok = intValue(v.Timestamp()), kind == Date
	case codec.KindBinary:
		value, ok = d.text(v.Bytes(), true), kind == Binary
	case codec.KindChar:
		start := len(d.copied)
		d.copied = utf8.AppendRune(d.copied, v.Char())
		value, ok = d.copiedFrom(start), utf8.ValidRune(v.Char()) && (kind == String || f.Allows(string(d.copied[start:])))
	case codec.KindUUID:
		start := len(d.copied)
		d.copied = appendUUID(d.copied, v.Bytes())
		value, ok = d.copiedFrom(start), kind == Ident
	}
	if !ok && f.takesDecimal() {
		if n, finite := decimal.FromAMQP(v); finite {
			value, ok = d.fromDecimal(f, n)
		}
	}
	if ok {
		return value, nil
	}
	if err := v.Check(); err != nil {
		return Value{}, malformed(err)
	}
	text := ""
	if v.Kind().IsText() {
		text = string(v.Bytes())
	}
	return Value{}, wrongScalar(f, describeNative(v), text, isNumber(v))
}

// fromIEEE reads an AMQP decimal by way of its text, which makes it exactly
// the JSON number with the same digits.
func fromIEEE(kind Kind, b []byte) (Value, bool) {
	var buf [48]byte
	text := decimal.AppendIEEE(buf[:0], b)
	n, size := scanNumber(text)
	if size == 0 {
		return Value{}, false
	}
	return n.value(kind, text)
}

func (d *Doc) fromInteger(kind Kind, v codec.Value) (Value, bool) {
	if n, fits := v.Int(); fits {
		if kind == Real {
			return floatValue(float64(n)), true
		}
		return intValue(n), kind == Integer || kind == Ident
	}
	huge, _ := v.Uint()
	if kind == Real {
		return floatValue(float64(huge)), true
	}
	// An IDENT beyond int64 is its digits, as it is when it comes as text.
	start := len(d.copied)
	d.copied = strconv.AppendUint(d.copied, huge, 10)
	return d.copiedFrom(start), kind == Ident
}

func fromFloat(kind Kind, f float64) (Value, bool) {
	switch {
	case f == 0: // -0 too, so that equal numbers have equal bits
		return intValue(0), kind == Real || kind == Integer || kind == Ident
	case kind == Real:
		return floatValue(f), math.Abs(f) <= math.MaxFloat64
	}
	whole := f == math.Trunc(f) && f >= -(1<<63) && f < 1<<63
	return intValue(int64(f)), whole && (kind == Integer || kind == Ident)
}

// describeNative says what came, for a rejection.
func describeNative(v codec.Value) string {
	var shown any
	switch k := v.Kind(); {
	case k == codec.KindNull:
		return "null"
	case k == codec.KindArray:
		return "an array"
	case k >= codec.KindList:
		return "a " + k.String()
	case k.IsText(), k == codec.KindBinary:
		shown = source.Quote(string(v.Bytes()))
	case k.IsInteger():
		var fits bool
		if shown, fits = v.Int(); !fits {
			shown, _ = v.Uint()
		}
	case k == codec.KindBool:
		shown = v.Bool()
	case k == codec.KindFloat:
		shown = float32(v.Float())
	case k == codec.KindDouble:
		shown = v.Float()
	case k == codec.KindTimestamp:
		shown = time.UnixMilli(v.Timestamp()).UTC().Format(time.RFC3339Nano)
	case k == codec.KindChar:
		shown = fmt.Sprintf("%#U", v.Char())
	case k == codec.KindUUID:
		shown = string(appendUUID(nil, v.Bytes()))
	default:
		shown = string(decimal.AppendIEEE(nil, v.Bytes()))
	}
	return fmt.Sprintf("%s %v", v.Kind(), shown)
}
