package persist

import (
	"math"
	"time"
)

const (
	// checkpointBytes bounds the records of a routine checkpoint, and so the time for
	// which its sync keeps the disk from those of the log.
	checkpointBytes = 4 << 20
	// quietTime without an entry has everything checkpointed, which frees the overlay.
	quietTime = time.Second
)

// runCheckpointer does all that a commit need not wait for: it moves records from the
// log to the file, compacts the file, and grows both ahead of need.
//
// It starts a checkpoint when the log is half full, and leaves the newest quarter alone. The
// longer a record stays in the log, the likelier it is to be deleted there.
func (s *Store) runCheckpointer(stop <-chan struct{}) {
	quiet := time.NewTimer(quietTime)
	defer quiet.Stop()
	timing, seen := true, s.overlay.backlog().last
	for {
		if s.Err() == nil && s.maintain() {
			s.wakeCheckpointer()
		}
		if b := s.overlay.backlog(); b.weight > 0 && !timing {
			timing, seen = true, b.last
			quiet.Reset(quietTime)
		}
		select {
		case <-stop:
			return
		case <-s.checkpointerWake:
		case <-quiet.C:
			timing = false
			if s.overlay.backlog().last == seen {
				s.withWriter(s.comeToRest)
			}
		}
	}
}

func (s *Store) wakeCheckpointer() {
	select {
	case s.checkpointerWake <- struct{}{}:
	default:
	}
}

func (s *Store) withWriter(fn func()) {
	s.writerMu.Lock()
	defer s.writerMu.Unlock()
	fn()
}

// maintain takes one step, and reports whether there may be more.
func (s *Store) maintain() (more bool) {
	s.growLogIfWanted()
	s.writerMu.Lock()
	defer s.writerMu.Unlock()
	if log := s.log.Load(); log != nil {
		b := s.overlay.backlog()
		lowOnRoom := s.space.isLow(s.overlay.owed.Load())
		// Pending deletions may free the pages that the file would otherwise grow by.
		if b.weight >= log.Capacity()/2 || lowOnRoom && b.deletes > 0 {
			s.checkpointOldest()
			more = true
		}
		if err := s.space.growAhead(s.overlay.owed.Load()); err != nil {
			_ = s.fail(writeFailed(err))
		}
	}
	return more || s.compact(routine)
}

// checkpointOldest makes a routine checkpoint. The caller holds writerMu.
func (s *Store) checkpointOldest() {
	start, before := time.Now(), s.overlay.covered.weight
	capacity := s.log.Load().Capacity()
	filling := s.overlay.backlog().weight >= capacity/2
	s.checkpoint(capacity/4, checkpointBytes)
	if !filling {
		return
	}
	s.throttle.observe(s.overlay.covered.weight-before, time.Since(start))
	if start.Sub(s.lastFilled) < quietTime {
		s.wantLargerLog()
	}
	s.lastFilled = start
}

// comeToRest lets go of the memory that only a busy store needs. The caller holds writerMu.
func (s *Store) comeToRest() {
	s.checkpointAll()
	s.writer.buffers = buffers{}
}

// checkpointAll leaves the file exactly as the newest entry left the store. The caller holds writerMu.
func (s *Store) checkpointAll() { s.checkpoint(-1, math.MaxInt64) }

// checkpoint commits what [overlay.take] gives, and releases that part of the log.
func (s *Store) checkpoint(keep, bytes int64) {
	if s.Err() != nil || s.overlay.backlog().weight == 0 {
		return
	}
	c, log := &s.writer.checkpoint, s.log.Load()
	s.overlay.take(c, keep, bytes)
	next := s.writer.head
	next.lastID = c.lastID
	if c.index > next.applied {
		mark, err := log.MarkAfter(c.index)
		if err != nil {
			_ = s.fail(err)
			return
		}
		next.setMark(mark)
	}
	s.commitOwn(c.puts, c.deletes, next)
	if s.Err() != nil {
		return
	}
	if s.replica == nil {
		log.Release(next.mark())
	} else {
		s.replica.checkpointed.Store(next.applied)
	}
	s.overlay.finish(c)
}

// commitOwn commits changes that cannot be refused, with the counters of next.
// The caller holds writerMu.
func (s *Store) commitOwn(puts []record, deletes []uint64, next head) {
	group := []proposal{{puts: puts, deletes: deletes, head: &next}}
	d := demand{}.plus(&group[0], s.LastID())
	for s.Err() == nil {
		room := s.preallocate(d)
		if d.pages() <= room.usable() {
			s.writer.apply(group, room.budgetFor(d), routine)
			return
		}
		s.makeRoom(&group[0], room)
	}
}
