package core

import (
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/typesys/source"
)

// Besides its own subscriptions, a topic reaches the queues whose FROM clauses name or
// match it, and the subscriptions of the patterns that match it. These are its branches.
//
// One pattern can match every topic, so a change does not visit them. It only advances
// Core.branchVersion, and each topic looks its branches up again at its next send.

// needsBranches reports whether a node's routes are out of date. It does not need the lock.
func (n *node) needsBranches(routes *ingest.Routes) bool {
	return n.queue == nil && routes.BranchVersion != n.core.branchVersion.Load()
}

// publishBranches adds a topic's branches to its routes.
func (n *node) publishBranches() {
	c := n.core
	routes := *n.routes.Load()
	routes.Branches, routes.BranchVersion = nil, c.branchVersion.Load()
	if n.origin != record.Temporary && n.origin != record.Pattern {
		routes.Branches, routes.BranchIndex = c.directory.branchesOf(n.name), new(ingest.BranchIndex)
	}
	n.routes.Store(&routes)
}

func (d *directory) branchesOf(topic string) (branches []ingest.Branch) {
	for n := range d.patterns.Matching(topic) {
		branches = append(branches, ingest.Branch{Routes: n.routes.Load()})
	}
	for _, fed := range d.core.rules.Catalog.FedBy(topic) {
		n := d.nodes[fed.Queue.Name]
		branches = append(branches, ingest.Branch{Routes: n.routes.Load(), Feeds: fed.Feeds, Overruns: n.feedOverruns})
	}
	return branches
}

// awaitsTopic reports whether something lasting would get the messages of a topic with that
// name. A subscriber that only watches does not count: it would turn others' new queues into
// topics, which drop their messages once it has gone.
func (d *directory) awaitsTopic(name string) bool {
	for n := range d.patterns.Matching(name) {
		if slices.ContainsFunc(n.subs, func(s *subscription) bool { return s.durable }) {
			return true
		}
	}
	return len(d.core.rules.Catalog.FedBy(name)) > 0
}

// warnOfPattern explains why the subscribers of a pattern get nothing from a new queue that it matches.
func (d *directory) warnOfPattern(queue *node) {
	for n := range d.patterns.Matching(queue.name) {
		d.core.cfg.Log.Warn("a new name became a queue, and patterns match only topics; to publish there, drop it and define it as a topic",
			zap.Stringer("node", queue), zap.String("pattern", n.name))
		return
	}
}

// isPattern reports whether an address has wildcards, and is not the literal name of a node.
func (d *directory) isPattern(address string) bool {
	if n := d.nodes[address]; n != nil {
		return n.origin == record.Pattern
	}
	return pattern.IsPattern(address) && !strings.HasSuffix(address, rules.DeadSuffix) && !d.takesDeadLetters(d.core.rules, address)
}

// findPattern returns the node of a pattern that a receiver gives as its address. A new
// one enters the directory with its first subscription.
func (d *directory) findPattern(by *access.Client, a Address) (*node, error) {
	if a.Kind == QueueKind {
		return nil, fault.Errorf(fault.Invalid, "the link asks for a queue, but %s is a pattern, and patterns match only topics", source.Quote(a.Name))
	}
	if err := defs.CheckName(a.Name); err != nil {
		return nil, fault.Errorf(fault.Invalid, "cannot subscribe to %s: %w", source.Quote(a.Name), err)
	}
	if err := by.AsAuthor().CheckPattern(auth.Receive, a.Name); err != nil {
		return nil, err
	}
	if n := d.nodes[a.Name]; n != nil {
		return n, nil
	}
	return d.newPattern(a.Name), nil
}

func (d *directory) newPattern(text string) *node {
	def := d.core.rules.Catalog.Undefined(text, true)
	return &node{core: d.core, name: text, origin: record.Pattern, def: def, producers: map[*Producer]struct{}{}}
}

func (d *directory) addPattern(n *node) {
	d.nodes[n.name] = n
	d.patterns.Set(n.name, n)
}

// checkReceive says why a client may not receive from a name. It does not need the lock.
func checkReceive(by *access.Client, name string, isPattern bool) error {
	if isPattern {
		return by.AsAuthor().CheckPattern(auth.Receive, name)
	}
	return by.CheckUse(auth.Receive, name)
}

// Lookup reports whether a queue, topic or view has exactly this name, and of which kind.
func (c *Core) Lookup(name string) (kind Kind, ok bool) {
	c.lock()
	defer c.unlock()
	d := &c.directory
	if n := d.nodes[name]; n != nil && n.queue == nil {
		return TopicKind, true
	}
	return QueueKind, d.nodes[name] != nil || d.definedViews[name] != nil || d.takesDeadLetters(c.rules, name)
}

// Feeds reports whether a FROM clause of the queue names or matches the topic.
func (c *Core) Feeds(topic, queue string) bool {
	def := c.Rules().Catalog.Queues[queue]
	return def != nil && def.IsFedBy(topic)
}
