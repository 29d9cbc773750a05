package defs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// An acceptClause is an ACCEPT, parsed and not yet compiled.
type acceptClause struct {
	typeName string
	at       Place
	priority *oql.Expr // may be nil
}

// keyExprs is Keys, parsed and not yet compiled.
type keyExprs struct {
	group, dedup, lastValue, fair *oql.Expr
}

// defineQueue reads a definition into a draft, which has only its own options and nothing compiled.
func (ch *change) defineQueue(syntax *queueSyntax, topic bool, definition source.Span) {
	name, at := ch.claim(syntax.Name)
	q := unset(name, topic)
	q.At, q.own = at, assignments{}
	accepted, feeds := map[string]bool{}, map[string]bool{}
	for _, clause := range syntax.Clauses {
		switch {
		case clause.Set != nil:
			ch.assign(q, clause.Set)
		case clause.From != nil:
			ch.addFeed(q, clause.From, feeds)
		default:
			ch.addAccept(q, clause.Accept, accepted)
		}
	}
	q.Canonical = q.format()
	q.Text = storedText(definition, q.Canonical)
	ch.queues = append(ch.queues, q)
}

func (ch *change) addAccept(q *Queue, syntax *acceptSyntax, accepted map[string]bool) {
	a := acceptClause{typeName: syntax.Type.String(), at: ch.place(syntax.Type)}
	if accepted[a.typeName] {
		ch.errorf(a.at, "%s already accepts %s", q.title(), source.Quote(a.typeName))
		return
	}
	if syntax.Priority != nil {
		a.priority = ch.expression(syntax.Priority)
	}
	accepted[a.typeName], q.accepts = true, append(q.accepts, a)
}

func (q *Queue) kind() string {
	if q.Topic {
		return "topic"
	}
	return "queue"
}

// title names the queue in a message.
func (q *Queue) title() string { return q.kind() + " " + source.Quote(q.Name) }

func (q *Queue) format() string {
	var b strings.Builder
	fmt.Fprintf(&b, "DEFINE %s %s;\n", strings.ToUpper(q.kind()), grammar.Spell(q.Name))
	for _, f := range q.Feeds {
		b.WriteString("  " + f.String() + ";\n")
	}
	for _, a := range q.accepts {
		b.WriteString("  ACCEPT " + grammar.Spell(a.typeName))
		if a.priority != nil {
			b.WriteString(" PRIORITY " + a.priority.String())
		}
		b.WriteString(";\n")
	}
	return b.String() + q.own.String() + "END;\n"
}

// linkQueues compiles the text's queues, and the others whose types, topics or defaults it changes.
func (ch *change) linkQueues() {
	earlier := ch.queuesInOrder(func(q *Queue) bool { return len(q.Feeds) > 0 || ch.stale(q) })
	for _, draft := range ch.queues {
		ch.next.Queues[draft.Name] = draft // a FROM needs only the names of its topic's types
	}
	breaksHidden := map[*Type]bool{}
	for _, name := range earlier {
		if q := ch.next.Queues[name]; ch.stale(q) {
			ch.next.Queues[name] = ch.build(q, func(t *Type, err error) { ch.reportBroken(q, t, err, breaksHidden) })
		}
	}
	for _, draft := range ch.queues {
		q := ch.old.Queues[draft.Name]
		if q == nil || q.Text != draft.Text || ch.stale(q) {
			ch.chargeCopies(draft)
			q = ch.build(draft, func(t *Type, err error) { ch.fail(ch.blame(draft, t, err)) })
		}
		ch.next.Queues[q.Name] = q
	}
}

// stale reports whether a queue of the old catalog would be built differently now.
func (ch *change) stale(q *Queue) bool {
	return ch.typeChanged(q.defaultType) ||
		slices.ContainsFunc(q.accepts, func(a acceptClause) bool { return ch.typeChanged(a.typeName) }) ||
		slices.ContainsFunc(q.Feeds, func(f Feed) bool { return ch.staleFeed(q, &f) }) ||
		len(ch.defaults) > 0 && !slices.Equal(q.settings, ch.next.resolve(q).settings)
}

