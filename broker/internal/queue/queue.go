package queue

import (
	"sync/atomic"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// A queue holds messages: those of a named queue, or of one subscription.
type queue struct {
	id   uint64
	node *node // whose rules it follows
	sub  *subscription

	entries  table
	removals uint64 // ever, so that views know when a sweep may pay

	// What the queue holds or has promised room to: entries, and sends that are
	// staged or on their way to the disk.
	count   int64
	bytes   int64
	surplus room // the part of those that last_value_by is about to replace
	byType  map[uint16]int
	pool    *int64 // of a temporary queue: Core.inTemporaries

	byPriority *view
	views      atomic.Pointer[[]*view] // all of them, oldest first; copied on write
	viewsByID  map[viewID]*view
	consumers  map[*Consumer]struct{}

	groups map[string]link    // key → its newest entry
	latest map[string]link    // last-value key → its entry
	coming map[string]updates // last-value key → sends promised room
	dedup  dedupWindow

	deleted bool
}

func (c *Core) newQueue(id uint64) *queue {
	q := &queue{id: id, byType: map[uint16]int{}, viewsByID: map[viewID]*view{}, consumers: map[*Consumer]struct{}{}}
	q.byPriority = &view{queue: q, typ: untyped}
	q.views.Store(&[]*view{q.byPriority})
	c.queues[id] = q
	return q
}

func (q *queue) def() *defs.Queue { return q.node.def }

// String names the queue in errors.
func (q *queue) String() string {
	if q.sub != nil {
		return "subscription " + quote(q.sub.spec.Name) + " of " + q.node.String()
	}
	return q.node.String()
}

// onDisk reports whether new messages are stored.
func (q *queue) onDisk() bool {
	return q.def().Durable && q.node.origin != record.Temporary
}

// transient reports whether the queue ends with its consumers.
func (q *queue) transient() bool {
	return q.node.origin == record.Temporary || q.sub != nil && !q.sub.durable
}

// account adds n messages of a type and size to the queue's totals.
func (q *queue) account(n int, typ uint16, size uint32) {
	q.count += int64(n)
	q.bytes += int64(n) * int64(size)
	q.byType[typ] += n
	if q.pool != nil {
		*q.pool += int64(n) * weight(size)
	}
}

// weight is what a message counts for in a limit on memory. However small it is,
// keeping track of it costs something.
func weight(size uint32) int64 { return max(int64(size), 512) }

// eligible reports whether a consumer may take e now.
func (q *queue) eligible(e *entry) bool {
	return e.state == waiting && q.entries.peek(e).older == 0
}

func (c *Core) expired(e *entry) bool {
	return e.expires != 0 && e.expires <= c.now()
}

// activate starts the timers and keys of an entry that was just loaded. Entries
// must be activated in order of arrival.
func (c *Core) activate(q *queue, slot uint32) {
	e := q.entries.at(slot)
	if e.expires != 0 {
		c.timers.set(q.timer(expiry, e.expires, slot))
	}
	if e.aside != 0 {
		c.delay(q, slot)
		q.joinGroup(slot)
		c.supersede(q, slot)
	}
}

// delay holds an entry back if its due time is still ahead.
func (c *Core) delay(q *queue, slot uint32) {
	e := q.entries.at(slot)
	switch due := q.entries.peek(e).due; {
	case due > c.now():
		q.entries.setState(e, delayed)
		c.timers.set(q.timer(ripening, due, slot))
	case due != 0:
		q.entries.edit(e).due = 0
	}
}

// restore makes a held or delayed entry wait again, at its old rank.
func (c *Core) restore(q *queue, slot uint32) {
	e := q.entries.at(slot)
	q.entries.setState(e, waiting)
	q.recount(q.entries.peek(e).lastValue)
	switch {
	case q.entries.peek(e).superseded:
		c.remove(q, slot)
	case c.expired(e):
		c.expire(q, slot)
	default:
		c.delay(q, slot)
		c.unpark(q, e)
	}
}

// remove takes an entry out of its queue and off the disk.
func (c *Core) remove(q *queue, slot uint32) {
	e := q.entries.at(slot)
	c.erase(e.rec)
	c.releaseBody(e.body)
	if e.expires != 0 {
		c.timers.cancel(q.timer(expiry, e.expires, slot))
	}
	if e.aside != 0 {
		a := q.entries.peek(e)
		if e.state == delayed {
			c.timers.cancel(q.timer(ripening, a.due, slot))
		}
		for _, p := range a.parked {
			p.forget()
		}
		c.erase(a.marker)
		c.leaveGroup(q, a)
		if a.lastValue != "" && !a.superseded {
			delete(q.latest, a.lastValue)
			q.recount(a.lastValue)
		}
	}
	if e.flags&record.Lost != 0 {
		c.resumeStalled()
	}
	q.account(-1, e.typ, e.size)
	q.entries.remove(slot)
	q.removals++
	if q.entries.live == 0 {
		for _, v := range *q.views.Load() {
			c.sweep(v)
		}
	}
}

// deleteQueue discards a queue's messages and detaches its consumers.
func (c *Core) deleteQueue(q *queue, reason error) {
	for k := range q.consumers {
		c.evict(k, reason)
	}
	for _, v := range *q.views.Load() {
		c.dropView(v)
	}
	for _, r := range q.entries.refs() {
		c.remove(q, r.slot)
	}
	c.forgetKeys(q, forever)
	c.forgetIsolated(q)
	q.deleted = true
	delete(c.queues, q.id)
}
