package ingest

import (
	"slices"
	"sync"

	"github.com/jpmq/jpmq/broker/internal/predicate"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
)

// A BranchIndex indexes the WHERE clauses of one list of branches. A clause is compiled for
// each type of message, so the first sender of a type files them for that. The zero value is ready.
type BranchIndex struct {
	byType sync.Map // *rules.Type → func() predicate.Index[int], of positions in the list
}

func (ix *BranchIndex) of(t *rules.Type, branches []Branch) predicate.Index[int] {
	build, known := ix.byType.Load(t)
	if !known {
		build, _ = ix.byType.LoadOrStore(t, sync.OnceValue(func() predicate.Index[int] { return indexBranches(t, branches) }))
	}
	return build.(func() predicate.Index[int])()
}

func indexBranches(t *rules.Type, branches []Branch) (index predicate.Index[int]) {
	for i, branch := range branches {
		if branch.Feeds == nil {
			index, _ = index.Add(i, nil)
		}
		for _, feed := range branch.Feeds {
			filter, _ := feed.FilterFor(t.Def)
			if t == rules.Untyped { // it may get a type in the branch
				filter = feed.Precheck()
			}
			var guards []oql.Guard
			if filter != nil {
				guards = filter.Guards()
			}
			index, _ = index.Add(i, guards)
		}
	}
	return index
}

// candidateBranches appends, in order, the positions of the branches that the reader's message may take.
func (r *Reader) candidateBranches(dst []int, routes *Routes, t *rules.Type) []int {
	if routes.BranchIndex == nil || len(routes.Branches) <= fewSelections {
		for i := range routes.Branches {
			dst = append(dst, i)
		}
		return dst
	}
	r.Env.Budget = allowance(uint32(r.Env.Size))
	r.feeds = routes.BranchIndex.of(t, routes.Branches).Candidates(r.feeds[:0], &r.Env)
	r.Env.Budget = 0
	for _, candidate := range r.feeds {
		dst = append(dst, candidate.Value)
	}
	clear(r.feeds)
	return slices.Compact(dst)
}
