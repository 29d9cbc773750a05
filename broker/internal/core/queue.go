package core

import (
	"container/list"
	"math"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/alarm"
	"github.com/jpmq/jpmq/broker/internal/background"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/typesys/source"
)

// A queue is the messages of a named queue, or of one subscription. It keeps its backlog
// and the store in step.
type queue struct {
	// These never change once it is open.
	core      *Core
	id        uint64
	node      *node // whose definition it follows
	sub       *subscription
	temporary bool
	cpuShare  background.Share

	backlog backlog.Backlog
	staged  int // of the backlog's reserved sends, those in open transactions
	deleted bool

	byPriority   *view
	standbyOrder *backlog.View // what a Standby has kept for byPriority, until the queue opens
	mustScan     bool          // recovery has restored an entry that needs more than to be there
	views        []*view       // oldest first
	viewsByID    map[viewID]*view
	published    ingest.Views // views, for senders
	entryViews   []*view      // those that do not read the message
	idleViews    []*view      // longest unused first
	fairness     *defs.Queue  // the definition whose fair_by its views go by, if any

	consumers   map[*Consumer]struct{}
	draining    map[*Consumer]struct{} // those that wait to be told that there is no more
	bySeniority list.List              // of consumers; see seniority.go
	holds       holdList

	unfiltered []backlog.Ref // see filter.go
	filtering  bool          // a task is

	unsaved            map[uint32]*queue // by slot; see markUnsaved
	unsavedDeadLetters int

	touched     bool
	maintaining bool
	alarmEntry  alarm.Entry[*queue]
	overdue     bool // its timers are fired by maintain, and not by the alarm
}

// open makes a queue, which recovery may have filled, a node's own or a subscription's.
func (q *queue) open(n *node, sub *subscription) {
	q.node, q.sub, q.temporary = n, sub, n.origin == record.Temporary
	q.cpuShare = q.core.cpus.NewShare()
	q.applyPolicy()
	q.byPriority = q.addView(everything)
}

var drops = map[defs.WhenFull]backlog.Drop{defs.DropOldest: backlog.DropOldest, defs.DropLowest: backlog.DropLowest}

func (q *queue) applyPolicy() {
	def := q.def()
	q.backlog.SetPolicy(backlog.Policy{
		MaxMessages: def.MaxMessages, MaxBytes: def.MaxBytes, MaxDeliveries: int64(def.MaxDeliveries),
		DeadLettersDie: def.DeadLetterSet, DedupWindow: def.DedupWindow.Milliseconds(),
		GroupAffinity: def.GroupAffinity, Drop: drops[def.WhenFull],
	})
	q.applyFairness()
	q.touch()
}

func (q *queue) def() *defs.Queue { return q.node.def }

// String names the queue in errors. It does not need the lock.
func (q *queue) String() string {
	if q.sub != nil {
		return "subscription " + source.Quote(q.sub.spec.Name) + " of " + q.node.String()
	}
	return q.node.String()
}

// storesBodies reports whether the bodies of new messages go to the disk.
func (q *queue) storesBodies() bool { return q.def().Durable && !q.temporary }

// transient reports whether the queue ends with its consumers, so that its entries need no records.
func (q *queue) transient() bool { return q.temporary || q.sub != nil && !q.sub.durable }

// size returns how many messages the queue holds or has promised room to.
func (q *queue) size() int { return int(q.backlog.Usage().Messages) }

// heldTypes returns the ids of the types of those.
func (q *queue) heldTypes() (ids []uint16) {
	for id := range q.backlog.Types() {
		ids = append(ids, id)
	}
	return ids
}

// countOf returns how many of those are of exactly one type.
func (q *queue) countOf(typ uint16) int {
	for id, n := range q.backlog.Types() {
		if id == typ {
			return n
		}
	}
	return 0
}

// memoryOf returns what a message counts for in a limit on memory. However small it is,
// keeping track of it costs something.
func memoryOf(size uint32) int64 { return max(int64(size), 512) }

func (q *queue) chargeMemory(bytes int64) {
	if q.temporary {
		q.core.temporaryBytes += bytes
	}
}

// reserve keeps room for an entry that is to come.
func (q *queue) reserve(r *record.Entry) {
	q.backlog.Reserve(r)
	q.chargeMemory(memoryOf(r.Size))
}

func (q *queue) unreserve(r *record.Entry) {
	q.backlog.Unreserve(r)
	q.chargeMemory(-memoryOf(r.Size))
}

// An arrival is an entry whose records, if it needs any, are written.
type arrival struct {
	entry   record.Entry
	record  uint64
	memory  []byte // its body, unless that can be read from the store
	wasDead bool   // it comes from another dead-letter queue

	// What its sender evaluated: the keys in every view up to a serial number.
	keys       []ingest.Key
	newestView uint64
}

