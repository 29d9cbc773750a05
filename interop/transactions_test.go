package interop

// midTransaction takes the first of two orders and sends its invoice, and leaves the transaction open.
func (t trial) midTransaction() (c *connection, orders, invoices string) {
	t.Helper()
	orders, invoices = filled(t.connect(), "a", "b"), unique()
	c = t.dial(dial{Mode: "transacted"})
	r, s := c.receiver(orders), c.sender(invoices)
	c.op("begin")
	r.take("a")
	s.send(text("invoice"))
	return c, orders, invoices
}

func commit(t trial) {
	c, orders, invoices := t.midTransaction()
	t.wantWaiting(invoices)
	t.wantWaiting(orders, "b") // the transaction holds only its own message
	c.op("commit")
	t.wantWaiting(invoices, "invoice")
	c.close()
	t.wantWaiting(orders)
}

func rollback(t trial) {
	c, orders, invoices := t.midTransaction()
	c.op("rollback")

	c.op("begin")
	c.sender(invoices).send(text("second try"))
	c.op("commit")
	c.close()
	t.wantWaiting(invoices, "second try")
	t.wantWaiting(orders, "a", "b")
}

func closeInTransaction(t trial) {
	c, orders, invoices := t.midTransaction()
	c.close()
	t.wantWaiting(invoices)
	t.wantWaiting(orders, "a", "b")
}

// acceptAfterDetach must consume the message or report an error, whichever the library makes of it.
func acceptAfterDetach(t trial) {
	q, c := filled(t.connect(), "a"), t.dial(dial{Mode: "transacted"})
	r := c.receiver(q)
	c.op("begin")
	d := r.hold("a")
	r.op("detach")
	_, _, err := d.try(request{Op: "settle", Outcome: accepted})
	if err == nil {
		_, _, err = c.try(request{Op: "commit"})
	}
	c.close()
	if err == nil {
		t.wantWaiting(q)
	} else {
		t.Log(err)
		t.wantWaiting(q, "a")
	}
}

func rejectedSendInTransaction(t trial) {
	q, c := t.queue(acceptOrders), t.dial(dial{Mode: "transacted"})
	s := c.sender(q)
	c.op("begin")
	s.send(order("good", 1, 10))
	_ = s.trySend(orderWithPrice("bad", 1, str("9,80"))) // most libraries do not report this one
	_, _, err := c.try(request{Op: "commit"})
	t.wantError(err, badPrice)
	t.wantWaiting(q)
}
