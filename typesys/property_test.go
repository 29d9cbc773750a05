package typesys_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// A generator makes random types, and bodies that are mostly valid.
type generator struct {
	*rand.Rand
	spoiled bool // the body has been given a flaw, or what may be one
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) spoil() bool {
	now := g.IntN(120) == 0
	g.spoiled = g.spoiled || now
	return now
}

func (g *generator) typeText() string {
	var b strings.Builder
	b.WriteString("define messagetype " + pick(g, "T", "a.b/c", `"a ""b"""`, "7") + "; root n0;")
	nodes := 1 + g.IntN(3)
	for n := range nodes {
		fmt.Fprintf(&b, "\r\nnode n%d%s; -- a comment\n", n, pick(g, "", "", " open"))
		for i := range pick(g, 0, 1, 3, 5, 8, 20) {
			name := fmt.Sprintf(pick(g, "f%d", "größe%d", `"ship-to %d"`, `"q""\%d"`), i)
			if i < 4 && g.IntN(4) == 0 {
				name = []string{"END", "node", "DEFINE", "check"}[i]
			}
			kind := pick(g, "integer", "real", "string", "boolean", "binary", "ident", "date",
				"decimal", "any", "enum('a','it''s')", "date in seconds", "date in microseconds")
			layers := pick(g, 0, 0, 0, 1, 1, 2)
			if layers > 0 && n+1 < nodes && g.IntN(4) == 0 {
				kind = fmt.Sprint("reference to n", n+1)
			}
			kind = pick(g, "", "", "optional ") + kind
			for range layers {
				kind = pick(g, "", "", "optional ") + pick(g, "list of ", "map of ") + kind
			}
			if target := g.IntN(nodes); g.IntN(5) == 0 {
				kind = fmt.Sprintf("reference to n%d%s", target, pick(g, "", "[0..1]", " [0..*]"))
				if target > n {
					kind = fmt.Sprintf("reference to n%d %s", target, pick(g, "[1..1]", "[1..*]", "[2..3]"))
				}
			}
			fmt.Fprintf(&b, "\t%s:%s;", name, kind)
		}
		b.WriteString("end;")
	}
	return b.String() + "end;"
}

// A sample is one value in both forms, and as showNode must print it.
type sample struct {
	native      any
	json, shown string
}

func (g *generator) node(n *typesys.Node, depth int) sample {
	var shown []string
	var members []sample
	add := func(name string, s sample) {
		members = append(members, sample{
			native: codec.Pair{Key: pick[any](g, name, codec.Symbol(name)), Value: s.native},
			json:   g.quote(name) + pick(g, ":", " :\t") + s.json,
		})
	}
	for _, f := range n.Fields {
		if !f.Required() && (depth > 2 || g.IntN(3) == 0) || g.spoil() {
			if g.IntN(2) == 0 {
				add(f.Name, sample{json: "null"})
			}
			continue
		}
		s := g.field(&f, depth)
		if add(f.Name, s); s.shown != "" {
			shown = append(shown, f.Name+"="+s.shown)
		}
		if g.spoil() {
			add(pick(g, f.Name, "unknown"), s)
		}
	}
	for n.Open && g.IntN(2) == 0 {
		add("undeclared", g.anything(0))
	}
	if g.IntN(2) == 0 {
		g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	}
	m, texts := codec.Map{}, []string{}
	for _, member := range members {
		m, texts = append(m, member.native.(codec.Pair)), append(texts, member.json)
	}
	return sample{m, "{" + strings.Join(texts, pick(g, ",", ",\n ")) + "}", "{" + strings.Join(shown, " ") + "}"}
}

func (g *generator) field(f *typesys.Field, depth int) sample {
	switch {
	case f.Item != nil:
		return g.collection(f.Map, g.IntN(3), func() sample {
			if f.Item.Nullable() && g.IntN(4) == 0 {
				return sample{nil, "null", "null"}
			}
			s := g.field(f.Item, depth+2)
			s.shown = cmp.Or(s.shown, "null")
			return s
		})
	case f.Kind == typesys.Any:
		return g.anything(0)
	case f.Kind != typesys.Reference:
		return g.scalar(f)
	}
	count := f.Min + g.IntN(3)
	if f.Max >= 0 && !g.spoil() {
		count = min(count, f.Max)
	}
	switch node := func() sample { return g.node(f.Target, depth+1) }; {
	case count == 0:
		return sample{[]any{}, "[]", ""}
	case count == 1 && g.IntN(2) == 0:
		s := node()
		s.shown = "[" + s.shown + "]"
		return s
	default:
		return g.collection(false, count, node)
	}
}

