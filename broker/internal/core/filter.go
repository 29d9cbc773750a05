package core

import (
	"math"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// A publisher spends only an allowance on a subscription's filter. If that is not enough,
// the message is stored in the subscription as record.Unfiltered, and is held until the
// filter has run in the background. So a costly SP delays only its own subscriber.
// Later arrivals are held behind it, which keeps their order.

// holdForFilter puts an entry at the end of those that wait for the filter.
func (q *queue) holdForFilter(slot uint32) {
	q.backlog.Hold(slot)
	q.unfiltered = append(q.unfiltered, backlog.Ref{Seq: q.backlog.Entry(slot).Seq, Slot: slot})
	if !q.filtering {
		q.filtering = true
		q.core.tasks.Start(q.runFilter)
	}
}

// resumeFilter holds a recovered subscription's entries from the one with a Seq on.
func (q *queue) resumeFilter(first uint64) {
	var refs []backlog.Ref
	for cursor := q.backlog.NewCursor(first-1, math.MaxUint64); !cursor.Done(); {
		q.backlog.Scan(&cursor, func(slot uint32, e backlog.Entry) bool {
			refs = append(refs, backlog.Ref{Seq: e.Seq, Slot: slot})
			return true
		})
	}
	slices.SortFunc(refs, backlog.Ref.Compare)
	for _, ref := range refs {
		q.holdForFilter(ref.Slot)
	}
}

// A filterResult is what the filter made of one entry.
type filterResult struct {
	passes  bool
	readErr error
}

// runFilter works off q.unfiltered. It takes the lock.
func (q *queue) runFilter() {
	c := q.core
	var route ingest.Route
	var results []filterResult
	p := pass{queue: q, readsBodies: true, wants: func(*Snapshot) bool { return true }}
	p.check = func() error {
		route = q.sub.route // which is compiled again when its type changes
		return nil
	}
	p.visit = func(r *ingest.Reader, m *Snapshot, raw []byte, readErr error) {
		result := filterResult{passes: true, readErr: readErr}
		if readErr == nil && m.Flags&record.Unfiltered != 0 {
			result.passes, result.readErr = r.Filter(raw, m.envelope(), &route)
		}
		results = append(results, result)
	}
	p.apply = func() {
		q.applyFilter(results)
		results = results[:0]
	}
	for {
		c.lock()
		if q.deleted || len(q.unfiltered) == 0 {
			q.unfiltered, q.filtering = nil, false
			c.unlock()
			return
		}
		p.refs = slices.Clone(q.unfiltered[:min(len(q.unfiltered), turnEntries)])
		c.unlock()
		if p.run(c.tasks.Context()) != nil { // the core or the store has stopped
			return
		}
	}
}

// applyFilter takes the results for the first of q.unfiltered. Being held, they are all still there.
func (q *queue) applyFilter(results []filterResult) {
	if q.deleted {
		return
	}
	for i, result := range results {
		switch slot := q.unfiltered[i].Slot; {
		case !result.passes && result.readErr == nil || q.backlog.Entry(slot).Superseded:
			q.remove(slot)
		case result.readErr != nil:
			q.quarantine(slot, result.readErr)
		default:
			q.clearUnfiltered(slot)
			q.release(slot)
		}
	}
	q.unfiltered = q.unfiltered[len(results):]
}

func (q *queue) clearUnfiltered(slot uint32) {
	if r := q.describe(slot); r.Flags&record.Unfiltered != 0 {
		r.Flags &^= record.Unfiltered
		q.backlog.Amend(slot, &r)
		q.rewrite(slot)
	}
}
