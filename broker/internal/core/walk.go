package core

import (
	"context"
	"errors"

	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

// A Walk finds the messages that a program selects in a view that is there anyway, so
// it reads and evaluates none of them.
type Walk struct {
	*backlog.Walk
	view    *view
	program *rules.Program
	newest  uint64
}

// A Match is a message and its place in a view.
type Match struct {
	Item rank.Item
	Snapshot
}

// NewWalk returns nil unless a program from CompileNow has a complete view. That is a sorted one, and not fair.
func (s *Source) NewWalk(program *rules.Program) *Walk {
	c := s.queue.core
	c.lock()
	defer c.unlock()
	v := s.queue.findView(program)
	if v == nil || v.State() != backlog.Ready {
		return nil
	}
	return &Walk{Walk: v.NewWalk(program.Partition), view: v, program: program, newest: s.newest}
}

// Next appends the matches of one slice, if it has any. It fails with ErrViewDropped if the
// view has gone meanwhile.
func (w *Walk) Next(ctx context.Context, matches []Match) (_ []Match, more bool, err error) {
	if err := ctx.Err(); err != nil {
		return matches, false, err
	}
	q := w.view.queue
	q.core.takeTurn(func() {
		if w.view.dropped() {
			err = ErrViewDropped
			return
		}
		more = w.Step(func(it rank.Item) {
			if m := q.snapshot(it.Slot); it.Seq <= w.newest && w.program.Type.Covers(m.MessageType) {
				matches = append(matches, Match{it, m})
			}
		})
	})
	return matches, more, err
}

// ErrViewDropped ends a Walk.
var ErrViewDropped = errors.New("the view was dropped")

// Count returns how many messages the source has, if a program that has no predicate selects them all.
func (s *Source) Count(program *rules.Program) (n int, ok bool) {
	q, c := s.queue, s.queue.core
	c.lock()
	defer c.unlock()
	for id := range q.backlog.Types() {
		if !program.Type.Covers(c.rules.Type(id)) {
			return 0, false
		}
	}
	return q.backlog.Len(), true
}
