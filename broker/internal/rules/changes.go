package rules

import (
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/internal/grammar"
)

// A Sort is what kind of thing has a name.
type Sort string

// The sorts.
const (
	TypeSort         Sort = "type"
	QueueSort        Sort = "queue"
	TopicSort        Sort = "topic"
	ViewSort         Sort = "view"
	DefaultsSort     Sort = "defaults"
	SubscriptionSort Sort = "subscription"
)

// SortOf tells a queue from a topic.
func SortOf(def *defs.Queue) Sort {
	if def.Topic {
		return TopicSort
	}
	return QueueSort
}

// A Change is what a text of definitions does to one object.
type Change struct {
	Sort          Sort
	Name          string
	Before, After string // its texts; Before is empty if it is new
}

func (c Change) String() string {
	if c.Before == "" {
		return "add " + c.title()
	}
	return "replace " + c.title()
}

// Diff returns the lines that differ, in the unified format.
func (c Change) Diff() string {
	return udiff.Unified(c.title()+" (before)", c.title()+" (after)", c.Before, c.After)
}

func (c Change) title() string { return string(c.Sort) + " " + grammar.Spell(c.Name) }

// Changes lists the objects whose texts differ in the next rules, types first.
func (r *Rules) Changes(next *Rules) (changes []Change) {
	add := func(sort Sort, name, before, after string) {
		if before != after {
			changes = append(changes, Change{sort, name, before, after})
		}
	}
	names := sortedSet(slices.Clone(next.Catalog.Latest))
	for _, name := range names {
		add(TypeSort, name, r.typeText(name), next.typeText(name))
	}
	for _, pattern := range next.Catalog.LatestDefaults {
		add(DefaultsSort, pattern, r.defaultsText(pattern), next.defaultsText(pattern))
	}
	for _, name := range names {
		_, before := r.addressText(name)
		sort, after := next.addressText(name)
		add(sort, name, before, after)
	}
	return changes
}

func (r *Rules) typeText(name string) string {
	if t := r.Catalog.Types[name]; t != nil {
		return t.Text
	}
	return ""
}

func (r *Rules) defaultsText(pattern string) string {
	if d := r.Catalog.Defaults[pattern]; d != nil {
		return d.Text
	}
	return ""
}

func (r *Rules) addressText(name string) (Sort, string) {
	if def := r.Catalog.Queues[name]; def != nil {
		return SortOf(def), def.Text
	}
	if v := r.Catalog.Views[name]; v != nil {
		return ViewSort, v.Text
	}
	return "", ""
}
