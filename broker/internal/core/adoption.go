package core

import (
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/ingest"
)

// An adoption gives types and priorities to the messages of a node that has gained an
// ACCEPT. Its queues take new messages meanwhile, and deliver none. The node's record says
// that it is under way, so a start resumes it.
type adoption struct {
	node   *node
	queues []*queue
}

type adoptee struct {
	ref backlog.Ref
	ingest.Ranked
}

func beginAdoption(n *node, queues []*queue) *adoption {
	suspend(queues)
	for _, q := range queues {
		q.evictBrowsers()
	}
	return &adoption{n, queues}
}

func (q *queue) evictBrowsers() {
	for k := range q.consumers {
		if k.browsing {
			k.evict(fault.Errorf(fault.Deleted, "%s was ranked anew, so this browser's place in it is gone", q))
		}
	}
}

// run needs Core.defining, and takes the lock. It fails only if the core or the store stops.
func (a *adoption) run() error {
	c := a.node.core
	for _, q := range a.queues {
		if err := a.adopt(q); err != nil {
			return err
		}
	}
	c.lock()
	defer c.unlock()
	a.node.adoptThrough = 0
	a.node.rewrite()
	return nil
}

// adopt takes the lock.
func (a *adoption) adopt(q *queue) error {
	c := q.core
	c.lock()
	rs, def := c.rules, a.node.def
	cursor := q.backlog.NewCursor(0, a.node.adoptThrough)
	c.unlock()

	var found []adoptee
	var busy []backlog.Ref
	p := pass{queue: q, cursor: &cursor, readsBodies: true}
	p.wants = func(m *Snapshot) bool { return !m.Dead() }
	p.visit = func(r *ingest.Reader, m *Snapshot, raw []byte, readErr error) {
		// The survey found each message valid, so one that fails here is gone or damaged.
		if readErr != nil || r.Message.Parse(raw) != nil {
			return
		}
		r.SetOrigin(m.Route(), int(m.Size))
		if ranked, err := r.Rank(&r.Message, rs, def, m.MessageType.Name, m.Enqueued); err == nil {
			found = append(found, adoptee{m.Ref(), ranked})
		}
	}
	p.apply = func() {
		busy = append(busy, q.retype(found)...)
		found = found[:0]
	}
	for {
		if err := p.run(c.tasks.Context()); err != nil {
			return err
		}
		if len(busy) == 0 {
			break
		}
		p.refs, busy = busy, nil
		if err := c.Sync(); err != nil {
			return err
		}
	}

	c.lock()
	defer c.unlock()
	if !q.deleted {
		q.rebuildViews()
	}
	resume([]*queue{q})
	return nil
}

// retype rewrites entries, and returns those that must wait for a commit to end.
func (q *queue) retype(adoptees []adoptee) (busy []backlog.Ref) {
	for _, m := range adoptees {
		if q.deleted || !q.backlog.Has(m.ref) {
			continue
		}
		switch e := q.backlog.Entry(m.ref.Slot); {
		case e.Committing:
			busy = append(busy, m.ref)
		case !e.Superseded: // which must not get a record again
			q.backlog.Retype(m.ref.Slot, m.Type.ID, m.Priority)
			q.rewrite(m.ref.Slot)
		}
	}
	return busy
}
