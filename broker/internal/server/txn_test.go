package server_test

import (
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
)

const unknownTxn = "amqp:transaction:unknown-id"

func TestTransactionalSendIsInvisibleUntilCommit(t *testing.T) {
	r := start(t)
	p := r.dial()
	c, l := p.coordinator(), p.sender("plain")
	first, second, third := c.declare(), c.declare(), c.declare()
	want(t, "outcome", l.send(text("a"), joining(first)), inTxn(first, accepted))
	l.send(text("b"), joining(second))
	l.send(text("c"), joining(third))
	r.wantWaiting("plain", "")
	c.put(commitOf(second), rollbackOf(third))
	r.wantWaiting("plain", "b")
	c.put(commitOf(first))
	r.wantWaiting("plain", "b a")
	wantRejected(t, c.send(commitOf(first)), unknownTxn)
	wantRejected(t, l.send(text("late"), joining(first)), unknownTxn)
}

func TestTransactionSpansQueuesAndSessionsAndACrash(t *testing.T) {
	for name, committed := range map[string]bool{"open": false, "committed": true} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.put("jobs", job("done", 3), job("bad", 2), job("again", 1))
			p := r.dial()
			c := p.begin().coordinator()
			declare := codec.Described{Descriptor: sym("amqp:declare:list"), Value: []any{}}
			id := at(c.send(message(value(declare))), 0).([]byte)
			ds := p.begin().receiver("jobs").take(3)
			for i, outcome := range []any{accepted, rejected, failed} {
				ds[i].update(inTxn(id, outcome))
			}
			p.sender("plain").send(text("invoice"), joining(id))
			p.sender("").send(text("copy", to("archive")), joining(id))
			wanted := map[string]string{"jobs": "done bad again", "jobs.dead": "", "plain": "", "archive": ""}
			if committed {
				c.put(commitOf(id))
				want(t, "the settlement at commit", ds[0].settlement(), accepted)
				wanted = map[string]string{"jobs": "again", "jobs.dead": "bad", "plain": "invoice", "archive": "copy"}
			}
			r.crash()
			for queue, names := range wanted {
				r.wantWaiting(queue, names)
			}
		})
	}
}

func TestRejectedSendFailsTheCommit(t *testing.T) {
	r := start(t)
	for _, settled := range []bool{false, true} {
		p := r.dial()
		c, l := p.coordinator(), p.sender("jobs")
		id := c.declare()
		var posted []uint32
		p.together(func() {
			for _, m := range [][]byte{job("a", 1), note("no rank"), text("not JSON"), job("b", 1)} {
				posted = append(posted, l.post(m, joining(id), fields{transferSettled: settled}))
			}
		})
		if settled {
			wantError(t, l.detachError(), invalidField, "rank")
		} else {
			state := l.outcome(posted[1])
			want(t, "txn-id", at(state, 0), id)
			wantRejected(t, at(state, 1), invalidField, "rank")
		}
		wantRejected(t, c.send(commitOf(id)), rolledBack, "rank")
		r.wantWaiting("jobs", "")
	}
}

func TestSendsLostWithTheirLinkFailTheCommit(t *testing.T) {
	r := start(t, func(s *settings) { s.MessageSize = 1000 })
	for name, breakLink := range map[string]func(*link, []byte){
		"an oversized send":           func(l *link, id []byte) { l.post(bulky(2000), joining(id)) },
		"a refused send outside it":   func(l *link, _ []byte) { l.post(note("n"), presettled); l.detachError() },
		"a transfer with no delivery": func(l *link, id []byte) { l.frame(job("j", 1), joining(id)) },
	} {
		p := r.dial()
		c, l := p.coordinator(), p.sender("jobs")
		id := c.declare()
		p.sender("plain").send(text("half"), joining(id))
		breakLink(l, id)
		l.post(job("unseen", 1), joining(id)) // as if it crossed the broker's detach
		t.Log(name)
		wantRejected(t, c.send(commitOf(id)), rolledBack)
	}

	p := r.dial()
	c, l := p.coordinator(), p.sender("auto")
	id := c.declare()
	_, first := l.first()
	l.frame([]byte{0}, first, more, joining(id))
	p.catchUp()
	r.define("DEFINE VIEW auto; FROM jobs; END;")
	l.detachError()
	l.frame([]byte("the rest does not name its transaction"))
	wantRejected(t, c.send(commitOf(id)), rolledBack, "under way")
	r.wantWaiting("plain", "")
}

