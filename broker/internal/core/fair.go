package core

import (
	"slices"

	"github.com/jpmq/jpmq/broker/internal/defs"
)

// A fair_by key is not stored. It is a part of the order in the views that consumers use,
// and is evaluated with those. So the option can change while messages wait.

// applyFairness follows a change of the queue's definition. If fair_by means something else
// now, consumers and defined views move to other views.
func (q *queue) applyFairness() {
	next := q.def()
	if next.FairText == "" {
		next = nil
	}
	if sameFairness(q.fairness, next) {
		return
	}
	q.fairness = next
	old := slices.Clone(q.views)
	for _, v := range old {
		if v.spec.Fair != nil {
			v.drop()
		}
	}
	for k := range q.consumers {
		if !k.browsing {
			k.rejoin()
		}
	}
	for _, v := range old {
		for _, defined := range slices.Clone(v.pins) {
			defined.pin(q)
		}
	}
}

func sameFairness(a, b *defs.Queue) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.FairText == b.FairText && slices.EqualFunc(a.Accepts, b.Accepts, func(x, y defs.Accept) bool { return x.Type == y.Type })
}
