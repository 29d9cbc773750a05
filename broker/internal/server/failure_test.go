package server_test

import (
	"fmt"
	"strings"
	"testing"
)

// likeJMS is the default outcome that Qpid JMS and ProtonJ2 name.
var likeJMS = sourceWith(fields{sourceDefault: failed})

func TestOrderlyEndCountsNoFailureAndStartsNoDelay(t *testing.T) {
	for name, end := range map[string]func(*rig, *peer, *link){
		"closing detach": func(_ *rig, _ *peer, l *link) { l.detach(closing) },
		"detach":         func(_ *rig, _ *peer, l *link) { l.detach(keeping) },
		"end":            func(_ *rig, p *peer, _ *link) { p.end() },
		"close":          func(_ *rig, p *peer, _ *link) { p.close() },
		"shutdown":       func(r *rig, _ *peer, _ *link) { r.restart() },
		"shutdown in a transaction": func(r *rig, p *peer, l *link) {
			l.next().settle(inTxn(p.coordinator().declare(), accepted))
			p.catchUp()
			r.restart()
		},
		"a message too large for the link": func(_ *rig, _ *peer, l *link) {
			l.grant(2)
			wantError(l.t, l.detachError(), "amqp:link:message-size-exceeded")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.define("DEFINE QUEUE work; SET max_deliveries = 1; SET retry_delay = '1h'; END;")
			r.put("work", text("a"), text("b"), text("c", props("padding", strings.Repeat("x", 500))), text("d", props("padding", strings.Repeat("x", 2000))))
			p := r.dial()
			l := p.receiver("work", likeJMS, attachWith(fields{attachMaxSize: uint64(1000)}))
			l.take(2)
			end(r, p, l)
			for _, d := range r.wantWaiting("work", "a b c d") {
				want(t, "delivery-count", d.count(), 0)
			}
		})
	}
}

// crashLoop runs a consumer that prefetches on some links of one connection, and accepts
// messages until it meets the poison. It returns how many crashes it took to empty the queue.
func crashLoop(r *rig, links int, transacted bool) (crashes int, done []string) {
	for {
		p := r.dial()
		c := p.coordinator()
		var ls []*link
		for range links {
			ls = append(ls, p.receiver("work", likeJMS))
		}
		for crashed := false; !crashed; {
			var ds []*delivery
			for _, l := range ls {
				ds = append(ds, l.drain(10/links)...)
			}
			if len(ds) == 0 {
				return crashes, done
			}
			for _, d := range ds {
				id := c.declare()
				if transacted {
					d.settle(inTxn(id, accepted))
				}
				if crashed = d.name() == "poison"; crashed {
					for _, l := range ls {
						l.drain(10) // its prefetch goes on while it works
					}
					break
				}
				if !transacted {
					d.settle(accepted)
				}
				c.put(commitOf(id))
				done = append(done, d.name())
			}
		}
		p.drop()
		if crashes++; crashes > 9 {
			r.t.Fatal("the poison does not die")
		}
	}
}

func TestOnlyThePoisonMessageDies(t *testing.T) {
	for _, c := range []struct {
		maxDeliveries, links, crashes int
		transacted                    bool
	}{{3, 1, 3, false}, {3, 1, 3, true}, {3, 2, 3, false}, {2, 2, 2, true}, {1, 1, 2, false}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			r := start(t)
			r.define(fmt.Sprintf("DEFINE QUEUE work; SET max_deliveries = %d; END;", c.maxDeliveries))
			r.put("work", texts("poison 1 2 3 4 5 6 7 8 9")...)
			crashes, done := crashLoop(r, c.links, c.transacted)
			want(t, "crashes", crashes, c.crashes)
			want(t, "accepted", strings.Join(done, " "), "1 2 3 4 5 6 7 8 9")
			r.wantWaiting("work.dead", "poison")
		})
	}
}

func TestIsolationOutlivesARestartAndHoldsUpNobodyElse(t *testing.T) {
	r := start(t)
	r.define("DEFINE QUEUE work; SET max_deliveries = 2; END;")
	r.put("work", texts("a b")...)
	p := r.dial()
	p.receiver("work").take(2)
	p.drop()
	r.crash()

	r.put("work", text("urgent", header(fields{headerPriority: uint8(9)})), text("c"))
	busy := r.dial().receiver("work")
	busy.grant(9)
	wantNames(t, busy.await(1), "urgent")
	busy.wantNothing()
	wantNames(t, r.dial().receiver("work").drain(9), "a")
	wantNames(t, r.dial().receiver("work").drain(9), "b")
	wantNames(t, busy.await(1), "c")
}

func TestDeletedQueueEndsItsIsolation(t *testing.T) {
	r := start(t)
	r.define("DEFINE TOPIC news; SET max_deliveries = 2; END; DEFINE QUEUE work; SET max_deliveries = 2; END;")
	me := fields{openContainer: "me"}
	p := r.dial(me)
	sub := p.receiver("news", durable, named("sub"))
	r.put("news", text("n"))
	r.put("work", text("w"))
	sub.next()
	p.receiver("work").next()
	p.drop()

	p = r.dial(me)
	sub, work := p.receiver("news", durable, named("sub")), p.receiver("work")
	sub.next().update(inTxn(p.coordinator().declare(), accepted))
	work.grant(1)
	work.wantNothing()
	sub.detach(closing)
	wantNames(t, work.await(1), "w")
}

func TestFailuresThatTheClientReportsNeedNoIsolation(t *testing.T) {
	r := start(t)
	r.define("DEFINE QUEUE work; SET max_deliveries = 2; END;")
	r.put("work", texts("a b c")...)
	p := r.dial()
	l := p.receiver("work")
	for range 2 {
		for _, d := range wantNames(t, l.drain(9), "a b c") {
			d.settle(failed)
		}
	}
	p.close()
	r.wantWaiting("work.dead", "a b c")
}
