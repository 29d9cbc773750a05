package core

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/alarm"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// space admits writes to the store.
//
// What a client can be refused, such as a send, is refused when the store is full. What
// cannot be, such as an expiry or a rejection, takes effect in memory and is left unsaved.
// The entry's old record stays meanwhile, so a crash loses the change and not the message.
// Unsaved changes have the first claim on any room that is freed.
type space struct {
	core *Core

	unsavedQueues map[*queue]struct{} // those with unsaved entries
	unsavedNodes  map[*node]struct{}
	refusal       error // the store's latest
	refusedCost   int64 // the cost of the latest write, if the store refused that

	saving  bool  // a task is
	retryAt int64 // when to start one
}

// saveRetry is how often unsaved changes look for room, in milliseconds.
const saveRetry = 1000

func (s *space) init(c *Core) {
	*s = space{core: c, unsavedQueues: map[*queue]struct{}{}, unsavedNodes: map[*node]struct{}{}, retryAt: alarm.Never}
}

func (s *space) hasUnsaved() bool { return len(s.unsavedQueues)+len(s.unsavedNodes) > 0 }

// A shortage is the refusal of a cost.
type shortage struct {
	error
	cost int64
}

func (e shortage) Unwrap() error { return e.error }

// admit returns an error unless records of that cost may be written now.
func (s *space) admit(cost int64) error {
	switch {
	case cost == 0:
		return nil
	case s.hasUnsaved():
		return shortage{s.refusal, cost}
	}
	return s.admitFirst(cost)
}

// admitFirst is admit for the unsaved changes themselves.
func (s *space) admitFirst(cost int64) error {
	err := s.core.journal.Admit(cost)
	if err == nil {
		s.refusedCost = 0
		return nil
	}
	s.refusal, s.refusedCost = err, cost
	return shortage{err, cost}
}

// StoreFull reports whether the store refused the latest write for lack of room, and still would.
func (c *Core) StoreFull() bool {
	return journal.IsFull(c.space.withRoom(func() error { return c.space.admit(c.space.refusedCost) }))
}

// withRoom calls try with the lock. If that fails for want of room, it makes what room
// it can and calls try once more. It takes the lock.
func (s *space) withRoom(try func() error) error {
	s.core.lock()
	err := try()
	s.core.unlock()
	if !journal.IsFull(err) {
		return err
	}
	s.makeRoom(err)
	s.core.lock()
	defer s.core.unlock()
	return try()
}

// makeRoom does all that can be done about a refusal from admit. It takes the lock.
func (s *space) makeRoom(refusal error) {
	s.saveAll()
	s.reclaim(refusal)
}

// reclaim waits for the store to compact. It takes the lock.
func (s *space) reclaim(refusal error) {
	const least = 256 << 10 // or a small record would ask again for each of its neighbours
	cost := int64(least)
	if short, ok := errors.AsType[shortage](refusal); ok {
		cost = max(cost, short.cost)
	}
	done := make(chan struct{})
	s.core.lock()
	s.core.journal.Reclaim(cost, func() { close(done) })
	s.core.unlock()
	<-done
}

// noteUnsaved is called before each change is left unsaved.
func (s *space) noteUnsaved() {
	if !s.saving && s.retryAt == alarm.Never {
		s.startSaver()
	}
}

func (s *space) startSaver() {
	c := s.core
	firstTry := s.retryAt == alarm.Never
	s.saving, s.retryAt = true, alarm.Never
	c.tasks.Start(func() {
		s.saveAll()
		c.lock()
		defer c.unlock()
		s.saving = false
		if !s.hasUnsaved() {
			return
		}
		s.retryAt = c.now + saveRetry
		if firstTry {
			c.cfg.Log.Warn("dead letters and delivery counts wait in memory until the store has room", zap.Error(s.refusal))
		}
	})
}

// saveAll saves until nothing is left or the store has no more room. It takes the lock.
func (s *space) saveAll() {
	for reclaimed := false; ; {
		var saved int
		var err error
		s.core.takeTurn(func() { saved, err = s.saveSlice() })
		switch {
		case saved > 0:
			reclaimed = false
		case reclaimed || !journal.IsFull(err):
			return
		default:
			s.reclaim(err)
			reclaimed = true
		}
	}
}

// saveSlice saves new nodes first, since entries name them. Other nodes come last,
// since the end of an adoption vouches for their entries.
func (s *space) saveSlice() (weight int, err error) {
	weight, err = s.saveNodes(func(n *node) bool { return n.record == 0 })
	for q := range s.unsavedQueues {
		for slot := range q.unsaved {
			if err != nil || weight >= sliceLength {
				return weight, err
			}
			var written int
			written, err = q.saveEntry(slot)
			weight += written
		}
	}
	if err != nil || len(s.unsavedQueues) > 0 {
		return weight, err
	}
	nodes, err := s.saveNodes(func(*node) bool { return true })
	return weight + nodes, err
}

func (s *space) saveNodes(which func(*node) bool) (saved int, err error) {
	for n := range s.unsavedNodes {
		if !which(n) {
			continue
		}
		if err := s.admitFirst(n.recordCost()); err != nil {
			return saved, err
		}
		n.write()
		saved++
	}
	return saved, nil
}

// saveEntry saves an unsaved entry, and returns the weight of what it wrote.
func (q *queue) saveEntry(slot uint32) (weight int, err error) {
	if q.backlog.Entry(slot).Committing { // the commit decides what is written
		return 0, nil
	}
	r := q.describe(slot)
	cost := q.recordCost(&r)
	if err := q.core.space.admitFirst(cost); err != nil {
		return 0, err
	}
	q.replaceRecord(slot, &r)
	return 1 + weightOfBytes(int(cost)), nil
}

// rewrite brings an entry's record up to date, now or when there is room.
func (q *queue) rewrite(slot uint32) {
	r := q.describe(slot)
	switch cost := q.recordCost(&r); {
	case cost == 0:
		return
	case q.core.space.admit(cost) != nil:
		q.markUnsaved(slot, q.unsaved[slot])
	default:
		q.replaceRecord(slot, &r)
	}
}

func (q *queue) replaceRecord(slot uint32, r *record.Entry) {
	q.eraseRecord(slot)
	id := q.putEntry(r, q.backlog.Details(slot).Memory)
	q.backlog.SetStored(slot, id, r.Body)
}

// markUnsaved notes that an entry's record is out of date. If the entry is a dead letter
// and that record still puts it in another queue, origin is that queue.
func (q *queue) markUnsaved(slot uint32, origin *queue) {
	s := &q.core.space
	s.noteUnsaved()
	q.markSaved(slot)
	if q.unsaved == nil {
		q.unsaved = map[uint32]*queue{}
	}
	q.unsaved[slot], s.unsavedQueues[q] = origin, struct{}{}
	if origin != nil {
		origin.unsavedDeadLetters++
	}
}

func (q *queue) markSaved(slot uint32) {
	if q.unsaved == nil {
		return
	}
	if origin := q.unsaved[slot]; origin != nil {
		origin.unsavedDeadLetters--
	}
	delete(q.unsaved, slot)
	if len(q.unsaved) == 0 {
		q.unsaved = nil
		delete(q.core.space.unsavedQueues, q)
	}
}

// checkDeletable refuses to delete a queue whose records are all that some dead letters have.
func (q *queue) checkDeletable() error {
	if q.unsavedDeadLetters == 0 {
		return nil
	}
	return fmt.Errorf("%s must stay until its %s can be saved, so drain or purge a queue first: %w",
		q, fault.Plural(q.unsavedDeadLetters, "dead letter"), q.core.space.refusal)
}
