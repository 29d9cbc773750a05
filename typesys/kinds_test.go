package typesys_test

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/typesys"
)

func TestKindsInJSON(t *testing.T) {
	const digits34 = "1234567890123456789012345678901234"
	for declaration, cases := range map[string]map[string]string{
		"DECIMAL": {
			`"409.94"`: "409.94", `1200.00`: "1200", `-1E-2`: "-0.01", `0`: "0", "0." + digits34: "0." + digits34, `"\u0031"`: "1",
			digits34 + "5": "!at most 34 significant digits", `"9,80"`: `!x: expected DECIMAL, got string "9,80"; a DECIMAL is written like`,
			`1e7000`: "!lies from", `""`: "!expected DECIMAL", `true`: "!expected DECIMAL", `null`: "!got null",
		},
		"ENUM ('new', 'it''s', '')": {
			`"new"`: `"new"`, `"it's"`: `"it's"`, `""`: `""`, `1`: "!got number 1",
			`"New"`: `!x: expected ENUM ('new', 'it''s', ''), got string "New"; did you mean "new"?`,
		},
		"DATE": {
			`1769851800`: "!declare its unit, as in DATE IN SECONDS", `"2026-01-31T09:30:00Z[UTC]"`: "1769851800000",
			`"2026-01-31T09:30:00[Europe/Paris]"`: "!a zone name alone", `"2026-01-31 09:30 CET"`: "!a zone name alone",
		},
		"DATE IN SECONDS": {
			`1769851800`: "1769851800000", `1.0019`: "1001", `-0.0001`: "-1", `"1970-01-02"`: "86400000", `253402300799.9999`: "253402300799999",
			`1769851800000`: "!is it in another unit?", `-62167219201`: "!years 0000 to 9999", `1e400`: "!years", `"5"`: "!ISO 8601",
		},
		"DATE IN MILLISECONDS": {`1500.9`: "1500"},
		"DATE IN MICROSECONDS": {`1769851800000999`: "1769851800000", `-1`: "-1"},
		"MAP OF INTEGER": {
			`{}`: "{}", `{"b":1,"":2,"\u0061":3}`: `{"":2 "a":3 "b":1}`, `{"a":1,"b":2,"\u0061":1}`: "!x['a']: the key is given twice",
			`{"a":null}`: "!x['a']: expected INTEGER, got null", `[]`: "!expected MAP OF INTEGER, got an array", `{"a":1,}`: "!invalid JSON",
		},
		"LIST OF LIST OF OPTIONAL REAL":     {`[[1,null],[]]`: "[[1 null] []]", `[[1],[2,"a"]]`: "!x[1][1]: expected REAL", `[null]`: "!x[0]: expected LIST OF OPTIONAL REAL"},
		"LIST OF REFERENCE TO leaf":         {`[{"n":1},{}]`: "[[{n=1}] [{}]]", `[]`: "[]", `{}`: "!got an object", `[null]`: "!x[0]", `[[{},{}]]`: "!got 2 nodes"},
		"MAP OF OPTIONAL REFERENCE TO leaf": {`{"a":null,"b":{"n":1}}`: `{"a":null "b":[{n=1}]}`, `{"a":{"m":1}}`: `!x['a']: unknown field "m"`},
		"MAP OF ANY":                        {`{"a":null,"b":{"c":1,"c":2}}`: `{"a":null "b":{"c":INTEGER 2}}`, `{"a":1,"a":1}`: "!given twice"},
		"ANY": {
			`[5.0,9.99,"a",true,null,{"k":[]}]`: `[INTEGER 5 REAL 9.99 STRING "a" BOOLEAN true null {"k":[]}]`,
			`0.30000000000000004`:               "REAL 0.30000000000000004", `0.10000000000000001`: "DECIMAL 0.10000000000000001",
			`1e999`: "DECIMAL 1e999", `1e-999`: "DECIMAL 1e-999", `1e9999`: "opaque", digits34 + "5": "REAL 1.234567890123457e+34",
			`"\ud83d!"`: "STRING \"\uFFFD!\"", `[1,]`: "!invalid JSON", `{"a" 1}`: "!invalid JSON", `nul`: "!invalid JSON", "\"\xFF\"": "!not valid UTF-8",
		},
	} {
		typ := typeOf(t, "x: "+declaration)
		for value, want := range cases {
			got, err := read(typ, jsonBody(t, `{"x":`+value+"}"))
			check(t, declaration+" "+value, strings.TrimSuffix(strings.TrimPrefix(got, "{x="), "}"), err, want)
		}
	}
	for body, want := range map[string]string{`{"x":null}`: "{}", `{}`: "!x: expected ANY, but the field is missing"} {
		got, err := read(typeOf(t, "x: ANY"), jsonBody(t, body))
		check(t, body, got, err, want)
	}
}

