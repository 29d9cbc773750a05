package core_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

// TestModel runs random histories against the core and the model in step, and
// compares every refusal and every delivery. JPMQ_SEED=n runs one history again.
func TestModel(t *testing.T) {
	first, seeds := 1, sized(16, 1500)
	if seed, err := strconv.Atoi(os.Getenv("JPMQ_SEED")); err == nil {
		first, seeds = seed, 1
	}
	for seed := first; seed < first+seeds; seed++ {
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runHistory(t, seed) }) {
			return
		}
	}
}

// A trial is one history. Its steps are in model_steps_test.go.
type trial struct {
	*rig
	w       *model
	rng     *rand.Rand
	history []string

	letters, links int
	typesVersion   int
	grouped        bool      // the queue a has group_affinity and much traffic, which chance alone makes rare
	view           selection // of the defined view v, on the queue a
	takers         []*taker
	holds          []*hold
	txns           []*openTxn
}

// A taker is a consumer or browser in both worlds.
type taker struct {
	*receiver
	selection
	number    int
	name      string
	from      *pile
	request   link
	credit    int // left standing
	unwelcome map[*item]bool

	passedOver map[any]map[any]bool // under fair_by: for each key that waits, those that were served meanwhile

	// A browser is past cursor. Having run dry, it may also be past the messages
	// up to horizon that it could not show then.
	cursor, horizon *item
}

// A hold is a delivery without an outcome.
type hold struct {
	*core.Delivery
	item  *item
	taker *taker
	txn   *openTxn // that will settle it

	since    int64
	shared   bool // its link has held another meanwhile
	isolated bool
}

type openTxn struct {
	*core.Txn
	name     string
	staged   []*item
	doomed   bool
	timedOut []*core.Delivery
}

func runHistory(t *testing.T, seed int) {
	var tune []func(*rig)
	if seed%3 == 0 {
		tune = append(tune, failingOver)
	}
	x := &trial{rig: newRig(t, "", tune...), rng: rand.New(rand.NewPCG(uint64(seed), 0))}
	x.grouped = seed%4 == 0
	x.w = &model{now: x.clock.Now().UnixMilli()}
	finished := false
	defer func() {
		if t.Failed() || !finished {
			t.Logf("JPMQ_SEED=%d gives this history:\n%s", seed, strings.Join(x.history, "\n"))
		}
	}()
	x.setUp()

	// Each history has a mix of its own, so that some build deep backlogs and others none.
	var steps []func()
	for _, s := range []struct {
		weight int
		run    func()
	}{
		{20, x.stepSend}, {8, x.stepAttach}, {3, x.stepDetach}, {22, x.stepPull}, {16, x.stepSettle},
		{7, x.stepStage}, {4, x.stepPledge}, {5, x.stepDischarge}, {5, x.stepTime},
		{2, x.stepRedefine}, {1, x.stepRedefineTypes}, {1, x.stepRedefineView}, {1, x.stepRestart},
		{3, x.stepPeek}, {3, x.stepStatus}, {1, x.stepPurge}, {1, x.stepRerank}, {3, x.stepMove}, {4, x.stepDisk},
	} {
		steps = append(steps, slices.Repeat([]func(){s.run}, s.weight*(1+x.rng.IntN(3)))...)
	}
	for range 400 {
		pick(x.rng, steps...)()
		x.collect()
		x.must(x.Check())
	}
	x.setFull(false)
	x.drainAll()
	x.checkEmpty()
	finished = true
}

func (x *trial) log(format string, args ...any) {
	x.history = append(x.history, fmt.Sprintf("%3d ", len(x.history))+fmt.Sprintf(format, args...))
}

func (x *trial) checkCode(what string, err error, want fault.Code) {
	x.t.Helper()
	if err == nil && want != accepted || err != nil && fault.CodeOf(err) != want {
		x.t.Fatalf("%s: got the error %v, want code %d", what, err, want)
	}
}

// room is how many deliveries a taker can get with some credit.
func (x *trial) room(k *taker, credit int) int {
	if x.standsBy(k) {
		return 0
	}
	if k.from.maxUnsettled == 0 {
		return credit
	}
	unsettled := len(filter(x.holds, func(h *hold) bool { return h.taker == k && h.txn == nil }))
	return min(credit, max(0, k.from.maxUnsettled-unsettled))
}

func (x *trial) candidates(k *taker) []*item {
	return k.from.sorted(k.selection, func(m *item) bool {
		return x.w.eligible(m) && !k.unwelcome[m] && cmp.Or(k.from.claims[m.groupKey], k) == k
	})
}

// identify finds the first of some messages that a delivery shows exactly.
func (x *trial) identify(k *taker, d *core.Delivery, among []*item) int {
	var got sight
	var payload []byte
	err := x.render([]*core.Delivery{d}, func(_ *core.Delivery, p []byte) bool {
		got, payload = x.see(p), bytes.Clone(p)
		got.reason = plainReason(got.reason)
		return true
	})
	x.must(err)
	x.log("  %s gets %+v", k.name, got)
	i := slices.IndexFunc(among, func(m *item) bool { return m.sight(x.w.now) == got })
	if i < 0 {
		x.t.Fatalf("%s got %+v, which is none of %v", k.name, got, among)
	}
	if !bytes.HasSuffix(payload, among[i].shown(x.w.now).bare) {
		x.t.Fatalf("the bare message of %d changed", got.id)
	}
	return i
}

