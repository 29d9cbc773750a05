package backlog

import (
	"container/heap"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// An Action is what a step of dispatching asks of the caller.
type Action uint8

// The actions.
const (
	Continue Action = iota // nothing yet
	Deliver                // the entry, which is now held unless the consumer browses
	Expire                 // the entry, which must be gone before the next step
)

// A Step is the result of looking at one item.
type Step struct {
	Action   Action
	Slot     uint32
	To       *Consumer
	Turn     Turn
	Isolated bool // see needsIsolation
	Weight   int  // how many steps it was worth, besides itself
}

// NeedsDispatch reports whether Dispatch has a step to take.
func (b *Backlog) NeedsDispatch() bool {
	return len(b.dirty)+len(b.affinity.retired) > 0 && b.suspensions == 0
}

// Suspend stops dispatching until as many calls of Resume, so that consumers see
// many changes as one.
func (b *Backlog) Suspend() { b.suspensions++ }

// Resume undoes Suspend.
func (b *Backlog) Resume() { b.suspensions-- }

// Dispatch looks at one item, for the consumer whose last turn is longest ago. So those
// who want the same messages alternate, whatever their views.
func (b *Backlog) Dispatch(now int64) Step {
	if len(b.affinity.retired) > 0 {
		b.endRetiredClaim()
		return Step{}
	}
	l := b.dirty[0]
	var step Step
	more := l.waiting.Len() > 0 && l.view.Serves(l.partition)
	member := l.view.member
	if more && member != nil {
		if weight := member.prepare(l, now); weight > 0 {
			return Step{Weight: weight}
		}
	}
	switch {
	case more && l.browsing:
		step, more = b.look(l, now)
	case more:
		step, more = b.take(l, now)
	}
	switch {
	case !more:
		heap.Pop(&b.dirty)
		l.dirty = false
		l.rewind()
	case step.Action == Deliver:
		b.lastTurn++
		step.To.turn = b.lastTurn
		l.waiting.MoveToBack(step.To.waiting)
		l.turn = l.firstWaiting().turn
		heap.Fix(&b.dirty, 0)
	}
	if step.Action == Deliver && !l.browsing {
		if b.policy.GroupAffinity {
			b.claimGroup(step.To, step.Slot)
		}
		b.setState(step.Slot, Held)
	}
	if member != nil && (!more || step.Action == Deliver) {
		member.endStep(step.Action == Deliver)
	}
	return step
}

// Yield sends the lane that is being served to the end of the line, so that one with a
// million stale items to skip does not keep the others waiting.
func (b *Backlog) Yield() {
	if len(b.dirty) > 0 {
		b.lastTurn++
		b.dirty[0].turn = b.lastTurn
		heap.Fix(&b.dirty, 0)
	}
}

// take deals with the lane's best item. more is false if the lane has to wait.
func (b *Backlog) take(l *lane, now int64) (step Step, more bool) {
	it, ok := l.peek()
	if !ok {
		return step, l.wrap()
	}
	b.prefetchAfter(l, it)
	v, e := l.view, b.entries.find(refOf(it))
	if e == nil {
		l.pass(it)
		v.items.Delete(it)
		v.recharge()
		return step, true
	}
	switch claim, behindOthers := b.claimOn(it.Slot), b.entries.extra(it.Slot).older != 0; {
	case !b.Eligible(it.Slot):
		v.park(l.partition, it, behindOthers)
	case b.entries.particulars(it.Slot).Expired(now):
		step = Step{Action: Expire, Slot: it.Slot}
	case claim != nil && claim.owner.lane != l:
		l.reserveFor(claim, it)
	case claim != nil && l.refuses(it) && !behindOthers:
		b.endClaim(claim) // or nobody could ever take the message
	case !l.refuses(it):
		step = Step{Action: Deliver, Slot: it.Slot, Isolated: b.needsIsolation(it.Slot)}
		step.To = b.chooseConsumer(l, step.Isolated)
		if step.To == nil {
			return Step{}, false
		}
		v.park(l.partition, it, behindOthers)
		step.Turn = l.rotate(it)
		step.To.noteTurn(step.Turn)
	}
	l.pass(it)
	return step, true
}

// prefetchAfter now and then fetches the entries that a busy lane will look at next.
func (b *Backlog) prefetchAfter(l *lane, it rank.Item) {
	const cachedPages = 16 // so few are in the cache anyway
	l.steps++
	if l.steps%Lookahead != 0 || len(b.entries.pages) <= cachedPages {
		return
	}
	var slots [Lookahead]uint32
	for _, slot := range l.view.items.Upcoming(slots[:], it) {
		b.Prefetch(slot)
	}
}

// look moves a browser's cursor to the next item. more is false if there is none.
func (b *Backlog) look(l *lane, now int64) (step Step, more bool) {
	v := l.view
	it, ok := l.afterCursor(&v.items)
	if blocked, found := l.afterCursor(&v.blocked); found && (!ok || blocked.Compare(it) < 0) {
		it, ok = blocked, true
	}
	if !ok {
		return step, false
	}
	e := b.entries.find(refOf(it))
	if e == nil {
		v.items.Delete(it)
		v.recharge()
		return step, true
	}
	l.cursor = it.Clone()
	if e.State == Waiting && !b.entries.particulars(it.Slot).Expired(now) {
		step = Step{Action: Deliver, Slot: it.Slot, To: l.firstWaiting()}
	}
	return step, true
}

// needsIsolation reports whether an entry's next delivery must be alone on its link.
//
// When a consumer crashes, nobody knows which of the messages that it held was the cause.
// All of them count a failure, but only one that had its link to itself can die of it. So
// that a poison message does die, the last allowed delivery of one that was lost before is isolated.
func (b *Backlog) needsIsolation(slot uint32) bool {
	if b.entries.at(slot).Flags&record.Lost == 0 {
		return false
	}
	e, p := b.entries.entry(slot), &b.policy
	canDie := p.MaxDeliveries > 0 && (!e.Dead() || p.DeadLettersDie)
	return canDie && int64(e.Failures)+1 >= p.MaxDeliveries
}

// chooseConsumer returns the consumer whose turn it is. If the message must be isolated
// and all are busy, the lane stalls rather than pass it over, or under steady traffic no
// link would ever be free for it.
func (b *Backlog) chooseConsumer(l *lane, isolated bool) *Consumer {
	if !isolated {
		return l.firstWaiting()
	}
	for place := l.waiting.Front(); place != nil; place = place.Next() {
		if k := place.Value.(*Consumer); k.Owner.CanIsolate() {
			return k
		}
	}
	if !slices.Contains(b.stalled, l) {
		b.stalled = append(b.stalled, l)
	}
	return nil
}

// Stalled reports whether some message waits for a consumer that can isolate it.
func (b *Backlog) Stalled() bool { return len(b.stalled) > 0 }

// ResumeStalled has the stalled lanes look again.
func (b *Backlog) ResumeStalled() {
	for _, l := range b.stalled {
		l.markDirty()
	}
	b.stalled = nil
}
