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
	group, dedup, lastValue *oql.Expr
}

func (ch *change) defineQueue(syntax *queueSyntax, topic bool, definition source.Span) {
	name, at := ch.claim(syntax.Name)
	q := Plain(name, topic)
	q.At = at
	accepted, set := map[string]bool{}, settings{}
	for _, clause := range syntax.Clauses {
		if clause.Set != nil {
			ch.setOption(q, clause.Set, set)
			continue
		}
		a := acceptClause{typeName: clause.Accept.Type.String(), at: ch.place(clause.Accept.Type)}
		if accepted[a.typeName] {
			ch.errorf(a.at, "%s already accepts %s", q.title(), source.Quote(a.typeName))
			continue
		}
		if clause.Accept.Priority != nil {
			a.priority = ch.expression(clause.Accept.Priority)
		}
		accepted[a.typeName], q.accepts = true, append(q.accepts, a)
	}
	ch.checkOptions(q, set)
	if s := set["default_type"]; s != nil {
		q.defaultTypeAt = s.at
	}
	q.Canonical, q.KeyText = q.format(set), set.format(func(o option) bool { return o.key != nil })
	q.Text = storedText(definition, q.Canonical)
	q.DedupText = set.format(func(o option) bool { return o.name == "dedup_by" })
	// Keys are compiled once for each type, so a short text could ask for gigabytes.
	if extra := max(len(q.accepts)-1, 0) * len(q.KeyText); extra > ch.room {
		ch.errorf(at, "the key options of %s count once for each of its %d types, which makes the text too large (--max-definition-size)", q.title(), len(q.accepts))
		q.keys = keyExprs{}
	} else {
		ch.room -= extra
	}
	ch.queues = append(ch.queues, q)
}

func (q *Queue) kind() string {
	if q.Topic {
		return "topic"
	}
	return "queue"
}

// title names the queue in a message.
func (q *Queue) title() string { return q.kind() + " " + source.Quote(q.Name) }

func (q *Queue) format(set settings) string {
	var b strings.Builder
	fmt.Fprintf(&b, "DEFINE %s %s;\n", strings.ToUpper(q.kind()), grammar.Spell(q.Name))
	for _, a := range q.accepts {
		b.WriteString("  ACCEPT " + grammar.Spell(a.typeName))
		if a.priority != nil {
			b.WriteString(" PRIORITY " + a.priority.String())
		}
		b.WriteString(";\n")
	}
	return b.String() + set.format(func(option) bool { return true }) + "END;\n"
}

// linkQueues compiles the text's queues, and the others whose types it changes.
func (ch *change) linkQueues() {
	breaksHidden := map[*Type]bool{} // said once, so as not to tell how many there are
	for _, name := range inOrder(ch.next.Queues) {
		if q := ch.next.Queues[name]; ch.stale(q) {
			fresh := *q
			ch.compile(&fresh, func(t *Type, err error) {
				const breaks = "this change to type %s breaks %s"
				if ch.author.Sees(name) {
					// The expression is in an earlier text, so point at the cause first.
					ch.fail(fmt.Errorf("%w\n%w", t.At.Errorf(breaks, source.Quote(t.Name), q.title()), ch.author.Earlier(err)))
				} else if !breaksHidden[t] {
					breaksHidden[t] = true
					ch.errorf(t.At, breaks, source.Quote(t.Name), Hidden)
				}
			})
			ch.next.Queues[name] = &fresh
		}
	}
	for _, q := range ch.queues {
		if old := ch.old.Queues[q.Name]; old != nil && old.Text == q.Text && !ch.stale(old) {
			q = old
		} else {
			ch.compile(q, func(t *Type, err error) { ch.fail(ch.blame(q, t, err)) })
		}
		ch.next.Queues[q.Name] = q
	}
}

func (ch *change) stale(q *Queue) bool {
	return ch.typeChanged(q.defaultType) || slices.ContainsFunc(q.accepts, func(a acceptClause) bool { return ch.typeChanged(a.typeName) })
}

// blame says which of a queue's types an expression does not fit.
func (ch *change) blame(q *Queue, t *Type, err error) error {
	if t != nil && !ch.full() && !ch.old.SeesType(ch.author, t.Name) {
		return q.At.Errorf("an expression of %s does not fit the type %s; the reason is left out, since you have no right to see that type",
			q.title(), source.Quote(t.Name))
	}
	if located, ok := errors.AsType[*source.Error](err); ok && len(q.accepts) > 1 {
		located.Message = "for type " + source.Quote(t.Name) + ": " + located.Message
	}
	return err
}

// compile checks q's expressions against each of its types. It reports an
// error with that type, which is nil on an untyped queue.
func (ch *change) compile(q *Queue, report func(*Type, error)) {
	q.Accepts = nil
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
	return Keys{Group: compile(k.group), Dedup: compile(k.dedup), LastValue: compile(k.lastValue)}
}
