package persist

import "slices"

// A policy says when dead records are worth the rewriting of live ones: once
// ratio times their bytes, less some slack, exceed the live bytes.
type policy struct {
	ratio int64
	slack int64
}

var (
	// Routine compaction moves less than a byte for each that it frees. The
	// slack spares a short queue, whose chunks are about to empty anyway.
	routine = policy{ratio: 1, slack: 1 << 20}
	// Urgent compaction is the alternative to refusing a batch.
	urgent = policy{ratio: 16, slack: 2 * pageSize}
)

const (
	// Small commits leave small chunks, which waste a header, a key and much of
	// a page each. They are merged once they fill a chunk or are many.
	smallChunk     = maxChunk / 4
	maxSmallChunks = 128
)

func (pol policy) sparse(c *chunk) bool { return int64(c.deadBytes)*pol.ratio > int64(c.liveBytes) }

// hasExcessDeadBytes implies that some chunk is sparse.
func (x *index) hasExcessDeadBytes(pol policy) bool {
	return (x.deadBytes-pol.slack)*pol.ratio > x.liveBytes
}

// hasStaleTombstones reports whether most tombstones have outlived their records. The
// newest batch is still being filled, and is left alone.
func (x *index) hasStaleTombstones() bool {
	return len(x.tombstones) > 1 && x.logged > 2*uint64(x.dead)
}

// needsCompaction reports whether compaction has work that it should not put off.
func (x *index) needsCompaction(pol policy) bool {
	return len(x.emptied) > 0 || x.hasExcessDeadBytes(pol) || x.hasStaleTombstones()
}

// compact does as much as the commit's budget pays for, cheapest gains first.
func (w *writer) compact(pol policy) error {
	x := w.store.index
	for len(x.emptied) > 0 {
		if w.compactionPages < editPages {
			return nil
		}
		w.compactionPages -= editPages
		c := x.emptied[0]
		x.emptied[0], x.emptied = nil, x.emptied[1:]
		if err := w.drop(c); err != nil {
			return err
		}
	}
	if err := w.retireTombstones(); err != nil {
		return err
	}
	// The snapshot lacks what this commit writes, so the cursor only moves forward,
	// and small chunks are merged only by a commit that merges no sparse ones.
	if !x.hasExcessDeadBytes(pol) {
		_, err := w.merge(w.smallChunks())
		return err
	}
	window := w.sparseChunks(pol)
	if len(window) == 0 {
		w.cursor = 0
		window = w.sparseChunks(pol)
	}
	for len(window) > 0 && x.hasExcessDeadBytes(pol) {
		merged, err := w.merge(window)
		if !merged {
			return err
		}
		w.cursor = window[len(window)-1].last() + 1
		if w.cursor == 0 { // past the highest id there is
			break
		}
		window = w.sparseChunks(pol)
	}
	return nil
}

func (w *writer) drop(c *chunk) error {
	w.store.index.remove(c)
	return w.deleteBlob(c.key(), c.size(), c.stride)
}

// retireTombstones deletes the oldest batches, and logs again those of their
// ids that are still needed.
func (w *writer) retireTombstones() error {
	x := w.store.index
	for x.hasStaleTombstones() {
		t, before := x.tombstones[0], len(w.deletions)
		t.runs(func(first, last uint64) {
			x.each(first, last, func(c *chunk, slot int) { w.deletions = append(w.deletions, deletion{c.id(slot), c}) })
		})
		cost := editPages + tombstoneCost(len(w.deletions)-before, w.head.lastID)/pageSize
		if cost > w.compactionPages {
			w.deletions = w.deletions[:before]
			return nil
		}
		w.compactionPages -= cost
		x.tombstones[0], x.tombstones = nil, x.tombstones[1:]
		x.logged -= t.ids
		w.head.tombstones.remove(t.blob)
		if err := w.deleteBlob(t.key(), len(t.blob), len(t.blob)); err != nil {
			return err
		}
	}
	return nil
}

// A liveTotal sums the live records of some neighbouring chunks.
type liveTotal struct{ count, bytes int }

func (t *liveTotal) add(c *chunk) {
	t.count += c.live
	t.bytes += c.liveBytes
}

// fits reports whether the records, which lie in the chunks from first to last, fit in one chunk.
func (t *liveTotal) fits(first, last *chunk) bool {
	return chunkSize(t.count, t.bytes, last.last()-first.first()) <= maxChunk
}

// sparseChunks returns the next sparse chunk after the cursor, and those after it that
// are worth taking along.
func (w *writer) sparseChunks(pol policy) []*chunk {
	w.window = w.window[:0]
	var total liveTotal
	for _, c := range w.store.index.from(w.cursor) {
		if len(w.window) == 0 {
			if pol.sparse(c) {
				w.window = append(w.window, c)
				total.add(c)
			}
			continue
		}
		total.add(c)
		worthMerging := pol.sparse(c) || c.size() < smallChunk
		if len(w.window) == maxSmallChunks || !worthMerging || !total.fits(w.window[0], c) {
			break
		}
		w.window = append(w.window, c)
	}
	return w.window
}

// smallChunks returns the small chunks at the end, if it is time to merge them.
func (w *writer) smallChunks() []*chunk {
	w.window = w.window[:0]
	for _, c := range w.store.index.backward() {
		if c.size() >= smallChunk || len(w.window) == maxSmallChunks {
			break
		}
		w.window = append(w.window, c)
	}
	slices.Reverse(w.window)
	var total liveTotal
	for i, c := range w.window {
		total.add(c)
		if !total.fits(w.window[0], c) {
			return w.window[:i]
		}
	}
	if len(w.window) < maxSmallChunks {
		return nil
	}
	return w.window
}

// merge rewrites neighbouring chunks as one, without their dead records, if
// the budget pays for it.
func (w *writer) merge(window []*chunk) (merged bool, err error) {
	if len(window) == 0 {
		return false, nil
	}
	var total liveTotal
	for _, c := range window {
		total.add(c)
	}
	cost := 2*editPages + pagesFor(int64(min(total.bytes+10*total.count, maxChunk)))
	if cost > w.compactionPages {
		return false, nil
	}
	w.compactionPages -= cost
	w.moved, w.sources = w.moved[:0], w.sources[:0]
	for _, c := range window {
		w.blob, err = w.appendBlob(w.blob[:0], c.key())
		if err != nil {
			return false, err
		}
		if len(w.blob) != c.size() {
			return false, errSegmentMissing
		}
		for slot := range c.count() {
			if !c.isDead(slot) {
				start, end := c.extent(slot)
				w.sources = append(w.sources, w.blob[start:end]...)
				w.moved = append(w.moved, record{id: c.id(slot), data: w.sources[len(w.sources)-(end-start):], encoded: true})
			}
		}
		if err := w.drop(c); err != nil {
			return false, err
		}
	}
	w.merged.start(w.moved)
	err = w.finishStream(&w.merged)
	return err == nil, err
}
