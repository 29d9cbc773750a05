package amqp

import "slices"

// An orphan is a delivery that we sent and that was unsettled when its link ended.
// A disposition names no link, so the peer can still give it an outcome, and a
// transaction must not commit as if that had counted.
//
// An orphan stays in the session's table until the next sweep, and in a run of
// orphans after that.
type orphans struct {
	span
	txnID string // the transaction that has their outcomes already, if any
}

// mostOrphanRuns bounds a session's memory of orphans. Beyond it the oldest runs
// merge, and the long settled deliveries between them count as orphans too.
const mostOrphanRuns = 64

func (e entry) isOrphan() bool {
	return e.delivery != nil && e.delivery.link.ended && e.delivery.link.role == Sender
}

func (s span) overlaps(o span) bool { return max(s.first, o.first) <= min(s.last, o.last) }

// rememberOrphans notes the orphans that a sweep is about to drop.
func (u *unsettled) rememberOrphans() {
	for _, e := range u.entries[u.start:] {
		if e.isOrphan() {
			u.addOrphan(e.position, e.delivery.txnID)
		}
	}
}

func (u *unsettled) addOrphan(position int64, txnID string) {
	if n := len(u.orphans); n > 0 {
		if run := &u.orphans[n-1]; run.last+1 == position && run.txnID == txnID {
			run.last = position
			return
		}
	}
	if len(u.orphans) == mostOrphanRuns {
		a, b := u.orphans[0], u.orphans[1]
		u.orphans[1] = orphans{span: span{min(a.first, b.first), max(a.last, b.last)}}
		u.orphans = slices.Delete(u.orphans, 0, 1)
	}
	u.orphans = append(u.orphans, orphans{span{position, position}, txnID})
}

// hasOrphan reports whether a span covers an orphan that has no outcome in this transaction yet.
func (u *unsettled) hasOrphan(s span, txnID string) bool {
	inRun := func(gap span) bool {
		return slices.ContainsFunc(u.orphans, func(run orphans) bool { return run.overlaps(gap) && run.txnID != txnID })
	}
	for _, e := range u.entries[u.search(s.first):] {
		if e.position > s.last {
			break
		}
		if inRun(span{s.first, e.position - 1}) || e.isOrphan() && e.delivery.txnID != txnID {
			return true
		}
		s.first = e.position + 1 // a merged run can span deliveries that are still in the table
	}
	return inRun(s)
}
