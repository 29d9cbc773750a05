package queue

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// deadSuffix makes the default name of a dead-letter queue. No topic or view may
// have a name that ends in it, so that name is always free or a queue.
const deadSuffix = ".dead"

// planDeadLetter turns a change into a move to the dead-letter queue, or into a
// removal if there is none. It reports false for a dead letter that must stay.
func (c *Core) planDeadLetter(ch *change, reason string) bool {
	q, r := ch.from, &ch.entry
	def := q.def()
	if r.Flags&record.Dead != 0 && !def.DeadLetterSet {
		return false
	}
	if ch.died = true; def.DeadLetter == "" || q.transient() {
		ch.to = nil
		return true
	}
	n := c.nodes[def.DeadLetter]
	if n == nil {
		n = c.generate(def.DeadLetter)
	}
	ch.to = n.queue
	if r.Seq <= c.suspect {
		r.Flags |= record.Acquired // its new Seq will not show that it lived through a crash
	}
	*r = record.Entry{
		Queue: n.id, Body: r.Body, Size: r.Size, Type: r.Type, Flags: r.Flags&^record.Lost | record.Dead, Failures: r.Failures,
		Priority: r.Priority, Enqueued: r.Enqueued, Annotations: withEpitaph(r.Annotations, reason, q.node.name),
	}
	return true
}

// expire dead-letters an entry that nobody holds.
func (c *Core) expire(q *queue, slot uint32) {
	ch := change{from: q, slot: slot, entry: q.entries.describe(q.id, q.entries.at(slot))}
	c.planDeadLetter(&ch, "expired") // dead letters never expire, so this always has somewhere to go
	c.mark(q, Expired)
	c.enact(ch)
}

func (c *Core) generate(name string) *node {
	return c.createNode(record.Generated, deadLetterRules(c.catalog, name))
}

// isDeadLetterName reports whether some queue or topic sends its dead letters to name.
func (c *Core) isDeadLetterName(catalog *defs.Catalog, name string) bool {
	if source, ok := strings.CutSuffix(name, deadSuffix); ok && catalog.Queues[source] == nil {
		if n := c.nodes[source]; n != nil && n.origin == record.Automatic {
			return true
		}
	}
	return name != "" && len(deadLetterSources(catalog, name)) > 0
}

func deadLetterSources(catalog *defs.Catalog, name string) (sources []*defs.Queue) {
	for _, def := range catalog.Queues {
		if def.DeadLetter == name {
			sources = append(sources, def)
		}
	}
	slices.SortFunc(sources, func(a, b *defs.Queue) int { return strings.Compare(a.Name, b.Name) })
	return sources
}

// deadLetterRules returns the definition of a generated dead-letter queue. It has
// the types of all its sources, and is in memory only if they all are.
func deadLetterRules(catalog *defs.Catalog, name string) *defs.Queue {
	def := defs.Plain(name, false)
	sources := deadLetterSources(catalog, name)
	if len(sources) == 0 {
		return def
	}
	def.Durable = slices.ContainsFunc(sources, func(s *defs.Queue) bool { return s.Durable })
	if slices.ContainsFunc(sources, func(s *defs.Queue) bool { return len(s.Accepts) == 0 }) {
		return def
	}
	for _, source := range sources {
		for _, a := range source.Accepts {
			if accepts(def, a.Type.Name) == nil {
				def.Accepts = append(def.Accepts, defs.Accept{Type: a.Type, Priority: a.Priority})
			}
		}
	}
	return def
}
