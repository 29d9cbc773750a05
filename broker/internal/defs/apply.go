package defs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// maxErrors is how many mistakes in one text are worth showing at once.
const maxErrors = 20

// Apply returns the catalog with the definitions of src in place of their
// namesakes: all of them, or none and the errors, joined.
//
// An object keeps its pointer if its Text, its types and what it inherits are unchanged.
// The subtypes of a changed type, and the queues that accept it, are compiled again and must still check.
func (c *Catalog) Apply(src source.Span, l Limits) (*Catalog, error) {
	return c.ApplyAs(fullAccess, src, l)
}

// ApplyAs is Apply for an author who may lack rights. Its errors name and describe
// nothing that the author may not see.
func (c *Catalog) ApplyAs(author Access, src source.Span, l Limits) (*Catalog, error) {
	size, limit := src.End-src.Start, cmp.Or(l.Text, defaultTextLimit)
	if size > limit {
		return nil, src.Errorf(src.Start, "the definition text has %d bytes; the limit is %d (--max-definition-size)", size, limit)
	}
	ch := c.newChange(author)
	ch.src, ch.limits, ch.room = src, l.Expr, limit-size
	empty := true
	for definition := range grammar.Definitions(src) {
		if empty = false; ch.full() {
			break
		}
		ch.define(definition)
	}
	if empty {
		return nil, src.Errorf(src.Start, "the text holds no definitions; one starts with DEFINE MESSAGETYPE, QUEUE, TOPIC, VIEW or DEFAULTS")
	}
	// Up to here the errors come of the text alone. The rest tell of what the catalog holds.
	if err := ch.checkRights(); err != nil {
		return nil, err
	}
	return ch.link()
}

func (c *Catalog) newChange(author Access) *change {
	return &change{
		author: author, old: c, next: c.clone(),
		types: map[string]bool{}, subtypes: map[string]subtypeDraft{}, nodes: map[string]Place{}, defaults: map[string]Place{},
	}
}

// link finishes the new catalog. A text may use an object before it defines it, so this waits for all of it.
func (ch *change) link() (*Catalog, error) {
	ch.linkTypes()
	ch.linkDefaults()
	ch.linkQueues()
	ch.linkViews()
	if len(ch.errs) == 0 {
		ch.checkDeadLetters()
		ch.checkFeedSources()
	}
	if ch.full() {
		ch.errs = append(ch.errs, errors.New("there may be more errors; only the first are shown"))
	}
	if len(ch.errs) > 0 {
		return nil, errors.Join(ch.errs...)
	}
	ch.next.indexQueues()
	ch.next.Latest, ch.next.LatestDefaults = ch.names(), inOrder(ch.defaults)
	ch.warnOfTypeNames()
	ch.warnOfUntypedDeadLetters()
	ch.next.Warnings = append(ch.warnOfAmbiguity(), ch.warnings...)
	return ch.next, nil
}

func clone[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return maps.Clone(m)
}

// A change is one call of Apply.
type change struct {
	author    Access
	src       source.Span
	limits    oql.Limits
	room      int // bytes left under the limit on the text
	old, next *Catalog

	types    map[string]bool         // those that the text defines, and whether soundly
	subtypes map[string]subtypeDraft // those of its types that have EXTENDS
	nodes    map[string]Place        // its queues, topics and views
	queues   []*Queue                // in the text's order, not yet compiled
	views    []viewDraft
	defaults map[string]Place // its DEFAULTS, by pattern, or the one that is being dropped
	garbled  bool             // a definition could not be read even as far as its name
	errs     []error
	warnings []string
}

// names returns what the text defines.
func (ch *change) names() []string { return append(inOrder(ch.types), inOrder(ch.nodes)...) }

func (ch *change) full() bool { return len(ch.errs) >= maxErrors }

// fail records err, unless it is nil.
func (ch *change) fail(err error) {
	if err != nil && !ch.full() {
		ch.errs = append(ch.errs, err)
	}
}

func (ch *change) warnf(format string, args ...any) {
	if len(ch.warnings) < maxErrors {
		ch.warnings = append(ch.warnings, fmt.Sprintf(format, args...))
	}
}

func (ch *change) errorf(at Place, format string, args ...any) {
	if !ch.full() { // finding a line is too slow to do for errors that nobody sees
		ch.fail(at.Errorf(format, args...))
	}
}

func (ch *change) at(offset int) Place           { return Place{ch.src, offset} }
func (ch *change) place(name grammar.Name) Place { return ch.at(name.Pos.Offset) }

func (ch *change) define(definition source.Span) {
	switch syntax, err := parser.Parse(definition); {
	case err != nil:
		ch.garbled = true
		ch.fail(err)
	case syntax.Type != nil:
		ch.defineType(syntax.Type, definition)
	case syntax.View != nil:
		ch.defineView(syntax.View, definition)
	case syntax.Defaults != nil:
		ch.defineDefaults(syntax.Defaults, definition)
	default:
		ch.defineQueue(cmp.Or(syntax.Queue, syntax.Topic), syntax.Topic != nil, definition)
	}
}

// claim takes a name for a queue, topic or view, from whatever had it before.
func (ch *change) claim(written grammar.Name) (name string, at Place) {
	name, at = written.String(), ch.place(written)
	if err := CheckName(name); err != nil {
		ch.errorf(at, "%v", err)
	} else if _, repeated := ch.nodes[name]; repeated {
		ch.errorf(at, "%s is defined twice in this text; queues, topics and views share one set of names", source.Quote(name))
	}
	ch.nodes[name] = at
	delete(ch.next.Queues, name)
	delete(ch.next.Views, name)
	return name, at
}

// expression parses an expression of the text. It returns nil after an error.
func (ch *change) expression(p *grammar.Phrase) *oql.Expr {
	if ch.full() {
		return nil
	}
	e, err := oql.Parse(p.In(ch.src), ch.limits)
	if err != nil {
		ch.fail(err)
		return nil
	}
	return e
}

// inOrder returns a map's keys sorted, so that errors come in a fixed order.
func inOrder[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// queuesInOrder is inOrder for some of the next catalog's queues. Sorting them all would
// be most of the work of a small change to a large catalog.
func (ch *change) queuesInOrder(wanted func(*Queue) bool) (names []string) {
	for name, q := range ch.next.Queues {
		if wanted(q) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
