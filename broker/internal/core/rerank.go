package core

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/persist"
	"github.com/jpmq/jpmq/typesys/source"
)

// Reranked counts what became of the messages of a rerank.
type Reranked struct {
	Changed, Unchanged int
	Skipped            int // held by a consumer, dead letters, damaged, or too much for the PCF
}

// Rerank gives the waiting messages of a queue, or of a topic's subscriptions, the priorities
// that they would get if they were sent now. It returns when that is on disk. After an
// error the counts say how far it got.
//
// Consumers go on in the old order meanwhile, and then wait for their views to be built again.
func (c *Core) Rerank(ctx context.Context, by *access.Client, name string, dryRun bool) (Reranked, error) {
	if err := cmp.Or(by.Check(auth.Define, name), by.CheckInspect(name)); err != nil {
		return Reranked{}, err
	}
	if err := c.defining.Acquire(ctx, 1); err != nil {
		return Reranked{}, err
	}
	defer c.defining.Release(1)
	queues, err := c.queuesToRerank(name)
	if err != nil {
		return Reranked{}, c.Disclose(by, err)
	}
	r := reranking{dryRun: dryRun}
	for _, q := range queues {
		if err = r.run(ctx, q); err != nil {
			break
		}
	}
	return r.Reranked, cmp.Or(c.Sync(), err)
}

// queuesToRerank takes the lock.
func (c *Core) queuesToRerank(name string) ([]*queue, error) {
	c.lock()
	defer c.unlock()
	if c.directory.definedViews[name] != nil {
		return nil, fault.Errorf(fault.Invalid, "%s is a view; rerank its queue", source.Quote(name))
	}
	n, err := c.directory.find(name)
	if err != nil {
		return nil, err
	}
	return n.queues(), nil
}

// A reranking is one call of Rerank. It needs Core.defining.
type reranking struct {
	Reranked
	dryRun bool

	changes []newPriority // of the present turn
	refusal error         // the store's
}

type newPriority struct {
	ref      backlog.Ref
	priority float64
}

// run takes the lock.
func (r *reranking) run(ctx context.Context, q *queue) error {
	c := q.core
	c.lock()
	rs, def := c.rules, q.def()
	cursor := q.backlog.NewCursor(0, c.journal.LastID())
	c.unlock()

	p := pass{queue: q, cursor: &cursor, readsBodies: true}
	p.wants = func(*Snapshot) bool { return true }
	p.visit = func(reader *ingest.Reader, m *Snapshot, raw []byte, readErr error) {
		if errors.Is(readErr, persist.ErrNotFound) { // consumed meanwhile
			return
		}
		if readErr != nil || m.Dead() || m.State == backlog.Held || reader.Message.Parse(raw) != nil {
			r.Skipped++
			return
		}
		reader.SetOrigin(m.Route(), int(m.Size))
		switch ranked, err := reader.Rank(&reader.Message, rs, def, m.MessageType.Name, m.Enqueued); {
		case err != nil:
			r.Skipped++
		case cmp.Compare(ranked.Priority, m.Priority) == 0: // which holds of two NULLs as well
			r.Unchanged++
		default:
			r.changes = append(r.changes, newPriority{m.Ref(), ranked.Priority})
		}
	}
	p.apply = func() { r.apply(q) }
	p.check = func() error { return r.refusal }

	before := r.Changed
	err := p.run(ctx)
	if r.Changed > before && !r.dryRun {
		q.reorder()
	}
	return cmp.Or(err, r.refusal)
}

func (r *reranking) apply(q *queue) {
	for _, change := range r.changes {
		switch {
		case r.refusal != nil:
		case !q.available(change.ref):
			r.Skipped++
		case r.dryRun:
			r.Changed++
		default:
			r.write(q, change)
		}
	}
	r.changes = slices.Delete(r.changes, 0, len(r.changes))
}

func (r *reranking) write(q *queue, change newPriority) {
	slot := change.ref.Slot
	record := q.describe(slot)
	if r.refusal = q.core.space.admit(q.recordCost(&record)); r.refusal != nil {
		return
	}
	q.backlog.Retype(slot, record.Type, change.priority)
	q.rewrite(slot)
	r.Changed++
}

// reorder follows a change of priorities. It takes the lock.
func (q *queue) reorder() {
	q.core.lock()
	defer q.core.unlock()
	if !q.deleted {
		q.evictBrowsers()
		q.rebuildViews()
	}
}
