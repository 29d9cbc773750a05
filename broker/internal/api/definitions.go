package api

import (
	"strings"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/typesys/source"
)

type definitionJSON struct {
	Kind rules.Sort `json:"kind"`
	Name string     `json:"name"`
	Text string     `json:"text"`
}

type reportJSON struct {
	Defined  []string     `json:"defined"`
	Changes  []changeJSON `json:"changes"`
	Warnings []string     `json:"warnings,omitempty"`
}

type changeJSON struct {
	Kind     rules.Sort `json:"kind"`
	Name     string     `json:"name"`
	Replaces string     `json:"replaces,omitempty"`
	Diff     string     `json:"diff,omitempty"`
}

func (a *api) listDefinitions(r *request) (any, error) {
	return mapped(admin.Definitions(a.Core, r.by), func(d admin.Definition) definitionJSON { return definitionJSON{d.Sort, d.Name, d.Text} }), nil
}

func (a *api) exportDefinitions(r *request) (any, error) {
	texts := mapped(admin.Definitions(a.Core, r.by), func(d admin.Definition) string { return d.Text })
	return document{"text/plain; charset=utf-8", []byte(strings.Join(texts, "\n"))}, nil
}

func (a *api) applyDefinitions(r *request) (any, error) {
	apply, dryRun := a.Core.Define, r.flag("dry_run")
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
	report, err := apply(r.Context(), r.by, source.New("", text))
	if err == nil && !dryRun {
		r.audit("applied definitions", zap.Strings("names", report.Defined))
	}
	return reportJSON{report.Defined, mapped(report.Changes, describeChange), report.Warnings}, err
}

func describeChange(c rules.Change) changeJSON {
	if c.Before == "" {
		return changeJSON{Kind: c.Sort, Name: c.Name}
	}
	return changeJSON{Kind: c.Sort, Name: c.Name, Replaces: c.Before, Diff: c.Diff()}
}
