package server

import (
	"encoding/binary"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/broker/internal/core"
)

func errUnknownTxn(id string) error {
	return amqp.Errorf(amqp.TransactionUnknownID, "no open transaction has the id %x on this connection", id)
}

// coordinate handles a declare or a discharge, unless err says that the message was unreadable.
func (l *inLink) coordinate(d *amqp.Delivery, err error) {
	if d.Settled() {
		l.conn.detach(l.link, amqp.Errorf(amqp.NotAllowed, "a declare or discharge must not be sent settled"))
		return
	}
	var req amqp.TxnRequest
	if err == nil {
		if req, err = amqp.ParseTxnRequest(l.conn.message.Body().Value()); err != nil {
			err = amqp.Errorf(amqp.DecodeError, "%v", err)
		}
	}
	switch {
	case err != nil:
		l.answer(d, err)
	case req.Global:
		l.answer(d, amqp.Errorf(amqp.NotImplemented, "distributed transactions are not supported"))
	case req.Discharge:
		l.discharge(d, req)
	default:
		l.declare(d)
	}
}

func (l *inLink) declare(d *amqp.Delivery) {
	c := l.conn
	t, err := c.begin(l)
	if err != nil {
		l.answer(d, err)
		return
	}
	c.lastTxn++
	t.id = string(binary.BigEndian.AppendUint64(nil, c.lastTxn))
	c.declared[t.id] = t
	d.Settle(amqp.Declared(t.id))
	l.renewCredit()
}

func (l *inLink) discharge(d *amqp.Delivery, req amqp.TxnRequest) {
	c := l.conn
	switch t := c.declared[req.TxnID]; {
	case t == nil:
		l.answer(d, errUnknownTxn(req.TxnID))
	case c.engine.HasPartial(t.id):
		c.detach(t.owner.link, amqp.Errorf(amqp.TransactionRollback, "the transaction was discharged while one of its messages was only partly sent"))
		if t.owner != l {
			l.answer(d, errUnknownTxn(t.id))
		}
	case req.Fail:
		delete(c.declared, t.id)
		c.rollBack(t, true)
		l.answer(d, nil)
	default:
		delete(c.declared, t.id)
		l.unstored++
		c.commit(t, func(err error) {
			l.unstored--
			l.answer(d, err)
		})
	}
}

// enlist puts a delivery's outcome in a declared transaction.
func (c *conn) enlist(h *held, state amqp.State, outcome core.Outcome) {
	switch t := c.declared[state.TxnID]; {
	case h.txn != nil && h.txn.id == state.TxnID && (t == nil || !state.Kind.IsOutcome()):
		// The client settles what it has given already.
	case t == nil:
		c.detach(h.link.link, errUnknownTxn(state.TxnID))
	case h.txn != nil && h.txn != t || h.consumed:
		c.detach(t.owner.link, amqp.Errorf(amqp.TransactionRollback, "a delivery was given outcomes in two transactions"))
	default:
		t.add(h, state, outcome)
	}
}
