package api

import (
	"fmt"

	"go.uber.org/zap"
)

type rerankedJSON struct {
	Changed   int `json:"changed"`
	Unchanged int `json:"unchanged"`
	Skipped   int `json:"skipped"`
}

func (a *api) rerank(r *request) (any, error) {
	dryRun := r.flag("dry_run")
	if hasBody(r.Request) { // or one with {"dry_run": true} would be for real
		r.faultf("a rerank takes no body; give dry_run in the query")
	}
	if r.err != nil {
		return nil, r.err
	}
	if err := a.changes.take(r); err != nil {
		return nil, err
	}
	counts, err := a.Core.Rerank(r.Context(), r.by, r.name(), dryRun)
	if counts.Changed > 0 && !dryRun {
		r.audit("reranked messages", zap.String("in", r.name()), zap.Int("count", counts.Changed))
		if err != nil {
			err = fmt.Errorf("reranked %d and then stopped: %w", counts.Changed, err)
		}
	}
	return rerankedJSON(counts), err
}
