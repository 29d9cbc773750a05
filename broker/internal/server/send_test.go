package server_test

import (
	"errors"
	"math"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/journal"
)

func subject(s string) section  { return properties(fields{propertySubject: s}) }
func to(address string) section { return properties(fields{propertyTo: address}) }

func TestTypeComesFromLinkThenPropertyThenSubject(t *testing.T) {
	p := start(t).dial()
	for _, c := range []struct {
		queue, query string
		message      []byte
		typ          any
	}{
		{"mixed", "?type=Note", note("n", subject("Job")), "Note"},
		{"mixed", "?type=Note", note("n", props("jpmq_type", "Note")), "Note"},
		{"mixed", "", note("n", props("jpmq_type", "Note"), subject("Job")), "Note"},
		{"mixed", "", job("j", 1, subject("Job")), "Job"},
		{"jobs", "", job("j", 1, subject("Note")), "Job"},
		{"plain", "?type=Job", job("j", 1), "Job"},
		{"plain", "", note("n", props("jpmq_type", "Note")), "Note"},
		{"plain", "", note("n", subject("Note")), nil},
	} {
		p.sender(c.queue + c.query).put(c.message)
		want(t, "type", p.receiver(c.queue).next().annotation("x-opt-jpmq-type"), c.typ)
	}
}

func TestPriorityComesFromPropertyThenHeaderThenPCF(t *testing.T) {
	r := start(t)
	r.define(`DEFINE QUEUE deaf; ACCEPT Job PRIORITY 1 / rank; SET header_priority = FALSE; END;`)
	p := r.dial()
	in := func(priority uint8) section { return header(fields{headerPriority: priority}) }
	for _, c := range []struct {
		queue    string
		message  []byte
		priority any
	}{
		{"jobs", job("j", 50, in(9), props("jpmq_priority", -2.5)), -2.5},
		{"jobs", job("j", 50, props("jpmq_priority", uint8(7))), 7.0},
		{"jobs", job("j", 50, props("jpmq_priority", codec.Decimal32{0x31, 0x80, 0xA0, 0x22})), 409.94},
		{"jobs", job("j", 50, in(9)), 9.0},
		{"jobs", job("j", 50, in(0)), 50.0},
		{"jobs", job("j", 50, in(4)), 50.0},
		{"deaf", job("j", 2, in(9)), 0.5},
		{"deaf", job("j", 0), nil},
		{"plain", text("m", in(0)), 0.0},
		{"plain", text("m"), 4.0},
	} {
		p.sender(c.queue).put(c.message)
		want(t, "priority", p.receiver(c.queue).next().annotation("x-opt-jpmq-priority"), c.priority)
	}
}

func TestRefusedSendIsRejectedWithItsReasonAndStoresNothing(t *testing.T) {
	r := start(t)
	r.define(`
		DEFINE MESSAGETYPE Order; NODE order; lines: REFERENCE TO line; END; NODE line; price: REAL; END; ROOT order; END;
		DEFINE QUEUE orders; ACCEPT Order; END;
		DEFINE QUEUE full; SET max_messages = 1; END;
		DEFINE QUEUE memory; SET durable = FALSE; END;`)
	r.put("full", text("first"))
	native := map[string]any{"lines": []any{map[string]any{"price": 1.5}, map[string]any{"price": true}}}
	p := r.dial()
	for _, c := range []struct {
		address         string
		message         []byte
		condition, text string
	}{
		{"orders", text(`{"lines": [{"price": 1}, {"price": 2}, {"price": "9,80"}]}`), invalidField, `Order: lines[2].price: expected REAL, got string "9,80"`},
		{"orders", message(value(native)), invalidField, "lines[1].price: expected REAL"},
		{"mixed", note("n"), invalidField, "Job, Note"},
		{"mixed?type=Job", note("n", props("jpmq_type", "Note")), invalidField, "Job, Note"},
		{"plain?type=Job", note("n"), invalidField, "rank"},
		{"plain", text("m", props("jpmq_priority", "9")), invalidField, "jpmq_priority"},
		{"plain", text("m", props("jpmq_priority", math.NaN())), invalidField, "jpmq_priority"},
		{"plain", text("m", props("jpmq_priority", math.Inf(1))), invalidField, "jpmq_priority"},
		{"plain", text("m", annotations("x-opt-delivery-delay", "soon")), invalidField, "x-opt-delivery-delay"},
		{"plain", []byte("not AMQP"), "amqp:decode-error", ""},
		{"plain", text("cut short")[:8], "amqp:decode-error", ""},
		{"full", text("m"), limitExceeded, "max_messages"},
		{"memory", text("m", header(fields{headerDurable: true})), "amqp:precondition-failed", "durable"},
		{"", text("m", to("nowhere?create=false")), notFound, "nowhere"},
		{"", text("m"), invalidField, "to field"},
	} {
		l := p.sender(c.address)
		wantRejected(t, l.send(c.message), c.condition, c.text)
		l.post(c.message, presettled) // the link is still there, and now has no other way to tell
		wantError(t, l.detachError(), c.condition, c.text)
	}
	wantRejected(t, p.sender("plain").send(text("m"), fields{transferFormat: uint32(7)}), "amqp:decode-error", "message-format")
	p.close()
	r.restart()
	for _, queue := range []string{"orders", "mixed", "plain", "memory"} {
		want(t, queue, len(r.waiting(queue)), 0)
	}
	r.wantWaiting("full", "first")
}