// chargeCopies counts the expressions that are compiled once for each type, with which a
// short text could ask for gigabytes. If there is no room, it takes them out of the draft.
func (ch *change) chargeCopies(draft *Queue) {
	resolved := ch.next.resolve(draft)
	extra := max(len(draft.accepts)-1, 0) * (len(resolved.KeyText) + len(resolved.FairText))
	what := fmt.Sprintf("the key options of %s count once for each of its %d types", draft.title(), len(draft.accepts))
	for i := 0; i < len(draft.Feeds) && extra <= ch.room; i++ {
		f := &draft.Feeds[i]
		extra += max(len(ch.typesOf(draft, f))-1, 0) * len(f.String())
		what = "each WHERE of " + draft.title() + " counts once for each of its types"
	}
	if extra <= ch.room {
		ch.room -= extra
		return
	}
	ch.errorf(draft.At, "%s, which makes the text too large (--max-definition-size)", what)
	draft.own, draft.accepts, draft.Feeds = nil, nil, nil
}

// reportBroken records the error of a queue that an earlier text defined. Of those that the author
// may not see it tells once for each type, so as not to tell how many there are.
func (ch *change) reportBroken(q *Queue, t *Type, err error, breaksHidden map[*Type]bool) {
	if ch.full() {
		return
	}
	cause, at := "this change", ch.culprit(append(q.namedTopics(), q.Name)...)
	if t != nil && ch.typeChanged(t.Name) {
		cause, at = "this change to type "+source.Quote(t.Name), t.At
	}
	if ch.author.Sees(q.Name) {
		// The expression is in an earlier text, so point at the cause first.
		ch.fail(fmt.Errorf("%w\n%w", at.Errorf("%s breaks %s", cause, q.title()), ch.author.Earlier(err)))
	} else if !breaksHidden[t] {
		breaksHidden[t] = true
		ch.errorf(at, "%s breaks %s", cause, Hidden)
	}
}

// blame says which of a queue's types an expression does not fit.
func (ch *change) blame(q *Queue, t *Type, err error) error {
	if t != nil && !ch.full() && !ch.old.SeesType(ch.author, t.Name) {
		return q.At.Errorf("an expression of %s does not fit the type %s; the reason is left out, since you have no right to see that type",
			q.title(), source.Quote(t.Name))
	}
	if located, ok := errors.AsType[*source.Error](err); ok && t != nil && len(q.accepts) > 1 {
		located.Message = "for type " + source.Quote(t.Name) + ": " + located.Message
	}
	return err
}

// build returns a draft or an older queue with the options of the new catalog, and its
// expressions compiled for each of its types. It reports an error with that type, if it has one.
func (ch *change) build(from *Queue, report func(*Type, error)) *Queue {
	q := ch.next.resolve(from)
	for _, s := range q.settings {
		if s.Pattern == "" && s.Unused != "" && !ch.full() {
			report(nil, q.own[s.Option].at.Errorf("%s %s", s.Option, s.Unused))
		}
	}
	if len(q.accepts) == 0 && !ch.full() {
		q.Untyped = q.keys.compile(nil, func(err error) { report(nil, err) })
	}
	for _, clause := range q.accepts {
		t := ch.resolveType(clause.typeName, clause.at)
		if t == nil || ch.full() {
			continue
		}
		a := Accept{Type: t.Type}
		if clause.priority != nil {
			var err error
			if a.Priority, err = oql.CompilePriority(clause.priority, t.Type); err != nil {
				report(t, err)
			}
		}
		a.Keys = q.keys.compile(t.Type, func(err error) { report(t, err) })
		q.Accepts = append(q.Accepts, a)
	}
	ch.linkDefaultType(q, report)
	for i := range q.Feeds {
		ch.compileFeed(q, &q.Feeds[i], report)
	}
	return q
}

func (k keyExprs) compile(t *typesys.Type, report func(error)) Keys {
	compile := func(e *oql.Expr) *oql.Key {
		if e == nil {
			return nil
		}
		key, err := oql.CompileKey(e, t)
		if err != nil {
			report(err)
		}
		return key
	}
	return Keys{Group: compile(k.group), Dedup: compile(k.dedup), LastValue: compile(k.lastValue), Fair: compile(k.fair)}
}
