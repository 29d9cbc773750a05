package oql

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/typesys/source"
)

// queryOf parses "SP; OF", of which either may be blank. An SP that starts with # is a selector.
func queryOf(text string) (preds []*Expr, of *Order) {
	sp, keys, _ := strings.Cut(text, ";")
	if jms, ok := strings.CutPrefix(sp, "#"); ok {
		preds = []*Expr{selector(jms)}
	} else if strings.TrimSpace(sp) != "" {
		preds = []*Expr{expr(sp)}
	}
	if keys != "" {
		of = order(keys)
	}
	return preds, of
}

func familyOf(t testing.TB, text string) (*Family, *Member) {
	t.Helper()
	preds, of := queryOf(text)
	f, m, err := CompileFamily(preds, of, orderType)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return f, m
}

func TestFamiliesIgnoreConstants(t *testing.T) {
	seen := map[string]string{}
	for a, b := range rows(`
		; POWER(r - 3.5, 2) + POWER(n - 8, 2) ASC   => ; POWER(r - 1, 2) + POWER(n - -0.5, 2) ASC
		date BETWEEN '2026-01-01' AND '2026-02-01'; r => date BETWEEN NOW() - INTERVAL '1h' AND NOW(); r
		s = 'a' AND rush AND n > 1                  => s = 'b' AND rush AND n > 2.5
		; n + "end" - 1                             => ; n + "end" - 1.5
		s IN ('a', 'b')                             => s IN ('c')
		customer IN (1, 'a')                        => customer IN (2, 3, 4)
		CAST(r / 2 AS INTEGER) > "end"              => CAST(r / 3 AS INTEGER) > "end"
		total > 10                                  => total > 0.10000000000000000001
		lines.price > 10                            => lines.price > 20.5
		@props.p - 1 > 0; @props.q                  => @props.p - 1.5 > 7; @props.q
		#p BETWEEN 1 AND 2 OR q = 'a'               => #p BETWEEN 3.5 AND 9 OR q = 'b'
		s LIKE 'a%' AND n > 1                       => s LIKE 'a%' AND n > 2
		s LIKE 'b%' AND n > 1                       => s LIKE 'b%' AND n > 2
		route[0][0] > 1                             => route[0][0] > 2
		route[0][1] > 1                             => route[0][1] > 2`) {
		first, _ := familyOf(t, a)
		second, _ := familyOf(t, b)
		if first.Index().ID() != second.Index().ID() {
			t.Errorf("%s has %v, but %s has %v", a, first, b, second)
		}
		if other, ok := seen[first.Index().ID()]; ok {
			t.Errorf("%s is in the family of %s", a, other)
		}
		seen[first.Index().ID()] = a
	}
}