func TestDetachedLinkThatLostNothingLetsTheCommitPass(t *testing.T) {
	r := start(t)
	asker, p := r.dial(), r.dial()
	replies := asker.receiver("", sourceWith(fields{terminusDynamic: true}))
	c, l := p.coordinator(), p.sender(at(replies.attached, attachSource, terminusAddress).(string))
	id := c.declare()
	l.send(text("reply"), joining(id))
	c.put(commitOf(id))
	id = c.declare()
	asker.close()
	wantError(t, l.detachError(), deleted)
	p.sender("plain").send(text("next"), joining(id))
	c.put(commitOf(id))
	r.wantWaiting("plain", "next")
}

func TestRollbackReturnsSettledDeliveriesAtTheirOldRank(t *testing.T) {
	for name, abandon := range map[string]func(c *link, id []byte){
		"rollback":           func(c *link, id []byte) { c.put(rollbackOf(id)) },
		"closed coordinator": func(c *link, _ []byte) { c.detach(closing) },
		"lost connection":    func(c *link, _ []byte) { c.session.peer.drop() },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.put("plain", texts("0 1 2 3 4 5 6 7 8 9")...)
			p := r.dial()
			c := p.coordinator()
			id := c.declare()
			for _, d := range p.receiver("plain", sourceWith(fields{sourceDefault: failed})).take(5) {
				d.settle(inTxn(id, accepted))
			}
			p.sender("jobs").send(job("j", 1), joining(id))
			r.wantWaiting("plain", "5 6 7 8 9")
			abandon(c, id)
			want(t, "delivery-count", r.wantWaiting("plain", "0 1 2 3 4 5 6 7 8 9")[4].count(), 1)
			r.wantWaiting("jobs", "")
		})
	}
}

func TestATransactionThatFindsNoRoomCountsNoFailure(t *testing.T) {
	for name, address := range map[string]string{"a full queue": "tiny", "a full store": "archive"} {
		t.Run(name, func(t *testing.T) {
			r := start(t, func(s *settings) { s.storeLimit = 1 << 20 })
			r.define("DEFINE QUEUE tiny; SET max_messages = 1; END;")
			r.put("tiny", text("first"))
			r.put("plain", text("a"))
			for _, commits := range []bool{true, false} {
				p := r.dial()
				c := p.coordinator()
				id := c.declare()
				p.receiver("plain", sourceWith(fields{sourceDefault: failed})).next().settle(inTxn(id, accepted)) // as Qpid JMS does
				l := p.sender(address)
				for range 40 {
					l.send(bulky(60_000), joining(id))
				}
				switch {
				case commits:
					wantRejected(t, c.send(commitOf(id)), rolledBack, "full")
				case address == "tiny":
					c.put(rollbackOf(id))
				default:
					return // a store refuses only at the commit
				}
				want(t, "delivery-count", r.wantWaiting("plain", "a")[0].count(), 0)
			}
		})
	}
}

func TestRollbackLeavesUnsettledDeliveriesWithTheClient(t *testing.T) {
	r := start(t)
	r.put("plain", text("a"))
	p := r.dial()
	c, d := p.coordinator(), p.receiver("plain").next()
	id := c.declare()
	d.update(inTxn(id, accepted))
	c.put(rollbackOf(id))
	r.wantWaiting("plain", "")
	id = c.declare()
	d.update(inTxn(id, released))
	c.put(commitOf(id))
	r.wantWaiting("plain", "a")
}

func TestTransactionHoldsItsDeliveriesBeyondTheirLink(t *testing.T) {
	r := start(t)
	r.put("plain", texts("a b")...)
	p := r.dial()
	c, l := p.coordinator(), p.receiver("plain")
	kept, undone := c.declare(), c.declare()
	l.next().update(inTxn(kept, accepted))
	l.next().update(inTxn(undone, accepted))
	l.detach(closing)
	r.wantWaiting("plain", "")
	c.put(commitOf(kept), rollbackOf(undone))
	r.wantWaiting("plain", "b")
}

func TestCommitUnderWayOutlivesItsConnection(t *testing.T) {
	r := start(t)
	r.put("plain", texts("a b")...)
	p := r.dial()
	c := p.coordinator()
	id := c.declare()
	p.receiver("plain").take(2)[0].update(inTxn(id, accepted))
	p.sender("jobs").send(job("j", 1), joining(id))
	r.store.stall()
	c.post(commitOf(id))
	p.catchUp()
	p.socket.Close()
	eventually(t, "the broker sees the loss", func() bool { return r.logs.FilterMessage("connection ended").Len() > 0 })
	r.store.resume()
	eventually(t, "the connection is gone", func() bool { return r.server.Sockets() == 0 })
	r.wantWaiting("plain", "b")
	r.wantWaiting("jobs", "j")
}

