package defs

import (
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// A subtypeDraft is a definition with EXTENDS, which cannot be read without its parent.
type subtypeDraft struct {
	syntax     *typeSyntax
	definition source.Span
}

func (ch *change) defineType(syntax *typeSyntax, definition source.Span) {
	name, at := syntax.Name.String(), ch.place(syntax.Name)
	if _, repeated := ch.types[name]; repeated {
		ch.errorf(at, "type %s is defined twice in this text", source.Quote(name))
		return
	}
	ch.types[name] = false
	if syntax.Parent != nil {
		ch.subtypes[name] = subtypeDraft{syntax, definition}
	} else {
		ch.fail(ch.buildType(definition, nil, at))
	}
}

// buildType puts a type in the new catalog. If it means what it did, all that was
// compiled for it stays.
func (ch *change) buildType(definition source.Span, parent *typesys.Type, at Place) error {
	parsed, err := typesys.ParseSubtype(definition, parent)
	if err != nil {
		return err
	}
	t := &Type{Type: parsed, Canonical: parsed.String(), At: at}
	t.Text = storedText(definition, t.Canonical)
	switch old := ch.old.Types[t.Name]; {
	case old == nil || old.Canonical != t.Canonical || old.Parent != parent:
		if t.Checks, err = oql.CompileChecks(parsed, ch.limits); err != nil {
			return err
		}
	case old.Text == t.Text:
		t = old
	default:
		t.Type, t.Checks = old.Type, old.Checks
	}
	ch.next.Types[t.Name] = t
	if _, inText := ch.types[t.Name]; inText {
		ch.types[t.Name] = true
	}
	return nil
}

// storedText returns an object's Text.
func storedText(definition source.Span, canonical string) string {
	if text, ok := grammar.Commented(definition); ok {
		return text
	}
	return canonical
}

// linkTypes builds the text's subtypes, and again the others whose ancestors it changes.
func (ch *change) linkTypes() {
	l := typeLinker{change: ch, state: map[string]linkState{}}
	for _, name := range append(inOrder(ch.subtypes), inOrder(ch.old.Types)...) {
		l.link(name)
	}
}

// A typeLinker builds each type after its parent.
type typeLinker struct {
	*change
	state       map[string]linkState
	known       []string // the old types that the author may know of, once they are needed
	brokeHidden bool     // said once, so as not to tell how many there are
}

type linkState uint8

const (
	unlinked linkState = iota
	linking
	linked
	broken
)

func (l *typeLinker) visible(oldType string) bool {
	if l.known == nil {
		l.known = l.old.VisibleTypes(l.author)
	}
	_, found := slices.BinarySearch(l.known, oldType)
	return found
}

// link reports whether the type, which the text or the old catalog has, is sound.
func (l *typeLinker) link(name string) bool {
	if l.state[name] != unlinked || l.full() {
		return l.state[name] == linked
	}
	l.state[name] = linking
	sound, inText := l.types[name]
	if draft, isSubtype := l.subtypes[name]; isSubtype {
		sound = l.linkDraft(name, draft)
	} else if !inText {
		sound = l.linkEarlier(l.old.Types[name])
	}
	l.state[name] = broken
	if sound {
		l.state[name] = linked
	}
	return sound
}

func (l *typeLinker) linkDraft(name string, draft subtypeDraft) bool {
	parentName, at := draft.syntax.Parent.String(), l.place(*draft.syntax.Parent)
	// A subtype shows its parent's fields, so a parent that is hidden counts as unknown.
	if _, inText := l.types[parentName]; !inText && !l.visible(parentName) {
		l.unknownType(parentName, at)
		return false
	}
	if l.closesCycle(parentName) {
		l.errorf(at, "type %s would extend itself", source.Quote(name))
		return false
	}
	if !l.link(parentName) {
		return false
	}
	// A subtype holds a copy of its ancestors, so a short text could ask for gigabytes.
	parent := l.next.Types[parentName]
	for t := parent.Type; t != nil; t = t.Parent {
		l.room -= len(l.next.Types[t.Name].Canonical)
	}
	if l.room < 0 {
		l.errorf(at, "a type counts once more for each of its subtypes, which makes the text too large (--max-definition-size)")
		return false
	}
	err := l.buildType(draft.definition, parent.Type, l.place(draft.syntax.Name))
	l.fail(err)
	return err == nil
}

// closesCycle reports whether the parent, or an ancestor that it has from an earlier
// text, is itself waiting for its ancestors to be built.
func (l *typeLinker) closesCycle(parent string) bool {
	for l.state[parent] != linking {
		if _, inText := l.types[parent]; inText || l.old.Types[parent].Parent == nil {
			return false
		}
		parent = l.old.Types[parent].Parent.Name
	}
	return true
}

// linkEarlier builds a type of an earlier text again, if its parent has changed.
func (l *typeLinker) linkEarlier(old *Type) bool {
	switch {
	case old.Parent == nil:
		return true
	case !l.link(old.Parent.Name):
		return false
	case !l.typeChanged(old.Parent.Name):
		return true
	}
	// The cause of any trouble with it is the parent's definition.
	parent := l.next.Types[old.Parent.Name]
	err := l.buildType(source.New("", old.Text), parent.Type, parent.At)
	switch {
	case err == nil:
	case l.visible(old.Name):
		cause := parent.At.Errorf("this change breaks the subtype %s", source.Quote(old.Name))
		l.fail(fmt.Errorf("%w\n%w", cause, l.author.Earlier(err)))
	case !l.brokeHidden:
		l.brokeHidden = true
		l.errorf(parent.At, "this change breaks %s", Hidden)
	}
	return err == nil
}

// resolveType returns the named type, or nil after an error.
func (ch *change) resolveType(name string, at Place) *Type {
	if sound, defined := ch.types[name]; defined && !sound {
		return nil
	}
	t := ch.next.Types[name]
	if t == nil {
		ch.unknownType(name, at)
	}
	return t
}

func (ch *change) unknownType(name string, at Place) {
	if !ch.garbled && !ch.full() { // a garbled definition may have been this type's
		ch.errorf(at, "unknown message type %s%s", source.Quote(name), source.Suggest(name, ch.visibleTypes()))
	}
}

// typeChanged reports whether more than a type's comments has changed.
func (ch *change) typeChanged(name string) bool {
	old, next := ch.old.Types[name], ch.next.Types[name]
	return old != next && (old == nil || next == nil || old.Type != next.Type)
}

// Family returns the named type and all its subtypes, in the order of their names.
func (c *Catalog) Family(name string) []*Type {
	var family []*Type
	for _, member := range inOrder(c.Types) {
		if t := c.Types[member]; t.Is(name) {
			family = append(family, t)
		}
	}
	return family
}

// CanDropType returns an error if a subtype or a default_type needs the named type.
// ACCEPTs, views, links and messages are for the caller to rule out.
func (c *Catalog) CanDropType(by Access, name string) error {
	for _, t := range c.Family(name) {
		if t.Parent == nil || t.Parent.Name != name {
			continue
		}
		subtype := Hidden
		if c.SeesType(by, t.Name) {
			subtype = "the type " + source.Quote(t.Name)
		}
		return fmt.Errorf("%s extends %s; drop it first", subtype, source.Quote(name))
	}
	for _, queue := range inOrder(c.Queues) {
		if q := c.Queues[queue]; q.DefaultType != nil && q.DefaultType.Name == name {
			return fmt.Errorf("%s is the default_type of %s", source.Quote(name), by.Describe(queue, q.title()))
		}
	}
	return nil
}
