package defs

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/typesys/source"
)

// Defaults are options for the queues and topics whose names match a pattern.
type Defaults struct {
	Pattern         string
	Text, Canonical string
	At              Place
	DeadLetter      string // "" unless they name a queue

	own  assignments
	keys Keys // compiled, for the queues that have no definition
}

func (d *Defaults) title() string { return "DEFAULTS " + grammar.SpellText(d.Pattern) }

// A Setting is an option that a queue sets or inherits.
type Setting struct {
	Option  string
	Value   string // as a SET writes it
	Pattern string // of the DEFAULTS that it is from; "" if the queue sets it
	Unused  string // why an inherited value has no effect on this queue, as in "needs dedup_by, ..."
}

// Settings returns what the queue sets or inherits, in a fixed order. Its other options have their built-in values.
func (q *Queue) Settings() []Setting { return q.settings }

// Undefined returns the untyped queue or topic that a name without a definition gets: Plain, with
// what it inherits. A dead-letter queue inherits nothing, so that no pattern can make it lose messages.
//
// The result is new at each call. Two differ only if their Settings do.
func (c *Catalog) Undefined(name string, topic bool) *Queue {
	plain := Plain(name, topic)
	if len(c.Defaults) == 0 || strings.HasSuffix(name, deadLetterSuffix) || c.deadLetterQueues[name] {
		return plain
	}
	q := c.resolve(plain)
	for _, s := range q.settings {
		switch from := c.Defaults[s.Pattern].keys; s.Option {
		case "group_by":
			q.Untyped.Group = from.Group
		case "dedup_by":
			q.Untyped.Dedup = from.Dedup
		case "last_value_by":
			q.Untyped.LastValue = from.LastValue
		case "fair_by":
			q.Untyped.Fair = from.Fair
		}
	}
	return q
}

// DefaultsSendTo reports whether some DEFAULTS name a queue as their dead_letter. Queues of
// any type that have no definition may then send dead letters there.
func (c *Catalog) DefaultsSendTo(name string) bool {
	if !c.deadLetterQueues[name] || name == "" {
		return false
	}
	for _, d := range c.Defaults {
		if d.DeadLetter == name {
			return true
		}
	}
	return false
}

// resolve returns a queue with the clauses of from, and nothing compiled. Each option has
// the queue's own value, or else that of the most specific DEFAULTS that have one.
func (c *Catalog) resolve(from *Queue) *Queue {
	q := unset(from.Name, from.Topic)
	q.Text, q.Canonical, q.At = from.Text, from.Canonical, from.At
	q.own, q.accepts, q.Feeds = from.own, from.accepts, slices.Clone(from.Feeds)

	layers := slices.SortedFunc(c.defaults.Matching(q.Name), func(a, b *Defaults) int { return pattern.Compare(a.Pattern, b.Pattern) })
	layers = slices.Insert(layers, 0, &Defaults{own: q.own})
	for _, o := range options {
		i := slices.IndexFunc(layers, func(d *Defaults) bool { return d.own[o.name] != nil })
		if i < 0 {
			continue
		}
		a := layers[i].own[o.name]
		unused := q.take(o, a)
		q.settings = append(q.settings, Setting{Option: o.name, Value: a.canonical, Pattern: layers[i].Pattern, Unused: unused})
	}
	// Dead letters move again only from a queue that says so itself. So defaults make no cycle.
	q.DeadLetterSet = q.own["dead_letter"] != nil
	return q
}

// take gives an option a value, or says why that would make no sense.
func (q *Queue) take(o option, a *assignment) (unused string) {
	switch {
	case a.canonical == "", a.canonical == null && (o.nullable || o.key != nil):
		return ""
	case o.key != nil:
		*o.key(q) = a.expr
		if o.name == "fair_by" {
			q.FairText = formatSet(o.name, a.canonical)
			return ""
		}
		q.KeyText += formatSet(o.name, a.canonical)
		if o.name == "dedup_by" {
			q.DedupText = formatSet(o.name, a.canonical)
		}
		return ""
	}
	trial := *q
	if _, err := o.set(&trial, a.canonical); err != nil {
		return "does not apply: " + err.Error()
	}
	if o.unused != nil {
		unused = o.unused(&trial)
	}
	if unused == "" {
		*q = trial
	}
	return unused
}

func (ch *change) defineDefaults(syntax *defaultsSyntax, definition source.Span) {
	d := &Defaults{Pattern: syntax.Pattern.String(), At: ch.at(syntax.Pattern.Pos.Offset), own: assignments{}}
	if err := checkPattern(d.Pattern); err != nil {
		ch.errorf(d.At, "%v", err)
		return
	}
	if _, repeated := ch.defaults[d.Pattern]; repeated {
		ch.errorf(d.At, "%s is defined twice in this text", d.title())
	}
	ch.warnOfWildcard(d.Pattern)
	draft := &Queue{Name: "$", own: d.own} // no dead_letter can be that name
	for i := range syntax.Sets {
		ch.assign(draft, &syntax.Sets[i])
	}
	d.DeadLetter = draft.DeadLetter
	ch.checkDefaults(d, draft)

	d.Canonical = "DEFINE " + d.title() + ";\n" + d.own.String() + "END;\n"
	d.Text = storedText(definition, d.Canonical)
	ch.defaults[d.Pattern] = d.At
	if old := ch.old.Defaults[d.Pattern]; old == nil || old.Text != d.Text {
		ch.next.Defaults[d.Pattern] = d
	}
}

// checkDefaults refuses what no queue could use, and compiles the keys. An option may lack
// the one that it needs, since a queue or other DEFAULTS can bring that.
func (ch *change) checkDefaults(d *Defaults, draft *Queue) {
	if a := d.own["default_type"]; a != nil {
		ch.errorf(a.at, "default_type goes with ACCEPT, so only a queue or topic can set it")
	}
	if draft.RetryDelayMax > 0 && draft.RetryDelayMax < draft.RetryDelay {
		ch.errorf(d.own["retry_delay_max"].at, "retry_delay_max %s", unusedRetryDelayMax(draft))
	}
	for _, o := range options {
		a := d.own[o.name]
		switch {
		case a == nil || a.expr == nil || a.canonical == null:
		case a.expr.ReadsBody():
			ch.errorf(a.at, "DEFAULTS apply to messages of any type, so their %s can read only the envelope, as in @group_id or @props.tenant", o.name)
		default:
			*o.key(draft) = a.expr
		}
	}
	d.keys = draft.keys.compile(nil, ch.fail)
}

func (ch *change) linkDefaults() {
	if len(ch.defaults) == 0 {
		return
	}
	ch.next.defaults = pattern.Index[*Defaults]{}
	for text, d := range ch.next.Defaults {
		ch.next.defaults.Set(text, d)
	}
}

// WithoutDefaults returns the catalog less the DEFAULTS of a pattern. It fails if the
// author lacks the right to define them, or a queue's own options need them.
func (c *Catalog) WithoutDefaults(author Access, pattern string) (*Catalog, error) {
	if err := author.CheckPattern(auth.Define, pattern); err != nil {
		return nil, err
	}
	ch := c.newChange(author)
	ch.defaults[pattern] = Place{}
	delete(ch.next.Defaults, pattern)
	return ch.link()
}
