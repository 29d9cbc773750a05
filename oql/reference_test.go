package oql

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"testing"
)

// A model is a random expression, with a plain way to compute it from a body held as
// Go maps and slices. Every number is exact, and nil is NULL.
type model[T any] struct {
	text string
	eval func(scope object) T
}

// part returns what a body has at a path of keys and positions, or nil.
func part(v any, path ...any) any {
	for _, step := range path {
		if key, ok := step.(string); ok {
			entries, _ := v.(object)
			v = entries[key]
			continue
		}
		items, _ := v.([]any)
		if step.(int) >= len(items) {
			return nil
		}
		v = items[step.(int)]
	}
	return v
}

func itemsOf(v any) []any {
	switch v := v.(type) {
	case nil:
		return nil
	case []any:
		return v
	case object:
		var values []any
		for _, key := range slices.Sorted(maps.Keys(v)) {
			values = append(values, v[key])
		}
		return values
	}
	return []any{v}
}

// ratOf reads a number, or else a text if the field is a DECIMAL.
func ratOf(v any, isDecimal bool) *big.Rat {
	if _, isText := v.(string); isText && !isDecimal {
		return nil
	}
	number, _ := new(big.Rat).SetString(fmt.Sprint(v))
	return number
}

// within34Digits returns x if a DECIMAL can hold it.
func within34Digits(x *big.Rat) *big.Rat {
	places, _ := x.FloatPrec()
	if len(strings.Trim(strings.Replace(x.FloatString(places), ".", "", 1), "-0")) > 34 {
		return nil
	}
	return x
}

// A numberPath is a path to a number, or to what may be one.
type numberPath struct {
	text  string
	steps []any
}

func (p numberPath) isDecimal() bool { return p.steps[0] != "extra" && p.steps[0] != "meta" }

// decimalLeaf gives a DECIMAL: adding one makes a DECIMAL of any other number.
func (g generator) decimalLeaf(variables []numberPath) model[*big.Rat] {
	const zero = "CAST(0 AS DECIMAL) + "
	if g.IntN(5) == 0 {
		literal := pick(g, "0.1", "3", "-2.50", "0.10000000000000000001", "1e19")
		return model[*big.Rat]{zero + literal, func(object) *big.Rat { return ratOf(literal, true) }}
	}
	i, j, key := g.IntN(3), g.IntN(3), pick(g, "a", "17", "b")
	path := pick(g, slices.Concat(variables, variables, []numberPath{
		{"total", []any{"total"}},
		{fmt.Sprintf("fees[%d]", i), []any{"fees", i}},
		{"rates['" + key + "']", []any{"rates", key}},
		{fmt.Sprintf("route[%d][%d]", i, j), []any{"route", i, j}},
		{fmt.Sprintf("lines[%d].amount", i), []any{"lines", i, "amount"}},
		{"stock['" + key + "'].amount", []any{"stock", key, "amount"}},
		{"extra." + key, []any{"extra", key}},
		{fmt.Sprintf("meta.%s[%d]", key, i), []any{"meta", key, i}},
	})...)
	return model[*big.Rat]{zero + path.text, func(scope object) *big.Rat { return ratOf(part(scope, path.steps...), path.isDecimal()) }}
}

// binding makes "v IN path", and a model of the scopes in which v has each item.
func (g generator) binding(variables []numberPath) (model[[]object], []numberPath) {
	name := fmt.Sprint("v", len(variables))
	over := pick(g, []struct {
		numberPath
		then numberPath // from an item to a number
	}{
		{numberPath: numberPath{"fees", []any{"fees"}}},
		{numberPath: numberPath{"rates", []any{"rates"}}},
		{numberPath: numberPath{"route[0]", []any{"route", 0}}},
		{numberPath{"route", []any{"route"}}, numberPath{"[1]", []any{1}}},
		{numberPath{"stock", []any{"stock"}}, numberPath{".amount", []any{"amount"}}},
		{numberPath: numberPath{"extra", []any{"extra"}}},
	}...)
	scopes := func(scope object) (each []object) {
		for _, item := range itemsOf(part(scope, over.steps...)) {
			inner := maps.Clone(scope)
			if inner[name] = item; !over.isDecimal() && ratOf(item, false) == nil {
				inner[name] = nil
			}
			each = append(each, inner)
		}
		return each
	}
	variable := numberPath{name + over.then.text, append([]any{name}, over.then.steps...)}
	return model[[]object]{name + " IN " + over.text, scopes}, append(slices.Clip(variables), variable)
}

