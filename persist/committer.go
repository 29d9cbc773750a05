package persist

import (
	"fmt"
	"iter"
	"time"

	"github.com/jpmq/jpmq/internal/wal"
)

// maxGroup bounds the bytes of one commit, and so its memory and its delay. A
// single batch may be larger.
const maxGroup = 8 << 20

type proposal struct {
	puts      []record
	deletes   []uint64
	dataBytes int // of puts
	refusable bool
	reclaim   int64   // room to make, with nothing to put in it
	head      *head   // for the store's own commits: the counters that they leave
	leader    *leader // who proposed it, on a replica
	done      func(error)
	err       error // once set, the batch is not applied
}

// applicable yields the proposals that have no error.
func applicable(group []proposal) iter.Seq[*proposal] {
	return func(yield func(*proposal) bool) {
		for i := range group {
			if group[i].err == nil && !yield(&group[i]) {
				return
			}
		}
	}
}

// A queue holds proposals, and the memory of their changes.
type queue struct {
	proposals []proposal
	puts      []record
	deletes   []uint64
}

func (q *queue) push(b *Batch, done func(error)) *proposal {
	q.puts = append(q.puts, b.puts...)
	q.deletes = append(q.deletes, b.deletes...)
	q.proposals = append(q.proposals, proposal{
		puts:      q.puts[len(q.puts)-len(b.puts):],
		deletes:   q.deletes[len(q.deletes)-len(b.deletes):],
		dataBytes: b.dataBytes,
		refusable: b.Refusable && len(b.puts) > 0,
		done:      done,
	})
	return &q.proposals[len(q.proposals)-1]
}

func (q *queue) reset() {
	clear(q.proposals)
	clear(q.puts)
	q.proposals, q.puts, q.deletes = recycle(q.proposals), recycle(q.puts), recycle(q.deletes)
}

// runCommitter is the committer. There is no timer: a commit takes whatever gathered
// during the one before.
//
// Beside the invariants of [Store], it keeps these:
//
//  1. Proposals are decided in order, so one that waits for room holds up all behind it.
//  2. A proposal with an error is never applied, in part or whole.
//  3. An entry goes in the log only when the file has room beside its reserve for all
//     that the log then holds. So a checkpoint always fits. Anything else goes straight
//     to the file, after all that the log holds (direct.go).
//  4. A callback is queued after the sync of its commit, and after lastID has moved.
func (s *Store) runCommitter() {
	var q queue
	for running := true; running; running = !s.retire() {
		callbacks := startCompleter()
		for s.takeQueue(&q) {
			for waiting := q.proposals; len(waiting) > 0; {
				n := s.commitGroup(waiting)
				callbacks.add(waiting[:n])
				waiting = waiting[n:]
			}
			q.reset()
		}
		callbacks.close()
	}
}

// takeQueue swaps q for the store's queue, and waits for a proposal. It returns
// false once the store is closed and the queue is empty.
func (s *Store) takeQueue(q *queue) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue.proposals) == 0 {
		if s.closing {
			return false
		}
		s.wake.Wait()
	}
	*q, s.queue = s.queue, *q
	return true
}

// retire lets the committer end, unless the last callbacks have proposed more.
func (s *Store) retire() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = len(s.queue.proposals) > 0
	return !s.running
}

// commitGroup commits or refuses some leading proposals with at most one commit, and returns
// how many. It returns 0 if it could only work towards room for the first.
func (s *Store) commitGroup(waiting []proposal) int {
	n := len(waiting)
	if s.Err() == nil {
		n = s.decide(waiting)
	}
	if err := s.Err(); err != nil {
		for i := range waiting[:n] {
			waiting[i].err = err
		}
	}
	return n
}

func (s *Store) decide(waiting []proposal) int {
	if l := waiting[0].leader; l != nil {
		return l.decide(waiting)
	}
	log := s.log.Load()
	var most int64
	if log != nil {
		most = log.Capacity() / 4
	}
	group, size := leadingEntry(waiting, most)
	if len(group) == 0 {
		weight := entrySize{}.plus(&waiting[0]).weight()
		if weight > most && weight < s.maxLog/4 {
			s.wantLargerLog()
		}
		return s.commitDirect(waiting)
	}
	if size.changes == 0 { // barriers
		return len(group)
	}
	if !s.secureCheckpoint(group) {
		return s.commitDirect(waiting)
	}
	s.awaitLog(log, size.weight())
	if err := s.commitToLog(log, group, size); err != nil {
		_ = s.fail(err)
	}
	return len(group)
}

