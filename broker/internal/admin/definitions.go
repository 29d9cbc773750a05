package admin

import (
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/typesys"
)

// A Definition is the text of one object.
type Definition struct {
	Sort       rules.Sort
	Name, Text string
	Type       *typesys.Type // if it is one
}

// Definitions returns what it takes to make an empty broker like this one, as far as
// by can see it: the nodes and views that it has a right to, and their types.
func Definitions(c *core.Core, by *access.Client) (all []Definition) {
	rs, nodes := c.Undefined()
	catalog := rs.Catalog
	for _, name := range catalog.VisibleTypes(by.AsAuthor()) {
		t := catalog.Types[name]
		all = append(all, Definition{rules.TypeSort, name, t.Text, t.Type})
	}
	for _, pattern := range slices.Sorted(maps.Keys(catalog.Defaults)) {
		if by.AsAuthor().SeesPattern(pattern) {
			all = append(all, Definition{Sort: rules.DefaultsSort, Name: pattern, Text: catalog.Defaults[pattern].Text})
		}
	}
	nodes = slices.AppendSeq(nodes, maps.Values(catalog.Queues))
	slices.SortFunc(nodes, func(a, b *defs.Queue) int { return strings.Compare(a.Name, b.Name) })
	for _, def := range nodes {
		if by.Sees(def.Name) {
			all = append(all, Definition{Sort: rules.SortOf(def), Name: def.Name, Text: def.Text})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(catalog.Views)) {
		if by.Sees(name) {
			all = append(all, Definition{Sort: rules.ViewSort, Name: name, Text: catalog.Views[name].Text})
		}
	}
	return all
}
