package core

import (
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// A Standby is a core that follows another's log and serves nobody. It keeps every queue's
// entries and priority order, so that taking over needs no replay. It is for one goroutine at a time.
type Standby struct {
	*journal.Mirror
	core    *Core
	entries map[uint64]queueSlot // by the id of an entry's record
}

type queueSlot struct {
	queue uint64
	slot  uint32
}

// NewStandby returns the standby of an empty log. cfg needs no OpenLog.
func NewStandby(cfg Config) *Standby {
	s := &Standby{core: newCore(cfg), entries: map[uint64]queueSlot{}}
	s.Mirror = journal.NewMirror(s)
	return s
}

// AddEntry implements journal.Entries.
func (s *Standby) AddEntry(id uint64, e *record.Entry) {
	q := s.core.directory.ensureQueue(e.Queue)
	if q.standbyOrder == nil {
		q.standbyOrder = q.backlog.NewView(nil, "")
	}
	slot := q.restore(id, e)
	q.standbyOrder.Insert(slot, nil, 0)
	s.entries[id] = queueSlot{e.Queue, slot}
}

// RemoveEntry implements journal.Entries.
func (s *Standby) RemoveEntry(id uint64) (body uint64, found bool) {
	at, found := s.entries[id]
	if !found {
		return 0, false
	}
	delete(s.entries, id)
	q := s.core.directory.queues[at.queue]
	body = q.backlog.Entry(at.slot).Body
	q.standbyOrder.Withdraw(at.slot) // or it would come to life if the entry returned with another priority
	q.backlog.Remove(at.slot)
	if q.backlog.Len() == 0 {
		delete(s.core.directory.queues, at.queue)
	} else if q.backlog.NeedsSweep() {
		q.backlog.Sweep()
	}
	return body, true
}

// Promote is [Open] for the log that s has followed to its end. s is of no use afterwards.
func (s *Standby) Promote(log journal.Log) (*Core, error) {
	s.entries = nil
	return s.core.start(func(queues journal.Queues) (*journal.Journal, *journal.Contents, error) {
		return s.Open(log, queues)
	})
}
