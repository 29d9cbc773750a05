package backlog

import (
	"fmt"
	"iter"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/record"
)

// An Amount is a part of a queue's max_messages and max_bytes.
type Amount struct{ Messages, Bytes int64 }

func (a Amount) plus(o Amount) Amount  { return Amount{a.Messages + o.Messages, a.Bytes + o.Bytes} }
func (a Amount) minus(o Amount) Amount { return Amount{a.Messages - o.Messages, a.Bytes - o.Bytes} }

// usage counts the entries, and the sends that have room reserved.
type usage struct {
	total  Amount
	byType []typeCount // a queue has few types

	updates map[string]updates // by last-value key
	surplus Amount             // the part of total that last_value_by is about to replace
}

type typeCount struct {
	typ   uint16
	count int
}

// updates are the reserved sends with one last-value key. Of them and the entry that
// they replace only one will remain, so together they need the room of the largest.
type updates struct {
	Amount
	largest int64  // since there were none
	surplus Amount // the key's part of usage.surplus
}

// add counts n more messages of a type and size.
func (u *usage) add(n int, typ uint16, size uint32) {
	u.total = u.total.plus(Amount{int64(n), int64(n) * int64(size)})
	for i := range u.byType {
		if u.byType[i].typ != typ {
			continue
		}
		u.byType[i].count += n
		if u.byType[i].count == 0 {
			u.byType = slices.Delete(u.byType, i, i+1)
		}
		return
	}
	u.byType = append(u.byType, typeCount{typ, n})
}

// Usage returns what the entries and the reserved sends take together.
func (b *Backlog) Usage() Amount { return b.usage.total }

// Reserved returns how many sends have room reserved.
func (b *Backlog) Reserved() int { return int(b.usage.total.Messages) - b.entries.live }

// Types yields each type of which there are entries or reserved sends, and their number.
func (b *Backlog) Types() iter.Seq2[uint16, int] {
	return func(yield func(uint16, int) bool) {
		for _, t := range b.usage.byType {
			if !yield(t.typ, t.count) {
				return
			}
		}
	}
}

// CheckRoom says why the queue is too full for a send, if it is.
func (b *Backlog) CheckRoom(r *record.Entry) error {
	p := &b.policy
	if p.MaxMessages == 0 && p.MaxBytes == 0 {
		return nil
	}
	if !p.holds(Amount{1, int64(r.Size)}) {
		return fmt.Errorf("the message alone has %d bytes, more than its max_bytes of %d", r.Size, p.MaxBytes)
	}
	if p.Drop != DropNone {
		return b.checkRoomAfterDrops(r)
	}
	used, inherited := b.usage.total.minus(b.usage.surplus), b.roomOfKey(string(r.LastValue))
	if p.MaxMessages > 0 && inherited.Messages == 0 && used.Messages >= p.MaxMessages {
		return fmt.Errorf("it is at its max_messages of %d", p.MaxMessages)
	}
	if growth := int64(r.Size) - inherited.Bytes; p.MaxBytes > 0 && growth > 0 && used.Bytes+growth > p.MaxBytes {
		return fmt.Errorf("it holds %d bytes, and %d more would pass its max_bytes of %d", used.Bytes, r.Size, p.MaxBytes)
	}
	return nil
}

// Reserve keeps room for a send that is staged, or on its way to the disk.
func (b *Backlog) Reserve(r *record.Entry) { b.reserve(r, 1) }

// Unreserve undoes Reserve, whether the send is given up or about to be loaded.
func (b *Backlog) Unreserve(r *record.Entry) { b.reserve(r, -1) }

func (b *Backlog) reserve(r *record.Entry, n int) {
	u := &b.usage
	u.add(n, r.Type, r.Size)
	if len(r.LastValue) == 0 {
		return
	}
	if u.updates == nil {
		u.updates = map[string]updates{}
	}
	key, size := string(r.LastValue), int64(r.Size)
	pending := u.updates[key]
	pending.Amount = pending.plus(Amount{int64(n), int64(n) * size})
	pending.largest = max(pending.largest, size)
	if pending.Messages == 0 {
		u.surplus = u.surplus.minus(pending.surplus)
		delete(u.updates, key)
		return
	}
	u.updates[key] = pending
	b.recountUpdates(key)
}

// replaceable returns the room of a key's entry, unless it is held.
func (b *Backlog) replaceable(key string) Amount {
	if l := b.lastValues[key]; l != 0 {
		if e := b.entries.at(l.slot()); e.State != Held {
			return Amount{1, int64(e.Size)}
		}
	}
	return Amount{}
}

// roomOfKey returns the room that a last-value key has already. A send with that key
// takes it over, so a full queue still takes updates.
func (b *Backlog) roomOfKey(key string) Amount {
	room := b.replaceable(key)
	if pending, ok := b.usage.updates[key]; ok {
		return Amount{1, max(room.Bytes, pending.largest)}
	}
	return room
}

// recountUpdates brings the surplus up to date after a change to a key's entry or updates.
func (b *Backlog) recountUpdates(key string) {
	u := &b.usage
	pending, ok := u.updates[key]
	if !ok {
		return
	}
	surplus := pending.plus(b.replaceable(key)).minus(b.roomOfKey(key))
	u.surplus = u.surplus.minus(pending.surplus).plus(surplus)
	pending.surplus = surplus
	u.updates[key] = pending
}
