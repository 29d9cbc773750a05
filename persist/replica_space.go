package persist

import (
	"fmt"

	"github.com/jpmq/jpmq/internal/wal"
)

// The leader admits an entry by the room in its own file, and no other copy can refuse it.
// Their files hold the same records, but are cut into other chunks and compacted at other
// times. Two things see to it that a copy with as much room as the leader can follow it:
//
//  1. The leader keeps a margin free, for what another layout may waste.
//  2. A copy compacts before an entry would draw on its reserve, which compaction itself needs.

// thorough is the compaction of a copy that has no choice.
var thorough = policy{ratio: 256, slack: urgent.slack}

// margin is in the units of [Cost].
func (s *space) margin() int64 { return s.bytes() / 32 }

// CheckLogRoom goes by a copy whose log has yet to grow. It may have to hold three entries
// at once: the last that was applied, one that it does not know to be committed, and the next.
func (l *leader) CheckLogRoom(recordBytes int64) error {
	r, footprint := l.store, wal.Footprint(int(recordBytes))
	size := r.usualLogSize()
	if 3*footprint <= size {
		return nil
	}
	var peak int64
	for size < 3*footprint {
		next := grownLogSize(size, footprint)
		size, peak = next, size+next // the old log is there until the new one is whole
	}
	free, err := diskFree(r.dir)
	if lacking := peak - r.log.Load().Size() + diskMargin - free; err == nil && lacking > 0 {
		return fmt.Errorf("%w: to replicate a message of %d bytes, its disk needs %d more bytes free", ErrFull, recordBytes, lacking)
	}
	return nil
}

// makeRoomFor does what it can to fit the records of an entry that is about to be applied.
func (r *replicaStore) makeRoomFor(e *entry) {
	cost := Cost(len(e.payload)) + int64(len(e.slots))*Cost(0)
	if len(e.slots) == 0 || r.Secure(cost) == nil {
		return
	}
	if r.reclaim(cost, urgent) != nil {
		_ = r.reclaim(cost, thorough) // what is still lacking comes from the reserve
	}
}

// reclaim compacts this copy until that cost fits, or nothing more is to be gained.
func (r *replicaStore) reclaim(cost int64, pol policy) error {
	r.writerMu.Lock()
	defer r.writerMu.Unlock()
	r.checkpointAll()
	d := demand{bytes: cost}
	for d.pages() > r.preallocate(d).unreserved {
		if compacted := r.compact(pol); !compacted {
			return r.space.full()
		}
	}
	return nil
}
