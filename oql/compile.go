package oql

import (
	"slices"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
)

func (e *Expr) against(t *typesys.Type) check.Context {
	return check.Context{Source: e.tree.Source, Dialect: e.tree.Dialect, Type: t}
}

// Priority is a compiled PCF.
type Priority struct {
	program eval.Priority
}

// CompilePriority compiles e, which must give one number, for messages of type
// t. Here and in the other Compile functions t may be nil, and then a path into
// the body is an error.
func CompilePriority(e *Expr, t *typesys.Type) (*Priority, error) {
	checked, err := e.against(t).Priority(e.tree.Root)
	if err != nil {
		return nil, err
	}
	return &Priority{eval.CompilePriority(checked)}, nil
}

// Eval returns the message's priority: a finite number, or NaN for NULL.
func (p *Priority) Eval(env *Env) (float64, error) { return p.program.Eval(env.load()) }

// PriorityOf returns the priority that a sender means by an AMQP value: the
// nearest real to any finite number, decimals included.
func PriorityOf(v codec.Value) (float64, bool) {
	if n, ok := v.Int(); ok {
		return float64(n), true
	}
	if kind := v.Kind(); kind == codec.KindFloat || kind == codec.KindDouble {
		return v.Float(), value.Finite(v.Float())
	}
	d, ok := decimal.FromAMQP(v)
	f := d.Float64()
	return f, ok && value.Finite(f)
}

// Key is a compiled group_by, dedup_by, last_value_by or fair_by.
type Key struct {
	program eval.Key
}

// CompileKey compiles e, which must give one scalar, for messages of type t.
func CompileKey(e *Expr, t *typesys.Type) (*Key, error) {
	checked, err := e.against(t).Key(e.tree.Root)
	if err != nil {
		return nil, err
	}
	return &Key{eval.CompileKey(checked)}, nil
}

// Append appends the message's key, or nothing if it is NULL.
//
// Equal values give equal bytes, across types too: 17, 17.0 and '17' are one
// key, as each equals the IDENT 17, and a DECIMAL has the key of the INTEGER or
// REAL that it equals. A text of over 128 bytes is replaced by its
// SHA-256 digest, so a key is always short. The encoding never changes, and so
// may be stored.
func (k *Key) Append(dst []byte, env *Env) ([]byte, error) { return k.program.Append(dst, env.load()) }

// Filter is a compiled conjunction of SPs and selectors.
type Filter struct {
	program    eval.Filter
	conditions []*check.Expr
}

// CompileFilter compiles the AND of preds for messages of type t. With no preds
// it matches every message.
func CompileFilter(preds []*Expr, t *typesys.Type) (*Filter, error) {
	terms, err := checkTerms(preds, check.Context{Type: t})
	if err != nil {
		return nil, err
	}
	conditions := conditionsOf(terms)
	return &Filter{eval.CompileFilter(conditions), conditions}, nil
}

// Match reports whether every predicate is TRUE of the message.
func (f *Filter) Match(env *Env) (bool, error) { return f.program.Match(env.load()) }

// ReadsRoute reports whether Match needs [Env.Topic] or [Env.RoutingKey].
func (f *Filter) ReadsRoute() bool { return f.program.Route }

// Untyped returns the filter without the conditions that read the body or @type. What
// fails it would fail the whole, whatever type it were given.
func (f *Filter) Untyped() *Filter {
	conditions := slices.DeleteFunc(slices.Clone(f.conditions), func(condition *check.Expr) bool {
		needs := eval.CompileFilter([]*check.Expr{condition}).Needs
		return needs.Body || needs.TypeName
	})
	return &Filter{eval.CompileFilter(conditions), conditions}
}

// term is one of the conditions that a message must meet.
type term struct {
	node    syntax.Node
	dialect syntax.Dialect
	checked *check.Expr
}

// checkTerms splits preds at their outermost ANDs, and checks each part.
func checkTerms(preds []*Expr, context check.Context) ([]term, error) {
	var terms []term
	for _, pred := range preds {
		for _, node := range syntax.Conjuncts(pred.tree.Root) {
			if literal, ok := node.(*syntax.Literal); ok && literal.Value == true {
				continue // as a blank selector is; its view is then the queue's own
			}
			context.Source, context.Dialect = pred.tree.Source, pred.tree.Dialect
			checked, err := context.Condition(node)
			if err != nil {
				return nil, err
			}
			terms = append(terms, term{node, pred.tree.Dialect, checked})
		}
	}
	return terms, nil
}

func conditionsOf(terms []term) []*check.Expr {
	conditions := make([]*check.Expr, len(terms))
	for i, term := range terms {
		conditions[i] = term.checked
	}
	return conditions
}
