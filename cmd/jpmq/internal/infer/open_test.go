package infer_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/infer"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetest"
	"github.com/jpmq/jpmq/typesys"
)

// learnOpen is learn for an open type, which cannot fail. It also checks that the learner
// leaves out only what its type rejects.
func learnOpen(t *testing.T, l *infer.OpenLearner, samples ...any) string {
	t.Helper()
	messages := messagesOf(t, samples)
	leftOut := make([]bool, len(samples))
	for i, m := range messages {
		leftOut[i] = l.Add(sampleOf(t, m), "") != nil
	}
	text, err := l.Definition("T")
	if err != nil {
		t.Fatal(err)
	}
	inferred := typetest.Parse(t, text)
	for i, m := range messages {
		if err := new(typesys.Doc).Read(inferred, m, l.MaxDepth); (err != nil) != leftOut[i] {
			t.Fatalf("%s\non %v, of %v: %v", text, samples[i], samples, err)
		}
	}
	return text
}

// named makes a JSON sample of each value, as the field of that name.
func named(name string, values ...string) (samples []any) {
	for _, v := range values {
		samples = append(samples, fmt.Sprintf(`{%q:%s}`, name, v))
	}
	return samples
}

func TestOpenDeclarations(t *testing.T) {
	for _, c := range []struct {
		want    string
		samples []any
	}{
		{"v: OPTIONAL INTEGER;", inField("1", uint8(3))},
		{"v: OPTIONAL REAL;", inField("14", "9.8")},
		{"v: OPTIONAL DECIMAL;", inField("18446744073709551616")},
		{"unitPrice: OPTIONAL DECIMAL;", named("unitPrice", "10")},
		{"total_count: OPTIONAL INTEGER;", named("total_count", "10")},
		{"v: OPTIONAL BOOLEAN;", inField("true", "null", "")},
		{"v: OPTIONAL DATE;", inField(`"2026-01-31T09:30:00Z"`, time.Unix(0, 0))},
		{"v: OPTIONAL BINARY;", inField(`"abcd"`, []byte{1})},
		{"v: OPTIONAL IDENT;", inField(codec.UUID{}, `"x"`)},
		{"user_id: OPTIONAL IDENT;", named("user_id", "17", `"A7"`)},
		{"v: OPTIONAL DATE IN SECONDS;", inField("1769851800", `"2026-01-31"`)},
		{"v: OPTIONAL DATE IN MICROSECONDS;", inField(`"2026-01-31"`, "1769851800000000")},
		{"created_at: OPTIONAL INTEGER; -- or DATE IN MILLISECONDS", named("created_at", "1769851800000")},

		{"v: OPTIONAL DECIMAL;", inField(`"409.94"`)},
		{"v: OPTIONAL DECIMAL;", inField(`"9.5"`, `"-12"`)},
		{"v: OPTIONAL DECIMAL;", inField(`"9.5"`, "3")},
		{"total: OPTIONAL DECIMAL;", named("total", `"1200"`)},
		{"v: OPTIONAL STRING; -- or DECIMAL", inField(`"2.0"`, `"2.0"`)},
		{"v: OPTIONAL STRING;", inField(`"409.94"`, `"free"`)},
		{"v: OPTIONAL STRING;", inField(`"01.50"`)},
		{"v: OPTIONAL STRING;", inField(`"90210"`, `"10001"`)},
		{"v: OPTIONAL STRING;", inField(`"0.` + strings.Repeat("3", 35) + `"`)},
		{"apiVersion: OPTIONAL STRING;", named("apiVersion", `"1.10"`, `"1.25"`)},
		{"specversion: OPTIONAL STRING;", named("specversion", `"2026-01-31"`)},

		{"v: OPTIONAL ANY; -- only null or empty", inField("null", "[]", "{}", "[null, {}]")},
		{"v: OPTIONAL ANY; -- numbers and texts", inField("9.8", `"9,80"`)},
		{"v: OPTIONAL ANY; -- booleans, lists and maps", inField("true", "[1]", `{"a":1}`)},
		{"v: OPTIONAL ANY; -- other scalars that no other kind accepts", inField(math.NaN())},
		{"v: OPTIONAL ANY; -- maps that no other kind accepts", inField(codec.Map{{Key: int64(1), Value: "x"}})},

		{"v: OPTIONAL LIST OF OPTIONAL STRING;", inField("[]", `["a", null]`)},
		{"v: OPTIONAL LIST OF LIST OF REAL;", inField("[[1, 2.5], []]")},
		{"v: OPTIONAL LIST OF ANY; -- numbers and lists", inField("[1]", "[[1], null]")},
		{"v: REFERENCE TO v [0..1];", inField(`{"a":1}`, "{}")},
		{"v: REFERENCE TO v;", inField(`{"a":1}`, `[{"b":1}]`)},
		{"v: OPTIONAL LIST OF OPTIONAL REFERENCE TO v;", inField(`[{"a":1}, null]`)},

		{"v: OPTIONAL MAP OF INTEGER;", inField(`{"sku-1":1, "sku-2":2}`, "{}")},
		{"v: OPTIONAL MAP OF OPTIONAL DECIMAL;", inField(`{"2026-01-30":"1.50", "2026-01-31":null}`)},
		{"v: OPTIONAL MAP OF REFERENCE TO v;", inField(`{"ann@example.com":{"a":1}}`, `{"bo@example.com":{"b":1}}`)},
		{"v: OPTIONAL MAP OF REAL;", inField(`{"USD":1, "EUR":2}`, `{"GBP":1.5}`, `{"JPY":1, "CHF":1}`)},
		{"v: OPTIONAL MAP OF BOOLEAN;", inField(`{"":true}`)},
		{"metadata: OPTIONAL MAP OF STRING;", named("metadata", `{"due":"2026-01-31"}`, `{"paid":"2026-01-31"}`)},
		{"metadata: REFERENCE TO metadata [0..1];", named("metadata", `{"name":"a", "generation":1}`)},
		{"v: REFERENCE TO v [0..1];", inField(`{"50":1, "99":2}`, `{"50":3, "99":4}`)},
		{"v: REFERENCE TO v [0..1];", inField(`{"sku-1":1, "sku-1":2}`)},
	} {
		if got := learnOpen(t, &infer.OpenLearner{}, c.samples...); !strings.Contains(got, "    "+c.want+"\n") {
			t.Errorf("%v gave\n%swant %s", c.samples, got, c.want)
		}
	}
}

