package core

import (
	"container/list"
	"context"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

// A view is a backlog's view, what it takes to evaluate it, and who uses it.
type view struct {
	*backlog.View
	queue *queue
	spec  *ingest.View

	consumers map[*Consumer]struct{}
	pins      []*definedView

	idle     *list.Element // in viewCache.idle, while nobody uses it
	idleWork int           // the messages that it has taken since

	stopWorker context.CancelFunc // while it has one
}

// A viewID is what two selections must have in common to share a view.
type viewID struct {
	typ   *rules.Type
	index string
	fair  *defs.Queue
}

func viewIDOf(p *rules.Program) viewID { return viewID{p.Type, p.Index.ID(), p.Fair} }

// everything is the program of a queue's own priority order.
var everything = &rules.Program{Type: rules.Untyped}

// findView returns the view that serves a program, or nil.
func (q *queue) findView(p *rules.Program) *view {
	if p.Index == nil {
		return q.byPriority
	}
	return q.viewsByID[viewIDOf(p)]
}

func (q *queue) needsNewView(p *rules.Program) bool { return q.findView(p) == nil }

// acquireView returns the view for a program, to which the caller adds a consumer or a pin.
func (q *queue) acquireView(p *rules.Program) *view {
	v := q.findView(p)
	if v == nil {
		v = q.addView(p)
	}
	q.core.views.markUsed(v)
	return v
}

// addView makes a view, and starts building it.
func (q *queue) addView(p *rules.Program) *view {
	c := q.core
	c.views.serial++
	v := &view{queue: q, spec: &ingest.View{Serial: c.views.serial, Type: p.Type, Index: p.Index, Family: p.Family, Fair: p.Fair}}
	v.spec.Owner = v
	switch {
	case q.standbyOrder != nil: // the priority order is a queue's first view
		v.View, q.standbyOrder = q.standbyOrder, nil
	case p.Index == nil:
		v.View = q.backlog.NewView(nil, "")
	default:
		v.View = q.backlog.NewView(&c.views.bytes, p.Partition)
		v.spec.Overruns = c.overruns.For(describeView(p))
		v.shape(p)
		if q.viewsByID == nil {
			q.viewsByID = map[viewID]*view{}
		}
		q.viewsByID[viewIDOf(p)], c.views.all[v] = v, struct{}{}
	}
	q.views = append(q.views, v)
	if !v.spec.ReadsMessage() {
		q.entryViews = append(q.entryViews, v)
	}
	q.published.Add(v.spec)
	q.touch()
	if v.State() == backlog.Scanning {
		v.startWorker(&build{view: v, first: p.PartitionRead(), cursor: q.backlog.NewCursor(0, c.journal.LastID())})
	}
	return v
}

// shape makes a new view a fair one, or a family's, as its program says.
func (v *view) shape(p *rules.Program) {
	if p.Fair != nil {
		v.Rotate(p.Index.ID())
	}
	if p.Family != nil {
		v.HoldRows(p.Family.Width())
	}
}

// describeView names a program's view in the log.
func describeView(p *rules.Program) string {
	text := p.Index.ID()
	if p.Family != nil {
		text = p.Family.String()
	}
	if p.Fair != nil {
		text += " " + strings.TrimSpace(p.Fair.FairText)
	}
	return text
}

func (v *view) addConsumer(k *Consumer) {
	if v.consumers == nil {
		v.consumers = map[*Consumer]struct{}{}
	}
	v.consumers[k] = struct{}{}
	v.queue.core.views.byUser.add(k.conn.client, v)
}

func (v *view) removeConsumer(k *Consumer) {
	delete(v.consumers, k)
	v.queue.core.views.byUser.remove(k.conn.client, v)
	v.queue.core.views.markIfIdle(v)
}

func (v *view) used() bool { return len(v.consumers)+len(v.pins) > 0 }

func (v *view) dropped() bool { return v.State() == backlog.Dropped }

// drop ends a view. The caller moves or evicts its consumers.
func (v *view) drop() {
	if v.dropped() {
		return
	}
	q, cache := v.queue, &v.queue.core.views
	v.Drop()
	if v.stopWorker != nil {
		v.stopWorker()
	}
	cache.markUsed(v)
	delete(cache.all, v)
	if v.spec.Index != nil {
		delete(q.viewsByID, viewID{v.spec.Type, v.spec.Index.ID(), v.spec.Fair})
	}
	q.views, q.entryViews = withoutView(q.views, v), withoutView(q.entryViews, v)
	q.published.Remove(v.spec)
	q.touch()
}

func withoutView(views []*view, v *view) []*view {
	return slices.DeleteFunc(views, func(other *view) bool { return other == v })
}

// fail ends a view's consumers, and the view unless the queue or a definition needs it.
func (v *view) fail(reason error) {
	for k := range v.consumers {
		k.evict(reason)
	}
	if v.spec.Index != nil && len(v.pins) == 0 {
		v.drop()
	}
}

// rebuildViews replaces all of a queue's views, after its entries have changed type or priority.
func (q *queue) rebuildViews() {
	old := slices.Clone(q.views)
	for _, v := range old {
		v.drop()
	}
	q.byPriority = q.addView(everything)
	for _, v := range old {
		v.moveUsers()
	}
}

// moveUsers moves the users of a dropped view to the views for their programs.
func (v *view) moveUsers() {
	for k := range v.consumers {
		k.rejoin()
	}
	for _, defined := range slices.Clone(v.pins) {
		defined.pin(v.queue)
	}
}

// index puts a new entry in the queue's views. keys are what its sender found for the
// views up to newestView. The work does not grow with the views that left it out.
func (q *queue) index(slot uint32, keys []ingest.Key, newestView uint64) {
	c := q.core
	typ := c.rules.Type(q.backlog.Entry(slot).Type)
	for i := range keys {
		if v := keys[i].View.Owner.(*view); !v.dropped() && v.spec.Type.Covers(typ) {
			v.add(slot, keys[i:i+1])
		}
	}
	for _, v := range q.entryViews {
		switch {
		case v.spec.Index == nil:
			v.Insert(slot, nil, 0)
		case v.spec.Type.Covers(typ):
			v.add(slot, c.views.evaluateEntry(v, slot))
		}
	}
	for _, v := range slices.Backward(q.views) {
		if v.spec.Serial <= newestView {
			break
		}
		if v.spec.ReadsMessage() && v.spec.Type.Covers(typ) {
			v.postpone(slot)
		}
	}
	for _, v := range slices.Backward(q.idleViews) {
		if v.spec.Type.Covers(typ) {
			v.idleWork++
		}
		if !v.worthKeeping() {
			v.drop()
		}
	}
}

// add puts an entry at its places in the view.
func (v *view) add(slot uint32, keys []ingest.Key) {
	for i := range keys {
		if key := &keys[i]; key.Postponed {
			v.spec.Costly.Store(true)
			v.postpone(slot)
		} else {
			v.put(slot, key)
		}
	}
}

func (v *view) put(slot uint32, key *ingest.Key) {
	if key.Row != nil {
		v.InsertRow(slot, key.Partition(), key.Row)
	} else {
		v.Insert(slot, key.Bytes, int(key.PartitionLen))
	}
}

// postpone leaves an entry for the view's worker to evaluate.
func (v *view) postpone(slot uint32) {
	v.Defer(slot)
	v.startWorker(nil)
}
