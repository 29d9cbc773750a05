package persist

import (
	"sync"
	"sync/atomic"
)

// maxRetired bounds the bytes of entries that wait for readers in order to be reused.
const maxRetired = 16 << 20

// The overlay holds in memory what the log has and the file lacks: the records of recent
// entries, and the deletions of older records. It is safe for concurrent use.
//
//  1. It holds only what is synced in the log.
//  2. An entry leaves it once the file has its live records, or it has none. So a reader that
//     looks at the entries first, and the file afterwards, finds every live record.
//  3. An entry's payload and ids never change while a reader may have it.
//  4. A record up to stored is the file's to delete. A later one is only marked dead here,
//     and so never reaches the file.
type overlay struct {
	// owed bounds the bytes that checkpoints will yet add to the file. It falls only after
	// the file's space has been updated, so load it before looking at that.
	owed atomic.Int64

	mu      sync.Mutex
	entries []*entry
	last    position // after the newest entry
	dropped position // after the last entry that has left
	covered position // after the last entry that the file covers
	stored  uint64   // the highest id that a checkpoint has taken
	deletes []uint64 // of ids up to stored
	putCost int64    // of the live records after stored
	taken   int64    // the cost of the checkpoint under way
	decoded []uint64 // a buffer

	// An entry that has left is reused once the readers of its epoch, and the one before, are gone.
	epoch   int
	readers [2]int
	retired [2]struct {
		entries []*entry
		bytes   int
	}
}

// A position is the state of things after an entry.
type position struct {
	index  uint64
	lastID uint64
	weight int64 // of all entries so far
}

func (e *entry) position() position { return position{e.index, e.lastID, e.weight} }

// startAfter tells an overlay that has no entries what the file holds.
func (o *overlay) startAfter(index, lastID uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p := position{index: index, lastID: lastID, weight: o.last.weight}
	o.last, o.dropped, o.covered, o.stored = p, p, p, lastID
}

// apply takes in the entry of the log with that index. It keeps e.
func (o *overlay) apply(e *entry, index uint64) (lastID uint64, err error) {
	deletes, _, err := e.decode(o.decoded[:0])
	if err != nil {
		return 0, err
	}
	o.decoded = deletes
	return o.add(e, index, deletes), nil
}

// add is apply for an entry that is decoded. Its ids follow all that the overlay knows of.
func (o *overlay) add(e *entry, index uint64, deletes []uint64) (lastID uint64) {
	var cost int64
	for i := range e.slots {
		cost += slotCost(&e.slots[i])
	}
	size := entrySize{bytes: len(e.payload), changes: len(e.slots) + len(deletes)}

	o.mu.Lock()
	defer o.mu.Unlock()
	e.index, e.lastID, e.weight, e.live = index, o.last.lastID, o.last.weight+size.weight(), len(e.slots)
	if e.live > 0 {
		e.lastID = e.slots[e.live-1].id
	}
	o.entries, o.last = append(o.entries, e), e.position()
	o.putCost += cost
	o.delete(deletes)
	for len(o.entries) > 0 && o.entries[0].live == 0 {
		o.dropFirst()
	}
	o.reuseRetired()
	o.updateOwed()
	return o.last.lastID
}

// slotCost is what [demand.plus] counts for a record.
func slotCost(s *slot) int64 {
	return int64(recordSize(s.id, int(s.size))) + directoryBytes + tombstoneBytes
}

func (o *overlay) delete(ids []uint64) {
	var e *entry // deletions come in runs
	for _, id := range ids {
		if id <= o.stored {
			o.deletes = append(o.deletes, id)
			continue
		}
		if e == nil || len(e.slots) == 0 || id < e.slots[0].id || id > e.lastID {
			e = searchEntries(o.entries, id)
		}
		if e == nil {
			continue
		}
		if s := e.find(id); s != nil && !s.dead {
			s.dead = true
			e.live--
			o.putCost -= slotCost(s)
		}
	}
}

func (o *overlay) updateOwed() { o.owed.Store(o.taken + o.putCost + o.deleteCost()) }

func (o *overlay) deleteCost() int64 { return tombstoneCost(len(o.deletes), o.last.lastID) }

func (o *overlay) dropFirst() {
	e := o.entries[0]
	o.dropped, o.entries = e.position(), o.entries[1:] // readers may share the array
	if r := &o.retired[o.epoch]; r.bytes < maxRetired {
		r.entries = append(r.entries, e)
		r.bytes += cap(e.payload)
	}
}

// reuseRetired starts a new epoch, if the one before this has no readers left.
func (o *overlay) reuseRetired() {
	previous := 1 - o.epoch
	if o.readers[previous] > 0 {
		return
	}
	r := &o.retired[previous]
	for _, e := range r.entries {
		e.free()
	}
	clear(r.entries)
	r.entries, r.bytes = r.entries[:0], 0
	o.epoch = previous
}

// pin returns the entries, which stay valid until unpin is given the epoch.
func (o *overlay) pin() (entries []*entry, epoch int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.readers[o.epoch]++
	return o.entries, o.epoch
}

func (o *overlay) unpin(epoch int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.readers[epoch]--
}

// A backlog is what waits for a checkpoint.
type backlog struct {
	last    position
	weight  int64 // of the entries that the file does not cover, even if they have left the overlay
	deletes int
}

func (o *overlay) backlog() backlog {
	o.mu.Lock()
	defer o.mu.Unlock()
	return backlog{last: o.last, weight: o.last.weight - o.covered.weight, deletes: len(o.deletes)}
}

// A checkpoint is the changes that bring the file up to a position.
//
// It leaves out the records that later entries delete, and has those entries' other
// deletions too. That is safe because they are synced, and may be applied twice.
type checkpoint struct {
	position
	puts    []record
	deletes []uint64
}

// take fills c from the oldest entries. It stops when what is left weighs at most keep,
// or it has that many bytes of records. The caller must finish c before it takes another.
func (o *overlay) take(c *checkpoint, keep, bytes int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	c.position = o.dropped
	var cost int64
	for _, e := range o.entries {
		enough := o.last.weight-c.weight <= keep || cost >= bytes
		if enough && e.live > 0 {
			break
		}
		for i := range e.slots {
			if s := &e.slots[i]; !s.dead {
				c.puts = append(c.puts, e.record(s))
				cost += slotCost(s)
			}
		}
		c.position = e.position()
	}
	o.taken = cost + o.deleteCost()
	o.putCost -= cost
	o.stored = c.lastID
	c.deletes, o.deletes = o.deletes, c.deletes
}

// finish drops what the file now has, and empties c.
func (o *overlay) finish(c *checkpoint) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.entries) > 0 && o.entries[0].index <= c.index {
		o.dropFirst()
	}
	if len(o.entries) == 0 {
		o.entries = nil // the array still points to them
	}
	o.covered, o.taken = c.position, 0
	o.updateOwed()
	o.reuseRetired()
	o.reuseRetired() // the other epoch too, as there may be no more entries for a while

	clear(c.puts)
	c.puts, c.deletes = recycle(c.puts), recycle(c.deletes)
}
