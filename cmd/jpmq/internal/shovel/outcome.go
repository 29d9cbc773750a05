package shovel

import (
	"errors"
	"fmt"
	"time"
)

// An outcome is what became of a delivery at a destination.
type outcome struct {
	*delivery
	kind   outcomeKind
	reason string // why it was rejected, held back or partly stored
}

type outcomeKind int

const (
	stored       outcomeKind = iota
	alreadyThere             // the same message waits in the destination's queue
	dropped                  // not stored, which [Config.AllowDrops] permits
	repeat                   // not stored, and it may be alreadyThere
	heldBack                 // the destination drops it, or may, and it could be the only copy
	rejected
	partlyStored // rejected by an exchange, some of whose queues may have it
)

var errPartlyStored = errors.New("stopped, since each further try would give the exchange's other queues another copy; " +
	"send to a queue instead, or name an address with --reject and move those messages to the queue that was full")

// conclude acts on an outcome. It is the only place that removes a message from the source.
func (r *run) conclude(d *destination, o outcome) {
	m := o.delivery
	r.advancedAt, r.saidStuck = time.Now(), false
	if o.kind == stored || o.kind == alreadyThere || o.kind == dropped {
		r.count(d, o)
		if !m.stale {
			r.source.remove(m)
		}
		return
	}
	if m.stale {
		return
	}
	if r.source.node.topic && (o.kind == repeat || o.kind == heldBack) {
		// It cannot stay at the source, but it can at the reject address.
		if o.kind == repeat {
			o.reason = m.repeatReason("which may have left the queue")
		}
		o.kind = rejected
	}
	switch {
	case o.kind == repeat:
		r.source.suspend(m)
		d.lookup.waiting = append(d.lookup.waiting, m)
		r.wakeUp()
	case d == r.reject:
		r.leave(m, fmt.Sprintf("%s; and at the reject address: %s", m.rejection, o.reason))
	case o.kind == heldBack:
		r.holdBack(m, o.reason)
	case r.reject != nil:
		m.rejection = o.reason
		r.reject.add(m)
	default:
		r.leave(m, o.reason)
	}
	if o.kind == partlyStored && (r.reject == nil || d == r.reject) {
		for _, d := range r.destinations {
			d.halted = true
		}
		r.stop(fmt.Errorf("%s: %w", d.name, errPartlyStored))
	}
}

// count records a message that leaves the source.
func (r *run) count(d *destination, o outcome) {
	m := o.delivery
	switch {
	case o.kind == dropped:
		r.result.Dropped++
	case d == r.reject:
		r.result.Diverted++
		r.notef("%s was rejected, and went to the reject address: %s", m, m.rejection)
	case o.kind == alreadyThere:
		r.result.AlreadyThere++
	default:
		r.result.Moved++
		r.warnIfNotDurable(m)
	}
}

// leave lets a rejected message stay at the source.
func (r *run) leave(m *delivery, reason string) {
	r.source.leave(m)
	r.source.left++
	if r.source.node.topic {
		r.notef("%s was rejected, and is lost, since the source is a topic: %s", m, reason)
		r.result.Lost++
	} else {
		r.notef("%s was rejected, and stays at the source: %s", m, reason)
		// A new link meets the same messages again.
		r.result.Left = max(r.result.Left, r.source.left)
	}
	r.wakeUp()
}

// holdBack lets a message stay at the source, because the target may drop it as a repeat.
func (r *run) holdBack(m *delivery, reason string) {
	r.source.leave(m)
	r.source.heldBack++
	r.notef("%s is held back at the source: %s", m, reason)
	if r.result.HeldBack == 0 {
		r.notef("such messages can move once the target has forgotten their keys; --allow-drops sends them anyway, and loses those that it drops")
	}
	r.result.HeldBack = max(r.result.HeldBack, r.source.heldBack)
	r.wakeUp()
}

func (r *run) warnIfNotDurable(m *delivery) {
	if t := r.target; !r.saidNotDurable && !r.Durable && !m.message.Header.Durable && t.connection != nil && !t.dialect.storesAll() {
		r.saidNotDurable = true
		r.notef("%s is not marked durable, so the target may keep it, and others like it, only in memory (--durable marks them)", m)
	}
}
