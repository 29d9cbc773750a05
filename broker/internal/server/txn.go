package server

import (
	"fmt"
	"slices"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

// A txn is an open transaction of either form: declared through the standard
// coordinator (coordinator.go), or begun by name over $txn (namedtxn.go).
type txn struct {
	core  *core.Txn
	owner *inLink
	id    string // if declared
	sends int64
	parts map[*held]*part
	order []*held // of parts

	timeout *time.Timer // while it is open and not empty
	expired error       // once that has fired
}

// A part is a delivery's outcome in a transaction.
type part struct {
	state   amqp.State
	outcome core.Outcome
	// otherwise is an outcome outside the transaction that came while the delivery was
	// in it. It counts if the transaction fails.
	otherwise *part
	// tentative marks a delivery that a $txn hold has named and no commit has yet.
	tentative bool
}

const txnAnnotation = "x-opt-jpmq-txn"

func (c *conn) begin(owner *inLink) (*txn, error) {
	if limit := c.server.cfg.Links; len(c.declared)+len(c.named) >= limit {
		return nil, amqp.Errorf(amqp.ResourceLimitExceeded, "a connection may have as many open transactions as links: %d (--max-links)", limit)
	}
	if c.declared == nil {
		c.declared, c.named = map[string]*txn{}, map[string]*txn{}
	}
	return &txn{core: c.inCore.Begin(), owner: owner}, nil
}

// transactionOf returns the transaction that a send joins, if any.
func (c *conn) transactionOf(state amqp.State, m *message.Message) (*txn, error) {
	name, _ := m.DeliveryAnnotation(txnAnnotation)
	switch {
	case state.Transactional:
		t := c.declared[state.TxnID]
		if t == nil {
			return nil, errUnknownTxn(state.TxnID)
		}
		if !name.IsNull() {
			t.core.Doom(fmt.Errorf("a send named a second transaction in %s", txnAnnotation))
		}
		return t, nil
	case name.IsNull():
		return nil, nil
	case !name.Kind().IsText():
		return nil, fmt.Errorf("%s must be the name of a transaction, got %s", txnAnnotation, name.Kind())
	}
	if t := c.named[string(name.Bytes())]; t != nil {
		return t, nil
	}
	return nil, errNotOpen(string(name.Bytes()))
}

// doom makes the commit of a declared transaction fail, if it is open.
func (c *conn) doom(id string, cause error) {
	if t := c.declared[id]; t != nil {
		t.core.Doom(cause)
	}
}

// stage adds a send to a transaction, and tells the client what a commit will do with it.
func (l *inLink) stage(t *txn, d *amqp.Delivery, send *core.Send) {
	t.sends++
	if t.expired != nil {
		send.Err = t.expired
	}
	t.core.Send(send)
	if send.Err == nil {
		t.startTimeout()
	}
	c, before := l.conn, l.conn.engine.Buffered()
	l.answerIn(t.id, d, send.Err)
	c.stagedBytes += c.engine.Buffered() - before
}

func (t *txn) add(h *held, state amqp.State, outcome core.Outcome) {
	if h.txn == nil {
		h.txn, t.order = t, append(t.order, h)
		t.core.Pledge(h.delivery)
		t.startTimeout()
	}
	if t.parts == nil {
		t.parts = map[*held]*part{}
	}
	t.parts[h] = &part{state: state, outcome: outcome}
}

// remove takes back an add.
func (t *txn) remove(h *held) {
	t.core.Unpledge(h.delivery)
	delete(t.parts, h)
	t.order = slices.DeleteFunc(t.order, func(other *held) bool { return other == h })
	h.txn = nil
	if len(t.order) == 0 && t.sends == 0 {
		t.stopTimeout()
	}
}

// commit ends a transaction that is no longer listed as open, and calls reply when
// its fate is on disk and its deliveries are dealt with.
func (c *conn) commit(t *txn, reply func(error)) {
	t.stopTimeout()
	settlements := make([]core.Settlement, len(t.order))
	for i, h := range t.order {
		settlements[i] = core.Settlement{Delivery: h.delivery, Outcome: t.parts[h].outcome}
	}
	c.commits++
	done := func(err error) {
		c.post(func() {
			c.commits--
			c.synced(err, func() {
				if err == nil {
					t.settleParts()
				} else {
					c.returnParts(t, true, err)
				}
				reply(err)
			})
		})
	}
	c.withoutEngine(func() { t.core.Commit(settlements, done) })
}

func (t *txn) settleParts() {
	for _, h := range t.order {
		switch p := t.parts[h]; {
		case t.id != "":
			p.state.Transactional, p.state.TxnID = false, ""
			h.wire.Settle(p.state)
		case p.otherwise != nil:
			h.wire.Settle(p.otherwise.state)
		}
		if h.txn, h.consumed = nil, true; h.wire.Settled() {
			delete(h.link.held, h.tag)
		}
	}
}

// rollBack ends a transaction that is no longer listed as open.
func (c *conn) rollBack(t *txn, orderly bool) {
	t.stopTimeout()
	c.withoutEngine(t.core.Rollback)
	c.returnParts(t, orderly, t.core.Doomed())
}

// returnParts leaves the deliveries of a failed transaction with the client, if it
// still has them. cause is why the broker refused it, if it did.
func (c *conn) returnParts(t *txn, orderly bool, cause error) {
	for _, h := range t.order {
		h.txn = nil
		l, otherwise := h.link, t.parts[h].otherwise
		switch {
		case otherwise != nil:
			h.conclude(otherwise.state, otherwise.outcome)
		case !h.wire.Settled() && !l.link.Ended():
			// It stays with the client.
		case c.sentAway(), fault.IsNoRoom(cause):
			h.takeBack(h.atEnd(true))
		case !orderly || l.ended && !l.orderly:
			h.takeBack(h.atEnd(false))
		default:
			h.takeBack(h.byDefault())
		}
	}
}

// abandonTransactions rolls back what a link began.
func (c *conn) abandonTransactions(owner *inLink, orderly bool) {
	for _, open := range []map[string]*txn{c.declared, c.named} {
		for key, t := range open {
			if t.owner == owner {
				delete(open, key)
				c.rollBack(t, orderly)
			}
		}
	}
}
