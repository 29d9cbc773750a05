package core

import (
	"errors"

	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

// A holdList is the deliveries of one queue, or of one consumer, that have no outcome yet, oldest first.
type holdList struct {
	oldest, newest *Delivery
}

// A listKind tells a delivery's two lists apart.
type listKind int

const (
	ofQueue listKind = iota
	ofConsumer
)

// A hold is a delivery's places in its lists.
type hold struct {
	since int64
	links [2]holdLinks // by listKind
}

type holdLinks struct{ older, newer *Delivery }

func (l *holdList) add(d *Delivery, kind listKind) {
	d.links[kind] = holdLinks{older: l.newest}
	if l.newest == nil {
		l.oldest = d
	} else {
		l.newest.links[kind].newer = d
	}
	l.newest = d
}

func (l *holdList) remove(d *Delivery, kind listKind) {
	older, newer := d.links[kind].older, d.links[kind].newer
	if older == nil {
		l.oldest = newer
	} else {
		older.links[kind].newer = newer
	}
	if newer == nil {
		l.newest = older
	} else {
		newer.links[kind].older = older
	}
	d.links[kind] = holdLinks{}
}

// register lets a new delivery be found from its queue, its consumer and its message.
func (d *Delivery) register() {
	q := d.consumer.queue
	d.since = q.core.now
	q.holds.add(d, ofQueue)
	d.consumer.held.add(d, ofConsumer)
	q.backlog.SetHolder(d.ref.Slot, d)
}

func (d *Delivery) unregister() {
	q := d.consumer.queue
	q.holds.remove(d, ofQueue)
	d.consumer.held.remove(d, ofConsumer)
	if q.backlog.Has(d.ref) {
		q.backlog.SetHolder(d.ref.Slot, nil)
	}
}

// ackDeadline returns when the queue's oldest delivery passes its ack_timeout.
func (q *queue) ackDeadline() (t backlog.Timer, ok bool) {
	d := q.holds.oldest
	if d == nil || q.def().AckTimeout == 0 {
		return t, false
	}
	return backlog.Timer{At: d.since + max(1, q.def().AckTimeout.Milliseconds()), Ref: d.ref, Kind: backlog.AckDeadline}, true
}

var errTimedOut = errors.New("one of its messages was unsettled for longer than ack_timeout, and has gone back to its queue")

// timeOutOldest takes the queue's oldest delivery from its consumer.
//
// The consumer may never have looked at a message that it only prefetched. So the
// delivery counts as lost, which dead-letters only a message that was alone on its link.
func (q *queue) timeOutOldest() {
	d := q.holds.oldest
	if q.backlog.Entry(d.ref.Slot).Committing { // its outcome came in time
		d.unregister()
		d.register()
		return
	}
	d.timedOut = true
	d.settle(Outcome{Verdict: Lost})
	if k := d.consumer; k.err == nil {
		k.evict(fault.Errorf(fault.Exhausted, "a message was unsettled for longer than the ack_timeout of %s (%s), and has gone back; if it only waited in the client's prefetch, SET max_unsettled", q, q.def().AckTimeout))
	}
}
