package amqp

import (
	"cmp"
	"slices"
)

// An unsettled holds a session's unsettled deliveries in one direction, in order.
//
// Delivery-ids wrap around, so each delivery gets a position that does not: its
// low 32 bits are the id. A removed delivery leaves a hole, as do those of an
// ended link, and holes are swept out once they outnumber the rest.
type unsettled struct {
	entries []entry
	start   int   // entries before it are all holes
	live    int   // entries that are not holes
	newest  int64 // the last position given; 0 before the first

	orphans []orphans // see orphan.go
}

type entry struct {
	position int64
	delivery *Delivery
}

func (e entry) isHole() bool { return e.delivery == nil || e.delivery.link.ended }

const idSpace = 1 << 32

func (u *unsettled) nextID() uint32 {
	if u.newest == 0 {
		return 0
	}
	return uint32(u.newest) + 1
}

// follows reports whether id may be the next delivery's. Gaps are allowed.
func (u *unsettled) follows(id uint32) bool { return u.newest == 0 || int32(id-uint32(u.newest)) > 0 }

// add gives d its id, and remembers it unless it is over already.
func (u *unsettled) add(d *Delivery, id uint32) {
	if u.newest == 0 {
		u.newest = idSpace
	}
	u.newest += int64(id - uint32(u.newest))
	d.position = u.newest
	if !d.settled && !d.link.ended {
		u.entries = append(u.entries, entry{d.position, d})
		u.live++
		d.link.unsettled++
	}
}

// search returns the index of the first entry at or after a position.
func (u *unsettled) search(position int64) int {
	rest := u.entries[u.start:]
	if len(rest) == 0 || rest[0].position >= position {
		return u.start // deliveries are mostly settled oldest first
	}
	i, _ := slices.BinarySearchFunc(rest, position, func(e entry, p int64) int { return cmp.Compare(e.position, p) })
	return u.start + i
}

func (u *unsettled) remove(d *Delivery) {
	u.entries[u.search(d.position)].delivery = nil
	d.link.unsettled--
	u.abandon(1)
}

// abandon notes that n more entries have become holes.
func (u *unsettled) abandon(n int) {
	const keptCapacity = 64 // so that an idle session holds little
	u.live -= n
	for u.start < len(u.entries) && u.entries[u.start].delivery == nil {
		u.start++
	}
	if holes := len(u.entries) - u.live; u.live == 0 || holes > u.live+keptCapacity {
		u.rememberOrphans()
		u.entries, u.start = slices.DeleteFunc(u.entries, entry.isHole), 0
	}
	if u.live == 0 && cap(u.entries) > keptCapacity {
		u.entries = nil
	}
}

// A span is the positions from first to last, both included.
type span struct{ first, last int64 }

// spans returns the positions that the ids from first to last have, oldest
// first. A range that runs past the newest id comes round to the oldest.
func (u *unsettled) spans(first, last uint32) [2]span {
	from := u.newest - int64(uint32(u.newest)-first)
	to := from + int64(last-first)
	return [2]span{{u.newest - idSpace + 1, to - idSpace}, {from, min(to, u.newest)}}
}

// take returns the first delivery in s, or nil, and moves s past it.
func (u *unsettled) take(s *span) *Delivery {
	if s.first > s.last {
		return nil
	}
	for _, e := range u.entries[u.search(s.first):] {
		if e.position > s.last {
			break
		}
		if !e.isHole() {
			s.first = e.position + 1
			return e.delivery
		}
	}
	s.first = s.last + 1
	return nil
}
