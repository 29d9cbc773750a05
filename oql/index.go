package oql

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/typesys"
)

// maxLifted bounds the single values in a partition, and so its length.
const maxLifted = 4

// An Index is what a view evaluates: it selects messages and gives each a key.
//
// A term of the form path = constant is not tested but lifted out. The Index
// files a message under the path's value, or under each of its values, and the
// constant only names the partition to read. So consumers whose predicates
// differ only in such constants can share one view.
type Index struct {
	program    eval.Index
	conditions []*check.Expr // those that are not lifted
	id         string
	needs      eval.Needs
	reads      *typesys.Projection
}

// CompileIndex compiles the AND of preds, with an order that may be nil, for
// messages of type t. The messages that the Index files under partition are
// those that a [Filter] of preds matches, unless one of the two runs out of steps.
//
// It lifts up to four equalities on single values, and one on many values. With
// none to lift, partition is empty. It refuses NOW(), which takes a [Family].
func CompileIndex(preds []*Expr, order *Order, t *typesys.Type) (ix *Index, partition []byte, err error) {
	reads := new(typesys.Projection)
	terms, keys, err := checkQuery(preds, order, check.Context{Type: t, Reads: reads})
	if err != nil {
		return nil, nil, err
	}
	lifted, rest := lift(terms)
	ix, partition = newIndex(lifted, rest, keys, reads)
	ix.id = indexID(lifted, rest, order)
	return ix, partition, nil
}

func newIndex(lifted []equality, rest []term, keys []eval.OrderKey, reads *typesys.Projection) (ix *Index, partition []byte) {
	equalities := make([]check.Equality, len(lifted))
	for i, eq := range lifted {
		equalities[i] = eq.Equality
	}
	ix = &Index{conditions: conditionsOf(rest), reads: reads}
	ix.program, partition = eval.CompileIndex(ix.conditions, equalities, keys)
	ix.needs = ix.program.Needs()
	return ix, partition
}

// ID is canonical text for the Index, without the lifted constants. Indexes of
// one type that have equal IDs give the same keys. It is empty for an Index
// that selects every message and has no order.
func (ix *Index) ID() string { return ix.id }

// ReadsMessage reports whether Keys needs [Env.Message] or [Env.Doc].
func (ix *Index) ReadsMessage() bool { return ix.ReadsSections() || ix.ReadsBody() }

// ReadsDeadLetter reports whether Keys needs [Env.DeadReason] or [Env.DeadFrom].
func (ix *Index) ReadsDeadLetter() bool { return ix.needs.DeadLetter }

// ReadsRoute reports whether Keys needs [Env.Topic] or [Env.RoutingKey].
func (ix *Index) ReadsRoute() bool { return ix.needs.Route }

// ReadsSections reports whether Keys needs [Env.Message].
func (ix *Index) ReadsSections() bool { return ix.needs.Message }

// ReadsBody reports whether Keys needs [Env.Doc].
func (ix *Index) ReadsBody() bool { return ix.needs.Body }

// Fields returns the fields that Keys needs in [Env.Doc].
func (ix *Index) Fields() *typesys.Projection { return ix.reads }

// Keys calls yield once for each partition that the message is in, and not at
// all if it is not selected. The key is the partition's bytes, then the order's;
// it is valid during the call, which must not use env.
//
// Within a partition, keys sort by bytes.Compare in dequeue order: highest first
// unless ASC, and NULL last. Neither part is ever a prefix of another such part.
// A REAL takes 8 bytes, as does an INTEGER or a DATE at most, below 2^56.
//
// The predicates have one allowance of steps, and the order another. Past the
// first, the message is not selected; past the second, the remaining keys of the
// order are NULL. Either way Keys returns the error. If that is [ErrInterrupted],
// it has yielded nothing.
func (ix *Index) Keys(env *Env, yield func(key []byte, partitionLen int)) error {
	return ix.program.Keys(env.load(), yield)
}

func checkQuery(preds []*Expr, order *Order, context check.Context) ([]term, []eval.OrderKey, error) {
	terms, err := checkTerms(preds, context)
	if err != nil {
		return nil, nil, err
	}
	keys, err := checkOrder(order, context)
	return terms, keys, err
}

func checkOrder(order *Order, context check.Context) ([]eval.OrderKey, error) {
	if order == nil {
		return nil, nil
	}
	context.Source = order.tree.Source
	keys := make([]eval.OrderKey, len(order.tree.Keys))
	for i, key := range order.tree.Keys {
		checked, err := context.Key(key.X)
		if err != nil {
			return nil, err
		}
		keys[i] = eval.OrderKey{X: checked, Ascending: key.Ascending}
	}
	return keys, nil
}

// equality is a term of the form path = constant.
type equality struct {
	check.Equality
	path string // canonical
}

// lift splits terms into the equalities to partition by and the rest. The
// equalities come in an order that depends neither on their constants nor on how
// they were written, with the one that has many values last.
func lift(terms []term) (lifted []equality, rest []term) {
	var many []equality
	for _, t := range terms {
		switch eq, ok := t.asEquality(); {
		case ok && len(eq.Loops) == 0 && len(lifted) < maxLifted:
			lifted = append(lifted, eq)
		case ok && len(eq.Loops) > 0 && many == nil:
			many = append(many, eq)
		default:
			rest = append(rest, t)
		}
	}
	slices.SortStableFunc(lifted, func(a, b equality) int { return strings.Compare(a.path, b.path) })
	return append(lifted, many...), rest
}

func (t term) asEquality() (equality, bool) {
	comparison, ok := t.node.(*syntax.Compare)
	if !ok {
		return equality{}, false
	}
	path, constant := comparison.X, comparison.Y
	if _, ok := path.(*syntax.Literal); ok {
		path, constant = constant, path
	}
	switch path.(type) {
	case *syntax.Path, *syntax.Envelope:
		if _, ok := constant.(*syntax.Literal); ok {
			eq, ok := t.checked.AsEquality()
			if ok && eq.X.Op == check.Cast { // beside a date, a text in an ANY is one
				path = &syntax.Cast{X: path, Type: "DATE"}
			}
			return equality{eq, enclose(path, t.dialect)}, ok
		}
	}
	return equality{}, false
}

// enclose returns the text of n as a unit, marked with its dialect: the same
// text means one thing in an SP and another in a selector.
func enclose(n syntax.Node, d syntax.Dialect) string {
	if d == syntax.JMS {
		return "SELECTOR(" + syntax.Format(n, d) + ")"
	}
	return "(" + syntax.Format(n, d) + ")"
}

func indexID(lifted []equality, rest []term, order *Order) string {
	var terms, clauses []string
	for _, eq := range lifted {
		terms = append(terms, eq.path+" = ?")
	}
	for _, t := range rest {
		terms = append(terms, enclose(t.node, t.dialect))
	}
	if len(terms) > 0 {
		clauses = append(clauses, "SP "+strings.Join(terms, " AND "))
	}
	if order != nil {
		clauses = append(clauses, "OF "+order.String())
	}
	return strings.Join(clauses, "; ")
}
