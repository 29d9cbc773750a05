package backlog

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/jpmq/jpmq/broker/internal/boxtree"
	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/internal/column"
)

// A rotation is a lane's way round the keys of a queue's fair_by.
//
// In a fair view each key is a number below 2^53, whose eight bytes come between an item's
// partition and its rank. After a delivery the lane looks on from the next number, and from
// 0 when it finds nothing there. So keys with no message for it cost nothing.
//
// The lane of any other view has a nil rotation.
type rotation struct {
	selection uint64 // a hash of what the lane's consumers ask for
	next      uint64 // the least key whose turn it may be
	from      uint64 // where the lane is looking: next, and then 0
}

// rotations remember whose turn it is, for consumers that attach for each message.
type rotations struct {
	bySelection map[uint64]uint64
	latest      uint64 // for a selection that is new
}

var selectionSeed = maphash.MakeSeed()

// Rotate makes a new view a fair one. The name tells its selection from others.
func (v *View) Rotate(name string) { v.fair, v.name = true, name }

func (l *lane) startRotation() {
	known := &l.view.backlog.rotations
	selection := maphash.String(selectionSeed, l.view.name+l.partition)
	next, seen := known.bySelection[selection]
	if !seen {
		next = known.latest
	}
	l.rotation = &rotation{selection: selection, next: next}
	l.rewind()
}

// start returns the least key that the lane is looking at.
func (r *rotation) start() uint64 {
	if r == nil {
		return 0
	}
	return r.from
}

func (l *lane) positionOf(key uint64) rank.Item {
	return rank.Before(binary.BigEndian.AppendUint64([]byte(l.partition), key))
}

func (l *lane) lookFrom(key uint64) { l.rotation.from, l.cursor = key, l.positionOf(key) }

// rewind makes a fair lane look from the key whose turn it is.
func (l *lane) rewind() {
	if l.rotation != nil {
		l.lookFrom(l.rotation.next)
	}
}

// wrap makes a lane that has found nothing look at the keys that it left out, if there are any.
func (l *lane) wrap() bool {
	if l.rotation.start() == 0 {
		return false
	}
	l.lookFrom(0)
	return true
}

// A Turn is where a rotation stands after some delivery. It is 0 in a view that is not fair.
type Turn uint64

// rotate follows the delivery of an item.
func (l *lane) rotate(it rank.Item) Turn {
	r := l.rotation
	if r == nil {
		return 0
	}
	var buffer [64]byte
	r.next = binary.BigEndian.Uint64(it.AppendKey(buffer[:0])[len(l.partition):]) + 1
	l.view.backlog.rotations.remember(r)
	l.rewind()
	return Turn(r.next)
}

func (known *rotations) remember(r *rotation) {
	const mostRemembered = 4096
	if known.bySelection == nil || len(known.bySelection) > mostRemembered {
		known.bySelection = map[uint64]uint64{}
	}
	known.bySelection[r.selection], known.latest = r.next, r.next
}

// Use notes that the consumer has made use of a delivery, and not only prefetched it.
func (k *Consumer) Use(t Turn) { k.usedTurn = t }

func (k *Consumer) noteTurn(t Turn) {
	k.latestTurn = t
	if k.usedTurn == 0 { // or one that uses nothing would get the same key each time
		k.usedTurn = t
	}
}

// returnTurns lets the next lane go on after the last message that a leaving consumer used.
// Otherwise one that prefetches whole rounds and takes one message would always get the same key.
func (k *Consumer) returnTurns() {
	if l := k.lane; l.rotation != nil && l.members == 1 && k.usedTurn != k.latestTurn {
		l.rotation.next = uint64(k.usedTurn)
		l.view.backlog.rotations.remember(l.rotation)
	}
}

// noteFairArrival goes back for an item that has arrived among refused ones that the lane has passed.
func (l *lane) noteFairArrival(it rank.Item) {
	if l.cursor.Seq == 0 || l.cursor.Compare(it) < 0 || l.refuses(it) {
		return
	}
	if start := l.positionOf(l.rotation.from); start.Compare(it) < 0 {
		l.cursor = start
	}
}

// A fairQuery puts the fair_by key, which is in a column of its own, before a query's
// order. It selects only the keys from some number on.
type fairQuery struct {
	boxtree.Query
	column int
	from   uint64
}

// Key implements boxtree.Query.
func (q fairQuery) Key(dst []byte, row *column.Row) (key []byte, selected bool) {
	if row.Words[q.column] < q.from {
		return dst, false
	}
	return q.Query.Key(binary.BigEndian.AppendUint64(dst, row.Words[q.column]), row)
}

// Bound implements boxtree.Query.
func (q fairQuery) Bound(dst []byte, box []column.Extent) (least []byte, complete, possible bool) {
	keys := &box[q.column]
	if uint64(keys.High) < q.from {
		return dst, false, false
	}
	return q.Query.Bound(binary.BigEndian.AppendUint64(dst, max(uint64(keys.Low), q.from)), box)
}

// steer points a member's search at the key where a lane is looking. That takes a new
// search for most deliveries. Once those have cost as much as judging every row, one
// search from 0 stays for good.
func (m *member) steer(from uint64) {
	if m.work > searchBudget+2*m.family.rows.Len()*m.query.Cost() {
		from = 0
	}
	var start [8]byte
	binary.BigEndian.PutUint64(start[:], from)
	if from == m.from || from > m.from && rank.Before(start[:]).Compare(m.horizon) <= 0 {
		return
	}
	m.from, m.ranker = from, fairQuery{m.query, m.family.width, from}
	m.searches, m.horizon, m.complete = nil, rank.Item{}, false
}
