package server_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestBareMessageIsDeliveredByteForByte(t *testing.T) {
	r := start(t)
	// A body in a wider encoding than it needs, which re-encoding would shorten.
	bare := append(message(subject("s"), props("z", 1, "a", sym("x"))), "\x00\x80\x00\x00\x00\x00\x00\x00\x00\x77\xb1\x00\x00\x00\x01m"...)
	const hour = uint32(3_600_000)
	envelope := message(header(fields{headerDurable: true, headerTTL: hour}), deliveryAnnotations("x-opt-hop", 1),
		annotations("x-opt-jms-msg-type", int8(5), "x-opt-jpmq-priority", 99.0, "x-opt-jpmq-type", "Forged"))
	r.put("plain", append(envelope, bare...))
	sent := time.Now()
	r.restart()
	waited := uint32(time.Since(sent).Milliseconds())
	d := r.dial().receiver("plain").next()
	if !bytes.HasSuffix(d.payload, bare) {
		t.Errorf("got %x, want it to end in %x", d.payload, bare)
	}
	if ttl := number(at(d.section(codeHeader), headerTTL)); ttl > hour-waited || ttl < hour/2 {
		t.Errorf("the ttl is %d ms after %d ms", ttl, waited)
	}
	want(t, "settled", d.settled, false)
	want(t, "durable", at(d.section(codeHeader), headerDurable), true)
	want(t, "delivery annotations", d.section(codeDeliveryAnnotations).Value, nil)
	want(t, "the sender's annotation", d.annotation("x-opt-jms-msg-type"), int8(5))
	want(t, "priority", d.annotation("x-opt-jpmq-priority"), 4.0)
	want(t, "type", d.annotation("x-opt-jpmq-type"), nil)
}

func TestEveryPairOfSettleModesIsEchoedAndHonoured(t *testing.T) {
	const unsettled, settled, mixed, first, second = uint8(0), uint8(1), uint8(2), uint8(0), uint8(1)
	r := start(t)
	for _, send := range []uint8{unsettled, settled, mixed} {
		for _, receive := range []uint8{first, second} {
			p := r.dial()
			modes := attachWith(fields{attachSendMode: send, attachReceiveMode: receive})
			in, out := p.sender("plain", modes), p.receiver("plain", modes)
			for _, l := range []*link{in, out} {
				want(t, "modes", []any{at(l.attached, attachSendMode), at(l.attached, attachReceiveMode)}, []any{send, receive})
			}
			id := in.post(text("m"), fields{transferSettled: send == settled})
			d := out.next()
			want(t, "the delivery is settled", d.settled, send == settled)
			if send == settled {
				want(t, "outcomes", len(p.outcomes), 0)
			} else {
				want(t, "outcome", in.outcome(id), accepted)
				want(t, "the broker settled first", at(p.outcomes[id], 3) == true, receive == first)
				d.update(accepted)
				want(t, "settlement", d.settlement(), accepted)
			}
			r.crash()
			r.wantWaiting("plain", "")
		}
	}
}

func TestOutcomesHaveTheirEffectsAcrossARestart(t *testing.T) {
	for name, c := range map[string]struct {
		outcome       any
		waiting, dead string
		count         int
	}{
		"accepted":           {accepted, "b", "", 0},
		"released":           {released, "a b", "", 0},
		"modified":           {modified, "a b", "", 0},
		"failed":             {failed, "a b", "", 1},
		"undeliverable here": {notHere, "a b", "", 0},
		"rejected":           {rejected, "b", "a", 1},
		"settled with none":  {nil, "a b", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.put("jobs", job("a", 1), job("b", 1))
			p := r.dial()
			p.receiver("jobs").next().settle(c.outcome)
			p.close()
			for range 2 {
				for _, d := range append(r.wantWaiting("jobs", c.waiting), r.wantWaiting("jobs.dead", c.dead)...) {
					if want(t, "first-acquirer", d.firstAcquirer(), d.name() == "b"); d.name() == "a" {
						want(t, "delivery-count", d.count(), c.count)
					}
				}
				r.restart()
			}
		})
	}
}

func TestModifiedKeepsAMessageFromOneLinkAndStoresAnnotations(t *testing.T) {
	r := start(t)
	r.put("plain", text("a", annotations("x-opt-kept", "old", "x-opt-changed", "old")), text("b"))
	p := r.dial()
	l := p.receiver("plain")
	l.next().settle(with(notHere, fields{2: symbolMap("x-opt-changed", "new", "x-opt-added", "new")}))
	wantNames(t, l.drain(9), "b")
	wantNames(t, p.receiver("plain").drain(9), "a")
	p.close()
	r.restart()
	d := r.wantWaiting("plain", "a b")[0]
	want(t, "annotations", []any{d.annotation("x-opt-kept"), d.annotation("x-opt-changed"), d.annotation("x-opt-added")}, []any{"old", "new", "new"})
}