func TestKindsInAMQP(t *testing.T) {
	described := codec.Described{Descriptor: uint64(1), Value: []any{"a"}}
	for _, c := range []struct {
		declaration string
		value       any
		want        string
	}{
		{"LIST OF DECIMAL", []any{0.1, float32(0.1), uint64(math.MaxUint64), int8(-3), "2.50", raw("84 31800000000003d4")}, "[0.1 0.1 18446744073709551615 -3 2.5 9.8]"},
		{"DECIMAL", math.NaN(), "!expected DECIMAL, got double NaN"},
		{"DECIMAL", time.UnixMilli(0), "!expected DECIMAL, got timestamp"},
		{"LIST OF ENUM ('a', 'bc')", []any{codec.Char('a'), codec.Symbol("bc")}, `["a" "bc"]`},
		{"ENUM ('a')", codec.Char('b'), "!expected ENUM ('a')"},
		{"LIST OF DATE IN SECONDS", []any{int32(2), 1.001, time.UnixMilli(7)}, "[2000 1001 7]"},
		{"MAP OF STRING", object(codec.Symbol("k"), "v"), `{"k":"v"}`},
		{"MAP OF STRING", object(int8(1), "v"), "!expected a key as a string or symbol, got byte 1"},
		{"MAP OF STRING", object("k", "v", codec.Symbol("k"), "v"), "!given twice"},
		{"LIST OF OPTIONAL REAL", raw("e0 02 03 40"), "[null null null]"},
		{"LIST OF LIST OF REAL", raw("e0 02 02 45"), "[[] []]"},
		{"LIST OF LIST OF BOOLEAN", raw("e0 07 02 c0 01 00 02 01 41"), "[[] [true]]"},
		{"LIST OF LIST OF REAL", []any{[]any{1.5, 2.5, "a"}}, "!x[0][2]: expected REAL"},
		{"LIST OF STRING", raw("e0 05 02 a1 00 01 61"), `["" "a"]`},
		{"ANY", []any{time.UnixMilli(7), []byte{1}, codec.Char('c'), 5.0, uint64(math.MaxUint64), raw("84 31800000000003d4"), math.NaN(), described},
			`[DATE 7 BINARY "\x01" STRING "c" INTEGER 5 DECIMAL 18446744073709551615 REAL 9.8 opaque opaque]`},
		{"ANY", codec.UUID{0xAB}, `IDENT "ab000000-0000-0000-0000-000000000000"`},
		{"ANY", object(int8(1), "lost", "k", nil), `{"k":null}`},
		{"ANY", raw("e0 07 02 00 53 01 50 01 02"), "[opaque opaque]"},
		{"ANY", []any{raw("a1 01 ff")}, "!not valid UTF-8"},
	} {
		got, err := read(typeOf(t, "x: "+c.declaration), native(t, object("x", c.value)))
		check(t, c, strings.TrimSuffix(strings.TrimPrefix(got, "{x="), "}"), err, c.want)
	}
}

const openText = "DEFINE MESSAGETYPE T; NODE r OPEN; a: INTEGER; b: OPTIONAL ANY; END; ROOT r; END;"

func TestOpenNode(t *testing.T) {
	typ := mustParse(t, openText)
	for body, want := range map[string]string{
		`{"z":{"a":[1,"\ud800",{}]},"a":1,"z":null,"\udc00":-1e999}`: "{a=1}",
		`{"z":1}`: "!a: expected INTEGER, but the field is missing", `{"a":1,"z":1,"a":1}`: "!given twice",
		`{"a":1,"z":[1 2]}`: `!expected "," or "]"`, `{"a":1,"z":{"k":1,}}`: "!invalid JSON", `{"a":1,"z":01}`: "!invalid JSON",
		`{"a":1,"z":"\x"}`: "!valid escape", `{"a":1,"z":[}`: "!invalid JSON", "{\"a\":1,\"z\":\"\xFF\"}": "!not valid UTF-8",
	} {
		got, err := read(typ, jsonBody(t, body))
		check(t, body, got, err, want)
	}
	for want, body := range map[string]codec.Map{
		"{a=1}":            object(int8(7), []any{nil}, "a", int8(1), []byte("a"), math.NaN()),
		"!not valid UTF-8": object("a", int8(1), "z", []any{raw("a1 01 ff")}),
	} {
		got, err := read(typ, native(t, body))
		check(t, body, got, err, want)
	}
}

func TestDepthOfUndeclaredAndAnyContent(t *testing.T) {
	typ := mustParse(t, openText)
	for _, name := range []string{"b", "z"} {
		for i, m := range []*message.Message{ // each is four deep
			jsonBody(t, fmt.Sprintf(`{"a":1,%q:[{"k":[]}]}`, name)),
			native(t, object("a", int8(1), name, []any{object("k", []any{})})),
			native(t, object("a", int8(1), name, codec.Described{Descriptor: uint64(1), Value: []any{[]any{object()}}})),
			native(t, object("a", int8(1), name, raw("e0 07 02 c0 01 00 02 01 45"))),
		} {
			var doc typesys.Doc
			check(t, fmt.Sprint(name, i), "", doc.Read(typ, m, 4), "")
			check(t, fmt.Sprint(name, i), "", doc.Read(typ, m, 3), "!more than 3 deep")
		}
		_, err := read(typ, jsonBody(t, fmt.Sprintf(`{%q:`, name)+strings.Repeat("[", 1<<20)))
		check(t, name, "", err, "!deep")
	}
}

// Each of these arrays claims a thousand items in a few bytes.
func TestArraysOfEmptyItemsShareTheirRoom(t *testing.T) {
	var arrays []any
	for range 1000 {
		for _, code := range []string{"40", "41", "42", "43", "44", "45"} {
			arrays = append(arrays, raw("f0 00000005 00000400 "+code))
		}
		arrays = append(arrays, raw("f0 00000008 00000400 00 53 01 40"))
	}
	typ, m := mustParse(t, openText), native(t, object("a", int8(1), "b", arrays))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := new(typesys.Doc).Read(typ, m, 0)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 4<<20 {
		t.Errorf("%v, with %d bytes", err, used)
	}
}

func TestReadingAnOpenTypeAllocatesNothing(t *testing.T) {
	typ := mustParse(t, eventText)
	for name, raw := range eventForms(t) {
		var doc typesys.Doc
		m := parseMessage(t, raw)
		if n := testing.AllocsPerRun(5, func() { check(t, "", "", doc.Read(typ, m, 0), "") }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}
