package rules

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Query is what a consumer, view or subscription asks for, parsed but not yet
// checked against a type.
type Query struct {
	Type  string // empty for every type
	Preds []*oql.Expr
	Order *oql.Order
}

// ParseQuery parses the parts that are not empty.
func ParseQuery(typ, sp, selector, of string, limits oql.Limits) (q Query, err error) {
	q.Type = typ
	if sp != "" {
		e, err := oql.Parse(source.New("SP", sp), limits)
		if err != nil {
			return q, err
		}
		q.Preds = append(q.Preds, e)
	}
	if strings.TrimSpace(selector) != "" {
		e, err := oql.ParseSelector(source.New("selector", selector), limits)
		if err != nil {
			return q, err
		}
		q.Preds = append(q.Preds, e)
	}
	if of != "" {
		q.Order, err = oql.ParseOrder(source.New("OF", of), limits)
	}
	return q, err
}

// ViewQuery returns the query of a defined view.
func ViewQuery(v *defs.View) Query {
	q := Query{Type: v.Type, Order: v.OF}
	if v.SP != nil {
		q.Preds = []*oql.Expr{v.SP}
	}
	return q
}

// ReadsBody reports whether the query needs a type.
func (q Query) ReadsBody() bool {
	return slices.ContainsFunc(q.Preds, (*oql.Expr).ReadsBody) || q.Order != nil && q.Order.ReadsBody()
}

// Within narrows a defined view's query by a link's.
func (r *Rules) Within(view, link Query) (Query, error) {
	if link.Type == "" {
		link.Type = view.Type
	}
	if view.Type != "" && !r.Named(view.Type).Covers(r.Named(link.Type)) {
		return link, fault.Errorf(fault.Invalid, "the link names the type %s, but the view holds only %s", source.Quote(link.Type), source.Quote(view.Type))
	}
	if link.Order == nil {
		link.Order = view.Order
	}
	link.Preds = slices.Concat(view.Preds, link.Preds)
	return link, nil
}

// WithImpliedType gives a query that reads the body, and names no type, the queue's own.
func (q Query) WithImpliedType(def *defs.Queue) (Query, error) {
	if q.Type != "" || !q.ReadsBody() {
		return q, nil
	}
	if implied := def.ImpliedType(); implied != nil {
		q.Type = implied.Name
		return q, nil
	}
	if len(def.Accepts) == 0 {
		return q, fault.Errorf(fault.Invalid, "the SP or OF reads the body, but %s is untyped: name a type (jpmq:type, or TYPE in a view)", source.Quote(def.Name))
	}
	return q, fault.Errorf(fault.Invalid, "the SP or OF reads the body, so name one of the types that %s accepts (jpmq:type, or TYPE in a view): %s",
		source.Quote(def.Name), ListAccepted(def))
}

// CompileFor compiles a consumer's query for a queue that holds some types, and returns
// it with its implied type.
func (r *Rules) CompileFor(q Query, def *defs.Queue, held []uint16) (Query, *Program, error) {
	q, err := q.WithImpliedType(def)
	if err != nil {
		return q, nil, err
	}
	t, err := r.ReceivableType(q.Type, def, held)
	if err != nil {
		return q, nil, err
	}
	p, err := q.Compile(t)
	return q, p, err
}

// CompileFilter compiles what enters a subscription of a topic. A nil filter lets in
// everything of the type.
func (r *Rules) CompileFilter(q Query, def *defs.Queue) (*Type, *oql.Filter, error) {
	t, err := r.ReceivableType(q.Type, def, nil)
	if err != nil || len(q.Preds) == 0 {
		return t, nil, err
	}
	filter, err := oql.CompileFilter(q.Preds, t.Def)
	return t, filter, Mismatch(t, err)
}
