package oql

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestCancelStopsAnEvaluationInProgress(t *testing.T) {
	const endless = "SUM(SELECT a FROM a IN sizes, b IN sizes, c IN sizes, d IN sizes, e IN sizes, f IN sizes)"
	sp, _ := indexOf(t, nil, expr(endless+" > 0"))
	of, _ := indexOf(t, order(endless))
	manyOf, _ := indexOf(t, order(endless), expr("sizes = 1"))
	yield := func([]byte, int) { t.Error("an interrupted evaluation yielded a key") }
	for role, evaluate := range map[string]func(*Env) error{
		"SP":           func(env *Env) error { return sp.Keys(env, yield) },
		"OF":           func(env *Env) error { return of.Keys(env, yield) },
		"OF with many": func(env *Env) error { return manyOf.Keys(env, yield) },
		"PCF": func(env *Env) error {
			_, err := must(CompilePriority(expr(endless), orderType)).Eval(env)
			return err
		},
		"key": func(env *Env) error {
			_, err := must(CompileKey(expr(endless), orderType)).Append(nil, env)
			return err
		},
		"LIKE": func(env *Env) error {
			_, err := must(CompileFilter([]*Expr{expr("s LIKE '%" + strings.Repeat("a", 60_000) + "b'")}, orderType)).Match(env)
			return err
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		env := costly()
		env.MaxSteps, env.Cancel = math.MaxInt, ctx.Done()
		go cancel()
		if err := evaluate(env); !errors.Is(err, ErrInterrupted) {
			t.Errorf("%s: got %v", role, err)
		}
		env.Cancel = nil
		checkValues(t, expr, env, "SUM(SELECT 1 FROM a IN sizes, b IN sizes) => 1000000")
	}
}

// A budget either interrupts, or changes nothing. Steps says which it will do.
func TestBudgetInterruptsOrChangesNothing(t *testing.T) {
	g := newGenerator(13)
	envs, interrupted := g.messages(10), 0
	eachExpression(g, 300, func(_ parser, e *Expr, _ *Key) {
		preds := []*Expr{e, expr(pick(g, "TRUE", "tags = 'a'", "lines.amount = 1"))}
		ix, _, err := CompileIndex(preds, order("SUM(lines.price), UPPER(s)"), orderType)
		if err != nil {
			return
		}
		for _, env := range envs {
			env.MaxSteps, env.Budget = pick(g, 0, 30, 100), 0
			want, wantErr := keysOf(ix, env)
			steps := env.Steps()
			env.Budget = max(pick(g, steps, steps-1, g.IntN(2*steps+1)), 1)
			got, err := keysOf(ix, env)
			switch {
			case errors.Is(err, ErrInterrupted):
				interrupted++
				if got != nil || env.Budget >= steps {
					t.Fatalf("%s takes %d steps; interrupted at %d, it gives %q", e, steps, env.Budget, got)
				}
			case !slices.Equal(got, want) || (err == nil) != (wantErr == nil) || err == nil && env.Budget < steps:
				t.Fatalf("%s gives %q, %v in %d steps, but %q, %v with a budget of %d", e, want, wantErr, steps, got, err, env.Budget)
			}
		}
	})
	if interrupted < 100 {
		t.Errorf("only %d evaluations were interrupted: the test has lost its variety", interrupted)
	}
}

func TestStepsAreWhatTheLimitCounts(t *testing.T) {
	filter, env := must(CompileFilter([]*Expr{expr("NOT EXISTS a IN sizes: EXISTS b IN sizes: a + b < 0")}, orderType)), costly()
	env.MaxSteps = 0
	must(filter.Match(env))
	steps := env.Steps()
	for limit, want := range map[int]bool{steps: true, steps - 1: false} {
		env.MaxSteps = limit
		if got, err := filter.Match(env); got != want || errors.Is(err, ErrInterrupted) {
			t.Errorf("needing %d steps of %d gives %v, %v", steps, limit, got, err)
		}
	}
}
