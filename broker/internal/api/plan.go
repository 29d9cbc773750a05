package api

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// A user's oldest plans give way to new ones past either limit. The newest always stays.
const (
	planLifetime = 30 * time.Minute
	plansPerUser = 100
	idsPerUser   = 4 << 20 // of 8 bytes each
)

var (
	errNoPlan    = errorf(stalePlan, "there is no such plan: it is used up or too old, or the broker has restarted; do the dry run again")
	errCancelled = errors.New("the plan was cancelled")
)

// An action is what a plan is for.
type action struct {
	verb, name   string
	subscription uint64
	to           string
}

// A plan is what a dry run counted. It is kept so that the confirmed action touches nothing else.
type plan struct {
	id, user string
	action   action
	sp       string
	dryRun   admin.Tally  // of a purge or a move
	dropped  core.Dropped // of a drop

	// Guarded by plans.mu.
	expiry    *time.Timer
	started   bool
	cancelled bool
	stop      context.CancelCauseFunc // nil until it starts
	progress  admin.Tally
}

func (p *plan) size() int { return len(p.dryRun.Counted.Taken) + len(p.dryRun.Counted.Replaced) }

// plans holds each user's plans in memory, oldest first. The zero value is empty.
type plans struct {
	mu     sync.Mutex
	byUser map[string][]*plan
}

// add keeps a plan for the caller, and returns its id.
func (ps *plans) add(r *request, p *plan) string {
	p.id, p.user = rand.Text(), r.by.Identity()
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.byUser == nil {
		ps.byUser = map[string][]*plan{}
	}
	count, ids := 1, p.size()
	for _, old := range slices.Backward(slices.Clone(ps.byUser[p.user])) {
		count++
		ids += old.size()
		if !old.started && (count > plansPerUser || ids > idsPerUser) {
			ps.remove(old)
		}
	}
	ps.byUser[p.user] = append(ps.byUser[p.user], p)
	p.expiry = time.AfterFunc(planLifetime, func() {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		if !p.started {
			ps.remove(p)
		}
	})
	return p.id
}

// remove needs the lock.
func (ps *plans) remove(p *plan) {
	p.expiry.Stop()
	ps.byUser[p.user] = slices.DeleteFunc(ps.byUser[p.user], func(other *plan) bool { return other == p })
	if len(ps.byUser[p.user]) == 0 {
		delete(ps.byUser, p.user)
	}
}

// find needs the lock. To anyone but its user, a plan does not exist.
func (ps *plans) find(r *request, id string) (*plan, error) {
	for _, p := range ps.byUser[r.by.Identity()] {
		if p.id == id {
			return p, nil
		}
	}
	return nil, errNoPlan
}

// start claims a plan, which only one request can do. From then on, cancelling the plan
// ends the request's context with errCancelled. The caller must call finish.
func (ps *plans) start(r *request, id string, a action) (*plan, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p, err := ps.find(r, id)
	switch {
	case err != nil:
		return nil, err
	case p.action != a:
		return nil, errorf(invalid, "the plan is of another request: confirm it with the route, subscription and target of its dry run")
	case p.started:
		return nil, errorf(conflict, "the plan is being carried out already")
	}
	ctx, stop := context.WithCancelCause(r.Context())
	r.Request = r.WithContext(ctx)
	p.started, p.stop = true, stop
	if p.cancelled { // the cancellation overtook this request
		stop(errCancelled)
	}
	return p, nil
}

func (ps *plans) advance(p *plan, progress admin.Tally) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.progress = progress
}

func (ps *plans) finish(p *plan) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.stop(nil)
	ps.remove(p)
}

type progressJSON struct {
	Total   int `json:"total"`
	Done    int `json:"done"`
	Skipped int `json:"skipped"`
	Refused int `json:"refused"`
}

func (a *api) getPlan(r *request) (any, error) {
	a.plans.mu.Lock()
	defer a.plans.mu.Unlock()
	p, err := a.plans.find(r, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return progressJSON{p.dryRun.Done, p.progress.Done, p.progress.Skipped, p.progress.Refused}, nil
}

func (a *api) cancelPlan(r *request) (any, error) {
	a.plans.mu.Lock()
	defer a.plans.mu.Unlock()
	p, err := a.plans.find(r, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	p.cancelled = true
	if p.started {
		p.stop(errCancelled)
	}
	return nil, nil
}
