package eval

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// compiler makes the closures of one program. It has a method for each Go type
// that a closure may return: integer, real, decimal, boolean, text and tagged.
type compiler struct {
	program
	registers map[*check.Loop]int // of the loops around the current expression, in Machine.items
}

// form is what code that works on any type must know of one.
type form[T any] struct {
	compile func(*compiler, *check.Expr) fn[T]
	untag   func(value.Value) T
	// compare reports false if a and b have no order, or steps have run out.
	compare func(m *Machine, a, b T) (int, bool)
}

func integers() form[int64] {
	return form[int64]{(*compiler).integer, value.Value.Int, compareNumbers[int64]}
}

func reals() form[float64] {
	return form[float64]{(*compiler).real, value.Value.Float, compareNumbers[float64]}
}

func texts() form[[]byte] {
	return form[[]byte]{(*compiler).text, value.Value.Bytes, (*Machine).compareTexts}
}

func booleans() form[bool] {
	return form[bool]{(*compiler).boolean, value.Value.Bool, func(_ *Machine, a, b bool) (int, bool) {
		return value.Compare(value.OfBool(a), value.OfBool(b)), true
	}}
}

func taggedValues(t check.Type) form[value.Value] {
	return form[value.Value]{
		compile: (*compiler).tagged,
		untag:   func(v value.Value) value.Value { return v },
		compare: func(m *Machine, a, b value.Value) (int, bool) {
			return m.compare(a, b), t == check.Ident || value.Alike(a, b)
		},
	}
}

func compareNumbers[T int64 | float64](_ *Machine, a, b T) (int, bool) {
	return cmp.Compare(a, b), true
}

func (m *Machine) compareTexts(a, b []byte) (int, bool) {
	if !m.read(min(len(a), len(b))) {
		return 0, false
	}
	return bytes.Compare(a, b), true
}

func (m *Machine) compare(a, b value.Value) int {
	if !m.read(min(len(a.Bytes()), len(b.Bytes()))) {
		return 0
	}
	return value.Compare(a, b)
}

// anyType compiles the operations whose result may be of any type.
func anyType[T any](c *compiler, e *check.Expr, f form[T]) fn[T] {
	switch e.Op {
	case check.Const:
		v, ok := f.untag(e.Value), e.Value.Kind != value.Null
		return func(*Machine) (T, bool) { return v, ok }
	case check.Local:
		return func(m *Machine) (T, bool) { return f.untag(m.local), m.local.Kind != value.Null }
	case check.Now:
		return func(m *Machine) (T, bool) { return f.untag(value.OfDate(m.Caller.Now())), true }
	case check.Column:
		i := e.Column
		return func(m *Machine) (T, bool) {
			v := m.column(i)
			return f.untag(v), v.Kind != value.Null
		}
	case check.Envelope:
		read := c.envelope(e)
		return func(m *Machine) (T, bool) {
			v := read(m)
			return f.untag(v), v.Kind != value.Null
		}
	case check.Cast:
		x, to := c.tagged(e.Args[0]), e.Type
		return func(m *Machine) (T, bool) {
			v, _ := x(m)
			v = m.cast(v, to)
			return f.untag(v), v.Kind != value.Null
		}
	case check.Convert:
		x, to := c.tagged(e.Args[0]), e.Type
		return func(m *Machine) (T, bool) {
			v, _ := x(m)
			v = m.convert(v, to)
			return f.untag(v), v.Kind != value.Null
		}
	case check.Case:
		return choice(c, e.Args, f.compile)
	case check.Coalesce:
		return coalesce(compileAll(c, e.Args, f.compile))
	case check.Least, check.Greatest:
		return extremeOf(compileAll(c, e.Args, f.compile), challenge(e.Op, f))
	case check.Min, check.Max:
		return extremeOver(c, e, f)
	}
	panic(fmt.Sprintf("eval: the checker gave operation %d the type %s", e.Op, e.Type))
}

func compileAll[T any](c *compiler, exprs []*check.Expr, compile func(*compiler, *check.Expr) fn[T]) []fn[T] {
	fns := make([]fn[T], len(exprs))
	for i, e := range exprs {
		fns[i] = compile(c, e)
	}
	return fns
}

func choice[T any](c *compiler, args []*check.Expr, compile func(*compiler, *check.Expr) fn[T]) fn[T] {
	type branch struct {
		when fn[bool]
		then fn[T]
	}
	var branches []branch
	for ; len(args) > 1; args = args[2:] {
		branches = append(branches, branch{c.boolean(args[0]), compile(c, args[1])})
	}
	otherwise := compile(c, args[0])
	return func(m *Machine) (T, bool) {
		for _, b := range branches {
			if isTrue(b.when(m)) {
				return b.then(m)
			}
		}
		return otherwise(m)
	}
}

func coalesce[T any](args []fn[T]) fn[T] {
	return func(m *Machine) (v T, ok bool) {
		for _, arg := range args {
			if v, ok = arg(m); ok {
				break
			}
		}
		return v, ok
	}
}

// leader is the least or greatest value so far.
type leader[T any] struct {
	v  T
	ok bool
}

// contest offers a leader one more value. It reports false, with no leader, if
// the two have no order.
type contest[T any] func(m *Machine, best leader[T], x fn[T]) (leader[T], bool)

func challenge[T any](op check.Op, f form[T]) contest[T] {
	beats := check.Greater
	if op == check.Least || op == check.Min {
		beats = check.Less
	}
	return func(m *Machine, best leader[T], x fn[T]) (leader[T], bool) {
		v, ok := x(m)
		if !ok {
			return best, true
		}
		if best.ok {
			order, ok := f.compare(m, v, best.v)
			if !ok {
				return leader[T]{}, false
			}
			if !beats.Holds(order) {
				return best, true
			}
		}
		return leader[T]{v, true}, true
	}
}

func extremeOf[T any](args []fn[T], offer contest[T]) fn[T] {
	return func(m *Machine) (T, bool) {
		var best leader[T]
		for i, more := 0, true; more && i < len(args); i++ {
			best, more = offer(m, best, args[i])
		}
		return best.v, best.ok
	}
}

// lift applies f to x, unless x is NULL.
func lift[X, T any](x fn[X], f func(X) (T, bool)) fn[T] {
	return func(m *Machine) (result T, _ bool) {
		v, ok := x(m)
		if !ok {
			return result, false
		}
		return f(v)
	}
}
