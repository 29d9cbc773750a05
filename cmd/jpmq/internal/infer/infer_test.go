package infer_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/infer"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetest"
	"github.com/jpmq/jpmq/typesys"
)

// learn takes JSON texts and native maps, which it calls s1, s2 and so on. It checks that
// the validator accepts each of them under the definition, if there is one.
func learn(t *testing.T, samples ...any) (string, error) {
	t.Helper()
	l := infer.Learner{MaxDepth: 16}
	messages := messagesOf(t, samples)
	for i, m := range messages {
		if err := l.Add(sampleOf(t, m), fmt.Sprint("s", i+1)); err != nil {
			t.Fatalf("%v: %v", samples[i], err)
		}
	}
	text, err := l.Definition("T")
	if err != nil {
		return "", err
	}
	inferred := typetest.Parse(t, text)
	for i, m := range messages {
		if err := new(typesys.Doc).Read(inferred, m, 0); err != nil {
			t.Fatalf("%s\nrejects %v: %v", text, samples[i], err)
		}
	}
	return text, nil
}

func sampleOf(t *testing.T, m *message.Message) infer.Sample {
	t.Helper()
	sample, err := infer.FromMessage(m)
	if err != nil {
		t.Fatalf("%v: %v", m.Body(), err)
	}
	return sample
}

func jsonSample(t *testing.T, format string, args ...any) infer.Sample {
	t.Helper()
	return sampleOf(t, typetest.Value{JSON: fmt.Sprintf(format, args...)}.AsJSON(t))
}

func isBody(text string) bool {
	_, err := infer.FromJSON([]byte(text))
	return err == nil
}

func messagesOf(t *testing.T, samples []any) (messages []*message.Message) {
	for _, sample := range samples {
		if text, ok := sample.(string); ok {
			messages = append(messages, typetest.Value{JSON: text}.AsJSON(t))
		} else {
			messages = append(messages, typetest.Value{Native: sample}.AsNative(t))
		}
	}
	return messages
}

// inField makes a sample of each value, as its field v. A string is JSON, or empty for absent.
func inField(values ...any) (samples []any) {
	for _, v := range values {
		switch text, isJSON := v.(string); {
		case !isJSON:
			samples = append(samples, codec.Map{{Key: codec.Symbol("v"), Value: v}})
		case text == "":
			samples = append(samples, "{}")
		default:
			samples = append(samples, `{"v":`+text+"}")
		}
	}
	return samples
}

func TestDeclarations(t *testing.T) {
	for _, c := range []struct {
		want    string
		samples []any
	}{
		{"INTEGER;", inField("1", "-9223372036854775808", uint8(3))},
		{"REAL;", inField("14", "9.8")},
		{"REAL;", inField("14", "0.0")},
		{"REAL;", inField(2.0)},
		{"REAL;", inField(codec.Decimal32{0x32, 0x80, 0, 5})},
		{"IDENT;", inField("18446744073709551616")},
		{"IDENT;", inField(codec.UUID{})},
		{`IDENT; -- takes both 17 (s1) and "A7" (s2)`, inField("17", `"A7"`)},
		{"BOOLEAN;", inField("false", true)},
		{"STRING;", inField(`"abcd"`, `"17"`, codec.Char('x'))},
		{"BINARY;", inField(`"abcd"`, []byte{1})},
		{"DATE;", inField(`"2026-01-31"`, `"1996-07-04 00:00:00.000"`, time.Unix(0, 0))},
		{`STRING; -- not DATE, since "" (s2) is not ISO 8601`, inField(`"2026-01-31"`, `""`)},
		{`STRING; -- not DATE, since "03/04/2026" (s1) is not ISO 8601`, inField(`"03/04/2026"`)},
		{"OPTIONAL INTEGER;", inField("", "1")},
		{"OPTIONAL INTEGER;", inField("1", "null")},
		{"OPTIONAL STRING; -- a guess: no sample has a value", inField("null")},
		{"LIST OF STRING; -- a guess: no sample has an item", inField("[]")},
		{"LIST OF REAL;", inField("[]", "[1, 2.5]", codec.Array{Items: []any{int32(1)}})},
		{"OPTIONAL LIST OF DATE;", inField(`["2026-01-31"]`, "")},
		{"REFERENCE TO v [1..1];", inField("{}", codec.Map{})},
		{"REFERENCE TO v [0..1];", inField("{}", "null")},
		{"REFERENCE TO v [1..*];", inField("[{}]")},
		{"REFERENCE TO v [1..*];", inField("{}", "[{},{},{}]")},
		{"REFERENCE TO v;", inField("[]", "{}")},
	} {
		if got, err := learn(t, c.samples...); !strings.Contains(got, "    v: "+c.want+"\n") {
			t.Errorf("%v gave\n%s%v\nwant %s", c.samples, got, err, c.want)
		}
	}
}

