package oql

import (
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/typesys/source"
)

func wantLimit(t *testing.T, what string, err error, limit, flag string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), limit) || !strings.Contains(err.Error(), flag) {
		t.Errorf("%s: got %v, want an error that names %s and %s", what, err, limit, flag)
	}
}

func TestSizeLimit(t *testing.T) {
	fits := "TRUE" + strings.Repeat(" ", defaultSize-4)
	if _, err := Parse(source.New("", fits), Limits{}); err != nil {
		t.Error(err)
	}
	_, err := Parse(source.New("", fits+" "), Limits{})
	wantLimit(t, "an expression", err, "65536", "--max-expression-size")
	_, err = ParseSelector(source.New("", "a = 100"), Limits{Size: 6})
	wantLimit(t, "a selector", err, "of 6", "--max-expression-size")
	_, err = ParseOrder(source.New("", "a, b, c"), Limits{Size: 6})
	wantLimit(t, "an order", err, "of 6", "--max-expression-size")
}

func TestDepthLimit(t *testing.T) {
	for _, c := range []struct{ open, core, close string }{
		{"(", "rush", ")"},
		{"NOT ", "rush", ""},
		{"- ", "n > 1", ""},
		{"COALESCE(", "rush", ")"},
		{"rush IN (", "rush", ")"},
		{"(", "rush", " BETWEEN FALSE AND TRUE)"}, // exponential, if the subject were repeated
		{"CASE WHEN ", "rush", " THEN TRUE END"},
		{"EXISTS g IN gift: rush AND ", "rush", ""},
		{"parent.", "rush", ""},
		{"extra[", "0", "]"},
	} {
		nest := func(n int) source.Span {
			return source.New("", strings.Repeat(c.open, n)+c.core+strings.Repeat(c.close, n))
		}
		e, err := Parse(nest(defaultDepth), Limits{})
		if err != nil {
			t.Fatalf("%q at the limit: %v", c.open, err)
		}
		if _, err := must(CompileFilter([]*Expr{e}, orderType)).Match(jsonEnv(sampleOrder)); err != nil {
			t.Errorf("%q at the limit: %v", c.open, err)
		}
		_, err = Parse(nest(defaultDepth+1), Limits{})
		wantLimit(t, c.open, err, "128", "--max-depth")
		_, err = Parse(nest(2000), Limits{Depth: math.MaxInt})
		wantLimit(t, c.open, err, "1024", "--max-depth")
	}
	_, err := ParseSelector(source.New("", strings.Repeat("(", defaultSize)), Limits{})
	wantLimit(t, "only parentheses", err, "128", "--max-depth")
}

func TestLongRunsAreNotDeep(t *testing.T) {
	const n = 400
	for _, text := range []string{
		strings.Repeat("n = 1 OR ", n) + "rush",
		strings.Repeat("(NOT n = 1) AND ", n) + "rush",
		strings.Repeat("(EXISTS g IN gift: TRUE) OR ", n) + "rush",
		"n IN (" + strings.Repeat("-1, ", n) + "7)",
		"COALESCE(" + strings.Repeat("FOR ALL g IN gift: TRUE, ", n) + "FALSE)",
		strings.Repeat("n * 1 + ", n) + "0.5 = 2800.5",
		"LENGTH(" + strings.Repeat("'ab' || ", n) + "'') = 800",
		"CASE " + strings.Repeat("WHEN EXISTS g IN gift: TRUE THEN FALSE ", n) + "ELSE TRUE END",
	} {
		e, err := Parse(source.New("", text), Limits{Depth: 3})
		if err != nil {
			t.Fatal(err)
		}
		if got := show(t, e, jsonEnv(sampleOrder)); got != "TRUE" {
			t.Errorf("%.40s... = %s", text, got)
		}
	}
}

// costly is a message on which each kind of work can pass 10,000 steps.
func costly() *Env {
	text := strings.Repeat("a", 200_000)
	b := message.Builder{Data: []byte(`{"id": 1, "n": 7, "s": "` + text + `", "type": "` + text[:2000] +
		`", "sizes": [` + strings.Repeat("1, ", 999) + `2]}`)}
	for range 11_000 {
		b.AppProperties = append(b.AppProperties, codec.Pair{Key: "p", Value: true})
	}
	b.Properties[message.MessageID] = []byte(text)
	env := envOf(b)
	env.MaxSteps = 10_000
	return env
}

func TestStepLimitCoversEveryKindOfWork(t *testing.T) {
	env := costly()
	for _, e := range []*Expr{
		expr("NOT EXISTS a IN sizes: EXISTS b IN sizes: EXISTS c IN sizes: EXISTS d IN sizes: EXISTS e IN sizes: a + e = 0"),
		expr("SUM(SELECT a FROM a IN sizes, b IN sizes, c IN sizes, d IN sizes, e IN sizes) IS NULL"),
		expr("SUM(sizes" + strings.Repeat(" + 1", 20) + ") > 0"),
		expr("SUM(sizes * 1e300 % 7) > 0"),
		expr("type LIKE '%" + strings.Repeat("a", 100) + "b'"),
		expr("s LIKE '%b%'"),
		expr("s MATCHES '#.b'"),
		expr("s = s"),
		expr("s IN (s)"),
		expr("GREATEST(s, s) IS NULL"),
		expr("LENGTH(s) > 0"),
		expr("UPPER(s) IS NULL"),
		expr("s || s IS NULL"),
		expr("COUNT(type || sizes) > 0"),
		expr("@props.q IS NULL"),
		expr("labels[s] IS NULL"),
		expr("CAST(s AS REAL) IS NULL"),
		expr("SUM(CAST(sizes AS DECIMAL) * 1e300 % 7) > 0"),
		selector("JMSMessageID IS NULL"),
	} {
		ok, err := must(CompileFilter([]*Expr{e}, orderType)).Match(env)
		if ok || !errors.Is(err, eval.ErrSteps) {
			t.Errorf("%.60s gives %v, %v", e, ok, err)
		}
		wantLimit(t, "the error", err, "10000", "--max-steps")
	}
	// The same Env is as good as new, and a large value costs nothing unless it is read.
	checkValues(t, expr, env, "s LIKE 'aa%' AND s <> 'a' AND SUM(sizes) = 1001 => TRUE")
}

