package oql

import (
	"slices"

	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/oql/internal/guard"
)

// A Guard is a quick test that is passed by every message which a program selects, and
// may be by others: that it has a value in one of some ranges. The guards of many
// programs can be indexed, to find the few that are worth running on a message.
type Guard []Range

// A Range holds the values of its subject whose bytes are from Low to High, both included.
type Range struct {
	Subject   *Subject
	Low, High string
}

// A Subject is the expression whose values a [Range] is about.
type Subject struct {
	id      string
	program eval.Subject
}

// ID is the same for subjects of one type that have the same values.
func (s *Subject) ID() string { return s.id }

// Values yields the bytes of each value but NULL. They are valid during the call, which
// must not use env. After an error it has yielded nothing, and any guard may be passed.
func (s *Subject) Values(env *Env, yield func([]byte)) error {
	return s.program.Values(env.load(), yield)
}

// Guards returns a guard for each term that is made of equalities, IN lists, ranges, and
// patterns with a fixed start. Any one of them will do. There may be none.
func (f *Filter) Guards() []Guard { return compileGuards(guard.Of(f.conditions)) }

// Guards is as [Filter.Guards], for being in any partition.
func (ix *Index) Guards() []Guard { return compileGuards(guard.Of(ix.conditions)) }

// Guards is as [Filter.Guards], for a row of the member's partition. They read the row
// from [Env.SetRow], and hold at any time. Their subjects have no constants, so all the
// members of a family have only a few between them.
func (m *Member) Guards() []Guard { return m.guards }

func rowGuards(conditions []*check.Expr) []Guard {
	hasConstant := func(r guard.Range) bool {
		return r.Subject.X.Contains(check.Const) || r.Subject.X.Contains(check.InSet)
	}
	return compileGuards(slices.DeleteFunc(guard.Of(conditions), func(g guard.Guard) bool { return slices.ContainsFunc(g, hasConstant) }))
}

func compileGuards(all []guard.Guard) []Guard {
	var guards []Guard
	subjects := map[string]*Subject{}
	for _, ranges := range all {
		g := make(Guard, len(ranges))
		for i, r := range ranges {
			s := r.Subject
			if subjects[s.Identity] == nil {
				subjects[s.Identity] = &Subject{s.Identity, eval.CompileSubject(s.Loops, s.X)}
			}
			g[i] = Range{subjects[s.Identity], r.Low, r.High}
		}
		guards = append(guards, g)
	}
	return guards
}
