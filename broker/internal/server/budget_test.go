package server_test

import (
	"bytes"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
)

func TestSpentBudgetSlowsSendersAndRefusesNone(t *testing.T) {
	r := start(t, smallBudget)
	r.put("jobs", job("a", 1))
	p := r.dial()
	l := p.sender("plain")
	r.store.stall()
	var posted []uint32
	for p.catchUp(); p.limit != p.nextOutgoing; p.catchUp() {
		if posted = append(posted, l.post(bulky(100<<10))); r.server.Pending() > 3<<20 {
			t.Fatalf("%d bytes are pending and the window is still open", r.server.Pending())
		}
	}
	wantNames(t, p.receiver("jobs").take(1), "a") // consumers go on
	r.store.resume()
	for _, id := range append(posted, l.post(text("last"))) {
		want(t, "outcome", l.outcome(id), accepted)
	}
}

func TestMessagesLargerThanTheBudgetPassAtOnceWithoutDeadlock(t *testing.T) {
	const connections, links, size = 4, 3, 3 << 20
	r := start(t, smallBudget)
	body := bulky(size)
	var senders sync.WaitGroup
	for i := range connections {
		c := r.client()
		for range links {
			if i%2 == 0 { // a session for each link
				var err error
				c.session, err = c.conn.NewSession(c.ctx, nil)
				check(t, err)
			}
			l := c.sender("plain")
			senders.Go(func() {
				if err := c.send(l, amqp.NewMessage(body)); err != nil {
					t.Error(err)
				}
			})
		}
	}
	senders.Wait()
	out := r.dial().receiver("plain")
	for range connections * links {
		want(t, "the body is unchanged", bytes.HasSuffix(out.next().payload, body), true)
	}
}

// half sends the first bytes of a message that has 100 KiB in each frame.
func (l *link) half(m []byte, frames int) (id uint32, rest []byte) {
	id, first := l.first()
	for range frames {
		l.frame(m[:100<<10], first, more)
		m = m[100<<10:]
	}
	return id, m
}

func TestLostSenderPassesItsShareOfTheBudgetOn(t *testing.T) {
	r := start(t, smallBudget)
	m := bulky(3 << 20)
	first, second := r.dial(), r.dial()
	first.sender("plain").half(m, 20)
	first.catchUp()
	l := second.sender("plain")
	id, rest := l.half(m, 1)
	second.catchUp()
	first.drop()
	l.finish(rest)
	want(t, "outcome", l.outcome(id), accepted)
}

// finish sends the rest of a message.
func (l *link) finish(rest []byte) {
	for piece := range slices.Chunk(rest, 100<<10) {
		l.frame(piece, more)
	}
	l.frame(nil)
}

func TestStalledSendersHoldUpNobodyAndMayFinishLater(t *testing.T) {
	r := start(t, smallBudget)
	m := bulky(3 << 20)
	var resume []func()
	for range 4 {
		p := r.dial()
		l := p.sender("plain")
		id, rest := l.half(m, 20) // twice the budget
		p.catchUp()
		resume = append(resume, func() {
			l.finish(rest)
			want(t, "outcome", l.outcome(id), accepted)
		})
	}
	if pending := r.server.Pending(); pending > 256<<10 {
		t.Errorf("unfinished messages hold %d bytes of a budget of 1 MiB", pending)
	}
	r.put("plain", m, text("small"))
	for _, f := range resume {
		f()
	}
	for _, d := range r.dial().receiver("plain").take(6) {
		want(t, "the body is unchanged", d.name() == "small" || bytes.HasSuffix(d.payload, m), true)
	}
}

func TestHugeMessagesAreAssembledOnlyAsTheStoreTakesThem(t *testing.T) {
	r := start(t, func(s *settings) { s.PendingBytes = 16 << 20 })
	m := bulky(5 << 20) // two would be more than half the budget
	first, second, modest := r.dial().sender("plain"), r.dial().sender("plain"), r.dial().sender("plain")
	r.store.stall()
	ids := map[*link]uint32{first: first.post(m)}
	eventually(t, "the first is proposed", func() bool { return r.store.backlog() == 1 })
	ids[second] = second.post(m)
	ids[modest] = modest.post(bulky(1 << 20))
	eventually(t, "the modest one is proposed", func() bool { return r.store.backlog() >= 2 })
	if pending := r.server.Pending(); r.store.backlog() != 2 || pending > 11<<20 {
		t.Errorf("%d messages are proposed, and %d bytes pending", r.store.backlog(), pending)
	}
	r.store.resume()
	for l, id := range ids {
		want(t, "outcome", l.outcome(id), accepted)
	}
}

