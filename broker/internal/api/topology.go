package api

import (
	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/broker/internal/status"
)

// topologyJSON is the part of a node's description that comes of FROM and DEFAULTS.
type topologyJSON struct {
	Options []optionJSON `json:"options,omitempty"`
	FedBy   []feedJSON   `json:"fed_by,omitempty"`
	Feeds   []string     `json:"feeds,omitempty"`
}

type optionJSON struct {
	Name     string `json:"name"`
	Value    string `json:"value"`
	Defaults string `json:"defaults,omitempty"`
	Unused   string `json:"unused,omitempty"`
}

type feedJSON struct {
	Topic   string `json:"topic"`
	Pattern bool   `json:"pattern"`
	Where   string `json:"where,omitempty"`
}

func (a *api) describeTopology(r *request, s status.Node) topologyJSON {
	t := topologyJSON{Options: mapped(s.Settings, describeSetting), FedBy: mapped(s.Feeds, describeFeed)}
	if s.Sort != rules.TopicSort || s.Temporary {
		return t
	}
	for _, fed := range a.Core.Rules().Catalog.FedBy(s.Name) {
		if r.by.Sees(fed.Queue.Name) {
			t.Feeds = append(t.Feeds, fed.Queue.Name)
		}
	}
	return t
}

func describeSetting(s defs.Setting) optionJSON {
	return optionJSON{Name: s.Option, Value: s.Value, Defaults: s.Pattern, Unused: s.Unused}
}

func describeFeed(f defs.Feed) feedJSON {
	described := feedJSON{Topic: f.Topic, Pattern: f.Pattern}
	if f.Where != nil {
		described.Where = f.Where.String()
	}
	return described
}

func (a *api) dropDefaults(r *request) (any, error) {
	dryRun := r.flag("dry_run")
	if r.err != nil {
		return nil, r.err
	}
	err := a.Core.DropDefaults(r.Context(), r.by, r.name(), dryRun)
	if err == nil && !dryRun {
		r.audit("dropped defaults", zap.String("pattern", r.name()))
	}
	return droppedJSON{Kind: rules.DefaultsSort, Name: r.name()}, err
}
