package defs

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// An option is something that SET can set. It has either set or key.
type option struct {
	name string
	set  func(q *Queue, written string) (canonical string, err error)
	key  func(q *Queue) **oql.Expr
	// nullable options are off unless they are set, and NULL turns an inherited one off. So it is with every key.
	nullable bool
	// unused says why the value makes no sense with those of the options before it, or returns "".
	unused func(q *Queue) string
}

const null = "NULL"

// options is in the order of canonical text.
var options = []option{
	{name: "durable", set: func(q *Queue, s string) (string, error) { return setBool(&q.Durable, s) }},
	{name: "header_priority", set: func(q *Queue, s string) (string, error) { return setBool(&q.HeaderPriority, s) }},
	{name: "single_consumer", set: func(q *Queue, s string) (string, error) { return setBool(&q.SingleConsumer, s) }},
	{name: "max_unsettled", nullable: true, set: func(q *Queue, s string) (string, error) { return setCount(&q.MaxUnsettled, s) }},
	{name: "ack_timeout", nullable: true, set: func(q *Queue, s string) (string, error) { return setDuration(&q.AckTimeout, s) }},
	{name: "ttl", nullable: true, set: func(q *Queue, s string) (string, error) { return setDuration(&q.TTL, s) }},
	{name: "max_deliveries", nullable: true, set: func(q *Queue, s string) (string, error) { return setCount(&q.MaxDeliveries, s) }},
	{name: "retry_delay", nullable: true, set: func(q *Queue, s string) (string, error) { return setDuration(&q.RetryDelay, s) }},
	{
		name: "retry_delay_max", nullable: true, unused: unusedRetryDelayMax,
		set: func(q *Queue, s string) (string, error) { return setDuration(&q.RetryDelayMax, s) },
	},
	{name: "dead_letter", set: setDeadLetter},
	{name: "max_messages", nullable: true, set: func(q *Queue, s string) (string, error) { return setCount(&q.MaxMessages, s) }},
	{name: "max_bytes", nullable: true, set: func(q *Queue, s string) (string, error) { return setSize(&q.MaxBytes, s) }},
	{name: "when_full", set: setWhenFull, unused: unusedWhenFull},
	{name: "group_by", key: func(q *Queue) **oql.Expr { return &q.keys.group }},
	{name: "group_affinity", unused: unusedGroupAffinity, set: func(q *Queue, s string) (string, error) { return setBool(&q.GroupAffinity, s) }},
	{name: "dedup_by", key: func(q *Queue) **oql.Expr { return &q.keys.dedup }},
	{name: "dedup_window", unused: unusedDedupWindow, set: func(q *Queue, s string) (string, error) { return setDuration(&q.DedupWindow, s) }},
	{name: "last_value_by", key: func(q *Queue) **oql.Expr { return &q.keys.lastValue }},
	{name: "fair_by", key: func(q *Queue) **oql.Expr { return &q.keys.fair }},
	{name: "default_type", set: setDefaultType},
}

// assignments holds the SET clauses of one definition, by option.
type assignments map[string]*assignment

type assignment struct {
	at        Place
	canonical string    // "" after an error
	expr      *oql.Expr // of a key
}

func (as assignments) String() string {
	var b strings.Builder
	for _, o := range options {
		if a := as[o.name]; a != nil {
			b.WriteString(formatSet(o.name, a.canonical))
		}
	}
	return b.String()
}

func formatSet(option, value string) string { return "  SET " + option + " = " + value + ";\n" }

// assign reads a SET into a draft.
func (ch *change) assign(draft *Queue, syntax *setSyntax) {
	name, at := syntax.Option.String(), ch.place(syntax.Option)
	i := slices.IndexFunc(options, func(o option) bool { return strings.EqualFold(o.name, name) })
	if i < 0 {
		ch.errorf(at, "unknown option %s%s", source.Quote(name), suggestOption(name))
		return
	}
	o := options[i]
	if draft.own[o.name] != nil {
		ch.errorf(at, "%s is set twice", o.name)
		return
	}
	a := &assignment{at: at}
	draft.own[o.name] = a

	value, tokens := syntax.Value.In(ch.src), syntax.Value.Tokens
	switch {
	case (o.nullable || o.key != nil) && strings.EqualFold(value.String(), null):
		a.canonical = null
	case o.key != nil && len(tokens) == 1 && value.String()[0] == '\'':
		// It would parse, as a constant that gives every message the same key.
		ch.errorf(ch.at(value.Start), "%s takes an expression without quotes, as in SET %[1]s = customer;", o.name)
	case o.key != nil:
		if a.expr = ch.expression(&syntax.Value); a.expr != nil {
			a.canonical = a.expr.String()
		}
	case len(tokens) > 1 && startsClause(tokens[1].Value):
		ch.errorf(ch.at(value.Start+len(tokens[0].Value)), `expected ";" after the value of %s`, o.name)
	default:
		var err error
		if a.canonical, err = o.set(draft, value.String()); err != nil {
			ch.errorf(ch.at(value.Start), "%s: %v", o.name, err)
		}
	}
}

func startsClause(word string) bool {
	return slices.Contains([]string{"SET", "ACCEPT", "FROM"}, strings.ToUpper(word))
}

func suggestOption(name string) string {
	names := make([]string, len(options))
	for i, o := range options {
		names[i] = o.name
	}
	if hint := source.Suggest(name, names); hint != "" {
		return hint
	}
	return "; the options are " + strings.Join(names, ", ")
}

func setDeadLetter(q *Queue, written string) (string, error) {
	name, ok := unquote(written)
	if !ok {
		return "", expected("a queue's name in single quotes, or '' to discard", written)
	}
	if name == q.Name {
		return "", errors.New("a queue cannot take its own dead letters")
	}
	if name != "" {
		if err := CheckName(name); err != nil {
			return "", err
		}
	}
	q.DeadLetter, q.DeadLetterSet = name, true
	return written, nil
}

var whenFullValues = []string{Reject: "'reject'", DropOldest: "'drop_oldest'", DropLowest: "'drop_lowest'"}

func setWhenFull(q *Queue, written string) (string, error) {
	i := slices.Index(whenFullValues, strings.ToLower(written))
	if i < 0 {
		return "", expected("'reject', 'drop_oldest' or 'drop_lowest'", written)
	}
	q.WhenFull = WhenFull(i)
	return whenFullValues[i], nil
}

func unusedRetryDelayMax(q *Queue) string {
	format := func(d time.Duration) string { return durations.format(d.Milliseconds()) }
	switch {
	case q.RetryDelay == 0:
		return "needs retry_delay, the first wait, which doubles up to it"
	case q.RetryDelayMax < q.RetryDelay:
		return "is " + format(q.RetryDelayMax) + ", below retry_delay, which is " + format(q.RetryDelay)
	}
	return ""
}

func unusedWhenFull(q *Queue) string {
	if q.WhenFull != Reject && q.MaxMessages == 0 && q.MaxBytes == 0 {
		return "needs max_messages or max_bytes, which say when the queue is full"
	}
	return ""
}

func unusedGroupAffinity(q *Queue) string {
	if q.GroupAffinity && q.keys.group == nil {
		return "needs group_by, which says what makes a group; for JMS message groups, SET group_by = @group_id;"
	}
	return ""
}

func unusedDedupWindow(q *Queue) string {
	if q.keys.dedup == nil && q.own["dedup_by"] == nil { // stores may have it beside dedup_by = NULL
		return "needs dedup_by, which says what makes a message a repeat"
	}
	return ""
}
