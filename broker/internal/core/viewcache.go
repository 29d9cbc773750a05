package core

import (
	"container/list"
	"fmt"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/ingest"
)

const (
	// mostIdleViews is how many unused views a queue keeps, so that a consumer that
	// attaches for each message does not cause a scan for each.
	mostIdleViews = 16
	// leastIdleWork is how many new messages even the view of an empty queue is kept for.
	leastIdleWork = 4096
)

// The viewCache keeps the views of all queues within their limits. A queue's own
// priority order is not in it, and is under no limit.
type viewCache struct {
	core   *Core
	all    map[*view]struct{}
	idle   list.List // the unused ones, longest unused first
	byUser viewsByUser
	bytes  int64
	serial uint64
	// overLimit says that the log has been told of defined views that pass the limit on memory.
	overLimit bool

	// For evaluateEntry.
	reader ingest.Reader
	keys   ingest.Keys
}

func (vc *viewCache) init(c *Core) {
	vc.core, vc.all, vc.byUser = c, map[*view]struct{}{}, viewsByUser{}
	vc.reader.Limits = c.cfg.Limits.Message()
}

func (vc *viewCache) markUsed(v *view) {
	if v.idle != nil {
		vc.idle.Remove(v.idle)
		v.idle = nil
		v.queue.idleViews = withoutView(v.queue.idleViews, v)
	}
}

// markIfIdle follows the leaving of one of a view's users.
func (vc *viewCache) markIfIdle(v *view) {
	if v.used() || v.dropped() || v.idle != nil || v.spec.Index == nil {
		return
	}
	q := v.queue
	v.idle, v.idleWork = vc.idle.PushBack(v), 0
	q.idleViews = append(q.idleViews, v)
	if !v.worthKeeping() {
		v.drop()
	}
	if len(q.idleViews) > mostIdleViews {
		q.idleViews[0].drop()
	}
}

// worthKeeping reports whether an unused view has cost less than building it again would.
func (v *view) worthKeeping() bool {
	return !v.spec.Costly.Load() && v.idleWork <= v.queue.backlog.Len()+leastIdleWork
}

// dropIdlest drops the view that has been unused for longest, and reports whether there was one.
func (vc *viewCache) dropIdlest() bool {
	first := vc.idle.Front()
	if first != nil {
		first.Value.(*view).drop()
	}
	return first != nil
}

// checkRoom says why there cannot be n more views, even without the unused ones.
func (vc *viewCache) checkRoom(n int) error {
	if limit := vc.core.cfg.Limits.Views; n > 0 && len(vc.all)-vc.idle.Len()+n > limit {
		return fault.Errorf(fault.Exhausted, "the broker is at its limit of %d distinct SP/OF pairs (--max-views)", limit)
	}
	return nil
}

// admit says why a client cannot read from a view. If that is yet to be made, v is nil,
// and admit drops unused views until it fits.
func (vc *viewCache) admit(by *access.Client, v *view) error {
	if err := vc.byUser.check(by, v); err != nil || v != nil {
		return err
	}
	if err := vc.checkRoom(1); err != nil {
		return err
	}
	vc.trim(1)
	return nil
}

// trim drops unused views until n more would fit, or none is left.
func (vc *viewCache) trim(n int) {
	for len(vc.all)+n > vc.core.cfg.Limits.Views && vc.idle.Len() > 0 {
		vc.dropIdlest()
	}
}

// shed keeps views within their memory limit. It gives up unused views first, then stale
// items, and then the largest view that no definition asks for.
func (vc *viewCache) shed() {
	limit := vc.core.cfg.Limits.ViewMemory
	for vc.bytes > limit {
		if vc.dropIdlest() {
			continue
		}
		largest := vc.largestUnpinned()
		if largest == nil {
			vc.warnOfDefinedViews()
			return
		}
		// A sweep takes a while, so it may run a little over the limit.
		if vc.bytes <= limit+limit/4 && largest.SweepIfStale() {
			largest.queue.startMaintenance()
			return
		}
		largest.unshare()
		largest.fail(vc.whyShed(largest))
	}
	vc.overLimit = vc.overLimit && vc.bytes > limit/2
}

func (vc *viewCache) whyShed(v *view) error {
	cause := "this SP/OF pair"
	if v.spec.Fair != nil {
		cause = "this order, with the queue's fair_by,"
	}
	var defined int64
	for other := range vc.all {
		if len(other.pins) > 0 {
			defined += other.Size()
		}
	}
	var share string
	if defined > 0 {
		share = fmt.Sprintf("; defined views take %d", defined)
	}
	return fault.Errorf(fault.Exhausted, "%s takes the views past their limit of %d bytes (--max-view-memory)%s", cause, vc.core.cfg.Limits.ViewMemory, share)
}

func (vc *viewCache) warnOfDefinedViews() {
	if !vc.overLimit {
		vc.overLimit = true
		vc.core.cfg.Log.Warn("defined views take more than --max-view-memory; they go on, and consumers who need any other view are refused",
			zap.Int64("bytes", vc.bytes), zap.Int64("limit", vc.core.cfg.Limits.ViewMemory))
	}
}

func (vc *viewCache) largestUnpinned() (largest *view) {
	for v := range vc.all {
		if len(v.pins) == 0 && v.Size() > 0 && (largest == nil || v.Size() > largest.Size()) {
			largest = v
		}
	}
	return largest
}

// evaluateEntry returns an entry's keys in a view that does not read the message.
// They are valid until the next call.
func (vc *viewCache) evaluateEntry(v *view, slot uint32) []ingest.Key {
	const budget = 1000 // steps, since this holds the lock
	m := v.queue.snapshot(slot)
	vc.keys.Reset()
	_ = vc.reader.Load(nil, m.envelope(), v.spec) // only reading a message can fail
	vc.reader.Env.Budget = budget
	vc.reader.Evaluate(&vc.keys, v.spec)
	return vc.keys.List
}
