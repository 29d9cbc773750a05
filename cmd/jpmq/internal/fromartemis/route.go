package fromartemis

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/typesys/source"
)

// A stop is a message's arrival at an address.
type stop struct {
	*address
	routing routing
	// alone leaves out the wildcard addresses that match it, since their patterns cover that.
	alone bool
}

type route = topology.Route[stop]

// connect writes the FROM clauses.
func (im *importer) connect() error {
	known := map[stop][]route{}
	routes := func(at stop) []route {
		if _, done := known[at]; !done {
			known[at] = im.routes(at)
		}
		return known[at]
	}
	exceptions := map[*address][]string{} // by wildcard address, the topics that its pattern leaves out
	for _, a := range im.sortedAddresses() {
		if a.topic == nil {
			continue
		}
		start := stop{a, a.routing, im.patternsCover(a)}
		if !start.alone {
			for _, w := range im.matching(a)[1:] {
				exceptions[w] = append(exceptions[w], grammar.SpellText(a.name))
			}
		}
		if err := topology.Connect(&im.plan, topology.Source{Name: a.name}, start, routes); err != nil {
			return err
		}
	}
	for _, w := range im.wildcards {
		if !im.syntax.isOurs() || topology.CheckName(w.name) != nil {
			im.plan.Notef("the wildcard address %s gets messages only from the addresses in this file, since no pattern here can say it", source.Quote(w.name))
			continue
		}
		from := topology.Source{Name: w.name, Pattern: true}
		if except := exceptions[w]; len(except) > 0 {
			from.When = []string{"@topic NOT IN (" + strings.Join(except, ", ") + ")"}
		}
		if w.routing&anycast != 0 {
			im.plan.Notef("the wildcard address %s gets messages from topics, and not from queues that clients create", source.Quote(w.name))
		}
		if err := topology.Connect(&im.plan, from, stop{w, w.routing, true}, routes); err != nil {
			return err
		}
	}
	return nil
}

// patternsCover reports whether the wildcard addresses that match a get all its messages.
func (im *importer) patternsCover(a *address) bool {
	for _, other := range im.matching(a) {
		exclusive := slices.ContainsFunc(other.diverts, func(d *divert) bool { return d.exclusive })
		if exclusive || other.routing&^a.routing != 0 || topology.CheckName(other.name) != nil {
			return false
		}
	}
	return im.syntax.isOurs()
}

// routes says where Artemis sends a message: to each exclusive divert that takes it, or else to the
// queues and the other diverts.
func (im *importer) routes(at stop) []route {
	bound := []*address{at.address}
	if !at.alone {
		bound = im.matching(at.address)
	}
	var exclusive, others []route
	var taken []string
	takesAll := false
	for _, a := range bound {
		others = append(others, a.queueRoutes(at.routing)...)
		for _, d := range a.diverts {
			if !d.exclusive {
				others = append(others, im.divertRoutes(d)...)
				continue
			}
			exclusive = append(exclusive, im.divertRoutes(d)...)
			taken, takesAll = append(taken, d.filter...), takesAll || len(d.filter) == 0
			if at.topic != nil && at.address.routing&multicast != 0 {
				at.topic.Notef("its subscribers also get what the exclusive divert %s takes from its queues", source.Quote(d.name))
			}
		}
	}
	if takesAll {
		return exclusive
	}
	if len(taken) > 0 {
		rest := topology.None(taken)
		for i := range others {
			others[i].When = slices.Concat([]string{rest}, others[i].When)
		}
	}
	return append(exclusive, others...)
}

func (im *importer) divertRoutes(d *divert) (routes []route) {
	for _, to := range d.to {
		routes = append(routes, route{When: d.filter, Next: stop{to, d.routing, false}})
		if to.routing&d.routing&multicast != 0 {
			im.plan.Notef("the divert %s feeds the queues of %s that this file defines, and not its subscribers", source.Quote(d.name), source.Quote(to.name))
		}
	}
	return routes
}

// queueRoutes gives a message to each multicast queue that takes it, and to one of the anycast queues.
func (a *address) queueRoutes(kinds routing) (routes []route) {
	var earlier []string // the filters of the anycast queues so far
	allTaken := false
	for _, q := range a.queues {
		if q.node == nil || q.skipped || q.routing&kinds == 0 {
			continue
		}
		r := route{When: q.filter, Queue: q.node}
		if q.routing == anycast {
			if allTaken {
				q.node.Notef("nothing feeds it: it took turns with the other anycast queues of %s, and here the first gets all", source.Quote(a.name))
				continue
			}
			if len(earlier) > 0 {
				r.When = slices.Concat(r.When, []string{topology.None(earlier)})
				q.node.Notef("it took turns with the other anycast queues of %s, and here a message goes to the first that takes it", source.Quote(a.name))
			}
			earlier, allTaken = append(earlier, q.filter...), len(q.filter) == 0
		}
		routes = append(routes, r)
	}
	return routes
}