func TestNamesOrderAndRecursion(t *testing.T) {
	got, err := learn(t,
		`{"id":1, "ship-to":{"addresses":[{"zip":"x"}]}, "billTo":{"addresses":[{"END":true}]}, "replies":[]}`,
		`{"id":2, "a \"b\"":1, "replies":[{"text":"a", "replies":[{"text":"b", "by":{"name":"n"}}]}], "data":{"data":{"x":1}}}`)
	want := `DEFINE MESSAGETYPE T;
  NODE t;
    id: INTEGER;
    "a ""b""": OPTIONAL INTEGER;
    "ship-to": REFERENCE TO ship_to [0..1];
    billTo: REFERENCE TO bill_to [0..1];
    replies: REFERENCE TO reply;
    data: REFERENCE TO data [0..1];
  END;
  NODE ship_to;
    addresses: REFERENCE TO address [1..*];
  END;
  NODE bill_to;
    addresses: REFERENCE TO bill_to_address [1..*];
  END;
  NODE reply;
    text: STRING;
    replies: REFERENCE TO reply;
    by: REFERENCE TO by [0..1];
  END;
  NODE data;
    data: REFERENCE TO data_data [1..1];
  END;
  NODE address;
    zip: STRING;
  END;
  NODE bill_to_address;
    END: BOOLEAN;
  END;
  NODE by;
    name: STRING;
  END;
  NODE data_data;
    x: INTEGER;
  END;
  ROOT t;
END;
`
	if got != want {
		t.Errorf("got\n%s%v\nwant\n%s", got, err, want)
	}
}

func TestOnlyLikeNodesAreFolded(t *testing.T) {
	for sample, nodes := range map[string]int{
		`{"n":1, "left":{"n":2, "left":null, "right":null}, "right":{"n":3.5, "left":{"n":4}, "right":null}}`: 1,
		`{"id":1, "name":"a", "customer":{"id":2, "name":"b"}}`:                                               2,
		`{"id":1, "parts":[{"id":2, "price":1, "parts":[{"id":3, "price":1, "parts":[]}]}]}`:                  2,
		`{"id":1, "next":{"id":true, "next":{"id":1.5}}}`:                                                     3,
	} {
		if got, err := learn(t, sample); strings.Count(got, "NODE") != nodes {
			t.Errorf("%s gave\n%s%v\nwant %d nodes", sample, got, err, nodes)
		}
	}
}

