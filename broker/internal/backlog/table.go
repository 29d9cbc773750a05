package backlog

import (
	"math"
	"math/bits"
	"sync"
)

// pageSize keeps a growing table from ever being copied whole, and lets a shrinking
// one give memory back.
const pageSize = 1024

// A table stores entries by slot. A pointer to an entry is good until the next add.
//
// It fills one page at a time, and then the lowest that has room. So neighbours in a
// page mostly lie side by side on disk, and the high pages run empty after a peak.
type table struct {
	pages   []page
	filling int      // the page that takes the next entry, unless it is full
	hasRoom []uint64 // a bit for each page
	live    int
	bytes   int64
	dead    int // letters among them
	inState [stateCount]int

	prefetched uint64 // or the compiler would drop the reads of prefetch
}

type page struct {
	entries     []essentials
	particulars []particulars // as long as entries, or nil while all are the usual ones
	extras      []*extra      // as long as it needs to be
	free        []uint16

	newest uint64 // no entry has a higher Seq
	oldest int64  // none was enqueued before
	loose  bool   // the entry that set oldest may be gone
}

func (p *page) live() int { return len(p.entries) - len(p.free) }

func (p *page) particularsAt(i int) particulars {
	if p.particulars == nil {
		return p.entries[i].usualParticulars()
	}
	return p.particulars[i]
}

// storeParticulars makes those of all the page's entries ready to be changed.
func (p *page) storeParticulars() {
	if p.particulars != nil {
		return
	}
	p.particulars = make([]particulars, len(p.entries), cap(p.entries))
	for i := range p.entries {
		p.particulars[i] = p.entries[i].usualParticulars()
	}
}

// put fills a free slot, or the one after the last.
func (p *page) put(i int, e Entry) {
	if i == len(p.entries) {
		p.entries = append(p.entries, essentials{})
	}
	p.entries[i] = e.essentials
	if p.particulars == nil && e.particulars == e.usualParticulars() {
		return
	}
	p.storeParticulars()
	if i == len(p.particulars) {
		p.particulars = append(p.particulars, particulars{})
	}
	p.particulars[i] = e.particulars
}

func (t *table) at(slot uint32) *essentials { return &t.pages[slot/pageSize].entries[slot%pageSize] }

func (t *table) entry(slot uint32) Entry { return Entry{*t.at(slot), t.particulars(slot)} }

func (t *table) particulars(slot uint32) particulars {
	return t.pages[slot/pageSize].particularsAt(int(slot % pageSize))
}

func (t *table) editParticulars(slot uint32) *particulars {
	p := &t.pages[slot/pageSize]
	p.storeParticulars()
	return &p.particulars[slot%pageSize]
}

func (t *table) prefetch(slot uint32) {
	number, i := int(slot/pageSize), int(slot%pageSize)
	if number >= len(t.pages) {
		return
	}
	p := &t.pages[number]
	if i < len(p.entries) {
		t.prefetched += p.entries[i].Seq
	}
	if i < len(p.particulars) {
		t.prefetched += p.particulars[i].Body
	}
	if i < len(p.extras) && p.extras[i] != nil {
		t.prefetched++
	}
}

func (t *table) amount() Amount { return Amount{int64(t.live), t.bytes} }

// find returns nil if the entry is gone.
func (t *table) find(r Ref) *essentials {
	number, i := int(r.Slot/pageSize), int(r.Slot%pageSize)
	if number >= len(t.pages) || i >= len(t.pages[number].entries) {
		return nil
	}
	if e := &t.pages[number].entries[i]; e.Seq == r.Seq {
		return e
	}
	return nil
}