// leadingEntry returns the leading proposals that make an entry of at most that weight.
func leadingEntry(waiting []proposal, most int64) ([]proposal, entrySize) {
	var size entrySize
	for i := range waiting {
		p := &waiting[i]
		more := size.plus(p)
		if p.reclaim > 0 && p.err == nil || more.changes > 0 && more.weight() > most {
			return waiting[:i], size
		}
		size = more
	}
	return waiting, size
}

// secureCheckpoint reports whether the file is sure of room for the overlay and for group,
// even after a power loss. The checkpointer has usually seen to that.
func (s *Store) secureCheckpoint(group []proposal) bool {
	d := demand{bytes: s.overlay.owed.Load()}
	for i := range group {
		d = d.plus(&group[i], s.LastID())
	}
	fits, err := s.space.secureDurably(d.pages())
	if err != nil {
		_ = s.fail(writeFailed(err))
	}
	return fits
}

// awaitLog slows down if checkpoints are behind, and returns when the log can take that weight.
func (s *Store) awaitLog(log *wal.Log, weight int64) {
	full := float64(s.overlay.backlog().weight) / float64(log.Capacity())
	time.Sleep(s.throttle.charge(weight, full))
	fits := func() bool { return s.Err() != nil || s.overlay.backlog().weight+weight <= log.Capacity() }
	for !fits() {
		s.withWriter(func() {
			if !fits() {
				s.checkpointOldest()
			}
		})
	}
}

// commitToLog appends a group as one entry, and then applies that.
func (s *Store) commitToLog(log *wal.Log, group []proposal, size entrySize) error {
	start, lastID := time.Now(), s.LastID()
	if err := s.Err(); err != nil {
		return err
	}
	if err := checkRecords(group, lastID); err != nil {
		return err
	}
	e := newEntry(size.payload())
	e.payload = appendPayload(e.payload, group, lastID)
	index, term := log.Last()
	if err := log.Append(wal.Entry{Index: index + 1, Term: term, Data: e.payload}); err != nil {
		return writeFailed(err)
	}
	if err := s.applyEntry(log, e, index+1); err != nil {
		return err
	}
	if s.onCommit != nil {
		s.onCommit(size.changes, time.Since(start))
	}
	return nil
}

// applyEntry makes an entry of the log readable, and lets checkpoints cover it. The
// entry must be committed: from here on it cannot be cut off.
func (s *Store) applyEntry(log *wal.Log, e *entry, index uint64) error {
	deletes, _, err := e.decode(s.overlay.decoded[:0])
	if err != nil {
		return err
	}
	s.overlay.decoded = deletes
	s.addEntry(log, e, index, deletes)
	return nil
}

// addEntry is applyEntry for an entry that is decoded.
func (s *Store) addEntry(log *wal.Log, e *entry, index uint64, deletes []uint64) {
	before := s.overlay.backlog()
	s.lastID.Store(s.overlay.add(e, index, deletes))
	after := s.overlay.backlog()
	first := after.weight == after.last.weight-before.last.weight // it starts the wait for a quiet time
	if first || after.weight >= log.Capacity()/2 || s.space.isLow(s.overlay.owed.Load()) {
		s.wakeCheckpointer()
	}
}

// checkRecords returns an error unless the records of group can follow lastID.
func checkRecords(group []proposal, lastID uint64) error {
	for p := range applicable(group) {
		for i := range p.puts {
			r := &p.puts[i]
			if r.id <= lastID {
				return fmt.Errorf("record %d was proposed after record %d, but ids must ascend", r.id, lastID)
			}
			if len(r.data) > maxData {
				return fmt.Errorf("record %d has %d bytes, and the most is %d", r.id, len(r.data), maxData)
			}
			lastID = r.id
		}
	}
	return nil
}
