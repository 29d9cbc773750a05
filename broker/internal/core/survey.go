package core

import (
	"context"
	"errors"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/review"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/persist"
)

// A survey checks stored messages against a plan: those of a type that it narrows, and
// those of a queue that gains an ACCEPT.
//
// It reads the backlog while traffic goes on, and then what has arrived meanwhile. Only for
// the last of those does it hold back the sends that the plan concerns.
type survey struct {
	plan     *plan
	narrowed map[uint16]*rules.Type // the new versions
	cursors  map[*queue]*backlog.Cursor
	arrivals map[*queue][]backlog.Ref // since it began, and not yet read

	// Once every live message is known to be valid, only a dead letter that moves on is news.
	liveChecked bool

	misfits  review.Misfits // the live messages that would not be valid
	toUntype []entryRef     // the dead letters that would not be
	retyped  map[*queue]bool
}

// An entryRef names an entry of any queue.
type entryRef struct {
	queue *queue
	ref   backlog.Ref
}

// needsSurvey reports whether the plan depends on what some messages hold.
func (p *plan) needsSurvey() bool {
	if slices.ContainsFunc(p.adopting, func(n *node) bool { return !n.empty() }) {
		return true
	}
	return len(p.diff.Narrowed) > 0 && len(p.concernedQueues()) > 0
}

// concernedQueues returns those that hold a message which the plan needs to be checked.
func (p *plan) concernedQueues() (queues []*queue) {
	for _, q := range p.core.directory.queues {
		holdsNarrowed := slices.ContainsFunc(p.diff.Narrowed, func(t *rules.Type) bool { return q.countOf(t.ID) > 0 })
		if holdsNarrowed || q.size() > 0 && p.adopts(q.node) {
			queues = append(queues, q)
		}
	}
	return queues
}

// startSurvey takes the lock.
func (c *Core) startSurvey(p *plan) *survey {
	s := &survey{
		plan: p, narrowed: map[uint16]*rules.Type{}, cursors: map[*queue]*backlog.Cursor{},
		arrivals: map[*queue][]backlog.Ref{}, misfits: review.Misfits{}, retyped: map[*queue]bool{},
	}
	for _, t := range p.diff.Narrowed {
		s.narrowed[t.ID] = t
	}
	c.lock()
	defer c.unlock()
	for _, q := range p.concernedQueues() {
		s.cursors[q] = new(q.backlog.NewCursor(0, c.journal.LastID()))
	}
	c.survey = s
	return s
}

// end takes the lock.
func (s *survey) end() {
	c := s.plan.core
	c.lock()
	defer c.unlock()
	c.survey = nil
}

// concerns reports whether a message must be checked. Dead letters bypass ACCEPT.
func (s *survey) concerns(q *queue, e *backlog.Entry) bool {
	return s.narrowed[e.Type] != nil || !e.Dead() && s.plan.adopts(q.node)
}

// noteArrival is called for each entry that is inserted while the survey goes on.
func (s *survey) noteArrival(q *queue, slot uint32, wasDead bool) {
	e := q.backlog.Entry(slot)
	if s.concerns(q, &e) && (wasDead || !s.liveChecked) {
		s.arrivals[q] = append(s.arrivals[q], backlog.Ref{Seq: e.Seq, Slot: slot})
	}
}

// readBacklog checks what was there when the survey began, and most of what has
// arrived since. It takes the lock.
func (s *survey) readBacklog(ctx context.Context) error {
	for q, cursor := range s.cursors {
		if err := s.read(ctx, pass{queue: q, cursor: cursor}); err != nil {
			return err
		}
	}
	const mostRounds = 4 // senders may be as fast as the survey
	for range mostRounds {
		n, err := s.readArrivals(ctx)
		if err != nil || n <= sliceLength {
			return err
		}
	}
	return nil
}

// readArrivals returns how many there were, and the refusal for any misfits so far. It takes the lock.
func (s *survey) readArrivals(ctx context.Context) (n int, err error) {
	c := s.plan.core
	c.lock()
	arrivals := s.arrivals
	s.arrivals = map[*queue][]backlog.Ref{}
	c.unlock()
	for q, refs := range arrivals {
		n += len(refs)
		if err := s.read(ctx, pass{queue: q, refs: refs}); err != nil {
			return n, err
		}
	}
	return n, s.misfits.Err(s.plan.by, s.plan.src, s.plan.old, s.plan.next)
}

// read completes a pass, and runs it. It takes the lock.
func (s *survey) read(ctx context.Context, p pass) error {
	q, c := p.queue, s.plan.core
	var adopter *defs.Queue
	c.lock()
	if s.plan.adopts(q.node) {
		adopter = s.plan.next.Catalog.Queues[q.node.name]
	}
	c.unlock()
	p.readsBodies = true
	p.wants = func(m *Snapshot) bool { return s.concerns(q, &m.Entry) }
	p.visit = func(r *ingest.Reader, m *Snapshot, raw []byte, readErr error) {
		if errors.Is(readErr, persist.ErrNotFound) { // consumed meanwhile
			return
		}
		if readErr == nil {
			readErr = r.Message.Parse(raw)
		}
		s.examine(r, q, m, adopter, readErr)
	}
	return p.run(ctx)
}

