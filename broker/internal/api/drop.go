package api

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

type droppedJSON struct {
	Kind     rules.Sort `json:"kind"`
	Name     string     `json:"name"`
	Messages int        `json:"messages"`
	Links    int        `json:"links"`
	Plan     string     `json:"plan,omitempty"`
}

func (a *api) dropType(r *request) (any, error) {
	dryRun := r.flag("dry_run")
	if r.err != nil {
		return nil, r.err
	}
	d, err := a.Core.DropType(r.Context(), r.by, r.name(), dryRun)
	return reportDrop(r, d, dryRun, err)
}

func (a *api) dropQueue(r *request) (any, error) {
	o := core.DropOptions{Subscription: r.subscription(), Discard: r.flag("discard"), Detach: r.flag("detach"), DryRun: r.flag("dry_run")}
	planID := r.query.Get("plan")
	if planID != "" && o.DryRun {
		r.faultf("give plan or dry_run, not both")
	}
	if r.err != nil {
		return nil, r.err
	}
	asked := action{verb: "drop", name: r.name(), subscription: o.Subscription}
	if planID != "" {
		p, err := a.plans.start(r, planID, asked)
		if err != nil {
			return nil, err
		}
		defer a.plans.finish(p)
		if errors.Is(context.Cause(r.Context()), errCancelled) {
			return nil, errorf(stalePlan, "%w", errCancelled)
		}
		o.Confirmed = &p.dropped
	}
	d, err := a.Core.Drop(r.Context(), r.by, r.name(), o)
	answer, err := reportDrop(r, d, o.DryRun, err)
	if err == nil && o.DryRun {
		answer.Plan = a.plans.add(r, &plan{action: asked, dropped: d})
	}
	return answer, err
}

func reportDrop(r *request, d core.Dropped, dryRun bool, err error) (droppedJSON, error) {
	if err == nil && !dryRun {
		r.audit("dropped a "+string(d.Sort), zap.String("name", r.name()), zap.Int("messages", d.Messages), ifGiven("subscription", r.query.Get("subscription")))
	}
	return droppedJSON{Kind: d.Sort, Name: r.name(), Messages: d.Messages, Links: d.Links}, err
}