func TestStepLimitInEachRole(t *testing.T) {
	const heavy = "SUM(SELECT a FROM a IN sizes, b IN sizes)"
	env := costly()
	if p, err := must(CompilePriority(expr(heavy), orderType)).Eval(env); !math.IsNaN(p) || !errors.Is(err, eval.ErrSteps) {
		t.Errorf("a PCF gives %v, %v", p, err)
	}
	if key, err := must(CompileKey(expr(heavy), orderType)).Append(nil, env); key != nil || !errors.Is(err, eval.ErrSteps) {
		t.Errorf("a key gives %q, %v", key, err)
	}
	for _, sp := range []string{heavy + " IS NULL", "s = 'a'"} {
		ix, _ := indexOf(t, nil, expr(sp))
		if keys, err := keysOf(ix, env); keys != nil || !errors.Is(err, eval.ErrSteps) {
			t.Errorf("the SP %s gives %q, %v", sp, keys, err)
		}
	}
	want := orderKey(t, "n, NULL + 1, NULL + 1", env)
	for _, key := range []string{heavy, "s"} {
		for sp, partitions := range map[string]int{"n > 1": 1, "sizes = 1": 2} {
			ix, _ := indexOf(t, order("n, "+key+", n"), expr(sp))
			if keys, err := keysOf(ix, env); len(keys) != partitions || keys[0].order != want || !errors.Is(err, eval.ErrSteps) {
				t.Errorf("SP %s OF %s gives %.40q, %v", sp, key, keys, err)
			}
		}
	}
}

// workloads has a predicate and an order for each path through the evaluator.
var workloads = []struct {
	name string
	sp   *Expr
	of   string
}{
	{"Field", expr("n > 5"), "date ASC"},
	{"Equality", expr("customer = 'ALFKI'"), "SUM(lines.amount * lines.price)"},
	{"ManyEqual", expr("lines.item.name = 'Tea'"), "COUNT(lines), id"},
	{"Exists", expr("EXISTS l IN lines: l.amount > 5 AND l.item.name LIKE 'Tea%'"), "r"},
	{"Subquery", expr("AVG(SELECT l.price FROM l IN lines WHERE l.amount BETWEEN 1 AND 5) > 10"), "MAX(lines.item.name)"},
	{"Text", expr("LENGTH(UPPER(s) || id || @type) > 5 AND id <> s"), "LOWER(s), YEAR(date)"},
	{"Envelope", expr("@props.region IN ('EU', 'US') AND @message_id IS NOT NULL"), "COALESCE(@props.weight, 0) + 1"},
	{"Decimal", expr("total * (1 + 0.19) BETWEEN 400 AND 500 AND total IN (409.94, 1) AND total > r"), "SUM(fees) - total, total / 2"},
	{"Subscript", expr("labels['tier'] = 'gold' AND route[0][1] > 0"), "lines[0].price, SUM(route)"},
	{"Any", expr("extra.customer.tier = 'gold' AND SUM(extra.lines.price) > 0"), "extra.long, extra.rate"},
	{"Cast", expr("CAST(extra.price AS DECIMAL) > 1 AND CAST(date AS STRING) <> CAST(r AS STRING)"), "CAST(extra.price AS REAL)"},
	{"Selector", selector("region = 'EU' AND weight / 2 > 1 AND JMSMessageID LIKE 'ID:%'"), "@priority"},
}

func workloadEnv() *Env {
	b := message.Builder{Data: []byte(sampleOrder), AppProperties: codec.Map{{Key: "region", Value: "EU"}, {Key: "weight", Value: 9}}}
	b.Properties[message.MessageID] = codec.UUID{1}
	return envOf(b)
}

func TestEvaluationDoesNotAllocate(t *testing.T) {
	env := workloadEnv()
	for _, w := range workloads {
		ix, _ := indexOf(t, order(w.of), w.sp)
		filter, key := must(CompileFilter([]*Expr{w.sp}, orderType)), must(CompileKey(w.sp, orderType))
		buffer, yields := make([]byte, 0, 64), 0
		allocations := testing.AllocsPerRun(10, func() {
			_ = ix.Keys(env, func([]byte, int) { yields++ })
			_, _ = filter.Match(env)
			_, _ = key.Append(buffer, env)
		})
		if allocations != 0 || yields == 0 {
			t.Errorf("%s: %v allocations, %d keys", w.name, allocations, yields)
		}
	}
}

func TestGoroutinesShareAProgram(t *testing.T) {
	for _, w := range workloads {
		ix, _ := indexOf(t, order(w.of), w.sp)
		want := must(keysOf(ix, workloadEnv()))
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				env := workloadEnv()
				for range 50 {
					if got, err := keysOf(ix, env); err != nil || !slices.Equal(got, want) {
						t.Errorf("%s: got %q, %v; want %q", w.name, got, err, want)
					}
				}
			})
		}
		wg.Wait()
	}
}
