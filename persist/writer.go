package persist

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// The writer makes commits. It belongs to the holder of writerMu.
//
// It changes the index as it goes, ahead of the disk. There is nothing to
// undo, because a commit that fails stops the store.
type writer struct {
	store  *Store
	head   head
	commit uint64 // bbolt's id of the last commit, or of the one under way
	pages  int64  // bbolt's high-water mark
	cursor uint64 // the id at which compaction goes on

	// The commit under way.
	snapshot
	budget
	bucket   *bolt.Bucket
	verified map[uint64]bool // pages
	changed  bool
	added    chunkStream // of puts
	merged   chunkStream // of moved

	buffers
}

// buffers are the memory that a writer reuses from one commit to the next.
type buffers struct {
	checkpoint checkpoint
	puts       []record
	moved      []record
	window     []*chunk
	deletions  []deletion
	ids        []uint64
	blob       []byte
	sources    []byte // the chunks being merged
	values     []byte // what bbolt borrows until the commit ends
}

// A deletion is a record that is newly dead. It needs a tombstone unless its chunk goes in this commit.
type deletion struct {
	id    uint64
	chunk *chunk
}

// apply writes the proposals that were not refused, with some compaction, and
// reports whether that came to a commit. Any error stops the store.
func (w *writer) apply(group []proposal, b budget, pol policy) (committed bool) {
	s := w.store
	w.budget = b
	before := w.commit
	err := w.commitChanges(group, pol)
	clear(w.puts)
	clear(w.deletions)
	w.puts, w.deletions, w.ids = recycle(w.puts), recycle(w.deletions), recycle(w.ids)
	if err != nil {
		_ = s.fail(err)
		return false
	}
	return w.commit != before
}

func (w *writer) commitChanges(group []proposal, pol policy) error {
	old := w.head
	changed := w.collectChanges(group)
	w.added.start(w.puts)
	for w.added.left > stageBytes {
		err := w.transact(func() error {
			if err := w.writeStream(&w.added, stageBytes*2/3); err != nil {
				return err
			}
			return w.putBlobOf(old)
		})
		if err != nil {
			return err
		}
	}
	w.changed = changed
	return w.transact(func() error { return w.write(pol) })
}

// transact runs stage in a bbolt transaction, and commits that if anything has changed.
func (w *writer) transact(stage func() error) (err error) {
	s := w.store
	defer func() { w.values, w.blob, w.changed = recycle(w.values), recycle(w.blob), false }()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		// bbolt also reads the neighbours of verified pages, to rebalance them.
		if r := recover(); isFault(r) {
			err = damaged(s.dir, errFault)
		} else if r != nil {
			err = damaged(s.dir, fmt.Errorf("a commit met a page that it cannot use (%v)", r))
		}
	}()
	tx, err := s.begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only after a commit
	if uint64(tx.ID()) != w.commit+1 {
		return damaged(s.dir, errors.New("the newest meta page has changed"))
	}
	w.commit++
	if err := w.stage(tx, stage); err != nil {
		return err
	}
	if !w.changed {
		w.commit--
		_ = tx.Rollback()
	} else if err := s.logger.commit(tx); err != nil {
		return writeFailed(err)
	}
	return s.db.View(w.observe)
}

// observe takes the state of things after a transaction.
func (w *writer) observe(tx *bolt.Tx) error {
	im := mapping(tx)
	if pages := int64(len(im) / pageSize); pages != w.pages {
		w.pages = pages
		allowReadAhead(im)
	}
	w.store.space.update(w.store.db, w.pages, w.store.index)
	return nil
}

// stage makes a transaction's changes.
func (w *writer) stage(tx *bolt.Tx, change func() error) (err error) {
	s := w.store
	s.indexMu.Lock()
	defer s.indexMu.Unlock()

	w.snapshot, err = takeSnapshot(tx)
	if err != nil {
		return damaged(s.dir, err)
	}
	w.bucket = tx.Bucket(storeBucket)
	w.bucket.FillPercent = 0.9 // keys mostly ascend
	if w.verified == nil {
		w.verified = make(map[uint64]bool)
	}
	clear(w.verified)

	if err := change(); err != nil {
		return damaged(s.dir, err)
	}
	return nil
}

func (w *writer) write(pol policy) error {
	// Compaction comes first: it can read only what earlier commits wrote, and
	// a record that it drops now needs no tombstone.
	if err := w.compact(pol); err != nil {
		return err
	}
	if err := w.finishStream(&w.added); err != nil {
		return err
	}
	if err := w.putTombstones(); err != nil {
		return err
	}
	return w.putHead()
}