// collection returns a list, or a map whose keys come in no order.
func (g *generator) collection(isMap bool, count int, item func() sample) sample {
	items, members := []any{}, codec.Map{}
	var texts, shown []string
	for _, i := range g.Perm(count) {
		s := item()
		if key := fmt.Sprint(i, strings.Repeat("xö", g.IntN(20))); isMap {
			members = append(members, codec.Pair{Key: key, Value: s.native})
			s.json, s.shown = g.quote(key)+":"+s.json, strconv.Quote(key)+":"+s.shown
		}
		items, texts, shown = append(items, s.native), append(texts, s.json), append(shown, s.shown)
	}
	if !isMap {
		return sample{items, "[" + strings.Join(texts, ",") + "]", fmt.Sprint(shown)}
	}
	slices.Sort(shown)
	return sample{members, "{" + strings.Join(texts, ",") + "}", "{" + strings.Join(shown, " ") + "}"}
}

func (g *generator) anything(depth int) sample {
	if depth < 3 && g.IntN(2) == 0 {
		return g.collection(g.IntN(2) == 0, g.IntN(4), func() sample { return g.anything(depth + 1) })
	}
	if f := g.Float64(); g.IntN(4) == 0 {
		return sample{f, fmt.Sprint(f), fmt.Sprint("REAL ", f)}
	}
	kind := pick(g, typesys.Integer, typesys.String, typesys.Boolean)
	s := g.scalar(&typesys.Field{Kind: kind})
	s.shown = kind.String() + " " + s.shown
	return s
}

func (g *generator) scalar(f *typesys.Field) sample {
	kind := f.Kind
	if g.spoil() {
		return pick(g, sample{nil, "null", ""}, sample{2.5, "2.5", ""}, sample{int32(7), "7", ""}, sample{"?", `"?"`, ""},
			sample{true, "true", ""}, sample{[]any{}, "[]", ""}, sample{object(), "{}", ""})
	}
	n := g.Int64() >> g.IntN(64) * pick[int64](g, 1, -1)
	digits := strconv.FormatInt(n, 10)
	switch kind {
	case typesys.Integer:
		return sample{n, digits + pick(g, "", ".0", "e0", ".000E+0"), digits}
	case typesys.Real:
		f := pick(g, float64(n)/100, g.NormFloat64(), math.Ldexp(g.Float64(), g.IntN(2000)-1000))
		return sample{f, strconv.FormatFloat(f, pick[byte](g, 'g', 'f', 'e'), -1, 64), fmt.Sprint(f)}
	case typesys.Boolean:
		return sample{n > 0, fmt.Sprint(n > 0), fmt.Sprint(n > 0)}
	case typesys.Enum:
		value := pick(g, f.Values()...)
		return sample{pick[any](g, value, codec.Symbol(value)), g.quote(value), strconv.Quote(value)}
	case typesys.Decimal:
		text := digits + ".25"
		return sample{text + "0", pick(g, text, g.quote(text), text+"0e0"), text}
	case typesys.Date:
		if count := n % 1e7 * 1000; f.Unit != 0 && g.IntN(2) == 0 {
			return sample{count, fmt.Sprint(count), fmt.Sprint(count / 1000 * f.Unit.Microseconds())}
		}
		at := time.UnixMilli(n % 3e13).In(time.FixedZone("", 1800*(g.IntN(49)-24)))
		text := at.Format(time.RFC3339Nano)
		return sample{pick[any](g, at, text), g.quote(text), fmt.Sprint(at.UnixMilli())}
	}
	text := "x" + strings.Repeat(pick(g, "", "tea ", "é\n\"\\", "😀\x00"), g.IntN(12))
	switch {
	case kind == typesys.Binary:
		return sample{[]byte(text), g.quote(base64.StdEncoding.EncodeToString([]byte(text))), strconv.Quote(text)}
	case kind == typesys.Ident && g.IntN(2) == 0:
		return sample{pick[any](g, n, digits), pick(g, digits, g.quote(digits)), digits}
	}
	return sample{text, g.quote(text), strconv.Quote(text)}
}

