package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

// A Txn gathers sends and outcomes that take effect as one or not at all. It locks
// nothing but the deliveries that its client holds anyway. It belongs to one
// goroutine, and is not to be used after Commit or Rollback.
type Txn struct {
	// Name is what an operator sees. It may be set while the transaction is empty.
	Name string

	conn    *Connection
	listing txnListing
	sends   []*Send
	pledged []*Delivery
	doomed  error
	refused bool // a send of it is among the rejections

	// Of the sends together.
	bytes, cost int64
	weight      int
	narrowings  int // Core.narrowings when they were last known to be valid
}

// Begin opens a transaction. An empty one costs nothing.
func (conn *Connection) Begin() *Txn { return &Txn{conn: conn} }

// Send stages a send, or sets its Err and dooms the transaction.
func (t *Txn) Send(s *Send) {
	c := t.conn.core
	c.lockWithFresh([]*Send{s}, false)
	defer c.unlock()
	if s.Err == nil {
		s.Err = t.stage(s)
	}
	if s.Err != nil {
		c.noteRejection(s)
		t.refused = true
		t.Doom(s.Err)
	}
}

func (t *Txn) stage(s *Send) error {
	c := t.conn.core
	size, limits := s.prepared.Entry.Size, c.cfg.Limits
	if t.bytes+int64(size) > limits.TransactionSize {
		return fault.Errorf(fault.Exhausted, "the transaction would stage more than %d bytes (--max-transaction-size)", limits.TransactionSize)
	}
	s.findTargets()
	if c.stagedBytes+s.memory() > limits.StagedBytes {
		// Slowing this sender instead could stall the very commits that make room.
		return fault.NoRoom(fmt.Errorf("open transactions would stage more than %d bytes together (--max-pending-bytes)", limits.StagedBytes))
	}
	if err := s.reserve(); err != nil {
		return err
	}
	s.countStaged(1)
	if len(t.sends) == 0 {
		t.narrowings = c.narrowings
	}
	t.list().AddSend(s.producer.node.name)
	t.sends = append(t.sends, s)
	t.bytes += int64(size)
	t.cost += s.cost()
	t.weight += s.Weight()
	return nil
}

// memory returns what a staged send counts for in Limits.StagedBytes.
func (s *Send) memory() int64 {
	const perCopy = 96
	return memoryOf(s.prepared.Entry.Size) + perCopy*int64(max(0, s.prepared.Size()-1))
}

// countStaged counts a send into (1) or out of (-1) the open transactions.
func (s *Send) countStaged(n int) {
	s.producer.conn.core.stagedBytes += int64(n) * s.memory()
	for i := range s.targets {
		s.targets[i].queue.staged += n
	}
}

// Doom makes the transaction rollback-only. The first cause is the one reported.
func (t *Txn) Doom(cause error) {
	if t.doomed == nil {
		t.doomed = cause
	}
}

// Doomed returns why the transaction is rollback-only, if it is.
func (t *Txn) Doomed() error { return t.doomed }

// Pledge says that the commit will settle d, which frees its max_unsettled place.
func (t *Txn) Pledge(d *Delivery) {
	c := t.conn.core
	c.lock()
	defer c.unlock()
	if d.counted {
		d.setCounted(false)
		d.countFairTurn()
		tally := t.list()
		d.txn = t.listing.id
		tally.AddHold(d.consumer.location(), d.describeHold())
		t.pledged = append(t.pledged, d)
	}
}

// Unpledge takes back a Pledge.
func (t *Txn) Unpledge(d *Delivery) {
	c := t.conn.core
	c.lock()
	defer c.unlock()
	if i := slices.Index(t.pledged, d); i >= 0 {
		t.pledged = slices.Delete(t.pledged, i, i+1)
		t.list().RemoveHold(d.consumer.location(), d.ref.Seq)
		unpledge([]*Delivery{d})
	}
}

// Commit stores the staged sends and applies the settlements, as one. If done gets
// an error the transaction has rolled back, and its deliveries are still held.
//
// It blocks as Publish does, and for a large transaction until it has called done.
func (t *Txn) Commit(settlements []Settlement, done func(error)) {
	t.unlist()
	t.checkRights()
	cm := &commit{txn: t, core: t.conn.core, sends: t.sends}
	err := t.doomed
	switch {
	case err != nil:
		t.Rollback()
	case t.weight+len(settlements) <= sliceLength:
		err = cm.startSmall(settlements, done)
	default:
		err = cm.runLarge(settlements, done)
	}
	if err == nil {
		return
	}
	if fault.CodeOf(err) != fault.Internal {
		err = fault.Errorf(fault.RolledBack, "the transaction was rolled back: %w", err)
	}
	t.noteFailure(cm.sends, err)
	cm.core.Barrier(func(storeErr error) { done(cmp.Or(storeErr, err)) })
}

// checkRights dooms the transaction if a right was taken away while it was open. It does not need the lock.
func (t *Txn) checkRights() {
	var checked *Producer
	for _, s := range t.sends {
		if s.producer != checked {
			checked = s.producer
			t.Doom(t.conn.client.CheckUse(auth.Send, checked.node.name))
		}
	}
}

// revalidate checks the sends whose types have changed since they were staged. It takes the lock.
func (t *Txn) revalidate() error {
	c := t.conn.core
	c.lock()
	rs, narrowings := c.rules, c.narrowings
	c.unlock()
	if narrowings == t.narrowings {
		return nil
	}
	for _, s := range t.sends {
		if err := s.revalidate(rs); err != nil {
			return rs.Conceal(t.conn.client, err)
		}
	}
	t.narrowings = narrowings
	return nil
}

// revalidate does not need the lock.
func (s *Send) revalidate(rs *rules.Rules) error {
	r := s.producer.conn.core.borrowReader()
	defer spareReaders.Put(r)
	var m message.Message
	for i := range s.targets {
		form := s.targets[i].Form
		if rs.Current(form.Type) {
			continue
		}
		form.Type = rs.Type(form.Type.ID) // a type is not dropped while a send has room for it
		if err := m.Parse(s.request.Raw); err != nil {
			return err
		}
		r.SetOrigin(s.prepared.Route, len(s.request.Raw))
		if err := r.Validate(&m, form.Type, form.Entry.Enqueued); err != nil {
			return rules.Mismatch(form.Type, fmt.Errorf("the type %s has changed, and a message no longer fits it: %w", form.Type.Name, err))
		}
	}
	return nil
}

// Rollback drops the staged sends. The deliveries are still held.
func (t *Txn) Rollback() {
	t.unlist()
	c := t.conn.core
	inSlices(c, t.sends, (*Send).Weight, func(sends []*Send) {
		for _, s := range sends {
			s.countStaged(-1)
			s.unreserve()
		}
	})
	inSlices(c, t.pledged, unitWeight, unpledge)
	t.sends, t.pledged = nil, nil
}

// unpledge makes those deliveries that are still held count against max_unsettled again.
func unpledge(deliveries []*Delivery) {
	for _, d := range deliveries {
		d.txn = 0
		d.setCounted(!d.done)
	}
}
