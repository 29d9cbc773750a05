package oql

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/oql/internal/family"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
)

// ErrNoFamily matches the error for a correct query that has no [Family]. Its text gives the reason.
var ErrNoFamily = errors.New("no shared index fits")

// ErrNoConstants is the [ErrNoFamily] of a query that needs none.
var ErrNoConstants = fmt.Errorf("%w better than a sorted view: it has no constants outside equalities", ErrNoFamily)

// A Family is what queries that differ only in their constants have in common, and so
// what a sender evaluates once for all of them: the partitions as in an [Index], the
// terms that have no constant, and a row of the values that the rest reads.
type Family struct {
	index     *Index // with no order
	under     string // the ID of the partitions and the common terms
	columns   []family.Column
	program   eval.Columns
	obstacles []string
}

// CompileFamily compiles the AND of preds, with an order that may be nil, for messages
// of type t. The Member selects the same messages as [CompileIndex] would, and gives them
// the same keys, unless one of the two runs out of steps.
func CompileFamily(preds []*Expr, order *Order, t *typesys.Type) (*Family, *Member, error) {
	reads := new(typesys.Projection)
	terms, keys, err := checkQuery(preds, order, check.Context{Type: t, Reads: reads, Clock: true})
	if err != nil {
		return nil, nil, err
	}
	lifted, rest := lift(terms)

	folder := constantFolder{steps: defaultMaxSteps}
	splitter := family.Splitter{Fold: folder.fold}
	var common []term
	var conditions []*check.Expr
	for _, term := range rest {
		if residue := splitter.Term(term.checked); residue != nil {
			conditions = append(conditions, residue)
		} else {
			common = append(common, term)
		}
	}
	for i := range keys {
		keys[i].X = splitter.Key(keys[i].X)
	}
	columns, err := splitter.Finish()
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("%w: %w", ErrNoFamily, err)
	case !splitter.Varies && len(splitter.Obstacles) > 0:
		return nil, nil, fmt.Errorf("%w: it has %s", ErrNoFamily, strings.Join(splitter.Obstacles, ", and "))
	case !splitter.Varies:
		return nil, nil, ErrNoConstants
	}

	index, partition := newIndex(lifted, common, nil, reads)
	member := newMember(string(partition), conditions, keys, len(columns))
	member.id = indexID(nil, terms, order)
	if member.Cost() > mostMemberCost {
		return nil, nil, fmt.Errorf("%w: more than %d operations are done on constants and NOW()", ErrNoFamily, mostMemberCost)
	}

	f := &Family{index: index, under: indexID(lifted, common, nil), columns: columns, obstacles: splitter.Obstacles}
	exprs := make([]*check.Expr, len(columns))
	index.id = "FAMILY "
	for i, c := range columns {
		exprs[i] = c.Expr
		index.id += fmt.Sprintf("%x ", c.Identity)
	}
	index.id += f.under
	f.program = eval.CompileColumns(exprs)
	index.needs = index.needs.With(f.program.Needs())
	return f, member, nil
}

// mostMemberCost keeps the judging of rows short, since no other dequeue goes on meanwhile.
const mostMemberCost = 4096

// constantFolder evaluates the constant parts of one query, with one allowance of steps.
type constantFolder struct {
	env   Env
	steps int
}

func (f *constantFolder) fold(e *check.Expr) *check.Expr {
	if e.Op == check.Const || f.steps <= 0 {
		return e
	}
	program := eval.CompileKey(e)
	f.env.MaxSteps = f.steps
	v, err := program.Value(f.env.load())
	f.steps -= f.env.Steps()
	if err != nil {
		return e
	}
	switch text := bytes.Clone(v.Bytes()); v.Kind {
	case value.String:
		v = value.OfString(text)
	case value.Decimal:
		v = value.OfDecimal(text)
	}
	return &check.Expr{Op: check.Const, Type: e.Type, Value: v}
}

// Index returns what a sender must know of the family besides its Rows: what it reads,
// its guards, and an ID. That is the same for the families of one type that make the same
// rows, is never that of another Index, and is not meant for people.
func (f *Family) Index() *Index { return f.index }

// String describes the family for people.
func (f *Family) String() string {
	names := make([]string, len(f.columns))
	for i, c := range f.columns {
		names[i] = c.Text()
	}
	text := "an index on (" + strings.Join(names, ", ") + ")"
	if len(names) == 0 {
		text = "an index of no values"
	}
	if f.under != "" {
		text += " under " + f.under
	}
	if len(f.obstacles) > 0 {
		text += "; queries do not share it if they differ in " + strings.Join(f.obstacles, ", or in ")
	}
	return text
}

// Width returns how many columns a row has. That leaves one for the caller.
func (f *Family) Width() int { return len(f.columns) }

// Rows fills row with the message's values, and then calls yield once for each partition
// that the message is in: not at all if no member could select it. The partition is valid
// during the call, which must not use env.
//
// The errors are those of [Index.Keys]. Each column has an allowance of steps, past which it is NULL.
func (f *Family) Rows(env *Env, row *column.Row, yield func(partition []byte)) error {
	return f.index.program.Rows(env.load(), f.program, row, yield)
}
