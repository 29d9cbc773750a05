package queue

import (
	"container/heap"
	"container/list"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/rank"
)

// A lane is the consumers that want exactly the same messages in the same order:
// one partition of one view. A browser has a lane to itself, and so has a
// consumer that has refused a message.
type lane struct {
	view      *view
	partition string
	start     rank.Item

	// cursor is where looking starts. Behind it is nothing, or for a browser what
	// it has passed, or else only refused messages.
	cursor   rank.Item
	browsing bool
	refused  map[ref]struct{}
	pruneAt  int // len(refused) at which to drop the refs of removed messages

	members int
	hungry  consumerList
	dirty   bool
	turn    uint64
}

// ready reports whether the lane's order is complete.
func (l *lane) ready() bool {
	v := l.view
	return v.ready() || v.evaluated() && l.partition != "" && l.partition == v.shelf.except
}

func (l *lane) private() bool { return l.browsing || l.refused != nil }

// join returns the lane of a view for one more consumer.
func (v *view) join(partition string, private bool) *lane {
	lanes := v.lanes[partition]
	if i := slices.IndexFunc(lanes, func(l *lane) bool { return !l.private() }); i >= 0 && !private {
		lanes[i].members++
		return lanes[i]
	}
	start := rank.Before([]byte(partition))
	l := &lane{view: v, partition: partition, start: start, cursor: start, members: 1}
	if v.lanes == nil {
		v.lanes = map[string][]*lane{}
	}
	v.lanes[partition] = append(lanes, l)
	return l
}

func (l *lane) leave() {
	if l.members--; l.members > 0 {
		return
	}
	lanes := l.view.lanes
	lanes[l.partition] = slices.DeleteFunc(lanes[l.partition], func(other *lane) bool { return other == l })
	if len(lanes[l.partition]) == 0 {
		delete(lanes, l.partition)
	}
}

// notice moves the cursor back if a message that the lane may take arrives behind it.
func (l *lane) notice(it rank.Item) {
	if l.refused == nil || l.cursor.Compare(it) < 0 {
		return
	}
	if _, refused := l.refused[ref{it.Seq, it.Slot}]; !refused {
		l.cursor = it.Clone()
		l.cursor.Seq--
	}
}

func (l *lane) refuse(r ref) {
	l.refused[r] = struct{}{}
	if len(l.refused) > l.pruneAt {
		for r := range l.refused {
			if l.view.queue.entries.find(r) == nil {
				delete(l.refused, r)
			}
		}
		l.pruneAt = 2 * len(l.refused)
	}
}

// next returns the first item of a set that is in the lane and after its cursor.
func (l *lane) next(s *rank.Set) (rank.Item, bool) {
	it, ok := s.After(l.cursor)
	return it, ok && (l.partition == "" || it.HasPrefix([]byte(l.partition)))
}

// take holds and returns the lane's best eligible entry, and the consumer to get it.
func (c *Core) take(l *lane) (k *Consumer, slot uint32) {
	v, q := l.view, l.view.queue
	defer c.charge(v)
	for skipped := 0; l.ready() && !c.rest(v, skipped); skipped++ {
		it, ok := l.next(&v.items)
		if !ok {
			break
		}
		r := ref{it.Seq, it.Slot}
		e := q.entries.find(r)
		_, refused := l.refused[r]
		switch {
		case e == nil:
			v.items.Delete(it)
		case !q.eligible(e):
			l.park(it, e)
		case c.expired(e):
			c.expire(q, it.Slot)
		case refused:
			l.cursor = it.Clone()
		default:
			k = c.nextTaker(l, e)
			if k != nil {
				l.park(it, e)
				q.entries.setState(e, held)
				q.recount(q.entries.peek(e).lastValue)
			}
			return k, it.Slot
		}
	}
	return nil, 0
}

// look moves a browser's cursor to the next waiting entry.
func (c *Core) look(l *lane) (k *Consumer, slot uint32) {
	v := l.view
	for skipped := 0; !c.rest(v, skipped); skipped++ {
		it, ok := l.next(&v.items)
		if blocked, found := l.next(&v.blocked); found && (!ok || blocked.Compare(it) < 0) {
			it, ok = blocked, true
		}
		if !ok {
			break
		}
		e := v.queue.entries.find(ref{it.Seq, it.Slot})
		if e == nil {
			v.items.Delete(it)
			continue
		}
		l.cursor = it.Clone()
		if e.state == waiting && !c.expired(e) {
			return l.hungry.first(), it.Slot
		}
	}
	return nil, 0
}

// rest interrupts a search that has skipped many items, so that a million stale or
// delayed ones do not keep the lock from every other queue. A worker resumes it.
func (c *Core) rest(v *view, skipped int) bool {
	const mostSkips = 2048
	if skipped == mostSkips {
		v.resting = true
		c.enlist(v)
	}
	return v.resting
}

// stir notes that a lane may have something to deliver.
func (c *Core) stir(l *lane) {
	if k := l.hungry.first(); k != nil && !l.dirty {
		l.dirty, l.turn = true, k.turn
		heap.Push(&c.dirty, l)
	}
}

// dispatch serves the stirred lanes one message at a time, always to the consumer
// whose last turn is longest ago, so that those who want the same message alternate.
func (c *Core) dispatch() {
	c.shedViews()
	for len(c.dirty) > 0 {
		l := heap.Pop(&c.dirty).(*lane)
		l.dirty = false
		if l.hungry.first() == nil || !l.ready() {
			continue
		}
		next := c.take
		if l.browsing {
			next = c.look
		}
		if k, slot := next(l); k != nil {
			c.lastTurn++
			k.turn = c.lastTurn
			c.hand(k, slot)
			c.stir(l)
		}
	}
}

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

// A consumerList is the consumers of a lane that want a message, next in turn first.
type consumerList struct{ list list.List }

func (cl *consumerList) first() *Consumer {
	if front := cl.list.Front(); front != nil {
		return front.Value.(*Consumer)
	}
	return nil
}

// set adds or removes k. One that is there already keeps its place.
func (cl *consumerList) set(k *Consumer, hungry bool) {
	switch {
	case hungry && k.place == nil:
		k.place = cl.list.PushBack(k)
	case !hungry && k.place != nil:
		cl.list.Remove(k.place)
		k.place = nil
	}
}

func (cl *consumerList) sendToBack(k *Consumer) {
	cl.list.MoveToBack(k.place)
}
