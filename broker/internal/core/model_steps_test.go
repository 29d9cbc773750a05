package core_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// Each step does one thing to the core and the same to the model.

// definedNames are a typed queue, one that may be untyped, a topic, and an untyped
// queue that can take the dead letters of the others.
var definedNames = []string{"a", "b", "t", "morgue"}

func (x *trial) rulesFor(name string) rules {
	if name == "morgue" {
		r := randomRules(x.rng, false, "", "", discard, "crypt")
		r.inMemory = false
		return r
	}
	r := randomRules(x.rng, name == "a" || x.rng.IntN(3) > 0, "", "", discard, "morgue", "morgue")
	r.addTopology(x.rng, name)
	if x.grouped && name == "a" {
		r = rules{typed: true, pcf: r.pcf, maxUnsettled: r.maxUnsettled, retryDelay: r.retryDelay, groupBy: value{"customer", customerOf}}
		r.affinity = true
	}
	return r
}

func definition(d *destination, r rules) string {
	kind := "QUEUE"
	if d.topic {
		kind = "TOPIC"
	}
	return fmt.Sprintf("DEFINE %s %s; %sEND;\n", kind, d.name, r)
}

func (x *trial) randomView() selection {
	typ := pick(x.rng, "", "Order", "Refund")
	return selection{typ, []predicate{randomSP(x.rng, typ)}, randomOF(x.rng, typ)}
}

func viewDefinition(s selection) string {
	text := "DEFINE VIEW v; FROM a; "
	for _, clause := range [][2]string{{"TYPE", s.typ}, {"SP", s.preds[0].text}, {"OF", s.order.text}} {
		if clause[1] != "" {
			text += clause[0] + " " + clause[1] + "; "
		}
	}
	return text + "END;"
}

func (x *trial) setUp() {
	var text string
	for _, name := range definedNames {
		d := x.w.addQueue(name, x.rulesFor(name))
		if name == "t" {
			d.topic, d.piles = true, nil
		}
		text += definition(d, d.rules)
	}
	x.view = x.randomView()
	text += viewDefinition(x.view)
	x.log("%s", text)
	x.define(modelTypes(0) + text)
}

// newSend prepares a random message, and stages it in the model.
func (x *trial) newSend(to *destination) (*core.Send, []*item, fault.Code) {
	x.letters++
	l := randomLetter(x.rng, x.letters, x.w.now)
	address := core.Address{Name: to.name}
	if l.naming == byLink {
		address.Type = l.shape
	}
	s := x.prepare(address, l.compose(x.rig))[0]
	items, code := x.w.stage(to, l)
	shown := *l
	shown.bare = nil
	x.log("  to %s, code %d: %+v", to.name, code, shown)
	return s, items, code
}

func (x *trial) somewhere() *destination {
	if x.grouped && x.rng.IntN(4) > 0 {
		return x.w.place("a")
	}
	return x.w.place(pick(x.rng, "a", "a", "a", "b", "b", "t", "t", "morgue"))
}

// withdrawCreditIfStale takes back standing credit if a message is dead on arrival.
// Whether a consumer or the timer meets it first is a race that the contract leaves open.
func (x *trial) withdrawCreditIfStale(items []*item) {
	if slices.ContainsFunc(items, func(m *item) bool { return m.expires <= x.w.now }) {
		for _, k := range x.takers {
			k.credit = 0
			x.expect(k.pull(0))
		}
	}
}

func (x *trial) stepSend() {
	x.log("publish")
	var sends []*core.Send
	var codes []fault.Code
	var fresh []*item
	for range pick(x.rng, 1, 1, 2, 5) {
		s, items, code := x.newSend(x.somewhere())
		if x.w.full && needDisk(filter(items, func(m *item) bool { return !x.w.repeats(m) })) {
			unstage(items...)
			items, code = nil, fault.Exhausted
		}
		sends, codes, fresh = append(sends, s), append(codes, code), append(fresh, x.w.admit(items)...)
	}
	x.withdrawCreditIfStale(fresh)
	enter(fresh)
	_ = x.publish(sends) // each send has its own error
	for i, s := range sends {
		x.checkCode(fmt.Sprint("send ", i), s.Err, codes[i])
	}
}

// stepDisk fills the disk, or makes room on it. Then what is unsaved must be saved within a second.
func (x *trial) stepDisk() {
	full := !x.w.full && x.rng.IntN(3) == 0
	x.log("disk full: %v", full)
	x.setFull(full)
}

func (x *trial) setFull(full bool) {
	x.AwaitIdle()
	x.disk.setFull(full)
	wasFull := x.w.full
	x.w.full = full
	if wasFull && !full {
		x.w.saveAll()
		x.passTime(1000)
	}
}

