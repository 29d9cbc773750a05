package persist

import "slices"

// replayWith gives visit each live record that is intact, of the file and then of the
// overlay, and bad the id of each that is not. Nothing else may be using the overlay.
func (s *scan) replayWith(o *overlay, visit visitor, bad func(id uint64) error) error {
	if visit == nil {
		visit = func(uint64, byte, []byte) error { return nil }
	}
	slices.Sort(o.deletes)
	r := replayer{scan: s, deleted: o.deletes, visit: visit, bad: bad}
	const requestedAtOnce = 256
	for some := range slices.Chunk(s.sources, requestedAtOnce) {
		if s.sparse {
			r.requestRecords(some)
		}
		for _, src := range some {
			if err := r.replayChunk(src); err != nil {
				return err
			}
		}
	}
	for _, e := range o.entries {
		for i := range e.slots {
			if e.slots[i].dead {
				continue
			}
			rec := e.record(&e.slots[i])
			if err := visit(rec.id, rec.kind, rec.data); err != nil {
				return err
			}
		}
	}
	return nil
}

type replayer struct {
	*scan
	deleted []uint64 // by the log; ascending, and not yet passed
	visit   visitor
	bad     func(id uint64) error
	buffer  []byte
}

// requestRecords requests the pages of the records that cannot be skipped.
func (r *replayer) requestRecords(sources []source) {
	for _, src := range sources {
		c := src.chunk
		if c == nil || len(src.blob) > 1 || !src.blob.whole() {
			continue
		}
		for slot := range c.count() {
			if !c.isDead(slot) && !r.maySkip(c, slot) {
				start, end := c.extent(slot)
				requestPages(src.blob[0].payload[start:end])
			}
		}
	}
}

func (r *replayer) replayChunk(src source) error {
	c := src.chunk
	if c == nil || c.live == 0 {
		return nil
	}
	var joined []byte
	for slot := range c.count() {
		id := c.id(slot)
		if c.isDead(slot) || r.isDeleted(id) {
			continue
		}
		if r.maySkip(c, slot) {
			if err := r.visit(id, r.lazyKind, nil); err != nil {
				return err
			}
			continue
		}
		if joined == nil {
			joined = src.blob.join(&r.buffer, maxBlob)
		}
		var err error
		if rec, ok := c.record(joined, slot, r.store); ok {
			err = r.visit(id, rec.kind, rec.data)
		} else {
			err = r.bad(id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isDeleted must be asked in ascending order.
func (r *replayer) isDeleted(id uint64) bool {
	for len(r.deleted) > 0 && r.deleted[0] < id {
		r.deleted = r.deleted[1:]
	}
	return len(r.deleted) > 0 && r.deleted[0] == id
}

// maySkip goes by the directory. The record's own kind cannot be trusted without its checksum.
func (r *replayer) maySkip(c *chunk, slot int) bool {
	if r.lazyKind == 0 || c.longKind() != r.lazyKind {
		return false
	}
	start, end := c.extent(slot)
	return end-start >= longRecord
}
