package ingest

import (
	"slices"

	"github.com/jpmq/jpmq/broker/internal/predicate"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
)

// fewSelections are quicker to evaluate than to look up.
const fewSelections = 3

// selections finds, among many SPs, the few that may select a message. It has an index for
// each type that they were compiled for. It never changes: add and remove return another.
type selections[T any] []typedSelections[T]

type typedSelections[T any] struct {
	typ   *rules.Type
	index predicate.Index[T]
}

func (s selections[T]) find(t *rules.Type) int {
	return slices.IndexFunc(s, func(group typedSelections[T]) bool { return group.typ == t })
}

func (s selections[T]) add(t *rules.Type, value T, guards []oql.Guard) (_ selections[T], e *predicate.Entry[T]) {
	s = slices.Clone(s)
	i := s.find(t)
	if i < 0 {
		i, s = len(s), append(s, typedSelections[T]{typ: t})
	}
	s[i].index, e = s[i].index.Add(value, guards)
	return s, e
}

func (s selections[T]) remove(t *rules.Type, e *predicate.Entry[T]) selections[T] {
	s = slices.Clone(s)
	i := s.find(t)
	s[i].index = s[i].index.Remove(e)
	if s[i].index.Len() == 0 {
		return slices.Delete(s, i, i+1)
	}
	return s
}

// candidates appends those that cover the type of the reader's message, and may select it.
func (s selections[T]) candidates(dst []*predicate.Entry[T], r *Reader) []*predicate.Entry[T] {
	for _, group := range s {
		switch {
		case group.index.Len() > fewSelections && group.typ.CanEvaluate(r.typ):
			dst = group.index.Candidates(dst, &r.Env)
		case group.typ.Covers(r.typ):
			dst = group.index.All(dst)
		}
	}
	return dst
}
