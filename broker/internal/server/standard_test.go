package server_test

import "testing"

// These tests are about where the broker holds a client to the standard, and where it does not.

func TestLinksMayShareAName(t *testing.T) {
	r := start(t)
	p, other := r.dial(), r.dial()
	same := named("same")
	senders := []*link{p.sender("plain", same), p.sender("plain", same), p.begin().sender("plain", same), other.sender("plain", same)}
	receivers := []*link{p.receiver("plain", same), p.receiver("plain", same), p.begin().receiver("plain", same), other.receiver("plain", same)}
	for i, sender := range senders {
		sender.put(text("m"))
		wantNames(t, receivers[i].take(1), "m")
	}
	senders[1].detach(closing)
	senders[0].put(text("last"))
	wantNames(t, receivers[0].take(1), "last")
}

func TestSendThatBreaksTheStandardIsNotStoredAndFailsItsCommit(t *testing.T) {
	const transferReceiveMode = 6
	for cause, change := range map[string]fields{
		"message-format":  {transferFormat: uint32(1)},
		"delivery-tag":    {transferTag: []byte("other")},
		"rcv-settle-mode": {transferReceiveMode: uint8(1)},
	} {
		t.Run(cause, func(t *testing.T) {
			r := start(t)
			p := r.dial()
			c, l := p.coordinator(), p.sender("plain")
			id := c.declare()
			l.send(text("whole"), joining(id))
			_, first := l.first()
			m := text("broken")
			l.frame(m[:1], first, joining(id), more)
			l.frame(m[1:], change)
			wantError(t, l.detachError(), invalidField, cause)
			wantRejected(t, c.send(commitOf(id)), rolledBack)
			r.wantWaiting("plain", "")
		})
	}
}
