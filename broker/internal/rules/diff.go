package rules

import (
	"maps"
	"slices"
)

// A Diff says how one version of the rules differs from the one before, so that the work
// of changing over grows with the change and not with the catalog. Its lists are sorted,
// so that errors and ids do not depend on chance.
type Diff struct {
	// Types names those whose text is new, changed or gone.
	Types []string
	// Outdated reports whether some type has a new version. Then whatever was compiled for it must be found.
	Outdated bool
	// Narrowed holds the new versions under which an old message might be invalid.
	Narrowed []*Type
	// Nodes names the addresses whose definition is new, changed or gone, and their dead-letter queues.
	Nodes []string
	// Defaults lists the patterns whose DEFAULTS are new, changed or gone.
	Defaults []string
	// Views names the defined views that are new, changed or gone, or must be compiled again.
	Views []string
}

// Diff compares r with the version after it.
func (r *Rules) Diff(next *Rules) Diff {
	var d Diff
	old, catalog := r.Catalog, next.Catalog
	d.Types = changedKeys(old.Types, catalog.Types)
	for _, name := range slices.Sorted(maps.Keys(r.byName)) {
		was, t := r.byName[name], next.byName[name]
		if t == nil || t == was {
			continue
		}
		d.Outdated = true
		if t.Def != was.Def && t.Def.Widens(was.Def) != nil {
			d.Narrowed = append(d.Narrowed, t)
		}
	}

	d.Views = changedKeys(old.Views, catalog.Views)
	d.Nodes = slices.Clone(d.Views)
	for _, name := range changedKeys(old.Queues, catalog.Queues) {
		d.Nodes = append(d.Nodes, name)
		if def := old.Queues[name]; def != nil {
			d.Nodes = append(d.Nodes, def.DeadLetter)
		}
		if def := catalog.Queues[name]; def != nil {
			d.Nodes = append(d.Nodes, def.DeadLetter)
		}
	}
	d.Defaults = changedKeys(old.Defaults, catalog.Defaults)
	for _, pattern := range d.Defaults {
		if defaults := old.Defaults[pattern]; defaults != nil {
			d.Nodes = append(d.Nodes, defaults.DeadLetter)
		}
		if defaults := catalog.Defaults[pattern]; defaults != nil {
			d.Nodes = append(d.Nodes, defaults.DeadLetter)
		}
	}
	d.Nodes = sortedSet(d.Nodes)

	for name, v := range catalog.Views {
		if _, queueChanged := slices.BinarySearch(d.Nodes, v.From); queueChanged || d.Outdated {
			d.Views = append(d.Views, name)
		}
	}
	d.Views = sortedSet(d.Views)
	return d
}

func changedKeys[V any](old, next map[string]*V) (names []string) {
	for name, v := range next {
		if old[name] != v {
			names = append(names, name)
		}
	}
	for name := range old {
		if next[name] == nil {
			names = append(names, name)
		}
	}
	return sortedSet(names)
}

// sortedSet sorts names, and leaves out repeats and the empty one.
func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