func (x *trial) addTaker(req link, from *pile, s selection) *taker {
	x.links++
	k := &taker{number: x.links, selection: s, name: fmt.Sprint("k", x.links), from: from, request: req, unwelcome: map[*item]bool{}}
	x.log("attach %s %+v", k.name, req)
	if x.rng.IntN(3) == 0 {
		req = req.with(parameterize(&req.SP, &req.OF))
	}
	k.receiver = x.attach(req)
	x.takers = append(x.takers, k)
	return k
}

func (x *trial) stepAttach() {
	if len(x.takers) >= 10 {
		x.detach(pick(x.rng, x.takers...), false)
	}
	d := pick(x.rng, x.somewhere(), pick(x.rng, x.w.places...))
	req := at(d.name).typed(pick(x.rng, "", "", "Order", "Order", "Refund"))
	var view selection
	if d.name == "a" && x.rng.IntN(3) == 0 {
		req.Name, view = "v", x.view
		req.Type = cmp.Or(view.typ, req.Type)
	}
	sp, selector, of := randomSP(x.rng, req.Type), randomSelector(x.rng), randomOF(x.rng, req.Type)
	req.Copy = !d.topic && x.rng.IntN(4) == 0
	now := &x.w.now
	if req.Copy {
		now = new(x.w.now) // a browser's time stands still
	}
	if !d.topic && x.rng.IntN(5) == 0 {
		sp = timedSP(x.rng, now)
	}
	if x.rng.IntN(10) == 0 {
		of = timedOF(now)
	}
	req.SP, req.Selector, req.OF = sp.text, selector.text, of.text
	s := selection{req.Type, append([]predicate{sp, selector}, view.preds...), of}
	if of.text == "" {
		s.order = view.order
	}
	if d.topic {
		x.subscribe(d, req, s)
		return
	}
	x.addTaker(req, d.piles[0], s)
}

func (x *trial) takersOf(p *pile) []*taker {
	return filter(x.takers, func(k *taker) bool { return k.from == p })
}

func (x *trial) subscribe(topic *destination, req link, s selection) {
	req.Subscription = pick(x.rng, core.Subscription{}, core.Subscription{Name: "shared", Shared: true},
		core.Subscription{Name: "one", Durable: true, Shared: true}, core.Subscription{Name: "two", Durable: true, Shared: true})
	for _, old := range slices.Clone(topic.piles) {
		was := old.request
		if req.Subscription.Name == "" || was.Subscription != req.Subscription {
			continue
		}
		sameTerms := was.Type == req.Type && was.SP == req.SP && was.Selector == req.Selector
		if sameTerms || len(x.takersOf(old)) > 0 || x.rng.IntN(5) > 0 {
			of := randomOF(x.rng, was.Type)
			x.addTaker(was.by(of.text), old, selection{order: of})
			return
		}
		if x.w.full {
			return
		}
		old.delete()
	}
	if x.w.full && req.Subscription.Durable {
		_, err := x.tryAttach(req)
		x.checkCode("subscribe", err, fault.Exhausted)
		return
	}
	p := &pile{destination: topic, entering: s, request: req.by(""), fleeting: !req.Subscription.Durable}
	topic.piles = append(topic.piles, p)
	x.addTaker(req, p, selection{order: s.order})
}

func (x *trial) stepDetach() {
	if len(x.takers) > 0 {
		x.detach(pick(x.rng, x.takers...), x.rng.IntN(4) == 0)
	}
}

func (x *trial) detach(k *taker, unsubscribe bool) {
	x.log("detach %s, unsubscribe: %v", k.name, unsubscribe)
	x.takers = without(x.takers, k)
	want := accepted
	switch p := k.from; {
	case !p.topic:
	case len(x.takersOf(p)) == 0 && unsubscribe && x.w.lends(p):
		want = fault.Exhausted
	case len(x.takersOf(p)) == 0 && (unsubscribe || p.fleeting):
		p.delete()
	case unsubscribe && !p.fleeting:
		want = fault.Locked
	}
	x.checkCode("detach", k.Close(unsubscribe), want)
}

// expectEnd checks that the core has detached some takers.
func (x *trial) expectEnd(which func(*taker) bool) {
	for _, k := range filter(x.takers, which) {
		x.checkCode(k.name, k.ended(), fault.Deleted)
		x.detach(k, false)
	}
}

func (x *trial) stepPull() {
	if len(x.takers) == 0 {
		return
	}
	k, credit, drain := pick(x.rng, x.takers...), pick(x.rng, 1, 1, 2, 3, 8), x.rng.IntN(3) > 0
	x.log("%s gives credit %d, drain: %v", k.name, credit, drain)
	switch k.credit = 0; {
	case k.request.Copy:
		// Past its horizon, a browser of dead letters could not tell twins apart.
		if dry := x.browse(k, credit); dry && (k.from.generated || k.from.name == "morgue") {
			x.detach(k, false)
		}
	case drain:
		x.check(grant{k, x.room(k, credit), k.drain(credit)})
	default:
		x.AwaitIdle()
		g := grant{k, x.room(k, credit), k.pull(credit)}
		k.credit = credit - len(g.deliveries)
		x.check(g)
	}
}