func (t *table) add(e Entry) (slot uint32) {
	if t.filling >= len(t.pages) || t.pages[t.filling].live() == pageSize {
		t.filling = t.pageWithRoom()
	}
	p := &t.pages[t.filling]
	if p.live() == 0 {
		p.newest, p.oldest, p.loose = 0, math.MaxInt64, false
	}
	if p.entries == nil && t.filling > 0 { // most queues are short, so only the first page grows by need
		p.entries = make([]essentials, 0, pageSize)
	}
	i := len(p.entries)
	if n := len(p.free); n > 0 {
		i, p.free = int(p.free[n-1]), p.free[:n-1]
	}
	p.put(i, e)
	p.newest, p.oldest = max(p.newest, e.Seq), min(p.oldest, e.Enqueued)
	if p.live() == pageSize {
		t.hasRoom[t.filling/64] &^= 1 << (t.filling % 64)
	}
	t.live++
	t.bytes += int64(e.Size)
	if e.Dead() {
		t.dead++
	}
	t.inState[e.State]++
	return uint32(t.filling*pageSize + i)
}

// pageWithRoom returns the lowest such page, and adds one if there is none.
func (t *table) pageWithRoom() int {
	for i, word := range t.hasRoom {
		if word != 0 {
			return 64*i + bits.TrailingZeros64(word)
		}
	}
	number := len(t.pages)
	t.pages = append(t.pages, page{})
	if number%64 == 0 {
		t.hasRoom = append(t.hasRoom, 0)
	}
	t.hasRoom[number/64] |= 1 << (number % 64)
	return number
}

func (t *table) remove(slot uint32) {
	number := int(slot / pageSize)
	p, e := &t.pages[number], t.at(slot)
	t.dropExtra(slot)
	t.live--
	t.bytes -= int64(e.Size)
	if e.Dead() {
		t.dead--
	}
	t.inState[e.State]--
	p.loose = p.loose || e.Enqueued == p.oldest
	p.put(int(slot%pageSize), Entry{})
	p.free = append(p.free, uint16(slot%pageSize))
	t.hasRoom[number/64] |= 1 << (number % 64)
	switch {
	case t.live == 0 && len(t.pages) > 1:
		*t = table{}
	case p.live() == 0 && number != t.filling:
		*p = page{}
	}
}

func (t *table) setState(e *essentials, s State) {
	t.inState[e.State]--
	t.inState[s]++
	e.State = s
}

// oldest returns the earliest time at which an entry was enqueued. It reads only the
// pages whose bounds are loose and could decide.
func (t *table) oldest() int64 {
	oldest := int64(math.MaxInt64)
	for i := range t.pages {
		if p := &t.pages[i]; p.live() > 0 && !p.loose {
			oldest = min(oldest, p.oldest)
		}
	}
	for i := range t.pages {
		if p := &t.pages[i]; p.live() > 0 && p.oldest < oldest {
			p.tighten()
			oldest = min(oldest, p.oldest)
		}
	}
	return oldest
}

func (p *page) tighten() {
	p.oldest, p.loose = math.MaxInt64, false
	for i := range p.entries {
		if e := &p.entries[i]; e.Seq != 0 {
			p.oldest = min(p.oldest, e.Enqueued)
		}
	}
}

var (
	noExtra     extra
	spareExtras = sync.Pool{New: func() any { return new(extra) }} // every delivery needs one
)

// extra returns an entry's extra for reading only.
func (t *table) extra(slot uint32) *extra {
	extras, i := t.pages[slot/pageSize].extras, int(slot%pageSize)
	if i >= len(extras) || extras[i] == nil {
		return &noExtra
	}
	return extras[i]
}

func (t *table) hasExtra(slot uint32) bool { return t.extra(slot) != &noExtra }

// editExtra returns an entry's extra, and gives it one if need be.
func (t *table) editExtra(slot uint32) *extra {
	p, i := &t.pages[slot/pageSize], int(slot%pageSize)
	if i >= len(p.extras) {
		p.extras = append(p.extras, make([]*extra, cap(p.entries)-len(p.extras))...)
	}
	if p.extras[i] == nil {
		p.extras[i] = spareExtras.Get().(*extra)
	}
	return p.extras[i]
}

func (t *table) dropExtra(slot uint32) {
	x := t.extra(slot)
	if x == &noExtra {
		return
	}
	t.pages[slot/pageSize].extras[slot%pageSize] = nil
	clear(x.parked)
	if cap(x.parked) > 1 {
		x.parked = nil
	}
	*x = extra{parked: x.parked[:0]}
	spareExtras.Put(x)
}
