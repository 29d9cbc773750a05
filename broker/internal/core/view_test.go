package core_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

func (r *rig) checkViews(want int) {
	r.t.Helper()
	if got := r.viewCount(); got != want {
		r.t.Fatalf("%d views, want %d", got, want)
	}
}

// needsScan reports whether a link has to wait for stored messages to be read.
func (r *rig) needsScan(req link) bool {
	r.t.Helper()
	r.AwaitIdle()
	r.disk.reads.shut()
	defer r.disk.reads.open()
	k := r.attach(req.browsing())
	defer k.close()
	got, dry, err := k.Pull(nil, 1, true)
	r.must(err)
	return len(got) == 0 && !dry
}

// atLeast is spelt so that each n needs a sorted view of its own.
func atLeast(n int) link { return at("q").where(fmt.Sprintf("CAST(n >= %d AS STRING) LIKE 't%%'", n)) }

func TestEqualExpressionsShareAView(t *testing.T) {
	r := newRig(t, jobQueue("")+"DEFINE VIEW v; FROM q; SP n > 1; OF key; END;")
	r.attach(at("q"))
	r.attach(at("v"))
	r.attach(at("q").where(`( "n">1 ) -- the same`).by("key desc"))
	r.checkViews(1)
	r.attach(at("q").where("n > 1").by("key ASC"))
	r.checkViews(2)
}

func TestUnusedViewsLinger(t *testing.T) {
	r := newRig(t, jobQueue("")+"DEFINE VIEW v; FROM q; SP n < 0; END;")
	r.send("q", job(1))
	for n := range core.MostIdleViews + 1 {
		if !r.needsScan(atLeast(n)) {
			t.Fatalf("the new view %d needed no scan", n)
		}
	}
	r.checkViews(core.MostIdleViews + 1)
	if r.needsScan(atLeast(1)) || r.needsScan(at("v")) {
		t.Error("a recent or defined view was built again")
	}
	if !r.needsScan(atLeast(0)) {
		t.Error("the view that was unused longest is still there")
	}
}

func TestNewConstantNeedsNoScan(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.fill(50, func(n int) *draft {
		return text(n, fmt.Sprintf(`{"n":%d,"key":"k%d","parts":[%d,%[3]d,0]}`, n, n%25, n)).field(message.CorrelationID, fmt.Sprint("c", n))
	})
	byKey := func(key string) link { return at("q").where("n > 0 AND key = '" + key + "'").by("n ASC") }
	byPart := func(part string) link { return at("q").where("parts = " + part) }
	byCorrelation := func(id string) link {
		return at("q").selecting("JMSCorrelationID = 'c" + id + "'")
	}
	for _, like := range []func(string) link{byKey, byPart, byCorrelation} {
		if !r.needsScan(like("1")) || r.needsScan(like("2")) {
			t.Errorf("%+v should need the only scan", like("1"))
		}
	}
	r.shows(byKey("k2"), 2, 27)
	r.shows(byPart("7"), 7)
	r.shows(byCorrelation("4"), 4)
	r.checkViews(3)
}

func TestViewCountLimit(t *testing.T) {
	r := newRig(t, jobQueue("")+"DEFINE TOPIC t; ACCEPT Job; END;", func(r *rig) { r.limits.Views = 2 })
	subscriber := at("t").durably("s").by("n")
	r.attach(subscriber)
	k := r.attach(atLeast(1))
	_, err := r.tryAttach(atLeast(2))
	r.refused(err, fault.Exhausted, "limit of 2", "--max-views")
	_, err = r.tryAttach(subscriber.durably("another"))
	r.refused(err, fault.Exhausted, "--max-views")
	r.refused(r.tryDefine("DEFINE VIEW v; FROM q; OF n; END;"), fault.Exhausted, "--max-views")

	// These need no new view.
	r.attach(at("q"))
	r.attach(atLeast(1)).close()
	r.attach(subscriber)

	k.close()
	r.attach(atLeast(2))
	r.checkViews(2)
}

func TestViewMemoryLimit(t *testing.T) {
	r := newRig(t, jobQueue(""), func(r *rig) { r.limits.ViewMemory = 100_000 })
	r.fill(200, func(n int) *draft { return keyed(n, fmt.Sprint(n, strings.Repeat("k", 1000))) })
	r.shows(atLeast(200), 200) // and lingers
	modest, greedy := r.attach(atLeast(199)), r.attach(at("q").by("key"))
	r.AwaitIdle()
	r.refused(greedy.ended(), fault.Exhausted, "100000 bytes", "--max-view-memory")
	r.checkViews(1)
	modest.takeAll(200, 199)
}

func TestAViewThatFitsTheLimitCanBeBuilt(t *testing.T) {
	r := newRig(t, jobQueue(""), func(r *rig) { r.limits.ViewMemory = 3_000_000 }) // it takes about 2.6 MB
	r.fill(10_000, func(n int) *draft { return keyed(n, fmt.Sprint(n, strings.Repeat("k", 200))) })
	k := r.attach(at("q").by("key"))
	r.AwaitIdle()
	_, _, err := k.Pull(nil, 0, false)
	r.must(err)
}

