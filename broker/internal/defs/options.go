package defs

import (
	"errors"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// An option is something that SET can set. It has one of the two functions.
type option struct {
	name string
	set  func(q *Queue, written string) (canonical string, err error)
	key  func(q *Queue) **oql.Expr
}

// options is in the order of canonical text.
var options = []option{
	{name: "durable", set: func(q *Queue, s string) (string, error) { return setBool(&q.Durable, s) }},
	{name: "header_priority", set: func(q *Queue, s string) (string, error) { return setBool(&q.HeaderPriority, s) }},
	{name: "max_unsettled", set: func(q *Queue, s string) (string, error) { return setCount(&q.MaxUnsettled, s) }},
	{name: "ttl", set: func(q *Queue, s string) (string, error) { return setDuration(&q.TTL, s) }},
	{name: "max_deliveries", set: func(q *Queue, s string) (string, error) { return setCount(&q.MaxDeliveries, s) }},
	{name: "retry_delay", set: func(q *Queue, s string) (string, error) { return setDuration(&q.RetryDelay, s) }},
	{name: "retry_delay_max", set: func(q *Queue, s string) (string, error) { return setDuration(&q.RetryDelayMax, s) }},
	{name: "dead_letter", set: setDeadLetter},
	{name: "max_messages", set: func(q *Queue, s string) (string, error) { return setCount(&q.MaxMessages, s) }},
	{name: "max_bytes", set: func(q *Queue, s string) (string, error) { return setSize(&q.MaxBytes, s) }},
	{name: "group_by", key: func(q *Queue) **oql.Expr { return &q.keys.group }},
	{name: "dedup_by", key: func(q *Queue) **oql.Expr { return &q.keys.dedup }},
	{name: "dedup_window", set: func(q *Queue, s string) (string, error) { return setDuration(&q.DedupWindow, s) }},
	{name: "last_value_by", key: func(q *Queue) **oql.Expr { return &q.keys.lastValue }},
	{name: "default_type", set: setDefaultType},
}

// settings holds the options that one definition sets, by name.
type settings map[string]*setting

type setting struct {
	at        Place
	canonical string
}

func (s settings) format(include func(option) bool) string {
	var b strings.Builder
	for _, o := range options {
		if s[o.name] != nil && include(o) {
			b.WriteString("  SET " + o.name + " = " + s[o.name].canonical + ";\n")
		}
	}
	return b.String()
}

func (ch *change) setOption(q *Queue, syntax *setSyntax, set settings) {
	name, at := syntax.Option.String(), ch.place(syntax.Option)
	i := slices.IndexFunc(options, func(o option) bool { return strings.EqualFold(o.name, name) })
	if i < 0 {
		ch.errorf(at, "unknown option %s%s", source.Quote(name), suggestOption(name))
		return
	}
	o := options[i]
	if set[o.name] != nil {
		ch.errorf(at, "%s is set twice", o.name)
		return
	}
	s := &setting{at: at}
	set[o.name] = s

	value, tokens := syntax.Value.In(ch.src), syntax.Value.Tokens
	switch {
	case o.key != nil && len(tokens) == 1 && value.String()[0] == '\'':
		// It would parse, as a constant that gives every message the same key.
		ch.errorf(ch.at(value.Start), "%s takes an expression without quotes, as in SET %[1]s = customer;", o.name)
	case o.key != nil:
		if e := ch.expression(&syntax.Value); e != nil {
			*o.key(q), s.canonical = e, e.String()
		}
	case len(tokens) > 1 && (strings.EqualFold(tokens[1].Value, "SET") || strings.EqualFold(tokens[1].Value, "ACCEPT")):
		ch.errorf(ch.at(value.Start+len(tokens[0].Value)), `expected ";" after the value of %s`, o.name)
	default:
		var err error
		if s.canonical, err = o.set(q, value.String()); err != nil {
			ch.errorf(ch.at(value.Start), "%s: %v", o.name, err)
		}
	}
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

// checkOptions refuses options that make no sense together.
func (ch *change) checkOptions(q *Queue, set settings) {
	if ceiling, delay := set["retry_delay_max"], set["retry_delay"]; ceiling != nil {
		if delay == nil {
			ch.errorf(ceiling.at, "retry_delay_max needs retry_delay, the first wait, which doubles up to it")
		} else if q.RetryDelayMax > 0 && q.RetryDelayMax < q.RetryDelay {
			ch.errorf(ceiling.at, "retry_delay_max is %s, below retry_delay, which is %s", ceiling.canonical, delay.canonical)
		}
	}
	if window := set["dedup_window"]; window != nil && set["dedup_by"] == nil {
		ch.errorf(window.at, "dedup_window needs dedup_by, which says what makes a message a repeat")
	}
}
