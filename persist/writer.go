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

// The writer makes commits. It belongs to the committer.
//
// It changes the index as it goes, ahead of the disk. There is nothing to
// undo, because a commit that fails stops the store.
type writer struct {
	store  *Store
	head   head
	commit uint64 // bbolt's id of the last commit, or of the one under way
	cursor uint64 // the id at which compaction goes on

	// The commit under way.
	snapshot
	budget
	bucket   *bolt.Bucket
	verified map[uint64]bool // pages
	changed  bool

	// Buffers.
	puts      []record
	moved     []record
	window    []*chunk
	deletions []deletion
	ids       []uint64
	blob      []byte
	sources   []byte // the chunks being merged
	values    []byte // what bbolt borrows until the commit ends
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
	pages, err := w.transact(group, pol)
	clear(w.puts)
	clear(w.deletions)
	w.puts, w.deletions, w.ids = recycle(w.puts), recycle(w.deletions), recycle(w.ids)
	w.values, w.blob = recycle(w.values), recycle(w.blob)
	if err != nil {
		_ = s.fail(err)
		return false
	}
	s.lastID.Store(w.head.lastID)
	s.space.update(s.db, pages, s.index)
	committed, w.changed = w.changed, false
	return committed
}

// transact returns bbolt's high-water mark afterwards.
func (w *writer) transact(group []proposal, pol policy) (pages int64, err error) {
	s := w.store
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
		return 0, err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only after a commit
	if uint64(tx.ID()) != w.commit+1 {
		return 0, damaged(s.dir, errors.New("the newest meta page has changed"))
	}
	w.commit++
	if err := w.stage(tx, group, pol); err != nil {
		return 0, err
	}
	if !w.changed {
		w.commit--
		return tx.Size() / pageSize, nil
	}
	if err := s.logger.commit(tx); err != nil {
		return 0, fmt.Errorf("a write or sync failed, so what is on disk is unknown (%w); check the disk, then start again", err)
	}
	err = s.db.View(func(tx *bolt.Tx) error {
		pages = tx.Size() / pageSize
		return nil
	})
	return pages, err
}

// stage makes the commit's changes in tx.
func (w *writer) stage(tx *bolt.Tx, group []proposal, pol policy) (err error) {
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

	if err := w.collectChanges(group); err != nil {
		return err
	}
	if err := w.write(pol); err != nil {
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
	if err := w.putChunks(w.puts); err != nil {
		return err
	}
	if err := w.putTombstones(); err != nil {
		return err
	}
	return w.putHead()
}

// collectChanges lists the records to write, and marks those to delete.
func (w *writer) collectChanges(group []proposal) error {
	x, stored := w.store.index, w.head.lastID
	var cancelled []int // in w.puts: deleted before they were ever written
	for i := range group {
		p := &group[i]
		if p.err != nil || len(p.puts)+len(p.deletes) == 0 {
			continue
		}
		w.head.applied++
		w.changed = true
		for _, r := range p.puts {
			if r.id <= w.head.lastID {
				return fmt.Errorf("record %d was proposed after record %d, but ids must ascend", r.id, w.head.lastID)
			}
			if len(r.data) > maxData {
				return fmt.Errorf("record %d has %d bytes, and the most is %d", r.id, len(r.data), maxData)
			}
			w.head.lastID = r.id
		}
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
	return nil
}

func (w *writer) putChunks(records []record) error {
	for len(records) > 0 {
		var n int
		w.blob, n = appendChunk(w.blob[:0], records, w.store.id)
		records = records[n:]
		d, _ := parseDirectory(w.blob)
		c := newChunk(d, min(len(w.blob), runPayload(w.run)))
		if err := w.putBlob(c.key(), w.blob, c.stride); err != nil {
			return err
		}
		w.store.index.add(c)
	}
	return nil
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
		if err := w.putBlob(t.key(), t.blob, len(t.blob)); err != nil {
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
	w.blob = w.head.append(w.blob[:0])
	return w.putBlob(headKey, w.blob, len(w.blob))
}

// putBlob stores blob in segments that carry stride bytes each.
func (w *writer) putBlob(k key, blob []byte, stride int) error {
	w.changed = true
	for offset := 0; offset < len(blob); offset += stride {
		seg := segment{
			key: k.at(offset), store: w.store.id, commit: w.commit,
			total: len(blob), payload: blob[offset:min(offset+stride, len(blob))],
		}
		if _, err := w.seek(w.root, seg.key[:], w.verifyOnce); err != nil {
			return err
		}
		if size := segmentHeader + len(seg.payload); cap(w.values)-len(w.values) < size {
			w.values = make([]byte, 0, max(size, min(2*cap(w.values), maxIdleBuffer)))
		}
		start := len(w.values)
		w.values = seg.append(w.values)
		if err := putSegment(w.bucket, seg.key, w.values[start:]); err != nil {
			return err
		}
	}
	return nil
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
	w.changed = true
	for offset := 0; offset < size; offset += stride {
		k := k.at(offset)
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
			err = w.bucket.DeleteBucket(k[:])
		} else {
			err = w.bucket.Delete(k[:])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// verifyOnce checks a node before bbolt follows and copies it.
func (w *writer) verifyOnce(n node, first []byte) error {
	if w.verified[n.page] {
		return nil
	}
	w.verified[n.page] = true
	return n.verify(first)
}
