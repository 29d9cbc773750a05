package typesys

import (
	"strconv"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/internal/decimal"
)

// What lies in an ANY is read as if it had been declared as one of these.
var (
	anyItem = &Field{Kind: Any}
	anyList = &Field{Kind: Any, List: true, Item: anyItem}
	anyMap  = &Field{Kind: Any, Map: true, Item: anyItem}

	anyScalars = map[codec.Kind]*Field{
		codec.KindBool: {Kind: Boolean}, codec.KindTimestamp: {Kind: Date}, codec.KindUUID: {Kind: Ident}, codec.KindBinary: {Kind: Binary},
		codec.KindString: {Kind: String}, codec.KindSymbol: {Kind: String}, codec.KindChar: {Kind: String},
	}
)

var opaqueValue = Value{form: opaque, kind: Any}

func (v Value) as(kind Kind) Value {
	v.kind = kind
	return v
}

// anyValue reads an ANY that is not null.
func (r *jsonReader) anyValue(depth int) (Value, *rejection) {
	switch first := r.peek(); {
	case first == '{':
		value, rej := r.mapOf(anyMap, depth)
		return value.as(Any), rej
	case first == '[':
		value, rej := r.list(anyList, depth)
		return value.as(Any), rej
	case first == '"':
		text, inMessage, rej := r.anyString()
		return r.doc.text(text, inMessage).as(String), rej
	case r.literal("true"), r.literal("false"):
		return boolValue(first == 't').as(Boolean), nil
	}
	value, size := r.doc.anyNumber(r.text[r.at:])
	if size == 0 {
		return Value{}, r.unexpected("a value")
	}
	r.at += size
	return value, nil
}

// anyNumber reads the JSON number that text starts with. The size is 0 if there is none.
func (d *Doc) anyNumber(text []byte) (v Value, size int) {
	n, size := scanNumber(text)
	if size == 0 {
		return opaqueValue, 0
	}
	if whole, ok := n.whole(); ok {
		return intValue(whole).as(Integer), size
	}
	nearest := n.float(text[:size])
	// A double keeps any 15 digits, except close to the ends of its range.
	if n.digits >= 1e15 || n.exponent < -280 || n.exponent > 280 {
		exact, err := decimal.Parse(text[:size])
		if shortest, _ := decimal.FromFloat(nearest, 64); err == nil && exact != shortest {
			return d.decimalValue(exact).as(Decimal), size
		}
	}
	return anyReal(nearest), size
}

func anyReal(f float64) Value {
	if value, finite := fromFloat(Real, f); finite {
		return value.as(Real)
	}
	return opaqueValue
}

// nativeAny reads an ANY that is not null.
func (d *Doc) nativeAny(v codec.Value, depth int) (Value, *rejection) {
	var buf [48]byte
	switch k := v.Kind(); {
	case k == codec.KindMap:
		value, rej := d.nativeMap(anyMap, v, depth)
		return value.as(Any), rej
	case isSequence(v):
		value, rej := d.nativeList(anyList, v, depth)
		return value.as(Any), rej
	case k == codec.KindDescribed:
		return opaqueValue, d.skipNative(v, depth)
	case k == codec.KindFloat, k == codec.KindDouble:
		if value, whole := fromFloat(Integer, v.Float()); whole {
			return value.as(Integer), nil
		}
		return anyReal(v.Float()), nil
	case k.IsInteger():
		if n, fits := v.Int(); fits {
			return intValue(n).as(Integer), nil
		}
		huge, _ := v.Uint()
		value, _ := d.anyNumber(strconv.AppendUint(buf[:0], huge, 10))
		return value, nil
	case isNumber(v):
		value, _ := d.anyNumber(decimal.AppendIEEE(buf[:0], v.Bytes()))
		return value, nil
	}
	f := anyScalars[v.Kind()]
	value, rej := d.nativeScalar(f, v)
	return value.as(f.Kind), rej
}
