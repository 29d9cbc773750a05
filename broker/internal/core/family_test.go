package core_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

// tripQueue defines the queue q, in which x may be NULL.
func tripQueue(options string) string {
	return `DEFINE MESSAGETYPE Trip;
  NODE trip; x: OPTIONAL REAL; y: REAL; pay: INTEGER; city: STRING; due: DATE; END;
  ROOT trip;
END;
DEFINE QUEUE q; ACCEPT Trip PRIORITY pay % 3; ` + options + " END;\n"
}

// A trip is a message of q, and what has become of it.
type trip struct {
	id, pay     int
	x, y        float64 // x is NaN for NULL
	city, group string
	due         int64

	delayedUntil int64
	held         *core.Delivery
}

func (m *trip) draft() *draft {
	x := strings.Replace(fmt.Sprint(m.x), "NaN", "null", 1)
	due := time.UnixMilli(m.due).UTC().Format(time.RFC3339Nano)
	d := text(m.id, fmt.Sprintf(`{"x":%s,"y":%v,"pay":%d,"city":%q,"due":%q}`, x, m.y, m.pay, m.city, due))
	if m.group != "" {
		d.field(message.GroupID, m.group)
	}
	if m.delayedUntil != 0 {
		d.annotation("x-opt-delivery-time", time.UnixMilli(m.delayedUntil))
	}
	return d
}

// A wish is a query, and its meaning: a key that is lowest first, or NaN for NULL.
type wish struct {
	link
	selects func(*trip) bool
	key     func(*trip) float64
}

// A depot is a backlog deep enough for trees of many leaves, beside a plain list of it.
type depot struct {
	*rig
	rng   *rand.Rand
	fair  bool
	trips []*trip // by arrival
	sent  int
}

func (d *depot) now() int64 { return d.clock.Now().UnixMilli() }

func (d *depot) refill(n int) {
	var drafts []*draft
	for range n {
		d.sent++
		m := &trip{
			id: d.sent, pay: d.rng.IntN(20), x: pick(d.rng, math.NaN(), 7, d.rng.NormFloat64(), 50*d.rng.Float64()), y: float64(d.rng.IntN(40)),
			city: pick(d.rng, "a", "a", "a", "b", "c"), group: sometimes(d.rng, 4, fmt.Sprint(d.rng.IntN(50))), due: d.now() + d.rng.Int64N(60_000),
			delayedUntil: sometimes(d.rng, 5, d.now()+1+d.rng.Int64N(20_000)),
		}
		d.trips, drafts = append(d.trips, m), append(drafts, m.draft())
	}
	d.send("q", drafts...)
}

func (d *depot) randomWish() wish {
	x, y, city := 50*d.rng.Float64(), float64(d.rng.IntN(40)), pick(d.rng, "a", "b", "c")
	square := func(m *trip) float64 { return float64((m.x-x)*(m.x-x)) + float64((m.y-y)*(m.y-y)) }
	squareText := fmt.Sprintf("POWER(x - %v, 2) + POWER(y - %v, 2)", x, y)
	all, byPay := func(*trip) bool { return true }, func(m *trip) float64 { return -float64(m.pay) }
	return pick(d.rng, []wish{
		{at("q").by(squareText + " ASC"), all, square},
		{at("q").where("city = '" + city + "'").by("pay - SQRT(" + squareText + ")"), func(m *trip) bool { return m.city == city },
			func(m *trip) float64 { return -(float64(m.pay) - math.Sqrt(square(m))) }},
		{at("q").where(fmt.Sprintf("y BETWEEN %v AND %v", y, y+2)).by("pay"), func(m *trip) bool { return y <= m.y && m.y <= y+2 }, byPay},
		{at("q").where(fmt.Sprintf("y %% 13 = %v AND city IN ('%s', 'c')", y, city)),
			func(m *trip) bool { return math.Mod(m.y, 13) == y && (m.city == city || m.city == "c") }, func(*trip) float64 { return 0 }},
		{at("q").where("due < NOW() - INTERVAL '2s'").by("pay"), func(m *trip) bool { return m.due < d.now()-2000 }, byPay},
	}...)
}

