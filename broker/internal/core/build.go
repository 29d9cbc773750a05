package core

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/boxtree"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/rank"
)

// A view's worker evaluates the entries that no sender has: those from before the view,
// and later any that come by another path, such as dead letters. Senders evaluate the view
// themselves from the start, so a build ends however busy the queue is.

// startWorker makes sure that the view has a worker. A new view gives it its build.
func (v *view) startWorker(b *build) {
	if v.stopWorker != nil {
		return
	}
	c := v.queue.core
	ctx, cancel := context.WithCancel(c.tasks.Context())
	v.stopWorker = cancel
	c.tasks.Start(func() {
		defer cancel()
		err := v.runWorker(ctx, b)
		if err == nil || ctx.Err() != nil {
			return
		}
		c.lock()
		defer c.unlock()
		if !errors.Is(err, journal.ErrNotLeader) {
			c.cfg.Log.Error("cannot build a view", zap.Stringer("of", v.queue), zap.Error(err))
		}
		v.fail(err)
	})
}

// runWorker takes the lock.
func (v *view) runWorker(ctx context.Context, b *build) error {
	if b != nil {
		if err := b.run(ctx); err != nil {
			return err
		}
	}
	return v.catchUp(ctx)
}

// A build fills a new view. It scans the backlog into sorted runs, and merges those into
// the view in order, which is many times faster than inserting at random.
type build struct {
	view   *view
	cursor backlog.Cursor
	// first is the partition to complete first, if any. The consumer who asked
	// for it need not wait for the items of every other constant to be sorted.
	first string
	runs  []*rank.Run
}

// runLength is how many items are sorted at once, in a few milliseconds.
const runLength = 16 << 10

// run takes the lock.
func (b *build) run(ctx context.Context) error {
	v, c := b.view, b.view.queue.core
	began := c.cfg.Clock.Now()
	c.lock()
	scanners := min(c.cpus.Count(), 1+v.queue.backlog.Len()/turnEntries)
	c.unlock()
	scan, finish := b.scan, b.merge
	if v.spec.Family != nil {
		rows := &rowBuild{build: b, rows: boxtree.NewBuilder(v.RowWidth())}
		scan, finish = rows.scan, rows.finish
	}
	var group errgroup.Group
	for range scanners {
		group.Go(func() error { return scan(ctx) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := finish(ctx); err != nil {
		return err
	}
	if v.spec.Index != nil && c.cfg.OnViewBuilt != nil {
		c.cfg.OnViewBuilt(c.cfg.Clock.Now().Sub(began))
	}
	return nil
}

// scan takes the lock.
func (b *build) scan(ctx context.Context) error {
	v, c := b.view, b.view.queue.core
	var unsorted rank.Run
	var sorted []*rank.Run
	var uncharged int64
	e := newEvaluator(v)
	e.divert = func(m *Snapshot, key *ingest.Key) bool {
		if b.first != "" && string(key.Partition()) == b.first {
			return false
		}
		before := unsorted.Size()
		unsorted.Add(rank.NewItem(key.Bytes, m.Priority, m.Seq, m.Slot))
		uncharged += unsorted.Size() - before
		if unsorted.Len() == runLength {
			sorted = append(sorted, unsorted.TakeSorted())
		}
		return true
	}
	e.pass.cursor = &b.cursor
	e.pass.apply = func() {
		v.ChargeBuild(uncharged)
		uncharged = 0
		e.apply()
	}
	if err := e.pass.run(ctx); err != nil {
		return err
	}
	sorted = append(sorted, unsorted.TakeSorted())
	c.lock()
	defer c.unlock()
	b.runs = append(b.runs, sorted...)
	return nil
}

// merge takes the lock.
func (b *build) merge(ctx context.Context) error {
	v, c := b.view, b.view.queue.core
	c.lock()
	v.EndScan()
	v.queue.touch()
	c.unlock()

	merger := rank.NewMerger(b.runs)
	b.runs = nil
	for run := merger.Next(); run != nil; run = merger.Next() {
		if err := ctx.Err(); err != nil {
			return err
		}
		c.takeTurn(func() {
			v.ChargeBuild(-run.Size())
			v.InsertRun(run)
		})
	}
	c.lock()
	defer c.unlock()
	v.EndSort()
	v.queue.touch()
	return nil
}

// longestCatchUp is how many milliseconds consumers wait for a view that cannot keep up
// with its senders, before they are served from what it has.
const longestCatchUp = 1000

// catchUp evaluates the postponed entries until there are none. It takes the lock.
func (v *view) catchUp(ctx context.Context) error {
	c := v.queue.core
	began := c.Now()
	e := newEvaluator(v)
	e.pass.apply = func() {
		e.apply()
		if c.now-began > longestCatchUp {
			v.Lag()
		}
	}
	for done := 0; ; {
		c.lock()
		v.CaughtUp(done)
		v.queue.touch()
		pending := v.Pending()
		e.pass.refs = slices.Clone(pending[:min(len(pending), turnEntries)])
		done = len(e.pass.refs)
		if done == 0 {
			v.stopWorker = nil
		}
		c.unlock()
		if done == 0 {
			return nil
		}
		if err := e.pass.run(ctx); err != nil {
			return err
		}
	}
}

// An evaluator is a pass that finds the places of entries in a view.
type evaluator struct {
	view *view
	pass pass
	// divert, if set, may take a key that would go straight into the view.
	divert func(m *Snapshot, key *ingest.Key) (taken bool)

	// What the present turn has found.
	keys    ingest.Keys
	results []evaluation
	visited bool
	costly  bool
}

type evaluation struct {
	ref backlog.Ref
	key ingest.Key
	err error // instead of a key
}

func newEvaluator(v *view) *evaluator {
	e := &evaluator{view: v}
	e.pass = pass{
		queue: v.queue, readsBodies: v.spec.ReadsMessage(), visit: e.visit,
		wants: func(m *Snapshot) bool { return v.spec.Type.Covers(m.MessageType) },
	}
	return e
}

// visit does not need the lock.
func (e *evaluator) visit(r *ingest.Reader, m *Snapshot, raw []byte, err error) {
	spec := e.view.spec
	if err == nil {
		err = r.Load(raw, m.envelope(), spec)
	}
	if err != nil {
		e.results = append(e.results, evaluation{ref: m.Ref(), err: err})
		return
	}
	first := len(e.keys.List)
	r.Evaluate(&e.keys, spec)
	e.visited = true
	e.costly = e.costly || spec.Index != nil && r.WasCostly(m.Size)
	for i := first; i < len(e.keys.List); i++ {
		key := &e.keys.List[i]
		if taken := e.divert != nil && e.divert(m, key); !taken {
			e.results = append(e.results, evaluation{ref: m.Ref(), key: *key})
		}
	}
}

// apply puts the results of a turn in the view.
func (e *evaluator) apply() {
	v, q := e.view, e.view.queue
	for _, result := range e.results {
		if result.err != nil {
			q.noteUnreadable(result.ref, result.err)
		} else if q.backlog.Has(result.ref) {
			v.put(result.ref.Slot, &result.key)
		}
	}
	if e.visited {
		v.spec.Costly.Store(e.costly)
	}
	if v.idle != nil && !v.worthKeeping() {
		v.drop()
	}
	q.touch()
	e.keys.Reset()
	e.results, e.visited, e.costly = e.results[:0], false, false
}
