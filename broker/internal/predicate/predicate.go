// Package predicate finds, among many selections, the few that may match a message.
//
// Each selection is filed under one of its guards (see [oql.Guard]). For a message, each
// distinct subject is evaluated once, and its values are looked up in a tree of ranges.
// The result has every selection that matches, and perhaps others: the caller still
// evaluates each.
//
// An Index never changes. Adding or removing makes a new one that shares nearly all its
// memory with the old, so senders read the latest through an atomic pointer, with no lock.
package predicate

import (
	"cmp"
	"slices"

	"github.com/jpmq/jpmq/oql"
)

// An Index holds selections that were compiled for one message type. The zero Index is empty.
type Index[T any] struct {
	subjects  []subject[T]
	unguarded *node[T]
	entries   int
	serial    uint64 // the next for a range
}

type subject[T any] struct {
	*oql.Subject
	ranges *node[T]
}

// An Entry is one selection in an Index.
type Entry[T any] struct {
	Value T

	guard  oql.Guard
	serial uint64 // of its first range; the others follow
}

// Len returns the number of entries.
func (ix Index[T]) Len() int { return ix.entries }

// Add returns an index that also has a selection with these guards. One with none is
// a candidate for every message.
func (ix Index[T]) Add(value T, guards []oql.Guard) (Index[T], *Entry[T]) {
	e := &Entry[T]{Value: value, guard: ix.leastCrowded(guards), serial: ix.serial}
	ix.entries++
	ix.serial += uint64(max(len(e.guard), 1))
	if e.guard == nil {
		ix.unguarded = ix.unguarded.with(&node[T]{serial: e.serial, entry: e})
		return ix, e
	}
	ix.subjects = slices.Clone(ix.subjects)
	for i, r := range e.guard {
		at, found := ix.find(r.Subject)
		if !found {
			ix.subjects = slices.Insert(ix.subjects, at, subject[T]{Subject: r.Subject})
		}
		s := &ix.subjects[at]
		s.ranges = s.ranges.with(&node[T]{low: r.Low, high: r.High, serial: e.serial + uint64(i), entry: e})
	}
	return ix, e
}

// Remove returns an index without e, which must be in ix.
func (ix Index[T]) Remove(e *Entry[T]) Index[T] {
	ix.entries--
	if e.guard == nil {
		ix.unguarded = ix.unguarded.without("", e.serial)
		return ix
	}
	ix.subjects = slices.Clone(ix.subjects)
	for i, r := range e.guard {
		at, _ := ix.find(r.Subject)
		s := &ix.subjects[at]
		s.ranges = s.ranges.without(r.Low, e.serial+uint64(i))
		if s.ranges == nil {
			ix.subjects = slices.Delete(ix.subjects, at, at+1)
		}
	}
	return ix
}

func (ix Index[T]) find(wanted *oql.Subject) (at int, found bool) {
	return slices.BinarySearchFunc(ix.subjects, wanted.ID(), func(s subject[T], id string) int { return cmp.Compare(s.ID(), id) })
}

// leastCrowded returns the guard that overlaps the fewest ranges in the index. Of
// thousands of "region = 'eu' AND customer = ...", that files all but one by customer.
func (ix Index[T]) leastCrowded(guards []oql.Guard) oql.Guard {
	const (
		enough     = 64
		mostRanges = 256 // filing a longer list would hold the caller's lock for too long
	)
	var best oql.Guard
	fewest := enough + 1
	for _, g := range guards {
		if len(g) > mostRanges {
			continue
		}
		crowd := 0
		for _, r := range g {
			if at, found := ix.find(r.Subject); found {
				crowd += ix.subjects[at].ranges.countOverlaps(r.Low, r.High, enough-crowd)
			}
		}
		if crowd < fewest {
			best, fewest = g, crowd
		}
	}
	return best
}

// All appends every entry, as Candidates does some.
func (ix Index[T]) All(dst []*Entry[T]) []*Entry[T] {
	start := len(dst)
	dst = ix.unguarded.appendAll(dst)
	for _, s := range ix.subjects {
		dst = s.ranges.appendAll(dst)
	}
	return distinct(dst, start)
}

// Candidates appends the entries that may match the message in env, once each, in the
// order in which they were added. It allocates nothing if dst has room.
func (ix Index[T]) Candidates(dst []*Entry[T], env *oql.Env) []*Entry[T] {
	start := len(dst)
	dst = ix.unguarded.appendAll(dst)
	for _, s := range ix.subjects {
		// Many values may each be in many ranges. Past this, taking all of them costs less.
		before, tooMany := len(dst), len(dst)+2*ix.entries
		err := s.Values(env, func(value []byte) {
			if len(dst) <= tooMany {
				dst = s.ranges.appendHolding(dst, value)
			}
		})
		if err != nil || len(dst) > tooMany {
			dst = s.ranges.appendAll(dst[:before])
		}
	}
	return distinct(dst, start)
}

// distinct sorts the entries from start on, and leaves out repeats.
func distinct[T any](dst []*Entry[T], start int) []*Entry[T] {
	found := dst[start:]
	slices.SortFunc(found, func(a, b *Entry[T]) int { return cmp.Compare(a.serial, b.serial) })
	return dst[:start+len(slices.Compact(found))]
}
