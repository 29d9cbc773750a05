package core

import (
	"container/list"
	"context"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/backlog"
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
}

func viewIDOf(p *rules.Program) viewID { return viewID{p.Type, p.Index.ID()} }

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
	v := &view{queue: q, spec: &ingest.View{Serial: c.views.serial, Type: p.Type, Index: p.Index}}
	if p.Index == nil {
		v.View = q.backlog.NewView(nil, "")
	} else {
		v.View = q.backlog.NewView(&c.views.bytes, p.Partition)
		v.spec.Overruns = c.overruns.For(p.Index.ID())
		if q.viewsByID == nil {
			q.viewsByID = map[viewID]*view{}
		}
		q.viewsByID[viewIDOf(p)], c.views.all[v] = v, struct{}{}
	}
	q.views, q.viewsChanged = append(q.views, v), true
	q.touch()
	if v.State() == backlog.Scanning {
		v.startWorker(&build{view: v, first: p.Partition, cursor: q.backlog.NewCursor(0, c.journal.LastID())})
	}
	return v
}

// publishViews shows senders the queue's present views.
func (q *queue) publishViews() {
	if !q.viewsChanged {
		return
	}
	specs := make([]*ingest.View, len(q.views))
	for i, v := range q.views {
		specs[i] = v.spec
	}
	q.published.Store(specs)
	q.viewsChanged = false
}

func (v *view) addConsumer(k *Consumer) {
	if v.consumers == nil {
		v.consumers = map[*Consumer]struct{}{}
	}
	v.consumers[k] = struct{}{}
}

func (v *view) removeConsumer(k *Consumer) {
	delete(v.consumers, k)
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
		delete(q.viewsByID, viewID{v.spec.Type, v.spec.Index.ID()})
	}
	i := slices.Index(q.views, v)
	q.views, q.viewsChanged = slices.Delete(q.views, i, i+1), true
	q.touch()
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
// views up to newestView, in their order.
func (q *queue) index(slot uint32, keys []ingest.Key, newestView uint64) {
	c := q.core
	typ := c.rules.Type(q.backlog.Entry(slot).Type)
	var unwanted []*view
	for _, v := range q.views {
		var own []ingest.Key
		own, keys = cutKeys(keys, v.spec)
		if !v.spec.Type.Covers(typ) {
			continue
		}
		switch {
		case v.spec.Index == nil:
			v.Insert(slot, nil, 0)
		case !v.spec.ReadsMessage():
			v.add(slot, c.views.evaluateEntry(v, slot))
		case v.spec.Serial > newestView:
			v.postpone(slot)
		default:
			v.add(slot, own)
		}
		if v.idle == nil {
			continue
		}
		v.idleWork++
		if !v.worthKeeping() {
			unwanted = append(unwanted, v)
		}
	}
	for _, v := range unwanted {
		v.drop()
	}
}

// cutKeys splits off the keys of one view. Those before them are of views that were dropped.
func cutKeys(keys []ingest.Key, v *ingest.View) (own, rest []ingest.Key) {
	for len(keys) > 0 && keys[0].View.Serial < v.Serial {
		keys = keys[1:]
	}
	n := 0
	for n < len(keys) && keys[n].View == v {
		n++
	}
	return keys[:n], keys[n:]
}

// add puts an entry at its places in the view.
func (v *view) add(slot uint32, keys []ingest.Key) {
	for i := range keys {
		if key := &keys[i]; key.Postponed {
			v.spec.Costly.Store(true)
			v.postpone(slot)
		} else {
			v.Insert(slot, key.Bytes, int(key.PartitionLen))
		}
	}
}

// postpone leaves an entry for the view's worker to evaluate.
func (v *view) postpone(slot uint32) {
	v.Defer(slot)
	v.startWorker(nil)
}
