package core_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/status"
)

// The steps of an operator, who looks into queues, and purges and moves messages.

func (x *trial) randomSelection() (admin.Selection, *pile, selection) {
	p := pick(x.rng, x.w.place("a"), x.w.place("b"), x.w.place("morgue")).piles[0]
	typ := pick(x.rng, "", "Order", "Refund")
	s := selection{typ, []predicate{randomSP(x.rng, typ)}, randomOF(x.rng, typ)}
	return admin.Selection{Name: p.name, Type: typ, SP: s.preds[0].text, OF: s.order.text}, p, s
}

func (x *trial) stateOf(m *item) admin.State {
	switch {
	case m.held:
		return admin.Unsettled
	case !x.w.waiting(m):
		return admin.Scheduled
	case !x.w.eligible(m):
		return admin.Blocked
	}
	return admin.Waiting
}

func (x *trial) stepPeek() {
	sel, p, s := x.randomSelection()
	sel.Limit, sel.State = pick(x.rng, 1, 2, 3, 50), sometimes(x.rng, 3, admin.Waiting, admin.Blocked, admin.Unsettled, admin.Scheduled)
	x.log("peek at %+v", sel)
	want := p.sorted(s, func(m *item) bool { return sel.State == "" || x.stateOf(m) == sel.State })
	var got []admin.Message
	for after, more := "", true; more; more = after != "" {
		page, err := admin.Peek(x.t.Context(), x.Core, x.client, sel, after)
		if x.must(err); page.Matched != len(want) || len(page.Messages) != min(sel.Limit, len(want)-len(got)) {
			x.t.Fatalf("a page has %d of %d, want those after %d of %v", len(page.Messages), page.Matched, len(got), want)
		}
		got, after = append(got, page.Messages...), page.Next
	}
	if !slices.EqualFunc(got, want, func(g admin.Message, m *item) bool {
		return x.see(g.Message).id == m.id && g.State == x.stateOf(m) && g.Failures == m.failures && plainReason(g.DeadReason) == m.reason && g.DeadFrom == m.from
	}) {
		x.t.Fatalf("saw %+v, want %v", got, want)
	}
}

func (x *trial) stepStatus() {
	d := x.somewhere()
	var want status.Counts
	for _, p := range d.piles {
		for _, m := range p.all() {
			if m.reason != "" {
				want.DeadLetters++
			}
			want.Bytes += int64(m.size)
		}
		for _, m := range p.items {
			*map[admin.State]*int{admin.Waiting: &want.Waiting, admin.Blocked: &want.Waiting, admin.Unsettled: &want.Unsettled, admin.Scheduled: &want.Scheduled}[x.stateOf(m)]++
			want.OldestAge = max(want.OldestAge, time.Duration(x.w.now-m.enqueued)*time.Millisecond)
		}
		want.Consumers += len(x.takersOf(p))
	}
	got, err := x.Status(x.client, d.name)
	x.must(err)
	if want.Producers, want.Totals, want.Rates = got.Producers, got.Totals, got.Rates; got.Counts != want {
		x.t.Fatalf("%s counts %+v, want %+v", d.name, got.Counts, want)
	}
}

// choice returns a selection, the messages of it that nobody holds in order of arrival, and how many are held.
func (x *trial) choice() (sel admin.Selection, free []*item, held int) {
	sel, p, s := x.randomSelection()
	all := p.sorted(s, func(*item) bool { return true })
	if sel.Limit = pick(x.rng, 0, 1, 3); sel.Limit > 0 {
		all = all[:min(len(all), sel.Limit)]
	}
	free = filter(all, func(m *item) bool { return !m.held })
	slices.SortFunc(free, func(a, b *item) int { return cmp.Compare(a.arrival, b.arrival) })
	return sel, free, len(all) - len(free)
}

func (x *trial) checkTally(got admin.Tally, err error, want admin.Tally) {
	if x.must(err); got.Done != want.Done || got.Skipped != want.Skipped || got.Refused != want.Refused {
		x.t.Fatalf("the tally is %+v, want %+v", got, want)
	}
}

func (x *trial) stepPurge() {
	sel, free, held := x.choice()
	dryRun := x.rng.IntN(4) == 0
	x.log("purge %+v, dry run: %v", sel, dryRun)
	for _, m := range free {
		if !dryRun {
			m.remove()
		}
	}
	got, err := admin.Purge(x.t.Context(), x.Core, x.client, sel, dryRun)
	x.checkTally(got, err, admin.Tally{Done: len(free), Skipped: held})
}

func (x *trial) stepMove() {
	sel, free, held := x.choice()
	to := *x.somewhere()
	if to.name == sel.Name {
		return
	}
	x.log("move %+v to %s", sel, to.name)
	var moving, staged []*item
	stops := false // for want of room on the disk
	for _, m := range free {
		l := *m.shown(x.w.now)
		l.moved = true
		if l.delay = max(0, m.due-x.w.now); m.typ != "" {
			l.naming = byLink
		}
		copies, _ := x.w.stage(&to, &l)
		if len(copies) == 0 || copies[0].expires <= x.w.now {
			unstage(copies...)
			continue
		}
		if stops = x.w.full && needDisk(copies); stops {
			unstage(copies...)
			break
		}
		for _, c := range copies {
			c.note = m.note
		}
		moving, staged = append(moving, m), append(staged, copies...)
	}
	enter(x.w.admit(staged))
	for _, m := range moving {
		m.remove()
	}
	got, err := admin.Move(x.t.Context(), x.Core, x.client, sel, to.name, false)
	if stops {
		x.checkCode("move", err, fault.Exhausted)
		return
	}
	x.checkTally(got, err, admin.Tally{Done: len(moving), Skipped: held, Refused: len(free) - len(moving)})
}
