package backlog

import (
	"container/heap"
	"container/list"
	"slices"

	"github.com/tidwall/btree"

	"github.com/jpmq/jpmq/broker/internal/rank"
)

// A lane is the consumers that want exactly the same messages in the same order: one
// partition of one view. A browser has a lane to itself, and so has a consumer that
// has refused a message or claimed a group.
type lane struct {
	view      *View
	partition string
	members   int
	waiting   list.List // of the consumers that want a message, next in turn first

	// cursor is where looking starts. Behind it is nothing, or for a browser what it has
	// passed, or else only refused messages and those in refusals.behind.
	cursor   rank.Item
	browsing bool
	private  bool
	refusals *refusals
	reserved *btree.BTreeG[rank.Item] // see claim
	rotation *rotation

	dirty bool
	steps uint32 // of taking, ever
	turn  uint64 // of its first waiting consumer, when it became dirty
}

// refusals are the messages that a consumer must not get again.
type refusals struct {
	refs    map[Ref]struct{}
	pruneAt int // len(refs) at which to drop those of removed messages
	// behind holds the items that arrived behind the cursor. Moving the cursor back
	// instead would make each of them cost a walk past all the refused ones.
	behind rank.Set
}

func (l *lane) shared() bool { return !l.browsing && !l.private }

// sharedLane returns the lane of a partition that plain consumers have in common.
func (v *View) sharedLane(partition string) *lane {
	if i := slices.IndexFunc(v.lanes[partition], (*lane).shared); i >= 0 {
		return v.lanes[partition][i]
	}
	return v.newLane(partition)
}

func (v *View) newLane(partition string) *lane {
	l := &lane{view: v, partition: partition, cursor: rank.Before([]byte(partition))}
	if v.fair {
		l.startRotation()
	}
	if v.lanes == nil {
		v.lanes = map[string][]*lane{}
	}
	v.lanes[partition] = append(v.lanes[partition], l)
	return l
}

func (l *lane) close() {
	lanes := l.view.lanes
	lanes[l.partition] = slices.DeleteFunc(lanes[l.partition], func(other *lane) bool { return other == l })
	if len(lanes[l.partition]) == 0 {
		delete(lanes, l.partition)
	}
	if m := l.view.member; m != nil && len(lanes) == 0 {
		m.close()
	}
}

// startOver forgets what a lane has passed, unless it is a browser's.
func (l *lane) startOver() {
	if l.refusals != nil {
		l.refusals.behind, l.cursor = rank.Set{}, rank.Before([]byte(l.partition))
	}
	l.rewind()
}

func (l *lane) firstWaiting() *Consumer {
	if front := l.waiting.Front(); front != nil {
		return front.Value.(*Consumer)
	}
	return nil
}

// markDirty notes that the lane may have something to deliver.
func (l *lane) markDirty() {
	if k := l.firstWaiting(); k != nil && !l.dirty {
		l.dirty, l.turn = true, k.turn
		heap.Push(&l.view.backlog.dirty, l)
	}
}

// noteArrival is called for each item that enters the lane's partition.
func (l *lane) noteArrival(it rank.Item) {
	l.markDirty()
	if l.rotation != nil {
		l.noteFairArrival(it)
		return
	}
	r := l.refusals
	if r == nil || l.cursor.Compare(it) < 0 || l.refuses(it) {
		return
	}
	r.behind.Insert(it)
	// Others may take these while this consumer has no credit. By now, one walk costs less than keeping them.
	if r.behind.Len() > len(r.refs)+sweepSlack || r.behind.Wasteful() {
		l.startOver()
	}
}

func (l *lane) refuses(it rank.Item) bool {
	if l.refusals == nil {
		return false
	}
	_, refused := l.refusals.refs[refOf(it)]
	return refused
}

// peek returns the lane's first item that has yet to be looked at.
func (l *lane) peek() (first rank.Item, ok bool) {
	if r := l.refusals; r != nil && r.behind.Len() > 0 {
		first, ok = r.behind.After(rank.Item{})
	} else {
		first, ok = l.afterCursor(&l.view.items)
	}
	if l.reserved == nil {
		return first, ok
	}
	if own, found := l.firstReserved(); found && (!ok || own.Compare(first) < 0) {
		return own, true
	}
	return first, ok
}

// firstReserved leaves out, in a fair lane, the keys whose turn it is not.
func (l *lane) firstReserved() (first rank.Item, ok bool) {
	if l.rotation == nil {
		return l.reserved.Min()
	}
	l.reserved.Ascend(l.positionOf(l.rotation.from), func(it rank.Item) bool {
		first, ok = it, true
		return false
	})
	return first, ok
}

// reserve adds an item that only this lane sees.
func (l *lane) reserve(it rank.Item) {
	if l.reserved == nil {
		l.reserved = btree.NewBTreeGOptions(func(a, b rank.Item) bool { return a.Compare(b) < 0 }, btree.Options{NoLocks: true})
	}
	l.reserved.Set(it)
	l.markDirty()
}

// pass notes that the item from peek has been dealt with.
func (l *lane) pass(it rank.Item) {
	if l.reserved != nil {
		l.reserved.Delete(it)
	}
	r := l.refusals
	if r == nil || r.behind.Delete(it) {
		return
	}
	if l.refuses(it) {
		l.cursor = it.Clone()
	}
}

func (l *lane) afterCursor(s *rank.Set) (rank.Item, bool) {
	it, ok := s.After(l.cursor)
	return it, ok && (l.partition == "" || it.HasPrefix([]byte(l.partition)))
}

// A laneHeap has the lane whose turn is longest ago first.
type laneHeap []*lane

func (h laneHeap) Len() int           { return len(h) }
func (h laneHeap) Less(i, j int) bool { return h[i].turn < h[j].turn }
func (h laneHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *laneHeap) Push(l any)        { *h = append(*h, l.(*lane)) }

func (h *laneHeap) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return l
}
