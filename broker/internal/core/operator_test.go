package core_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/rejection"
	"github.com/jpmq/jpmq/broker/internal/status"
)

func (r *rig) status(name string) status.Node {
	r.t.Helper()
	s, err := r.Status(r.client, name)
	r.must(err)
	return s
}

func (r *rig) move(from, to string) admin.Tally {
	r.t.Helper()
	tally, err := admin.Move(r.t.Context(), r.Core, r.client, admin.Selection{Name: from}, to, false)
	r.must(err)
	return tally
}

func (r *rig) reject(req link, ids ...int) {
	r.t.Helper()
	k := r.attach(req)
	defer k.close()
	r.decide(core.Rejected, k.takeAll(ids...)...)
}

func TestEventsAreCountedAndTheirRatesLapse(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.send("q", job(4), job(3), job(2), job(1).header(message.Header{HasTTL: true, TTL: 500}))
	r.refused(r.trySend("q", text(9, `{}`)), fault.Invalid)
	r.shows(at("q"), 4, 3, 2, 1)
	k := r.attach(at("q"))
	held := k.take(4, 3, 2)
	r.decide(core.Accepted, held[0])
	r.must(r.commit(r.Begin(), settlements(core.Accepted, held[1])...))
	r.decide(core.Rejected, held[2])
	if rates := r.status("q").Rates; rates[meter.Enqueued] != 0 {
		t.Errorf("the second that is under way counts: %v", rates)
	}
	r.clock.advance(2 * time.Second)

	want := [meter.Events]uint64{meter.Enqueued: 4, meter.Delivered: 3, meter.Acknowledged: 2, meter.Refused: 1, meter.Died: 2, meter.Expired: 1}
	if s := r.status("q"); s.Totals != want || s.Rates[meter.Enqueued] != 0.8 {
		t.Errorf("totals %v and rates %v, want %v and 0.8 enqueued", s.Totals, s.Rates, want)
	}
	r.clock.advance(10 * time.Second)
	if s := r.status("q"); s.Totals != want || s.Rates != [meter.Events]float64{} {
		t.Errorf("later, totals %v and rates %v", s.Totals, s.Rates)
	}
}

func TestOldestAgeAndScansSpanPages(t *testing.T) {
	r := newRig(t, jobQueue(""))
	const n = 8202
	r.fill(n, job)
	r.clock.advance(time.Minute)
	r.send("q", job(n+1))
	for _, step := range []struct {
		sp     string
		purged int
		age    time.Duration
	}{{"n > 10 AND n <= 5010", 5000, time.Minute}, {"n <= 8202", n - 5000, 0}} {
		tally, err := admin.Purge(t.Context(), r.Core, r.client, admin.Selection{Name: "q", SP: step.sp}, false)
		if r.must(err); tally.Done != step.purged || r.status("q").OldestAge != step.age {
			t.Fatalf("%s: purged %d, and the oldest is %v old", step.sp, tally.Done, r.status("q").OldestAge)
		}
	}
	if r.viewCount() != 0 {
		t.Error("a scan left a view")
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := admin.Purge(cancelled, r.Core, r.client, admin.Selection{Name: "q"}, false); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled purge gave %v", err)
	}
	r.crash()
	r.consume(at("q"), n+1)
}

func TestOnlyTheLatestRejectionsAreKept(t *testing.T) {
	r := newRig(t, jobQueue(""))
	for i := range rejection.KeptPerNode + 5 {
		r.refused(r.trySend("q", text(i, `{}`)), fault.Invalid)
	}
	txn := r.Begin()
	r.refused(r.stage(txn, "q", text(0, string(make([]byte, rejection.LargestKept)))), fault.Invalid)
	all := r.Rejections(r.client, "")
	if len(all) != rejection.KeptPerNode || all[0].Message != nil || all[0].Omitted == nil || r.see(all[1].Message).id != rejection.KeptPerNode+4 {
		t.Errorf("%d rejections, starting with %+v", len(all), all[:2])
	}
}

