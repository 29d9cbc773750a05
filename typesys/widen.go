package typesys

import (
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/internal/grammar"
)

// Widens returns nil if the definitions alone show that every body of the old type
// is a body of t. Its values stay the same, but for those that become ANY or undeclared.
//
// A type widens by gaining nodes, and fields that may be absent; by making a field
// or an item OPTIONAL or ANY; by loosening bounds; by giving a DATE a unit; by adding
// to an ENUM or making it a STRING; by opening a node, or dropping a field from an open
// one; and by dropping a CHECK. The order of nodes and fields does not matter. The error
// names the first other change.
func (t *Type) Widens(old *Type) error {
	if t.Root.Name != old.Root.Name {
		return fmt.Errorf("the ROOT changes from %s to %s", grammar.SpellField(old.Root.Name), grammar.SpellField(t.Root.Name))
	}
	nodes := make(map[string]*Node, len(t.nodes))
	for _, n := range t.nodes {
		nodes[n.Name] = n
	}
	reachable := map[*Node]bool{}
	for _, was := range old.Nodes() {
		reachable[was] = true
	}
	for _, was := range old.nodes {
		switch n := nodes[was.Name]; {
		case n != nil:
			if err := n.widens(was, len(t.Checks) > 0); err != nil {
				return err
			}
		case !reachable[was]:
			// A node that was in use is judged by what becomes of the references to it.
			return fmt.Errorf("node %s is removed", grammar.SpellField(was.Name))
		}
	}
	return t.checksWiden(old)
}

// checksWiden requires each check to be one that the old bodies passed.
func (t *Type) checksWiden(old *Type) error {
	// A path may start with the root's name, unless a field has that name.
	type meaning struct {
		text       string
		rootHidden bool
	}
	meaningOf := func(c Check) meaning {
		_, hidden := c.Type.Root.Slot(c.Type.Root.Name)
		return meaning{c.Text, hidden}
	}
	passed := map[meaning]bool{}
	for _, check := range old.Checks {
		passed[meaningOf(check)] = true
	}
	for _, check := range t.Checks {
		if !passed[meaningOf(check)] {
			return fmt.Errorf("CHECK %s is new", check.Text)
		}
	}
	return nil
}

func (n *Node) widens(old *Node, checked bool) error {
	name := func(f *Field) string { return grammar.SpellField(n.Name) + "." + grammar.SpellField(f.Name) }
	if old.Open && !n.Open {
		return fmt.Errorf("node %s is no longer OPEN", grammar.SpellField(n.Name))
	}
	for i := range old.Fields {
		was := &old.Fields[i]
		slot, kept := n.slots[was.Name]
		switch {
		case !kept && n.Open:
		case !kept:
			return fmt.Errorf("field %s is removed", name(was))
		case !n.Fields[slot].widens(was, checked):
			return fmt.Errorf("field %s changes from %s to %s", name(was), was.Declaration(), n.Fields[slot].Declaration())
		}
	}
	for i := range n.Fields {
		f := &n.Fields[i]
		switch _, existed := old.slots[f.Name]; {
		case existed:
		case f.Required():
			return fmt.Errorf("field %s is new and required (%s)", name(f), f.Declaration())
		case old.Open:
			return fmt.Errorf("field %s is new in an OPEN node, where bodies may hold anything under that name", name(f))
		}
	}
	return nil
}

// widens is stricter in a type that is checked, because a CHECK can give another
// answer once a field is ANY or has many values.
func (f *Field) widens(old *Field, checked bool) bool {
	switch {
	case f.isAny() && f.Name == "" && !checked: // an item cannot be absent, and this one may be null
		return true
	case f.Required() && !old.Required():
		return false
	case f.isAny():
		return old.isAny() || !checked
	case old.isAny() || f.List != old.List || f.Map != old.Map:
		return false
	case f.Item != nil:
		return f.Item.widens(old.Item, checked)
	case f.Kind != old.Kind:
		return f.Kind == String && old.Kind == Enum
	case f.Kind == Reference:
		looser := f.Min <= old.Min && (f.Max < 0 || old.Max >= 0 && f.Max >= old.Max)
		return looser && f.Target.Name == old.Target.Name && (!checked || f.Many() == old.Many())
	case f.Kind == Enum:
		return !slices.ContainsFunc(old.Values(), func(value string) bool { return !f.Allows(value) })
	}
	return old.Unit == 0 || f.Unit == old.Unit
}