func TestStepLimit(t *testing.T) {
	r := newRig(t, jobQueue("")+`
		DEFINE QUEUE pcf; ACCEPT Job PRIORITY SUM(parts * 2); END;
		DEFINE QUEUE key; ACCEPT Job; SET dedup_by = SUM(parts * 2); END;`, func(r *rig) { r.limits.Steps = 100 })
	light, heavy := text(1, `{"n":1,"parts":[1]}`), text(2, `{"n":2,"parts":[`+strings.Repeat("1,", 500)+`1]}`)
	r.refused(r.trySend("pcf", heavy), fault.Invalid, "PCF", "--max-steps")
	r.refused(r.trySend("key", heavy), fault.Invalid, "dedup_by", "--max-steps")

	r.send("q", heavy, light)
	r.shows(at("q").where("SUM(parts * 2) > 0"), 1)
	r.shows(at("q").by("SUM(parts * 2)"), 1, 2)
	if logged, counted := r.logs.FilterMessageSnippet("gave NULL").Len(), r.ViewUsage().Overruns; logged != 2 || counted != 2 {
		t.Errorf("%d overruns logged and %d counted, want 2", logged, counted)
	}
}

func TestQueueMovesWhileAViewIsBuilt(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.fill(2*core.TurnEntries, func(n int) *draft { return job(n + 10) })
	early, txn := r.prepare(core.Address{Name: "q"}, job(3)), r.Begin()
	r.must(r.stage(txn, "q", job(2)))
	reading := r.disk.reads.shut()
	k := r.attach(at("q").by("n ASC"))
	await(t, reading, "the scan")

	r.send("q", job(4), job(1))
	r.must(r.publish(early))
	r.must(r.commit(txn))
	others := r.attach(at("q")).drain(2 * core.TurnEntries)
	r.decide(core.Accepted, others[2:]...)
	r.decide(core.Released, others[1])
	if got, dry, err := k.Pull(nil, 10, true); len(got) > 0 || dry || err != nil {
		t.Fatalf("a partly built order gave %d messages, dry %v, error %v", len(got), dry, err)
	}
	r.disk.reads.open()
	k.takeAll(1, 2, 3, 4, 2*core.TurnEntries+9)
}

func TestDrainAtMaxUnsettledIsAnsweredAfterABuild(t *testing.T) {
	r := newRig(t, jobQueue("SET max_unsettled = 1;"))
	r.send("q", job(1))
	txn := r.Begin()
	r.must(r.stage(txn, "q", job(2))) // before the view, which must read it later
	k := r.attach(atLeast(0))
	k.take(1)
	r.disk.reads.shut()
	r.must(r.commit(txn))
	k.wasWoken()
	_, dry, err := k.Pull(nil, 1, true)
	r.must(err)
	r.disk.reads.open()
	if r.AwaitIdle(); !dry && !k.wasWoken() {
		t.Error("the drain was left open")
	}
}

func TestDroppedViewsLeaveNoPileOnADelayedMessage(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.send("q", job(1000).annotation("x-opt-delivery-delay", 60_000))
	for n := range 20 * core.MostIdleViews {
		r.consume(atLeast(n))
	}
	r.AwaitIdle()
	if n := r.ParkedItems("q"); n > r.viewCount() {
		t.Errorf("the message holds items of %d views, and only %d exist", n, r.viewCount())
	}
}

func TestOneMatchBehindABacklog(t *testing.T) {
	n := sized(5000, 1_000_000)
	r := newRig(t, jobQueue(""))
	r.fill(n, job)
	r.send("q", keyed(0, "needle"))
	for range 2 {
		r.AwaitIdle()
		reading := r.disk.reads.shut()
		k := r.attach(at("q").where("key LIKE 'nee%'"))
		await(t, reading, "the scan")
		r.send("q", job(n+1))
		other := r.attach(at("q")).drain(1)
		r.disk.reads.open()
		r.decide(core.Accepted, r.expect(other, n+1)...)
		r.decide(core.Released, k.takeAll(0)...)
		r.crash()
	}
}

func TestEveryConstantIsCompleteAfterTheFirstScan(t *testing.T) {
	const n, keys = 6 * core.TurnEntries, 3
	r := newRig(t, jobQueue(""))
	r.fill(n, func(i int) *draft { return keyed(i, fmt.Sprint("k", i%keys)) })
	var receivers []*receiver
	for key := range keys { // all but the first find their messages on the shelf
		receivers = append(receivers, r.attach(at("q").where(fmt.Sprintf("key = 'k%d'", key))))
	}
	for key, k := range receivers {
		var want []int
		for i := n; i > 0; i-- {
			if i%keys == key {
				want = append(want, i)
			}
		}
		r.decide(core.Accepted, k.takeAll(want...)...)
	}
}

func TestSearchesGoOnPastManyRemovedMessages(t *testing.T) {
	const n = 5000
	for name, req := range map[string]link{"consumer": at("q"), "browser": at("q").browsing()} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, jobQueue(""))
			r.fill(n, job)
			r.decide(core.Accepted, r.attach(at("q").where("n > 2")).drain(n)...)
			r.attach(req).takeAll(2, 1)
		})
	}
}

func TestAnUnusedViewGoesOnceItHasCostMoreThanAScan(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.attach(at("q").where("n > 1")).close()
	r.fill(core.LeastIdleWork, job)
	r.decide(core.Accepted, r.attach(at("q")).drain(plenty)...)
	if got := r.viewCount(); got != 1 {
		t.Fatalf("%d views, want the one that lingers", got)
	}
	r.send("q", job(2))
	r.consume(at("q"), 2)
	r.send("q", job(3))
	if got := r.viewCount(); got != 0 {
		t.Errorf("%d views, want none", got)
	}
	r.consume(at("q").where("n > 1"), 3)
}