func (x *trial) randomDecision() decision {
	o := decision{verdict: pick(x.rng, core.Accepted, core.Accepted, core.Accepted, core.Released, core.Failed, core.Failed, core.Lost, core.Lost, core.Lost, core.Rejected, core.Rejected, core.Unsent)}
	switch o.verdict {
	case core.Rejected:
		o.reason = fmt.Sprint("at step ", len(x.history))
	case core.Released, core.Failed:
		o.notHere, o.note, o.retryIn = x.rng.IntN(5) == 0, sometimes(x.rng, 5, "one", "two"), sometimes[int64](x.rng, 6, 1000, 5000)
	}
	return o
}

func (x *trial) settlement(h *hold, o decision) core.Settlement {
	o.notHere = o.notHere && !h.taker.from.affinity
	x.log("  %s settles %d: %+v", h.taker.name, h.item.id, o)
	var added draft
	if o.note != "" {
		added.annotation(noteAnnotation, o.note)
	}
	if o.retryIn > 0 {
		added.annotation("x-opt-delivery-delay", o.retryIn)
	}
	s := core.Settlement{Delivery: h.Delivery, Outcome: core.Outcome{Verdict: o.verdict, NotHere: o.notHere, Reason: o.reason}}
	x.must(h.Annotate(&s.Outcome, added.Annotations))
	return s
}

// conclude ends a hold in the model, and reports whether the message comes back.
func (x *trial) conclude(h *hold, o decision) bool {
	x.holds = without(x.holds, h)
	if o.notHere && !h.taker.from.affinity || o.verdict == core.Rejected {
		h.taker.unwelcome[h.item] = true
	}
	o.alone = !h.shared
	return x.w.decide(h.item, o)
}

func (x *trial) settleHolds(holds []*hold, next func() decision) {
	x.log("settle")
	var list []core.Settlement
	for _, h := range holds {
		o := next()
		list = append(list, x.settlement(h, o))
		if x.conclude(h, o) {
			x.w.putBack(h.item)
		}
	}
	x.Settle(list, nil)
}

func (x *trial) settleAll(v core.Verdict) {
	x.settleHolds(slices.Clone(x.holds), func() decision { return decision{verdict: v} })
}

// someHolds picks up to n deliveries that no transaction has a claim on.
func (x *trial) someHolds(n int) []*hold {
	free := filter(x.holds, func(h *hold) bool { return h.txn == nil })
	x.rng.Shuffle(len(free), func(i, j int) { free[i], free[j] = free[j], free[i] })
	return free[:min(n, len(free))]
}

func (x *trial) stepSettle() { x.settleHolds(x.someHolds(pick(x.rng, 1, 2, 5)), x.randomDecision) }

func (x *trial) someTxn() *openTxn {
	if x.rng.IntN(3) >= len(x.txns) {
		x.txns = append(x.txns, &openTxn{Txn: x.Begin(), name: fmt.Sprint("txn", len(x.history))})
	}
	return pick(x.rng, x.txns...)
}

func (x *trial) stepStage() {
	txn := x.someTxn()
	x.log("stage in %s", txn.name)
	s, items, code := x.newSend(x.somewhere())
	txn.Send(s)
	x.checkCode("stage", s.Err, code)
	txn.staged, txn.doomed = append(txn.staged, items...), txn.doomed || code != accepted
}

func (x *trial) stepPledge() {
	for _, h := range x.someHolds(1) {
		h.txn = x.someTxn()
		x.log("pledge %d to %s", h.item.id, h.txn.name)
		h.txn.Pledge(h.Delivery)
	}
}

// endTxn returns the deliveries that were pledged to a transaction.
func (x *trial) endTxn(txn *openTxn) []*hold {
	x.txns = without(x.txns, txn)
	pledged := filter(x.holds, func(h *hold) bool { return h.txn == txn })
	for _, h := range pledged {
		h.txn = nil
	}
	return pledged
}

func (x *trial) rollBack(txn *openTxn) {
	x.log("roll back %s", txn.name)
	x.endTxn(txn)
	unstage(txn.staged...)
	txn.Rollback()
}