func TestConflicts(t *testing.T) {
	for want, samples := range map[string][]any{
		`v: no type fits both 9.8 (s2) and "9,80" (s4)`:                             inField("14", "9.8", "7", `"9,80"`, "true"),
		`v: no type fits both "a" (s2) and 1.5 (s3)`:                                inField("1", `"a"`, "1.5"),
		`v: no type fits both "x" (s2) and timestamp 1970-01-01T00:00:00Z (s3)`:     inField(`"2026-01-31"`, `"x"`, time.Unix(0, 0)),
		`v: no type fits both 1 (s1) and a list (s2)`:                               inField("1", "[]"),
		`v: no type fits both a map (s1) and a list with long 1 (s2)`:               inField("{}", []any{int64(1)}),
		`v."a.b": no type fits both true (s1) and a map (s2)`:                       inField(`[{"a.b":true}]`, `{"a.b":{}}`),
		`v: no type fits double NaN (s1)`:                                           inField(math.NaN()),
		`v: no type fits 1e999 (s1)`:                                                inField("1e999"),
		`v: no type fits "\ud800" (s1)`:                                             inField(`"\ud800"`),
		`v: no type fits a described type (s1)`:                                     inField(codec.Described{Descriptor: uint64(1), Value: "x"}),
		`v: s2 has null in a list`:                                                  inField("[1]", "[1,null]"),
		`v: s1 has a list in a list`:                                                inField("[[1,2]]"),
		`v: s1 gives the field twice`:                                               {`{"v":null,"\u0076":1}`},
		`v: s1 has a key of type long`:                                              inField(codec.Map{{Key: int64(1)}}),
		`the body: s1 has the key "", but a name cannot be empty`:                   {`{"":1}`},
		`has the key "a\n", but a name cannot hold control characters`:              {`{"a\n":1}`},
		`but a name must be valid Unicode`:                                          {`{"\ud800":1}`},
		`but this name has 256 bytes`:                                               {`{"` + strings.Repeat("x", 256) + `":1}`},
		`s1 nests maps and lists more than 16 deep`:                                 {strings.Repeat(`{"v":`, 17) + "1" + strings.Repeat("}", 17)},
		"a: no type fits both 1 (s1) and true (s2)\nb: no type fits both true (s1)": {`{"a":1,"b":true}`, `{"a":true,"b":1}`},
		"there are no samples":                                                      nil,
	} {
		if got, err := learn(t, samples...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave\n%s%v\nwant %s", samples, got, err, want)
		}
	}
}

func TestWhatIsNoBodyIsLeftOut(t *testing.T) {
	for _, m := range messagesOf(t, []any{"[{}]", "7", " ", `{"a":`, "{} {}", "{\"a\":\"\xE9\"}", []any{}, int64(1)}) {
		if _, err := infer.FromMessage(m); err == nil {
			t.Fatalf("took %v", m.Body())
		}
	}
}

// Bodies that one type accepts never conflict. With flaws they may, and whenever they do
// not, the result accepts them all, which learn checks.
func TestGeneratedBodies(t *testing.T) {
	fitted, refused := 0, 0
	for seed := range uint64(400) {
		g := typetest.New(seed)
		original := g.Type(t, "T")
		g.FlawEvery = []int{0, 40}[seed%2]
		var samples []any
		for range 1 + g.IntN(6) {
			body := g.Body(original)
			samples = append(samples, []any{body.JSON, body.Native}[g.IntN(2)])
		}
		switch _, err := learn(t, samples...); {
		case err != nil && g.FlawEvery == 0:
			t.Fatalf("seed %d: %s%v", seed, original, err)
		case err != nil:
			refused++
		case g.FlawEvery > 0:
			fitted++
		}
	}
	if fitted < 30 || refused < 30 {
		t.Errorf("the generator is lopsided: of the flawed sets, %d were fitted and %d refused", fitted, refused)
	}
}

// FuzzDefinitionAcceptsItsSamples has learn check any two texts that can be read.
func FuzzDefinitionAcceptsItsSamples(f *testing.F) {
	f.Add(`{"a":[{"n":1,"a":[{"n":2e0,"a":null}]}],"\u00e9\"":"\\"}`, "\uFEFF { \"a\" : {\"n\":\"2026-01-31\"} }")
	f.Add(`{"n":1,"k":{"n":2,"k":{"n":3,"l":[true]}}}`, `{"n":1.5,"l":[],"k":[]}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		if isBody(first) && isBody(second) {
			_, _ = learn(t, first, second) // a conflict is a fair answer
		}
	})
}

func TestMemoryDoesNotGrowWithSamples(t *testing.T) {
	var l infer.Learner
	heapAfter := func(samples int) int64 {
		for i := range samples {
			if err := l.Add(jsonSample(t, `{"id":%d,"lines":[{"name":"n%d"}]}`, i, i), fmt.Sprint(i)); err != nil {
				t.Fatal(err)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if before, after := heapAfter(10), heapAfter(10_000); after-before > 40_000 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}

	var err error
	for i := 0; err == nil && i < 20_000; i++ {
		err = l.Add(jsonSample(t, `{"stock":{"sku%d":1}}`, i), "s")
	}
	if !errors.Is(err, infer.ErrTooWide) || !strings.Contains(err.Error(), "stock alone") {
		t.Errorf("keys that are data gave %v", err)
	}
}
