package eval

import (
	"math"

	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
)

// Priority computes a Real.
type Priority struct {
	program
	x fn[float64]
}

// CompilePriority compiles a Real.
func CompilePriority(e *check.Expr) Priority {
	var c compiler
	x := c.real(e)
	return Priority{c.program, x}
}

// Eval returns NaN for NULL.
func (p *Priority) Eval(m *Machine) (float64, error) {
	if m.start(&p.program) {
		if f, ok := p.x(m); ok && m.steps >= 0 {
			return f, nil
		}
	}
	return math.NaN(), m.err()
}

// Key computes the identity of a scalar.
type Key struct {
	program
	x fn[value.Value]
}

// CompileKey compiles a scalar of any type.
func CompileKey(e *check.Expr) Key {
	var c compiler
	x := c.tagged(e)
	return Key{c.program, x}
}

// Value returns the scalar, which is valid until m runs again. It is NULL on an error.
func (k *Key) Value(m *Machine) (value.Value, error) {
	if m.start(&k.program) {
		if v, _ := k.x(m); m.read(len(v.Bytes())) {
			return v, nil
		}
	}
	return value.Value{}, m.err()
}

// Append appends nothing for NULL, or on an error.
func (k *Key) Append(dst []byte, m *Machine) ([]byte, error) {
	v, err := k.Value(m)
	// The STRING '17' equals the IDENT 17, and the types of one queue may give a
	// key as either.
	if n, ok := typesys.IdentInt(v.Bytes()); ok && v.Kind == value.String {
		v = value.OfInt(n)
	}
	return value.AppendIdentity(dst, v), err
}

// Filter tests whether conditions are all TRUE.
type Filter struct {
	program
	conditions []fn[bool]
}

// CompileFilter compiles Booleans.
func CompileFilter(conditions []*check.Expr) Filter {
	var c compiler
	return c.filter(conditions)
}

func (c *compiler) filter(conditions []*check.Expr) Filter {
	compiled := compileAll(c, conditions, (*compiler).boolean)
	return Filter{c.program, compiled}
}

// Match reports false on an error.
func (f *Filter) Match(m *Machine) (bool, error) {
	return f.holds(m), m.err()
}

func (f *Filter) holds(m *Machine) bool {
	if !m.start(&f.program) {
		return false
	}
	for _, condition := range f.conditions {
		if !isTrue(condition(m)) {
			return false
		}
	}
	return m.steps >= 0
}

// Checks tests whether any of some conditions is FALSE.
type Checks struct{ filter Filter }

// CompileChecks compiles Booleans, which share one allowance of steps.
func CompileChecks(conditions []*check.Expr) Checks { return Checks{CompileFilter(conditions)} }

// Failing returns the index of the first condition that is FALSE, or that there were
// no steps for. It is -1 if there is none.
func (c *Checks) Failing(m *Machine) (int, error) {
	m.start(&c.filter.program)
	for i, condition := range c.filter.conditions {
		if v, ok := condition(m); ok && !v || m.steps < 0 {
			return i, m.err()
		}
	}
	return -1, nil
}
