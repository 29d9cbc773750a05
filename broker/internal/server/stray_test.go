package server_test

import "testing"

// These tests are about sends and outcomes that are meant for a transaction and miss it.

func TestOutcomeAfterItsLinkEndedFailsTheCommit(t *testing.T) {
	for name, end := range map[string]func(*link){
		"closing detach": func(l *link) { l.detach(closing) },
		"detach":         func(l *link) { l.detach(keeping) },
		"the broker's detach": func(l *link) {
			l.grant(0, fields{flowProperties: symbolMap("txn-id", []byte("x"))})
			l.detachError()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.put("plain", text("a"))
			r.put("jobs", job("j", 1))
			p := r.dial()
			c := p.coordinator()
			for range 2 { // with the session otherwise empty, and not
				l := p.receiver("plain")
				d := l.next()
				end(l)
				id := c.declare()
				p.sender("invoices").send(text("invoice"), joining(id))
				d.settle(inTxn(id, accepted))
				wantRejected(t, c.send(commitOf(id)), rolledBack, "link had ended")
				r.wantWaiting("plain", "a")
				r.wantWaiting("invoices", "")
				p.receiver("jobs").drain(1)
			}
		})
	}
}

func TestOutcomeRepeatedAfterItsLinkEndedCountsOnlyInItsTransaction(t *testing.T) {
	r := start(t)
	r.put("plain", texts("a b")...)
	p := r.dial()
	c, l := p.coordinator(), p.receiver("plain")
	kept, undone, ds := c.declare(), c.declare(), l.take(2)
	ds[0].update(inTxn(kept, accepted))
	ds[1].update(inTxn(undone, accepted))
	c.put(rollbackOf(undone))
	l.detach(closing)

	ds[0].settle(inTxn(kept, accepted))
	c.put(commitOf(kept))
	again := c.declare()
	ds[1].settle(inTxn(again, accepted))
	wantRejected(t, c.send(commitOf(again)), rolledBack, "link had ended")
	r.wantWaiting("plain", "b")
}

func TestManyEndedLinksHideNoLateOutcomeAndFailNoOther(t *testing.T) {
	r := start(t)
	r.put("plain", text("a"))
	r.put("jobs", job("j", 1))
	p := r.dial()
	abandon := func() *delivery {
		l := p.receiver("plain")
		l.next().settle(released) // a gap between the abandoned ones
		d := l.next()
		l.detach(closing)
		return d
	}
	oldest, live := abandon(), p.receiver("jobs").next()
	for range 200 {
		abandon()
	}
	c := p.coordinator()
	good, late := c.declare(), c.declare()
	live.settle(inTxn(good, accepted))
	oldest.settle(inTxn(late, accepted))
	c.put(commitOf(good))
	wantRejected(t, c.send(commitOf(late)), rolledBack, "link had ended")
}

func TestSendThatNamesItsTransactionInTheWrongPlaceIsRejected(t *testing.T) {
	r := start(t)
	p := r.dial()
	control, in := p.sender("$txn"), p.sender("plain")
	verb := func(verb string, more ...any) []byte {
		return message(subject(verb), props(append(more, "jpmq_txn", "t")...))
	}
	for place, name := range map[string]section{
		"application property jpmq_txn":       props("jpmq_txn", "t"),
		"application property x-opt-jpmq-txn": props("x-opt-jpmq-txn", "t"),
		"message annotation x-opt-jpmq-txn":   annotations("x-opt-jpmq-txn", "t"),
		"message annotation jpmq_txn":         annotations("jpmq_txn", "t"),
		"delivery annotation jpmq_txn":        deliveryAnnotations("jpmq_txn", "t"),
	} {
		control.put(verb("begin"))
		wantRejected(t, in.send(text("stray", name)), invalidField, place, "only by the delivery annotation x-opt-jpmq-txn")
		wantRejected(t, control.send(verb("commit", "jpmq_sends", 1)), rolledBack, place)
	}

	control.put(verb("begin"))
	wantRejected(t, p.sender("$define").send(text("DEFINE QUEUE q; END;", props("jpmq_txn", "t"))), invalidField, "transaction")
	control.put(verb("rollback"), verb("begin"))
	in.put(text("other", props("jpmq_txn", "not open")), text("both", deliveryAnnotations("x-opt-jpmq-txn", "t"), props("jpmq_txn", "t")))
	r.wantWaiting("plain", "other")
	control.put(verb("commit", "jpmq_sends", 1))
	r.wantWaiting("plain", "other both")
}
