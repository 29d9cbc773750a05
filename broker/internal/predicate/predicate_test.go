package predicate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var jobType = must(typesys.Parse(source.New("", `DEFINE MESSAGETYPE Job;
  NODE job; n: INTEGER; r: OPTIONAL REAL; s: STRING; sizes: LIST OF INTEGER; END;
  ROOT job;
END;`)))

// filterOf compiles an SP, or after # a selector.
func filterOf(text string) *oql.Filter {
	parse := oql.Parse
	text, isSelector := strings.CutPrefix(text, "#")
	if isSelector {
		parse = oql.ParseSelector
	}
	return must(oql.CompileFilter([]*oql.Expr{must(parse(source.New("", text), oql.Limits{}))}, jobType))
}

func job(n int, r float64, sizes ...int) *oql.Env {
	list := strings.ReplaceAll(fmt.Sprint(sizes), " ", ",")
	b := message.Builder{
		Data:          fmt.Appendf(nil, `{"n": %d, "r": %v, "s": "k%d.x", "sizes": %s}`, n, r, n, list),
		AppProperties: codec.Map{{Key: "p", Value: n}, {Key: "region", Value: "eu"}},
	}
	env := &oql.Env{Message: new(message.Message), Doc: new(typesys.Doc)}
	env = must(env, env.Message.Parse(must(b.Append(nil))))
	return must(env, env.Doc.Read(jobType, env.Message, 0))
}

// selective are forms of which one constant matches job(constant, constant+0.5, constant).
var selective = []string{
	"n = ?", "n IN (?, -7, 1000000)", "s IN ('k?.x', 'other')", "r BETWEEN ? AND ?.9", "r > ? AND r < ?.9 AND n >= 0", "sizes = ?", "#p = ?.0",
	"@props.region = 'eu' AND n = ?", "#region = 'eu' AND p BETWEEN ? AND ?.5", "s MATCHES 'k?.x.#'", "s LIKE 'k?._'", "n = ? OR r = ?.25",
}

func TestFewCandidatesAmongThousands(t *testing.T) {
	for _, form := range selective {
		var ix Index[int]
		for i := range 1500 {
			ix, _ = ix.Add(i, filterOf(strings.ReplaceAll(form, "?", strconv.Itoa(i))).Guards())
		}
		env := job(1234, 1234.5, 1234)
		found := ix.Candidates(nil, env)
		if len(found) > 2 || !slices.ContainsFunc(found, func(e *Entry[int]) bool { return e.Value == 1234 }) {
			t.Errorf("%s: %d candidates", form, len(found))
		}
		if allocs := testing.AllocsPerRun(5, func() { ix.Candidates(found[:0], env) }); allocs > 0 {
			t.Errorf("%s: %v allocations", form, allocs)
		}
	}
}

func TestSnapshotsMissNoMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	forms := []string{
		"n = ?", "? < n", "r <= ?", "n IN (?, ?, ?)", "n NOT IN (?)", "n <> ?", "r BETWEEN ? AND ?", "sizes BETWEEN ? AND ?", "sizes > ? AND sizes < ?",
		"n > ? AND n < ?", "n = ? OR r > ?", "n = ? OR n * r > n", "n % 3 = ?", "#p NOT BETWEEN ? AND ?", "s LIKE 'k?%'", "s > 'k?'", "TRUE",
	}
	type snapshot struct {
		index   Index[*oql.Filter]
		entries []*Entry[*oql.Filter]
	}
	var now snapshot
	var history []snapshot
	for range 600 {
		now.entries = slices.Clone(now.entries)
		if at := random.IntN(len(now.entries) + 60); at < len(now.entries) {
			now.index = now.index.Remove(now.entries[at])
			now.entries = slices.Delete(now.entries, at, at+1)
		} else {
			text := forms[random.IntN(len(forms))]
			for strings.Contains(text, "?") {
				text = strings.Replace(text, "?", strconv.Itoa(random.IntN(20)), 1)
			}
			filter := filterOf(text)
			index, entry := now.index.Add(filter, filter.Guards())
			now = snapshot{index, append(now.entries, entry)}
		}
		history = append(history, now)
	}
	for _, then := range history {
		env := job(random.IntN(20), float64(random.IntN(40))/2, random.Perm(20)[:random.IntN(20)]...)
		env.MaxSteps = []int{0, 0, 12}[random.IntN(3)]
		found := then.index.Candidates(nil, env)
		env.MaxSteps = 0
		want := slices.DeleteFunc(slices.Clone(then.entries), func(e *Entry[*oql.Filter]) bool {
			return !slices.Contains(found, e) && !must(e.Value.Match(env))
		})
		if !slices.Equal(found, want) || then.index.Len() != len(then.entries) {
			t.Fatalf("got %d candidates, want %d", len(found), len(want))
		}
	}
	for _, e := range now.entries {
		now.index = now.index.Remove(e)
	}
	if len(now.index.subjects) > 0 || now.index.unguarded != nil {
		t.Error("an emptied index holds something")
	}
}

// BenchmarkCandidates includes evaluating the candidates.
func BenchmarkCandidates(b *testing.B) {
	for name, form := range map[string]string{"equal": "n = ?", "in": "s IN ('k?.x', 'j?')", "range": "r BETWEEN ? AND ?.9"} {
		for _, count := range []int{1, 5000} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				var ix Index[*oql.Filter]
				var envs []*oql.Env
				for i := range count {
					filter := filterOf(strings.ReplaceAll(form, "?", strconv.Itoa(i)))
					ix, _ = ix.Add(filter, filter.Guards())
					envs = append(envs, job(i, float64(i)+0.5))
				}
				var found []*Entry[*oql.Filter]
				for i := 0; b.Loop(); i++ {
					env := envs[i*7919%count]
					found = ix.Candidates(found[:0], env)
					if len(found) != 1 || !must(found[0].Value.Match(env)) {
						b.Fatalf("%d candidates", len(found))
					}
				}
			})
		}
	}
}
