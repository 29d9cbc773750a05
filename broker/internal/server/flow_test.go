package server_test

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/jpmq/jpmq/broker/internal/access"
)

func TestDrainSendsWhatMatchesThenGivesUpTheCredit(t *testing.T) {
	r := start(t)
	r.put("jobs", job("a", 3), job("b", 2), job("c", 1), job("d", 0))
	p := r.dial()
	for address, names := range map[string]string{"jobs?sp=rank > 0": "a b c", "jobs?sp=rank > 99": "", "plain": "", "events": ""} {
		for _, terms := range [][]term{nil, {browse}} {
			l := p.receiver(address, terms...)
			wantNames(t, l.drain(0), "")
			wantNames(t, l.drain(10), names)
			want(t, "delivery-count", l.count, uint32(10))
			l.detach(closing)
		}
	}
	wantNames(t, p.receiver("jobs").drain(2), "a b")
	wantNames(t, p.receiver("jobs", settledMode).drain(10), "c d")
}

func TestDrainIsAnsweredAfterAMessageThatWaitsForTheWindow(t *testing.T) {
	r := start(t)
	m := bulky(4500)
	r.put("plain", m)
	p := r.dial(fields{openMaxFrame: uint32(512)})
	s := p.begin(fields{beginWindow: uint32(2)})
	l := s.receiver("plain")
	l.grant(5, fields{flowDrain: true})
	for len(l.arrived) == 0 {
		p.until(func() bool { return s.nextIncoming%2 == 0 && l.partial != nil || len(l.arrived) > 0 })
		sent := s.nextIncoming
		p.catchUp()
		want(t, "frames beyond the window", s.nextIncoming, sent)
		if s.flow(); len(l.arrived) == 0 {
			p.until(func() bool { return s.nextIncoming > sent })
		}
	}
	l.until(func() bool { return l.drained != nil }) // the peer fails an answer that comes early
	if d := l.arrived[0]; d.frames < 10 || !bytes.HasSuffix(d.payload, m) {
		t.Errorf("got %d bytes in %d frames", len(d.payload), d.frames)
	}
}

func TestCreditCountsFromTheReceiversDeliveryCount(t *testing.T) {
	r := start(t)
	r.put("plain", texts("1 2")...)
	l := r.dial().receiver("plain")
	l.grant(5)
	wantNames(t, l.await(2), "1 2")
	l.grant(3)
	r.put("plain", texts("3 4 5 6 7")...)
	wantNames(t, l.await(3), "3 4 5")
	l.wantNothing()
	for _, stale := range []uint32{0, 2, 3} {
		l.grant(2, fields{flowCount: stale})
		l.wantNothing()
	}
	r.wantWaiting("plain", "6 7")
}

func TestWithdrawnCreditTakesNothing(t *testing.T) {
	r := start(t)
	l := r.dial().receiver("plain")
	l.grant(10)
	l.wantNothing()
	l.grant(0)
	l.wantNothing()
	r.put("plain", text("a"))
	l.wantNothing()
	r.wantWaiting("plain", "a")
}

func TestStalledStoreStopsCreditButNotHeartbeats(t *testing.T) {
	r := start(t)
	p := r.dial(fields{openIdle: uint32(100)})
	l := p.sender("plain")
	r.store.stall()
	sent := 0
	for p.catchUp(); l.count != l.limit; p.catchUp() {
		p.together(func() {
			for ; l.count != l.limit; sent++ {
				l.post(text("m"), presettled)
			}
		})
		if sent > 10_000 {
			t.Fatalf("credit still comes after %d unstored messages", sent)
		}
	}
	beats := p.heartbeats
	p.until(func() bool { return p.heartbeats >= beats+3 })
	want(t, "credit", l.limit-l.count, uint32(0))
	r.store.resume()
	l.put(text("last"))
	want(t, "messages", len(r.waiting("plain")), sent+1)
}

func TestBeginAttachAndFlowInOnePiece(t *testing.T) {
	r := start(t)
	r.put("plain", texts("a a a a")...)
	for _, nextIncoming := range []any{nil, uint32(0)} {
		for _, count := range []any{nil, uint32(0)} {
			p := r.connect()
			var l *link
			p.together(func() {
				p.session = p.begin(fields{beginNextOutgoing: uint32(1)})
				l = p.attach(asReceiver, "plain")
				l.grant(1, fields{flowNextIncoming: nextIncoming, flowCount: count})
			})
			want(t, "the first delivery-id", l.await(1)[0].id, uint32(0))
			want(t, "next-outgoing-id", at(p.begun, beginNextOutgoing), uint32(0))
		}
	}
}

