package eval

import (
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
)

// turn is one turn of a loop. It takes the result so far and gives the next,
// or reports false to stop. Passing that result along, instead of capturing it,
// is what lets goroutines share a program.
type turn[A any] func(m *Machine, soFar A) (A, bool)

// fold compiles nested loops around the turn that body compiles.
func fold[A any](c *compiler, loops []*check.Loop, body func() turn[A]) turn[A] {
	if len(loops) == 0 {
		return body()
	}
	loop := loops[0]
	list := c.access(loop.Place)
	if c.registers == nil {
		c.registers = make(map[*check.Loop]int)
	}
	register := len(c.registers) + 1
	c.registers[loop], c.depth = register, max(c.depth, register)
	outside := c.cost
	c.cost = 1
	inner := fold(c, loops[1:], body)
	cost := c.cost
	c.cost = outside + 1
	delete(c.registers, loop)

	opens := loop.Opens
	return func(m *Machine, soFar A) (A, bool) {
		v := list.read(m)
		var items []typesys.Value
		if opens == check.Declared {
			items = m.Doc.Items(v)
		} else {
			items = m.open(v, opens, register)
		}
		for _, item := range items {
			m.items[register] = item
			more := m.spend(cost)
			if more {
				soFar, more = inner(m, soFar)
			}
			if !more {
				return soFar, false
			}
		}
		return soFar, true
	}
}

// open returns the items of a value that need not have any. One that is its own
// only item is kept in the loop's register.
func (m *Machine) open(v typesys.Value, opens check.Opens, register int) []typesys.Value {
	if opens != check.Nothing && (v.IsNull() || v.IsList() || v.IsMap() && opens == check.ListsAndMaps) {
		return m.Doc.Items(v)
	}
	m.items[register] = v
	return m.items[register : register+1]
}

// quantifier searches for the turn that decides: a TRUE one for EXISTS, and one
// that is not for FOR ALL.
func (c *compiler) quantifier(e *check.Expr) fn[bool] {
	decisive := e.Op == check.Exists
	search := fold(c, e.Loops, func() turn[struct{}] {
		test := c.boolean(e.Args[0])
		return func(m *Machine, none struct{}) (struct{}, bool) { return none, isTrue(test(m)) != decisive }
	})
	return func(m *Machine) (bool, bool) {
		_, undecided := search(m, struct{}{})
		return undecided != decisive, true
	}
}

func (c *compiler) count(e *check.Expr) fn[int64] {
	loops, x := e.Loops, e.Args[0]
	last := len(loops) - 1
	var count turn[int64]
	if last >= 0 && x.Op == check.Read && x.Place.Loop == loops[last] && len(x.Place.Steps) == 0 && !loops[last].Nullable {
		// No item is NULL, so the innermost loop need not run.
		count = fold(c, loops[:last], func() turn[int64] {
			list := c.access(loops[last].Place)
			return func(m *Machine, n int64) (int64, bool) { return n + int64(len(m.Doc.Items(list.read(m)))), true }
		})
	} else {
		count = fold(c, loops, func() turn[int64] {
			x := c.tagged(x)
			return func(m *Machine, n int64) (int64, bool) {
				if _, ok := x(m); ok {
					n++
				}
				return n, true
			}
		})
	}
	return func(m *Machine) (int64, bool) { return count(m, 0) }
}

// sum adds with add, whose failure makes the whole sum NULL.
func sum[T any](c *compiler, e *check.Expr, f form[T], zero T, add operator[T]) fn[T] {
	total := fold(c, e.Loops, func() turn[T] {
		x := f.compile(c, e.Args[0])
		return func(m *Machine, soFar T) (T, bool) {
			if v, ok := x(m); ok {
				return add(m, soFar, v)
			}
			return soFar, true
		}
	})
	return func(m *Machine) (T, bool) { return total(m, zero) }
}

// sumReals is sum without a call for each addition. Once a total is not finite
// it stays so, and one test at the end is enough.
func (c *compiler) sumReals(e *check.Expr) fn[float64] {
	total := fold(c, e.Loops, func() turn[float64] {
		x := c.real(e.Args[0])
		return func(m *Machine, soFar float64) (float64, bool) {
			if v, ok := x(m); ok {
				soFar += v
			}
			return soFar, true
		}
	})
	return func(m *Machine) (float64, bool) {
		f, _ := total(m, 0)
		return finite(f)
	}
}

func (c *compiler) average(e *check.Expr) fn[float64] {
	type tally struct{ sum, count float64 }
	total := fold(c, e.Loops, func() turn[tally] {
		x := c.real(e.Args[0])
		return func(m *Machine, t tally) (tally, bool) {
			if v, ok := x(m); ok {
				t = tally{t.sum + v, t.count + 1}
			}
			return t, true
		}
	})
	return func(m *Machine) (float64, bool) {
		t, _ := total(m, tally{})
		return finite(t.sum / t.count)
	}
}

func extremeOver[T any](c *compiler, e *check.Expr, f form[T]) fn[T] {
	search := fold(c, e.Loops, func() turn[leader[T]] {
		x, offer := f.compile(c, e.Args[0]), challenge(e.Op, f)
		return func(m *Machine, best leader[T]) (leader[T], bool) { return offer(m, best, x) }
	})
	return func(m *Machine) (T, bool) {
		best, _ := search(m, leader[T]{})
		return best.v, best.ok
	}
}

func finite(f float64) (float64, bool) { return f, value.Finite(f) }
