package core

import (
	"errors"

	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/egress"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// A Delivery is one message given to one consumer. Unless the consumer browses,
// the message is held until the delivery is settled.
type Delivery struct {
	// These never change, so the message is rendered without the lock.
	consumer *Consumer
	ref      backlog.Ref
	body     uint64
	memory   []byte
	envelope egress.Envelope
	size     uint32
	turn     backlog.Turn

	hold
	txn      uint64 // the id of the transaction that it is pledged to
	timedOut bool   // see ack_timeout
	done     bool   // settled, or only browsed
	counted  bool   // in consumer.unsettled
}

func (k *Consumer) newDelivery(slot uint32) *Delivery {
	c, b := k.queue.core, &k.queue.backlog
	e, details := b.Entry(slot), b.Details(slot)
	return &Delivery{
		consumer: k, ref: backlog.Ref{Seq: e.Seq, Slot: slot}, body: e.Body, memory: details.Memory,
		size: e.Size, done: k.browsing,
		envelope: egress.Envelope{
			Annotations: details.Annotations, Type: c.rules.Type(e.Type), Priority: e.Priority,
			Expires: e.Expires, Failures: e.Failures, Dead: e.Dead(),
			FirstAcquirer: e.Flags&record.Acquired == 0 && e.Seq > c.seqAtCrash,
		},
	}
}

// Arrival orders the deliveries of a queue by when their messages entered it.
func (d *Delivery) Arrival() uint64 { return d.ref.Seq }

// held reports whether the delivery still has a message to decide on.
func (d *Delivery) held() bool { return !d.done && !d.consumer.queue.deleted }

// countFairTurn notes for fair_by that the message was more than prefetched.
func (d *Delivery) countFairTurn() { d.consumer.inBacklog.Use(d.turn) }

// conclude ends the delivery. The caller deals with its message.
func (d *Delivery) conclude() {
	d.done = true
	d.setCounted(false)
	d.unregister()
	d.consumer.endHold()
}

// setCounted says whether the delivery takes up one of its consumer's max_unsettled places.
func (d *Delivery) setCounted(counted bool) {
	if d.counted == counted {
		return
	}
	d.counted = counted
	k := d.consumer
	if counted {
		k.unsettled++
	} else {
		k.unsettled--
	}
	if k.queue.def().MaxUnsettled > 0 {
		k.updateDemand()
	}
}

// skip ends a delivery that cannot go out. cause is nil if it has expired.
func (d *Delivery) skip(cause error) {
	q := d.consumer.queue
	switch {
	case cause == nil:
		d.settle(Outcome{Verdict: Unsent})
	case d.held() && q.backlog.Entry(d.ref.Slot).Superseded:
		d.settle(Outcome{Verdict: Unsent}) // which removes it
	case d.held():
		d.conclude()
		q.quarantine(d.ref.Slot, cause)
	default:
		q.noteUnreadable(d.ref, cause)
	}
}

// noteUnreadable quarantines a waiting message that somebody could not read without holding it.
func (q *queue) noteUnreadable(ref backlog.Ref, cause error) {
	consumedMeanwhile := errors.Is(cause, persist.ErrNotFound) || !q.backlog.Has(ref)
	if !consumedMeanwhile && !q.deleted && q.backlog.Entry(ref.Slot).State == backlog.Waiting {
		q.quarantine(ref.Slot, cause)
	}
}
