package backlog

import (
	"math"

	"github.com/jpmq/jpmq/broker/internal/rank"
)

// Removals leave stale items in views, and a dropped view leaves its parked items on
// entries. Sweeping clears both away, a slice at a time. A view is swept once half of it
// may be stale, which keeps its memory within twice the need at a constant cost for each removal.
type sweepState struct {
	due       bool   // some view may need it
	checkedAt uint64 // Backlog.removals when the views were last looked at
	view      *View  // being swept

	orphans bool // since the cursor started
	cursor  Cursor
}

// sweepSlack is how many removals are never worth a sweep.
const sweepSlack = 1024

// NeedsSweep reports whether Sweep has work to do.
func (b *Backlog) NeedsSweep() bool {
	s := &b.sweep
	if s.view == nil && (s.due || b.removals-s.checkedAt >= sweepSlack) {
		b.chooseViewToSweep()
	}
	return s.view != nil || s.orphans || !s.cursor.Done() || !b.drops.filling.Done()
}

func (b *Backlog) chooseViewToSweep() {
	s := &b.sweep
	for _, v := range b.views {
		if v.built() && (v.mostlyStale() || v.items.Wasteful() || v.blocked.Wasteful()) {
			v.startSweep()
			return
		}
	}
	s.due, s.checkedAt = false, b.removals
}

func (v *View) mostlyStale() bool {
	const fewItems = 64
	return v.len() > fewItems && v.removalsSinceSweep() > v.len()/2+sweepSlack
}

// len returns the number of items or rows that may be stale.
func (v *View) len() int {
	if f := v.family; f != nil {
		return f.rows.Len() + f.blocked.Len()
	}
	return v.items.Len()
}

func (v *View) built() bool { return v.state != Scanning && v.state != Sorting }

func (v *View) removalsSinceSweep() int { return int(int64(v.backlog.removals - v.sweptAt)) }

func (v *View) startSweep() {
	s := &v.backlog.sweep
	s.view, s.due = v, true // the others are looked at next
	v.sweptAt = v.backlog.removals
	v.items.StartSweep()
	v.blocked.StartSweep()
	if v.family != nil {
		v.family.startSweep()
	}
}

// SweepIfStale has the view swept if that may free an eighth of it, and reports
// whether some sweep of its backlog is now under way.
func (v *View) SweepIfStale() bool {
	s := &v.backlog.sweep
	if s.view == nil && v.built() && v.removalsSinceSweep() > v.len()/8 {
		v.startSweep()
	}
	return s.view != nil
}

// Sweep does one slice of sweeping.
func (b *Backlog) Sweep() {
	s := &b.sweep
	if !b.drops.filling.Done() {
		b.fillDropOrder()
		return
	}
	if v := s.view; v != nil {
		live := func(it rank.Item) bool { return b.Has(refOf(it)) }
		if v.items.Sweep(live) && v.blocked.Sweep(live) && (v.family == nil || v.family.sweep()) {
			s.view = nil
		}
		v.recharge()
		return
	}
	if s.orphans && s.cursor.Done() {
		s.orphans, s.cursor = false, b.NewCursor(0, math.MaxUint64)
	}
	b.Scan(&s.cursor, func(slot uint32, _ Entry) bool {
		b.discardOrphans(slot)
		return true
	})
}
