package defs

import (
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// AcceptFor returns the ACCEPT of t, or else of its nearest ancestor that has one.
// It is nil if there is none, as on an untyped queue.
func (q *Queue) AcceptFor(t *typesys.Type) *Accept {
	for ; t != nil; t = t.Parent {
		for i := range q.Accepts {
			if q.Accepts[i].Type.Name == t.Name {
				return &q.Accepts[i]
			}
		}
	}
	return nil
}

// ImpliedType returns the type of a send, or of a consumer's expression, that names
// none. That is the default_type, or else the accepted type that all the others extend.
// It is nil if the queue is untyped or its type is ambiguous.
func (q *Queue) ImpliedType() *typesys.Type {
	if q.DefaultType != nil || len(q.Accepts) == 0 {
		return q.DefaultType
	}
	eldest := q.Accepts[0].Type
	for _, a := range q.Accepts[1:] {
		if eldest.Is(a.Type.Name) {
			eldest = a.Type
		}
	}
	if slices.ContainsFunc(q.Accepts, func(a Accept) bool { return !a.Type.Is(eldest.Name) }) {
		return nil
	}
	return eldest
}

var nameParser = grammar.New[grammar.Name]()

func setDefaultType(q *Queue, written string) (string, error) {
	name, quoted := unquote(written)
	if !quoted {
		parsed, err := nameParser.Parse(source.New("", written))
		if err == nil {
			name = parsed.String()
		}
	}
	if name == "" {
		return "", expected("the name of a type", written)
	}
	q.defaultType = name
	return grammar.Spell(name), nil
}

// linkDefaultType follows the compiling of q's ACCEPTs, and reports an error as that does.
func (ch *change) linkDefaultType(q *Queue, report func(*Type, error)) {
	if q.defaultType == "" || len(q.Accepts) < len(q.accepts) {
		return
	}
	at := q.own["default_type"].at
	t := ch.resolveType(q.defaultType, at)
	switch {
	case t == nil:
	case q.AcceptFor(t.Type) == nil:
		report(t, at.Errorf("%s has no ACCEPT for its default_type; add ACCEPT %s;", q.title(), grammar.Spell(t.Name)))
	default:
		q.DefaultType = t.Type
	}
}

// warnOfAmbiguity finds the queues whose clients could leave the type unsaid, and no longer can.
func (ch *change) warnOfAmbiguity() (warnings []string) {
	for _, name := range ch.queuesInOrder((*Queue).ambiguous) {
		old, q := ch.old.Queues[name], ch.next.Queues[name]
		if old == nil || old == q || old.ambiguous() || !q.ambiguous() || !ch.author.Sees(name) {
			continue
		}
		advice := q.Accepts[0].Type
		if was := old.ImpliedType(); was != nil && q.AcceptFor(ch.next.Types[was.Name].Type) != nil {
			advice = was
		}
		warnings = append(warnings, fmt.Sprintf(
			"the type of %s is now ambiguous, so running clients that name no type will break; to keep them working, add SET default_type = %s;",
			q.title(), grammar.Spell(advice.Name)))
	}
	return warnings
}

func (q *Queue) ambiguous() bool { return len(q.Accepts) > 0 && q.ImpliedType() == nil }