func TestOpenShapesRecur(t *testing.T) {
	got := learnOpen(t, &infer.OpenLearner{},
		`{"id":1, "name":"a", "customer":{"id":2, "name":"b"}, "": 0, "twice":1, "twice":2,
		  "billing":{"street":"x", "city":"y", "zip":"1", "country":"z", "floor":null},
		  "shipping":{"street":"x", "city":"y", "zip":"1", "country":"z", "floor":3, "note":"n"},
		  "replies":[{"text":"a", "replies":[{"text":"b", "likes":1}]}],
		  "due":{"value":"2026-01-31"}, "size":{"value":4}}`)
	want := `DEFINE MESSAGETYPE T;
  NODE t OPEN;
    id: OPTIONAL INTEGER;
    name: OPTIONAL STRING;
    customer: REFERENCE TO customer [0..1];
    billing: REFERENCE TO billing [0..1];
    shipping: REFERENCE TO billing [0..1];
    replies: REFERENCE TO reply;
    due: REFERENCE TO due [0..1];
    size: REFERENCE TO size [0..1];
  END;
  NODE customer OPEN;
    id: OPTIONAL INTEGER;
    name: OPTIONAL STRING;
  END;
  NODE billing OPEN;
    street: OPTIONAL STRING;
    city: OPTIONAL STRING;
    zip: OPTIONAL STRING;
    country: OPTIONAL STRING;
    floor: OPTIONAL INTEGER;
    note: OPTIONAL STRING;
  END;
  NODE reply OPEN;
    text: OPTIONAL STRING;
    replies: REFERENCE TO reply;
    likes: OPTIONAL INTEGER;
  END;
  NODE due OPEN;
    value: OPTIONAL DATE;
  END;
  NODE size OPEN;
    value: OPTIONAL INTEGER;
  END;
  ROOT t;
END;
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestRareFieldsOfLooseSamplesAreAny(t *testing.T) {
	for first, want := range map[string]string{
		`{"a":1, "b":1, "c":1, "n":1, "rare":1}`:        "n: OPTIONAL INTEGER;\n    rare: OPTIONAL INTEGER;\n",
		`{"a":"x", "b":[1], "c":true, "n":1, "rare":1}`: "n: OPTIONAL INTEGER;\n    rare: OPTIONAL ANY; -- too rare",
	} {
		samples := append([]any{first}, slices.Repeat([]any{`{"a":1, "b":1, "c":1, "n":1}`}, 30)...)
		if got := learnOpen(t, &infer.OpenLearner{}, samples...); !strings.Contains(got, want) {
			t.Errorf("%s gave\n%swant %s", first, got, want)
		}
	}
}

func TestRareFieldsOfMixedSamplesAreAny(t *testing.T) {
	samples := append(slices.Repeat([]any{`{"a":1}`, `{"b":"x"}`}, 15), `{"rare":1, "odd":true}`, `{"scarce":"x"}`)
	const want = "a: OPTIONAL INTEGER;\n    b: OPTIONAL STRING;\n    rare: OPTIONAL ANY; -- too rare"
	if got := learnOpen(t, &infer.OpenLearner{}, samples...); !strings.Contains(got, want) {
		t.Errorf("got\n%swant %s", got, want)
	}
}

const payment = `{"id":1, "total":"9.50", "customer":{"id":"c", "name":"n"}, "lines":[{"price":1, "sku":"a"}],
	"a.b":{"c, d":true}, "metadata":{"order":"7", "shop":"x"}, "ship-to":{"zip":"1"}}`

func TestOnlySomeFields(t *testing.T) {
	var l infer.OpenLearner
	if err := errors.Join(l.Only(`total, customer.id,lines.price`), l.Only(`"a.b"."c, d",metadata.order,ship-to,ship-to.x`)); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(learnOpen(t, &l, payment)), " ")
	want := `DEFINE MESSAGETYPE T; NODE t OPEN; total: OPTIONAL DECIMAL; customer: REFERENCE TO customer [0..1]; lines: REFERENCE TO line; ` +
		`"a.b": REFERENCE TO a_b [0..1]; metadata: REFERENCE TO metadata [0..1]; "ship-to": REFERENCE TO ship_to [0..1]; END; ` +
		`NODE customer OPEN; id: OPTIONAL STRING; END; NODE line OPEN; price: OPTIONAL DECIMAL; END; NODE a_b OPEN; "c, d": OPTIONAL BOOLEAN; END; ` +
		`NODE metadata OPEN; order: OPTIONAL STRING; END; NODE ship_to OPEN; zip: OPTIONAL STRING; END; ROOT t; END;`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestPathsThatAreWrong(t *testing.T) {
	for paths, want := range map[string]string{
		"":                "a name cannot be empty",
		"total,":          "a name cannot be empty",
		"customer..id":    "a name cannot be empty",
		`"total`:          "cannot read",
		"lines[0].price":  "no index",
		"totl":            `no sample has the field totl; did you mean "total"?`,
		"customer.nam,id": `no sample has the field customer.nam; did you mean "name"?`,
		"total.cents":     "no sample has the field total.cents",
	} {
		var l infer.OpenLearner
		err := errors.Join(l.Only(paths), l.Add(jsonSample(t, payment), ""))
		if err == nil {
			_, err = l.Definition("T")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", paths, err, want)
		}
	}
}

