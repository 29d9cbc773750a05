package core

import (
	"context"
	"runtime"
	"sync"

	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/boxtree"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

// A query with constants can be served in two ways: by a sorted view of its own, or as a
// member of a family, whose one view serves any constants. A consumer takes the sorted view
// if that is there already, as a defined view's is, and otherwise the family's.

// choose decides how a new consumer is served by a queue, and returns the program for that.
func (k *Consumer) choose(q *queue) *rules.Program {
	k.shares = q.wouldShare(k.program, k.browsing)
	return q.serving(k.program, k.shares, k.browsing)
}

func (q *queue) wouldShare(p *rules.Program, browsing bool) bool {
	return p.Shared != nil && q.needsNewView(q.serving(p, false, browsing))
}

// serving returns the program of the view that serves a query. Only consumers rotate by
// fair_by, since a browser's place must be one in a fixed order.
func (q *queue) serving(p *rules.Program, shares, browsing bool) *rules.Program {
	if shares && p.Shared != nil {
		p = p.Shared
	}
	if browsing {
		return p
	}
	return p.Fairly(q.fairness)
}

// placeFor returns where in the view a consumer with a program stands in line.
func (v *view) placeFor(p *rules.Program, browsing bool) (_ *backlog.View, partition string) {
	if p.Member != nil {
		return v.Member(p.Member, browsing), ""
	}
	return v.View, p.Partition
}

// unshare moves those of a family's consumers that can to sorted views, which hold only the
// messages that they select. It is the last resort before they are detached for want of memory.
func (v *view) unshare() {
	for k := range v.consumers {
		if k.shares && !k.browsing && v.queue.core.views.checkRoom(1) == nil {
			k.shares = false
			k.rejoin()
		}
	}
}

// A rowBuild is the part of a build that differs for a family. It collects all the rows,
// and then makes a tree of them without the lock.
type rowBuild struct {
	*build
	mu   sync.Mutex
	rows *boxtree.Builder
}

// scan takes the lock.
func (b *rowBuild) scan(ctx context.Context) error {
	var uncharged int64
	rows := boxtree.NewBuilder(b.view.RowWidth())
	e := newEvaluator(b.view)
	e.divert = func(m *Snapshot, key *ingest.Key) bool {
		uncharged += rows.Add(key.Partition(), &boxtree.Row{Seq: m.Seq, Slot: m.Slot, Priority: m.Priority, Columns: *key.Row})
		return true
	}
	e.pass.cursor = &b.cursor
	e.pass.apply = func() {
		b.view.ChargeBuild(uncharged)
		uncharged = 0
		e.apply()
	}
	if err := e.pass.run(ctx); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rows.Merge(rows)
	return nil
}

// finish takes the lock.
func (b *rowBuild) finish(ctx context.Context) error {
	if err := b.serveFirst(ctx); err != nil {
		return err
	}
	if err := b.install(ctx, b.rows); err != nil {
		return err
	}
	v, c := b.view, b.view.queue.core
	c.lock()
	defer c.unlock()
	v.EndSort()
	v.queue.touch()
	return nil
}

// serveFirst lets the consumer who caused the build start before the other partitions have
// their trees. Its rows are then filed twice, so they must be a small part. It takes the lock.
func (b *rowBuild) serveFirst(ctx context.Context) error {
	if b.first == "" {
		return nil
	}
	rows, small := b.rows.Split(b.first, b.rows.Len()/4)
	if !small {
		return nil
	}
	if err := b.install(ctx, rows); err != nil {
		return err
	}
	v, c := b.view, b.view.queue.core
	c.lock()
	defer c.unlock()
	v.ServeFirst(b.first)
	v.queue.touch()
	return nil
}

// install takes the lock.
func (b *rowBuild) install(ctx context.Context, rows *boxtree.Builder) error {
	v, c := b.view, b.view.queue.core
	tree, err := b.makeTree(ctx, rows)
	if err != nil {
		return err
	}
	c.lock()
	v.EndScan()
	v.InstallRows(tree, rows == b.rows)
	c.unlock()
	return c.inTurns(ctx, func() (more bool) { return !v.AbsorbArrivals() })
}

// makeTree takes turns for the CPU as a pass does. It does not need the lock.
func (b *rowBuild) makeTree(ctx context.Context, rows *boxtree.Builder) (*boxtree.Tree, error) {
	turns := pass{queue: b.view.queue}
	release, err := turns.awaitTurn(ctx)
	if err != nil {
		return nil, err
	}
	tree, err := rows.Build(func() error {
		release()
		runtime.Gosched()
		release, err = turns.awaitTurn(ctx)
		return err
	})
	if err == nil {
		release()
	}
	return tree, err
}
