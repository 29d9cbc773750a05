package core

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Kind is what a client expects to find at an address.
type Kind int

// The kinds.
const (
	AnyKind Kind = iota
	QueueKind
	TopicKind
)

func (k Kind) noun() string {
	if k == TopicKind {
		return "topic"
	}
	return "queue"
}

// An Address is what a link attaches to.
type Address struct {
	Name       string
	Kind       Kind
	Type       string // of messages; optional
	NoCreate   bool
	RoutingKey string // of what a producer sends; optional
	// ReportsUnrouted makes Send.Unrouted exact, so a producer waits for even costly filters.
	ReportsUnrouted bool
}

// The directory finds things by their names and ids, and makes the nodes that come
// into being by being used.
type directory struct {
	core          *Core
	nodes         map[string]*node
	definedViews  map[string]*definedView
	subscriptions map[subscriptionKey]*subscription // those with names
	queues        map[uint64]*queue
	patterns      pattern.Index[*node]
}

func (d *directory) init(c *Core) {
	*d = directory{
		core:          c,
		nodes:         map[string]*node{},
		definedViews:  map[string]*definedView{},
		subscriptions: map[subscriptionKey]*subscription{},
		queues:        map[uint64]*queue{},
	}
}

// ensureQueue returns the queue with an id. A new one has yet to be opened.
func (d *directory) ensureQueue(id uint64) *queue {
	if d.queues[id] == nil {
		d.queues[id] = &queue{core: d.core, id: id}
	}
	return d.queues[id]
}

// addNode makes a node, and no record of it.
func (d *directory) addNode(id uint64, origin record.Origin, def *defs.Queue) *node {
	n := d.newNode(id, origin, def)
	d.enter(n)
	return n
}

// newNode makes a node that nobody can find yet.
func (d *directory) newNode(id uint64, origin record.Origin, def *defs.Queue) *node {
	n := &node{core: d.core, id: id, name: def.Name, origin: origin, def: def, producers: map[*Producer]struct{}{}}
	if def.Topic {
		return n
	}
	n.queue = d.queues[id] // if recovery has filled one
	if n.queue == nil {
		n.queue = &queue{core: d.core, id: id}
	}
	n.queue.open(n, nil)
	return n
}

func (d *directory) enter(n *node) {
	n.publishRoutes()
	d.nodes[n.name] = n
	if n.queue != nil {
		d.queues[n.id] = n.queue
	}
}

// deadLetterQueue returns the node of that name, and makes it on first use.
func (d *directory) deadLetterQueue(name string) *node {
	if n := d.nodes[name]; n != nil {
		return n
	}
	n := d.addNode(d.core.journal.NextID(), record.Generated, d.core.rules.Generated(name))
	n.rewrite()
	return n
}

// takesDeadLetters reports whether some queue or topic sends its dead letters to name.
func (d *directory) takesDeadLetters(rs *rules.Rules, name string) bool {
	if origin, ok := strings.CutSuffix(name, rules.DeadSuffix); ok && rs.Catalog.Queues[origin] == nil {
		if n := d.nodes[origin]; n != nil && n.inherits() && n.def.DeadLetter == name {
			return true
		}
	}
	return len(rs.DeadLetterSources(name)) > 0 || rs.Catalog.DefaultsSendTo(name)
}

// findOrCreate returns the node at an address. If there is none it makes one, unless
// the link gives a reason not to in whyNot.
func (d *directory) findOrCreate(by *access.Client, a Address, whyNot string) (*node, error) {
	n := d.nodes[a.Name]
	if n == nil && d.takesDeadLetters(d.core.rules, a.Name) {
		n = d.deadLetterQueue(a.Name)
	}
	if d.isPattern(a.Name) {
		return nil, fault.Errorf(fault.Invalid, "%s is a pattern, which only a receiver can use; send to one of the topics that it matches", source.Quote(a.Name))
	}
	if n == nil {
		return d.autoCreate(by, a, whyNot)
	}
	if a.Kind != AnyKind && (a.Kind == TopicKind) != n.def.Topic {
		return nil, fault.Errorf(fault.Invalid, "the link asks for a %s, but this is %s", a.Kind.noun(), n)
	}
	return n, nil
}

