package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/alarm"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// Definitions are definition texts, checked without a broker. The checks are those of
// a broker's own queue core, which runs here with no store and needs no closing.
type Definitions struct {
	limits Limits
	core   *core.Core
	types  map[string]*typesys.Type
	queues []string // topics too
}

// ParseDefinitions applies texts in order, as a new broker with these limits would.
func ParseDefinitions(limits Limits, texts ...source.Span) (*Definitions, error) {
	limits, err := limits.complete()
	if err != nil {
		return nil, err
	}
	c, err := core.Open(core.Config{
		OpenLog: func(journal.Replay) (journal.Log, error) { return journal.NoLog{}, nil },
		Clock:   alarm.SystemClock{}, Log: zap.NewNop(), Limits: limits.ofCore(),
	})
	if err != nil {
		return nil, err
	}
	for _, text := range texts {
		if _, err := c.Define(context.Background(), &access.Client{}, text); err != nil {
			return nil, err
		}
	}
	d := &Definitions{limits: limits, core: c, types: map[string]*typesys.Type{}}
	for _, def := range admin.Definitions(c, &access.Client{}) {
		switch def.Sort {
		case rules.TypeSort:
			d.types[def.Name] = def.Type
		case rules.QueueSort, rules.TopicSort:
			d.queues = append(d.queues, def.Name)
		}
	}
	return d, nil
}

// Type returns the named message type.
func (d *Definitions) Type(name string) (*typesys.Type, error) {
	if t := d.types[name]; t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("unknown message type %s%s", source.Quote(name), source.Suggest(name, d.typeNames()))
}

func (d *Definitions) typeNames() []string { return slices.Sorted(maps.Keys(d.types)) }