// available returns the trips that a wish may get, in order. A browser also sees those that wait for their group.
func (d *depot) available(w wish, browsing bool) []*trip {
	groups, now := map[string]bool{}, d.now()
	trips := filter(d.trips, func(m *trip) bool {
		blocked := m.group != "" && groups[m.group] && !browsing
		groups[m.group] = true
		return !blocked && m.held == nil && m.delayedUntil <= now && w.selects(m)
	})
	nullLast := func(m *trip) float64 { return -w.key(m) } // NaN is the least
	slices.SortStableFunc(trips, func(a, b *trip) int {
		return cmp.Or(cmp.Compare(nullLast(b), nullLast(a)), cmp.Compare(b.pay%3, a.pay%3))
	})
	return trips
}

func (d *depot) take(k *receiver, w wish, credit int) {
	want := d.available(w, false)
	deliveries := k.drain(credit)
	if len(deliveries) != min(credit, len(want)) {
		d.t.Fatalf("%+v got %d of %d with a credit of %d", w.link, len(deliveries), len(want), credit)
	}
	for i, got := range d.read(deliveries) {
		m := d.trips[slices.IndexFunc(d.trips, func(m *trip) bool { return m.id == got.id })]
		at := slices.IndexFunc(want, func(other *trip) bool { return !d.fair || other.city == m.city }) // whichever city has its turn
		if at < 0 || want[at] != m {
			d.t.Fatalf("SP %s OF %s: got %+v, want %+v", w.SP, w.OF, m, want[max(at, 0)])
		}
		m.held = deliveries[i]
		want = slices.Delete(want, at, at+1)
	}
}

func (d *depot) settleSome() {
	for _, m := range filter(d.trips, func(m *trip) bool { return m.held != nil && d.rng.IntN(2) == 0 }) {
		verdict := pick(d.rng, core.Accepted, core.Accepted, core.Released)
		d.decide(verdict, m.held)
		m.held = nil
		if verdict == core.Accepted {
			d.trips = without(d.trips, m)
		}
	}
}

func (d *depot) browse(w wish) {
	want := d.available(w, true)
	var ids []int
	for _, m := range want[:min(len(want), 200)] {
		ids = append(ids, m.id)
	}
	k := d.attach(w.browsing())
	defer k.close()
	k.take(ids...)
}

func TestDeepFamiliesAgainstBruteForce(t *testing.T) {
	for seed := range sized(2, 40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := &depot{rng: rand.New(rand.NewPCG(uint64(seed), 14)), fair: seed%2 == 1}
			options := "SET group_by = @group_id;"
			if d.fair {
				options += "SET fair_by = city;"
			}
			d.rig = newRig(t, tripQueue(options))
			d.run()
		})
	}
}

func (d *depot) run() {
	d.refill(1500)
	wishes, steady := make([]wish, 4), make([]*receiver, 4)
	for i := range steady {
		wishes[i] = d.randomWish()
		steady[i] = d.attach(wishes[i].link)
	}
	for range 200 {
		switch choice, i := d.rng.IntN(20), d.rng.IntN(len(steady)); {
		case choice < 6:
			w := d.randomWish()
			k := d.attach(w.link)
			d.take(k, w, pick(d.rng, 1, 1, 3))
			k.close()
		case choice < 11:
			d.take(steady[i], wishes[i], pick(d.rng, 1, 5, 100))
		case choice < 14:
			d.settleSome()
		case choice < 17:
			d.refill(pick(d.rng, 1, 10, 150))
		case choice < 19:
			d.clock.advance(time.Duration(d.rng.IntN(4000)) * time.Millisecond)
		default:
			d.browse(d.randomWish())
			d.AwaitIdle()
			d.must(d.Check())
		}
	}
	if views := d.viewCount(); views > 10 {
		d.t.Errorf("five families, for consumers and for browsers, have %d views", views)
	}
}

