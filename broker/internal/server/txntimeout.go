package server

import (
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
)

// startTimeout is called whenever a transaction is given work. Its time runs from the first.
func (t *txn) startTimeout() {
	c := t.owner.conn
	limit := c.server.cfg.TransactionTimeout
	if limit == 0 || t.timeout != nil {
		return
	}
	t.timeout = time.AfterFunc(limit, func() {
		c.serveNow(func() {
			if t.timeout != nil {
				c.timeOut(t)
			}
		})
	})
}

func (t *txn) stopTimeout() {
	if t.timeout != nil {
		t.timeout.Stop()
		t.timeout = nil
	}
}

// timeOut rolls a transaction back. It stays open and doomed, so that its client hears why.
//
// An ordinary rollback leaves unsettled deliveries with the client. Only ending their links
// frees them, and tells the client that they are no longer its to settle.
func (c *conn) timeOut(t *txn) {
	reason := amqp.Errorf(amqp.TransactionTimeout, "the transaction was not committed within %v (--transaction-timeout)", c.server.cfg.TransactionTimeout)
	c.log.Warn("rolled back a transaction that took too long",
		zap.Uint64("connection", c.client.ID), zap.Int64("sends", t.sends), zap.Int("deliveries", len(t.order)))
	c.rollBack(t, true)
	for _, h := range t.order {
		if stillHeld := h.link.held[h.tag] != nil; stillHeld {
			c.detach(h.link.link, reason)
		}
	}
	name := t.core.Name
	t.core, t.parts, t.order, t.expired = c.inCore.Begin(), nil, nil, reason
	t.core.Name = name
	t.core.Doom(reason)
}
