package persist

import (
	"encoding/binary"
	"math"
)

// maxTombstones keeps a batch inline, so that a removal needs only single
// pages, which even the most fragmented file can give.
const maxTombstones = maxInline - segmentHeader

// tombstones is one batch of the log of removed ids. Ids are never reused, so
// a tombstone stays true for ever, and is needed until its record leaves its chunk.
//
// The blob is a checksum and then runs of ids: the signed distance from the
// last id of the run before, and the number of ids after the first.
type tombstones struct {
	number uint64 // counts down, so that the newest batch sorts next to the head
	blob   []byte
	last   uint64 // the end of the last run
	ids    uint64
}

func (t *tombstones) key() key { return makeKey(classTombstones, t.number, 0) }

func (t *tombstones) full() bool { return len(t.blob) > maxTombstones-2*binary.MaxVarintLen64 }

// add takes leading ids, which ascend, until the batch is full, and returns the rest.
func (t *tombstones) add(ids []uint64) []uint64 {
	if t.blob == nil {
		t.blob = make([]byte, 4, maxTombstones)
	}
	for len(ids) > 0 && !t.full() {
		n := 1
		for n < len(ids) && ids[n] == ids[n-1]+1 {
			n++
		}
		t.blob = binary.AppendVarint(t.blob, int64(ids[0]-t.last))
		t.blob = binary.AppendUvarint(t.blob, uint64(n-1))
		t.last = ids[n-1]
		t.ids += uint64(n)
		ids = ids[n:]
	}
	setChecksum(t.blob)
	return ids
}

// runs calls fn for each run, and reports whether the blob is well formed.
func (t *tombstones) runs(fn func(first, last uint64)) bool {
	var last uint64
	for b := t.blob[4:]; len(b) > 0; {
		distance, n := binary.Varint(b)
		if n <= 0 {
			return false
		}
		first := last + uint64(distance)
		more, m := binary.Uvarint(b[n:])
		if m <= 0 || more > math.MaxUint64-first {
			return false
		}
		last, b = first+more, b[n+m:]
		fn(first, last)
	}
	return true
}

// parseTombstones copies a batch out of blob, if it is intact.
func parseTombstones(number uint64, blob []byte) (*tombstones, bool) {
	if !checksumMatches(blob) {
		return nil, false
	}
	t := &tombstones{number: number, blob: append([]byte(nil), blob...)}
	return t, t.runs(func(first, last uint64) {
		t.last = last
		t.ids += last - first + 1
	})
}