func TestNewConstantsShareAnIndex(t *testing.T) {
	r := newRig(t, jobQueue("")+"DEFINE VIEW near; FROM q; OF ABS(n - $x) ASC; END;")
	r.fill(300, func(n int) *draft { return job(n).property("size", n) })
	for _, like := range []func(int) link{
		func(n int) link { return at("q").by(fmt.Sprintf("POWER(n - %d.2, 2) ASC", n)) },
		func(n int) link { return at("q").selecting(fmt.Sprintf("size BETWEEN %d AND %d", n-5, n)) },
	} {
		if !r.needsScan(like(10)) || r.needsScan(like(20)) {
			t.Errorf("%+v should need the only scan", like(10))
		}
		r.decide(core.Released, r.attach(like(250)).take(250)...)
	}
	r.checkViews(2)
	r.attach(at("near").with(map[string]string{"x": "7.4"})).take(7, 8)
	r.plans(admin.Question{Name: "q", SP: "n > 7"}, admin.Plan{
		Strategy: admin.ByView, SP: true, View: "an index on (n)", Index: "an index on (n)", Consumers: 2, Defined: []string{"near"},
	})
	if why := r.explain(admin.Question{Name: "q", SP: "key LIKE 'a%'"}).Plan.NoIndex; !strings.Contains(why, "a text that is not") {
		t.Errorf("the reason for a view of its own is %q", why)
	}
}

func TestAnIndexGivesWayToViewsThatFitTheLimit(t *testing.T) {
	r := newRig(t, jobQueue(""), func(r *rig) { r.limits.ViewMemory = 50_000 })
	r.fill(3000, job)
	few, all := r.attach(at("q").where("n > 2998")), r.attach(at("q").where("n > 0"))
	r.AwaitIdle()
	r.refused(all.ended(), fault.Exhausted, "--max-view-memory")
	few.takeAll(3000, 2999)
}

func TestARefusalNamesTheMemoryOfDefinedViews(t *testing.T) {
	r := newRig(t, jobQueue("")+"DEFINE VIEW all; FROM q; OF n; END;", func(r *rig) { r.limits.ViewMemory = 16 << 10 })
	r.fill(2000, job)
	r.attach(at("all")).take(2000)
	k := r.attach(at("q").by("key"))
	r.AwaitIdle()
	_, _, err := k.Pull(nil, 1, false)
	r.refused(err, fault.Exhausted, "--max-view-memory", "defined views take")
	if warnings := r.logs.FilterMessageSnippet("defined views take more").Len(); warnings != 1 {
		t.Errorf("%d warnings were logged", warnings)
	}
}

func TestManySelectionsEachGetTheirOwn(t *testing.T) {
	const links = 150
	for name, sp := range map[string]func(int) string{
		"equality": func(n int) string { return fmt.Sprintf("key = 'k%d'", n) },
		"IN":       func(n int) string { return fmt.Sprintf("key IN ('k%d', 'x%[1]d')", n) },
		"range":    func(n int) string { return fmt.Sprintf("n BETWEEN %d AND %[1]d.5", n) },
		"texts":    func(n int) string { return fmt.Sprintf("key BETWEEN 'k%d' AND 'k%[1]d!'", n) },
	} {
		for _, node := range []string{"q", "t"} {
			t.Run(name+" on "+node, func(t *testing.T) {
				r := newRig(t, jobQueue("")+"DEFINE TOPIC t; ACCEPT Job; END;")
				var receivers []*receiver
				var drafts []*draft
				for n := range links {
					receivers, drafts = append(receivers, r.attach(at(node).where(sp(n)))), append(drafts, keyed(n, fmt.Sprint("k", n)))
					r.expect(receivers[n].pull(1))
				}
				r.send(node, keyed(-1, "none"))
				receivers[0].close()
				r.send(node, drafts[1:]...)
				for n := 1; n < links; n++ {
					await(t, receivers[n].woken, "a delivery")
					receivers[n].takeAll(n)
				}
			})
		}
	}
}

func TestManyFedQueuesEachGetTheirOwn(t *testing.T) {
	definitions := jobType + "DEFINE TOPIC typed; ACCEPT Job; END; DEFINE TOPIC plain; END;"
	for n := range 20 {
		definitions += fmt.Sprintf(`DEFINE QUEUE q%d; ACCEPT Job; FROM typed WHERE n = %[1]d; FROM typed WHERE key = 'k%[1]d';
			FROM plain WHERE @props.to = %[1]d; FROM plain WHERE n = 10%[1]d; END;`, n)
	}
	r := newRig(t, definitions)
	r.send("typed", job(1), keyed(2, "k2"), keyed(3, "k4"), job(99))
	r.send("plain", job(50).property("to", 1), job(102))
	for name, want := range map[string][]int{"q0": nil, "q1": {1, 50}, "q2": {2, 102}, "q3": {3}, "q4": {3}} {
		r.shows(at(name), want...)
	}
}

