package rules

import (
	"errors"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Program is a query compiled for one version of its type.
type Program struct {
	Type      *Type
	Index     *oql.Index // nil for everything in priority order
	Partition string

	// These are set if Index is that of a family. The Member has state, and is for one consumer.
	Family *oql.Family
	Member *oql.Member

	// Shared is the same query as a member of a family, if it is not that already.
	// If it cannot be, NotShared says why.
	Shared    *Program
	NotShared error

	Fair *defs.Queue // whose fair_by it goes by, if any
}

// Compile checks the query against a type. One that has NOW() becomes a member of a family.
func (q Query) Compile(t *Type) (*Program, error) {
	if t == Untyped && len(q.Preds) == 0 && q.Order == nil {
		return &Program{Type: t}, nil
	}
	p := &Program{Type: t}
	switch family, member, err := oql.CompileFamily(q.Preds, q.Order, t.Def); {
	case err == nil:
		p.Shared = &Program{Type: t, Index: family.Index(), Family: family, Member: member}
	case errors.Is(err, oql.ErrNoFamily):
		p.NotShared = err
	default:
		return nil, Mismatch(t, err)
	}
	switch {
	case q.ReadsClock() && p.Shared == nil:
		return nil, fault.Errorf(fault.Invalid, "NOW() needs a shared index, and %w", p.NotShared)
	case q.ReadsClock():
		return p.Shared, nil
	}
	index, partition, err := oql.CompileIndex(q.Preds, q.Order, t.Def)
	p.Index, p.Partition = index, string(partition)
	return p, Mismatch(t, err)
}

// PartitionRead returns the partition of its view that the program reads, be that a family's or a sorted one.
func (p *Program) PartitionRead() string {
	if p.Member != nil {
		return p.Member.Partition()
	}
	return p.Partition
}

// anyMessage selects every message, and has no order. Nothing in it can fail to compile.
var anyMessage, _, _ = oql.CompileIndex(nil, nil, nil)

// Fairly returns the program with its deliveries rotating by a queue's fair_by, unless def is nil.
func (p *Program) Fairly(def *defs.Queue) *Program {
	if def == nil {
		return p
	}
	fair := *p
	fair.Fair = def
	if fair.Index == nil {
		fair.Index = anyMessage
	}
	return &fair
}

// ReadsClock reports whether the query has NOW().
func (q Query) ReadsClock() bool {
	return slices.ContainsFunc(q.Preds, (*oql.Expr).ReadsClock) || q.Order != nil && q.Order.ReadsClock()
}

// HasParams reports whether the query has parameters that have no values yet.
func (q Query) HasParams() bool {
	return slices.ContainsFunc(q.Preds, (*oql.Expr).HasParams) || q.Order != nil && q.Order.HasParams()
}

// Bind gives the query's parameters their values. It must use every one. params may be nil.
func (q Query) Bind(params *oql.Params) (_ Query, err error) {
	q.Preds, q.Order, err = params.Bind(q.Preds, q.Order)
	if err != nil {
		return q, fault.Wrap(fault.Invalid, err)
	}
	return q, nil
}

// At returns the query with a fixed time in place of NOW().
func (q Query) At(now int64) (_ Query, err error) {
	q.Preds, q.Order, err = oql.FixTime(q.Preds, q.Order, now)
	return q, err
}

// CompileView is CompileFor for a defined view. If that has parameters, it is only checked,
// and the program is that of the queue's own order.
func (r *Rules) CompileView(v *defs.View, from *defs.Queue) (Query, *Program, error) {
	q := ViewQuery(v)
	if !q.HasParams() {
		return r.CompileFor(q, from, nil)
	}
	q, err := q.WithImpliedType(from)
	if err != nil {
		return q, nil, err
	}
	t, err := r.ReceivableType(q.Type, from, nil)
	if err != nil {
		return q, nil, err
	}
	if err := oql.Check(q.Preds, q.Order, t.Def); err != nil {
		return q, nil, Mismatch(t, err)
	}
	// From here on errors are for consumers, who may have no right to see the rest of the file.
	q.Preds, q.Order, err = oql.Detach("view "+source.Quote(v.Name), q.Preds, q.Order)
	return q, &Program{Type: Untyped}, err
}