func (d *directory) autoCreate(by *access.Client, a Address, whyNot string) (*node, error) {
	c, name := d.core, source.Quote(a.Name)
	switch {
	case strings.HasPrefix(a.Name, "$"):
		whyNot = "names that start with $ are the broker's own"
	case a.Type != "":
		whyNot = "a link that names a type creates nothing"
	case a.NoCreate:
		whyNot = "the link asks not to create it, as the jpmq command does without --create"
	case c.cfg.NoAutoCreate:
		whyNot = "the broker runs with --no-auto-create"
	case a.Kind == TopicKind && strings.HasSuffix(a.Name, rules.DeadSuffix):
		whyNot = "names that end in " + rules.DeadSuffix + " are for queues"
	}
	if whyNot != "" {
		return nil, unknownName{fault.Errorf(fault.NotFound, "no %s %s (%s)", a.Kind.noun(), name, whyNot), a.Name}
	}
	if err := defs.CheckName(a.Name); err != nil {
		return nil, fault.Errorf(fault.Invalid, "cannot create %s: %w", name, err)
	}
	if err := by.Check(auth.Define, a.Name); err != nil {
		return nil, fault.Errorf(fault.Unauthorized, "no %s %s, and it cannot be created: %w", a.Kind.noun(), name, err)
	}
	awaited := a.Kind == AnyKind && !strings.HasSuffix(a.Name, rules.DeadSuffix) && d.awaitsTopic(a.Name)
	def := c.rules.Catalog.Undefined(a.Name, a.Kind == TopicKind || awaited)
	if err := c.space.admit(nodeCost(def)); err != nil {
		return nil, err
	}
	n := d.addNode(c.journal.NextID(), record.Automatic, def)
	n.write()
	by.Audit(c.cfg.Log).Info("created on first use", zap.Stringer("node", n))
	if a.Kind == AnyKind && !def.Topic {
		d.warnOfPattern(n)
	}
	return n, nil
}

// find returns a node for an operator, who creates nothing by naming it. For a dead-letter
// queue that has not been needed yet, it returns an empty stand-in that the core does not know.
func (d *directory) find(name string) (*node, error) {
	c := d.core
	if n := d.nodes[name]; n != nil {
		return n, nil
	}
	if !d.takesDeadLetters(c.rules, name) {
		return nil, unknownName{fault.Errorf(fault.NotFound, "no queue, topic or view %s", source.Quote(name)), name}
	}
	n := &node{core: c, name: name, origin: record.Generated, def: c.rules.Generated(name)}
	n.queue = &queue{core: c, node: n}
	return n, nil
}

// findQueue returns the queue that holds the messages of a queue, a view, or a topic's subscription.
func (d *directory) findQueue(name string, subscription uint64) (*queue, error) {
	if v := d.definedViews[name]; v != nil {
		name = v.def.From
	}
	n, err := d.find(name)
	switch {
	case err != nil:
		return nil, err
	case subscription == 0 && n.queue == nil:
		return nil, fault.Errorf(fault.Invalid, "%s keeps its messages in its subscriptions: name one by its id", n)
	case subscription == 0:
		return n.queue, nil
	}
	if q := d.queues[subscription]; q != nil && q.node == n && q.sub != nil {
		return q, nil
	}
	return nil, fault.Errorf(fault.NotFound, "%s has no subscription with the id %d", n, subscription)
}

// names returns those of all nodes and defined views, in no order.
func (d *directory) names() []string {
	names := make([]string, 0, len(d.nodes)+len(d.definedViews))
	names = slices.AppendSeq(names, maps.Keys(d.nodes))
	return slices.AppendSeq(names, maps.Keys(d.definedViews))
}

// An unknownName is the error for a name that nothing has.
type unknownName struct {
	error
	name string
}

func (e unknownName) Unwrap() error { return e.error }

// Disclose returns an error as reader may have it, with a suggestion for a misspelt name.
func (c *Core) Disclose(reader *access.Client, err error) error {
	if err == nil {
		return nil
	}
	unknown, ok := errors.AsType[unknownName](err)
	if !ok {
		return c.Rules().Conceal(reader, err)
	}
	c.lock()
	names := c.directory.names()
	c.unlock()
	names = slices.DeleteFunc(names, func(name string) bool {
		return access.IsTemporary(name) || !reader.May(auth.Send, name) && !reader.May(auth.Receive, name)
	})
	return fmt.Errorf("%w%s", unknown.error, source.Suggest(unknown.name, names))
}