// A grant is what one taker got for its credit.
type grant struct {
	*taker
	room       int
	deliveries []*core.Delivery
}

// check verifies grants that were made at one moment. The contract leaves open who
// of several gets a message, but none may pass over a better one that nobody took.
func (x *trial) check(grants ...grant) {
	var fresh []*hold
	for _, g := range grants {
		for _, d := range g.deliveries {
			fresh = append(fresh, &hold{Delivery: d, taker: g.taker, since: x.w.now})
		}
	}
	// Subscriptions can dead-letter one message twice, and only arrival tells those apart.
	for _, h := range slices.SortedFunc(slices.Values(fresh), func(a, b *hold) int { return cmp.Compare(a.Arrival(), b.Arrival()) }) {
		among := x.candidates(h.taker)
		h.item = among[x.identify(h.taker, h.Delivery, among)]
		h.item.held, h.isolated = true, h.item.isolated()
		h.taker.claim(h.item)
	}
	all := slices.Concat(x.holds, fresh)
	isolated := filter(all, func(h *hold) bool { return h.isolated && !h.item.in.deleted })
	if len(isolated) > 1 { // all links are of one connection
		x.t.Fatalf("%v and %v are isolated at once", isolated[0].item, isolated[1].item)
	}
	for _, g := range grants {
		var order []*item
		for _, h := range filter(fresh, func(h *hold) bool { return h.taker == g.taker }) {
			order = append(order, h.item)
		}
		rest := x.candidates(g.taker)
		own := filter(all, func(h *hold) bool { return h.taker == g.taker })
		isolating := slices.ContainsFunc(own, func(h *hold) bool { return h.isolated })
		if isolating && len(own) > 1 {
			x.t.Fatalf("%s holds an isolated delivery among others", g.name)
		}
		for _, h := range own {
			h.shared = h.shared || len(own) > 1
		}
		stalled := isolating || slices.ContainsFunc(g.from.heads(rest), (*item).isolated) && len(own)+len(isolated) > 0
		if len(order) > g.room || len(order) < g.room && len(rest) > 0 && !stalled {
			x.t.Fatalf("%s had room for %d, got %v and left %v", g.name, g.room, order, rest)
		}
		if !g.inOrder(order, rest) {
			x.t.Fatalf("%s got %v, out of order with %v", g.name, order, rest)
		}
		x.checkTurns(g.taker, order, rest)
	}
	// The order of holds must not depend on who won a race, or a seed would not repeat.
	slices.SortFunc(fresh, func(a, b *hold) int { return cmp.Compare(a.item.arrival, b.item.arrival) })
	x.holds = append(x.holds, fresh...)
}

// collect lets timers ring, and checks what standing credit has brought.
func (x *trial) collect() {
	x.AwaitIdle()
	x.clock.advance(0)
	x.AwaitIdle()
	x.w.dropOverflow()
	x.timeOut()
	x.w.expire()
	x.w.dropOverflow()
	x.endClaims()
	var grants []grant
	for _, k := range filter(x.takers, func(k *taker) bool { return k.credit > 0 }) {
		x.AwaitIdle()
		woken := k.wasWoken()
		g := grant{k, x.room(k, k.credit), k.pull(k.credit)}
		// One that waits for the time is woken a little later; TestWaitingForTheTime has that.
		if len(g.deliveries) > 0 && !woken && !strings.Contains(k.request.SP, "NOW()") {
			x.t.Fatalf("%s had deliveries and was not woken", k.name)
		}
		k.credit -= len(g.deliveries)
		grants = append(grants, g)
	}
	x.check(grants...)
	x.reviewTurns()
}

func (x *trial) browse(k *taker, credit int) (dry bool) {
	ahead := k.from.sorted(k.selection, func(m *item) bool {
		return x.w.waiting(m) && (k.cursor == nil || k.compare(k.cursor, m) < 0)
	})
	checkSkipped := func(skipped []*item) {
		for _, m := range skipped {
			if k.horizon == nil || k.compare(k.horizon, m) < 0 {
				x.t.Fatalf("%s skipped %v", k.name, m)
			}
		}
	}
	deliveries := k.drain(credit)
	for _, d := range deliveries {
		i := x.identify(k, d, ahead)
		checkSkipped(ahead[:i])
		k.cursor, k.horizon, ahead = new(*ahead[i]), nil, ahead[i+1:]
	}
	if len(deliveries) == credit {
		return false
	}
	checkSkipped(ahead)
	for _, m := range filter(k.from.items, k.matches) {
		if k.horizon == nil || k.compare(k.horizon, m) < 0 {
			k.horizon = new(*m)
		}
	}
	return true
}

// drainAll empties every queue through consumers, sources before their dead letters.
func (x *trial) drainAll() {
	x.quieten()
	x.passTime(60_000)
	for _, p := range x.w.piles() {
		req := at(p.name)
		if p.topic {
			req = p.request
		}
		k := x.addTaker(req, p, selection{})
		for len(p.items) > 0 {
			x.check(grant{k, x.room(k, plenty), k.drain(plenty)})
			x.settleAll(core.Accepted)
		}
		k.takeAll()
		x.detach(k, true)
	}
}
