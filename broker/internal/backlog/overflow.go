package backlog

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tidwall/btree"

	"github.com/jpmq/jpmq/broker/internal/record"
)

// A Drop says which entries a full backlog gives up for new ones.
type Drop uint8

// The values of when_full.
const (
	DropNone Drop = iota
	DropOldest
	DropLowest
)

// dropOrder is the entries that may be dropped, first to go first. Held ones may not be,
// nor dead letters that have nowhere to go.
type dropOrder struct {
	tree    *btree.BTreeG[droppable] // nil under DropNone
	total   Amount                   // of those in the tree
	filling Cursor                   // through the entries that are older than the policy
}

type droppable struct {
	Ref
	priority float64
}

func oldestFirst(a, b droppable) bool { return a.Seq < b.Seq }

// lowestFirst is the reverse of a queue's own order.
func lowestFirst(a, b droppable) bool {
	return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(b.Seq, a.Seq)) < 0
}

// resetDropOrder follows a change of policy. Sweep fills the new order.
func (b *Backlog) resetDropOrder() {
	b.drops = dropOrder{}
	if b.policy.Drop == DropNone {
		return
	}
	less := oldestFirst
	if b.policy.Drop == DropLowest {
		less = lowestFirst
	}
	b.drops.tree = btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
	b.drops.filling = b.NewCursor(0, math.MaxUint64)
}

func (b *Backlog) fillDropOrder() {
	b.Scan(&b.drops.filling, func(slot uint32, _ Entry) bool {
		b.addDroppable(slot)
		return true
	})
}

func (b *Backlog) addDroppable(slot uint32) {
	d, e := &b.drops, b.entries.at(slot)
	if d.tree == nil || e.State == Held || e.Dead() && !b.policy.DeadLettersDie {
		return
	}
	if _, known := d.tree.Set(droppable{Ref{e.Seq, slot}, e.Priority}); !known {
		d.total = d.total.plus(Amount{1, int64(e.Size)})
	}
}

func (b *Backlog) removeDroppable(slot uint32) {
	d, e := &b.drops, b.entries.at(slot)
	if d.tree == nil {
		return
	}
	if _, known := d.tree.Delete(droppable{Ref{e.Seq, slot}, e.Priority}); known {
		d.total = d.total.minus(Amount{1, int64(e.Size)})
	}
}

// NextToDrop returns the entry that must go, if the entries are past the limits.
func (b *Backlog) NextToDrop() (slot uint32, ok bool) {
	d := &b.drops
	if d.tree == nil || !d.filling.Done() || b.policy.holds(b.entries.amount()) {
		return 0, false
	}
	first, ok := d.tree.Min()
	return first.Slot, ok
}

// checkRoomAfterDrops says why no amount of dropping would make room for a send.
func (b *Backlog) checkRoomAfterDrops(r *record.Entry) error {
	kept := b.entries.amount().minus(b.drops.total)
	if b.drops.filling.Done() && !b.policy.holds(kept.plus(Amount{1, int64(r.Size)})) {
		return fmt.Errorf("when_full cannot make room, since its %d messages are unsettled or dead letters", kept.Messages)
	}
	return nil
}

// holds reports whether an amount is within the limits.
func (p *Policy) holds(a Amount) bool {
	return (p.MaxMessages == 0 || a.Messages <= p.MaxMessages) && (p.MaxBytes == 0 || a.Bytes <= p.MaxBytes)
}
