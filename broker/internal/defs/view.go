package defs

import (
	"fmt"
	"strings"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// A viewDraft is a view of the text whose TYPE is not yet resolved.
type viewDraft struct {
	*View
	typeName *grammar.Name
}

func (ch *change) defineView(syntax *viewSyntax, definition source.Span) {
	v := viewDraft{View: &View{}}
	v.Name, v.At = ch.claim(syntax.Name)
	given := map[string]bool{}
	for _, clause := range syntax.Clauses {
		if ch.full() {
			return
		}
		var keyword string
		switch {
		case clause.From != nil:
			keyword, v.From = "FROM", clause.From.String()
			if err := CheckName(v.From); err != nil {
				ch.errorf(ch.place(*clause.From), "%v", err)
			}
		case clause.Type != nil:
			keyword, v.Type, v.typeName = "TYPE", clause.Type.String(), clause.Type
		case clause.SP != nil:
			keyword, v.SP = "SP", ch.expression(clause.SP)
		default:
			order, err := oql.ParseOrder(clause.OF.In(ch.src), ch.limits)
			ch.fail(err)
			keyword, v.OF = "OF", order
		}
		if given[keyword] {
			ch.errorf(ch.at(clause.Pos.Offset), "the view already has its %s", keyword)
		}
		given[keyword] = true
	}
	if !given["FROM"] {
		ch.errorf(v.At, "view %s has no FROM; name its queue, as in FROM orders;", source.Quote(v.Name))
	}
	v.Canonical = v.format()
	v.Text = storedText(definition, v.Canonical)
	ch.views = append(ch.views, v)
}

func (v *View) format() string {
	var b strings.Builder
	fmt.Fprintf(&b, "DEFINE VIEW %s;\n  FROM %s;\n", grammar.Spell(v.Name), grammar.Spell(v.From))
	if v.Type != "" {
		fmt.Fprintf(&b, "  TYPE %s;\n", grammar.Spell(v.Type))
	}
	if v.SP != nil {
		fmt.Fprintf(&b, "  SP %s;\n", v.SP)
	}
	if v.OF != nil {
		fmt.Fprintf(&b, "  OF %s;\n", v.OF)
	}
	return b.String() + "END;\n"
}

// linkViews files the text's views, and renews those whose TYPE it changes.
func (ch *change) linkViews() {
	for name, v := range ch.next.Views {
		if ch.typeChanged(v.Type) {
			ch.next.Views[name] = new(*v)
		}
	}
	for _, draft := range ch.views {
		if draft.typeName != nil {
			ch.resolveType(draft.Type, ch.place(*draft.typeName))
		}
		v := draft.View
		if old := ch.old.Views[v.Name]; old != nil && old.Text == v.Text && !ch.typeChanged(v.Type) {
			v = old
		}
		ch.next.Views[v.Name] = v
	}
	for _, name := range inOrder(ch.next.Views) {
		if from := ch.next.Views[name].From; ch.next.Views[from] != nil {
			view := ch.author.Describe(name, "view "+source.Quote(name))
			ch.errorf(ch.culprit(name, from), "%s is FROM %s, which is a view; it must be from a queue", view, source.Quote(from))
		}
	}
}