// examine checks the message that r has, unless it is unreadable. It does not need the lock.
func (s *survey) examine(r *ingest.Reader, q *queue, m *Snapshot, adopter *defs.Queue, unreadable error) {
	narrowed, adopted := s.narrowed[m.Type], adopter != nil && !m.Dead()
	r.SetOrigin(m.Route(), int(m.Size))
	err, why := unreadable, review.Cause{Narrowed: narrowed}
	if adopted {
		s.plan.adoptees[q] = true
		why = review.Cause{Adopter: adopter}
	}
	switch {
	case err == nil && adopted:
		_, err = r.Rank(&r.Message, s.plan.next, adopter, m.MessageType.Name, m.Enqueued)
	case err == nil:
		err = rules.Mismatch(narrowed, r.Validate(&r.Message, narrowed, m.Enqueued))
	}
	switch {
	case err == nil:
		return
	case m.Dead():
		s.toUntype = append(s.toUntype, entryRef{q, m.Ref()})
	case unreadable != nil:
		s.misfits.Add(why, review.Misfit{Node: q.node.name, Queue: q, Seq: m.Seq, Reason: err})
	default:
		s.misfits.Add(why, review.Misfit{Node: q.node.name, Queue: q, Seq: m.Seq, MessageID: review.DescribeID(&r.Message), Reason: err})
	}
}

// installIfValid takes the lock.
func (s *survey) installIfValid(ctx context.Context) error {
	c := s.plan.core
	if err := s.readBacklog(ctx); err != nil {
		return err
	}
	c.largeCommits.Lock()
	defer c.largeCommits.Unlock()
	c.lock()
	g := c.closeGate(s.stops)
	c.unlock()
	defer c.openGate(g)
	defer s.rebuildViews()

	for {
		if err := c.Sync(); err != nil { // what was on its way arrives
			return err
		}
		if _, err := s.readArrivals(ctx); err != nil {
			return err
		}
		if installed, err := s.tryToInstall(); installed || err != nil {
			return err
		}
	}
}

// stops reports whether the plan concerns a send. It does not need the lock.
func (s *survey) stops(send *Send) bool {
	return slices.ContainsFunc(send.prepared.Copies, func(to ingest.Copy) bool {
		next := s.plan.next.Catalog.Queues[to.Def.Name]
		adopts := len(to.Def.Accepts) == 0 && next != nil && len(next.Accepts) > 0
		return adopts || s.narrowed[to.Type.ID] != nil
	})
}

// tryToInstall untypes the dead letters that do not fit, and installs the plan unless more
// may have come. It takes the lock.
func (s *survey) tryToInstall() (installed bool, err error) {
	p, c := s.plan, s.plan.core
	if len(s.toUntype) > 0 {
		if err := c.space.withRoom(p.check); err != nil { // before anything is changed
			return false, err
		}
		s.untypeDeadLetters()
	}
	err = c.space.withRoom(func() error {
		s.liveChecked = true
		if len(s.arrivals)+len(s.toUntype) > 0 {
			return nil
		}
		if err := p.check(); err != nil { // this also waits for the untyped ones to be saved
			return err
		}
		c.survey, installed = nil, true
		p.install()
		return nil
	})
	return installed, err
}

// untypeDeadLetters leaves in s.toUntype those that a commit has. It takes the lock.
func (s *survey) untypeDeadLetters() {
	toUntype := s.toUntype
	s.toUntype = nil
	inSlices(s.plan.core, toUntype, unitWeight, func(slice []entryRef) {
		for _, m := range slice {
			q := m.queue
			if q.deleted || !q.backlog.Has(m.ref) {
				continue
			}
			switch e := q.backlog.Entry(m.ref.Slot); {
			case e.Committing:
				s.toUntype = append(s.toUntype, m)
			case e.Type != rules.Untyped.ID:
				q.untype(m.ref.Slot)
				s.retyped[q] = true
				s.plan.untyped++
			}
		}
	})
}

// untype takes a dead letter's type away, and notes it for a replay.
func (q *queue) untype(slot uint32) {
	r := q.describe(slot)
	death, rest := annotation.Set(r.Annotations).CutDeath()
	death.Type = q.core.rules.Type(r.Type).Name
	r.Annotations = rest.WithDeath(death)
	q.backlog.Amend(slot, &r)
	q.backlog.Retype(slot, rules.Untyped.ID, r.Priority)
	q.rewrite(slot)
}

// rebuildViews follows the untyping of dead letters. It takes the lock.
func (s *survey) rebuildViews() {
	c := s.plan.core
	c.lock()
	defer c.unlock()
	for q := range s.retyped {
		if !q.deleted {
			q.rebuildViews()
		}
	}
}