func TestEmptyBodiesPassOnlyUntypedQueues(t *testing.T) {
	r := start(t)
	empty := [][]byte{message(subject("no body")), message(value(nil)), message(data([]byte{}))}
	l := r.dial().sender("jobs")
	for _, m := range empty {
		wantRejected(t, l.send(m), invalidField, "Job: expected a map or a JSON object, got ")
	}
	l.put(job("a", 1))
	r.wantWaiting("jobs", "a")
	r.put("plain", empty...)
	want(t, "messages", len(r.waiting("plain")), len(empty))
}

func TestAcceptedSurvivesACrashUnlessTheQueueIsInMemory(t *testing.T) {
	r := start(t)
	r.define(`DEFINE QUEUE memory; SET durable = FALSE; END;`)
	r.put("memory", text("gone"))
	r.put("events", job("unheard", 1))
	r.dial().sender("plain").put(text("a", header(fields{headerDurable: false})))
	r.crash()
	r.wantWaiting("memory", "")
	want(t, "first-acquirer after a crash", r.wantWaiting("plain", "a")[0].firstAcquirer(), false)
}

func TestNothingIsAnsweredBeforeItsSync(t *testing.T) {
	// Each case prepares, and returns the act and a check for the broker's answer to it.
	type steps = func(p *peer) (act func(), answered func() bool)
	sendTo := func(address string, m []byte) steps {
		return func(p *peer) (func(), func() bool) {
			l := p.sender(address)
			return func() { l.post(m) }, func() bool { return len(p.outcomes) > 0 }
		}
	}
	acceptThen := func(last codec.Described, answer func(*link) any) steps {
		return func(p *peer) (func(), func() bool) {
			d := p.receiver("plain").next()
			return func() { d.settle(accepted); p.say(last) }, func() bool { return answer(d.link) != nil }
		}
	}
	for name, prepare := range map[string]steps{
		"send":   sendTo("plain", text("m")),
		"relay":  sendTo("", text("m", to("plain"))),
		"define": sendTo("$define", text("DEFINE QUEUE q; END;")),
		"detach": acceptThen(list(codeDetach, uint32(0), true), func(l *link) any { return l.detached }),
		"end":    acceptThen(list(codeEnd), func(l *link) any { return l.session.ended }),
		"close":  acceptThen(list(codeClose), func(l *link) any { return l.session.peer.closed }),
		"delivery of a send": func(p *peer) (func(), func() bool) {
			in, out := p.sender("jobs"), p.receiver("jobs")
			return func() { out.grant(1); in.post(job("j", 1)) }, func() bool { return len(out.arrived) > 0 }
		},
		"settled delivery": func(p *peer) (func(), func() bool) {
			l := p.receiver("plain", settledMode)
			return func() { l.grant(1) }, func() bool { return len(l.arrived) > 0 }
		},
		"second settlement": func(p *peer) (func(), func() bool) {
			d := p.receiver("plain", settleSecond).next()
			return func() { d.update(accepted) }, func() bool { return len(p.settling) > 0 }
		},
		"durable subscription": func(p *peer) (func(), func() bool) {
			return func() { p.attach(asReceiver, "events", durable) }, func() bool { return p.links[0].attached != nil }
		},
		"discharge": func(p *peer) (func(), func() bool) {
			c := p.coordinator()
			id := c.declare()
			p.receiver("plain").next().update(inTxn(id, accepted))
			return func() { c.post(commitOf(id)) }, func() bool { return len(p.outcomes) > 1 || len(p.settling) > 0 }
		},
		"named commit": func(p *peer) (func(), func() bool) {
			c := p.sender("$txn")
			c.put(message(subject("begin"), props("jpmq_txn", "t")))
			commit := message(subject("commit"), props("jpmq_txn", "t"), value([]any{p.receiver("plain").next().tag}))
			return func() { c.post(commit) }, func() bool { return len(p.outcomes) > 1 }
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.put("plain", text("a"))
			p := r.dial(fields{openIdle: uint32(50)})
			act, answered := prepare(p)
			r.store.stall()
			act()
			eventually(t, "the store has work", func() bool { return r.store.backlog() > 0 })
			// Heartbeats come only when the broker has nothing else to say.
			p.until(func() bool { return p.in.Buffered() == 0 })
			beats := p.heartbeats
			p.until(func() bool { return p.heartbeats >= beats+3 || answered() })
			want(t, "answered before the sync", answered(), false)
			r.store.resume()
			p.until(answered)
		})
	}
}

