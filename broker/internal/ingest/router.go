package ingest

import (
	"slices"
	"sync"

	"github.com/jpmq/jpmq/broker/internal/predicate"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
)

// A Router indexes the filters of one topic's routes, so that a send evaluates only the
// few that may match. It is kept from one version of the Routes to the next, and the first
// sender to use a version files what has changed. The zero Router is ready.
type Router struct {
	mu      sync.Mutex
	filters selections[routeFilter]
	filed   map[routeFilter]*predicate.Entry[routeFilter]
}

type routeFilter struct {
	typ    *rules.Type
	filter *oql.Filter
}

// A RouteIndex is a Router as of one version of Routes.To. Positions are those in that list.
type RouteIndex struct {
	router    *Router
	once      sync.Once
	filters   selections[routeFilter]
	positions map[routeFilter]int
	always    []int // the positions that are not indexed
}

// NewIndex returns the index for a new list of routes.
func (r *Router) NewIndex() *RouteIndex { return &RouteIndex{router: r} }

func (ix *RouteIndex) build(routes *Routes) {
	ix.positions = make(map[routeFilter]int, len(routes.To))
	for i := range routes.To {
		f := routeFilter{routes.To[i].Type, routes.To[i].Filter}
		if _, repeated := ix.positions[f]; repeated || f.filter == nil {
			ix.always = append(ix.always, i)
		} else {
			ix.positions[f] = i
		}
	}
	ix.filters = ix.router.update(ix.positions)
}

// update makes the router hold exactly some filters, and returns their index.
func (r *Router) update(wanted map[routeFilter]int) selections[routeFilter] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.filed == nil {
		r.filed = map[routeFilter]*predicate.Entry[routeFilter]{}
	}
	for f, entry := range r.filed {
		if _, stays := wanted[f]; !stays {
			r.filters = r.filters.remove(f.typ, entry)
			delete(r.filed, f)
		}
	}
	for f := range wanted {
		if r.filed[f] == nil {
			r.filters, r.filed[f] = r.filters.add(f.typ, f, f.filter.Guards())
		}
	}
	return r.filters
}

// candidateRoutes returns, in order, the positions of the routes that the reader's message
// may take. They are valid until the next call.
func (r *Reader) candidateRoutes(routes *Routes, filtered bool) []int {
	r.positions = r.positions[:0]
	if !filtered || routes.Index == nil || len(routes.To) <= fewSelections {
		for i := range routes.To {
			r.positions = append(r.positions, i)
		}
		return r.positions
	}
	ix := routes.Index
	ix.once.Do(func() { ix.build(routes) })
	r.positions = append(r.positions, ix.always...)
	r.Env.Budget = allowance(uint32(r.Env.Size)) // past it, the filters in question are all candidates
	r.filters = ix.filters.candidates(r.filters[:0], r)
	r.Env.Budget = 0
	for _, candidate := range r.filters {
		r.positions = append(r.positions, ix.positions[candidate.Value])
	}
	clear(r.filters)
	slices.Sort(r.positions)
	return r.positions
}
