package oql

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/typesys/source"
)

func amqpValue(v any) codec.Value {
	value, _, err := codec.Read(must(codec.Append(nil, v)))
	return must(value, err)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func boundText(t *testing.T, p *Params, text string) string {
	t.Helper()
	preds, _, err := p.Bind([]*Expr{expr(text)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	bound := preds[0].String()
	if again := expr(bound).String(); again != bound {
		t.Errorf("%s reads back as %s", bound, again)
	}
	return bound
}

func TestParamsFromAMQP(t *testing.T) {
	for want, v := range map[string]any{
		"-3": int8(-3), "3.5": 3.5, "18446744073709551615": uint64(math.MaxUint64), "TRUE": true, "NULL": nil,
		"'a'' OR ''1'' = ''1'": "a' OR '1' = '1", "'$x'": "$x", "'7'": codec.Symbol("7"),
		"DATE '1970-01-01T00:00:01.500Z'":        time.UnixMilli(1500),
		"'01000000-0000-0000-0000-000000000000'": codec.UUID{1},
	} {
		var p Params
		if err := p.Set("x", amqpValue(v)); err != nil {
			t.Fatal(err)
		}
		if got := boundText(t, &p, "$x"); got != want {
			t.Errorf("%v became %s, want %s", v, got, want)
		}
		if got := p.Literals()["$x"]; got != want {
			t.Errorf("%v is shown as %s, want %s", v, got, want)
		}
	}
	for want, v := range map[string]any{
		"not a finite number": math.NaN(), "AMQP list": []any{1}, "AMQP binary": []byte{1}, "not a date": time.UnixMilli(1 << 60),
	} {
		wantError(t, new(Params).Set("x", amqpValue(v)), want)
	}
}

func TestParamsFromLiterals(t *testing.T) {
	for text, want := range rows(`
		3.5                    => n - 3.5 * -3.5
		-2                     => n - -2 * 2
		0.10000000000000000001 => n - 0.10000000000000000001 * -0.10000000000000000001
		'a -- b'               => n - 'a -- b' * - 'a -- b'
		date '2026-01-31'      => n - DATE '2026-01-31' * - DATE '2026-01-31'`) {
		var p Params
		if err := p.SetLiteral("$x", text); err != nil {
			t.Fatal(err)
		}
		if got := boundText(t, &p, "n - $x * -$x"); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
		wantError(t, p.SetLiteral("x", "1"), "given twice")
	}
	for _, text := range []string{"", "north", "1 + 1", "1 OR TRUE", "(1)", "$y", "NOW()", "1 -- 2", "'a", "1e99999", "n"} {
		wantError(t, new(Params).SetLiteral("x", text), "not one literal")
	}
}

func FuzzLiteral(f *testing.F) {
	for _, seed := range []string{"3.5", "-1", "'it''s'", "DATE '2026-01-31'", "null", "1 + 2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var p, again Params
		if len(text) > 1000 || p.SetLiteral("x", text) != nil {
			return
		}
		literal := boundText(t, &p, "$x")
		if err := again.SetLiteral("x", literal); err != nil || boundText(t, &again, "$x") != literal {
			t.Fatalf("%q became %q, which does not read back: %v", text, literal, err)
		}
	})
}

func TestParamErrors(t *testing.T) {
	var p Params
	if err := p.SetLiteral("word", "'abc'"); err != nil {
		t.Fatal(err)
	}
	checkErrors(t, func(src source.Span) error {
		preds, _, err := p.Bind([]*Expr{must(Parse(src, Limits{}))}, nil)
		if err == nil {
			_, _, err = CompileFamily(preds, nil, orderType)
		}
		return err
	}, `
		s = ^$wrod                  => "$wrod" has no value; did you mean "word"?
		n ^> $word                  => with a STRING (the value of "$word")
		n + ^$word > 1              => needs a number, but this is a STRING (the value of "$word")
		^$word                      => (the value of "$word")
		date < ^$word               => "abc" is not a date
		date < NOW() - INTERVAL ^$word => INTERVAL needs a duration`)
	checkErrors(t, compileSP, `
		n > ^$x  => "$x" has no value
		n > ^$1  => a parameter is "$" and a name`)

	_, _, err := p.Bind([]*Expr{expr("n > 1"), selector("$word = 1")}, order("r"))
	wantError(t, err, `"$word" is given, but no SP or OF uses it`)

	var long Params
	if err := long.Set("x", amqpValue(strings.Repeat("a", defaultSize/2))); err != nil {
		t.Fatal(err)
	}
	_, _, err = long.Bind([]*Expr{expr("s IN ($x, $x, $x)")}, nil)
	wantError(t, err, "--max-expression-size")
}

func TestCheckTakesUnboundParams(t *testing.T) {
	preds := []*Expr{expr("customer = $who AND $flag AND date BETWEEN $from AND NOW() - INTERVAL $age AND s LIKE $like AND total > $least * 2")}
	if err := Check(preds, order("DISTANCE(r, n, $lat, $lon) ASC, rates[$key]"), orderType); err != nil {
		t.Error(err)
	}
	wantError(t, Check([]*Expr{expr("custmer = $who")}, nil, orderType), "has no field")
}

func TestDatesAndNewFunctions(t *testing.T) {
	checkValues(t, expr, jsonEnv(sampleOrder), `
		date + INTERVAL '1h30m'                        => 2026-02-01T03:00:00.25Z
		interval '1.5d' + date - INTERVAL '250ms'      => 2026-02-02T13:30:00Z
		'2026-01-01' + INTERVAL '-1s' + INTERVAL '0s'  => 2025-12-31T23:59:59Z
		extra.when - INTERVAL '10h'                    => 2026-03-01T00:00:00Z
		shipped + INTERVAL '1s'                        => NULL
		EXISTS interval IN tags: interval = 'new'      => TRUE
		SIN(0) + COS(0) + EXP(0)                       => 2.0
		EXP(1000)                                      => NULL
		ROUND(DISTANCE(0, 0, 0, 1), 4)                 => 111.1951
		ROUND(DISTANCE(0, 179.5, 0, -179.5), 4)        => 111.1951
		ROUND(DISTANCE(89.5, 10, 89.5, -170), 4)       => 111.1951
		ROUND(DISTANCE(90, 10, 90, 123), 4)            => 0.0
		ROUND(DISTANCE(0, 0, 0, 180), 2)               => 20015.11
		ROUND(DISTANCE(10, 725, 10, 5), 4)             => 0.0
		DISTANCE(91, 0, 0, 0)                          => NULL
		DISTANCE(0, 0, 0, NULL)                        => NULL`)
	checkErrors(t, compileSP, `
		^INTERVAL '5m' > 1              => only added to a date
		^INTERVAL '5m' - date > date    => only added to a date
		^n + INTERVAL '5m' > 1          => INTERVAL needs a DATE, but this is an INTEGER
		date + INTERVAL '5m' + ^1 > 1   => only an INTERVAL is added
		date + INTERVAL ^'5 minutes' > date => the units are ms, s, m, h and d
		date + INTERVAL ^'0.5ms' > date => in whole ms
		^NOW(1) > date                  => NOW takes none`)
}

func TestOnlyFamiliesAndProbesReadTheClock(t *testing.T) {
	e := expr("EPOCH(NOW() - INTERVAL '1s')")
	_, err := CompilePriority(e, orderType)
	wantError(t, err, "can read NOW()")
	_, err = CompileKey(e, orderType)
	wantError(t, err, "can read NOW()")
	_, _, err = CompileIndex(nil, order("NOW()"), orderType)
	wantError(t, err, "can read NOW()")
	if got := must(must(CompileProbe(e, nil)).Eval(&Env{Now: 5000})); got != 4.0 || !e.ReadsClock() {
		t.Errorf("the probe gave %v", got)
	}
}