func TestDeliveryWithoutAnOutcomeTakesTheDefault(t *testing.T) {
	r := start(t)
	oops := list(codeError, sym("amqp:internal-error"))
	for i, ending := range []struct {
		end   func(*peer, *link)
		count int
	}{
		{func(_ *peer, l *link) { l.detach(closing) }, 0},
		{func(_ *peer, l *link) { l.detach(keeping) }, 0},
		{func(p *peer, _ *link) { p.end() }, 0},
		{func(p *peer, _ *link) { p.close() }, 0},
		{func(p *peer, l *link) { p.say(list(codeDetach, l.handle, true, oops)); l.detachError() }, 1},
		{func(p *peer, _ *link) { p.say(list(codeClose, oops)); p.closeError() }, 1},
		{func(p *peer, _ *link) { p.drop() }, 1},
	} {
		for j, c := range []struct {
			asked, echoed any
			count         int
		}{{nil, nil, ending.count}, {accepted, nil, ending.count}, {rejected, nil, ending.count}, {released, released, 0}, {failed, failed, ending.count}} {
			queue := fmt.Sprintf("ending%d.default%d", i, j)
			p := r.dial()
			p.sender(queue).put(text("a"))
			l := p.receiver(queue, sourceWith(fields{sourceDefault: c.asked}))
			want(t, queue+": the echoed default", codeOf(at(l.attached, attachSource, sourceDefault)), codeOf(c.echoed))
			l.next()
			ending.end(p, l)
			want(t, queue+": delivery-count", r.wantWaiting(queue, "a")[0].count(), c.count)
		}
	}
}

func TestShutdownReturnsDeliveriesAsReleased(t *testing.T) {
	r := start(t)
	r.put("plain", texts("a b c")...)
	polite, deaf := r.dial(), r.dial()
	polite.receiver("plain").next()
	deaf.receiver("plain").next()
	deaf.receiver("plain").next().settle(inTxn(deaf.coordinator().declare(), accepted))
	deaf.catchUp()
	stopped := make(chan struct{})
	go func() { defer close(stopped); r.stop() }()
	wantError(t, polite.closeError(), "amqp:connection:forced", "shutting down")
	polite.say(list(codeClose))
	<-stopped
	r.open()
	for _, d := range r.wantWaiting("plain", "a b c") {
		want(t, "delivery-count", d.count(), 0)
	}
}

func TestEachCreditTakesTheBestMessageAtThatMoment(t *testing.T) {
	r := start(t)
	r.put("jobs", slices.Repeat([][]byte{job("low", 1)}, 100)...)
	p := r.dial()
	l := p.receiver("jobs")
	wantNames(t, l.take(1), "low")
	r.put("jobs", job("high", 2))
	high := wantNames(t, l.take(1), "high")[0]
	p.together(func() { // an outcome takes effect before the frames behind it
		high.settle(released)
		l.grant(1)
	})
	wantNames(t, l.await(1), "high")
	wantNames(t, r.dial().receiver("jobs").take(1), "low")
}

func TestConsumersTakeTurns(t *testing.T) {
	r := start(t)
	links := []*link{r.dial().receiver("plain"), r.dial().receiver("plain")}
	for _, l := range links {
		l.grant(100)
		l.wantNothing()
	}
	in := r.dial().sender("plain")
	for i := range 6 {
		in.put(text("m"))
		links[i%2].await(1)
	}
}

func TestOppositeOrdersEachGetTheirBestAndShareNothing(t *testing.T) {
	r := start(t)
	r.put("jobs", job("a", 1), job("b", 2), job("c", 3), job("d", 4), job("e", 5))
	up, down := r.dial().receiver("jobs?of=rank ASC"), r.dial().receiver("jobs?of=rank DESC")
	wantNames(t, up.take(2), "a b")
	wantNames(t, down.take(2), "e d")
	wantNames(t, up.drain(9), "c")
	wantNames(t, down.drain(9), "")
}

func TestAgeingLetsAnOldMessageThroughAFlood(t *testing.T) {
	r := start(t)
	p := r.dial()
	in, out := p.sender("jobs"), p.receiver("jobs?of=@priority - 1000 * EPOCH(@enqueued)") // one rank a millisecond
	in.put(job("old", 0))
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		in.put(job("high", 50))
		if out.next().name() == "old" {
			return
		}
	}
	t.Fatal("the old message never came")
}

