package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
)

// errNoPlan keeps a confirmation from going to a broker that would take it for a request without bounds.
var errNoPlan = errors.New("nothing was changed: this broker is too old to keep to what it showed; upgrade it, or give --yes")

// followPlan runs carryOut, and shows the progress of its plan meanwhile. A signal cancels the
// plan and not the request, whose answer says how far it got; stopped is then its interruption.
func followPlan(broker *admin.Client, plan, did string, carryOut func() error) (stopped, err error) {
	signalled := interruptible()
	path := admin.Path("plans", plan)
	bar := newProgress()
	bar.verb = did
	defer bar.clear()

	ended := make(chan error, 1)
	go func() { ended <- carryOut() }()
	for interrupt := signalled.Done(); ; {
		select {
		case err := <-ended:
			return context.Cause(signalled), err
		case <-bar.due.C:
			var progress admin.Progress
			if broker.JSON(signalled, http.MethodGet, path, nil, nil, &progress) == nil { // the request itself reports any trouble
				bar.show(progress.Done)
			}
		case <-interrupt:
			interrupt = nil
			err := broker.JSON(context.Background(), http.MethodDelete, path, nil, nil, nil)
			if err != nil && !admin.IsStalePlan(err) { // a plan that is gone has ended by itself
				return nil, err
			}
		}
	}
}
