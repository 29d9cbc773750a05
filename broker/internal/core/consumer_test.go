package core_test

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

func TestConsumersTakeTurns(t *testing.T) {
	for name, requests := range map[string][]link{
		"one view":    {at("q"), at("q"), at("q")},
		"three views": {at("q"), at("q").where("n > 0"), at("q").by("n")},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, jobQueue(""))
			var links []*receiver
			for _, req := range requests {
				links = append(links, r.attach(req))
				links[len(links)-1].pull(100)
			}
			check := func(want int) {
				t.Helper()
				for i, k := range links {
					if got := len(k.pull(100)); got != want {
						t.Errorf("consumer %d got %d messages, want %d", i, got, want)
					}
				}
			}
			for n := range 6 {
				r.send("q", job(n+1))
			}
			check(2)
			r.fill(30, job)
			check(10)
		})
	}
}

func TestMisspeltFieldRefusesTheLink(t *testing.T) {
	r := newRig(t, jobQueue(""))
	for _, req := range []link{at("q").where("prats = 1"), at("q").by("SUM(prats)")} {
		_, err := r.tryAttach(req)
		r.refused(err, fault.Invalid, "prats", "parts", "^")
	}
	if n := r.viewCount(); n != 0 {
		t.Errorf("refused links left %d views", n)
	}
	r.checkEmpty()
}

func TestEachCreditTakesTheBestOfItsMoment(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.fill(100, job)
	k := r.attach(at("q"))
	r.expect(k.pull(1), 100)
	r.send("q", job(1000))
	r.expect(k.pull(1), 1000)
}

func TestOppositeOrders(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.fill(5, job)
	up, down := r.attach(at("q").by("n ASC")), r.attach(at("q").by("n"))
	up.take(1, 2)
	down.take(5, 4)
	up.takeAll(3)
	down.takeAll()
}

func TestAgeingLetsAnOldMessageThrough(t *testing.T) {
	r := newRig(t, jobQueue(""))
	k := r.attach(at("q").by("@priority - EPOCH(@enqueued)"))
	r.send("q", job(1))
	for _, want := range []int{10, 10, 1} {
		r.clock.advance(4 * time.Second)
		r.send("q", job(10))
		r.decide(core.Accepted, k.take(want)...)
	}
}

func TestPoisonMessageBlocksNothing(t *testing.T) {
	r := newRig(t, jobQueue("SET max_deliveries = 4; SET retry_delay = '10s'; SET retry_delay_max = '25s';"))
	r.send("q", job(99))
	for _, delay := range []time.Duration{10 * time.Second, 20 * time.Second, 25 * time.Second} {
		r.decide(core.Failed, r.attach(at("q")).take(99)...)
		r.send("q", job(1))
		r.crash()
		r.clock.advance(delay - time.Millisecond)
		r.consume(at("q"), 1)
		r.clock.advance(time.Millisecond)
	}
	r.decide(core.Failed, r.attach(at("q")).take(99)...)
	r.shows(at("q"))
	want := sight{id: 99, typ: "Job", priority: "99", count: 4, reason: "max_deliveries: 4 deliveries failed", from: "q"}
	if got := r.shows(at("q.dead").where("n = 99"), 99)[0]; got != want {
		t.Errorf("the dead letter is %+v, want %+v", got, want)
	}
}

func TestBrowsingChangesNothing(t *testing.T) {
	r := newRig(t, jobQueue("SET group_by = key;"))
	r.send("q", keyed(1, "a"), keyed(3, "a"), job(2))
	before, lastID := r.shows(at("q"), 3, 2, 1), r.disk.LastID()
	for range 3 {
		r.shows(at("q").by("n ASC"), 1, 2, 3)
		r.decide(core.Rejected, r.attach(at("q").browsing()).takeAll(3, 2, 1)...)
	}
	r.must(r.Sync())
	if after := r.shows(at("q"), 3, 2, 1); !slices.Equal(after, before) || r.disk.LastID() != lastID {
		t.Errorf("before: %+v, after: %+v, with %d records written", before, after, r.disk.LastID()-lastID)
	}
	if got := r.read(r.attach(at("q")).takeAll(2, 1))[0]; !got.first || got.count != 0 {
		t.Errorf("delivered as %+v", got)
	}
}

func TestNeverDeliveredLate(t *testing.T) {
	r := newRig(t, jobQueue("SET ttl = '1s';"))
	r.send("q", job(1), job(2))
	k := r.attach(at("q"))
	unsent := k.drain(1)
	r.clock.jump(time.Second) // and the alarm is late
	r.shows(at("q"))
	k.takeAll()
	r.expect(unsent)
	r.consume(at("q.dead"), 2, 1)
}

func TestExpiryAfterACrashClaimsNoFirstAcquirer(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.send("q", job(1).header(message.Header{TTL: 1000, HasTTL: true}))
	r.attach(at("q")).take(1)
	r.crash()
	r.clock.advance(time.Second)
	if got := r.shows(at("q.dead"), 1)[0]; got.first {
		t.Errorf("the dead letter is %+v", got)
	}
}

func TestScheduledMessagesCostNoGoroutines(t *testing.T) {
	n := sized(5000, 1_000_000)
	r := newRig(t, jobQueue(""))
	before := runtime.NumGoroutine()
	r.fill(n, func(i int) *draft { return job(i).annotation("x-opt-delivery-delay", 1000+i) })
	if more := runtime.NumGoroutine() - before; more > 2 || len(r.clock.alarms) != 1 {
		t.Errorf("%d more goroutines and %d alarms", more, len(r.clock.alarms))
	}
	k := r.attach(at("q"))
	k.takeAll()
	r.clock.advance(1002 * time.Millisecond)
	k.takeAll(2, 1)
	r.clock.advance(time.Duration(n) * time.Millisecond) // more timers than one round takes
	if got := len(k.drain(plenty)); got != n-2 {
		t.Errorf("%d more fell due, want %d", got, n-2)
	}
}

func TestTransactionalOutcomeFreesItsPlaceUntilRollback(t *testing.T) {
	r := newRig(t, jobQueue("SET max_unsettled = 1;"))
	r.fill(3, job)
	k, txn := r.attach(at("q")), r.Begin()
	pledged := k.takeAll(3)[0]
	txn.Pledge(pledged)
	r.decide(core.Accepted, k.takeAll(2)...)
	txn.Rollback()
	k.takeAll()
	r.decide(core.Accepted, pledged)
	k.takeAll(1)
}
