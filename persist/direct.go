package persist

import "time"

// commitDirect is commitGroup for proposals that go straight to the file: a batch too large for
// the log, which is then written only once; those that come when the file is nearly full, whose
// exact room decides; and all of them while there is no room for a log.
func (s *Store) commitDirect(waiting []proposal) int {
	s.writerMu.Lock()
	defer s.writerMu.Unlock()
	defer s.wakeCheckpointer() // there may be something to compact
	s.checkpointAll()
	s.retryLog()

	var wanted demand
	n := 0
	for ; n < len(waiting) && wanted.bytes < maxGroup; n++ {
		wanted = wanted.plus(&waiting[n], s.LastID())
	}
	group := waiting[:n]
	if wanted == (demand{}) || s.Err() != nil {
		return len(group)
	}

	room := s.preallocate(wanted)
	admitted, n := s.admit(group, room)
	if n == 0 {
		s.makeRoom(&group[0], room)
	} else if admitted != (demand{}) {
		s.commitToFile(group[:n], room.budgetFor(admitted))
	}
	return n
}

// commitToFile applies a group, and tells the observer.
func (s *Store) commitToFile(group []proposal, b budget) {
	start := time.Now()
	if err := checkRecords(group, s.LastID()); err != nil {
		_ = s.fail(err)
		return
	}
	committed := s.writer.apply(group, b, routine)
	if !committed {
		return
	}
	h := s.writer.head
	if log := s.log.Load(); log != nil {
		log.Release(h.mark())
	}
	s.overlay.startAfter(h.applied, h.lastID)
	s.lastID.Store(h.lastID)
	if s.onCommit == nil {
		return
	}
	records := 0
	for p := range applicable(group) {
		records += len(p.puts) + len(p.deletes)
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
	room := s.preallocate(demand{})
	if pol == routine { // nothing waits for it, so it may take a long step
		return s.writer.apply(nil, room.budget(demand{}, checkpointBytes/pageSize), pol)
	}
	return s.writer.apply(nil, room.budgetFor(demand{}), pol)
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
