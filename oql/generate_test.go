package oql

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// generator makes random texts and messages, from so few values that they often meet.
type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// productions lists, for each sort of expression, its leaves and then its
// compound forms. Each $ and letter stands for an expression of another sort.
type productions map[byte][2][]string

var expressionProductions = productions{
	'B': {
		{"rush", "TRUE", "NULL", "@props.p", "lines.item.fragile = TRUE", "gift IS NULL", "tags IS NOT NULL", "state = 'paid'", "extra.a IS NULL"},
		{
			"$B AND $B", "$B or $B", "NOT $B", "$N = $N", "$N != $N", "$N < $N", "$M >= $N", "$S <= $S", "$I = $I", "$I > $S", "$D < $D",
			"$B = $B", "$N NOT BETWEEN $N AND $N", "$M BETWEEN $N AND $N", "$N IN ($N, 1, $N)", "$I NOT IN (1, 'a')", "$N IS NULL",
			"$S LIKE $S", "$S NOT MATCHES $S", "tags NOT LIKE '%!_' ESCAPE '!'", "$N IN (SELECT l.price FROM l IN lines WHERE $B)",
			"EXISTS l IN lines: l.amount > $N AND $B", `FOR ALL "for" IN tags: "for" <> $S OR $B`, "COALESCE($B, $B)",
			"$A = $A", "$A < $N", "$A IN ($N, $S)", "EXISTS x IN $A: x = $A", "FOR ALL p IN route: SUM(p) > $N", "EXISTS v IN labels: v = $S",
		},
	},
	'N': {
		{
			"n", "r", "0", "1", "-1", "2.5", "-0.0", "1e19", "9223372036854775807", "-9223372036854775808", `"end"`, "order.end", "NULL", "@props.p", "COUNT(lines)",
			"total", "0.10000000000000000001", "rates['a']", "COUNT(route)", "lines[0].price",
		},
		{
			"$N + $N", "$N - $N", "$N * $N", "$N / $N", "$N % $N", "- $N", "+ $N", "ABS($N)", "ROUND($N)", "ROUND($N, 1)", "FLOOR($N)", "SQRT($N)",
			"POWER($N, $N)", "LEAST($N, $N)", "COALESCE($N, $N)", "LENGTH($S)", "EPOCH($D)", "MONTH($D)", "SUM($M)", "AVG($M)", "MAX($M)", "COUNT($M)",
			"CASE WHEN $B THEN $N ELSE $N END", "SUM(SELECT l.amount * $N FROM l IN lines, t IN l.notes WHERE $B)",
			"$N * total", "route[$N][0]", "rates[$S]", "stock[$S].amount", "+ $A", "SUM($A)", "COUNT($A)",
			"CAST($S AS DECIMAL)", "CAST($N AS INTEGER)", "CAST($A AS REAL)", "CAST($N AS DECIMAL)",
		},
	},
	'M': {
		{"lines.amount", "lines.price", "lines.discount", "sizes", "fees", "rates", "route", "route[0]", "stock.price", "rates[tags]"},
		{"$M * $N", "$N - $M", "CASE WHEN lines.price > $N THEN lines.amount END"},
	},
	'S': {
		{"s", `"ship-to"`, "'a'", "'%'", "'it''s'", "'17'", "gift.name", "@props.p", "@subject", "labels.a", "tags[1]"},
		{"$S || $S", "$I || $S", "UPPER($S)", "MIN(tags)", "GREATEST($S, $S)", "CASE WHEN $B THEN $S END", "labels[$S]", "CAST($N AS STRING)"},
	},
	'I': {{"id", "customer", "@message_id"}, {"MAX(lines.item.id)", "COALESCE($I, $S)"}},
	'D': {{"date", "shipped", "DATE '2026-01-01'", "@enqueued"}, {"LEAST($D, $D)", "CAST($A AS DATE)"}},
	'A': {{"extra", "extra.a", "extra[0]", "extra.a.a", "meta.a", "meta"}, {"extra[$N]", "extra.a[$S]", "meta[$S][$A]", "COALESCE($A, $A)"}},
}

var selectorProductions = productions{
	'B': {
		{"p", "FALSE", "q IS NULL", "JMSType LIKE 'a%'", "p NOT IN ('a', '17')", "JMSMessageID <> 'ID:a'"},
		{"$B AND $B", "$B OR $B", "not $B", "$N = $N", "$N > $N", "$N NOT BETWEEN $N AND $N"},
	},
	'N': {
		{"p", "q", `"in"`, "case", "JMSPriority", "0x11", "017", "3L", "1.1f", "2.", "0xFFFFFFFFFFFFFFFF"},
		{"$N + $N", "$N - $N", "$N * $N", "$N / $N", "-$N"},
	},
}