func TestACrowdThatWantsEveryMessageIsServed(t *testing.T) {
	const links = 300 // far more offers than one hold of the lock makes
	r := newRig(t, jobQueue(""))
	var receivers []*receiver
	for n := range links {
		receivers = append(receivers, r.attach(at("q").by(fmt.Sprintf("ABS(n - %d) ASC", n+1))))
		r.expect(receivers[n].pull(1))
	}
	r.fill(links, job)
	r.AwaitIdle()
	for n, k := range receivers {
		r.expect(k.pull(1), n+1)
	}
	r.must(r.Check())
}

func TestWaitingForTheTime(t *testing.T) {
	d := &depot{rig: newRig(t, tripQueue(""))}
	dueIn := func(id int, wait time.Duration) *draft {
		return (&trip{id: id, due: d.now() + wait.Milliseconds()}).draft()
	}
	d.send("q", dueIn(1, time.Minute), dueIn(2, 3*time.Hour))
	k := d.attach(at("q").where("due <= NOW() - INTERVAL '5s'"))
	d.AwaitIdle()
	d.expect(k.pull(1))
	d.disk.reads.shut() // no scan could end

	arrives := func(id int, after time.Duration) {
		t.Helper()
		k.wasWoken()
		d.clock.advance(after - time.Second)
		d.clock.advance(time.Second - time.Millisecond)
		if k.wasWoken() {
			t.Fatalf("woken before %d is due", id)
		}
		d.clock.advance(time.Millisecond)
		if !k.wasWoken() {
			t.Fatalf("not woken for %d", id)
		}
		deliveries := k.pull(2)
		d.disk.reads.open()
		d.expect(deliveries, id)
	}
	d.send("q", dueIn(3, 10*time.Second)) // before the one that it waits for
	arrives(3, 15*time.Second)
	arrives(1, 50*time.Second)
	arrives(2, 3*time.Hour-time.Minute) // beyond the first forecast
}

func TestADrainIsAnsweredThoughTheTimeMovesOn(t *testing.T) {
	d := &depot{rig: newRig(t, tripQueue(""))}
	d.fill(30_000, func(n int) *draft { return (&trip{id: n, due: d.now() + time.Hour.Milliseconds()}).draft() })
	k := d.attach(at("q").where("CAST(CAST(NOW() AS STRING) AS DATE) > due")) // which no box can rule out
	d.AwaitIdle()
	if _, dry, err := k.Pull(nil, 1, true); dry || err != nil {
		t.Fatalf("the search took one slice, or failed: %v", err)
	}
	await(t, k.woken, "the end of the search")
	d.clock.advance(time.Second)
	if _, dry, err := k.Pull(nil, 1, true); !dry || err != nil {
		t.Errorf("the drain is still open: %v", err)
	}
}

func TestOnlyConsumersReadTheClock(t *testing.T) {
	r := newRig(t, jobQueue(""))
	for _, clause := range []string{"ACCEPT Job PRIORITY EPOCH(NOW())", "SET group_by = NOW()", "SET fair_by = NOW()"} {
		r.refused(r.tryDefine("DEFINE QUEUE timed; "+clause+"; END;"), fault.Invalid, "can read NOW()")
	}
	_, err := r.tryAttach(at("q").where("FOR ALL p IN parts: p < EPOCH(NOW())"))
	r.refused(err, fault.Invalid, "NOW() is inside")

	r.define("DEFINE VIEW old; FROM q; SP @enqueued < NOW() - INTERVAL '1m'; END;")
	r.send("q", job(1))
	r.clock.advance(time.Hour)
	r.send("q", job(2))
	r.restart()
	r.consume(at("old"), 1)
}

