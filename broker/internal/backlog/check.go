package backlog

import (
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/jpmq/jpmq/broker/internal/boxtree"
)

// Check verifies the invariants that the package comment lists. It reads the whole
// backlog at once, so it is for tests.
func (b *Backlog) Check() error {
	return errors.Join(b.checkCounts(), b.checkGroups(), b.checkClaims(), b.checkDropOrder(), b.checkLastValues(), b.checkTimers(), b.checkViews())
}

func (b *Backlog) all() iter.Seq2[uint32, Entry] {
	return func(yield func(uint32, Entry) bool) {
		more := true
		for c := b.NewCursor(0, math.MaxUint64); more && !c.Done(); {
			b.Scan(&c, func(slot uint32, e Entry) bool {
				more = yield(slot, e)
				return more
			})
		}
	}
}

// ParkedItems returns how many items are parked on entries. It is for tests, as Check is.
func (b *Backlog) ParkedItems() (n int) {
	for slot := range b.all() {
		n += len(b.entries.extra(slot).parked)
	}
	return n
}

func broken(invariant int, format string, args ...any) error {
	return fmt.Errorf("invariant %d: %s", invariant, fmt.Sprintf(format, args...))
}

func (b *Backlog) checkCounts() error {
	var inState [stateCount]int
	var entries Amount
	for _, e := range b.all() {
		inState[e.State]++
		entries = entries.plus(Amount{1, int64(e.Size)})
	}
	typed := 0
	for _, n := range b.Types() {
		typed += max(n, 0)
	}
	reserved := b.usage.total.minus(entries)
	switch {
	case inState != b.entries.inState || entries != b.entries.amount():
		return broken(1, "the states count %v, and the table says %v of %d", inState, b.entries.inState, b.entries.live)
	case reserved.Messages < 0 || reserved.Bytes < 0 || reserved.Messages == 0 && reserved.Bytes != 0:
		return broken(1, "the entries take %v, and the usage says %v", entries, b.usage.total)
	case int64(typed) != b.usage.total.Messages:
		return broken(1, "the types count %d messages of %d", typed, b.usage.total.Messages)
	case reserved.Messages == 0 && (len(b.usage.updates) > 0 || b.usage.surplus != Amount{}):
		return broken(1, "nothing is reserved, yet updates are expected")
	}
	return nil
}

func (b *Backlog) checkGroups() error {
	chained := 0
	for key, newest := range b.groups {
		newer, newerSeq := link(0), uint64(math.MaxUint64)
		for l := newest; l != 0; l = b.entries.extra(l.slot()).older {
			e, x := b.entries.at(l.slot()), b.entries.extra(l.slot())
			if x.group != key || x.newer != newer || e.Seq >= newerSeq {
				return broken(2, "the chain of group %q is out of order at %d", key, e.Seq)
			}
			newer, newerSeq = l, e.Seq
			chained++
		}
	}
	for slot := range b.all() {
		if b.entries.extra(slot).group != "" {
			chained--
		}
	}
	if chained != 0 {
		return broken(2, "%d entries are in no chain", -chained)
	}
	return nil
}

func (b *Backlog) checkClaims() error {
	for group, c := range b.affinity.claims {
		var next link
		for l := b.groups[group]; l != 0; l = b.entries.extra(l.slot()).older {
			if b.entries.at(l.slot()).State != Held {
				next = l
			}
		}
		if c.next != next || (c.inIdle != nil) != (b.groups[group] == 0) {
			return broken(2, "the claim on group %q is out of date", group)
		}
	}
	return nil
}

func (b *Backlog) checkDropOrder() error {
	d := &b.drops
	if d.tree == nil || !d.filling.Done() {
		return nil
	}
	var total Amount
	for _, e := range b.all() {
		if e.State != Held && (!e.Dead() || b.policy.DeadLettersDie) {
			total = total.plus(Amount{1, int64(e.Size)})
		}
	}
	if total != d.total || total.Messages != int64(d.tree.Len()) {
		return broken(1, "%v may be dropped, and the drop order has %d and says %v", total, d.tree.Len(), d.total)
	}
	return nil
}

func (b *Backlog) checkLastValues() error {
	keys := 0
	for slot, e := range b.all() {
		key := b.entries.extra(slot).lastValue
		switch {
		case e.Superseded && e.State != Held:
			return broken(3, "%d is superseded and not held", e.Seq)
		case key == "" || e.Superseded:
			continue
		case b.lastValues[key] != linkTo(slot):
			return broken(3, "%d has a key that leads elsewhere", e.Seq)
		}
		keys++
	}
	if keys != len(b.lastValues) {
		return broken(3, "%d keys for %d entries", len(b.lastValues), keys)
	}
	return nil
}

func (b *Backlog) checkTimers() error {
	var all []Timer
	if b.timers.tree != nil {
		all = b.timers.tree.Items()
	}
	delayed := 0
	for _, t := range all {
		if t.Kind == Wakeup && b.sleepers[t.Seq] != nil {
			continue
		}
		e := b.entries.find(t.Ref)
		if e == nil || t.Kind == Due && e.State != Delayed {
			return broken(4, "the timer %+v has no entry that needs it", t)
		}
		if t.Kind == Due {
			delayed++
		}
	}
	if delayed != b.entries.inState[Delayed] {
		return broken(4, "%d timers for %d delayed entries", delayed, b.entries.inState[Delayed])
	}
	return nil
}

func (b *Backlog) checkViews() error {
	parkedBytes, blocked := map[*View]int64{}, map[*View]int{}
	for slot, e := range b.all() {
		for _, p := range b.entries.extra(slot).parked {
			if b.Eligible(slot) && b.claimOn(slot) == nil || p.view.items.Has(p.item) && p.view.state == Ready && p.view.member == nil {
				return broken(5, "%d has an item that should not be parked", e.Seq)
			}
			parkedBytes[p.view] += p.size()
			if p.blocked {
				blocked[p.view]++
			}
		}
	}
	for _, v := range b.views {
		if v.blocked.Len() > blocked[v] {
			return broken(5, "a view lists %d blocked items, and %d are parked", v.blocked.Len(), blocked[v])
		}
		if v.parkedBytes != parkedBytes[v] || v.account != nil && v.charged != v.size() {
			return broken(6, "a view of %d bytes, %d of them parked, is charged %d and %d", v.size(), parkedBytes[v], v.charged, v.parkedBytes)
		}
		if v.len() > 0 && b.entries.live == 0 {
			return broken(6, "a view of an empty backlog has items")
		}
		if err := v.family.check(parkedBytes); err != nil {
			return err
		}
	}
	return nil
}

func (f *family) check(parkedBytes map[*View]int64) error {
	if f == nil {
		return nil
	}
	var bytes int64
	following := 0
	for m := range f.members {
		if len(m.lanes()) == 0 || m.view.parkedBytes != parkedBytes[m.view] {
			return broken(6, "a member with %d lanes is charged %d for %d parked bytes", len(m.lanes()), m.view.parkedBytes, parkedBytes[m.view])
		}
		bytes += m.view.size()
		if m.following != nil {
			following++
		}
	}
	for _, followers := range f.following {
		following -= followers.Len()
	}
	if bytes != f.memberBytes || following != 0 {
		return broken(6, "members of %d bytes are charged %d, and %d are misfiled", bytes, f.memberBytes, following)
	}
	anyRow := func(string, *boxtree.Row) {}
	return errors.Join(f.rows.Check(anyRow), f.blocked.Check(anyRow))
}