func TestOpenLeavesOutOnlyWhatNoTypeAccepts(t *testing.T) {
	l := infer.OpenLearner{MaxDepth: 16}
	nested := func(depth int) string { return strings.Repeat(`{"v":`, depth) + "1" + strings.Repeat("}", depth) }
	if err := l.Add(jsonSample(t, "%s", nested(17)), ""); !errors.Is(err, infer.ErrUnacceptable) {
		t.Errorf("too deep a sample gave %v", err)
	}
	if learnOpen(t, &l, nested(16)); l.Samples() != 1 {
		t.Errorf("%d samples were taken", l.Samples())
	}
}

// tangle returns JSON with so few different keys that its objects merge in every way.
func tangle(r *rand.Rand, depth int) string {
	keys := []string{"a", "b", "c", "d", "id", "total", "tags", "k-1", "k-2", ""}[:2+r.IntN(9)]
	scalars := []string{"null", "1", "1", "1", "2.5", `"9.50"`, `"x"`, `"2026-01-31"`, "1769851800", "true", "1e999"}
	var parts []string
	for range r.IntN(5) {
		value := scalars[r.IntN(1+r.IntN(len(scalars)))]
		if depth > 0 && r.IntN(2) == 0 {
			value = tangle(r, depth-1)
		}
		if r.IntN(8) == 0 {
			value = "[" + value + "]"
		}
		parts = append(parts, fmt.Sprintf("%q:%s", keys[r.IntN(len(keys))], value))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// learnOpen checks that each type accepts its samples.
func TestOpenAcceptsGeneratedBodies(t *testing.T) {
	for seed := range uint64(600) {
		g := typetest.New(seed)
		original := g.Type(t, "T")
		g.FlawEvery = 10
		var bodies, tangles []any
		for range 1 + g.IntN(6) {
			body := g.Body(original)
			bodies = append(bodies, []any{body.JSON, body.Native}[g.IntN(2)])
			tangles = append(tangles, tangle(g.Rand, 4))
		}
		for _, samples := range [][]any{bodies, tangles} {
			var l infer.OpenLearner
			if learnOpen(t, &l, samples...); l.Samples() != len(samples) {
				t.Fatalf("seed %d: only %d were taken of %v", seed, l.Samples(), samples)
			}
		}
	}
}

func FuzzOpenDefinitionAcceptsItsSamples(f *testing.F) {
	f.Add(payment, `{"total":1e400, "lines":{"price":"\ud800"}, "metadata":{"\ud800":1}}`, "total,lines.price")
	f.Add(`{"n":1,"k":{"n":2,"k":{"n":3,"1":[true]}}}`, `{"n":1.5,"l":[[]],"k":[],"k":1}`, `"k".k`)
	f.Fuzz(func(t *testing.T, first, second, paths string) {
		if !isBody(first) || !isBody(second) {
			return
		}
		learnOpen(t, &infer.OpenLearner{}, first, second)
		var trial, l infer.OpenLearner
		if errors.Join(trial.Only(paths), l.Only(paths), trial.Add(jsonSample(t, "%s", first), "")) != nil {
			return
		}
		if _, err := trial.Definition("T"); err == nil {
			learnOpen(t, &l, first, second)
		}
	})
}

func TestOpenIsBounded(t *testing.T) {
	var l infer.OpenLearner
	heapAfter := func(from, to int) int64 {
		for i := from; i < to; i++ {
			if err := l.Add(jsonSample(t, `{"stock":{"sku%d":{"count":1}}}`, i), ""); err != nil {
				t.Fatal(err)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if before, after := heapAfter(0, 2000), heapAfter(2000, 12_000); after-before > 40_000 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
	if got := learnOpen(t, &l); !strings.Contains(got, "stock: OPTIONAL MAP OF REFERENCE TO stock;") {
		t.Errorf("keys that are data gave\n%s", got)
	}

	var groups []string
	for group := range 100 {
		var fields []string
		for field := range 40 {
			fields = append(fields, fmt.Sprintf(`"g%df%d":1`, group, field))
		}
		groups = append(groups, fmt.Sprintf(`"g%d":{%s}`, group, strings.Join(fields, ",")))
	}
	got := learnOpen(t, &infer.OpenLearner{}, "{"+strings.Join(groups, ",")+"}")
	if !strings.Contains(got, "Only the first 3000 fields") || strings.Count(got, ": ") != 3000 {
		t.Errorf("a wide sample gave %d fields", strings.Count(got, ": "))
	}
}