func TestAnErrorInAViewsParameterShowsOnlyTheView(t *testing.T) {
	r := newRig(t, "DEFINE QUEUE secret; END; DEFINE VIEW near; FROM secret; SP @priority > $least; END;")
	for _, params := range []map[string]string{nil, {"least": "'high'"}} {
		req := at("near").with(params).Request
		err := second(r.Attach(req))
		r.refused(err, fault.Invalid, `view "near":1:`, "$least")
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("the error shows another definition: %v", err)
		}
	}
}

func TestADurableSubscriptionKeepsItsParams(t *testing.T) {
	r := newRig(t, jobType+"DEFINE TOPIC t; ACCEPT Job; END;")
	subscriber := at("t").durably("s").where("key = $k").with(map[string]string{"k": "'it''s'"})
	r.attach(subscriber).close()
	r.restart()
	r.send("t", keyed(1, "it's"), keyed(2, "other"))
	r.consume(subscriber, 1)
}

func TestFairBy(t *testing.T) {
	for name, req := range map[string]link{"priority": at("q"), "sorted": at("q").by("n"), "family": at("q").where("n > 0")} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, jobQueue(""))
			r.fill(1000, func(n int) *draft { return keyed(n+10, "big") })
			r.send("q", keyed(1, "small"), keyed(2, "small"), job(3), job(4))
			r.define(jobQueue("SET fair_by = key;"))

			// A consumer that attaches for each message takes its turns too.
			for _, want := range [][]int{{2, 4, 1010}, {1, 3, 1009}, {1006, 1007, 1008}} {
				var got []int
				for range want {
					k := r.attach(req)
					deliveries := k.drain(1)
					got = append(got, r.read(deliveries)[0].id)
					r.decide(core.Accepted, deliveries...)
					k.close()
				}
				if slices.Sort(got); !slices.Equal(got, want) {
					t.Fatalf("a round gave %v, want %v", got, want)
				}
			}
			k := r.attach(req)
			k.take(1005)
			r.send("q", keyed(5, "late"))
			k.take(5, 1004)
			r.send("q", keyed(6, "late"))
			r.define(jobQueue(""))
			k.take(1003, 1002)
		})
	}
}

func TestFairByCountsNoTurnForAPrefetch(t *testing.T) {
	const keys = 4
	for _, used := range []int{1, 2} {
		r := newRig(t, jobQueue("SET fair_by = key;"))
		r.fill(40, func(n int) *draft { return keyed(n, fmt.Sprint("tenant", n%keys)) })
		served := map[int]bool{}
		for range keys / used {
			k := r.attach(at("q"))
			deliveries := k.drain(2 * keys)
			for _, seen := range r.read(deliveries[:used]) {
				served[seen.id%keys] = true
			}
			r.decide(core.Accepted, deliveries[:used]...)
			k.close()
			r.decide(core.Released, deliveries[used:]...)
		}
		if len(served) != keys {
			t.Errorf("taking %d at a time served only the keys %v", used, served)
		}
	}
}

func TestRerankKeepsAllButThePriority(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.send("q", job(1).header(message.Header{TTL: 60_000, HasTTL: true, Priority: 4}), job(2), job(3).property("jpmq_priority", -1.5), job(4))
	k := r.attach(at("q").where("n < 9"))
	held := k.take(4, 2)
	r.decide(core.Failed, held[1])
	r.define(jobType + "DEFINE QUEUE q; ACCEPT Job PRIORITY -n; END;")
	r.clock.advance(time.Second)

	counts, err := r.Rerank(t.Context(), r.client, "q", false)
	if r.must(err); counts != (core.Reranked{Changed: 2, Unchanged: 1, Skipped: 1}) {
		t.Errorf("the counts are %+v", counts)
	}
	r.decide(core.Released, k.takeAll(1, 3, 2)...)
	r.crash()
	if seen := r.shows(at("q"), 4, 1, 3, 2); seen[1].ttl != 59_000 || seen[3].count != 1 || seen[3].priority != "-2" {
		t.Errorf("after a restart: %+v", seen)
	}

	r.define(jobQueue(""))
	r.disk.setFull(true)
	_, err = r.Rerank(t.Context(), r.client, "q", false)
	r.refused(err, fault.Exhausted)
}
