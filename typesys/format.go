package typesys

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/internal/grammar"
)

// String returns the type's definition in canonical form, which parses back
// to an equal type. Of a subtype, it has only what that adds to its parent.
func (t *Type) String() string {
	var b strings.Builder
	b.WriteString("DEFINE MESSAGETYPE " + grammar.Spell(t.Name))
	var inherited []*Node
	if t.Parent != nil {
		b.WriteString(" EXTENDS " + grammar.Spell(t.Parent.Name))
		inherited = t.Parent.nodes
	}
	b.WriteString(";\n")
	for i, n := range t.nodes {
		if i >= len(inherited) {
			writeNode(&b, n.Name, n.Open, n.Fields)
			continue
		}
		opened, added := n.Open && !inherited[i].Open, n.Fields[len(inherited[i].Fields):]
		if opened || len(added) > 0 {
			writeNode(&b, n.Name, opened, added)
		}
	}
	if t.Parent == nil {
		fmt.Fprintf(&b, "  ROOT %s;\n", grammar.SpellField(t.Root.Name))
	}
	for _, check := range t.Checks {
		if check.Type == t {
			fmt.Fprintf(&b, "  CHECK %s;\n", check.Text)
		}
	}
	return b.String() + "END;\n"
}

func writeNode(b *strings.Builder, name string, open bool, fields []Field) {
	b.WriteString("  NODE " + grammar.SpellField(name))
	if open {
		b.WriteString(" OPEN")
	}
	b.WriteString(";\n")
	for i := range fields {
		fmt.Fprintf(b, "    %s;\n", &fields[i])
	}
	b.WriteString("  END;\n")
}

// String returns the field as a definition writes it, without the semicolon.
func (f *Field) String() string { return grammar.SpellField(f.Name) + ": " + f.Declaration() }

// Declaration returns what follows the field's colon.
func (f *Field) Declaration() string { return f.declaration(false) }

func (f *Field) declaration(isItem bool) string {
	var text string
	switch {
	case f.Item != nil:
		text = f.Item.declaration(true)
	case f.Kind == Reference:
		text = f.reference(isItem)
	case f.Kind == Enum:
		text = "ENUM (" + spellTexts(f.Values()) + ")"
	case f.Unit != 0:
		text = "DATE IN " + unitNames[f.Unit]
	default:
		text = f.Kind.String()
	}
	if f.List {
		text = "LIST OF " + text
	} else if f.Map {
		text = "MAP OF " + text
	}
	if f.Optional {
		text = "OPTIONAL " + text
	}
	return text
}

// reference leaves out the bounds that go without saying.
func (f *Field) reference(isItem bool) string {
	text := "REFERENCE TO " + grammar.SpellField(f.Target.Name)
	switch {
	case isItem && f.Min == 0 && f.Max == 1:
		return "OPTIONAL " + text
	case isItem && f.Min == 1 && f.Max == 1, !isItem && f.Min == 0 && f.Max < 0:
		return text
	}
	return text + " " + f.bounds()
}

func spellTexts(texts []string) string {
	spelt := make([]string, len(texts))
	for i, text := range texts {
		spelt[i] = grammar.SpellText(text)
	}
	return strings.Join(spelt, ", ")
}

func (f *Field) bounds() string {
	most := "*"
	if f.Max >= 0 {
		most = strconv.Itoa(f.Max)
	}
	return fmt.Sprintf("[%d..%s]", f.Min, most)
}