func smallBudget(s *settings) { s.PendingBytes = 1 << 20 }

func TestWindowsAreRenewedWithoutAStall(t *testing.T) {
	r := start(t, smallBudget)
	p := r.dial()
	window := int(number(at(p.begun, beginWindow)))
	l := p.sender("plain")
	l.put(slices.Repeat(texts("m"), 10*window)...)
	_, first := l.first()
	m := bulky(10 * window)
	l.frame(nil, first, more)
	for b := range slices.Chunk(m, 1) {
		l.frame(b, more)
	}
	l.frame(nil)
	l.put(text("last"))
	want(t, "messages", len(r.waiting("plain")), 10*window+2)
}

func TestOverrunningTheWindowEndsOnlyThatSession(t *testing.T) {
	r := start(t, smallBudget)
	p := r.dial()
	rude := p.begin()
	l := rude.sender("plain")
	r.store.stall()
	sent := 0
	for ; rude.ended == nil; sent++ {
		if sent > 100 {
			t.Fatal("the window never closed")
		}
		rude.limit = rude.nextOutgoing + 1
		l.post(bulky(100 << 10))
		p.catchUp()
	}
	wantError(t, at(rude.ended, 0), "amqp:session:window-violation")
	r.store.resume()
	p.sender("plain").put(text("last"))
	want(t, "messages", len(r.waiting("plain")), sent)
}

func TestDispositionRangesWrapAndCostOnlyTheirDeliveries(t *testing.T) {
	r := start(t)
	p := r.dial()
	const beforeWrap = uint32(math.MaxUint32 - 1)
	s := p.begin(fields{beginNextOutgoing: beforeWrap})
	in := s.sender("plain", settleSecond)
	in.put(texts("a b c d")...)
	s.say(list(codeDisposition, asSender, beforeWrap, uint32(1), true, accepted))
	in.put(text("e"))

	l := p.receiver("plain")
	l.take(5)
	p.say(list(codeDisposition, asReceiver, beforeWrap, uint32(1), true, accepted))
	p.together(func() {
		for range 1000 { // hours of work, if the broker counted through them
			p.say(list(codeDisposition, asReceiver, uint32(3), uint32(math.MaxInt32), true, accepted))
		}
	})
	l.detach(closing)
	r.wantWaiting("plain", "c")
}

func TestSendersDeliveryCountWraps(t *testing.T) {
	r := start(t)
	l := r.dial().sender("plain", attachWith(fields{attachCount: uint32(4294967290)}))
	l.put(slices.Repeat(texts("m"), 20)...)
	want(t, "messages", len(r.waiting("plain")), 20)
	l.put(slices.Repeat(texts("m"), int(l.limit-l.count)+1)...) // needs credit renewed beyond the wrap
}

func TestMessageInSmallFramesArrivesWhole(t *testing.T) {
	r := start(t)
	m := bulky(1 << 20)
	p := r.dial(fields{openMaxFrame: uint32(512)})
	l, other := p.sender("plain"), p.sender("jobs")
	out := p.receiver("plain")
	credit := l.limit
	for _, style := range []string{"omitted", "repeated", "empty last frame", "interleaved"} {
		id, first := l.first()
		pieces := slices.Collect(slices.Chunk(m, 470))
		if style == "empty last frame" {
			pieces = append(pieces, nil)
		}
		p.together(func() {
			for i, piece := range pieces {
				l.frame(piece, first, fields{transferMore: i < len(pieces)-1})
				if style != "repeated" {
					first = nil
				}
				if style == "interleaved" && i%1000 == 0 {
					other.post(job("j", 1))
				}
			}
		})
		want(t, style, l.outcome(id), accepted)
		if ds := out.drain(2); len(ds) != 1 || !bytes.HasSuffix(ds[0].payload, m) {
			t.Fatalf("%s: the message did not come back once and unchanged", style)
		}
	}
	l.session.flow(fields{flowHandle: l.handle, flowEcho: true})
	p.catchUp()
	want(t, "credit left", l.limit-l.count, credit-4)
	r.wantWaiting("jobs", "j j j")
}

