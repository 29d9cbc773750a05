package persist

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
	"sync"

	"github.com/jpmq/jpmq/internal/wal"
)

// An entry is some batches that went into the log together, merged into one.
//
// Its payload lists the records and the deletions first, and ends with the records'
// data. So damage to that data costs only the records that it touches.
type entry struct {
	payload []byte
	slots   []slot // in order of id

	// These belong to the overlay.
	index  uint64
	lastID uint64 // the highest in this entry or any before it
	weight int64  // of this entry and all before it
	live   int    // slots
}

// A slot is a record in an entry.
type slot struct {
	id          uint64
	start, size uint32
	kind        byte
	dead        bool
}

func (e *entry) record(s *slot) record {
	end := s.start + s.size
	return record{id: s.id, kind: s.kind, data: e.payload[s.start:end:end]}
}

// find returns nil if the entry has no such record.
func (e *entry) find(id uint64) *slot {
	if len(e.slots) == 0 {
		return nil
	}
	if i := id - e.slots[0].id; i < uint64(len(e.slots)) && e.slots[i].id == id { // no gaps so far
		return &e.slots[i]
	}
	lo, hi := 0, len(e.slots)
	for lo < hi {
		if mid := (lo + hi) / 2; e.slots[mid].id < id {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	if lo == len(e.slots) || e.slots[lo].id != id {
		return nil
	}
	return &e.slots[lo]
}

// An entrySize bounds the entry that some proposals make.
type entrySize struct{ bytes, changes int }

func (s entrySize) plus(p *proposal) entrySize {
	if p.err != nil {
		return s
	}
	const perChange = binary.MaxVarintLen64 + binary.MaxVarintLen32 + 1
	changes := len(p.puts) + len(p.deletes)
	return entrySize{bytes: s.bytes + p.dataBytes + changes*perChange, changes: s.changes + changes}
}

func (s entrySize) payload() int { return 2*binary.MaxVarintLen32 + s.bytes }

// weight is what an entry counts for against the log's capacity: its room there, or
// if that is more, the memory in which the overlay keeps track of its changes.
func (s entrySize) weight() int64 {
	const perChange = 32
	return max(wal.Footprint(s.payload()), int64(s.changes)*perChange)
}

// appendPayload encodes the proposals that have no error. Their ids ascend from lastID on.
func appendPayload(dst []byte, group []proposal, lastID uint64) []byte {
	puts := 0
	for p := range applicable(group) {
		puts += len(p.puts)
	}
	dst = binary.AppendUvarint(dst, uint64(puts))
	var previous uint64
	for p := range applicable(group) {
		for i := range p.puts {
			r := &p.puts[i]
			dst = binary.AppendUvarint(dst, r.id-previous)
			dst = append(binary.AppendUvarint(dst, uint64(len(r.data))), r.kind)
			previous = r.id
		}
	}

	countAt, deletes := len(dst), 0
	dst = le.AppendUint32(dst, 0)
	previous = 0
	for p := range applicable(group) {
		if n := len(p.puts); n > 0 {
			lastID = p.puts[n-1].id
		}
		for _, id := range p.deletes {
			if id <= lastID { // or it would delete what a later batch puts
				dst = binary.AppendVarint(dst, int64(id-previous))
				previous = id
				deletes++
			}
		}
	}
	le.PutUint32(dst[countAt:], uint32(deletes))

	for p := range applicable(group) {
		for i := range p.puts {
			dst = append(dst, p.puts[i].data...)
		}
	}
	return dst
}

var errPayload = errors.New("an entry of the log is malformed")

// decode fills in the slots from the payload. It appends the ids to delete to
// deletes, and returns where the records' data starts.
func (e *entry) decode(deletes []uint64) (_ []uint64, dataStart int, err error) {
	rest := e.payload
	puts, n := binary.Uvarint(rest)
	if n <= 0 || puts > uint64(len(rest)) {
		return nil, 0, errPayload
	}
	rest = rest[n:]
	e.slots = slices.Grow(e.slots[:0], int(puts))
	var id, dataBytes uint64
	for range puts {
		step, n := binary.Uvarint(rest)
		if n <= 0 || id+step <= id {
			return nil, 0, errPayload
		}
		size, m := binary.Uvarint(rest[n:])
		if m <= 0 || n+m == len(rest) || size > uint64(len(e.payload)) {
			return nil, 0, errPayload
		}
		id += step
		e.slots = append(e.slots, slot{id: id, start: uint32(dataBytes), size: uint32(size), kind: rest[n+m]})
		dataBytes += size
		rest = rest[n+m+1:]
	}

	if len(rest) < 4 {
		return nil, 0, errPayload
	}
	count := le.Uint32(rest)
	rest, id = rest[4:], 0
	for range count {
		step, n := binary.Varint(rest)
		if n <= 0 {
			return nil, 0, errPayload
		}
		id += uint64(step)
		deletes, rest = append(deletes, id), rest[n:]
	}

	if dataBytes != uint64(len(rest)) {
		return nil, 0, errPayload
	}
	dataStart = len(e.payload) - len(rest)
	for i := range e.slots {
		e.slots[i].start += uint32(dataStart)
	}
	return deletes, dataStart, nil
}

// searchEntries returns the entry that would hold id, or nil if it is beyond them all.
func searchEntries(entries []*entry, id uint64) *entry {
	if len(entries) == 0 || id > entries[len(entries)-1].lastID {
		return nil
	}
	if first := entries[0]; id <= first.lastID {
		return first
	}
	i, _ := slices.BinarySearchFunc(entries, id, func(e *entry, id uint64) int { return cmp.Compare(e.lastID, id) })
	return entries[i]
}

// spareEntries has a pool for each power of two. Every byte that is stored passes
// through an entry, which would otherwise keep the garbage collector running.
var spareEntries [bits.UintSize]sync.Pool

// newEntry returns an empty entry with room for a payload of that size.
func newEntry(size int) *entry {
	class := bits.Len(uint(size - 1))
	if e, ok := spareEntries[class].Get().(*entry); ok {
		return e
	}
	return &entry{payload: make([]byte, 0, 1<<class)}
}

// free gives up an entry that nothing refers to any more.
func (e *entry) free() {
	*e = entry{payload: e.payload[:0], slots: e.slots[:0]}
	spareEntries[bits.Len(uint(cap(e.payload)))-1].Put(e)
}
