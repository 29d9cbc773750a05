// Package backlog holds one queue's messages: their entries, keys, views and timers.
//
// It does no I/O, takes no lock and starts no goroutine. The caller gives it the time,
// and acts on what it returns: a message for a consumer, one that has expired, one that
// a newer value has replaced. No method does more than a bounded amount of work, so
// whatever grows with the backlog is done by calling one again and again.
//
// [Backlog.Check] verifies these invariants:
//
//  1. An entry is in exactly one [State], and the counts and the usage agree with the entries.
//  2. The entries of a group form a chain in order of arrival. Only the oldest is eligible,
//     or in a claimed group the oldest that is not held.
//  3. A last-value key has at most one entry that is not superseded. A superseded one is held.
//  4. A delayed entry has a timer for its due time, and every timer but a Wakeup has an entry.
//  5. Each item of a view is in the view's set or parked on its entry, and only an entry
//     that is not eligible, or is claimed, has parked items. A set may also hold items of
//     removed entries.
//  6. A view is charged for all the memory that it holds.
package backlog

import (
	"github.com/jpmq/jpmq/broker/internal/record"
)

// A Policy is the options of a queue that its backlog enforces. In each, 0 means no limit.
type Policy struct {
	MaxMessages, MaxBytes int64
	MaxDeliveries         int64
	DeadLettersDie        bool  // a dead letter that fails here moves on
	DedupWindow           int64 // milliseconds
	GroupAffinity         bool
	Drop                  Drop
}

// A Backlog is the messages of one queue or subscription.
type Backlog struct {
	policy Policy

	entries  table
	removals uint64 // ever, so that views know when a sweep may pay
	usage    usage
	timers   timers

	groups     map[string]link // key → its newest entry
	lastValues map[string]link // key → its entry
	dedup      dedupWindow
	affinity   affinity
	drops      dropOrder

	views    []*View
	occupied []*View // those that may have items
	sweep    sweepState

	offered    int               // see mostOffered
	sleepers   map[uint64]*clock // by the Seq of their timers
	lastWakeup uint64
	rotations  rotations

	dirty       laneHeap // the lanes that may have something to deliver
	stalled     []*lane  // see chooseConsumer
	lastTurn    uint64
	suspensions int
}

// SetPolicy changes the options.
func (b *Backlog) SetPolicy(p Policy) {
	old := b.policy
	b.policy = p
	if p.Drop != old.Drop || p.DeadLettersDie != old.DeadLettersDie {
		b.resetDropOrder()
	}
	if !p.GroupAffinity {
		for k := range b.affinity.owners {
			b.Retire(k)
		}
	}
	b.ResumeStalled()
}

// Len returns the number of entries.
func (b *Backlog) Len() int { return b.entries.live }

// InState returns the number of entries in a state.
func (b *Backlog) InState(s State) int { return b.entries.inState[s] }

// DeadLetters returns the number of entries that are dead letters.
func (b *Backlog) DeadLetters() int { return b.entries.dead }

// Oldest returns the earliest time at which an entry was enqueued. There must be one.
func (b *Backlog) Oldest() int64 { return b.entries.oldest() }

// Entry returns the entry in a slot.
func (b *Backlog) Entry(slot uint32) Entry { return b.entries.entry(slot) }

// Has reports whether an entry is still there.
func (b *Backlog) Has(r Ref) bool { return b.entries.find(r) != nil }

// Lookahead is how many calls of Prefetch in a row pay best.
const Lookahead = 16

// Prefetch brings a slot, which may be stale, into the processor's cache. It only saves
// time: in a deep backlog each entry is a miss, and those of several calls in a row overlap.
func (b *Backlog) Prefetch(slot uint32) { b.entries.prefetch(slot) }

// Details returns what only some entries have.
func (b *Backlog) Details(slot uint32) Details { return b.entries.extra(slot).Details }

// Describe returns the record that would bring an entry back. It has no Queue.
func (b *Backlog) Describe(slot uint32) record.Entry {
	e, x := b.entries.entry(slot), b.entries.extra(slot)
	return record.Entry{
		Seq: e.Seq, Body: e.Body, Size: e.Size, Type: e.Type, Flags: e.Flags, Failures: e.Failures,
		Priority: e.Priority, Enqueued: e.Enqueued, Expires: e.Expires, Due: x.Due,
		Annotations: x.Annotations, Group: []byte(x.group), LastValue: []byte(x.lastValue),
	}
}

// Eligible reports whether a consumer may take an entry, unless it has expired.
func (b *Backlog) Eligible(slot uint32) bool {
	if b.entries.at(slot).State != Waiting {
		return false
	}
	if c := b.claimOn(slot); c != nil {
		return c.next == linkTo(slot)
	}
	return b.entries.extra(slot).older == 0
}

// Load adds the entry that a record describes, with its body if that is not stored.
// It is inert until Activate, and in no view until the caller has put it there.
func (b *Backlog) Load(r *record.Entry, recordID uint64, memory []byte) (slot uint32) {
	b.usage.add(1, r.Type, r.Size)
	slot = b.entries.add(Entry{
		essentials{Seq: r.Seq, Priority: r.Priority, Enqueued: r.Enqueued, Size: r.Size, Type: r.Type, Flags: r.Flags},
		particulars{Record: recordID, Body: r.Body, Expires: r.Expires, Failures: r.Failures},
	})
	b.addDroppable(slot)
	if memory == nil && r.Due == 0 && len(r.Annotations)+len(r.Group)+len(r.LastValue) == 0 {
		return slot
	}
	x := b.entries.editExtra(slot)
	x.Memory, x.Due, x.group, x.lastValue = memory, r.Due, string(r.Group), string(r.LastValue)
	x.Annotations = append([]byte(nil), r.Annotations...)
	return slot
}

