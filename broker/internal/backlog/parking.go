package backlog

import (
	"slices"
	"unsafe"

	"github.com/jpmq/jpmq/broker/internal/boxtree"
	"github.com/jpmq/jpmq/broker/internal/rank"
)

// A parkedItem is an item that is out of its view until its entry is eligible again.
type parkedItem struct {
	view      *View
	partition string
	item      rank.Item
	row       *boxtree.Row // instead of an item, in a family's view
	epoch     uint32       // of a member, whose items are void once it has another
	blocked   bool         // it is in view.blocked
}

// size allows for the unused end of the slice that the item is in.
func (p *parkedItem) size() int64 {
	size := int64(unsafe.Sizeof(*p))*3/2 + p.item.BorrowedSize()
	if p.row != nil {
		size += int64(unsafe.Sizeof(*p.row)) + int64(len(p.row.Columns.Texts))
	}
	return size
}

// park moves an item from the view to its entry, unless it is there already. Browsers
// still see a blocked one.
func (v *View) park(partition string, it rank.Item, blocked bool) {
	p := parkedItem{view: v, partition: partition, item: it.Clone(), blocked: blocked}
	if !v.items.Delete(it) {
		return
	}
	if v.member != nil { // which has no browsers besides its consumers
		p.epoch, p.blocked = v.member.epoch, false
	}
	x := v.backlog.entries.editExtra(it.Slot)
	if p.blocked {
		v.blocked.Insert(it)
	}
	x.parked = append(x.parked, p)
	v.parkedBytes += p.size()
	v.recharge()
}

// unpark returns an entry's items to their views, if it is eligible.
func (b *Backlog) unpark(slot uint32) {
	if !b.entries.hasExtra(slot) || !b.Eligible(slot) {
		return
	}
	x := b.entries.editExtra(slot)
	for i := range x.parked {
		p := &x.parked[i]
		p.leave()
		p.restore()
	}
	x.parked = slices.Delete(x.parked, 0, len(x.parked))
	if x.empty() {
		b.entries.dropExtra(slot)
	}
}

func (p *parkedItem) restore() {
	switch v := p.view; {
	case p.row != nil:
		v.family.insert([]byte(p.partition), p.row)
	case !p.void():
		v.insert(v.lanes[p.partition], p.item)
	}
}

func (p *parkedItem) void() bool { return p.view.member != nil && p.view.member.epoch != p.epoch }

// discardVoid keeps items from piling up on an entry that one member after another meets.
func (b *Backlog) discardVoid(slot uint32) {
	x := b.entries.editExtra(slot)
	x.parked = slices.DeleteFunc(x.parked, func(p parkedItem) bool {
		if p.void() {
			p.leave()
		}
		return p.void()
	})
}

// discardParked drops the items of an entry that is being removed.
func (b *Backlog) discardParked(slot uint32) {
	parked := b.entries.extra(slot).parked
	for i := range parked {
		p := &parked[i]
		p.leave()
		// A message in several partitions may leave others behind, so only a view
		// without partitions can be sure that this removal left nothing stale.
		if p.partition == "" && p.row == nil {
			p.view.sweptAt++
		}
	}
}

// leave undoes what park did to the view.
func (p *parkedItem) leave() {
	if p.blocked {
		p.view.blocked.Delete(p.item)
	}
	p.view.parkedBytes -= p.size()
	p.view.recharge()
}

// discardOrphans drops an entry's parked items whose views were dropped.
func (b *Backlog) discardOrphans(slot uint32) {
	if !b.entries.hasExtra(slot) {
		return
	}
	x := b.entries.editExtra(slot)
	x.parked = slices.DeleteFunc(x.parked, func(p parkedItem) bool { return p.view.state == Dropped })
	if cap(x.parked) > 2*len(x.parked) {
		x.parked = append([]parkedItem(nil), x.parked...)
	}
}
