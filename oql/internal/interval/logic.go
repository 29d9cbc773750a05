package interval

import (
	"slices"

	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

func let(subject, body fn) fn {
	return func(s *Scope) span {
		outer := s.local
		s.local = subject(s)
		result := body(s)
		s.local = outer
		return result
	}
}

func compare(e *check.Expr, x, y span) span {
	left, right := x.kinds.classes(), y.kinds.classes()
	shared := left & right
	mayDiffer := !(left | right).single()

	var orders check.Relation
	if shared != 0 {
		if x.low < y.high {
			orders |= check.Less
		}
		if x.high > y.low {
			orders |= check.Greater
		}
		if x.low <= y.high && y.low <= x.high {
			orders |= check.Equal
		}
	}
	if shared&text != 0 || mayDiffer && e.Mismatch == check.MismatchOrdered {
		orders |= check.Less | check.Greater
	}
	mayBeFalse := orders&^e.Relation != 0
	if e.Mismatch == check.MismatchFalse {
		mayBeFalse = mayBeFalse || mayDiffer || shared != integer
	}
	return truth(orders&e.Relation != 0, mayBeFalse, mayDiffer && e.Mismatch == check.MismatchNull)
}

func inSet(e *check.Expr) func(span) span {
	var classes kinds
	coordinates := make([]float64, len(e.Set))
	for i, v := range e.Set {
		coordinates[i] = column.Coordinate(v.Column())
		classes |= kinds(1 << v.Kind).classes()
	}
	slices.Sort(coordinates)
	return func(x span) span {
		// Coordinates are rounded, but in order: that of a value within x is within x.
		i, _ := slices.BinarySearch(coordinates, x.low)
		mayBeIn := i < len(coordinates) && coordinates[i] <= x.high && x.kinds.classes()&classes != 0
		if mayBeIn && x.isPoint() && x.kinds.classes() == integer {
			if _, found := slices.BinarySearchFunc(e.Set, value.OfReal(x.low), value.Compare); found {
				return truth(true, false, false)
			}
		}
		mayDiffer := !(x.kinds.classes() | classes).single()
		return truth(mayBeIn, true, mayDiffer && e.Mismatch == check.MismatchNull)
	}
}

// connective bounds OR, or else AND, which is the same with TRUE and FALSE exchanged.
func connective(terms []fn, isOr bool) fn {
	return func(s *Scope) span {
		mayDecide, allMayYield, allMayAbstain, someMayBeNull := false, true, true, false
		for _, term := range terms {
			x := term(s)
			decides, yields := x.mayBeFalse(), x.mayBeTrue()
			if isOr {
				decides, yields = yields, decides
			}
			mayDecide = mayDecide || decides
			allMayYield = allMayYield && yields
			allMayAbstain = allMayAbstain && (yields || x.may(null))
			someMayBeNull = someMayBeNull || x.may(null)
		}
		mayBeNull := allMayAbstain && someMayBeNull
		if isOr {
			return truth(mayDecide, allMayYield, mayBeNull)
		}
		return truth(allMayYield, mayDecide, mayBeNull)
	}
}

func choice(args []fn) fn {
	return func(s *Scope) span {
		var result span
		for i := 0; i+1 < len(args); i += 2 {
			condition := args[i](s)
			if condition.mayBeTrue() {
				result = result.union(args[i+1](s))
			}
			if !condition.mayBeFalse() && !condition.may(null) {
				return result
			}
		}
		return result.union(args[len(args)-1](s))
	}
}

func coalesce(args []fn) fn {
	return func(s *Scope) span {
		var result span
		for _, arg := range args {
			x := arg(s)
			result = result.union(x)
			if !x.may(null) {
				result.kinds &^= null
				break
			}
		}
		return result
	}
}

// extreme bounds GREATEST or LEAST. The result is one of the arguments, and no worse
// than any that cannot be NULL.
func extreme(args []fn, greatest bool) fn {
	return func(s *Scope) span {
		var result span
		atLeast, atMost, someIsThere := -huge, huge, false
		for _, arg := range args {
			x := arg(s)
			result = result.union(x)
			if !x.may(null) {
				atLeast, atMost, someIsThere = max(atLeast, x.low), min(atMost, x.high), true
			}
		}
		if !result.kinds.classes().single() || result.may(text) {
			return result.or(null)
		}
		if someIsThere {
			result.kinds &^= null
		}
		if greatest {
			result.low = max(result.low, atLeast)
		} else {
			result.high = min(result.high, atMost)
		}
		return result
	}
}
