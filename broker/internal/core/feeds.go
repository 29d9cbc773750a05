package core

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/internal/nodename"
	"github.com/jpmq/jpmq/typesys/source"
)

// checkFeeds finds the topics that FROM clauses name and that do not exist yet. The plan
// makes them, so that a publisher finds the topic as soon as the queue is there.
func (p *plan) checkFeeds() (cost int64) {
	p.newTopics = nil
	for _, name := range p.diff.Nodes {
		def := p.next.Catalog.Queues[name]
		if def == nil {
			continue
		}
		for _, f := range def.Feeds {
			p.warnOfHiddenSubscription(&f, name)
			if f.Pattern {
				continue
			}
			switch from := p.definitionOf(f.Topic); {
			case from == nil && !strings.HasSuffix(f.Topic, rules.DeadSuffix):
				p.newTopics = append(p.newTopics, f.Topic)
				cost += nodeCost(p.next.Catalog.Undefined(f.Topic, true))
			case from == nil || !from.Topic:
				p.findings.About(p.by.Sees, name, func() {
					p.findings.Refuse(f.At, "FROM needs a topic, but %s is a queue; drop it, or DEFINE TOPIC %[1]s in the same text", source.Quote(f.Topic))
				})
			}
		}
	}
	slices.Sort(p.newTopics)
	p.newTopics = slices.Compact(p.newTopics)
	return cost
}

// warnOfHiddenSubscription warns if the address TOPIC::NAME is about to mean a queue, and no longer a subscription.
func (p *plan) warnOfHiddenSubscription(f *defs.Feed, queue string) {
	s := p.core.directory.subscriptions[subscriptionKey{"", queue, true}]
	if s != nil && f.Takes(s.spec.Topic) && p.by.Sees(s.spec.Topic) {
		p.findings.Warn("the address %s now means the queue, and %s goes on collecting too; move its messages and drop it, with --subscription %d",
			source.Quote(nodename.Qualified(s.spec.Topic, queue)), s.queue, s.queue.id)
	}
}

func (p *plan) installNewTopics() {
	c := p.core
	for _, name := range p.newTopics {
		c.directory.addNode(c.journal.NextID(), record.Automatic, p.next.Catalog.Undefined(name, true)).write()
	}
}
