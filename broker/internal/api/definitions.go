package api

import (
	"strings"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/queue"
	"github.com/jpmq/jpmq/typesys/source"
)

type definitionJSON struct {
	Kind queue.Sort `json:"kind"`
	Name string     `json:"name"`
	Text string     `json:"text"`
}

func (a *api) listDefinitions(r *request) (any, error) {
	return mapped(a.Core.Definitions(r.by), func(d queue.Definition) definitionJSON { return definitionJSON{d.Sort, d.Name, d.Text} }), nil
}

func (a *api) exportDefinitions(r *request) (any, error) {
	texts := mapped(a.Core.Definitions(r.by), func(d queue.Definition) string { return d.Text })
	return document{"text/plain; charset=utf-8", []byte(strings.Join(texts, "\n"))}, nil
}

func (a *api) applyDefinitions(r *request) (any, error) {
	apply, dryRun := a.Core.DefineNames, r.flag("dry_run")
	if r.err != nil {
		return nil, r.err
	}
	if dryRun {
		apply = a.Core.Rehearse
	}
	data, err := r.body(a.DefinitionSize, "--max-definition-size")
	if err != nil {
		return nil, err
	}
	text, err := source.Decode(data)
	if err != nil {
		return nil, err
	}
	names, err := apply(r.by, source.New("", text))
	if err == nil && !dryRun {
		r.audit("applied definitions", zap.Strings("names", names))
	}
	return map[string][]string{"defined": names}, err
}
