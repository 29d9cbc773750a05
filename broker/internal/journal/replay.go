package journal

import (
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/record"
)

// Queues receives the records of which there are many, one at a time and in order of id.
type Queues interface {
	// RestoreEntry gets an entry whose Body is 0 if that record is missing.
	RestoreEntry(id uint64, e *record.Entry)
	RestoreDedup(id uint64, d record.Dedup)
}

// Stored is a record and its id.
type Stored[R record.Rare] struct {
	ID     uint64
	Record R
}

// Contents are the records of which there are few. A definition is rewritten when it
// changes, so it may come after the entries that need it.
type Contents struct {
	Types         []Stored[record.Type]
	Nodes         []Stored[record.Node]
	Views         []Stored[record.View]
	Defaults      []Stored[record.Defaults]
	Subscriptions []Stored[record.Subscription]
	Files         []Stored[record.File]
	Runs          []Stored[record.Run]
	Superseded    map[uint64]bool // by Seq
}

// Open opens a log and replays it, without reading a body. What belongs to nothing any
// more is erased by the journal's first flush.
func Open(openLog func(Replay) (Log, error), queues Queues) (*Journal, *Contents, error) {
	j := &Journal{shares: map[uint64]int32{}, users: map[uint64][]byte{}}
	r := &replayer{journal: j, queues: queues, Contents: Contents{Superseded: map[uint64]bool{}}}
	log, err := openLog(r.apply)
	if err != nil {
		return nil, nil, err
	}
	j.log, j.lastID = log, log.LastID()
	for i, id := range r.bodies {
		if !r.claimed[i] {
			j.Erase(id)
		}
	}
	contents := r.Contents
	return j, &contents, nil
}

type replayer struct {
	Contents
	journal *Journal
	queues  Queues

	uncommitted record.CommitFilter
	entry       record.Entry
	bodies      []uint64 // ascending
	claimed     []bool   // by an entry, for each of bodies
}

func (r *replayer) apply(id uint64, kind byte, data []byte) error {
	discard, err := r.uncommitted.Discards(id, kind, data)
	switch {
	case discard:
		r.journal.Erase(id)
	case kind == record.KindBody:
		r.bodies, r.claimed = append(r.bodies, id), append(r.claimed, false)
	case kind == record.KindEntry:
		err = r.applyEntry(id, data)
	case kind == record.KindDedup:
		err = r.applyDedup(id, data)
	case kind == record.KindSuperseded:
		var seq uint64
		seq, err = record.DecodeSuperseded(data)
		r.Superseded[seq] = true
		r.journal.Erase(id)
	case kind == record.KindType:
		err = collect(&r.Types, id, data)
	case kind == record.KindNode:
		err = collect(&r.Nodes, id, data)
	case kind == record.KindView:
		err = collect(&r.Views, id, data)
	case kind == record.KindDefaults:
		err = collect(&r.Defaults, id, data)
	case kind == record.KindSubscription:
		err = collect(&r.Subscriptions, id, data)
	case kind == record.KindFile:
		err = collect(&r.Files, id, data)
	case kind == record.KindRun:
		err = collect(&r.Runs, id, data)
	case kind == record.KindUser:
		r.journal.users[id] = slices.Clone(data)
	default:
		return fmt.Errorf("record %d is of the unknown kind %d: a newer jpmq wrote this store, so upgrade", id, kind)
	}
	if err != nil {
		return fmt.Errorf("record %d: %w; run jpmq check on the data folder", id, err)
	}
	return nil
}

func collect[R record.Rare](list *[]Stored[R], id uint64, data []byte) error {
	value, err := record.Decode[R](data)
	*list = append(*list, Stored[R]{id, value})
	return err
}

func (r *replayer) applyEntry(id uint64, data []byte) (err error) {
	e := &r.entry
	if *e, err = record.DecodeEntry(id, data); err != nil {
		return err
	}
	if e.Flags&record.Transient != 0 {
		r.journal.Erase(id)
		return nil
	}
	if !r.claim(e.Body) {
		e.Body = 0
	}
	r.queues.RestoreEntry(id, e)
	return nil
}

// claim counts an entry on a body, and reports whether that body exists.
func (r *replayer) claim(body uint64) bool {
	i := len(r.bodies) - 1 // nearly always
	if i < 0 || r.bodies[i] != body {
		var found bool
		if i, found = slices.BinarySearch(r.bodies, body); !found {
			return false
		}
	}
	if r.claimed[i] {
		r.journal.ShareBody(body)
	}
	r.claimed[i] = true
	return true
}

func (r *replayer) applyDedup(id uint64, data []byte) error {
	d, err := record.DecodeDedup(data)
	if err == nil {
		r.queues.RestoreDedup(id, d)
	}
	return err
}