func (x *trial) stepDischarge() {
	txn := x.someTxn()
	if x.rng.IntN(5) == 0 {
		x.rollBack(txn)
		return
	}
	x.log("commit %s", txn.name)
	needsRoom := needDisk(txn.staged)
	x.withdrawCreditIfStale(txn.staged)
	holds := x.endTxn(txn)
	var decisions []decision
	var list []core.Settlement
	for _, h := range holds {
		o := x.randomDecision()
		if o.verdict == core.Unsent || o.verdict == core.Lost { // no client can say that
			o.verdict = core.Released
		}
		decisions, list = append(decisions, o), append(list, x.settlement(h, o))
		needsRoom = needsRoom || x.w.grows(h.item, o)
	}
	list = append(list, settlements(core.Accepted, txn.timedOut...)...)
	if txn.doomed || len(txn.timedOut) > 0 || x.w.full && needsRoom {
		unstage(txn.staged...)
		x.checkCode("commit", x.commit(txn.Txn, list...), fault.RolledBack)
		return
	}
	fresh := x.w.admit(txn.staged)
	var returning []*item
	for i, h := range holds {
		if x.conclude(h, decisions[i]) {
			returning = append(returning, h.item)
		}
	}
	enter(fresh)
	for _, m := range returning {
		x.w.putBack(m)
	}
	x.must(x.commit(txn.Txn, list...))
}

func (x *trial) stepTime() { x.passTime(pick[int64](x.rng, 1, 999, 1000, 1000, 3000)) }

func (x *trial) passTime(ms int64) {
	for end := x.w.now + ms; x.w.now < end; x.collect() {
		step := x.nextEvent(end) - x.w.now
		x.log("%d ms pass", step)
		x.w.now += step
		x.clock.jump(time.Duration(step) * time.Millisecond)
	}
}

func (x *trial) checkDefinition(text string, allowed bool) {
	x.log("allowed: %v: %s", allowed, strings.Join(strings.Fields(text), " "))
	if err := x.tryDefine(text); (err == nil) != allowed {
		x.t.Fatalf("the definition gave the error %v", err)
	}
}

func (x *trial) stepRedefine() {
	x.setFull(false)
	d := x.w.place(pick(x.rng, definedNames...))
	next := x.rulesFor(d.name)
	if x.rng.IntN(4) > 0 && (next.typed || !d.typed) {
		next.groupBy, next.dedupBy, next.lastValueBy, next.inMemory = d.groupBy, d.dedupBy, d.lastValueBy, d.inMemory
	}
	// A consumer that has refused a message gives up its group only when it meets that message.
	next.affinity = d.affinity && next.groupBy.text != "" && x.rng.IntN(4) > 0
	ok, adopted := d.redefine(next)
	x.forgetTurns()
	x.checkDefinition(definition(d, next), ok)
	x.expectEnd(func(k *taker) bool { return adopted && k.request.Copy && k.from.destination == d })
}

// stepRedefineTypes widens or narrows Order. Every valid letter fits every version.
func (x *trial) stepRedefineTypes() {
	version := pick(x.rng, x.typesVersion+1, x.typesVersion+1, x.typesVersion, 0)
	ok := version == x.typesVersion || !x.w.full
	if x.checkDefinition(modelTypes(version), ok); ok {
		x.typesVersion = version
	}
}

func (x *trial) stepRedefineView() {
	x.setFull(false)
	old := viewDefinition(x.view)
	x.view = pick(x.rng, x.view, x.randomView())
	x.checkDefinition(viewDefinition(x.view), true)
	x.expectEnd(func(k *taker) bool { return k.request.Name == "v" && viewDefinition(x.view) != old })
}

// quieten ends every link and transaction, as a server does before it stops.
func (x *trial) quieten() {
	for len(x.takers) > 0 {
		x.detach(x.takers[0], false)
	}
	for len(x.txns) > 0 {
		x.rollBack(x.txns[0])
	}
	x.settleAll(core.Released)
}

func (x *trial) stepRestart() {
	x.AwaitIdle()
	clean := x.rng.IntN(2) == 0
	x.log("restart, clean: %v", clean)
	if clean {
		x.quieten()
		x.must(x.Close())
		clean = !x.w.full // there is no room to say so
	} else if x.must(x.Sync()); x.rng.IntN(2) == 0 && !x.w.full {
		x.log("nothing after the next publish reaches the disk")
		x.disk.cutAfter(1)
		x.stepSend()
	}
	x.kill()
	downtime := pick[int64](x.rng, 0, 2000)
	x.log("down for %d ms", downtime)
	x.w.now += downtime
	x.clock.jump(time.Duration(downtime) * time.Millisecond)
	x.open()
	x.takers, x.holds, x.txns = nil, nil, nil
	x.w.reopen(!clean)
	// Recovery sweeps up after a crash, which would hide a leak from the final check.
	entries, bodies := x.w.onDisk()
	if clean && (x.found[record.KindEntry] != entries || x.found[record.KindBody] != bodies || x.found[record.KindSuperseded] > 0) {
		x.t.Fatalf("records by kind: %v, want %d entries on %d bodies", x.found, entries, bodies)
	}
}
