package api

import (
	"encoding/json"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/admin"
)

// given is a field that remembers if it was there. In a selection, one that is null or
// blank is a mistake, since taking it for absent would select more than was meant.
type given[T any] struct {
	value   T
	present bool
}

func (g *given[T]) UnmarshalJSON(data []byte) error {
	g.present = true
	return json.Unmarshal(data, &g.value)
}

type selectionJSON struct {
	Type       given[string]   `json:"type"`
	SP         given[string]   `json:"sp"`
	OF         given[string]   `json:"of"`
	Params     json.RawMessage `json:"params"`
	DeadReason given[string]   `json:"dead_reason"`
	DeadFrom   given[string]   `json:"dead_from"`
	IDs        given[[]string] `json:"ids"`
	Limit      given[int]      `json:"limit"`
	DryRun     given[*bool]    `json:"dry_run"`
	Plan       given[string]   `json:"plan"`
}

// A selection is the body of a purge or a move: the messages to take, or else the plan to carry out.
type selection struct {
	admin.Selection
	dryRun bool
	plan   string
	logged string // the SP for the log, which for a plan is its dry run's
}

func (r *request) selection() (sel selection, err error) {
	var in selectionJSON
	if err := r.decode(smallBody, "", &in); err != nil {
		return sel, err
	}
	for name, blank := range map[string]bool{
		"type":        in.Type.present && in.Type.value == "",
		"sp":          in.SP.present && strings.TrimSpace(in.SP.value) == "",
		"of":          in.OF.present && strings.TrimSpace(in.OF.value) == "",
		"dead_reason": in.DeadReason.present && in.DeadReason.value == "",
		"dead_from":   in.DeadFrom.present && in.DeadFrom.value == "",
		"ids":         in.IDs.present && len(in.IDs.value) == 0,
		"dry_run":     in.DryRun.present && in.DryRun.value == nil,
		"plan":        in.Plan.present && in.Plan.value == "",
	} {
		if blank {
			r.faultf("%s is empty; give it a value or leave it out", name)
		}
	}
	if in.Limit.present && in.Limit.value < 1 {
		r.faultf("limit must be at least 1")
	}
	sel.dryRun = in.DryRun.value != nil && *in.DryRun.value
	sel.plan, sel.logged = in.Plan.value, in.SP.value
	selects := in.Type.present || in.SP.present || in.OF.present || in.IDs.present || in.Limit.present ||
		in.DeadReason.present || in.DeadFrom.present || in.Params != nil
	if in.Plan.present && (selects || sel.dryRun) {
		r.faultf("a plan names its messages already, so give it alone")
	}
	sel.Selection = admin.Selection{
		Name: r.name(), Subscription: r.subscription(), Type: in.Type.value, SP: in.SP.value, OF: in.OF.value, Limit: in.Limit.value,
		DeadReason: in.DeadReason.value, DeadFrom: in.DeadFrom.value, Params: r.params(in.Params),
		IDs: mapped(in.IDs.value, func(id string) uint64 { return r.id("message", id) }),
	}
	return sel, r.err
}
