// Package guard derives, from conditions, simple tests that every message which meets
// them passes: that some value of it lies in one of a few ranges.
package guard

import (
	"bytes"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// A Subject is an expression with a value for each turn of its loops.
type Subject struct {
	Loops    []*check.Loop
	X        *check.Expr
	Identity string
}

// A Range holds the values of a subject whose value.AppendOrder bytes are from Low
// to High, both included.
type Range struct {
	Subject   *Subject
	Low, High string
}

// A Guard passes a message that has a value in any of its ranges.
type Guard []Range

// aboveAll sorts after the bytes of every value.
const aboveAll = value.NullOrder

// Of returns guards that each pass whatever makes all the conditions TRUE. Those made
// of single values come first.
func Of(conditions []*check.Expr) []Guard {
	guards := scope{}.all(conditions)
	slices.SortStableFunc(guards, func(a, b Guard) int { return a.looseness() - b.looseness() })
	return guards
}

func (g Guard) looseness() int {
	switch r := g[0]; {
	case r.Low == r.High:
		return 0
	case r.Low != "" && r.High != aboveAll:
		return 1
	}
	return 2
}

// scope is what is around a condition.
type scope struct {
	loops []*check.Loop
	local *Subject // of the innermost Let; nil if that cannot be one
}

func (s scope) of(e *check.Expr) []Guard {
	switch e.Op {
	case check.And:
		return s.all(e.Args)
	case check.Or:
		return s.any(e.Args)
	case check.Let:
		s.local = s.subject(e.Args[0])
		return s.of(e.Args[1])
	case check.Exists:
		s.loops = slices.Concat(s.loops, e.Loops)
		return s.of(e.Args[0])
	case check.Compare:
		return s.comparison(e)
	case check.InSet:
		points := make(Guard, len(e.Set))
		for i, v := range e.Set {
			points[i] = only(v)
		}
		return s.on(e.Args[0], points...)
	case check.Like, check.Matches:
		return s.prefix(e)
	}
	return nil
}

// all joins the ranges that one value must lie in, as in x > 1 AND x < 5. Those of an
// inner loop may each be met by another value.
func (s scope) all(conditions []*check.Expr) []Guard {
	var guards []Guard
	joined := map[string]*Range{}
	for _, condition := range conditions {
		for _, g := range s.of(condition) {
			r := &g[0]
			if len(g) > 1 || len(r.Subject.Loops) > len(s.loops) {
				guards = append(guards, g)
			} else if first := joined[r.Subject.Identity]; first != nil {
				first.Low, first.High = max(first.Low, r.Low), min(first.High, r.High)
			} else {
				joined[r.Subject.Identity] = r
				guards = append(guards, g)
			}
		}
	}
	return guards
}

func (s scope) any(conditions []*check.Expr) []Guard {
	if len(conditions) == 1 {
		return s.of(conditions[0])
	}
	var union Guard
	for _, condition := range conditions {
		guards := s.of(condition)
		if len(guards) == 0 {
			return nil
		}
		union = append(union, slices.MinFunc(guards, func(a, b Guard) int { return a.looseness() - b.looseness() })...)
	}
	return []Guard{union}
}

func (s scope) comparison(e *check.Expr) []Guard {
	x, constant := e.Args[0], e.Args[1]
	below, above := e.Relation&check.Less != 0, e.Relation&check.Greater != 0
	if x.Op == check.Const {
		x, constant, below, above = constant, x, above, below
	}
	if constant.Op != check.Const || constant.Value.Kind == value.Null || below && above {
		return nil
	}
	r := only(constant.Value)
	if below {
		r.Low = ""
	}
	if above {
		r.High = aboveAll
	}
	return s.on(x, r)
}

// prefix guards LIKE or MATCHES by what its pattern has before the first wildcard.
func (s scope) prefix(e *check.Expr) []Guard {
	if e.Args[1].Value.Kind != value.String {
		return nil
	}
	start, wildcards := e.Args[1].Value.Bytes(), "%_"+e.Name
	if e.Op == check.Matches {
		wildcards = "*#"
	}
	end := bytes.IndexAny(start, wildcards)
	switch end {
	case -1:
		return s.on(e.Args[0], only(value.OfString(start)))
	case 0:
		return nil
	}
	ranges := []Range{startingWith(start[:end])}
	if words, ok := bytes.CutSuffix(start[:end], []byte(".")); ok && e.Op == check.Matches {
		ranges = append(ranges, only(value.OfString(words))) // "a.#" matches "a"
	}
	return s.on(e.Args[0], ranges...)
}

func only(v value.Value) Range {
	at := string(value.AppendOrder(nil, v))
	return Range{Low: at, High: at}
}

// startingWith takes UTF-8, whose last byte is never the highest.
func startingWith(prefix []byte) Range {
	const terminator = "\x00\x00"
	low := strings.TrimSuffix(only(value.OfString(prefix)).Low, terminator)
	high := []byte(low)
	high[len(high)-1]++
	return Range{Low: low, High: string(high)}
}

// on returns the guard that x is in one of the ranges, if x can be a subject.
func (s scope) on(x *check.Expr, ranges ...Range) []Guard {
	subject := s.subject(x)
	if subject == nil {
		return nil
	}
	for i := range ranges {
		ranges[i].Subject = subject
	}
	return []Guard{ranges}
}

func (s scope) subject(x *check.Expr) *Subject {
	switch {
	case x.Op == check.Local:
		return s.local
	case x.Op == check.Const, x.HasFreeLocal(), x.Contains(check.Now):
		return nil
	}
	return &Subject{s.loops, x, check.Identity(s.loops, x)}
}
