package backlog

import "github.com/tidwall/btree"

// A TimerKind says what happens when a timer runs out.
type TimerKind uint8

// The kinds of timer.
const (
	Expiry      TimerKind = iota
	Due                   // a delayed entry may be delivered
	DedupLapse            // the oldest dedup keys may be forgotten; it has no Ref
	AckDeadline           // of the oldest delivery; the caller keeps this one
	Wakeup                // a consumer whose SP has NOW() may have a message; its Ref is no entry's
)

// A Timer is something that must happen at a time.
type Timer struct {
	At int64
	Ref
	Kind TimerKind
}

// Before orders timers by time, and then by the arrival of their entries.
func (t Timer) Before(other Timer) bool {
	switch {
	case t.At != other.At:
		return t.At < other.At
	case t.Seq != other.Seq:
		return t.Seq < other.Seq
	}
	return t.Kind < other.Kind
}

// timers is a B-tree, not a binary heap, because most timers are cancelled, and a
// tree finds one without every entry having to track its position.
type timers struct {
	tree *btree.BTreeG[Timer] // nil until the first
}

func (ts *timers) set(t Timer) {
	if ts.tree == nil {
		ts.tree = btree.NewBTreeGOptions(Timer.Before, btree.Options{NoLocks: true})
	}
	ts.tree.Set(t)
}

func (ts *timers) cancel(t Timer) {
	if ts.tree != nil {
		ts.tree.Delete(t)
	}
}

// NextTimer returns the first timer, if there is any.
func (b *Backlog) NextTimer() (first Timer, ok bool) {
	if b.timers.tree != nil {
		first, ok = b.timers.tree.Min()
	}
	if len(b.dedup.byAge) == 0 {
		return first, ok
	}
	lapse := Timer{At: b.dedup.byAge[0].at + b.policy.DedupWindow + forgetLag, Kind: DedupLapse}
	if ok && first.Before(lapse) {
		return first, true
	}
	return lapse, true
}

// StopTimer removes an entry's timer that has run out.
func (b *Backlog) StopTimer(t Timer) { b.timers.cancel(t) }
