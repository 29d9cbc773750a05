package core

import (
	"maps"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/review"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/typesys/source"
)

// A plan takes the core from one version of the rules to the next. Its work grows with
// the change, and not with the catalog.
//
// It compiles what it can without the lock. Then check (check.go) changes nothing and finds
// every reason why the change would strand a message or break a link. If stored messages
// must be read for that, a survey (survey.go) does it while traffic goes on. What check
// leaves behind, install (install.go) cannot fail to carry out.
type plan struct {
	core      *Core
	by        *access.Client
	src       source.Span
	old, next *rules.Rules
	diff      rules.Diff
	cost      int64        // of its records
	drop      *drop        // instead of src
	file      *record.File // that src is from

	// Found by compile.
	views    map[string]compiled[boundView]
	filters  map[*subscription]compiled[ingest.Route]
	programs map[*Consumer]compiled[*rules.Program]

	newNodes map[string]newNode // made by buildNodes

	// Found by check.
	findings  review.Findings
	redefined map[*node]*defs.Queue
	replaced  []*node // by something of another kind
	adopting  []*node
	newTopics []string // that FROM clauses name
	evicted   map[*Consumer]error

	// Found by the survey.
	adoptees map[*queue]bool // those of adopting that have a message to adopt
	untyped  int             // dead letters

	adoptions []*adoption // that install has begun
}

type compiled[T any] struct {
	result T
	err    error
}

// newPlan does not need the lock.
func (c *Core) newPlan(by *access.Client, catalog *defs.Catalog) (*plan, error) {
	old := c.Rules()
	next, err := old.Next(catalog)
	if err != nil {
		return nil, err
	}
	p := &plan{
		core: c, by: by, old: old, next: next, diff: old.Diff(next),
		adoptees: map[*queue]bool{},
		views:    map[string]compiled[boundView]{},
		filters:  map[*subscription]compiled[ingest.Route]{},
		programs: map[*Consumer]compiled[*rules.Program]{},
	}
	p.cost = p.recordCost()
	return p, nil
}

// recordCost does not need the lock.
func (p *plan) recordCost() (cost int64) {
	old, next := p.old.Catalog, p.next.Catalog
	for _, name := range p.diff.Types {
		if t := next.Types[name]; t != nil {
			cost += journal.Cost(len(p.typeRecord(name)))
		}
	}
	for _, name := range p.diff.Nodes {
		if def := next.Queues[name]; def != nil && def != old.Queues[name] {
			cost += nodeCost(def)
		}
	}
	for _, name := range p.diff.Views {
		if v := next.Views[name]; v != nil && v != old.Views[name] {
			cost += journal.Cost(len(viewRecord(v)))
		}
	}
	for _, pattern := range p.diff.Defaults {
		if d := next.Defaults[pattern]; d != nil {
			cost += journal.Cost(len(defaultsRecord(d)))
		}
	}
	return cost
}

func defaultsRecord(d *defs.Defaults) []byte {
	return record.Encode(record.Defaults{Pattern: d.Pattern, Text: d.Text})
}

func (p *plan) typeRecord(name string) []byte {
	return record.Encode(record.Type{ID: p.next.Named(name).ID, Name: name, Text: p.next.Catalog.Types[name].Text})
}

func viewRecord(v *defs.View) []byte { return record.Encode(record.View{Name: v.Name, Text: v.Text}) }

// compile compiles the defined views, and the links that are attached now, for the next
// rules. It takes the lock only to list them.
func (p *plan) compile() {
	c := p.core
	for _, name := range p.diff.Views {
		def := p.next.Catalog.Views[name]
		if def == nil {
			continue
		}
		c.lock()
		from := p.definitionOf(def.From)
		c.unlock()
		bound, err := p.bind(def, from)
		p.views[name] = compiled[boundView]{bound, err}
	}
	if !p.diff.Outdated {
		return
	}

	consumers := map[*Consumer]*rules.Type{}
	subscriptions := map[*subscription]*defs.Queue{}
	c.lock()
	for _, q := range c.directory.queues {
		if q.sub != nil && !p.next.Current(q.sub.route.Type) {
			subscriptions[q.sub] = p.definitionOf(q.node.name)
		}
		for k := range q.consumers {
			if !p.next.Current(k.program.Type) {
				consumers[k] = k.program.Type
			}
		}
	}
	c.unlock()
	for s, def := range subscriptions {
		if def != nil {
			p.filterFor(s, def)
		}
	}
	for k, t := range consumers {
		p.programFor(k, t)
	}
}

// programFor compiles a consumer's query for the next version of its type, once. It does not need the lock.
func (p *plan) programFor(k *Consumer, t *rules.Type) compiled[*rules.Program] {
	if _, done := p.programs[k]; !done {
		program, err := k.query.Compile(p.next.Type(t.ID))
		p.programs[k] = compiled[*rules.Program]{program, err}
	}
	return p.programs[k]
}

// filterFor is programFor for a subscription.
func (p *plan) filterFor(s *subscription, def *defs.Queue) compiled[ingest.Route] {
	if _, done := p.filters[s]; !done {
		t, filter, err := p.next.CompileFilter(s.query, def)
		p.filters[s] = compiled[ingest.Route]{ingest.Route{Type: t, Filter: filter}, err}
	}
	return p.filters[s]
}

// definitionOf returns the definition that a queue or topic will have, or nil if there will be none.
func (p *plan) definitionOf(name string) *defs.Queue {
	catalog, d := p.next.Catalog, &p.core.directory
	if def := catalog.Queues[name]; def != nil || catalog.Views[name] != nil {
		return def
	}
	n := d.nodes[name]
	_, sourcesChanged := slices.BinarySearch(p.diff.Nodes, name)
	switch {
	case n != nil && n.inherits():
		if def := catalog.Undefined(name, n.def.Topic); !slices.Equal(def.Settings(), n.def.Settings()) {
			return def
		}
		return n.def
	case n != nil && (n.origin != record.Generated || !sourcesChanged):
		return n.def
	case n != nil || d.takesDeadLetters(p.next, name):
		return p.next.Generated(name)
	}
	return nil
}

// bind checks a defined view against the definition of its queue. It does not need the lock.
func (p *plan) bind(v *defs.View, from *defs.Queue) (bound boundView, err error) {
	switch {
	case from == nil || access.IsTemporary(v.From):
		known := slices.DeleteFunc(slices.Collect(maps.Keys(p.next.Catalog.Queues)), func(name string) bool { return !p.by.Sees(name) })
		return bound, fault.Errorf(fault.NotFound, "no queue %s%s", source.Quote(v.From), source.Suggest(v.From, known))
	case from.Topic:
		return bound, fault.Errorf(fault.Invalid, "%s is a topic, and a view needs a queue", source.Quote(v.From))
	}
	bound.def = v
	bound.query, bound.program, err = p.next.CompileView(v, from)
	return bound, p.old.Conceal(p.by, err)
}
