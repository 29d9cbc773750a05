package core

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/typesys/source"
)

// A node is a queue or topic with a name.
type node struct {
	// These never change.
	core  *Core
	id    uint64
	name  string
	queue *queue      // nil for a topic
	owner *Connection // of a temporary node

	routes atomic.Pointer[ingest.Routes]
	router ingest.Router

	def          *defs.Queue
	origin       record.Origin
	record       uint64
	adoptThrough uint64 // see record.Node
	subs         []*subscription
	producers    map[*Producer]struct{}
	feedOverruns *ingest.Overruns
	deleted      bool
	meter        meter.Meter
}

// String names the node in errors. It does not need the lock.
func (n *node) String() string {
	if n.queue == nil {
		return "topic " + source.Quote(n.name)
	}
	return "queue " + source.Quote(n.name)
}

// inherits reports whether the node has no definition but what DEFAULTS give it.
func (n *node) inherits() bool { return n.origin == record.Automatic || n.origin == record.Pattern }

// queues returns the queues that follow the node's definition.
func (n *node) queues() []*queue {
	if n.queue != nil {
		return []*queue{n.queue}
	}
	queues := make([]*queue, len(n.subs))
	for i, s := range n.subs {
		queues[i] = s.queue
	}
	return queues
}

// publishRoutes shows senders the node's present definition and subscriptions.
func (n *node) publishRoutes() {
	routes := &ingest.Routes{Def: n.def, Index: n.router.NewIndex(), To: make([]ingest.Route, 0, max(1, len(n.subs)))}
	if q := n.queue; q != nil {
		routes.To = append(routes.To, ingest.Route{Queue: q.id, Views: &q.published, Type: rules.Untyped})
	}
	for _, s := range n.subs {
		routes.To = append(routes.To, s.route)
	}
	old := n.routes.Swap(routes)
	if wasFed := old != nil && len(old.Def.Feeds) > 0; wasFed || len(n.def.Feeds) > 0 || n.origin == record.Pattern {
		n.feedOverruns = n.core.overruns.For("a FROM clause of " + n.String())
		n.core.branchVersion.Add(1)
	}
}

// rulesAndRoutes returns both in one version. It takes the
// lock only if a definition is being installed, or a topic's branches have changed.
func (n *node) rulesAndRoutes() (*rules.Rules, *ingest.Routes) {
	c := n.core
	rs := c.published.Load()
	routes := n.routes.Load()
	if rs != nil && rs == c.published.Load() && !n.needsBranches(routes) {
		return rs, routes
	}
	c.lock()
	defer c.unlock()
	if n.needsBranches(n.routes.Load()) {
		n.publishBranches()
	}
	return c.rules, n.routes.Load()
}

func (n *node) encode() []byte {
	r := record.Node{ID: n.id, Name: n.name, Origin: n.origin, Topic: n.def.Topic, AdoptThrough: n.adoptThrough}
	if n.origin == record.Defined {
		r.Text = n.def.Text
	}
	return record.Encode(r)
}

func (n *node) recordCost() int64 { return journal.Cost(len(n.encode())) }

// nodeCost bounds the room for the record of a node with a definition.
func nodeCost(def *defs.Queue) int64 {
	return journal.Cost(len(record.Encode(record.Node{
		ID: math.MaxInt64, Name: def.Name, Origin: record.Automatic, Topic: true, Text: def.Text, AdoptThrough: math.MaxInt64,
	})))
}

// write replaces the node's record, for which there must be room.
func (n *node) write() {
	n.record = n.core.journal.Replace(n.record, record.KindNode, n.encode())
	delete(n.core.space.unsavedNodes, n)
}

// rewrite is write, now or when there is room.
func (n *node) rewrite() {
	s := &n.core.space
	if s.admit(n.recordCost()) == nil {
		n.write()
		return
	}
	s.noteUnsaved()
	s.unsavedNodes[n] = struct{}{}
}

// deadLetter returns the name of the queue that takes the node's dead letters, if any does.
func (n *node) deadLetter() string {
	if n.origin == record.Temporary {
		return ""
	}
	return n.def.DeadLetter
}

func (n *node) delete(reason error) {
	c := n.core
	for p := range n.producers {
		p.evict(reason)
	}
	for _, s := range slices.Backward(n.subs) {
		s.discard(reason)
	}
	if n.queue != nil {
		n.queue.delete(reason)
	}
	n.subs, n.deleted = nil, true
	n.publishRoutes()
	c.journal.Erase(n.record)
	delete(c.space.unsavedNodes, n)
	delete(c.directory.nodes, n.name)
	if n.origin == record.Pattern {
		c.directory.patterns.Delete(n.name)
	}
}