func TestCoordinatorRefusesWhatItCannotDo(t *testing.T) {
	r := start(t)
	r.put("plain", text("a"))
	p := r.dial()
	c := p.coordinator()
	wantRejected(t, c.send(text("commit")), "amqp:decode-error")
	wantRejected(t, c.send(message(value(list(codeDeclare, []byte("xid"))))), "amqp:not-implemented")

	id := c.declare()
	l := p.receiver("plain")
	l.grant(1, fields{flowProperties: symbolMap("txn-id", id)})
	wantError(t, l.detachError(), "amqp:not-implemented", "acquisition")

	d := p.receiver("plain").next()
	d.settle(inTxn([]byte("bogus"), accepted))
	wantError(t, d.link.detachError(), unknownTxn)

	in := p.sender("plain")
	_, first := in.first()
	in.frame([]byte{0}, first, more, joining(id))
	c.post(commitOf(id))
	wantError(t, c.detachError(), rolledBack, "partly")

	strict := p.coordinator(sourceWith(fields{sourceOutcomes: sym("amqp:accepted:list")}))
	strict.post(commitOf(id))
	wantError(t, strict.detachError(), unknownTxn)
	r.wantWaiting("plain", "a")
}

func TestOpenTransactionDelaysNoConsumerOfOtherMessages(t *testing.T) {
	r := start(t)
	r.put("jobs", job("a", 3), job("b", 2), job("c", 1))
	slow := r.dial()
	id := slow.coordinator().declare()
	slow.receiver("jobs").next().settle(inTxn(id, accepted))
	slow.sender("jobs").send(job("staged", 9), joining(id))

	p := r.dial()
	c := p.coordinator()
	id = c.declare()
	wantNames(t, p.receiver("jobs?sp=rank > 1").drain(9), "b")[0].settle(inTxn(id, accepted))
	p.sender("jobs").send(job("d", 5), joining(id))
	c.put(commitOf(id))
	wantNames(t, p.receiver("jobs").drain(9), "d c")
}

func TestCommitsOfManyConnectionsShareSyncs(t *testing.T) {
	const connections = 40
	r := start(t)
	r.store.stall()
	before := r.store.syncs.Load()
	commits := map[*link]uint32{}
	for range connections {
		p := r.dial()
		c := p.coordinator()
		id := c.declare()
		p.sender("plain").send(text("m"), joining(id))
		commits[c] = c.post(commitOf(id))
	}
	eventually(t, "every commit waits for the disk", func() bool { return r.store.backlog() >= connections })
	r.store.resume()
	for c, id := range commits {
		want(t, "outcome", c.outcome(id), accepted)
	}
	want(t, "messages", len(r.waiting("plain")), connections)
	if n := r.store.syncs.Load() - before; n < 1 || n > connections/2 {
		t.Errorf("%d commits took %d writes", connections, n)
	}
}

func TestOutcomeOutsideATransactionCountsIfItFails(t *testing.T) {
	r := start(t)
	r.put("plain", texts("a b")...)
	p := r.dial()
	c, l := p.coordinator(), p.receiver("plain")
	for _, discharge := range []func([]byte) []byte{commitOf, rollbackOf} {
		id, d := c.declare(), l.next()
		d.update(inTxn(id, accepted))
		d.settle(rejected)
		c.put(discharge(id))
	}
	r.wantWaiting("plain.dead", "b")
	r.wantWaiting("plain", "")
}

func TestDeliveryBelongsToOneTransaction(t *testing.T) {
	r := start(t)
	r.put("plain", text("a"))
	p := r.dial()
	first, second, d := p.coordinator(), p.coordinator(), p.receiver("plain").next()
	id := first.declare()
	d.update(inTxn(id, released))
	d.update(inTxn(second.declare(), accepted))
	wantError(t, second.detachError(), rolledBack, "two transactions")
	first.put(commitOf(id))
	r.wantWaiting("plain", "a")
}

func TestDefinitionsCannotJoinATransaction(t *testing.T) {
	p := start(t).dial()
	c := p.coordinator()
	id := c.declare()
	wantRejected(t, at(p.sender("$define").send(text("DEFINE QUEUE q; END;"), joining(id)), 1), invalidField, "transaction")
	wantRejected(t, c.send(commitOf(id)), rolledBack, "$define")
	p.attach(asSender, "q?create=false").wantRefused(notFound)
}

func TestOpenTransactionsAreLimited(t *testing.T) {
	c := start(t, func(s *settings) { s.Links = 2 }).dial().coordinator()
	c.declare()
	id := c.declare()
	wantRejected(t, c.send(message(value(list(codeDeclare)))), limitExceeded, "--max-links")
	c.put(rollbackOf(id))
	c.declare()
}