func TestFailedStoreAcknowledgesNothing(t *testing.T) {
	r := start(t)
	p := r.dial()
	l := p.sender("plain")
	r.store.fail(errors.New("sync: input/output error"))
	l.post(text("m"))
	wantError(t, p.closeError(), "amqp:internal-error", "in doubt", "input/output error")
	want(t, "outcomes", len(p.outcomes), 0)
	p.drop()
}

func TestADeposedLeaderClosesTheConnectionAndNotTheLink(t *testing.T) {
	r := start(t)
	r.put("plain", text("m"))
	p := r.dial()
	l := p.receiver("plain")
	r.store.failReads(journal.ErrNotLeader)
	l.grant(1)
	wantError(t, p.closeError(), "amqp:connection:forced", "connect again")
	p.drop()
}

func TestRelayRoutesEachMessageByItsAddress(t *testing.T) {
	r := start(t)
	p := r.dial()
	sub := p.receiver("events")
	l := p.sender("")
	l.put(note("n", to("queue://mixed?type=Note")), job("e", 1, to("topic://events")), text("t", to("fresh")),
		text("DEFINE QUEUE relayed; END;", to("$define")), text("unheard", to("news"), annotations("x-opt-jms-dest", int8(1))))
	wantRejected(t, l.send(text("m", to("jobs"))), invalidField, "Job")
	wantRejected(t, l.send(text("m", to("jobs.small"))), invalidField, "view")
	wantRejected(t, l.send(text("m", to("plain?sp=TRUE"))), invalidField, "receivers")
	r.wantWaiting("mixed", "n")
	r.wantWaiting("fresh", "t")
	wantNames(t, sub.drain(9), "e")
	p.sender("relayed?create=false")
	p.sender("topic://news?create=false")

	for i := range 100 { // more than a relay remembers
		l.post(text("m", to("q"+string(rune('A'+i%26))+string(rune('A'+i/26)))))
	}
	l.put(text("u", to("fresh")))
	r.wantWaiting("fresh", "t u")
	r.wantWaiting("qVD", "m")
}

func TestDefineOverAMQP(t *testing.T) {
	r := start(t)
	p := r.dial()
	l := p.sender("$define")
	l.put(text("DEFINE QUEUE a; END;"), message(value([]byte("DEFINE QUEUE b; END;"))),
		message(data([]byte("\xef\xbb\xbfDEFINE QUEUE ")), data([]byte("c;\r\nEND;"))))
	wantRejected(t, l.send(text("DEFINE QUEUE d; END;\nDEFINE QUEUE e; ACCEPT Jbo; END;")), invalidField, "Jbo", "Job", "^")
	wantRejected(t, l.send(message(value(5))), invalidField, "definition text")
	var early *link
	p.together(func() {
		l.post(text("DEFINE QUEUE f; ACCEPT Job; END;"))
		early = p.attach(asSender, "f?type=Job")
	})
	early.granted(attachTarget)
	r.crash()
	p = r.dial()
	for _, name := range []string{"a", "b", "c"} {
		p.sender(name + "?create=false")
	}
	p.attach(asSender, "d?create=false").wantRefused(notFound)
}

func TestRedefinitionDetachesTheLinksThatNoLongerFit(t *testing.T) {
	r := start(t)
	r.put("jobs", job("a", 1))
	p := r.dial()
	view, auto := p.receiver("jobs.small"), p.sender("auto")
	view.next()
	r.define(`DEFINE VIEW jobs.small; FROM jobs; SP rank < 5; END; DEFINE VIEW auto; FROM jobs; END;`)
	wantError(t, view.detachError(), deleted, "jobs.small")
	wantError(t, auto.detachError(), deleted, "auto")
	p.catchUp()
	want(t, "delivery-count", r.wantWaiting("auto", "a")[0].count(), 0)
}
