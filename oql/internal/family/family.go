// Package family splits checked expressions in two: the columns, which depend only on
// the message, and the residue, which reads only columns, constants and the time.
//
// Evaluating the residue on a message's columns gives exactly what the whole would.
// Queries that differ only in their constants have the same columns, except where a
// constant is in a place that a bounding box can say nothing about. That part becomes
// a column, constant and all, and the Splitter notes why.
package family

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql/internal/check"
)

// mostColumns leaves room in a row for a queue's fair_by key.
const mostColumns = column.Max - 1

var (
	errClockInLoop = errors.New("NOW() is inside a subscript, an aggregate or a quantifier; " +
		"compare it with MIN(...) or MAX(...) of the values instead")
	errTooWide = fmt.Errorf("more than %d separate values of a message are combined with constants or NOW(), or ordered by", mostColumns)
)

// A Column is a value that a sender computes for each message.
type Column struct {
	*check.Expr
	Identity string

	reader *check.Expr // what stands for it in the residue
}

// A Splitter splits the terms and keys of one query.
type Splitter struct {
	// Fold returns the constant that an expression of constants comes to.
	Fold func(*check.Expr) *check.Expr

	// Varies says that some residue has a constant or NOW().
	Varies bool
	// Obstacles name the sorts of constant that have become a part of the family.
	Obstacles []string

	columns []Column
	err     error
}

// Term returns the residue of a condition that must be TRUE. It is nil if the condition
// is the same for all of the family, so that a sender may as well test it.
func (s *Splitter) Term(e *check.Expr) *check.Expr {
	p := s.analyze(e, surroundings{required: true})
	if !p.varies {
		return nil
	}
	s.Varies = true
	return s.residue(p)
}

// Key returns the residue of a key of the order.
func (s *Splitter) Key(e *check.Expr) *check.Expr {
	p := s.analyze(e, surroundings{})
	s.Varies = s.Varies || p.varies
	return s.residue(p)
}

// Finish numbers the columns, in an order that does not depend on where they were
// written. Only then can the residues be compiled.
func (s *Splitter) Finish() ([]Column, error) {
	slices.SortFunc(s.columns, func(a, b Column) int { return strings.Compare(a.Identity, b.Identity) })
	for i, c := range s.columns {
		c.reader.Column = i
	}
	return s.columns, s.err
}

func (s *Splitter) note(obstacle string) {
	if !slices.Contains(s.Obstacles, obstacle) {
		s.Obstacles = append(s.Obstacles, obstacle)
	}
}

func (s *Splitter) residue(p *part) *check.Expr {
	switch {
	case s.err != nil:
		return p.Expr
	case !p.readsMessage && !p.readsClock && !p.local:
		return s.Fold(p.Expr)
	case p.fitsColumn() && !p.onlyConverts():
		return s.column(p.Expr)
	case p.opaque:
		s.err = errClockInLoop
		return p.Expr
	}
	e := *p.Expr
	e.Args = nil
	args := p.args
	if n := p.leadingColumn(); n > 1 {
		lead := &check.Expr{Op: check.Arith, Type: e.Type, Args: p.Args[:n], Operators: e.Operators[:n-1]}
		e.Args, e.Operators, args = []*check.Expr{s.column(lead)}, e.Operators[n-1:], args[n:]
	}
	for _, arg := range args {
		e.Args = append(e.Args, s.residue(arg))
	}
	return &e
}

func (p *part) fitsColumn() bool { return !p.varies && !p.local }

// onlyConverts reports whether p is a conversion that is better left to the residue,
// since it comes and goes with the type of a constant: x - 3 has none, and x - 3.5 has.
func (p *part) onlyConverts() bool {
	return p.Op == check.Convert && !isText(p.Expr) && p.Type != check.Ident
}

// leadingColumn returns how many operands at the start of a sum or product make one column.
func (p *part) leadingColumn() int {
	if p.Op != check.Arith {
		return 0
	}
	return slices.IndexFunc(p.args, func(arg *part) bool { return !arg.fitsColumn() })
}

func (s *Splitter) column(e *check.Expr) *check.Expr {
	identity := check.Identity(nil, e)
	if i := slices.IndexFunc(s.columns, func(c Column) bool { return c.Identity == identity }); i >= 0 {
		return s.columns[i].reader
	}
	if len(s.columns) == mostColumns {
		s.err = errTooWide
		return e
	}
	reader := &check.Expr{Op: check.Column, Type: e.Type}
	s.columns = append(s.columns, Column{e, identity, reader})
	return reader
}