func (g generator) decimal(depth int, variables []numberPath) model[*big.Rat] {
	if depth == 0 {
		return g.decimalLeaf(variables)
	}
	if g.IntN(3) == 0 {
		return g.aggregate(depth, variables)
	}
	x, y := g.decimal(depth-1, variables), g.decimal(g.IntN(depth), variables)
	symbol := pick(g, "+", "-", "*", ",")
	if symbol == "," {
		return model[*big.Rat]{"COALESCE(" + x.text + ", " + y.text + ")", func(scope object) *big.Rat {
			if a := x.eval(scope); a != nil {
				return a
			}
			return y.eval(scope)
		}}
	}
	apply := map[string]func(z, a, b *big.Rat) *big.Rat{"+": (*big.Rat).Add, "-": (*big.Rat).Sub, "*": (*big.Rat).Mul}[symbol]
	return model[*big.Rat]{"(" + x.text + ") " + symbol + " (" + y.text + ")", func(scope object) *big.Rat {
		a, b := x.eval(scope), y.eval(scope)
		if a == nil || b == nil {
			return nil
		}
		return within34Digits(apply(new(big.Rat), a, b))
	}}
}

func (g generator) aggregate(depth int, variables []numberPath) model[*big.Rat] {
	from, variables := g.binding(variables)
	name, item, where := pick(g, "SUM", "MIN", "MAX"), g.decimal(depth-1, variables), g.condition(depth-1, variables)
	return model[*big.Rat]{name + "(SELECT " + item.text + " FROM " + from.text + " WHERE " + where.text + ")", func(scope object) *big.Rat {
		var values []*big.Rat
		for _, inner := range from.eval(scope) {
			if v := item.eval(inner); v != nil && where.eval(inner) {
				values = append(values, v)
			}
		}
		switch {
		case name == "SUM":
			sum := new(big.Rat)
			for i := 0; i < len(values) && sum != nil; i++ {
				sum = within34Digits(sum.Add(sum, values[i]))
			}
			return sum
		case len(values) == 0:
			return nil
		case name == "MIN":
			return slices.MinFunc(values, (*big.Rat).Cmp)
		}
		return slices.MaxFunc(values, (*big.Rat).Cmp)
	}}
}

// condition models only whether it is TRUE.
func (g generator) condition(depth int, variables []numberPath) model[bool] {
	if depth > 0 && g.IntN(2) == 0 {
		from, variables := g.binding(variables)
		all, body := g.IntN(2) == 0, g.condition(depth-1, variables)
		return model[bool]{map[bool]string{true: "FOR ALL ", false: "EXISTS "}[all] + from.text + ": " + body.text, func(scope object) bool {
			return all != slices.ContainsFunc(from.eval(scope), func(inner object) bool { return body.eval(inner) != all })
		}}
	}
	x, y := g.decimal(depth, variables), g.decimal(0, variables)
	test := pick(g, "%s < %s", "%s <> %s", "%s IN (0.1, %s)", "%s BETWEEN 0.1 AND %s", "%s IS NULL OR %s IS NOT NULL")
	return model[bool]{fmt.Sprintf(test, x.text, y.text), func(scope object) bool {
		a, b, tenth := x.eval(scope), y.eval(scope), big.NewRat(1, 10)
		switch strings.Fields(test)[1] {
		case "IS":
			return a == nil || b != nil
		case "IN":
			return a != nil && (a.Cmp(tenth) == 0 || b != nil && a.Cmp(b) == 0)
		case "BETWEEN":
			return a != nil && b != nil && a.Cmp(tenth) >= 0 && a.Cmp(b) <= 0
		case "<":
			return a != nil && b != nil && a.Cmp(b) < 0
		}
		return a != nil && b != nil && a.Cmp(b) != 0
	}}
}

func TestEvaluationAgreesWithAPlainModel(t *testing.T) {
	g := newGenerator(16)
	bodies, envs := make([]object, 30), make([]*Env, 30)
	for i := range bodies {
		bodies[i] = g.body()
		envs[i] = jsonEnv(string(must(json.Marshal(bodies[i]))))
	}
	results := map[string]bool{}
	for range 400 {
		number, condition := g.decimal(g.IntN(3), nil), g.condition(g.IntN(3), nil)
		probe, filter := must(CompileProbe(expr(number.text), orderType)), must(CompileFilter([]*Expr{expr(condition.text)}, orderType))
		for i, body := range bodies {
			got, want := fmt.Sprint(ratOf(must(probe.Eval(envs[i])), true)), fmt.Sprint(number.eval(body))
			if got != want {
				t.Fatalf("%s is %s, want %s, on %s", number.text, got, want, must(json.Marshal(body)))
			}
			if got := must(filter.Match(envs[i])); got != condition.eval(body) {
				t.Fatalf("%s is %v on %s", condition.text, got, must(json.Marshal(body)))
			}
			results[want] = true
		}
	}
	if len(results) < 100 {
		t.Errorf("only %d different results: the test has lost its variety", len(results))
	}
}
