package core

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/broker/internal/status"
	"github.com/jpmq/jpmq/typesys/source"
)

// Statuses describes all that by has some right to, in order of name. A large catalog
// is described a part at a time.
func (c *Core) Statuses(by *access.Client) []status.Node {
	c.lock()
	names := c.directory.names()
	c.unlock()
	names = slices.DeleteFunc(names, func(name string) bool { return !by.Sees(name) })
	slices.Sort(names)
	all := make([]status.Node, 0, len(names))
	inSlices(c, names, func(string) int { return 8 }, func(slice []string) {
		for _, name := range slice {
			if dv := c.directory.definedViews[name]; dv != nil {
				all = append(all, dv.status())
			} else if n := c.directory.nodes[name]; n != nil {
				all = append(all, n.status(by))
			}
		}
	})
	return all
}

// Status describes one queue, topic or view.
func (c *Core) Status(by *access.Client, name string) (s status.Node, err error) {
	if !by.Sees(name) {
		return status.Node{}, fault.Errorf(fault.Unauthorized, "user %s lacks the right to see %s", source.Quote(by.User()), source.Quote(name))
	}
	c.lock()
	var n *node
	if dv := c.directory.definedViews[name]; dv != nil {
		s = dv.status()
	} else if n, err = c.directory.find(name); err == nil {
		s = n.status(by)
	}
	c.unlock()
	return s, c.Disclose(by, err)
}

func (n *node) status(by *access.Client) status.Node {
	s := status.Node{
		Name: n.name, Sort: rules.SortOf(n.def), Temporary: n.origin == record.Temporary, Types: rules.Accepted(n.def),
		DefaultType: impliedType(n.def), DeadLetter: n.deadLetter(), DeadLetterOf: n.deadLetterSources(by),
		Counts: n.core.counts(&n.meter, n.queues()...),
	}
	s.Settings, s.Feeds = n.def.Settings(), n.def.Feeds
	s.Durable, s.Producers = n.def.Durable && !s.Temporary, len(n.producers)
	if n.origin == record.Defined || n.origin == record.Automatic {
		s.Definition = n.def.Text
	}
	for _, sub := range n.subs {
		shown := status.Subscription{ID: sub.queue.id, Durable: sub.durable, Subscription: sub.spec, Counts: n.core.counts(&sub.meter, sub.queue)}
		if !sub.named() {
			shown.Name = ""
		}
		s.Subscriptions = append(s.Subscriptions, shown)
	}
	return s
}

func impliedType(def *defs.Queue) string {
	if t := def.ImpliedType(); t != nil {
		return t.Name
	}
	return ""
}

// deadLetterSources names the nodes whose dead letters come here, as far as by sees them.
func (n *node) deadLetterSources(by *access.Client) (names []string) {
	for _, def := range n.core.rules.DeadLetterSources(n.name) {
		names = append(names, def.Name)
	}
	undefined := n.core.directory.nodes[strings.TrimSuffix(n.name, rules.DeadSuffix)]
	if undefined != nil && undefined.origin != record.Defined && undefined.deadLetter() == n.name {
		names = append(names, undefined.name)
		slices.Sort(names)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !by.Sees(name) })
}

func (dv *definedView) status() status.Node {
	q := dv.view.queue
	s := status.Node{
		Name: dv.def.Name, Sort: rules.ViewSort, Durable: q.storesBodies(), Types: rules.Accepted(q.def()),
		DefaultType: cmp.Or(dv.query.Type, impliedType(q.def())),
		Definition:  dv.def.Text, From: dv.def.From, Counts: q.core.counts(&q.node.meter, q),
	}
	if dv.query.Type != "" {
		s.Types = []string{dv.query.Type}
	}
	if sp := dv.def.SP; sp != nil {
		s.SP = sp.String()
	}
	if of := dv.def.OF; of != nil {
		s.OF = of.String()
	}
	s.Consumers = len(dv.consumers())
	return s
}

func (c *Core) counts(m *meter.Meter, queues ...*queue) status.Counts {
	n := status.Counts{Totals: m.Totals(), Rates: m.Rates(c.now)}
	for _, q := range queues {
		b := &q.backlog
		n.Waiting += b.InState(backlog.Waiting) + len(q.unfiltered)
		n.Unsettled += b.InState(backlog.Held) - len(q.unfiltered)
		n.Scheduled += b.InState(backlog.Delayed)
		n.Damaged += b.InState(backlog.Damaged)
		n.DeadLetters += b.DeadLetters()
		n.Bytes += b.Usage().Bytes
		n.Consumers += len(q.consumers)
		if b.Len() > 0 {
			n.OldestAge = max(n.OldestAge, time.Duration(c.now-b.Oldest())*time.Millisecond)
		}
	}
	return n
}

// Undefined returns the present rules, and the definitions of the queues and topics that
// they lack: those made on first use, and dead-letter queues that have outlived their sources.
func (c *Core) Undefined() (rs *rules.Rules, undefined []*defs.Queue) {
	c.lock()
	defer c.unlock()
	for name, n := range c.directory.nodes {
		if n.origin == record.Automatic || n.origin == record.Generated && !c.directory.takesDeadLetters(c.rules, name) {
			undefined = append(undefined, n.def)
		}
	}
	return c.rules, undefined
}

// ViewUsage returns what the views cost now.
func (c *Core) ViewUsage() status.ViewUsage {
	c.lock()
	defer c.unlock()
	return status.ViewUsage{Count: len(c.views.all), Bytes: c.views.bytes, Overruns: c.overruns.Count.Load()}
}
