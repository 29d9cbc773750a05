package backlog

import (
	"container/list"

	"github.com/jpmq/jpmq/broker/internal/rank"
)

// mostIdleClaims is how many groups without a message still remember their consumer.
// Without a bound, a queue with a group for each order would grow for ever.
const mostIdleClaims = 1 << 16

// Under group_affinity, the consumer that is given a group's oldest message claims the
// group. It alone gets the others, in order, and need not settle one to get the next.
type affinity struct {
	claims  map[string]*claim
	idle    list.List // of the claims on empty groups, longest empty first
	owners  map[*Consumer]struct{}
	retired []*Consumer // whose claims Dispatch has yet to end
}

// A claim ties one group to one consumer.
type claim struct {
	group string
	owner *Consumer
	next  link // the group's oldest entry that is not held

	// When another consumer meets the item of next, it moves the item to the owner's lane.
	reserved   rank.Item
	reservedIn *lane

	inOwner, inIdle *list.Element
}

// claimOn returns the claim on an entry's group, or nil.
func (b *Backlog) claimOn(slot uint32) *claim {
	if len(b.affinity.claims) == 0 {
		return nil
	}
	return b.affinity.claims[b.entries.extra(slot).group]
}

// claimGroup gives a consumer the group of the entry that it is about to hold.
func (b *Backlog) claimGroup(k *Consumer, slot uint32) {
	a, group := &b.affinity, b.entries.extra(slot).group
	if group == "" || a.claims[group] != nil {
		return
	}
	if a.claims == nil {
		a.claims, a.owners = map[string]*claim{}, map[*Consumer]struct{}{}
	}
	k.ownLane()
	c := &claim{group: group, owner: k, next: linkTo(slot)}
	c.inOwner = k.claims.PushBack(c)
	a.claims[group], a.owners[k] = c, struct{}{}
}

func (b *Backlog) endClaim(c *claim) {
	c.unreserve()
	c.owner.claims.Remove(c.inOwner)
	b.markBusy(c)
	delete(b.affinity.claims, c.group)
	if c.next != 0 {
		b.unpark(c.next.slot())
	}
}

// Groups returns how many groups the consumer has claimed.
func (k *Consumer) Groups() int { return k.claims.Len() }

// Retire frees the groups of a consumer that has left, and holds nothing any more.
func (b *Backlog) Retire(k *Consumer) {
	a := &b.affinity
	if _, owns := a.owners[k]; owns {
		delete(a.owners, k)
		a.retired = append(a.retired, k)
	}
}

// endRetiredClaim ends one claim of a retired consumer.
func (b *Backlog) endRetiredClaim() {
	a := &b.affinity
	if first := a.retired[0].claims.Front(); first != nil {
		b.endClaim(first.Value.(*claim))
		return
	}
	a.retired[0], a.retired = nil, a.retired[1:]
}

// reserveFor takes an item out of a lane's way, and keeps it for the owner of its group.
func (l *lane) reserveFor(c *claim, it rank.Item) {
	it = it.Clone()
	l.view.backlog.discardVoid(it.Slot)
	l.view.park(l.partition, it, true)
	own := c.owner.lane
	if own.view != l.view || own.partition != l.partition {
		return // the owner has an item of its own, if it selects the message at all
	}
	c.unreserve()
	c.reserved, c.reservedIn = it, own
	own.reserve(it)
}

func (c *claim) unreserve() {
	if c.reservedIn != nil {
		c.reservedIn.reserved.Delete(c.reserved)
		c.reserved, c.reservedIn = rank.Item{}, nil
	}
}

// setNext makes the first entry from next on that is not held the group's eligible one.
func (b *Backlog) setNext(c *claim, next link) {
	for next != 0 && b.entries.at(next.slot()).State == Held {
		next = b.entries.extra(next.slot()).newer
	}
	c.unreserve()
	c.next = next
	if next != 0 {
		b.unpark(next.slot())
	}
}

// followClaimed is called when an entry of a claimed group has changed its state.
func (b *Backlog) followClaimed(c *claim, slot uint32) {
	e := b.entries.at(slot)
	switch {
	case e.State == Held && c.next == linkTo(slot):
		b.setNext(c, c.next)
	case e.State != Held && (c.next == 0 || e.Seq < b.entries.at(c.next.slot()).Seq):
		b.setNext(c, linkTo(slot))
	}
}

// leaveClaimed is called when an entry has left the chain of a claimed group.
func (b *Backlog) leaveClaimed(c *claim, slot uint32) {
	if c.next == linkTo(slot) {
		b.setNext(c, b.entries.extra(slot).newer)
	}
	if b.groups[c.group] != 0 {
		return
	}
	idle := &b.affinity.idle
	c.inIdle = idle.PushBack(c)
	if idle.Len() > mostIdleClaims {
		b.endClaim(idle.Front().Value.(*claim))
	}
}

func (b *Backlog) markBusy(c *claim) {
	if c.inIdle != nil {
		b.affinity.idle.Remove(c.inIdle)
		c.inIdle = nil
	}
}