func TestRareMatchArrivesFromADeepBacklogWhileOthersMove(t *testing.T) {
	backlog := 10_000
	if os.Getenv("JPMQ_LONG") == "1" {
		backlog = 1_000_000
	}
	r := start(t)
	in := r.dial().sender("jobs")
	hay := slices.Repeat([][]byte{job("hay", 2)}, 1000)
	for range backlog / len(hay) {
		in.put(hay...)
	}
	in.put(job("needle", 1))
	in.session.peer.close()
	began := time.Now()
	r.wantWaiting("jobs?sp=name LIKE 'n%'", "needle")
	t.Logf("found behind %d messages in %v", backlog, time.Since(began))

	r.restart()
	p := r.dial()
	var l *link
	release := r.stallScan(func() { l = p.receiver("jobs?sp=name LIKE 'n%'") })
	l.grant(5, fields{flowDrain: true})
	p.sender("jobs").put(job("new", 0))
	wantNames(t, p.receiver("jobs").take(2), "hay hay")
	l.wantNothing() // a partly built order would offer the new one
	want(t, "the answer to the drain", l.drained, nil)
	release()
	l.until(func() bool { return l.drained != nil })
	wantNames(t, l.arrived, "needle new")
}

func TestPoisonMessageWaitsOutItsDelayThenIsDeadLettered(t *testing.T) {
	r := start(t)
	r.define(`DEFINE QUEUE work; ACCEPT Job PRIORITY rank; SET retry_delay = '1s'; SET max_deliveries = 2; END;`)
	r.put("work", job("poison", 9), job("a", 1))
	p := r.dial()
	l := p.receiver("work")
	d := l.next()
	failedAt := time.Now()
	p.together(func() { d.settle(failed); l.grant(1) })
	wantNames(t, l.await(1), "a")[0].settle(accepted)
	p.close()
	r.restart()
	p = r.dial()
	d = wantNames(t, p.receiver("work").take(1), "poison")[0]
	if waited := time.Since(failedAt); waited < 999*time.Millisecond {
		t.Errorf("the retry came after %v", waited)
	}
	d.settle(failed)
	d = wantNames(t, p.receiver("work.dead").take(1), "poison")[0]
	if reason := fmt.Sprint(d.annotation("x-opt-jpmq-dead-reason")); !strings.Contains(reason, "max_deliveries") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestDeadLettersKeepTheirTypeAndRank(t *testing.T) {
	r := start(t)
	r.define(`
		DEFINE QUEUE first; ACCEPT Job PRIORITY rank; SET dead_letter = 'second'; END;
		DEFINE QUEUE second; ACCEPT Note; SET max_messages = 1; SET dead_letter = 'third'; END;
		DEFINE QUEUE third; END;`)
	r.put("first", job("a", 7, header(fields{headerTTL: uint32(3_600_000)})), job("b", 8))
	p := r.dial()
	for _, d := range p.receiver("first").take(2) {
		d.settle(list(codeRejected, list(codeError, sym("app:bad"), "no such customer")))
	}
	p.catchUp()
	d := wantNames(t, p.receiver("second?type=Job&sp=rank = 7").drain(9), "a")[0]
	want(t, "priority", d.annotation("x-opt-jpmq-priority"), 7.0)
	want(t, "origin", d.annotation("x-opt-jpmq-dead-from"), "first")
	want(t, "ttl", at(d.section(codeHeader), headerTTL), nil)
	if reason := fmt.Sprint(d.annotation("x-opt-jpmq-dead-reason")); !strings.Contains(reason, "no such customer") {
		t.Errorf("the reason is %q", reason)
	}
	d.settle(rejected)
	last := p.receiver("third")
	last.next().settle(rejected)
	wantNames(t, last.drain(9), "")
	r.wantWaiting("third", "a")
	r.wantWaiting("second", "b")
	p.receiver("jobs.dead?sp=rank > 1") // has the only type of jobs
}

func TestAnnotationsScheduleMessagesAndRetries(t *testing.T) {
	r := start(t)
	l := r.dial().receiver("plain")
	const delay = 100 * time.Millisecond
	for _, schedule := range []func(due time.Time) (string, any){
		func(due time.Time) (string, any) { return "x-opt-delivery-time", due },
		func(due time.Time) (string, any) { return "x-opt-delivery-time", due.UnixMilli() },
		func(time.Time) (string, any) { return "x-opt-delivery-delay", delay.Milliseconds() },
	} {
		var d *delivery
		for _, enqueue := range []func(key string, v any){
			func(key string, v any) { r.put("plain", text("m", annotations(key, v))) },
			func(key string, v any) { d.settle(with(modified, fields{2: symbolMap(key, v)})) },
		} {
			due := time.Now().Add(delay).Truncate(time.Millisecond)
			enqueue(schedule(due))
			if d = l.next(); time.Now().Before(due) {
				t.Errorf("the message came %v early", time.Until(due))
			}
		}
		d.settle(accepted)
	}
}