func TestReplayReturnsDeadLettersToTheirQueuesDespiteDedup(t *testing.T) {
	r := newRig(t, jobQueue("SET dedup_by = n; SET dead_letter = 'morgue';")+`
		DEFINE QUEUE other; SET dead_letter = 'morgue'; END;
		DEFINE TOPIC news; SET dead_letter = 'morgue'; END;`)
	r.attach(at("news").durably("s")).close()
	for id, name := range []string{"q", "other", "news"} {
		r.send(name, job(id))
		r.reject(at(name).durably("s"), id)
	}
	r.send("morgue", job(3))

	tally := r.move("morgue", "")
	if tally.Done != 3 || tally.Refused != 1 {
		t.Fatalf("%+v", tally)
	}
	r.refused(tally.Refusals[0].Reason, fault.Invalid, "not a dead letter")
	r.crash()
	if s := r.shows(at("q"), 0)[0]; s.reason != "" || s.count != 0 {
		t.Errorf("replayed as %+v", s)
	}
	r.consume(at("q"), 0)
	r.consume(at("other"), 1)
	if tally := r.move("morgue", "news"); tally.Done != 1 { // the replay has returned the other
		t.Fatalf("%+v", tally)
	}
	r.consume(at("news").durably("s"), 2, 3)
	r.checkEmpty()
}

func TestMoveRefusesTargetsThatWouldLoseMessages(t *testing.T) {
	r := newRig(t, jobQueue("")+"DEFINE VIEW v; FROM q; END;")
	r.send("q", job(1))
	temporary := r.CreateTemporary(core.QueueKind)
	for to, want := range map[string]string{"q": "both", "v": "takes no senders", temporary: "temporary"} {
		_, err := admin.Move(t.Context(), r.Core, r.client, admin.Selection{Name: "v"}, to, false)
		r.refused(err, fault.Invalid, want)
	}
	_, err := admin.Move(t.Context(), r.Core, r.client, admin.Selection{Name: "q"}, "nowhere", false)
	r.refused(err, fault.NotFound, "nowhere")
	_, err = admin.Purge(t.Context(), r.Core, r.client, admin.Selection{Name: temporary}, false)
	r.refused(err, fault.Locked, "temporary")
	r.consume(at("q"), 1)
}

func TestDropTakesOnlyWhatItIsAllowedTo(t *testing.T) {
	r := newRig(t, jobQueue("SET dedup_by = n;")+"DEFINE VIEW v; FROM q; SP n > 1; END;")
	r.send("q", job(1))
	r.reject(at("q"), 1)
	r.send("q", job(2), job(3))
	viewer, taker := r.attach(at("v")), r.attach(at("q"))
	held := taker.take(3)
	drop := func(name string, o core.DropOptions) error {
		_, err := r.Drop(t.Context(), r.client, name, o)
		return err
	}
	dropType := func() error { _, err := r.DropType(t.Context(), r.client, "Job", false); return err }
	force := core.DropOptions{Discard: true, Detach: true}

	r.refused(dropType(), fault.Locked, "accepts it")
	r.refused(drop("q", force), fault.Locked, `view "v"`)
	r.refused(drop("v", core.DropOptions{}), fault.Locked, "1 link")
	r.must(drop("v", core.DropOptions{Detach: true}))
	r.refused(viewer.ended(), fault.Deleted, "dropped")
	r.refused(drop("q", core.DropOptions{Detach: true}), fault.Locked, "2 messages")
	txn := r.Begin()
	r.must(r.stage(txn, "q", job(4)))
	r.refused(drop("q", force), fault.Locked, "open transaction")
	txn.Rollback()

	got, err := r.Drop(t.Context(), r.client, "q", core.DropOptions{Discard: true, Detach: true, DryRun: true})
	if r.must(err); got.Sort != "queue" || got.Messages != 2 || got.Links != 1 || taker.ended() != nil {
		t.Errorf("the dry run gave %+v, and left the consumer with %v", got, taker.ended())
	}
	r.must(drop("q", force))
	r.refused(taker.ended(), fault.Deleted, "dropped")
	r.decide(core.Rejected, held...)
	r.refused(drop("q", force), fault.NotFound)

	r.crash()
	r.refused(dropType(), fault.Locked, "q.dead", "1 message")
	r.consume(at("q.dead").typed("Job").where("n = 1"), 1)
	r.must(dropType())
	r.define("DEFINE MESSAGETYPE Other; NODE o; n: INTEGER; END; ROOT o; END; DEFINE QUEUE q; ACCEPT Other; END;")
	r.send("q", job(2))
	r.crash()
	if s := r.shows(at("q"), 2)[0]; s.typ != "Other" {
		t.Errorf("under a reused id, the type is %q", s.typ)
	}
	r.consume(at("q"), 2)
	r.checkEmpty()
}