// Activate starts the timers and keys of an entry that was just loaded. Entries that
// have keys must be activated in order of arrival.
//
// If the entry takes over a last-value key, the one that had it is superseded and
// returned. The caller removes that one, now or when its consumer lets it go.
func (b *Backlog) Activate(slot uint32, now int64) (superseded uint32, ok bool) {
	if e := b.entries.entry(slot); e.Expires != 0 {
		b.timers.set(Timer{At: e.Expires, Ref: Ref{e.Seq, slot}, Kind: Expiry})
	}
	if !b.entries.hasExtra(slot) {
		return 0, false
	}
	b.delayIfEarly(slot, now)
	b.joinGroup(slot)
	return b.takeLastValue(slot)
}

// delayIfEarly holds a waiting entry back if its due time is still ahead.
func (b *Backlog) delayIfEarly(slot uint32, now int64) {
	e := b.entries.at(slot)
	switch due := b.entries.extra(slot).Due; {
	case due > now:
		b.setState(slot, Delayed)
		b.timers.set(Timer{At: due, Ref: Ref{e.Seq, slot}, Kind: Due})
	case due != 0:
		b.entries.editExtra(slot).Due = 0
	}
}

// Hold takes an entry from consumers, wherever it stands in the order.
func (b *Backlog) Hold(slot uint32) { b.setState(slot, Held) }

// MarkDamaged keeps an entry whose body cannot be read from consumers for good.
func (b *Backlog) MarkDamaged(slot uint32) { b.setState(slot, Damaged) }

// Release makes a held or delayed entry wait again at its old rank, from its due time on.
// It must be neither superseded nor expired.
func (b *Backlog) Release(slot uint32, now int64) {
	b.setState(slot, Waiting)
	b.delayIfEarly(slot, now)
	b.unpark(slot)
}

func (b *Backlog) setState(slot uint32, s State) {
	e := b.entries.at(slot)
	b.leaveState(slot, e)
	b.entries.setState(e, s)
	b.addDroppable(slot)
	if c := b.claimOn(slot); c != nil {
		b.followClaimed(c, slot)
	}
	if len(b.usage.updates) > 0 {
		b.recountUpdates(b.entries.extra(slot).lastValue)
	}
}

// leaveState ends whatever depends on an entry's present state.
func (b *Backlog) leaveState(slot uint32, e *essentials) {
	b.removeDroppable(slot)
	if e.State == Delayed {
		b.timers.cancel(Timer{At: b.entries.extra(slot).Due, Ref: Ref{e.Seq, slot}, Kind: Due})
	}
	if e.Flags&record.Lost != 0 {
		b.ResumeStalled()
	}
}

// Amend gives a held entry the flags, count, annotations and due time of a newer record.
func (b *Backlog) Amend(slot uint32, r *record.Entry) {
	b.entries.at(slot).Flags = r.Flags
	b.entries.editParticulars(slot).Failures = r.Failures
	x := b.entries.editExtra(slot)
	x.Annotations, x.Due = r.Annotations, r.Due
}

// SetStored notes the records that an entry and its body have. 0 stands for none.
func (b *Backlog) SetStored(slot uint32, recordID, body uint64) {
	p := b.entries.editParticulars(slot)
	p.Record, p.Body = recordID, body
}

// SetCommitting marks or unmarks a held entry as part of a commit that is under way.
func (b *Backlog) SetCommitting(slot uint32, committing bool) {
	b.entries.editParticulars(slot).Committing = committing
}

// Retype changes an entry's type and priority. The caller rebuilds the views that this affects.
func (b *Backlog) Retype(slot uint32, typ uint16, priority float64) {
	e := b.entries.at(slot)
	b.usage.add(-1, e.Type, e.Size)
	b.usage.add(1, typ, e.Size)
	b.removeDroppable(slot)
	e.Type, e.Priority = typ, priority
	b.addDroppable(slot)
}

// Remove takes an entry out, in whatever state.
func (b *Backlog) Remove(slot uint32) {
	e := b.entries.at(slot)
	b.leaveState(slot, e)
	if expires := b.entries.particulars(slot).Expires; expires != 0 {
		b.timers.cancel(Timer{At: expires, Ref: Ref{e.Seq, slot}, Kind: Expiry})
	}
	if b.entries.hasExtra(slot) {
		b.discardParked(slot)
		b.leaveGroup(slot)
		b.giveUpLastValue(slot)
	}
	b.usage.add(-1, e.Type, e.Size)
	b.entries.remove(slot)
	b.removals++
	if b.entries.live == 0 {
		b.reset()
	}
}

// reset gives back the memory of a backlog that has run empty.
func (b *Backlog) reset() {
	b.groups, b.lastValues = nil, nil
	for _, v := range b.occupied {
		v.clear()
	}
	clear(b.occupied)
	b.occupied = b.occupied[:0]
}
