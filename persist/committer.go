package persist

import (
	"time"
)

// maxGroup bounds the bytes of one commit, and so its memory and its delay. A
// single batch may be larger.
const maxGroup = 8 << 20

type proposal struct {
	puts      []record
	deletes   []uint64
	refusable bool
	reclaim   int64 // room to make, with nothing to put in it
	done      func(error)
	err       error // once set, the batch is not applied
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
// during the one before. With nothing waiting, it compacts a step at a time.
//
// Beside the invariants of [Store], it keeps these:
//
//  1. Proposals are decided in order, so one that waits for room holds up all behind it.
//  2. A proposal with an error is never applied, in part or whole.
//  3. A commit starts only when the file has the pages for all that it can write.
//  4. A callback runs after the sync of its commit, and after lastID has moved.
func (s *Store) runCommitter() {
	var q queue
	mayCompact := true
	for {
		open := s.takeQueue(&q, mayCompact)
		if !open {
			return
		}
		if len(q.proposals) == 0 {
			mayCompact = s.compact(routine)
			continue
		}
		s.commitAll(q.proposals)
		q.reset()
		mayCompact = true
	}
}

// commitAll commits or refuses each proposal, and calls back in order.
func (s *Store) commitAll(waiting []proposal) {
	for len(waiting) > 0 {
		n := s.commitGroup(waiting)
		for _, p := range waiting[:n] {
			if p.done != nil {
				p.done(p.err)
			}
		}
		waiting = waiting[n:]
	}
}

// takeQueue swaps q for the store's queue, and waits for a proposal unless there
// may be something to compact. It returns false once the store is closed and drained.
func (s *Store) takeQueue(q *queue, mayCompact bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue.proposals) == 0 {
		if s.closing {
			s.running = false
			return false
		}
		if mayCompact {
			return true
		}
		s.wake.Wait()
	}
	*q, s.queue = s.queue, *q
	return true
}

// commitGroup commits or refuses some leading proposals with at most one commit, and returns
// how many. It returns 0 if it could only work towards room for the first.
func (s *Store) commitGroup(waiting []proposal) int {
	var wanted demand
	n := 0
	for ; n < len(waiting) && wanted.bytes < maxGroup; n++ {
		wanted = wanted.plus(&waiting[n], s.LastID())
	}
	group := waiting[:n]

	if wanted != (demand{}) && s.Err() == nil {
		room := s.preallocate(wanted)
		admitted, n := s.admit(group, room)
		if n == 0 {
			s.makeRoom(&group[0], room)
			return 0
		}
		group = group[:n]
		if admitted != (demand{}) {
			s.commit(group, room.budgetFor(admitted))
		}
	}
	if err := s.Err(); err != nil {
		for i := range group {
			group[i].err = err
		}
	}
	return len(group)
}

// commit applies a group, and tells the observer.
func (s *Store) commit(group []proposal, b budget) {
	start := time.Now()
	committed := s.writer.apply(group, b, routine)
	if !committed || s.onCommit == nil {
		return
	}
	records := 0
	for i := range group {
		if p := &group[i]; p.err == nil {
			records += len(p.puts) + len(p.deletes)
		}
	}
	s.onCommit(records, time.Since(start))
}

// admit goes through group, refusing what must be refused, until a proposal
// has to wait for room. It returns the demand of those it let in, and how many
// it decided on.
func (s *Store) admit(group []proposal, room room) (admitted demand, n int) {
	for ; n < len(group); n++ {
		p := &group[n]
		more := admitted.plus(p, s.LastID())
		if more == admitted { // it needs no room
			continue
		}
		switch {
		case p.reclaim > 0 && n > 0: // the removals before it may free what it wants
			return admitted, n
		case p.refusable && more.pages() > room.unreserved:
			// The first in line may get room from compaction.
			if s.index.needsCompaction(urgent) {
				return admitted, n
			}
			p.err = s.space.full()
		case more.pages() > room.usable():
			return admitted, n
		default:
			admitted = more
		}
	}
	return admitted, n
}

// makeRoom takes one step towards a decision on p, which does not fit.
func (s *Store) makeRoom(p *proposal, room room) {
	need := demand{}.plus(p, s.LastID()).pages()
	compacted := s.compact(urgent)
	if compacted {
		return
	}
	switch {
	case p.refusable && need > room.unreserved:
		p.err = s.space.full()
	case room.pinned > 0:
		time.Sleep(time.Millisecond) // bbolt has no signal for the end of a reader
	default:
		// The reserve is spent. Passing MaxSize is better than stopping.
		if err := s.space.growPastLimit(need); err != nil {
			p.err = s.fail(err)
		}
	}
}

// compact commits one step of compaction, and reports whether there was one.
func (s *Store) compact(pol policy) bool {
	if s.Err() != nil || !s.index.needsCompaction(pol) {
		return false
	}
	return s.writer.apply(nil, s.preallocate(demand{}).budgetFor(demand{}), pol)
}

// preallocate grows the file, if it must and can, to hold d and the reserve.
func (s *Store) preallocate(d demand) room {
	want := d.pages() + d.compactionPages()
	if room := s.space.room(); room.tail >= want && room.unreserved >= want {
		return room
	}
	// bbolt frees the last commit's pages when a transaction begins, and
	// counts them when it ends.
	if tx, err := s.begin(true); err == nil {
		pages := tx.Size() / pageSize
		_ = tx.Rollback()
		s.space.update(s.db, pages, s.index)
	}
	return s.space.grow(want)
}
