// Package typetext writes a DEFINE MESSAGETYPE for a person to read and edit. It names the
// nodes, and keeps anyone's text within its comment.
package typetext

import (
	"fmt"
	"strings"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/internal/printable"
	"github.com/jpmq/jpmq/typesys"
)

// A Draft is a type that has been put together by hand. A node's name is a suggestion, and
// may be empty. Every other name must pass [CheckName].
type Draft struct {
	Name    string
	Preface []string // comments on the whole type
	Root    *typesys.Node
	Checks  []string

	comments map[fieldKey]string
}

type fieldKey struct {
	node *typesys.Node
	name string
}

// Comment puts a text after a field's declaration.
func (d *Draft) Comment(node *typesys.Node, field, text string) {
	if d.comments == nil {
		d.comments = map[fieldKey]string{}
	}
	d.comments[fieldKey{node, field}] = text
}

// Text names the nodes, and returns the definition.
func (d *Draft) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "DEFINE MESSAGETYPE %s;\n", grammar.Spell(d.Name))
	for _, line := range d.Preface {
		fmt.Fprintf(&b, " %s\n", comment(line))
	}
	for _, n := range nameNodes(d.Root, d.Name) {
		b.WriteString("  NODE " + grammar.SpellField(n.Name))
		if n.Open {
			b.WriteString(" OPEN")
		}
		b.WriteString(";\n")
		for _, f := range n.Fields {
			fmt.Fprintf(&b, "    %s;%s\n", &f, comment(d.comments[fieldKey{n, f.Name}]))
		}
		b.WriteString("  END;\n")
	}
	fmt.Fprintf(&b, "  ROOT %s;\n", grammar.SpellField(d.Root.Name))
	for _, check := range d.Checks {
		fmt.Fprintf(&b, "  CHECK %s;\n", check)
	}
	return b.String() + "END;\n"
}

func comment(text string) string {
	if text == "" {
		return ""
	}
	return " -- " + strings.ReplaceAll(printable.Text(text), "\n", `\n`)
}

// ListOf returns the declaration of a list of these items.
func ListOf(item typesys.Field) typesys.Field {
	return typesys.Field{List: true, Item: &item, Kind: item.Kind, Target: item.Target}
}

// MapOf returns the declaration of a map of these values.
func MapOf(item typesys.Field) typesys.Field {
	return typesys.Field{Map: true, Item: &item, Kind: item.Kind, Target: item.Target}
}

// One returns the declaration of a single node.
func One(node *typesys.Node) typesys.Field {
	return typesys.Field{Kind: typesys.Reference, Target: node, Min: 1, Max: 1}
}

// Optional returns a declaration that also takes null, or nothing.
func Optional(f typesys.Field) typesys.Field {
	if f.Kind == typesys.Reference && f.Item == nil {
		f.Min = 0
	} else {
		f.Optional = true
	}
	return f
}
