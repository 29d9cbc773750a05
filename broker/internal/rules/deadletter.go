package rules

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/defs"
)

// DeadSuffix makes the default name of a dead-letter queue. No topic or view may
// have a name that ends in it, so that name is always free or a queue.
const DeadSuffix = ".dead"

// indexDeadLetterSources leaves out the many queues whose dead letters go to the default name.
func (r *Rules) indexDeadLetterSources() {
	r.deadLetterSources = map[string][]*defs.Queue{}
	for _, def := range r.Catalog.Queues {
		if def.DeadLetter != "" && !hasDefaultDeadLetter(def) {
			r.deadLetterSources[def.DeadLetter] = append(r.deadLetterSources[def.DeadLetter], def)
		}
	}
	for _, sources := range r.deadLetterSources {
		slices.SortFunc(sources, byName)
	}
}

func hasDefaultDeadLetter(def *defs.Queue) bool {
	origin, ok := strings.CutSuffix(def.DeadLetter, DeadSuffix)
	return ok && origin == def.Name
}

func byName(a, b *defs.Queue) int { return strings.Compare(a.Name, b.Name) }

// DeadLetterSources returns the defined queues and topics whose dead letters go to name, by name.
func (r *Rules) DeadLetterSources(name string) []*defs.Queue {
	sources := r.deadLetterSources[name]
	origin := r.Catalog.Queues[strings.TrimSuffix(name, DeadSuffix)]
	if origin == nil || origin.DeadLetter != name || !hasDefaultDeadLetter(origin) {
		return sources
	}
	i, _ := slices.BinarySearchFunc(sources, origin, byName)
	return slices.Insert(slices.Clip(sources), i, origin)
}

// Generated returns the definition of a dead-letter queue that the broker makes. It has
// the types of all its sources, and is in memory only if they all are.
func (r *Rules) Generated(name string) *defs.Queue {
	def := defs.Plain(name, false)
	sources := r.DeadLetterSources(name)
	if len(sources) == 0 || r.Catalog.DefaultsSendTo(name) {
		return def
	}
	def.Durable = slices.ContainsFunc(sources, func(s *defs.Queue) bool { return s.Durable })
	if slices.ContainsFunc(sources, func(s *defs.Queue) bool { return len(s.Accepts) == 0 }) {
		return def
	}
	accepted := map[string]bool{}
	def.DefaultType = sources[0].DefaultType
	for _, source := range sources {
		if source.DefaultType != def.DefaultType {
			def.DefaultType = nil
		}
		for _, a := range source.Accepts {
			if !accepted[a.Type.Name] {
				accepted[a.Type.Name] = true
				def.Accepts = append(def.Accepts, defs.Accept{Type: a.Type, Priority: a.Priority})
			}
		}
	}
	return def
}
