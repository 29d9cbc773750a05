package server_test

import (
	"slices"
	"testing"
	"time"

	"github.com/jpmq/jpmq/broker/internal/access"
)

func wantNoFailures(t *testing.T, ds []*delivery) {
	t.Helper()
	for _, d := range ds {
		want(t, "delivery-count", d.count(), 0)
	}
}

func (r *rig) disconnectTheOnlyClient() {
	r.t.Helper()
	open := r.server.Connections()
	want(r.t, "connections", len(open), 1)
	found, err := r.server.Disconnect(r.t.Context(), open[0].ID, "stuck since nine")
	check(r.t, err)
	want(r.t, "found", found, true)
	want(r.t, "connections", r.server.ConnectionCount(), 0)
}

func TestDisconnectReturnsEverythingAndCountsNoFailure(t *testing.T) {
	r := start(t)
	r.put("plain", texts("a b c")...)
	p := r.dial()
	id := p.coordinator().declare()
	ds := p.receiver("plain", sourceWith(fields{sourceDefault: failed})).take(3)
	ds[0].settle(inTxn(id, accepted))
	ds[1].update(inTxn(id, accepted))
	p.sender("plain").send(text("staged"), joining(id))

	r.disconnectTheOnlyClient()
	wantNoFailures(t, r.wantWaiting("plain", "a b c"))
	want(t, "open transactions", len(r.core.Transactions(&access.Client{})), 0)
	wantError(t, p.closeError(), "amqp:connection:forced", "stuck since nine")
}

func TestDisconnectNeedsNothingOfAClientThatHasStoppedReading(t *testing.T) {
	const messages = 200
	r := start(t)
	r.put("plain", slices.Repeat([][]byte{bulky(100 << 10)}, messages)...)
	r.dial().receiver("plain").grant(messages)
	unsettled := func() int {
		status, err := r.core.Status(&access.Client{}, "plain")
		check(t, err)
		return status.Unsettled
	}
	eventually(t, "the socket is full, so that the link asks for no more", func() bool {
		return unsettled() > 0 && r.core.Consumers(&access.Client{})[0].Credit == 0
	})

	r.disconnectTheOnlyClient()
	want(t, "unsettled", unsettled(), 0)
	wantNoFailures(t, r.dial().receiver("plain").take(3))
}

func TestTransactionTimeout(t *testing.T) {
	r := start(t, func(s *settings) { s.TransactionTimeout = 300 * time.Millisecond })
	r.put("plain", text("settled"))
	r.put("jobs", job("unsettled", 1))
	p := r.dial()
	c, out, jobs := p.coordinator(), p.sender("archive"), p.receiver("jobs")
	empty, slow := c.declare(), c.declare()
	settled, unsettled := p.receiver("plain").take(1)[0], jobs.take(1)[0]
	p.together(func() {
		settled.settle(inTxn(slow, accepted))
		unsettled.update(inTxn(slow, accepted))
		out.post(text("staged"), joining(slow))
	})

	wantError(t, jobs.detachError(), "amqp:transaction:timeout", "300ms (--transaction-timeout)")
	p.catchUp()
	wantNoFailures(t, r.wantWaiting("plain", "settled"))
	wantNoFailures(t, r.wantWaiting("jobs", "unsettled"))
	wantRejected(t, at(out.send(text("late"), joining(slow)), 1), "amqp:transaction:timeout")
	wantRejected(t, c.send(commitOf(slow)), "amqp:transaction:rollback", "--transaction-timeout")

	// This one is older, but its time starts only now.
	var commit uint32
	p.together(func() {
		out.post(text("in time"), joining(empty))
		commit = c.post(commitOf(empty))
	})
	want(t, "the commit", c.outcome(commit), accepted)
	r.wantWaiting("archive", "in time")
}

func TestATransactionListsWhatItHolds(t *testing.T) {
	r := start(t)
	r.put("plain", texts("a b")...)
	p := r.dial()
	c := p.coordinator()
	id := c.declare()
	ds := p.receiver("plain").take(2)
	want(t, "transactions while it is empty", len(r.core.Transactions(&access.Client{})), 0)

	ds[1].update(inTxn(id, accepted))
	p.sender("archive").send(text("copy"), joining(id))
	txn, consumer := r.core.Transactions(&access.Client{})[0], r.core.Consumers(&access.Client{})[0]
	archive, plain := txn.Shares[0], txn.Shares[1]
	want(t, "shares", []any{archive.Node, archive.Sends, plain.Node, plain.Holding}, []any{"archive", 1, "plain", 1})
	want(t, "its message", plain.Held[0], consumer.Held[1])
	want(t, "the consumer's", []any{consumer.Holding, consumer.Held[0].Transaction, consumer.Held[1].Transaction}, []any{2, uint64(0), txn.ID})

	c.put(rollbackOf(id))
	want(t, "transactions after the rollback", len(r.core.Transactions(&access.Client{})), 0)
	want(t, "the transaction of its message", r.core.Consumers(&access.Client{})[0].Held[1].Transaction, uint64(0))
}