// text expands a sort. Parentheses are left out at random, so the result may
// have another shape than its productions had, or be no expression at all.
func (g generator) text(p productions, sort byte, depth int) string {
	if depth == 0 || g.IntN(5) == 0 {
		return pick(g, p[sort][0]...)
	}
	parts := strings.Split(pick(g, p[sort][1]...), "$")
	for i, part := range parts[1:] {
		inner := g.text(p, part[0], depth-1)
		if g.IntN(4) > 0 {
			inner = "(" + inner + ")"
		}
		parts[i+1] = inner + part[1:]
	}
	return strings.Join(parts, "")
}

var (
	longText     = strings.Repeat("long", 50)
	someIntegers = []any{int64(0), int64(1), int64(-1), int64(17), int64(1<<53 + 1), int64(math.MaxInt64), int64(math.MinInt64)}
	someReals    = []any{0.0, math.Copysign(0, -1), 1.0, 2.5, -2.5, 17.0, 0x1p53, 1e19}
	someStrings  = []any{"", "a", "a\x00", "17", "017", "é_\"\n", longText, longText + "er", "6BA7B810-9DAD-11D1-80B4-00C04FD430C8"}
	someIdents   = slices.Concat(someIntegers[:4], someStrings, []any{"6ba7b810-9dad-11d1-80b4-00c04fd430c8"})
	someDates    = []any{time.UnixMilli(-1).UTC(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	someBooleans = []any{true, false}
	someDecimals = []any{"0.1", 0.2, "-2.50", int64(17), "1e19", "9007199254740993", "0.10000000000000000001", "9999999999999999999999999999999999"}
	someScalars  = slices.Concat(someIntegers, someReals, someStrings, someDates, someBooleans, []any{[]byte("a"), nil})
)

type object = map[string]any

// maybe sets each field, or sets it to null, or leaves it out.
func (g generator) maybe(node object, fields map[string][]any) object {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch g.IntN(6) {
		case 0:
		case 1:
			node[name] = nil
		default:
			node[name] = pick(g, fields[name]...)
		}
	}
	return node
}

func (g generator) list(item func() any) []any {
	items := make([]any, g.IntN(4))
	for i := range items {
		items[i] = item()
	}
	return items
}

func (g generator) listOf(values []any) []any {
	return g.list(func() any { return pick(g, values...) })
}

func (g generator) mapOf(value func() any) any {
	entries := object{}
	for range g.IntN(4) {
		entries[pick(g, "a", "a", "17", "")] = value()
	}
	return entries
}

// anything makes what JSON and AMQP can both say.
func (g generator) anything() any {
	switch g.IntN(6) {
	case 0:
		return g.list(g.anything)
	case 1, 2:
		return g.mapOf(g.anything)
	}
	return pick[any](g, nil, true, "a", "17", "2026-01-01", int64(1), int64(17), 2.5, 0.1)
}

func (g generator) item() any {
	return g.maybe(object{"id": pick(g, someIdents...), "name": pick(g, someStrings...)}, map[string][]any{"fragile": someBooleans})
}

func (g generator) line() any {
	return g.maybe(object{"amount": pick(g, someIntegers...), "price": pick(g, someReals...)},
		map[string][]any{"discount": someReals, "notes": {g.listOf(someStrings)}, "item": {g.item()}})
}

func (g generator) body() object {
	point := func() any { return g.listOf([]any{nil, int64(0), int64(1), int64(17)}) }
	rate := func() any { return pick(g, append([]any{nil}, someDecimals...)...) }
	return g.maybe(object{"id": pick(g, someIdents...)}, map[string][]any{
		"customer": someIdents, "date": someDates, "shipped": someDates, "n": someIntegers, "end": someIntegers, "r": someReals,
		"s": someStrings, "ship-to": someStrings, "rush": someBooleans, "blob": {[]byte("a")},
		"tags": {g.listOf(someStrings)}, "sizes": {g.listOf(someIntegers)}, "lines": {g.list(g.line)}, "gift": {g.item()},
		"total": someDecimals, "fees": {g.listOf(someDecimals)}, "state": {"new", "paid"}, "route": {g.list(point)},
		"labels": {g.mapOf(func() any { return pick(g, someStrings...) })}, "rates": {g.mapOf(rate)}, "stock": {g.mapOf(g.line)},
		"extra": {g.anything()}, "meta": {g.mapOf(g.anything)},
	})
}

// twins returns one message twice: with a native body, and with a JSON one.
func (g generator) twins() (native, text *Env) {
	body := g.body()
	b := message.Builder{AppProperties: codec.Map{{Key: "p", Value: pick(g, someScalars...)}, {Key: "q", Value: pick(g, someScalars...)}}}
	b.Properties[message.Subject] = pick(g, someStrings...)
	b.Properties[message.MessageID] = pick[any](g, uint64(17), "17", "a", "ID:a", []byte("a"), nil)
	b.Properties[message.CorrelationID] = pick[any](g, uint64(17), "17", "a", nil)
	asJSON := b
	b.Value, asJSON.Data = body, must(json.Marshal(body))
	return envOf(b), envOf(asJSON)
}

func (g generator) messages(n int) []*Env {
	envs := make([]*Env, n)
	for i := range envs {
		envs[i], _ = g.twins()
	}
	return envs
}
