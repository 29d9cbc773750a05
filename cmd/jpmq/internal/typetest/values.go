package typetest

import (
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/typesys"
)

var null = Value{JSON: "null"}

func text(s string) Value { return Value{strconv.Quote(s), s} }

// jsonText is text for any string, which Go might quote in a way that JSON does not.
func jsonText(s string) Value {
	quoted, _ := json.Marshal(s) // a string cannot fail
	return Value{string(quoted), s}
}

// scalars holds valid values of each kind, in those encodings that go-amqp can read too.
var scalars = [typesys.Reference][]Value{
	typesys.Integer: {
		{"0", uint8(0)}, {"-7", int16(-7)}, {"5.0", 5.0}, {"1e3", float32(1000)}, {"9007199254740993.0", uint64(9007199254740993)},
		{"9223372036854775807", int64(math.MaxInt64)}, {"-9223372036854775808", int64(math.MinInt64)},
	},
	typesys.Real: {
		{"14", int32(14)}, {"-9.8", -9.8}, {"0.5", float32(0.5)}, {"1E-7", 1e-7}, {"1.7976931348623157e308", math.MaxFloat64},
		{"18446744073709551615", uint64(math.MaxUint64)},
	},
	typesys.String:  {text(""), text("tea"), text("é\n\"\\😀"), text("2026-01-31"), text("17"), {`"\u0073ym"`, codec.Symbol("sym")}},
	typesys.Boolean: {{"true", true}, {"false", false}},
	typesys.Binary: {
		{`""`, []byte{}}, {`"AA=="`, []byte{0}}, {`"AA"`, []byte{0}}, {`"+/8="`, []byte{0xFB, 0xFF}}, {`"dGVh\r\ndA==\n"`, []byte("teat")},
	},
	typesys.Ident: {
		{"17", int64(17)}, {"17.0", 17.0}, text("17"), text("017"), text("KESTREL"), {"18446744073709551615", uint64(math.MaxUint64)},
		{`"AB000000-0000-0000-0000-000000000000"`, codec.UUID{0xAB}},
	},
	typesys.Date: {
		text("2026-01-31"), text("2024-02-29T09:30"), text("2000-02-29 09:30:00.250+01:00"), text("1969-12-31t23:59:59,9999z"),
		text("0000-01-01T00:00-0130"), text("9999-12-31T23:59:59-23"), {`"1970-01-01T00:00:01.5Z"`, time.UnixMilli(1500)},
	},
}

var decimals = []Value{
	text("409.94"), text("-0.10"), text("+.5E3"), text("7."), text("0.1234567890123456789012345678901234000"),
	{"0.1", 0.1}, {"0.5", float32(0.5)}, {"-12", int8(-12)}, {"18446744073709551615", uint64(math.MaxUint64)},
	{"1234567890123456789012345678901234", "1234567890123456789012345678901234"},
}

// rareDates have a zone or a leap second.
var rareDates = []Value{
	text("2026-01-31T09:30:00Z[UTC]"), text("2026-01-31T09:30+01:00[Europe/Paris]"), text("2016-12-31T23:59:60Z"), text("2017-01-01T00:59:60.5+01:00"),
}

// counts are dates in any unit.
var counts = []Value{{"0", uint8(0)}, {"1769851800", int64(1769851800)}, {"-1.0005", -1.0005}, {"1769851800.123", 1769851800.123}, {"1e3", float32(1000)}}

// anyValues mean the same in both forms without a declaration.
var anyValues = []Value{
	null, text("tea"), {"true", true}, {"-7", int16(-7)}, {"2.5", 2.5}, {"18446744073709551615", uint64(math.MaxUint64)},
	{"[]", []any{}}, {"{}", codec.Map{}},
	{`[1, null, {"a": [0.1]}]`, []any{int64(1), nil, codec.Map{{Key: "a", Value: []any{0.1}}}}},
}

// oddities are near misses, and values that fit nowhere.
var oddities = []Value{
	null, {"[]", []any{}}, {"{}", codec.Map{}}, {"[[]]", []any{[]any{}}}, {"[null]", []any{nil}},
	{"9223372036854775808", uint64(1 << 63)}, {"2.5", 2.5}, {"1.5e-400", codec.Char('c')},
	text("2026-02-29"), text("1900-02-29"), text("2026-04-31"), text("2026-01-31T24:00"), text("2026-01-31Z"), text("03/04/2026"),
	text("A"), text("AA="), text("AA==AA=="), text("-_8="),
}
