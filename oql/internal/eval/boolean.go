package eval

import (
	"slices"

	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

func isTrue(v, ok bool) bool { return v && ok }

// boolean compiles a Boolean.
func (c *compiler) boolean(e *check.Expr) fn[bool] {
	c.cost++
	switch e.Op {
	case check.Read:
		field := c.access(e.Place)
		return func(m *Machine) (bool, bool) {
			v := field.read(m)
			return v.Bool(), !v.IsNull()
		}
	case check.Compare:
		return c.comparison(e)
	case check.InSet:
		return c.inSet(e)
	case check.Like:
		return c.like(e)
	case check.Matches:
		return binary(c.text(e.Args[0]), c.text(e.Args[1]), (*Machine).matches)
	case check.IsNull:
		x := c.tagged(e.Args[0])
		return func(m *Machine) (bool, bool) {
			_, ok := x(m)
			return !ok, true
		}
	case check.Not:
		x := c.boolean(e.Args[0])
		return func(m *Machine) (bool, bool) {
			v, ok := x(m)
			return !v, ok
		}
	case check.And, check.Or:
		return connective(compileAll(c, e.Args, (*compiler).boolean), e.Op == check.Or)
	case check.Exists, check.ForAll:
		return c.quantifier(e)
	case check.Let:
		return let(c.tagged(e.Args[0]), c.boolean(e.Args[1]))
	}
	return anyType(c, e, booleans())
}

// connective is decisive as soon as one term is: TRUE for OR, FALSE for AND.
func connective(terms []fn[bool], decisive bool) fn[bool] {
	if len(terms) == 1 {
		return terms[0]
	}
	return func(m *Machine) (bool, bool) {
		known := true
		for _, term := range terms {
			v, ok := term(m)
			if ok && v == decisive {
				return decisive, true
			}
			known = known && ok
		}
		return !decisive, known
	}
}

func let(x fn[value.Value], body fn[bool]) fn[bool] {
	return func(m *Machine) (bool, bool) {
		outer := m.local
		m.local, _ = x(m)
		v, ok := body(m)
		m.local = outer
		return v, ok
	}
}

func (c *compiler) comparison(e *check.Expr) fn[bool] {
	x, y, relation, mismatch := e.Args[0], e.Args[1], e.Relation, e.Mismatch
	if x.Type == y.Type {
		switch x.Type {
		case check.Integer, check.Date:
			return relate(c.integer(x), c.integer(y), relation)
		case check.Real:
			return relate(c.real(x), c.real(y), relation)
		case check.Decimal:
			return binary(c.decimal(x), c.decimal(y), func(_ *Machine, a, b decimal.Decimal) (bool, bool) {
				return relation.Holds(a.Cmp(b)), true
			})
		case check.String, check.Binary:
			return binary(c.text(x), c.text(y), func(m *Machine, a, b []byte) (bool, bool) {
				order, ok := m.compareTexts(a, b)
				return relation.Holds(order), ok
			})
		}
	}
	onlyNumbers := mismatch == check.MismatchFalse && relation.Orders()
	return binary(c.tagged(x), c.tagged(y), func(m *Machine, a, b value.Value) (bool, bool) {
		if mismatch != check.MismatchOrdered && !value.Alike(a, b) || onlyNumbers && !a.IsNumber() {
			return false, mismatch == check.MismatchFalse
		}
		return relation.Holds(m.compare(a, b)), true
	})
}

func relate[T int64 | float64](x, y fn[T], r check.Relation) fn[bool] {
	less, equal, greater := r.Holds(-1), r.Holds(0), r.Holds(1)
	return func(m *Machine) (bool, bool) {
		a, aOK := x(m)
		b, bOK := y(m)
		return less && a < b || equal && a == b || greater && a > b, aOK && bOK
	}
}

func (c *compiler) inSet(e *check.Expr) fn[bool] {
	x, set, mismatch := c.tagged(e.Args[0]), e.Set, e.Mismatch
	return func(m *Machine) (bool, bool) {
		v, ok := x(m)
		if !ok {
			return false, false
		}
		if _, found := slices.BinarySearchFunc(set, v, m.compare); found {
			return true, true
		}
		// The set is sorted by kind, so its ends show whether any item mismatches.
		return false, mismatch != check.MismatchNull || value.Alike(v, set[0]) && value.Alike(v, set[len(set)-1])
	}
}
