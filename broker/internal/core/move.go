package core

import (
	"errors"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/backlog"
)

// A Transfer is a message on its way from a source to another queue or topic.
type Transfer struct {
	From backlog.Ref
	Send *Send // from PrepareMoved; its Err says why the message stayed
	Gone bool  // it was consumed, or is held
}

// A Mover moves messages out of one source. Each round is a commit that sends copies and
// removes the originals. It holds an original only once its copy has room, so the messages
// that stay are never kept from consumers.
type Mover struct {
	from     *queue
	dryRun   bool
	values   replacements
	replaced int
}

// NewMover returns a mover. If mayReplace is set, it lists in ascending order the only
// messages that the move may replace under last_value_by, besides its own.
func (s *Source) NewMover(dryRun bool, mayReplace *[]uint64) *Mover {
	return &Mover{from: s.queue, dryRun: dryRun, values: newReplacements(mayReplace)}
}

// Replaced returns how many messages the move has replaced under last_value_by. For a dry
// run it also lists those of them that were in the target already, in ascending order.
func (m *Mover) Replaced() (count int, ids []uint64) {
	if m.dryRun {
		return m.values.count, slices.Sorted(slices.Values(m.values.ids))
	}
	return m.replaced, nil
}

// Move carries out the first of some transfers, and returns how many once they are on disk.
// An error says why the move cannot go on.
func (m *Mover) Move(transfers []Transfer) (n int, stop error) {
	c := m.from.core
	transfers, _ = cutSlice(transfers, func(t Transfer) int { return 2 * t.Send.Weight() })
	sends := make([]*Send, len(transfers))
	for i, t := range transfers {
		sends[i] = t.Send
	}
	refusal := c.lockForSends(sends)
	cm := &commit{core: c}
	for i := range transfers {
		if err := m.admit(&transfers[i], cm, refusal); err != nil {
			transfers, stop = transfers[:i], err
			break
		}
	}
	if m.dryRun {
		c.unlock()
		return len(transfers), nil
	}
	err := await(func(done func(error)) {
		defer c.unlock()
		for _, s := range cm.sends {
			s.write()
		}
		cm.propose(done)
	})
	if err != nil {
		return 0, err
	}
	m.replaced += m.values.committed(cm.sends)
	return len(transfers), stop
}

// admit adds a transfer to the commit, or notes in it why not. It returns the store's
// refusal, if there is one and the message needs the store.
func (m *Mover) admit(t *Transfer, cm *commit, refusal error) error {
	q, s := m.from, t.Send
	t.Gone = !q.available(t.From)
	if !t.Gone && s.Err == nil {
		s.Err = m.check(s)
	}
	if t.Gone || s.Err != nil {
		return nil
	}
	if m.dryRun {
		m.values.add(s)
		return nil
	}
	if s.Err = s.reserve(); s.Err != nil {
		return nil
	}
	if refusal != nil && s.writesAnything() {
		s.unreserve()
		return refusal
	}
	m.values.add(s)
	q.backlog.Hold(t.From.Slot)
	q.backlog.SetCommitting(t.From.Slot, true)
	cm.sends = append(cm.sends, s)
	cm.changes = append(cm.changes, change{from: q, slot: t.From.Slot})
	return nil
}

// check says why moving a message would lose it, or one that the operator did not count.
func (m *Mover) check(s *Send) error {
	switch expires := s.prepared.Entry.Expires; {
	case len(s.targets) == 0:
		return errors.New("no subscription of " + s.producer.node.String() + " would take it")
	case expires != 0 && expires <= m.from.core.now:
		return errors.New("its absolute-expiry-time has passed, so it would expire at once")
	case m.values.exceeds(s):
		return errors.New("under last_value_by it would replace a message that the dry run did not count")
	}
	return nil
}
