package journal

import (
	"fmt"
	"maps"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/internal/replica"
)

// Entries holds what the entry records of a [Mirror] describe.
type Entries interface {
	AddEntry(id uint64, e *record.Entry)
	// RemoveEntry returns the entry's body, or false if id is no entry's record.
	RemoveEntry(id uint64) (body uint64, found bool)
}

// A Mirror follows a log that another node's journal writes. It keeps up with the entries
// and their bodies, and only collects the other records. So it can become a journal with
// a replay of just those.
type Mirror struct {
	entries   Entries
	shares    map[uint64]int32    // as in a Journal
	unclaimed map[uint64]struct{} // the bodies that have no entry
	rest      map[uint64]replica.Record

	// What a marker covers stays in rest, until the marker goes.
	uncommitted record.CommitFilter
	markersGone []replica.Record

	users        map[uint64][]byte
	usersChanged bool

	entry record.Entry
}

// NewMirror returns the mirror of an empty log.
func NewMirror(entries Entries) *Mirror {
	return &Mirror{
		entries: entries, shares: map[uint64]int32{}, unclaimed: map[uint64]struct{}{},
		rest: map[uint64]replica.Record{}, users: map[uint64][]byte{}, usersChanged: true,
	}
}

// Apply implements [replica.Follower]. Deletes come first, since an entry that is rewritten
// must not be there twice.
func (m *Mirror) Apply(c replica.Change) error {
	m.deleteAll(c.Deletes)
	if err := m.commitCovered(); err != nil {
		return err
	}
	for _, r := range c.Puts {
		covered, err := m.uncommitted.Discards(r.ID, r.Kind, r.Data)
		if covered {
			m.collect(r)
		} else {
			err = m.put(r)
		}
		if err != nil {
			return fmt.Errorf("record %d: %w", r.ID, err)
		}
	}
	return nil
}

func (m *Mirror) deleteAll(ids []uint64) {
	others := ids[:0]
	for _, id := range ids {
		if body, found := m.entries.RemoveEntry(id); found {
			m.release(body)
		} else {
			others = append(others, id)
		}
	}
	for _, id := range others {
		delete(m.unclaimed, id)
		r, found := m.rest[id]
		if !found {
			continue
		}
		delete(m.rest, id)
		switch r.Kind {
		case record.KindUncommitted:
			m.markersGone = append(m.markersGone, r)
		case record.KindUser:
			delete(m.users, id)
			m.usersChanged = true
		}
	}
}

// commitCovered puts what is left of the records whose markers have gone.
func (m *Mirror) commitCovered() error {
	gone := m.markersGone
	m.markersGone = nil
	slices.SortFunc(gone, replica.Record.Compare)
	for _, marker := range gone {
		through := record.DecodeUncommitted(marker.Data)
		for id := marker.ID + 1; id <= through; id++ {
			r, found := m.rest[id]
			if !found {
				continue
			}
			delete(m.rest, id)
			if err := m.put(r); err != nil {
				return fmt.Errorf("record %d: %w", id, err)
			}
		}
	}
	return nil
}

func (m *Mirror) put(r replica.Record) (err error) {
	switch r.Kind {
	case record.KindBody:
		m.unclaimed[r.ID] = struct{}{}
	case record.KindEntry:
		e := &m.entry
		if *e, err = record.DecodeEntry(r.ID, r.Data); err != nil {
			return err
		}
		if e.Flags&record.Transient != 0 {
			m.collect(r)
			return nil
		}
		m.claim(e.Body)
		m.entries.AddEntry(r.ID, e)
	case record.KindUser:
		m.users[r.ID], m.usersChanged = m.collect(r).Data, true
	default:
		m.collect(r)
	}
	return nil
}

func (m *Mirror) collect(r replica.Record) replica.Record {
	r.Data = slices.Clone(r.Data)
	m.rest[r.ID] = r
	return r
}

func (m *Mirror) claim(body uint64) {
	if _, first := m.unclaimed[body]; first {
		delete(m.unclaimed, body)
	} else {
		m.shares[body]++
	}
}

func (m *Mirror) release(body uint64) {
	switch m.shares[body] {
	case 0:
		m.unclaimed[body] = struct{}{}
	case 1:
		delete(m.shares, body)
	default:
		m.shares[body]--
	}
}

// ChangedUsers returns the users' records by id, unless they are as it last returned them.
func (m *Mirror) ChangedUsers() (users map[uint64][]byte, changed bool) {
	if !m.usersChanged {
		return nil, false
	}
	m.usersChanged = false
	return maps.Clone(m.users), true
}

// Open is like the package's [Open], for the log that m has followed to its end. queues is
// not given the entries again. m is of no use afterwards.
func (m *Mirror) Open(log Log, queues Queues) (*Journal, *Contents, error) {
	j, contents, err := Open(func(replay Replay) (Log, error) {
		for _, id := range slices.Sorted(maps.Keys(m.rest)) {
			if err := replay(id, m.rest[id].Kind, m.rest[id].Data); err != nil {
				return nil, err
			}
		}
		return log, nil
	}, queues)
	if err != nil {
		return nil, nil, err
	}
	j.shares = m.shares
	for id := range m.unclaimed {
		j.Erase(id)
	}
	*m = Mirror{}
	return j, contents, nil
}