func TestFamiliesExplainThemselves(t *testing.T) {
	for text, want := range rows(`
		s = 'a' AND rush AND n * "end" > 5 => an index on (n * "end") under SP (s) = ? AND (rush)
		lines.price > 5                  => an index on (MAX(lines.price))
		s > 'a' AND n > 1                => do not share it if they differ in a text that is not just required to equal
		s = 'a'; r                       => no constants outside equalities
		s BETWEEN 'a' AND 'b'            => it has a text that is not
		EXISTS l IN lines: l.price > 5 AND l.amount > 2 => it has a constant inside an aggregate
		FOR ALL l IN lines: l.price < EPOCH(NOW()) => NOW() is inside
		n > 1; r, s, id, date, shipped, total, rush => more than 7`) {
		preds, of := queryOf(text)
		f, _, err := CompileFamily(preds, of, orderType)
		got := fmt.Sprint(err)
		if err == nil {
			got = f.String()
		} else if !errors.Is(err, ErrNoFamily) {
			t.Errorf("%s: %v", text, err)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

// numericProductions dwell on what has bounds, with constants at the edges of each type.
var numericProductions = productions{
	'B': {
		{"rush", "@props.p", "s IN ('a', '17')", "customer IN (1, 'a')", "lines.price > 1", "2 >= lines.amount", "s LIKE 'a%'", "s MATCHES 'a.#'", "tags = 'a'"},
		{
			"$B AND $B", "$B OR $B", "NOT $B", "$N = $N", "$N <> $N", "$N < $N", "$N >= $N", "$N <= $C", "$C < $N", "$N BETWEEN $C AND $C", "$N NOT BETWEEN $N AND $N",
			"$N IN ($C, $C)", "$N NOT IN (1, 17, $N)", "$N IS NULL", "$D < $D", "$D BETWEEN $D AND $D", "$B = $B", "$B IS NULL", "COALESCE($B, $B)",
			"customer > $C", "@props.p IN ($C, 'a')", "@props.p > $D", "lines.amount BETWEEN $C AND $C", "COALESCE(@props.p, @props.q) = $C",
		},
	},
	'C': {
		{"0", "1", "-1", "2", "3", "17", "0.1", "2.5", "-2.5", "90", "179.5", "1e19", "1e308", "5e-324", "9007199254740993", "9223372036854775807", "-9223372036854775808"},
		{"1", "2.0", "-3", "0.5", "NULL"},
	},
	'N': {
		{"n", "r", `"end"`, "n", "r", "total", "@props.p", "@props.q", "extra", "1", "2.5", "-1"},
		{
			"$C", "$N + $C", "$C - $N", "$N * $C", "$N / $C", "$N % $C", "$N + $N", "$N - $N", "$N * $N", "$N / $N", "$N % $N", "- $N",
			"ABS($N)", "ROUND($N)", "ROUND($N, 1)", "ROUND($N, -1)", "ROUND($N, n)", "FLOOR($N)", "CEIL($N)", "SQRT($N)", "LN($N)", "EXP($N)", "SIN($N)", "COS($N)",
			"POWER($N, $C)", "POWER($N, $N)", "LEAST($N, $N)", "GREATEST($N, $N, $C)", "COALESCE($N, $N)", "CASE WHEN $B THEN $N ELSE $N END", "CASE WHEN $B THEN $N END",
			"EPOCH($D)", "YEAR($D)", "MONTH($D)", "DAY($D)", "DISTANCE($N, $N, $C, $C)", "DISTANCE(r, n, $N, $N)", "CAST($N AS INTEGER)",
			"CAST($N AS REAL)", "CAST($N AS DECIMAL)",
		},
	},
	'D': {{"date", "shipped", "NOW()", "DATE '2026-01-01'"}, {"$D + INTERVAL '1d'", "$D - INTERVAL '1ms'", "LEAST($D, $D)", "COALESCE($D, $D)"}},
}

// nearby returns messages whose numbers lie close together, so that their boxes are small.
func (g generator) nearby(n int) []*Env {
	centre, spread := pick(g, 0.0, 1, -3, 17, 89, 180, 0x1p53, 0x1p62), pick(g, 0.01, 1, 3, 50)
	number := func() float64 { return centre + spread*(2*g.Float64()-1) }
	whole := func() int64 { return int64(centre) + int64(spread*(2*g.Float64()-1)) }
	envs := make([]*Env, n)
	for i := range envs {
		body := object{
			"id": 1, "n": whole(), "end": whole(), "r": number(), "total": fmt.Sprintf("%.*f", pick(g, 2, 2, 14), number()), "extra": number(),
			"date": time.UnixMilli(testNow + g.Int64N(5) - 2).UTC(), "shipped": time.UnixMilli(testNow + g.Int64N(1e10) - 5e9).UTC(),
		}
		props := codec.Map{{Key: "p", Value: whole()}, {Key: "q", Value: pick[any](g, number(), whole())}}
		envs[i] = envOf(message.Builder{Data: must(json.Marshal(body)), AppProperties: props})
	}
	return envs
}

var testNow = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

func passes(g Guard, env *Env) (passed bool) {
	for _, r := range g {
		err := r.Subject.Values(env, func(v []byte) { passed = passed || r.Low <= string(v) && string(v) <= r.High })
		passed = passed || err != nil
	}
	return passed
}

func boxOf(width int, rows ...column.Row) []column.Extent {
	box := slices.Repeat([]column.Extent{column.Empty()}, width)
	for _, row := range rows {
		for i := range box {
			box[i].Add(row.Kinds.At(i), row.Words[i])
		}
	}
	return box
}

// checkFamily compares a query's family with its Index and its Filter, and the bounds of
// boxes with their rows. It returns how many messages were selected.
func checkFamily(t *testing.T, g generator, preds []*Expr, of *Order, envs []*Env) (selected int) {
	t.Helper()
	f, m, err := CompileFamily(preds, of, orderType)
	if errors.Is(err, ErrNoFamily) || refused(t, err) {
		return 0
	}
	name := fmt.Sprintf("SP %v OF %v", preds, of)
	m.SetTime(testNow)
	preds, of, err = FixTime(preds, of, testNow)
	ix, partition := indexOf(t, must(of, err), preds...)
	filterGuards := slices.Concat(must(CompileFilter(preds, orderType)).Guards(), ix.Guards(), f.Index().Guards())
	rowGuards := m.Guards()

	var all, chosen []column.Row
	var keys [][]byte
	for _, env := range envs {
		filings, err := keysOf(ix, env)
		if err != nil {
			continue
		}
		want := slices.IndexFunc(filings, func(k filed) bool { return k.partition == partition })
		var row column.Row
		inPartition := false
		if f.Rows(env, &row, func(p []byte) { inPartition = inPartition || string(p) == m.Partition() }) != nil {
			continue
		}
		var key []byte
		got := false
		if inPartition {
			all = append(all, row)
			key, got = m.Key(nil, &row)
		}
		if got != (want >= 0) || got && string(key) != filings[want].order {
			t.Fatalf("%s: the family gives %x, %v for %+v, and the index %x", name, key, got, row, filings)
		}
		if !got {
			continue
		}
		chosen, keys = append(chosen, row), append(keys, key)
		env.SetRow(&row)
		for _, guard := range slices.Concat(filterGuards, rowGuards) {
			if !passes(guard, env) {
				t.Fatalf("%s: a guard stops %+v", name, row)
			}
		}
	}

	for i, row := range chosen {
		for others := range 4 {
			rows := []column.Row{row}
			for range others {
				rows = append(rows, pick(g, all...))
			}
			box := boxOf(f.Width(), rows...)
			if least, _, possible := m.Bound(nil, box); !possible || bytes.Compare(least, keys[i]) > 0 {
				t.Fatalf("%s: %v has the bound %x, %v, but holds %+v with the key %x", name, box, least, possible, row, keys[i])
			}
			forecast := m.Forecast(testNow-g.Int64N(1e10), testNow+g.Int64N(10))
			if at, _, possible := forecast.Bound(nil, box); !possible || forecast.Time(at) > testNow {
				t.Fatalf("%s: the forecast for %v is late", name, box)
			}
		}
	}
	return len(chosen)
}

func TestFamiliesAgreeWithIndexes(t *testing.T) {
	g := newGenerator(14)
	pools := [][]*Env{g.messages(20), g.messages(20)}
	for range 30 {
		pools = append(pools, g.nearby(8))
	}
	selectors := maps.Clone(selectorProductions)
	selectors['N'] = [2][]string{selectors['N'][0], append([]string{"$N % $N", "$N / 2"}, selectors['N'][1]...)}
	selected := 0
	for range familyTrials {
		var preds []*Expr
		var of *Order
		grammar := pick(g, numericProductions, numericProductions, numericProductions, expressionProductions)
		switch g.IntN(5) {
		case 0:
			preds = parsed(ParseSelector, g.text(selectors, 'B', 3))
		case 1, 2:
			preds = parsed(Parse, g.text(grammar, 'B', 3))
		}
		if preds == nil || g.IntN(3) == 0 {
			text := g.text(grammar, 'N', 3) + pick(g, "", " ASC") + pick(g, "", "", ", s", ", @props.p ASC", ", customer, n", ", "+g.text(grammar, pick[byte](g, 'D', 'B'), 2))
			of, _ = ParseOrder(source.New("", text), Limits{}) // a text that is no order leaves it nil
		}
		selected += checkFamily(t, g, preds, of, slices.Concat(pools[g.IntN(2)][:g.IntN(2)*20], pick(g, pools...)))
	}
	if selected < familyTrials {
		t.Errorf("only %d messages were selected", selected)
	}
}

const familyTrials = 5000

func parsed(parse parser, text string) []*Expr {
	e, err := parse(source.New("", text), Limits{})
	if err != nil {
		return nil
	}
	return []*Expr{e}
}

func TestDistanceBoundsGoRoundTheGlobe(t *testing.T) {
	g := newGenerator(15)
	place := func(lat, lon float64) *Env {
		return envOf(message.Builder{AppProperties: codec.Map{{Key: "lat", Value: lat}, {Key: "lon", Value: math.Remainder(lon, 360)}}})
	}
	for range 300 {
		lat, lon, spread := pick(g, -90, 0, 48, 90.0), pick(g, -180, 0, 11, 180.0), pick(g, 1e-9, 0.01, 2, 100)
		near := func(x float64) float64 { return x + spread*(2*g.Float64()-1) }
		var envs []*Env
		for range 8 {
			envs = append(envs, place(near(lat), near(lon)))
		}
		from := pick(g, 1.0, -1) // or the antipode
		text := fmt.Sprintf("DISTANCE(@props.lat, @props.lon, %v, %v)%s", near(from*lat), near(lon+90-90*from), pick(g, "", " ASC"))
		if checkFamily(t, g, nil, order(text), envs) != len(envs) {
			t.Fatalf("%s does not select every message", text)
		}
	}
}

func rowOf(f *Family, body string) (row column.Row) {
	return must(row, f.Rows(jsonEnv(body), &row, func([]byte) {}))
}

// Sound bounds could also be useless ones.
func TestBoundsAreTight(t *testing.T) {
	const body = `{"id": 1, "n": 7, "r": 2.5, "total": "19.99", "s": "a", "date": "2026-01-01", "lines": [{"amount": 1, "price": 3}]}`
	for _, of := range []string{
		"POWER(r - 1, 2) + POWER(n - 3, 3) ASC", "n - SQRT(r + 1)", "DISTANCE(r, n, 1, 2) ASC", "SIN(r * 2) + EXP(n / 2) + LN(r + 1)",
		"total, n % 4", "CASE WHEN n > 5 THEN r ELSE 0 END", "ROUND(r / 3, 2)", "EPOCH(NOW()) - EPOCH(date)", "shipped, GREATEST(n, 9)",
	} {
		f, m := familyOf(t, ";"+of)
		row := rowOf(f, body)
		key, _ := m.Key(nil, &row)
		if least, complete, _ := m.Bound(nil, boxOf(f.Width(), row)); !complete || !bytes.Equal(least, key) {
			t.Errorf("OF %s: a box of one row has the bound %x, not %x", of, least, key)
		}
	}
	for _, sp := range []string{
		"n > 7", "n NOT IN (7, 8)", "s IN ('b', 'c')", "NOT r BETWEEN 2 AND 3", "total * 2 > 40", "lines.price > 3", "shipped < NOW()", "date < NOW() OR n < 0",
	} {
		f, m := familyOf(t, sp)
		if _, _, possible := m.Bound(nil, boxOf(f.Width(), rowOf(f, body))); possible {
			t.Errorf("SP %s may select a row that it does not", sp)
		}
	}
}

func TestForecastGivesTheTime(t *testing.T) {
	for sp, wait := range map[string]time.Duration{
		"date < NOW() - INTERVAL '5m'":                                    5*time.Minute + time.Millisecond,
		"NOW() BETWEEN date + INTERVAL '1s' AND date + INTERVAL '1001ms'": time.Second,
		"EPOCH(NOW()) - EPOCH(date) >= n":                                 7 * time.Second,
		"n < CAST(EPOCH(NOW()) - EPOCH(date) AS INTEGER)":                 8 * time.Second,
		"date + INTERVAL '2h' < NOW()":                                    -1,
		"date > NOW()":                                                    -1,
	} {
		f, m := familyOf(t, sp)
		row := rowOf(f, `{"id": 1, "n": 7, "date": "2026-01-01"}`)
		forecast := m.Forecast(testNow, testNow+time.Hour.Milliseconds())
		key, comes := forecast.Key(nil, &row)
		if !m.SelectsByTime() || comes != (wait >= 0) || comes && forecast.Time(key) != testNow+wait.Milliseconds() {
			t.Errorf("%s: got %x, %v", sp, key, comes)
		}
	}
}

func TestRowsOfNumbersDoNotAllocate(t *testing.T) {
	f, m := familyOf(t, "customer = 'ALFKI' AND n > 1; r - 2, total")
	env, key := jsonEnv(sampleOrder), make([]byte, 0, 64)
	var row column.Row
	box := boxOf(f.Width(), rowOf(f, sampleOrder))
	allocs := testing.AllocsPerRun(10, func() {
		_ = f.Rows(env, &row, func([]byte) {}) // TestFamiliesAgreeWithIndexes checks the results
		m.Key(key, &row)
		m.Bound(key, box)
	})
	if allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}
