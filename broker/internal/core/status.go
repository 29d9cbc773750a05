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
	"github.com/jpmq/jpmq/typesys/source"
)

// Counts say what a queue holds and what goes through it.
type Counts struct {
	Waiting, Unsettled, Scheduled, Damaged int
	DeadLetters                            int // among those
	Bytes                                  int64
	OldestAge                              time.Duration
	Consumers, Producers                   int

	Totals [meter.Events]uint64
	Rates  [meter.Events]float64 // per second
}

// Messages returns how many there are, in any state.
func (n *Counts) Messages() int { return n.Waiting + n.Unsettled + n.Scheduled + n.Damaged }

// A Status describes a queue, topic or view.
type Status struct {
	Name               string
	Sort               rules.Sort
	Durable, Temporary bool
	Types              []string
	DefaultType        string // of a send or an expression that names none, if there is one
	Definition         string
	From               string // of a view
	SP, OF             string // of a view
	DeadLetter         string
	DeadLetterOf       []string
	Settings           []defs.Setting
	Feeds              []defs.Feed
	Counts
	Subscriptions []SubscriptionStatus
}

// A SubscriptionStatus describes one subscription of a topic.
type SubscriptionStatus struct {
	ID      uint64
	Durable bool
	record.Subscription
	Counts
}

// Statuses describes all that by has some right to, in order of name. A large catalog
// is described a part at a time.
func (c *Core) Statuses(by *access.Client) []Status {
	c.lock()
	names := c.directory.names()
	c.unlock()
	names = slices.DeleteFunc(names, func(name string) bool { return !by.Sees(name) })
	slices.Sort(names)
	all := make([]Status, 0, len(names))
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
func (c *Core) Status(by *access.Client, name string) (status Status, err error) {
	if !by.Sees(name) {
		return Status{}, fault.Errorf(fault.Unauthorized, "user %s lacks the right to see %s", source.Quote(by.User()), source.Quote(name))
	}
	c.lock()
	var n *node
	if dv := c.directory.definedViews[name]; dv != nil {
		status = dv.status()
	} else if n, err = c.directory.find(name); err == nil {
		status = n.status(by)
	}
	c.unlock()
	return status, c.Disclose(by, err)
}

func (n *node) status(by *access.Client) Status {
	s := Status{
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
		status := SubscriptionStatus{sub.queue.id, sub.durable, sub.spec, n.core.counts(&sub.meter, sub.queue)}
		if !sub.named() {
			status.Name = ""
		}
		s.Subscriptions = append(s.Subscriptions, status)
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

func (dv *definedView) status() Status {
	q := dv.view.queue
	s := Status{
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

func (c *Core) counts(m *meter.Meter, queues ...*queue) Counts {
	n := Counts{Totals: m.Totals(), Rates: m.Rates(c.now)}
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

// ViewUsage is what the SP/OF pairs of all queues cost.
type ViewUsage struct {
	Count    int
	Bytes    int64
	Overruns uint64 // evaluations that ran out of steps
}

// ViewUsage returns the present figures.
func (c *Core) ViewUsage() ViewUsage {
	c.lock()
	defer c.unlock()
	return ViewUsage{len(c.views.all), c.views.bytes, c.overruns.Count.Load()}
}