// insert shows consumers an entry for which room is reserved, unless the queue has been deleted.
func (q *queue) insert(a arrival) (slot uint32) {
	c := q.core
	q.unreserve(&a.entry)
	if q.deleted {
		c.journal.Erase(a.record)
		c.journal.ReleaseBody(a.entry.Body)
		return 0
	}
	q.chargeMemory(memoryOf(a.entry.Size))
	q.count(meter.Enqueued)
	slot = q.backlog.Load(&a.entry, a.record, a.memory)
	q.activate(slot)
	q.index(slot, a.keys, a.newestView)
	if a.entry.Flags&record.Unfiltered != 0 || len(q.unfiltered) > 0 {
		q.holdForFilter(slot)
	}
	if c.survey != nil {
		c.survey.noteArrival(q, slot, a.wasDead)
	}
	q.touch()
	return slot
}

// activate starts a loaded entry's timers and keys, and removes the value that it replaces.
func (q *queue) activate(slot uint32) {
	old, replaces := q.backlog.Activate(slot, q.core.now)
	switch {
	case !replaces:
		return
	case q.backlog.Entry(old).State == backlog.Held: // its consumer still needs the body
		q.eraseRecord(old)
	default:
		q.remove(old)
	}
}

// release makes a held or delayed entry wait again at its old rank, if it still may.
func (q *queue) release(slot uint32) {
	switch e := q.backlog.Entry(slot); {
	case e.Superseded || q.deleted:
		q.remove(slot)
	case e.Expired(q.core.now):
		q.expire(slot)
	default:
		q.backlog.Release(slot, q.core.now)
		q.touch()
	}
}

// remove takes an entry out of the queue and off the disk.
func (q *queue) remove(slot uint32) {
	e := q.backlog.Entry(slot)
	q.core.journal.Erase(e.Record)
	q.core.journal.ReleaseBody(e.Body)
	q.markSaved(slot)
	q.chargeMemory(-memoryOf(e.Size))
	q.backlog.Remove(slot)
	q.touch()
}

// quarantine keeps an unreadable message from consumers, and on disk for the operator.
func (q *queue) quarantine(slot uint32, cause error) {
	q.backlog.MarkDamaged(slot)
	q.touch()
	q.core.cfg.Log.Error("a stored message is damaged and will not be delivered; stop the broker and run jpmq check on its data folder",
		zap.Stringer("in", q), zap.Uint64("message", q.backlog.Entry(slot).Seq), zap.Error(cause))
}

// describe returns the record that an entry should have.
func (q *queue) describe(slot uint32) record.Entry {
	r := q.backlog.Describe(slot)
	r.Queue = q.id
	return r
}

// recordCost returns the room that putEntry needs, or 0 if the entry is not to be stored.
func (q *queue) recordCost(r *record.Entry) int64 {
	switch {
	case q.transient():
		return 0
	case r.Body != 0:
		return journal.EntryCost(r)
	case q.storesBodies():
		return journal.EntryCost(r) + journal.Cost(int(r.Size))
	}
	return 0
}

// putEntry writes an entry's record, and its body if that is only in memory so far.
func (q *queue) putEntry(r *record.Entry, memory []byte) (id uint64) {
	if r.Body == 0 {
		r.Body = q.core.journal.Put(record.KindBody, memory)
	}
	return q.core.journal.PutEntry(r)
}

// eraseRecord leaves an entry with no record, so that a restart would not bring it back.
func (q *queue) eraseRecord(slot uint32) {
	e := q.backlog.Entry(slot)
	q.core.journal.Erase(e.Record)
	q.backlog.SetStored(slot, 0, e.Body)
	q.markSaved(slot)
}

// delete detaches the queue's consumers. Many messages are discarded in the background,
// or by the next start if this run ends first.
func (q *queue) delete(reason error) {
	c := q.core
	for k := range q.consumers {
		k.evict(reason)
	}
	for len(q.views) > 0 {
		q.views[len(q.views)-1].drop()
	}
	q.deleted = true
	q.touch()
	delete(c.directory.queues, q.id)
	c.resumeStalled() // an isolated delivery from this queue keeps nobody waiting now
	size := q.backlog.Len() + q.backlog.DedupKeys()
	if c.effects.discarded+size <= sliceLength {
		c.effects.discarded += size
		cursor := q.backlog.NewCursor(0, math.MaxUint64)
		if more := q.discardSlice(&cursor); !more {
			return
		}
	}
	c.tasks.Start(q.discardAll)
}

// discardAll empties a deleted queue. It takes the lock.
func (q *queue) discardAll() {
	c := q.core
	c.lock()
	cursor := q.backlog.NewCursor(0, math.MaxUint64)
	c.unlock()
	_ = c.inTurns(c.tasks.Context(), func() bool { return q.discardSlice(&cursor) }) // only the core's end stops it early
}

func (q *queue) discardSlice(cursor *backlog.Cursor) (more bool) {
	q.backlog.Scan(cursor, func(slot uint32, e backlog.Entry) bool {
		if !e.Committing { // the commit removes it
			q.remove(slot)
		}
		return true
	})
	q.backlog.ForgetLapsedKeys(alarm.Never, sliceLength, q.core.journal.Erase)
	return !cursor.Done() || q.backlog.DedupKeys() > 0
}

// count counts an event in the queue. A topic counts those of its subscriptions too, so
// that its totals never fall when one ends.
func (q *queue) count(ev meter.Event) {
	q.node.meter.Add(ev, q.core.now)
	if q.sub != nil {
		q.sub.meter.Add(ev, q.core.now)
	}
}
