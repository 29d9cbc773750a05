package backlog

import (
	"container/list"
	"maps"
)

// An Owner is whatever the caller knows a consumer by.
type Owner interface {
	// CanIsolate reports whether a message would be alone with the consumer.
	CanIsolate() bool
}

// A Consumer is a place in line for the messages of one partition of a view.
type Consumer struct {
	Owner Owner

	lane    *lane
	waiting *list.Element // in lane.waiting
	turn    uint64        // when it was last served
	claims  list.List     // on groups

	usedTurn, latestTurn Turn // see returnTurns
}

// Join adds a consumer, which is not waiting yet. A browser sees messages and takes none.
func (v *View) Join(owner Owner, partition string, browsing bool) *Consumer {
	k := &Consumer{Owner: owner}
	if browsing {
		k.enter(v.newLane(partition))
		k.lane.browsing = true
	} else {
		k.enter(v.sharedLane(partition))
	}
	return k
}

func (k *Consumer) enter(l *lane) {
	l.members++
	wasWaiting := k.waiting != nil
	if k.lane != nil {
		k.leaveLane()
	}
	k.lane = l
	k.SetWaiting(wasWaiting)
}

// Leave ends the consumer.
func (k *Consumer) Leave() {
	k.returnTurns()
	k.leaveLane()
}

func (k *Consumer) leaveLane() {
	k.SetWaiting(false)
	k.lane.members--
	if k.lane.members == 0 {
		k.lane.close()
	}
}

// MoveTo moves the consumer to the successor of its view. It keeps what it has refused,
// and a browser keeps its place if the partition is the same.
func (k *Consumer) MoveTo(v *View, partition string) {
	old := k.lane
	if old.shared() {
		k.enter(v.sharedLane(partition))
		return
	}
	l := v.newLane(partition)
	l.browsing, l.private = old.browsing, old.private
	if old.refusals != nil {
		l.refusals = &refusals{refs: old.refusals.refs}
	}
	if old.browsing && partition == old.partition {
		l.cursor = old.cursor
	}
	k.enter(l)
}

// SetWaiting says whether the consumer wants a message. One that is waiting already keeps its place.
func (k *Consumer) SetWaiting(waiting bool) {
	l := k.lane
	switch {
	case waiting && k.waiting == nil:
		k.waiting = l.waiting.PushBack(k)
	case !waiting && k.waiting != nil:
		l.waiting.Remove(k.waiting)
		k.waiting = nil
	}
	l.markDirty()
}

// Exhausted reports whether the consumer has been given all that it can get for now.
func (k *Consumer) Exhausted() bool {
	l := k.lane
	complete := l.view.Serves(l.partition) && l.view.origin().state != Lagging
	b := l.view.backlog
	return complete && !l.dirty && b.suspensions == 0 && len(b.affinity.retired) == 0
}

// ownLane moves the consumer to a lane of its own, unless it has one.
func (k *Consumer) ownLane() {
	if k.lane.shared() {
		own := k.lane.view.newLane(k.lane.partition)
		own.private = true
		k.enter(own)
	}
}

// Refuse keeps a held message from the consumer for good.
func (k *Consumer) Refuse(ref Ref) {
	k.ownLane()
	if k.lane.refusals == nil {
		k.lane.refusals = &refusals{refs: map[Ref]struct{}{}}
	}
	b, r := k.lane.view.backlog, k.lane.refusals
	r.refs[ref] = struct{}{}
	if len(r.refs) > r.pruneAt {
		maps.DeleteFunc(r.refs, func(old Ref, _ struct{}) bool { return !b.Has(old) })
		r.pruneAt = 2 * len(r.refs)
	}
}
