package api

import (
	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/typesys/source"
)

type definitionJSON struct {
	Kind      rules.Sort `json:"kind"`
	Name      string     `json:"name"`
	Text      string     `json:"text"`
	ETag      string     `json:"etag"`
	MayDefine bool       `json:"may_define"`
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
	ETag     string     `json:"etag,omitempty"`
}

func (a *api) listDefinitions(r *request) (any, error) {
	all := admin.Definitions(a.Core, r.by)
	r.reply.Set("ETag", etag(exportText(all)))
	return mapped(all, func(d admin.Definition) definitionJSON {
		mayDefine := r.by.May(auth.Define, d.Name)
		if d.Sort == rules.DefaultsSort {
			mayDefine = r.by.AsAuthor().CheckPattern(auth.Define, d.Name) == nil
		}
		return definitionJSON{d.Sort, d.Name, d.Text, etag(d.Text), mayDefine}
	}), nil
}

func (a *api) exportDefinitions(r *request) (any, error) {
	text := exportText(admin.Definitions(a.Core, r.by))
	r.reply.Set("ETag", etag(text))
	return document{"text/plain; charset=utf-8", []byte(text)}, nil
}

func (a *api) applyDefinitions(r *request) (any, error) {
	dryRun, precondition := r.flag("dry_run"), r.precondition()
	if r.err != nil {
		return nil, r.err
	}
	data, err := r.body(a.DefinitionSize, "--max-definition-size")
	if err != nil {
		return nil, err
	}
	text, err := source.Decode(data)
	if err != nil {
		return nil, err
	}
	var changes []rules.Change
	report, err := a.Core.DefineIf(r.Context(), r.by, source.New("", text), dryRun, func(planned []rules.Change) error {
		current := admin.Definitions(a.Core, r.by)
		changes = withUndefined(planned, current)
		return precondition.check(current, changes)
	})
	if err == nil && !dryRun {
		r.audit("applied definitions", zap.Strings("names", report.Defined))
	}
	return reportJSON{report.Defined, mapped(changes, describeChange), report.Warnings}, err
}

func describeChange(c rules.Change) changeJSON {
	if c.Before == "" {
		return changeJSON{Kind: c.Sort, Name: c.Name}
	}
	return changeJSON{Kind: c.Sort, Name: c.Name, Replaces: c.Before, Diff: c.Diff(), ETag: etag(c.Before)}
}
