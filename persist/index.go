package persist

import (
	"iter"
	"math"
	"slices"

	"github.com/tidwall/btree"
)

// A chunk is what memory holds of a chunk on disk: about four bytes a record.
type chunk struct {
	directory
	stride    int      // the payload of each of its segments but the last
	dead      []uint64 // a bit for each slot; nil until one is set
	live      int      // records
	liveBytes int
	deadBytes int
	dropped   bool // from the file
}

func newChunk(d directory, stride int) *chunk {
	return &chunk{directory: slices.Clone(d), stride: stride, live: d.count(), liveBytes: d.size() - len(d)}
}

func (c *chunk) key() key { return makeKey(classChunk, c.first(), 0) }

func (c *chunk) isDead(slot int) bool {
	return c.dead != nil && c.dead[slot/64]&(1<<(slot%64)) != 0
}

func (c *chunk) overflow() int {
	return c.size()/c.stride*overflow(c.stride) + overflow(c.size()%c.stride)
}

// The index mirrors the file: which records it holds, and which are dead.
type index struct {
	chunks     btree.Map[uint64, *chunk] // by first id
	recent     *chunk                    // the last one found: removals come in runs
	emptied    []*chunk                  // wholly dead, and waiting to be dropped
	tombstones []*tombstones             // oldest first

	live, dead           int64 // records
	liveBytes, deadBytes int64
	overflow             int64  // pages that continue a run
	logged               uint64 // ids in tombstones, needed or not
	digest               digest // of chunks
}

func (x *index) add(c *chunk) {
	x.chunks.Set(c.first(), c)
	x.digest.add(c.directory)
	x.addToTotals(c, 1)
}

func (x *index) remove(c *chunk) {
	x.chunks.Delete(c.first())
	x.digest.remove(c.directory)
	x.addToTotals(c, -1)
	x.recent, c.dropped = nil, true
}

func (x *index) addToTotals(c *chunk, sign int64) {
	x.live += sign * int64(c.live)
	x.dead += sign * int64(c.count()-c.live)
	x.liveBytes += sign * int64(c.liveBytes)
	x.deadBytes += sign * int64(c.deadBytes)
	x.overflow += sign * int64(c.overflow())
}

// floor returns the last chunk that starts at or before id, or nil.
func (x *index) floor(id uint64) *chunk {
	if c := x.recent; c != nil && c.first() <= id && id <= c.last() {
		return c
	}
	x.recent = nil
	x.chunks.Descend(id, func(_ uint64, c *chunk) bool {
		x.recent = c
		return false
	})
	return x.recent
}

// find locates a record that is in the file, dead or alive.
func (x *index) find(id uint64) (c *chunk, slot int, ok bool) {
	c = x.floor(id)
	if c != nil {
		slot, ok = c.search(id)
	}
	return c, slot, ok
}

// from yields the chunks that start at or after id.
func (x *index) from(id uint64) iter.Seq2[uint64, *chunk] {
	return func(yield func(uint64, *chunk) bool) { x.chunks.Ascend(id, yield) }
}

// backward yields the chunks, last first.
func (x *index) backward() iter.Seq2[uint64, *chunk] {
	return func(yield func(uint64, *chunk) bool) { x.chunks.Descend(math.MaxUint64, yield) }
}

// each calls fn for the records in the file whose ids are from first to last.
func (x *index) each(first, last uint64, fn func(c *chunk, slot int)) {
	visit := func(_ uint64, c *chunk) bool {
		slot, _ := c.search(first)
		for ; slot < c.count() && c.id(slot) <= last; slot++ {
			fn(c, slot)
		}
		return c.last() < last
	}
	c := x.floor(first)
	if c == nil {
		x.chunks.Ascend(first, visit)
		return
	}
	more := visit(0, c)
	if more {
		x.chunks.Ascend(c.last()+1, visit)
	}
}

// markDead marks a record dead, unless it is already.
func (x *index) markDead(c *chunk, slot int) {
	if c.isDead(slot) {
		return
	}
	if c.dead == nil {
		c.dead = make([]uint64, (c.count()+63)/64)
	}
	c.dead[slot/64] |= 1 << (slot % 64)
	start, end := c.extent(slot)
	size := end - start
	c.live--
	c.liveBytes -= size
	c.deadBytes += size
	x.live--
	x.dead++
	x.liveBytes -= int64(size)
	x.deadBytes += int64(size)
	if c.live == 0 {
		x.emptied = append(x.emptied, c)
	}
}
