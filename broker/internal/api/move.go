package api

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/admin"
)

const mostRefusals = 100

type tallyJSON struct {
	Matched   int           `json:"matched"`
	Done      int           `json:"done"`
	Skipped   int           `json:"skipped"`
	Refused   int           `json:"refused"`
	Refusals  []refusalJSON `json:"refusals"`
	Replaced  int           `json:"replaced"`
	Cancelled int           `json:"cancelled,omitempty"`
	Plan      string        `json:"plan,omitempty"`
}

type refusalJSON struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

func describeTally(t admin.Tally, cancelled int) tallyJSON {
	return tallyJSON{
		Matched: t.Done + t.Skipped + t.Refused + cancelled,
		Done:    t.Done, Skipped: t.Skipped, Refused: t.Refused, Replaced: t.Replaced, Cancelled: cancelled,
		Refusals: mapped(t.Refusals[:min(len(t.Refusals), mostRefusals)], func(l admin.Leftover) refusalJSON {
			return refusalJSON{idText(l.ID), l.Reason.Error()}
		}),
	}
}

// A removal is a purge or a move.
type removal struct {
	verb, past string
	run        func(sel admin.Selection, dryRun bool) (admin.Tally, error)
}

func (a *api) purge(r *request) (any, error) {
	return a.takeOut(r, removal{"purge", "purged", func(sel admin.Selection, dryRun bool) (admin.Tally, error) {
		return admin.Purge(r.Context(), a.Core, r.by, sel, dryRun)
	}})
}

func (a *api) move(r *request) (any, error) {
	return a.takeOut(r, removal{"move", "moved", func(sel admin.Selection, dryRun bool) (admin.Tally, error) {
		return admin.Move(r.Context(), a.Core, r.by, sel, r.query.Get("to"), dryRun)
	}})
}

func (a *api) takeOut(r *request, how removal) (any, error) {
	sel, err := r.selection()
	if err != nil {
		return nil, err
	}
	asked := action{how.verb, sel.Name, sel.Subscription, r.query.Get("to")}
	if sel.plan != "" {
		return a.takeOutPlanned(r, how, sel, asked)
	}
	t, err := a.runRemoval(r, how, sel)
	if err != nil {
		return nil, err
	}
	answer := describeTally(t, 0)
	if sel.dryRun {
		answer.Plan = a.plans.add(r, &plan{action: asked, sp: sel.SP, dryRun: t})
	}
	return answer, nil
}

// takeOutPlanned carries out a plan. Its answer accounts for every message that the dry run matched.
func (a *api) takeOutPlanned(r *request, how removal, sel selection, asked action) (any, error) {
	p, err := a.plans.start(r, sel.plan, asked)
	if err != nil {
		return nil, err
	}
	defer a.plans.finish(p)
	sel.Confirmed, sel.logged = &p.dryRun.Counted, p.sp
	sel.Progress = func(t admin.Tally) { a.plans.advance(p, t) }
	t, err := a.runRemoval(r, how, sel)

	unreached, cancelled := p.dryRun.Done-t.Done-t.Skipped-t.Refused, 0
	switch {
	case err == nil:
		t.Skipped += unreached // they had left the queue
	case errors.Is(err, errCancelled):
		cancelled = unreached
	default:
		return nil, err
	}
	t.Skipped += p.dryRun.Skipped
	t.Refused += p.dryRun.Refused
	t.Refusals = slices.Concat(t.Refusals, p.dryRun.Refusals)
	return describeTally(t, cancelled), nil
}

// runRemoval waits for its turn, and logs what it changed even if it fails part of the way.
func (a *api) runRemoval(r *request, how removal, sel selection) (t admin.Tally, err error) {
	if err = a.changes.take(r); err == nil {
		t, err = how.run(sel.Selection, sel.dryRun)
	}
	if errors.Is(err, context.Canceled) {
		err = explainCancel(context.Cause(r.Context()))
	}
	if t.Done == 0 || sel.dryRun {
		return t, err
	}
	r.audit(how.past+" messages", zap.String("from", sel.Name), zap.Int("count", t.Done),
		ifGiven("subscription", r.query.Get("subscription")), ifGiven("sp", sel.logged), ifGiven("to", r.query.Get("to")))
	if err != nil {
		err = fmt.Errorf("%s %d and then stopped: %w", how.past, t.Done, err)
	}
	return t, err
}
