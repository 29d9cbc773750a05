package typesys_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

const everyField = `i: OPTIONAL INTEGER; f: OPTIONAL REAL; s: OPTIONAL STRING; b: OPTIONAL BOOLEAN; y: OPTIONAL BINARY;
	k: OPTIONAL IDENT; d: OPTIONAL DATE; l: OPTIONAL LIST OF REAL; m: OPTIONAL LIST OF BOOLEAN; r: REFERENCE TO r;
	c: OPTIONAL DECIMAL; e: OPTIONAL ENUM ('a'); u: OPTIONAL DATE IN SECONDS; a: OPTIONAL ANY; p: OPTIONAL MAP OF LIST OF OPTIONAL DECIMAL`

func FuzzParse(f *testing.F) {
	f.Add(orderText)
	f.Add(paymentText)
	f.Add(eventText)
	f.Add(`define messagetype "a""b"; node n; end: optional list of real; end; root n; end;`)
	f.Fuzz(func(t *testing.T, text string) {
		typ, err := typesys.Parse(source.New("", text))
		if err == nil {
			checkRoundTrip(t, typ)
		} else if !errors.As(err, new(*source.Error)) {
			t.Fatalf("an error with no position: %v", err)
		}
	})
}

// Whatever is accepted must be well-formed AMQP, and only what is not may be
// called malformed.
func FuzzNative(f *testing.F) {
	typ := typeOf(f, everyField)
	f.Add(encode(f, message.Builder{Value: object("i", int64(1), "s", "é", "b", true, "y", []byte{1}, "k", "17", "d", time.UnixMilli(1))}))
	f.Add(encode(f, message.Builder{Value: object("f", raw("84 31800000000003d4"), "m", raw("e0 02 02 41"), "r", []any{object("l", []any{1.5})})}))
	f.Add(encode(f, message.Builder{Value: object("c", 0.1, "e", "a", "u", 1.5, "p", object("k", raw("e0 02 02 40")), "a", object("k", []any{raw("e0 07 02 00 53 01 50 01 02")}))}))
	open := mustParse(f, "DEFINE MESSAGETYPE T; NODE r OPEN; END; ROOT r; END;")
	f.Fuzz(func(t *testing.T, raw []byte) {
		var m message.Message
		if m.Parse(raw) != nil {
			return
		}
		for _, typ := range []*typesys.Type{typ, open} {
			_, err := read(typ, &m)
			if broken := m.Check(); err == nil && broken != nil || errors.Is(err, codec.ErrMalformed) && broken == nil {
				t.Fatalf("Read: %v; Check: %v", err, broken)
			}
		}
	})
}

// The scanner must agree with encoding/json on what is JSON, but for being
// strict about UTF-8 and surrogates.
func FuzzJSON(f *testing.F) {
	typ := typeOf(f, everyField)
	f.Add([]byte(`{"c":"1.50","e":"a","u":1.5,"a":{"k":[null]},"p":{"k":[1,null]}}`))
	f.Add([]byte(`{"i":1e3,"f":-0.5,"s":"a\n\u00e9\ud83d\ude00","b":true,"y":"AP8=","k":"17","d":"2026-01-31","l":[1,2],"r":[{"r":null},{}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		_, err := read(typ, jsonBody(t, string(text)))
		valid := json.Valid(bytes.TrimPrefix(text, []byte("\uFEFF"))) && utf8.Valid(text)
		if err == nil && !valid {
			t.Fatal("accepted what is not JSON")
		}
		if message := fmt.Sprint(err); valid && strings.Contains(message, "invalid JSON at") && !strings.Contains(message, "surrogate") {
			t.Fatalf("called JSON invalid: %v", err)
		}
	})
}

// Undeclared content and ANY take exactly what is JSON.
func FuzzAnyJSON(f *testing.F) {
	typ := mustParse(f, openText)
	f.Add(`{"k":[1e3,-0.5,"a\n\ud83d",true,false,null,{},[]], "k" : 0.10000000000000001}`)
	f.Fuzz(func(t *testing.T, value string) {
		for _, name := range []string{"b", "z"} {
			body := `{"a":1,"` + name + `":[` + value + "]}"
			_, err := read(typ, jsonBody(t, body))
			valid := json.Valid([]byte(body)) && utf8.ValidString(body)
			if err == nil && !valid || err != nil && valid && json.Valid([]byte(value)) && !strings.Contains(err.Error(), "deep") {
				t.Fatalf("%s: %v", body, err)
			}
		}
	})
}

func FuzzNumber(f *testing.F) {
	integer, float := typeOf(f, "x: INTEGER"), typeOf(f, "x: REAL")
	for _, seed := range []string{"0", "-12.50e1", "9223372036854775807", "0.1e-22", "123456789012345678901e-2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
		nearest, err := strconv.ParseFloat(text, 64)
		if err != nil || len(exponent) > 4 || !json.Valid([]byte(text)) {
			return
		}
		if nearest == 0 {
			nearest = 0 // not -0
		}
		body := jsonBody(t, `{"x":`+text+"}")
		got, err := read(float, body)
		check(t, text, got, err, fmt.Sprint("{x=", nearest, "}"))

		want := "!must be whole"
		if exact, _ := new(big.Rat).SetString(text); exact.IsInt() && exact.Num().IsInt64() {
			want = fmt.Sprint("{x=", exact.Num(), "}")
		}
		got, err = read(integer, body)
		check(t, text, got, err, want)
	})
}

func FuzzParseDate(f *testing.F) {
	f.Add("2026-01-31T09:30:00.250+01:00")
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := typesys.ParseDate(text)
		want, err := time.Parse(time.RFC3339, text)
		_, offset := want.Zone()
		strict := want.Format(time.RFC3339Nano) == text && max(offset, -offset) < 24*3600
		if err == nil && (ok && got != want.UnixMilli() || !ok && strict) {
			t.Fatalf("got %d, %v; want %d", got, ok, want.UnixMilli())
		}
	})
}

func FuzzIdentInt(f *testing.F) {
	f.Add("-9223372036854775808")
	f.Add("017")
	f.Fuzz(func(t *testing.T, text string) {
		want, _ := strconv.ParseInt(text, 10, 64)
		if got, ok := typesys.IdentInt(text); ok != (strconv.FormatInt(want, 10) == text) || ok && got != want {
			t.Fatalf("got %d, %v", got, ok)
		}
	})
}
