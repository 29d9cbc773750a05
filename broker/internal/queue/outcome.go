package queue

import (
	"fmt"
	"math"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// A Verdict is what a consumer decided about a message.
type Verdict uint8

// The verdicts.
const (
	Accepted Verdict = iota
	Released         // back at its old rank
	Failed           // the same, and counted as a failed delivery
	Lost             // with its link: the same as Failed, but see isolation.go
	Rejected
	Unsent // it never reached the client, so nothing about it changes
	moved  // by an operator
)

// An Outcome is a verdict and its details.
type Outcome struct {
	Verdict Verdict
	NotHere bool   // never again to this consumer
	Reason  string // of a rejection

	// Set by Delivery.Annotate.
	annotations []byte
	retryAt     int64
}

// A Settlement is the outcome of one delivery.
type Settlement struct {
	Delivery *Delivery
	Outcome
}

// Settle applies outcomes at once. A delivery that is settled already, or was only
// browsed, is passed over. If done is not nil it is called when they are on disk.
func (c *Core) Settle(settlements []Settlement, done func(error)) {
	c.mu.Lock()
	defer c.unlock()
	for i := range settlements {
		c.settle(settlements[i].Delivery, settlements[i].Outcome)
	}
	if done != nil {
		c.submit(&work{done: done})
	}
}

func (c *Core) settle(d *Delivery, o Outcome) {
	if !c.holds(d) {
		return
	}
	q := d.consumer.queue
	switch o.Verdict {
	case Accepted:
		c.conclude(d)
		c.mark(q, Acknowledged)
		c.remove(q, d.slot)
	case Unsent:
		c.conclude(d)
		c.restore(q, d.slot)
	default:
		c.enact(c.plan(d, o))
	}
}

// holds reports whether a delivery still has a message to decide on.
func (c *Core) holds(d *Delivery) bool {
	return !d.done && !d.consumer.queue.deleted
}

func (c *Core) conclude(d *Delivery) {
	d.done = true
	c.count(d, false)
	c.endHold(d)
}

// A change is what is to become of one entry. It is planned, then written to a
// batch, then applied: all at once for a plain outcome, but in a transaction
// applied only when the batch is synced.
type change struct {
	from     *queue
	slot     uint32
	delivery *Delivery // nil for an expiry

	to     *queue // nil to remove it, from to put it back, or a dead-letter queue
	entry  record.Entry
	same   bool // its record needs no rewriting
	refuse bool

	acknowledged, died bool // for the meters

	rec      uint64 // the record written for entry
	bodyGone bool   // the batch deletes the body too
}

func (c *Core) plan(d *Delivery, o Outcome) change {
	q := d.consumer.queue
	ch := change{from: q, slot: d.slot, delivery: d, refuse: o.NotHere, acknowledged: o.Verdict == Accepted}
	e := q.entries.at(d.slot)
	if o.Verdict == Accepted || o.Verdict == moved || o.Verdict != Rejected && q.entries.peek(e).superseded {
		return ch
	}
	ch.to, ch.entry = q, q.entries.describe(q.id, e)
	ch.same = o.Verdict == Released && e.flags&record.Acquired != 0 && o.annotations == nil
	r, def := &ch.entry, q.def()
	r.Flags |= record.Acquired
	if o.annotations != nil {
		r.Annotations = o.annotations
	}
	if o.Verdict != Released && r.Failures < math.MaxUint32 {
		r.Failures++
	}
	if o.Verdict == Lost {
		r.Flags |= record.Lost
	}
	failed := o.Verdict == Failed || o.Verdict == Lost
	toBlame := o.Verdict == Failed || o.Verdict == Lost && d.consumer.sole == d
	switch {
	case o.Verdict == Rejected:
		reason := "rejected"
		if o.Reason != "" {
			reason += ": " + clip(o.Reason)
		}
		ch.refuse = !c.planDeadLetter(&ch, reason)
	case toBlame && def.MaxDeliveries > 0 && int64(r.Failures) >= int64(def.MaxDeliveries) &&
		c.planDeadLetter(&ch, fmt.Sprintf("max_deliveries: %d deliveries failed", r.Failures)):
	case o.retryAt != 0:
		r.Due = o.retryAt
	case failed && def.RetryDelay > 0:
		r.Due = c.now() + backoff(def, r.Failures)
	}
	return ch
}

// backoff returns the milliseconds to wait after the nth failed delivery.
func backoff(def *defs.Queue, n uint32) int64 {
	delay, most := max(1, def.RetryDelay.Milliseconds()), def.RetryDelayMax.Milliseconds()
	for ; n > 1 && delay < most; n-- {
		delay = min(2*delay, most)
	}
	return delay
}

// enact carries out a change that is part of no transaction.
func (c *Core) enact(ch change) {
	if e := ch.from.entries.at(ch.slot); !ch.same && e.rec != 0 || ch.moves() {
		c.write(c.log(), &ch)
	}
	c.apply(&ch)
}

func (ch *change) moves() bool { return ch.to != nil && ch.to != ch.from }

func (c *Core) write(b *persist.Batch, ch *change) {
	entries := &ch.from.entries
	e, r := entries.at(ch.slot), &ch.entry
	if ch.same {
		return
	}
	if e.rec != 0 {
		b.Delete(e.rec)
	}
	switch {
	case ch.to == nil:
		if ch.bodyGone = e.body != 0 && c.sharers[e.body] == 0; ch.bodyGone {
			b.Delete(e.body)
		}
		return
	case !ch.moves():
	case e.body != 0:
		c.shareBody(e.body) // from now, because the old queue could be deleted before this is applied
	case ch.to.onDisk():
		r.Body = c.nextID()
		b.Put(r.Body, record.KindBody, entries.peek(e).body)
	default:
		r.Seq = c.nextID()
	}
	if r.Body != 0 {
		ch.rec = c.putEntry(b, r)
	}
}

// abandon undoes write for a batch that the store refused.
func (c *Core) abandon(ch *change) {
	if ch.moves() && ch.delivery.body != 0 {
		c.releaseBody(ch.delivery.body)
	}
}

func (c *Core) apply(ch *change) {
	q := ch.from
	var memory []byte
	if d := ch.delivery; d != nil {
		c.conclude(d)
		memory = d.memory
	} else {
		memory = q.entries.peek(q.entries.at(ch.slot)).body
	}
	if ch.acknowledged {
		c.mark(q, Acknowledged)
	} else if ch.died {
		c.mark(q, Died)
	}
	if ch.moves() {
		ch.to.account(1, ch.entry.Type, ch.entry.Size)
		c.insertEntry(ch.to, &ch.entry, ch.rec, memory, 0, nil)
	}
	if q.deleted {
		if ch.to == q {
			c.erase(ch.rec)
		}
		return
	}
	e := q.entries.at(ch.slot)
	if !ch.same {
		e.rec = 0
	}
	if ch.to != q {
		if ch.bodyGone {
			e.body = 0
		}
		c.remove(q, ch.slot)
		return
	}
	if !ch.same {
		a := q.entries.edit(e)
		e.rec, e.flags, e.failures = ch.rec, ch.entry.Flags, ch.entry.Failures
		a.annotations, a.due = ch.entry.Annotations, ch.entry.Due
	}
	if ch.refuse {
		c.refuse(ch.delivery)
	}
	c.restore(q, ch.slot)
}

// refuse keeps a delivery's message from its consumer for good.
func (c *Core) refuse(d *Delivery) {
	k := d.consumer
	if k.err != nil {
		return
	}
	if k.lane.refused == nil {
		own := k.lane.view.join(k.lane.partition, true)
		own.refused = map[ref]struct{}{}
		c.changeLane(k, own)
	}
	k.lane.refuse(d.ref)
}
