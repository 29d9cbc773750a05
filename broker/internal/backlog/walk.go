package backlog

import "github.com/jpmq/jpmq/broker/internal/rank"

// A Walk goes through one partition of a view in slices, and changes nothing. It meets the
// parked items first, in no order, and then the others in the view's order. An item that
// is parked or returns meanwhile may be met twice, or not at all.
type Walk struct {
	view      *View
	partition string
	page      int       // the next whose parked items are to be met
	last      rank.Item // of the others
}

// NewWalk starts a walk.
func (v *View) NewWalk(partition string) *Walk {
	return &Walk{view: v, partition: partition, last: rank.Before([]byte(partition))}
}

// Ordered reports whether the items that are still to come are in order.
func (w *Walk) Ordered() bool { return w.page < 0 }

// SkipTo leaves out the items up to a position, but for the parked ones.
func (w *Walk) SkipTo(position rank.Item) {
	if position.Compare(w.last) > 0 {
		w.last = position
	}
}

// Step calls visit for the next items whose entries are there, and reports whether the walk goes on.
func (w *Walk) Step(visit func(rank.Item)) (more bool) {
	if !w.Ordered() {
		w.stepParked(visit)
		return true
	}
	partition := []byte(w.partition)
	for range pageSize {
		it, ok := w.view.items.After(w.last)
		if !ok || !it.HasPrefix(partition) {
			return false
		}
		w.last = it
		if w.view.backlog.Has(refOf(it)) {
			visit(it)
		}
	}
	return true
}

func (w *Walk) stepParked(visit func(rank.Item)) {
	pages := w.view.backlog.entries.pages
	for work := 0; work < 4*pageSize; w.page++ {
		if w.page >= len(pages) || w.view.parkedBytes == 0 {
			w.page = -1
			return
		}
		extras := pages[w.page].extras
		work += 1 + len(extras)/16
		for _, x := range extras {
			if x == nil {
				continue
			}
			work += 1 + len(x.parked)
			for i := range x.parked {
				if p := &x.parked[i]; p.view == w.view && p.partition == w.partition {
					visit(p.item)
				}
			}
		}
	}
}
