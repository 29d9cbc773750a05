package render

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/internal/printable"
)

func value(v any) message.Builder { return message.Builder{Value: v} }

func data(text, contentType string) message.Builder {
	b := message.Builder{Data: []byte(text)}
	if contentType != "" {
		b.Properties[message.ContentType] = contentType
	}
	return b
}

var bodies = []struct {
	message message.Builder
	want    string
}{
	{message.Builder{Header: &message.Header{}}, `null`},
	{data("{\n \"a\": [1.50, 1e400, 12345678901234567890], \"b\": \"<é \u009b\x7f\u202e\"}", ""), `{"a":[1.50,1e400,12345678901234567890],"b":"<é \u009b\u007f\u202e"}`},
	{value(" [1, 2]"), `[1,2]`},
	{value([]byte("\ufeff{ }")), `{}`},
	{data("42", "application/json; charset=utf-8"), `42`},
	{value("42"), `"42"`},
	{value("{\"a\n\x1b[2J\\"), `"{\"a\n\u001b[2J\\"`},
	{data("hello", ""), `"hello"`},
	{data("hello", "application/octet-stream"), `"aGVsbG8="`},
	{data("\x00\x01", ""), `"AAE="`},
	{data("\"\xff\"", "application/json"), `"Iv8i"`},
	{value([]byte("hi")), `"aGk="`},
	{message.Builder{Sequence: []any{1, "a", nil, []any{}}}, `[1,"a",null,[]]`},
	{value([]any{true, int8(-1), uint64(math.MaxUint64), codec.Char('"'), codec.Symbol("s"), []codec.Symbol{"t"}}), `[true,-1,18446744073709551615,"\"","s",["t"]]`},
	{value([]any{0.1, float32(0.1), float64(1 << 62), 1e300, 1e-9, math.NaN(), math.Inf(-1)}), `[0.1,0.10000000149011612,4611686018427387904,1e+300,1e-09,"NaN","-Infinity"]`},
	{value([]any{time.UnixMilli(1500), codec.UUID{0xAB}}), `["1970-01-01T00:00:01.5Z","ab000000-0000-0000-0000-000000000000"]`},
	{value([]any{codec.Decimal32{0xB1, 0x80, 0x03, 0xD4}, codec.Decimal32{0x77, 0xF8, 0x96, 0x7F}, codec.Decimal64{0x31, 0xC0, 7: 1}, codec.Decimal128{0x30, 0x40, 15: 2}, codec.Decimal32{0x7C}}), `[-9.80,9999999e90,1,2,"NaN"]`},
	{value([]any{codec.Decimal32{0x31, 0x80, 0, 5}, codec.Decimal32{0x31, 0x80, 0, 0}, codec.Decimal32{0x31, 0x80, 0, 25}, codec.Decimal32{0x20, 0, 0, 1}}), `[0.05,0.00,0.25,1e-37]`},
	{value(codec.Map{{Key: "z", Value: codec.Map{}}, {Key: 1, Value: ","}, {Key: []any{}, Value: nil}}), `{"z":{},"1":",","RQ==":null}`},
	{value(codec.Described{Descriptor: codec.Symbol("d"), Value: 1}), `{"descriptor":"d","value":1}`},
}

func encode(t testing.TB, b message.Builder) []byte {
	t.Helper()
	payload, err := b.Append(nil)
	if err != nil {
		t.Fatal(err)
	}
	return payload
}

func TestBodies(t *testing.T) {
	var r Renderer
	for _, c := range bodies {
		if got := string(r.AppendLine(nil, encode(t, c.message))); got != c.want+"\n" {
			t.Errorf("got %swant %s", got, c.want)
		}
	}
}

func TestMeta(t *testing.T) {
	r := Renderer{Meta: true}
	b := value("x")
	b.Annotations = codec.Map{{Key: codec.Symbol("x-opt-jpmq-priority"), Value: 2.5}, {Key: codec.Symbol("x-opt-jpmq-type"), Value: "T"}}
	got := r.AppendLine(r.AppendLine(nil, encode(t, b)), []byte("not AMQP"))
	want := `{"priority":2.5,"type":"T","body":"x"}` + "\n" + `{"priority":null,"type":null,"body":"bm90IEFNUVA="}` + "\n"
	if string(got) != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func FuzzAppendLine(f *testing.F) {
	for _, c := range bodies {
		f.Add(encode(f, c.message))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		r := Renderer{Meta: true}
		line, ended := strings.CutSuffix(string(r.AppendLine(nil, payload)), "\n")
		if !ended || !json.Valid([]byte(line)) || !utf8.ValidString(line) || strings.ContainsFunc(line, printable.Unsafe) {
			t.Errorf("printed %q", line)
		}
	})
}
