package core

import (
	"cmp"

	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// A change is what is to become of one entry: it is removed, put back, or moved to a
// dead-letter queue. It is planned, written and applied: all at once for a plain outcome,
// but in a transaction applied only when the batch is synced.
type change struct {
	from     *queue
	slot     uint32
	delivery *Delivery // nil for an expiry or a move

	to        *queue       // nil to remove it, from to put it back, or a dead-letter queue
	entry     record.Entry // as it will be there
	cost      int64        // of its new record; 0 if it needs none
	record    uint64       // that record, once it is written
	unchanged bool         // it goes back just as it was

	refuse             bool // never again to this consumer
	acknowledged, died bool // for the meters
}

func (ch *change) moves() bool { return ch.to != nil && ch.to != ch.from }

// planDeath turns a change into a move to the dead-letter queue, or into a removal if
// there is none. It reports false for a dead letter that must stay where it is.
func (ch *change) planDeath(reason string) bool {
	q, c, r := ch.from, ch.from.core, &ch.entry
	def := q.def()
	if r.Flags&record.Dead != 0 && !def.DeadLetterSet {
		return false
	}
	ch.died = true
	if def.DeadLetter == "" || q.transient() {
		ch.to = nil
		return true
	}
	ch.to = c.directory.deadLetterQueue(def.DeadLetter).queue
	if r.Seq <= c.seqAtCrash {
		r.Flags |= record.Acquired // its new Seq will not show that it lived through a crash
	}
	*r = record.Entry{
		Queue: ch.to.id, Body: r.Body, Size: r.Size, Type: r.Type, Flags: r.Flags&^record.Lost | record.Dead,
		Failures: r.Failures, Priority: r.Priority, Enqueued: r.Enqueued,
		Annotations: q.markDead(r.Annotations, reason),
	}
	return true
}

// markDead returns the annotations of a message that dies in the queue.
func (q *queue) markDead(set annotation.Set, reason string) annotation.Set {
	earlier, _ := set.CutDeath()
	death := annotation.Death{Reason: reason, From: q.node.name, Time: q.core.now, Type: earlier.Type}
	if q.sub != nil {
		death.Subscription, death.SubscriptionID = q.sub.spec.Name, q.id
		set = set.WithRoute(annotation.Route{Topic: cmp.Or(set.Route().Topic, q.node.name)})
	}
	return set.WithDeath(death)
}

// setCost is the last step of planning.
func (ch *change) setCost() {
	if ch.to != nil && !ch.unchanged {
		ch.cost = ch.to.recordCost(&ch.entry)
	}
}

// expire dead-letters an entry that nobody holds.
func (q *queue) expire(slot uint32) {
	ch := change{from: q, slot: slot, entry: q.describe(slot)}
	ch.planDeath("expired") // dead letters never expire, so this always has somewhere to go
	ch.setCost()
	q.count(meter.Expired)
	ch.enact()
}

// dropOverflow dead-letters what when_full gives up for newer messages, and returns how
// many steps it took. Those are on disk by now, so a refused send or a rollback drops nothing.
func (q *queue) dropOverflow(mostSteps int) (steps int) {
	const weight = 4
	for ; steps < mostSteps && !q.deleted; steps += weight {
		slot, overflows := q.backlog.NextToDrop()
		if !overflows {
			break
		}
		ch := change{from: q, slot: slot, entry: q.describe(slot)}
		ch.planDeath("when_full: dropped to make room")
		ch.setCost()
		ch.enact()
	}
	return steps
}

// enact carries out a change that is part of no transaction.
func (ch *change) enact() {
	if ch.from.core.space.admit(ch.cost) != nil {
		ch.applyUnsaved()
		return
	}
	ch.writeNew()
	ch.retireOld()
	ch.apply()
}

// writeNew writes the entry's new record, if it is to have one.
func (ch *change) writeNew() {
	if ch.moves() {
		ch.claimRoom()
	}
	if ch.cost > 0 {
		ch.record = ch.to.putEntry(&ch.entry, ch.from.backlog.Details(ch.slot).Memory)
	}
}

// claimRoom gives a dead letter its place in the new queue, and its share in the body.
func (ch *change) claimRoom() {
	j := ch.from.core.journal
	ch.entry.Seq = j.NextID()
	ch.to.reserve(&ch.entry)
	if ch.entry.Body != 0 {
		j.ShareBody(ch.entry.Body)
	}
}

// oldRecord returns the id of the entry record that the change replaces, or 0.
func (ch *change) oldRecord() uint64 {
	if ch.unchanged {
		return 0
	}
	return ch.from.backlog.Entry(ch.slot).Record
}

// retireOld erases what the change replaces. It belongs in the batch that commits.
func (ch *change) retireOld() {
	q := ch.from
	if ch.unchanged {
		return
	}
	q.eraseRecord(ch.slot)
	switch ch.to {
	case q:
		q.backlog.Amend(ch.slot, &ch.entry)
		q.backlog.SetStored(ch.slot, ch.record, ch.entry.Body)
	case nil:
		q.core.journal.ReleaseBody(q.backlog.Entry(ch.slot).Body)
		q.backlog.SetStored(ch.slot, 0, 0)
	}
}

// applyUnsaved applies a change for whose record there is no room. The old record stands in for it.
func (ch *change) applyUnsaved() {
	q, e := ch.from, ch.from.backlog.Entry(ch.slot)
	origin := q.unsaved[ch.slot]
	if !ch.moves() {
		q.backlog.Amend(ch.slot, &ch.entry)
		q.markUnsaved(ch.slot, origin)
		ch.apply()
		return
	}
	if origin == nil && e.Record != 0 {
		origin = q
	}
	ch.claimRoom()
	ch.record = e.Record
	q.backlog.SetStored(ch.slot, 0, e.Body)
	ch.to.markUnsaved(ch.apply(), origin)
}

// apply makes the change visible. For a dead letter, it returns the slot in the new queue.
func (ch *change) apply() (newSlot uint32) {
	q := ch.from
	q.backlog.SetCommitting(ch.slot, false)
	if ch.delivery != nil {
		ch.delivery.conclude()
	}
	if ch.acknowledged {
		ch.delivery.countFairTurn()
		q.count(meter.Acknowledged)
	}
	if ch.died {
		q.count(meter.Died)
	}
	if ch.moves() {
		old := q.snapshot(ch.slot)
		newSlot = ch.to.insert(arrival{entry: ch.entry, record: ch.record, memory: old.Memory, wasDead: old.Dead()})
	}
	if ch.to != q {
		q.remove(ch.slot)
		return newSlot
	}
	if ch.refuse {
		ch.delivery.consumer.refuse(ch.delivery.ref)
	}
	q.release(ch.slot)
	return 0
}
