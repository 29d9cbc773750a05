package oql

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/typesys/source"
)

// fuzzMessages have a low step limit, to keep each run short and to reach it often.
func fuzzMessages() []*Env {
	envs := append(newGenerator(9).messages(3), workloadEnv())
	for _, env := range envs {
		env.MaxSteps = 2000
	}
	return envs
}

// refused reports whether there is an error, which must have a caret.
func refused(t *testing.T, err error) bool {
	t.Helper()
	if _, ok := errors.AsType[*source.Error](err); err != nil && !ok {
		t.Fatalf("an error with no position: %v", err)
	}
	return err != nil
}

func onlySteps(t *testing.T, err error) {
	t.Helper()
	if err != nil && !errors.Is(err, eval.ErrSteps) {
		t.Fatalf("evaluation failed: %v", err)
	}
}

func fuzzExpressions(f *testing.F, parse parser, seeds productions) {
	g, envs := newGenerator(10), fuzzMessages()
	for range 60 {
		f.Add(g.text(seeds, pick[byte](g, 'B', 'N'), 3))
	}
	f.Fuzz(func(t *testing.T, text string) { exercise(t, parse, text, envs) })
}

// exercise takes a text through every stage and role that will have it.
func exercise(t *testing.T, parse parser, text string, envs []*Env) {
	e, err := parse(source.New("", text), Limits{})
	if refused(t, err) {
		return
	}
	checkCanonical(t, parse, e)
	checkFamily(t, newGenerator(1), []*Expr{e}, nil, envs)
	if filter, err := CompileFilter([]*Expr{e}, orderType); !refused(t, err) {
		ix, partition := indexOf(t, nil, e)
		checkAgreement(t, ix, partition, filter, envs)
	}
	if priority, err := CompilePriority(e, orderType); !refused(t, err) {
		for _, env := range envs {
			_, err := priority.Eval(env)
			onlySteps(t, err)
		}
	}
	if key, err := CompileKey(e, orderType); !refused(t, err) {
		for _, env := range envs {
			_, err := key.Append(nil, env)
			onlySteps(t, err)
		}
	}
}

func FuzzExpression(f *testing.F) { fuzzExpressions(f, Parse, expressionProductions) }

func FuzzSelector(f *testing.F) { fuzzExpressions(f, ParseSelector, selectorProductions) }

func FuzzOrder(f *testing.F) {
	g, envs := newGenerator(11), fuzzMessages()
	for range 30 {
		f.Add(g.text(expressionProductions, 'N', 2) + " ASC, " + g.text(expressionProductions, pick[byte](g, 'S', 'I', 'D', 'B'), 2))
	}
	f.Fuzz(func(t *testing.T, text string) {
		of, err := ParseOrder(source.New("", text), Limits{})
		if refused(t, err) {
			return
		}
		again, err := ParseOrder(source.New("", of.String()), Limits{Size: 4 * defaultSize})
		if err != nil || again.String() != of.String() {
			t.Fatalf("%s does not parse back: %v", of, err)
		}
		checkFamily(t, newGenerator(1), nil, of, envs)
		ix, _, err := CompileIndex(nil, of, orderType)
		if refused(t, err) {
			return
		}
		for _, env := range envs {
			keys, err := keysOf(ix, env)
			if onlySteps(t, err); len(keys) != 1 || keys[0].order == "" {
				t.Fatalf("OF %s gives the keys %q", of, keys)
			}
		}
	})
}

// A fuzzer seldom spells a keyword, so this damages valid texts a token at a time.
func TestDamagedTextsAreRefusedOrWork(t *testing.T) {
	g, envs := newGenerator(12), fuzzMessages()
	spare := strings.Fields(`( ) [ ] CAST AS DECIMAL extra route labels total state , : . @ - || = NOT AND IN IS NULL LIKE ESCAPE BETWEEN CASE WHEN THEN ELSE END
		EXISTS FOR ALL SELECT FROM WHERE DATE INTERVAL NOW() $x MATCHES ASC SUM COUNT lines lines.item tags gift order l s id date blob @props.p 1 'a'`)
	spaced := strings.NewReplacer("(", " ( ", ")", " ) ", "[", " [ ", "]", " ] ", ",", " , ", ":", " : ")
	for range 3000 {
		tokens := strings.Fields(spaced.Replace(g.text(expressionProductions, pick[byte](g, 'B', 'N', 'S'), 2)))
		at := g.IntN(len(tokens))
		tokens = slices.Replace(tokens, at, at+g.IntN(2), pick(g, spare...))
		exercise(t, Parse, strings.Join(tokens, " "), envs)
	}
}
