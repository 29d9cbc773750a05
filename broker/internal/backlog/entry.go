package backlog

import (
	"cmp"

	"github.com/jpmq/jpmq/broker/internal/record"
)

// A State says why an entry is or is not to be had. docs/architecture.md has the diagram.
type State uint8

// The states.
const (
	Waiting State = iota
	Held          // by a consumer, a transaction, a move or a postponed filter
	Delayed       // until its due time
	Damaged       // its body cannot be read

	stateCount
)

// An Entry is a message's place in one queue. It has no pointers. Times are in
// milliseconds since 1970, with 0 for none.
type Entry struct {
	essentials
	particulars
}

// essentials are the 32 bytes that are stored for every entry.
type essentials struct {
	Seq      uint64 // arrival; 0 in a free slot
	Priority float64
	Enqueued int64
	Size     uint32
	Type     uint16
	Flags    record.Flags
	State    State
}

// particulars are 32 bytes more, which a page stores only if some are not the usual ones.
type particulars struct {
	Record   uint64 // the id of its current record, or 0
	Body     uint64 // the id of its body's record, or 0
	Expires  int64
	Failures uint32

	Superseded bool // by a newer value, while it was held
	Committing bool // see Backlog.SetCommitting
}

// usualParticulars are those of an entry that was written right after its body, and never
// since. A free slot's are zero.
func (e *essentials) usualParticulars() particulars {
	return particulars{Record: e.Seq, Body: max(e.Seq, 1) - 1}
}

// Expired reports whether the entry's time has run out.
func (p particulars) Expired(now int64) bool { return p.Expires != 0 && p.Expires <= now }

// Dead reports whether the entry is a dead letter.
func (e *essentials) Dead() bool { return e.Flags&record.Dead != 0 }

// Details are what only some entries have. Their bytes never change.
type Details struct {
	Memory      []byte // the body, when it cannot be read from the store
	Annotations []byte // added by consumers, or at its death
	Due         int64
}

// An extra holds all that does not fit into an Entry.
type extra struct {
	Details
	parked []parkedItem
	holder any

	group        string
	older, newer link // in its group
	lastValue    string
}

func (x *extra) empty() bool {
	hasDetails := x.Memory != nil || x.Annotations != nil || x.Due != 0
	return !hasDetails && len(x.parked) == 0 && x.holder == nil && x.group == "" && x.lastValue == ""
}

// A Ref names an entry in a way that a reused slot cannot fool.
type Ref struct {
	Seq  uint64
	Slot uint32
}

// Compare orders refs by arrival.
func (r Ref) Compare(other Ref) int { return cmp.Compare(r.Seq, other.Seq) }

// A link is 1 + a slot, or 0 for none.
type link uint32

func linkTo(slot uint32) link { return link(slot + 1) }
func (l link) slot() uint32   { return uint32(l - 1) }