// collectChanges lists the records to write, marks those to delete, and moves the
// head's counters. It reports whether there is anything to commit.
func (w *writer) collectChanges(group []proposal) (changed bool) {
	w.store.indexMu.Lock()
	defer w.store.indexMu.Unlock()
	x, stored := w.store.index, w.head.lastID
	var cancelled []int // in w.puts: deleted before they were ever written
	for p := range applicable(group) {
		switch {
		case p.head != nil:
			w.head.lastID = p.head.lastID
			w.head.setMark(p.head.mark())
		case len(p.puts) > 0:
			w.head.lastID = p.puts[len(p.puts)-1].id
			w.head.applied++
		case len(p.deletes) > 0:
			w.head.applied++
		default:
			continue
		}
		changed = true
		w.puts = append(w.puts, p.puts...)
		for _, id := range p.deletes {
			if id > stored {
				if at, ok := slices.BinarySearchFunc(w.puts, id, func(r record, id uint64) int { return cmp.Compare(r.id, id) }); ok {
					cancelled = append(cancelled, at)
				}
			} else if c, slot, ok := x.find(id); ok && !c.isDead(slot) {
				x.markDead(c, slot)
				w.deletions = append(w.deletions, deletion{id, c})
			}
		}
	}
	for _, at := range cancelled {
		w.puts[at].id = 0
	}
	w.puts = slices.DeleteFunc(w.puts, func(r record) bool { return r.id == 0 })
	return changed
}

// putTombstones logs the dead records that are still in the file.
func (w *writer) putTombstones() error {
	x := w.store.index
	for _, dead := range w.deletions {
		if !dead.chunk.dropped {
			w.ids = append(w.ids, dead.id)
		}
	}
	ids := w.ids
	slices.Sort(ids)
	x.logged += uint64(len(ids))
	for len(ids) > 0 {
		t := &tombstones{number: math.MaxUint64}
		if n := len(x.tombstones); n == 0 {
			x.tombstones = append(x.tombstones, t)
		} else if newest := x.tombstones[n-1]; newest.full() {
			t.number = newest.number - 1
			x.tombstones = append(x.tombstones, t)
		} else {
			t = newest
			w.head.tombstones.remove(t.blob)
		}
		ids = t.add(ids)
		w.head.tombstones.add(t.blob)
		if err := w.putBlob(t.key(), t.blob); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) putHead() error {
	if !w.changed {
		return nil
	}
	x := w.store.index
	w.head.chunks, w.head.floor = x.digest, w.head.lastID
	if first, _, ok := x.chunks.Min(); ok {
		w.head.floor = first
	}
	w.head.records = uint64(x.live + x.dead)
	return w.putBlobOf(w.head)
}

func (w *writer) putBlobOf(h head) error {
	w.blob = h.append(w.blob[:0])
	return w.putBlob(headKey, w.blob)
}

// putBlob stores a blob that fits in one segment.
func (w *writer) putBlob(k key, blob []byte) error {
	return w.putSegment(segment{key: k, store: w.store.id, commit: w.commit, total: len(blob), payload: blob}, nil)
}

// putSegment stores a segment whose payload goes on in more.
func (w *writer) putSegment(seg segment, more []byte) error {
	w.changed = true
	if _, err := w.seek(w.root, seg.key[:], w.verifyOnce); err != nil {
		return err
	}
	if size := segmentHeader + len(seg.payload) + len(more); cap(w.values)-len(w.values) < size {
		w.values = make([]byte, 0, max(size, min(2*cap(w.values), maxGroup)))
	}
	start := len(w.values)
	w.values = seg.appendWith(w.values, more)
	return putSegment(w.bucket, seg.key, w.values[start:])
}

func putSegment(b *bolt.Bucket, k key, value []byte) error {
	if len(value) <= maxInline {
		return b.Put(k[:], value)
	}
	run, err := b.CreateBucket(k[:])
	if err != nil {
		return err
	}
	return run.Put(runKey, value)
}

// deleteBlob removes a blob that an earlier commit wrote.
func (w *writer) deleteBlob(k key, size, stride int) error {
	for offset := 0; offset < size; offset += stride {
		if err := w.deleteSegment(k.at(offset)); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) deleteSegment(k key) error {
	w.changed = true
	e, err := w.seek(w.root, k[:], w.verifyOnce)
	if err != nil {
		return err
	}
	// A damaged header would have bbolt free the pages of other runs.
	seg, _, err := w.segment(e)
	if err != nil {
		return err
	}
	if seg.key != k {
		return errSegmentMissing
	}
	if e.flags == bucketFlag {
		return w.bucket.DeleteBucket(k[:])
	}
	return w.bucket.Delete(k[:])
}

// verifyOnce checks a node before bbolt follows and copies it.
func (w *writer) verifyOnce(n node, first []byte) error {
	if w.verified[n.page] {
		return nil
	}
	w.verified[n.page] = true
	return n.verify(first)
}