func (g *generator) quote(text string) string {
	quoted, _ := json.Marshal(text)
	if g.IntN(3) > 0 {
		return string(quoted)
	}
	return strings.NewReplacer("😀", `\uD83D\ude00`, "ö", `\u00f6`, "x", `\u0078`, "/", `\/`).Replace(string(quoted))
}

func TestBothFormsReadAlike(t *testing.T) {
	var doc typesys.Doc // shared, so that anything left over from a body would show
	accepted, rejected := 0, 0
	for seed := range uint64(150) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		typ := mustParse(t, g.typeText())
		for range 8 {
			g.spoiled = false
			body := g.node(typ.Root, 0)
			var shown [2]string
			var errs [2]error
			for i, m := range []*message.Message{native(t, body.native), jsonBody(t, body.json)} {
				if errs[i] = doc.Read(typ, m, 0); errs[i] == nil {
					shown[i] = showNode(&doc, typ.Root, doc.Root())
				}
			}
			if shown[0] != shown[1] || !g.spoiled && shown[0] != body.shown {
				t.Fatalf("seed %d: %s%s\nnative: %s\n  JSON: %s\n  made: %s\nerrors: %v", seed, typ, body.json, shown[0], shown[1], body.shown, errs)
			}
			if errs[0] == nil {
				accepted++
			} else {
				rejected++
			}
		}
	}
	if accepted < 200 || rejected < 200 {
		t.Errorf("the generator is lopsided: %d bodies accepted, %d rejected", accepted, rejected)
	}
}

func TestCanonicalTextParsesBack(t *testing.T) {
	for seed := range uint64(150) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
		checkRoundTrip(t, mustParse(t, g.typeText()))
	}
}

func checkRoundTrip(t *testing.T, typ *typesys.Type) {
	t.Helper()
	again := mustParse(t, typ.String())
	if again.Name != typ.Name || again.String() != typ.String() || again.Widens(typ) != nil || typ.Widens(again) != nil {
		t.Fatalf("%s\nparses back as\n%s", typ, again)
	}
}

// A type is changed in one place. Whenever Widens lets that pass, so must the bodies.
func TestWideningKeepsBodiesValid(t *testing.T) {
	changes := [][2]string{
		{": ", ": OPTIONAL "}, {"OPTIONAL ", ""}, {"OF ", "OF OPTIONAL "}, {"LIST", "MAP"}, {" OPEN", ""}, {"NODE n0;", "NODE n0 OPEN;"},
		{"'a', ", ""}, {"'a'", "'a', 'b'"}, {"ANY", "STRING"}, {"DATE;", "DATE IN SECONDS;"}, {" IN SECONDS", ""}, {"MICROSECONDS", "SECONDS"},
		{"  END;", "undeclared: OPTIONAL REAL; END;"}, {"    f", "-- "}, {": ", ": ANY; -- "}, {": ", ": OPTIONAL ANY; -- "}, {"OF ", "OF ANY; -- "},
	}
	verdicts := map[bool]int{}
	for seed := range uint64(600) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 2))}
		old, change := mustParse(t, g.typeText()), pick(g, changes...)
		text := old.String()
		at := g.IntN(len(text))
		changed, err := typesys.Parse(source.New("", text[:at]+strings.Replace(text[at:], change[0], change[1], 1)))
		if err != nil || changed.String() == text {
			continue
		}
		widens := changed.Widens(old) == nil
		verdicts[widens]++
		for i := 0; widens && i < 5; i++ {
			body := jsonBody(t, g.node(old.Root, 2).json)
			_, before := read(old, body)
			if _, after := read(changed, body); before == nil && after != nil {
				t.Fatalf("seed %d: %swas widened to\n%s%v", seed, old, changed, after)
			}
		}
	}
	if verdicts[true] < 50 || verdicts[false] < 50 {
		t.Errorf("the generator is lopsided: %v", verdicts)
	}
}
