package core

import (
	"fmt"
	"math"
	"slices"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// A Verdict is what a consumer decided about a message.
type Verdict uint8

// The verdicts.
const (
	Accepted Verdict = iota
	Released         // back at its old rank
	Failed           // the same, and counted as a failed delivery
	Lost             // with its link: the same as Failed, but see Consumer.CanIsolate
	Rejected
	Unsent // it never reached the client, so nothing about it changes
)

// An Outcome is a verdict and its details.
type Outcome struct {
	Verdict Verdict
	NotHere bool   // never again to this consumer
	Reason  string // of a rejection

	// Set by Delivery.Annotate.
	annotations annotation.Set
	retryAt     int64
}

// A Settlement is the outcome of one delivery.
type Settlement struct {
	Delivery *Delivery
	Outcome
}

// Annotate adds the annotations of a modified outcome to o. It takes no lock.
func (d *Delivery) Annotate(o *Outcome, annotations codec.Map) error {
	if len(annotations) == 0 {
		return nil
	}
	encoded, err := codec.Append(nil, annotations)
	if err != nil {
		return err
	}
	added, _, err := codec.Read(encoded)
	if err != nil {
		return err
	}
	retryAt, err := annotation.ScheduledFor(added, d.consumer.queue.core.Now())
	if err != nil {
		return err
	}
	merged, err := d.envelope.Annotations.Merge(added, d.envelope.Dead)
	if err != nil {
		return err
	}
	o.annotations, o.retryAt = merged, retryAt
	return nil
}

// Settle applies outcomes at once. A delivery that is settled already, or was only
// browsed, is passed over. If done is not nil it is called when they are on disk.
func (c *Core) Settle(settlements []Settlement, done func(error)) {
	for len(settlements) > sliceLength {
		c.takeTurn(func() { settleAll(settlements[:sliceLength]) })
		settlements = settlements[sliceLength:]
	}
	c.lock()
	defer c.unlock()
	settleAll(settlements)
	c.journal.Flush(done)
}

func settleAll(settlements []Settlement) {
	for batch := range slices.Chunk(settlements, backlog.Lookahead) {
		for i := range batch {
			d := batch[i].Delivery
			d.consumer.queue.backlog.Prefetch(d.ref.Slot)
		}
		for i := range batch {
			batch[i].Delivery.settle(batch[i].Outcome)
		}
	}
}

func (d *Delivery) settle(o Outcome) {
	if !d.held() {
		return
	}
	switch q := d.consumer.queue; o.Verdict {
	case Accepted:
		d.countFairTurn()
		d.conclude()
		q.count(meter.Acknowledged)
		q.remove(d.ref.Slot)
	case Unsent:
		d.conclude()
		q.release(d.ref.Slot)
	default:
		ch := d.plan(o)
		ch.enact()
	}
}

// plan decides what an outcome does to a held message.
func (d *Delivery) plan(o Outcome) change {
	q := d.consumer.queue
	ch := change{from: q, slot: d.ref.Slot, delivery: d, refuse: o.NotHere, acknowledged: o.Verdict == Accepted}
	e := q.backlog.Entry(ch.slot)
	if o.Verdict == Accepted || e.Superseded && o.Verdict != Rejected {
		return ch
	}
	ch.to, ch.entry = q, q.describe(ch.slot)
	ch.unchanged = o.Verdict == Released && e.Flags&record.Acquired != 0 && o.annotations == nil
	o.amend(&ch.entry)

	died := false
	if reason, fatal := d.causeOfDeath(o, ch.entry.Failures); fatal {
		died = ch.planDeath(reason)
	}
	switch failed := o.Verdict == Failed || o.Verdict == Lost; {
	case died:
		ch.refuse = false
	case o.Verdict == Rejected: // a dead letter with nowhere to go
		ch.refuse = true
	case o.retryAt != 0:
		ch.entry.Due = o.retryAt
	case failed && q.def().RetryDelay > 0:
		ch.entry.Due = q.core.now + backoff(q.def(), ch.entry.Failures)
	}
	ch.setCost()
	return ch
}

// amend puts into an entry's record that a consumer has had it, and what it said.
func (o Outcome) amend(r *record.Entry) {
	r.Flags |= record.Acquired
	if o.Verdict == Lost {
		r.Flags |= record.Lost
	}
	if o.Verdict != Released && r.Failures < math.MaxUint32 {
		r.Failures++
	}
	if o.annotations != nil {
		r.Annotations = o.annotations
	}
}

// causeOfDeath returns the reason to dead-letter a message, if there is one.
func (d *Delivery) causeOfDeath(o Outcome, failures uint32) (reason string, fatal bool) {
	limit := int64(d.consumer.queue.def().MaxDeliveries)
	toBlame := o.Verdict == Failed || o.Verdict == Lost && d.consumer.onlyHeld == d
	switch {
	case o.Verdict == Rejected && o.Reason != "":
		return "rejected: " + fault.Clip(o.Reason), true
	case o.Verdict == Rejected:
		return "rejected", true
	case toBlame && limit > 0 && int64(failures) >= limit:
		return fmt.Sprintf("max_deliveries: %d deliveries failed", failures), true
	}
	return "", false
}

// backoff returns the milliseconds to wait after the nth failed delivery.
func backoff(def *defs.Queue, n uint32) int64 {
	delay, most := max(1, def.RetryDelay.Milliseconds()), def.RetryDelayMax.Milliseconds()
	for ; n > 1 && delay < most; n-- {
		delay = min(2*delay, most)
	}
	return delay
}
