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

// An Entry is a message's place in one queue: 64 bytes and no pointers. Times are in
// milliseconds since 1970, with 0 for none.
type Entry struct {
	Seq      uint64 // arrival; 0 in a free slot
	Record   uint64 // the id of its current record, or 0
	Body     uint64 // the id of its body's record, or 0
	Priority float64
	Enqueued int64
	Expires  int64
	Size     uint32
	Failures uint32
	Type     uint16
	Flags    record.Flags
	State    State

	Superseded bool // by a newer value, while it was held
	Committing bool // see Backlog.SetCommitting
}

// Expired reports whether the entry's time has run out.
func (e *Entry) Expired(now int64) bool { return e.Expires != 0 && e.Expires <= now }

// Dead reports whether the entry is a dead letter.
func (e *Entry) Dead() bool { return e.Flags&record.Dead != 0 }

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
