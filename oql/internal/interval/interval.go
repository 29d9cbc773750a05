// Package interval bounds the residue of a family over a box of rows and a stretch of time.
//
// The bounds are sound: they hold whatever package eval gives for any row in the box,
// with its rounding, overflows and NULLs. Over a box whose rows are all alike they are
// mostly exact too, which lets a search settle ties without reading them. An operation
// that is not known here may give anything of its type.
package interval

import (
	"math"

	"github.com/jpmq/jpmq/internal/column"
	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// A Scope is what expressions are bounded over.
type Scope struct {
	Box      []column.Extent
	From, To int64 // NOW() is one of these, or between them

	local span // of the innermost Let
}

type fn func(*Scope) span

// Bounds are a compiled selection and order.
type Bounds struct {
	conditions []fn
	keys       []key
}

type key struct {
	eval.OrderKey
	bound fn
}

// Compile compiles expressions that read nothing but columns and the time.
func Compile(conditions []*check.Expr, keys []eval.OrderKey) Bounds {
	b := Bounds{conditions: compileAll(conditions)}
	for _, k := range keys {
		b.keys = append(b.keys, key{k, compile(k.X)})
	}
	return b
}

// MaySelect reports false only if the conditions are not all TRUE anywhere in the scope.
func (b *Bounds) MaySelect(s *Scope) bool {
	for _, condition := range b.conditions {
		if !condition(s).mayBeTrue() {
			return false
		}
	}
	return true
}

// AppendLeast appends bytes that sort no later than the key of any row in the scope.
// Unless they are complete, they are only the start of a key.
func (b *Bounds) AppendLeast(dst []byte, s *Scope) (least []byte, complete bool) {
	for i := range b.keys {
		var known bool
		if dst, known = b.keys[i].appendLeast(dst, s); !known {
			return dst, false
		}
	}
	return dst, true
}

// appendLeast encodes the key's best value as eval does.
func (k *key) appendLeast(dst []byte, scope *Scope) (least []byte, known bool) {
	s, start := k.bound(scope), len(dst)
	best := s.high
	if k.Ascending {
		best = s.low
	}
	switch class := s.kinds.classes(); {
	case s.isNull() && k.X.Type == check.Real:
		return append(dst, value.NullRealOrder...), true
	case s.isNull():
		return append(dst, value.NullOrder...), true
	case s.may(exact) && math.Abs(best) >= wholeLimit:
		return dst, false
	case k.X.Type == check.Integer, k.X.Type == check.Date:
		dst = value.AppendInt(dst, toInteger(best))
	case k.X.Type == check.Real:
		dst = value.AppendReal(dst, best)
	case k.X.Type == check.Decimal:
		d, _ := decimal.FromFloat(best, 64)
		dst = d.AppendKey(dst)
	case class == integer:
		dst = value.AppendOrder(dst, value.OfReal(best))
	case class == date:
		dst = value.AppendOrder(dst, value.OfDate(toInteger(best)))
	case class == boolean:
		dst = value.AppendOrder(dst, value.OfBool(best > 0))
	default:
		return dst, false
	}
	if !k.Ascending {
		value.Invert(dst[start:])
	}
	return dst, true
}

// toInteger returns an integer next to f. Either one bounds all the integers that f does.
func toInteger(f float64) int64 {
	if f >= 0x1p63 {
		return math.MaxInt64
	}
	return int64(max(f, -0x1p63))
}

func compileAll(exprs []*check.Expr) []fn {
	fns := make([]fn, len(exprs))
	for i, e := range exprs {
		fns[i] = compile(e)
	}
	return fns
}

func compile(e *check.Expr) fn {
	args := compileAll(e.Args)
	switch e.Op {
	case check.Const:
		return constant(ofValue(e.Value))
	case check.Column:
		return func(s *Scope) span { return ofExtent(&s.Box[e.Column]) }
	case check.Now:
		return func(s *Scope) span { return span{float64(s.From), float64(s.To), date}.widenedIfLarge() }
	case check.Local:
		return func(s *Scope) span { return s.local }
	case check.Let:
		return let(args[0], args[1])
	case check.Compare:
		return strict2(args, func(x, y span) span { return compare(e, x, y) })
	case check.InSet:
		return strict(args[0], inSet(e))
	case check.IsNull:
		return func(s *Scope) span {
			x := args[0](s)
			return truth(x.may(null), !x.isNull(), false)
		}
	case check.Not:
		return strict(args[0], func(x span) span { return truth(x.mayBeFalse(), x.mayBeTrue(), false) })
	case check.And, check.Or:
		return connective(args, e.Op == check.Or)
	case check.Case:
		return choice(args)
	case check.Coalesce:
		return coalesce(args)
	case check.Least, check.Greatest:
		return extreme(args, e.Op == check.Greatest)
	}
	if f := compileNumeric(e, args); f != nil {
		return f
	}
	return constant(anything(kindsOfType[e.Type]))
}

func constant(s span) fn { return func(*Scope) span { return s } }

// strict applies an operation that is NULL where its operand is. f need not say so.
func strict(arg fn, f func(x span) span) fn {
	return func(s *Scope) span {
		x := arg(s)
		if x.isNull() {
			return onlyNull
		}
		return f(x).or(x.kinds & null)
	}
}

func strict2(args []fn, f func(x, y span) span) fn {
	return func(s *Scope) span {
		x, y := args[0](s), args[1](s)
		if x.isNull() || y.isNull() {
			return onlyNull
		}
		return f(x, y).or((x.kinds | y.kinds) & null)
	}
}