func TestDropOneSubscription(t *testing.T) {
	r := newRig(t, "DEFINE TOPIC news; END;")
	r.attach(at("news").durably("stale")).close()
	r.attach(at("news").durably("kept")).close()
	r.send("news", job(1))
	stale := core.DropOptions{Subscription: r.status("news").Subscriptions[0].ID}
	_, err := r.Drop(t.Context(), r.client, "news", stale)
	r.refused(err, fault.Locked, "stale", "1 message")
	stale.Discard = true
	_, err = r.Drop(t.Context(), r.client, "news", stale)
	r.must(err)
	r.crash()
	if subs := r.status("news").Subscriptions; len(subs) != 1 || subs[0].Name != "kept" {
		t.Fatalf("left %+v", subs)
	}
	r.consume(at("news").durably("kept"), 1)
	r.checkEmpty()
}

func TestLookingAtADeadLetterQueueDoesNotMakeIt(t *testing.T) {
	r := newRig(t, jobQueue(""))
	page, err := admin.Peek(t.Context(), r.Core, r.client, admin.Selection{Name: "q.dead", SP: "n > 1", Limit: 1}, "")
	if r.must(err); page.Matched != 0 || r.move("q.dead", "").Done != 0 || r.status("q.dead").DeadLetterOf[0] != "q" {
		t.Errorf("got %+v and %+v", page, r.status("q.dead"))
	}
	_, err = r.Drop(t.Context(), r.client, "q.dead", core.DropOptions{})
	if r.refused(err, fault.NotFound, "nothing has died"); len(r.Statuses(r.client)) != 1 {
		t.Errorf("there are now %+v", r.Statuses(r.client))
	}
}

func TestDropOfASubscriptionCountsTheSendsOnTheirWay(t *testing.T) {
	r := newRig(t, "DEFINE TOPIC news; END;")
	r.attach(at("news").durably("s")).close()
	txn := r.Begin()
	r.must(r.stage(txn, "news", job(1)))
	_, err := r.Drop(t.Context(), r.client, "news", core.DropOptions{Subscription: r.status("news").Subscriptions[0].ID})
	r.refused(err, fault.Locked, "1 message")
	r.must(r.commit(txn))
	r.consume(at("news").durably("s"), 1)
}

// A replay has the operator's rights, so a consumer must not choose its target.
func TestAConsumerCannotRedirectAReplay(t *testing.T) {
	r := newRig(t, jobQueue("")+"DEFINE QUEUE payments; END;")
	r.send("q", job(1))
	r.reject(at("q"), 1)
	k := r.attach(at("q.dead"))
	s := core.Settlement{Delivery: k.take(1)[0], Outcome: core.Outcome{Verdict: core.Released}}
	r.refused(s.Delivery.Annotate(&s.Outcome, pair(annotation.DeadFrom, "payments")), fault.Invalid, annotation.DeadFrom)
	r.must(s.Delivery.Annotate(&s.Outcome, pair(annotation.DeadFrom, "q"))) // as a client does that echoes what it got
	r.Settle([]core.Settlement{s}, nil)
	r.move("q.dead", "")
	r.shows(at("payments"))
	r.shows(at("q"), 1)
}