func TestMessageThatCannotBeSpooledIsRejectedAlone(t *testing.T) {
	for cause, adjust := range map[string]func(*settings){
		"--max-store-size": func(s *settings) { s.StoreSize = 1 << 20 },
		"the disk is full": func(s *settings) { s.SpoolDir = os.DevNull },
	} {
		t.Run(cause, func(t *testing.T) {
			r := start(t, smallBudget, adjust)
			p := r.dial()
			l, c := p.sender("plain"), p.coordinator()
			wantRejected(t, l.send(bulky(3<<20)), limitExceeded, "--max-pending-bytes", cause)

			id := c.declare()
			l.send(text("a"), joining(id))
			l.send(bulky(3<<20), joining(id))
			wantRejected(t, c.send(commitOf(id)), "amqp:transaction:rollback")

			l.put(bulky(200 << 10))
			want(t, "messages stored", len(r.waiting("plain")), 1)
		})
	}
}

func TestUnfinishedMessagesOfOneConnectionAreBounded(t *testing.T) {
	p := start(t, func(s *settings) { s.MessageSize, s.PendingBytes = 200<<10, 1<<20 }).dial()
	m := bulky(200 << 10)
	for range 11 {
		p.sender("plain").half(m, 1)
	}
	wantError(t, p.closeError(), limitExceeded, "--max-pending-bytes")
}

func TestOpenWindowsCannotOverdrawTheBudgetWithoutBound(t *testing.T) {
	const connections, sessions, frames, frameSize = 12, 14, 8, 120 << 10 // 157 MiB
	r := start(t, smallBudget)
	floods := map[net.Conn][]byte{}
	piece := make([]byte, frameSize)
	for range connections {
		p := r.dial()
		var links []*link
		for range sessions {
			links = append(links, p.begin().sender("plain"))
		}
		p.catchUp()
		p.corked, p.unsent = true, make([]byte, 0, sessions*frames*(frameSize+100))
		for _, l := range links {
			_, first := l.first()
			for range frames {
				l.frame(piece, first, more)
			}
		}
		floods[p.socket] = p.unsent
	}
	var writers sync.WaitGroup
	for socket, flood := range floods {
		check(t, socket.SetWriteDeadline(time.Now().Add(2*time.Second)))
		writers.Go(func() { _, _ = socket.Write(flood) }) // most must time out
	}
	writers.Wait()
	if pending := r.server.Pending(); pending > 90<<20 {
		t.Errorf("%d MiB are pending, with a budget of 1", pending>>20)
	}
	for socket := range floods {
		socket.Close()
	}
	eventually(t, "the connections are gone", func() bool { return r.server.Sockets() == 0 })
}

func TestConsumerThatStopsReadingStallsOnlyItself(t *testing.T) {
	const messages, size = 100, 256 << 10
	r := start(t)
	r.put("plain", slices.Repeat([][]byte{bulky(size)}, messages)...)
	deaf := r.dial()
	check(t, deaf.socket.(*net.TCPConn).SetReadBuffer(64<<10))
	stuck := deaf.receiver("plain")
	stuck.grant(1000)
	stuck.await(1)

	p := r.dial()
	p.sender("jobs").put(job("a", 1))
	wantNames(t, p.receiver("jobs").take(1), "a")
	for _, d := range p.receiver("plain").take(messages / 2) { // far more than its socket can hold stays free
		d.settle(accepted)
	}
	stuck.await(messages/2 - 1)
	stuck.wantNothing()
}

func TestConsumerWithAClosedWindowHoldsOneMessage(t *testing.T) {
	r := start(t)
	r.put("plain", texts("a b c")...)
	p := r.dial()
	p.begin(fields{beginWindow: uint32(0)}).receiver("plain").grant(1000)
	p.catchUp()
	wantNames(t, p.receiver("plain").drain(9), "b c")
}

func TestClientThatAsksWithoutReadingIsCutOff(t *testing.T) {
	r := start(t, func(s *settings) { s.IdleTimeout = time.Second })
	r.put("plain", text("a"))
	p := r.dial()
	p.receiver("plain").next()
	// Each refusal repeats the link's long name.
	p.corked = true
	l := p.attach(asReceiver, "$txn", named(strings.Repeat("n", 100<<10)))
	p.say(list(codeDetach, l.handle, true))
	check(t, p.socket.SetWriteDeadline(time.Now().Add(patience)))
	for sent := 0; ; sent += len(p.unsent) {
		if _, err := p.socket.Write(p.unsent); os.IsTimeout(err) || sent > 200<<20 {
			t.Fatalf("still connected after %d bytes", sent)
		} else if err != nil {
			break
		}
	}
	wantNames(t, r.dial().receiver("plain").take(1), "a")
}

func TestConsumerThatStopsReadingGivesUpItsTurns(t *testing.T) {
	r := start(t)
	r.put("plain", bulky(32<<20)) // more than a socket holds
	deaf := r.dial()
	check(t, deaf.socket.(*net.TCPConn).SetReadBuffer(64<<10))
	deaf.receiver("jobs").grant(1000)
	deaf.catchUp()
	deaf.receiver("plain").grant(1)
	eventually(t, "the large message is taken", func() bool { return len(r.waiting("plain")) == 0 })

	r.put("jobs", job("a", 2), job("b", 1))
	wantNames(t, r.dial().receiver("jobs").take(2), "a b")
}
