package oql

import (
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

type parser func(source.Span, Limits) (*Expr, error)

var ignorePositions = cmpopts.IgnoreTypes(syntax.At(0))

func checkCanonical(t *testing.T, parse parser, e *Expr) {
	t.Helper()
	again, err := parse(source.New("", e.String()), Limits{Size: math.MaxInt})
	if err != nil {
		t.Fatalf("%s prints as text that does not parse: %v", e.tree.Source, err)
	}
	if diff := cmp.Diff(e.tree.Root, again.tree.Root, ignorePositions); diff != "" || again.String() != e.String() {
		t.Fatalf("%s prints as %s, and that as %s:\n%s", e.tree.Source, e, again, diff)
	}
}

// eachExpression visits n random expressions that compile as keys.
func eachExpression(g generator, n int, visit func(parser, *Expr, *Key)) {
	for n > 0 {
		parse, text := Parse, g.text(expressionProductions, pick[byte](g, 'B', 'B', 'N', 'S'), 3)
		if n%5 == 0 {
			parse, text = ParseSelector, g.text(selectorProductions, 'B', 3)
		}
		e, err := parse(source.New("", text), Limits{})
		if err != nil {
			continue
		}
		if key, err := CompileKey(e, orderType); err == nil {
			visit(parse, e, key)
			n--
		}
	}
}

func TestCanonicalText(t *testing.T) {
	for text, want := range rows(`
		sum( "lines".amount*lines . price )          => SUM(lines.amount * lines.price)
		((a and b) and (c or d)) -- why              => a AND b AND (c OR d)
		(a - b) - (c - d) + (e * f)                  => a - b - (c - d) + e * f
		not (a != -(5)) or a--b = +1.50              => NOT a <> -5 OR a - -b = 1.5
		- -a = 1E2                                   => - -a = 100.0
		"In"."in"."a""b" is not null                 => "In".in."a""b" IS NOT NULL
		(exists l in x: a) and (for all l in x: b)   => (EXISTS l IN x: a) AND FOR ALL l IN x: b
		(not exists l in x: a) or b                  => NOT (EXISTS l IN x: a) OR b
		cast( a [ 0 ]['k'] . b as decimal)           => CAST(a[0]['k'].b AS DECIMAL)
		cast + as = cast(as as string)               => cast + as = CAST(as AS STRING)
		-(0.100000000000000000010) < 018446744073709551615 => -0.10000000000000000001 < 18446744073709551615
		date>date'2026-01-01' and asc like escape escape '!' => date > DATE '2026-01-01' AND asc LIKE escape ESCAPE '!'`) {
		if got := expr(text).String(); got != want {
			t.Errorf("%s prints as %s, want %s", text, got, want)
		}
	}
	if got, want := order("desc desc , asc asc,(n)").String(), "desc, asc ASC, n"; got != want {
		t.Errorf("an order prints as %s, want %s", got, want)
	}
}

func TestCanonicalTextParsesBack(t *testing.T) {
	eachExpression(newGenerator(1), 400, func(parse parser, e *Expr, _ *Key) { checkCanonical(t, parse, e) })
}

func TestJSONAndNativeBodiesEvaluateAlike(t *testing.T) {
	g := newGenerator(2)
	pairs := make([][2]*Env, 30)
	for i := range pairs {
		pairs[i][0], pairs[i][1] = g.twins()
	}
	results := map[string]bool{}
	eachExpression(g, 400, func(_ parser, e *Expr, key *Key) {
		for _, pair := range pairs {
			native, text := must(key.Append(nil, pair[0])), must(key.Append(nil, pair[1]))
			if !slices.Equal(native, text) {
				t.Fatalf("%s is %x on the native body and %x on %s", e, native, text, pair[1].Message.Body().Data(nil))
			}
			results[string(native)] = true
		}
	})
	if len(results) < 100 {
		t.Errorf("only %d different results: the test has lost its variety", len(results))
	}
}

// checkAgreement holds an index against a filter, and returns how many messages they select.
func checkAgreement(t *testing.T, ix *Index, partition string, filter *Filter, envs []*Env) (selected int) {
	t.Helper()
	for i, env := range envs {
		keys, indexErr := keysOf(ix, env)
		matches, filterErr := filter.Match(env)
		if indexErr != nil || filterErr != nil {
			continue
		}
		seen := map[string]bool{}
		for _, key := range keys {
			seen[key.partition] = true
		}
		if seen[partition] != matches || len(seen) != len(keys) {
			t.Fatalf("%s: message %d matches: %v; but for partition %q it has the keys %q", ix.ID(), i, matches, partition, keys)
		}
		if matches {
			selected++
		}
	}
	return selected
}

func TestIndexAgreesWithFilterForEveryConstant(t *testing.T) {
	g := newGenerator(3)
	envs := g.messages(120)
	constants := []string{"DATE '2026-01-01'", "'2026-01-01'", "'ID:AMQP_ULONG:17'", "'Order'", "4", "'paid'", "0.1", "0.10000000000000000001", "'-2.5'"}
	for _, v := range slices.Concat(someIntegers, someReals, someIdents, someBooleans) {
		constants = append(constants, syntax.Format(&syntax.Literal{Value: v}, syntax.OQL))
	}
	subjects := func(parse parser, names string) {
		for subject := range strings.FieldsSeq(names) {
			others := pick(g, nil, []*Expr{expr("rush = TRUE")}, []*Expr{expr("sizes = 1 OR n > 0"), selector("q IS NOT NULL")})
			var shared *Index // made for the first constant, and used for all
			selected := 0
			for _, constant := range constants {
				e, err := parse(source.New("", pick(g, subject+" = "+constant, constant+" = "+subject)), Limits{})
				if err != nil {
					continue // a DATE in a selector
				}
				preds := append([]*Expr{e}, others...)
				filter, err := CompileFilter(preds, orderType)
				if err != nil {
					continue // a constant of another type
				}
				ix, partition := indexOf(t, order("r"), preds...)
				if shared == nil {
					shared = ix
				}
				if ix.ID() != shared.ID() {
					t.Fatalf("%s has the index %s, not %s", e, ix.ID(), shared.ID())
				}
				selected += checkAgreement(t, shared, partition, filter, envs)
			}
			if selected == 0 {
				t.Errorf("no constant selects anything by %s", subject)
			}
		}
	}
	subjects(Parse, `id n r s date rush gift.id tags sizes lines.price lines.item.id lines.notes
		total fees state labels labels['a'] rates route route[0][1] stock.amount lines[0].price @props.p @subject @message_id @type @priority`)
	subjects(ParseSelector, "p JMSType JMSMessageID JMSCorrelationID JMSPriority")
}

func TestIndexAgreesWithFilterOnAnyConjunction(t *testing.T) {
	g := newGenerator(4)
	envs, selected := g.messages(60), 0
	eachExpression(g, 150, func(_ parser, e *Expr, _ *Key) {
		preds := []*Expr{e}
		for range g.IntN(7) {
			preds = append(preds, expr(pick(g, "rush = TRUE", "tags = 'a'", "lines.amount = 1", "@type = 'Order'", "4 = @priority")))
		}
		if filter, err := CompileFilter(preds, orderType); err == nil {
			ix, partition := indexOf(t, nil, preds...)
			selected += checkAgreement(t, ix, partition, filter, envs)
		}
	})
	if selected < 100 {
		t.Errorf("only %d messages were selected: the test has lost its variety", selected)
	}
}

func propertyEnv(a, b any) *Env {
	return envOf(message.Builder{AppProperties: codec.Map{{Key: "a", Value: a}, {Key: "b", Value: b}}})
}

// edgyInteger lies near a power of two, where sizes and overflow change.
func (g generator) edgyInteger() int64 { return pick[int64](g, 1, -1)<<g.IntN(64) + g.Int64N(5) - 2 }

func (g generator) number() any {
	return pick[any](g, g.edgyInteger(), float64(g.edgyInteger()), float64(g.edgyInteger())/4, g.NormFloat64()*math.Pow10(g.IntN(600)-300))
}

func (g generator) word(letters ...string) string {
	var word strings.Builder
	for range g.IntN(6) {
		word.WriteString(pick(g, letters...))
	}
	return word.String()
}

func exact(number any) *big.Rat {
	if n, ok := number.(int64); ok {
		return new(big.Rat).SetInt64(n)
	}
	return new(big.Rat).SetFloat64(number.(float64))
}

func TestKeyBytesOrderAsValuesDo(t *testing.T) {
	g := newGenerator(5)
	numbers := func(a, b any) int { return exact(a).Cmp(exact(b)) }
	texts := func(a, b any) int { return slices.Compare([]rune(a.(string)), []rune(b.(string))) }
	text := func() any { return g.word("\x00", "\x01", "a", "ÿ", "\uffff", "😀") }
	for _, c := range []struct {
		key     string // reads @props.a as one of the types
		draw    func() any
		compare func(a, b any) int
	}{
		{"@props.a", g.number, numbers},
		{"@props.a * 1.0", func() any { f, _ := exact(g.number()).Float64(); return f }, numbers},
		{"@props.a", text, texts},
		{"'' || @props.a", text, texts},
		{"n", func() any { return g.edgyInteger() }, numbers},
		{"id", func() any { return g.edgyInteger() }, numbers},
	} {
		values := make([]any, 80)
		for i := range values {
			values[i] = c.draw()
		}
		for direction, sign := range map[string]int{" ASC": 1, "": -1} {
			ix, _ := indexOf(t, order(c.key+direction))
			keyFor := func(v any) string {
				b := message.Builder{AppProperties: codec.Map{{Key: "a", Value: v}}, Value: object{"id": 0}}
				if n, ok := v.(int64); ok {
					b.Value = object{"id": n, "n": n}
				}
				return must(keysOf(ix, envOf(b)))[0].order
			}
			keys := make([]string, len(values))
			for i, v := range values {
				keys[i] = keyFor(v)
			}
			null := keyFor(nil)
			for i, a := range keys {
				if c.key != "id" && (a >= null || strings.HasPrefix(null, a)) { // an id is never NULL
					t.Fatalf("OF %s: %v is not before NULL", c.key+direction, values[i])
				}
				for j, b := range keys {
					if strings.Compare(a, b) != sign*c.compare(values[i], values[j]) || a != b && strings.HasPrefix(a, b) {
						t.Fatalf("OF %s: %#v is %x and %#v is %x", c.key+direction, values[i], a, values[j], b)
					}
				}
			}
		}
	}
}

func TestNumbersCompareExactly(t *testing.T) {
	g := newGenerator(6)
	sign := expr("CASE WHEN @props.a < @props.b THEN -1 WHEN @props.a = @props.b THEN 0 ELSE 1 END")
	for range 2000 {
		n := g.edgyInteger()
		f := pick(g, float64(n), float64(n)+0.5, math.Nextafter(float64(n), 0), float64(g.edgyInteger()))
		if got, want := show(t, sign, propertyEnv(n, f)), strconv.Itoa(exact(n).Cmp(exact(f))); got != want {
			t.Fatalf("%d against %f gives %s, want %s", n, f, got, want)
		}
	}
}

func TestIntegerArithmeticIsExactOrNull(t *testing.T) {
	for symbol, model := range map[string]func(z, a, b *big.Int) *big.Int{
		"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "/": (*big.Int).Quo, "%": (*big.Int).Rem,
	} {
		e := selector("a " + symbol + " b")
		g := newGenerator(7)
		for range 1500 {
			a, b, want := g.edgyInteger(), g.edgyInteger(), "NULL"
			if b != 0 || symbol != "/" && symbol != "%" {
				if result := model(new(big.Int), big.NewInt(a), big.NewInt(b)); result.IsInt64() {
					want = result.String()
				}
			}
			if got := show(t, e, propertyEnv(a, b)); got != want {
				t.Fatalf("%d %s %d = %s, want %s", a, symbol, b, got, want)
			}
		}
	}
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	g := newGenerator(8)
	like, asRegexp := expr("@props.a LIKE @props.b ESCAPE 'é'"), strings.NewReplacer("é%", "%", "é_", "_", "éé", "é", "%", ".*", "_", ".")
	for range 3000 {
		text, pattern := g.word("a", "a", "è", "é", "%", "😀"), g.word("a", "è", "%", "%", "_", "é%", "é_", "éé")
		want := regexp.MustCompile("^" + asRegexp.Replace(pattern) + "$").MatchString(text)
		if got := show(t, like, propertyEnv(text, pattern)); (got == "TRUE") != want {
			t.Fatalf("%q LIKE %q = %s", text, pattern, got)
		}
	}
}

func TestAnIndexNeedsOnlyItsFields(t *testing.T) {
	g := newGenerator(3)
	envs := g.messages(30)
	projected := 0
	eachExpression(g, 400, func(_ parser, e *Expr, _ *Key) {
		of, err := ParseOrder(source.New("", e.String()), Limits{})
		if err != nil {
			of = nil
		}
		ix, _, err := CompileIndex([]*Expr{e}, nil, orderType)
		if err != nil {
			ix, _, err = CompileIndex(nil, of, orderType)
		}
		if err != nil || !ix.ReadsBody() {
			return
		}
		projected++
		for _, env := range envs {
			part := Env{Message: env.Message, Doc: new(typesys.Doc), Type: env.Type, Priority: env.Priority, Enqueued: env.Enqueued}
			if err := part.Doc.Reread(orderType, env.Message, ix.Fields()); err != nil {
				t.Fatal(err)
			}
			if got, want := must(keysOf(ix, &part)), must(keysOf(ix, env)); !slices.Equal(got, want) {
				t.Fatalf("%s gives %q from its own fields, and %q from the whole body", ix.ID(), got, want)
			}
		}
	})
	if projected < 100 {
		t.Errorf("only %d expressions read the body: the test has lost its variety", projected)
	}
}
