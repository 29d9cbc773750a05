package oql

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// Params are the values for the $names in some SPs and an OF. The zero Params has none, nor has nil.
// Its methods take a name with or without the $, and refuse one that has a value already.
type Params struct {
	values map[string]any // as in a syntax.Literal
}

// SetLiteral sets a parameter from one literal, as an address or a command line has it:
// 3.5, 'north', TRUE, NULL or DATE '2026-01-31'.
func (p *Params) SetLiteral(name, text string) error {
	v, ok := syntax.ParseLiteral(source.New("", text), syntax.Limits{Size: len(text), Depth: 1})
	if !ok {
		return paramErrorf(name, "is %s, which is not one literal; write a number, 'a text' in single quotes, TRUE, FALSE, NULL or DATE '2026-01-31'", source.Quote(text))
	}
	return p.set(name, v)
}

// Set sets a parameter from an AMQP value. A string is a text, whatever it spells.
func (p *Params) Set(name string, v codec.Value) error {
	if n, ok := v.Int(); ok {
		return p.set(name, n)
	}
	if n, ok := v.Uint(); ok {
		return p.SetLiteral(name, strconv.FormatUint(n, 10))
	}
	switch v.Kind() {
	case codec.KindNull:
		return p.set(name, nil)
	case codec.KindBool:
		return p.set(name, v.Bool())
	case codec.KindString, codec.KindSymbol:
		return p.set(name, string(v.Bytes()))
	case codec.KindChar:
		return p.set(name, string(v.Char()))
	case codec.KindUUID:
		id := v.Bytes()
		return p.set(name, fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
	case codec.KindTimestamp:
		return p.set(name, dateText(v.Timestamp()))
	case codec.KindFloat, codec.KindDouble:
		if !value.Finite(v.Float()) {
			return paramErrorf(name, "is not a finite number")
		}
		return p.set(name, v.Float())
	}
	if d, ok := decimal.FromAMQP(v); ok {
		return p.SetLiteral(name, d.String())
	}
	return paramErrorf(name, "is an AMQP %s; it must be a finite number, a text, a uuid, a timestamp, a boolean or null", v.Kind())
}

func (p *Params) set(name string, v any) error {
	name = strings.TrimPrefix(name, "$")
	if _, given := p.values[name]; given {
		return paramErrorf(name, "is given twice")
	}
	switch v := v.(type) {
	case string:
		if !utf8.ValidString(v) {
			return paramErrorf(name, "is not valid UTF-8")
		}
	case syntax.DateText:
		if _, ok := typesys.ParseDate(string(v)); !ok {
			return paramErrorf(name, "is %s, which is not a date; %s", source.Quote(string(v)), typesys.ExplainDate(string(v)))
		}
	}
	if p.values == nil {
		p.values = map[string]any{}
	}
	p.values[name] = v
	return nil
}

// Literals returns each value as [Params.SetLiteral] takes it, by its name with the $.
func (p *Params) Literals() map[string]string {
	if p == nil {
		return nil
	}
	literals := make(map[string]string, len(p.values))
	for name, v := range p.values {
		literals["$"+name] = syntax.Format(&syntax.Literal{Value: v}, syntax.OQL)
	}
	return literals
}

func paramErrorf(name, format string, args ...any) error {
	return fmt.Errorf("the parameter %s %s", source.Quote("$"+strings.TrimPrefix(name, "$")), fmt.Sprintf(format, args...))
}

func dateText(ms int64) syntax.DateText {
	return syntax.DateText(time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z"))
}

// Bind returns preds and order, which may be nil, with each parameter replaced by its
// value, as if that had been written there as a literal. It fails if one has no value,
// or if a value is not used. One of the wrong type is found by compiling the result.
func (p *Params) Bind(preds []*Expr, order *Order) ([]*Expr, *Order, error) {
	if p == nil {
		p = new(Params)
	}
	used := map[string]bool{}
	for _, text := range textsOf(preds, order) {
		if err := p.cover(text, used); err != nil {
			return nil, nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		if !used[name] {
			return nil, nil, paramErrorf(name, "is given, but no SP or OF uses it")
		}
	}
	return reparse(preds, order, func(text syntax.Text) (syntax.Text, bool) {
		text.Values.Params = maps.Clone(p.values)
		return text, len(text.Params) > 0
	})
}

// cover requires a value for each parameter of text, and notes which are used. The values
// count towards the text's size at each use, or a short text could stand for a huge one.
func (p *Params) cover(text *syntax.Text, used map[string]bool) error {
	size := text.Source.End - text.Source.Start
	for _, param := range text.Params {
		v, ok := p.values[param.Name]
		if !ok {
			hint := source.Suggest(param.Name, slices.Collect(maps.Keys(p.values)))
			return text.Source.Errorf(param.Pos(), "the parameter %s has no value%s", source.Quote("$"+param.Name), hint)
		}
		used[param.Name] = true
		size += len(syntax.Format(&syntax.Literal{Value: v}, syntax.OQL)) - len("$"+param.Name)
		if size > text.Limits.Size {
			return text.Source.Errorf(param.Pos(),
				"with the values of its parameters, the expression is over the limit of %d bytes (--max-expression-size)", text.Limits.Size)
		}
	}
	return nil
}

// FixTime returns preds and order, which may be nil, with NOW() replaced by a time in
// milliseconds since 1970. An [Index] or a [Filter] of those answers for that moment.
func FixTime(preds []*Expr, order *Order, now int64) ([]*Expr, *Order, error) {
	return reparse(preds, order, func(text syntax.Text) (syntax.Text, bool) {
		text.Values.Now = dateText(now)
		return text, text.ReadsClock
	})
}

// Detach returns preds and order, which may be nil, as texts of their own with a name. Their
// errors then show nothing else of the file that they were written in.
func Detach(name string, preds []*Expr, order *Order) ([]*Expr, *Order, error) {
	return reparse(preds, order, func(text syntax.Text) (syntax.Text, bool) {
		text.Source = source.New(name, text.Source.String())
		return text, true
	})
}

// Check finds the mistakes in a defined view's SPs and OF, which may have NOW() and
// parameters whose values are not known yet.
func Check(preds []*Expr, order *Order, t *typesys.Type) error {
	_, _, err := checkQuery(preds, order, check.Context{Type: t, Clock: true, Unbound: true})
	return err
}

func textsOf(preds []*Expr, order *Order) []*syntax.Text {
	var texts []*syntax.Text
	for _, pred := range preds {
		texts = append(texts, &pred.tree.Text)
	}
	if order != nil {
		texts = append(texts, &order.tree.Text)
	}
	return texts
}

// reparse parses again each text for which revise has a new source or new values.
func reparse(preds []*Expr, order *Order, revise func(syntax.Text) (revised syntax.Text, needed bool)) ([]*Expr, *Order, error) {
	preds = slices.Clone(preds)
	for i, pred := range preds {
		if text, needed := revise(pred.tree.Text); needed {
			tree, err := syntax.Parse(text.Source, pred.tree.Dialect, text.Limits, text.Values)
			if err != nil {
				return nil, nil, err
			}
			preds[i] = &Expr{tree}
		}
	}
	if order == nil {
		return preds, nil, nil
	}
	text, needed := revise(order.tree.Text)
	if !needed {
		return preds, order, nil
	}
	tree, err := syntax.ParseOrder(text.Source, text.Limits, text.Values)
	if err != nil {
		return nil, nil, err
	}
	return preds, &Order{tree}, nil
}
