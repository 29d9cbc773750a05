package queue

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// A query is what a consumer, view or subscription asks for, parsed but not yet
// checked against a type.
type query struct {
	typ   string // empty for every type
	preds []*oql.Expr
	order *oql.Order
}

// A program is a query compiled for one version of its type.
type program struct {
	typ       *messageType
	index     *oql.Index // nil for everything in priority order
	partition string
}

func (p *program) viewID() viewID { return viewID{p.typ, p.index.ID()} }

func (l Limits) expression() oql.Limits {
	return oql.Limits{Size: l.ExpressionSize, Depth: l.Depth}
}

// parseQuery parses the parts that are not empty.
func parseQuery(typ, sp, selector, of string, limits oql.Limits) (query, error) {
	qy := query{typ: typ}
	if sp != "" {
		e, err := oql.Parse(source.New("SP", sp), limits)
		if err != nil {
			return qy, err
		}
		qy.preds = append(qy.preds, e)
	}
	if strings.TrimSpace(selector) != "" {
		e, err := oql.ParseSelector(source.New("selector", selector), limits)
		if err != nil {
			return qy, err
		}
		qy.preds = append(qy.preds, e)
	}
	var err error
	if of != "" {
		qy.order, err = oql.ParseOrder(source.New("OF", of), limits)
	}
	return qy, err
}

func viewQuery(v *defs.View) query {
	qy := query{typ: v.Type, order: v.OF}
	if v.SP != nil {
		qy.preds = []*oql.Expr{v.SP}
	}
	return qy
}

func (qy query) readsBody() bool {
	return slices.ContainsFunc(qy.preds, (*oql.Expr).ReadsBody) || qy.order != nil && qy.order.ReadsBody()
}

// within narrows a defined view's query by a link's.
func (qy query) within(view query) (query, error) {
	if qy.typ != "" && view.typ != "" && qy.typ != view.typ {
		return qy, errorf(Invalid, "the link names the type %s, but the view holds only %s", quote(qy.typ), quote(view.typ))
	}
	if qy.typ == "" {
		qy.typ = view.typ
	}
	if qy.order == nil {
		qy.order = view.order
	}
	qy.preds = slices.Concat(view.preds, qy.preds)
	return qy, nil
}

// withImpliedType gives a query that reads the body the queue's only type.
func (qy query) withImpliedType(def *defs.Queue) (query, error) {
	if qy.typ != "" || !qy.readsBody() {
		return qy, nil
	}
	switch len(def.Accepts) {
	case 1:
		qy.typ = def.Accepts[0].Type.Name
		return qy, nil
	case 0:
		return qy, errorf(Invalid, "the SP or OF reads the body, but %s is untyped: name a type (jpmq:type, or TYPE in a view)", quote(def.Name))
	default:
		return qy, errorf(Invalid, "the SP or OF reads the body, so name one of the types that %s accepts (jpmq:type, or TYPE in a view): %s", quote(def.Name), acceptedNames(def))
	}
}

// typeFor returns the type that a link names, if the queue takes it.
func (s *schema) typeFor(name string, def *defs.Queue) (*messageType, error) {
	if name == "" {
		return untyped, nil
	}
	t, err := s.find(name)
	if err == nil && len(def.Accepts) > 0 && accepts(def, name) == nil {
		err = errorf(Invalid, "%s does not accept the type %s; it accepts %s", quote(def.Name), quote(name), acceptedNames(def))
		return nil, typeError{err, name, typeNotAccepted}
	}
	return t, err
}

// receivableType is typeFor for a consumer, who may also ask for a type that came
// in as dead letters.
func (s *schema) receivableType(name string, q *queue, def *defs.Queue) (*messageType, error) {
	if t := s.byName[name]; t != nil && q.byType[t.id] > 0 {
		return t, nil
	}
	return s.typeFor(name, def)
}

// compileFor compiles a consumer's query for a queue, and returns it with its implied type.
func (c *Core) compileFor(q *queue, qy query) (_ query, _ *program, err error) {
	if qy, err = qy.withImpliedType(q.def()); err != nil {
		return qy, nil, err
	}
	t, err := c.schema.Load().receivableType(qy.typ, q, q.def())
	if err != nil {
		return qy, nil, err
	}
	p, err := qy.compile(t)
	return qy, p, err
}

func (qy query) compile(t *messageType) (*program, error) {
	if t == untyped && len(qy.preds) == 0 && qy.order == nil {
		return &program{typ: t}, nil
	}
	index, partition, err := oql.CompileIndex(qy.preds, qy.order, t.def)
	return &program{t, index, string(partition)}, misfit(t, err)
}

func accepts(def *defs.Queue, typ string) *defs.Accept {
	for i := range def.Accepts {
		if def.Accepts[i].Type.Name == typ {
			return &def.Accepts[i]
		}
	}
	return nil
}

func typeNames(def *defs.Queue) []string {
	names := make([]string, len(def.Accepts))
	for i, a := range def.Accepts {
		names[i] = a.Type.Name
	}
	return names
}

func acceptedNames(def *defs.Queue) string { return strings.Join(typeNames(def), ", ") }
