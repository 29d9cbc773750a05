package core

import (
	"errors"

	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

// A holdList is the deliveries of one queue that have no outcome yet, oldest first.
type holdList struct {
	oldest, newest *Delivery
}

// A hold is a delivery's place in its queue's holdList.
type hold struct {
	since        int64
	older, newer *Delivery
}

func (l *holdList) add(d *Delivery, now int64) {
	d.hold = hold{since: now, older: l.newest}
	if l.newest == nil {
		l.oldest = d
	} else {
		l.newest.newer = d
	}
	l.newest = d
}

func (l *holdList) remove(d *Delivery) {
	if d.older == nil {
		l.oldest = d.newer
	} else {
		d.older.newer = d.newer
	}
	if d.newer == nil {
		l.newest = d.older
	} else {
		d.newer.older = d.older
	}
	d.hold = hold{}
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
		q.holds.remove(d)
		q.holds.add(d, q.core.now)
		return
	}
	d.timedOut = true
	d.settle(Outcome{Verdict: Lost})
	if k := d.consumer; k.err == nil {
		k.evict(fault.Errorf(fault.Exhausted, "a message was unsettled for longer than the ack_timeout of %s (%s), and has gone back", q, q.def().AckTimeout))
	}
}