func TestAbortedMessagesLeakNeitherCreditNorMemory(t *testing.T) {
	r := start(t)
	p := r.dial()
	l := p.sender("plain")
	p.catchUp()
	aborts := int(l.limit) + 1000
	p.together(func() {
		for range aborts {
			_, first := l.first()
			l.frame([]byte("half"), first, more)
			l.frame([]byte("a message"), more)
			l.frame(nil, fields{transferAborted: true})
		}
	})
	l.put(text("whole"))
	want(t, "pending bytes", r.server.Pending(), int64(0))
	r.wantWaiting("plain", "whole")
}

func TestOversizedFrameClosesWithAFramingError(t *testing.T) {
	p := start(t).dial()
	most := number(at(p.opened, openMaxFrame))
	if most < 128<<10 {
		t.Fatalf("the broker's max-frame-size is only %d", most)
	}
	p.sender("plain").frame(make([]byte, most))
	wantError(t, p.closeError(), "amqp:connection:framing-error", "max-frame-size")
}

func TestOversizedMessageDetachesBeforeItIsComplete(t *testing.T) {
	r := start(t, func(s *settings) { s.MessageSize = 10_000 })
	p := r.dial()
	l := p.sender("plain")
	want(t, "max-message-size", at(l.attached, attachMaxSize), uint64(10_000))
	_, first := l.first()
	l.frame(make([]byte, 6000), first, more)
	l.frame(make([]byte, 6000), more)
	wantError(t, l.detachError(), "amqp:link:message-size-exceeded", "10000", "--max-message-size")
	refused := r.core.Rejections(&access.Client{}, "plain")
	want(t, "the rejection", refused[0].Reason, "amqp:link:message-size-exceeded: the message exceeds the limit of 10000 bytes (--max-message-size)")
	p.sender("plain").put(text("small"))
	want(t, "pending bytes", r.server.Pending(), int64(0))
	r.wantWaiting("plain", "small")
}

func TestMessageTooLargeForItsReceiverStaysQueued(t *testing.T) {
	r := start(t)
	for _, mode := range []term{attachWith(nil), settledMode} {
		r.put("plain", text("small"), bulky(5000))
		l := r.dial().receiver("plain", mode, attachWith(fields{attachMaxSize: uint64(1000)}))
		l.grant(2)
		wantError(t, l.detachError(), "amqp:link:message-size-exceeded", "1000")
		wantNames(t, l.arrived, "small")
		left := r.dial().receiver("plain", settledMode).drain(5)
		if last := left[len(left)-1]; len(last.payload) < 5000 || last.count() != 0 {
			t.Errorf("the last message left has %d bytes and delivery-count %d", len(last.payload), last.count())
		}
	}
}

func TestHeartbeatsGoOnDuringALongSyncOrScan(t *testing.T) {
	r := start(t)
	r.put("jobs", job("a", 1))
	r.restart()
	p := r.dial(fields{openIdle: uint32(100)})
	beat := func() {
		t.Helper()
		seen := p.heartbeats
		p.until(func() bool { return p.heartbeats >= seen+3 })
	}
	beat()

	var l *link
	release := r.stallScan(func() { l = p.receiver("jobs?sp=rank > 0") })
	l.grant(1)
	beat()
	release()
	wantNames(t, l.await(1), "a")

	for address, m := range map[string][]byte{"plain": text("m"), "$define": text("DEFINE QUEUE late; END;")} {
		in := p.sender(address)
		r.store.stall()
		id := in.post(m)
		beat()
		r.store.resume()
		want(t, address, in.outcome(id), accepted)
	}
}

func TestSilentClientIsClosedAndItsMessagesReturn(t *testing.T) {
	r := start(t, func(s *settings) { s.IdleTimeout = time.Second })
	r.put("plain", text("a"))
	p := r.dial()
	p.receiver("plain").next()
	wantError(t, p.closeError(), "amqp:resource-limit-exceeded", "--idle-timeout")
	p.drop()
	want(t, "delivery-count", r.wantWaiting("plain", "a")[0].count(), 1)
}

func TestClientIsNotSilentWhileTheBrokerIsNotListening(t *testing.T) {
	r := start(t, func(s *settings) { s.IdleTimeout = time.Second })
	p := r.dial(fields{openIdle: uint32(200)})
	l := p.sender("$define")
	r.store.stall()
	id := l.post(text("DEFINE QUEUE late; END;"))
	for began := time.Now(); time.Since(began) < 1500*time.Millisecond; p.say(nil) {
		seen := p.heartbeats
		p.until(func() bool { return p.heartbeats > seen })
	}
	r.store.resume()
	want(t, "outcome", l.outcome(id), accepted)
}
