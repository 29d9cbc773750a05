package eval

import (
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// Subject computes the values of an expression as bytes that sort as they do.
type Subject struct {
	program
	each turn[struct{}]
}

// CompileSubject compiles a scalar that has one value for each turn of loops.
func CompileSubject(loops []*check.Loop, e *check.Expr) Subject {
	var c compiler
	each := fold(&c, loops, func() turn[struct{}] { return collect(c.tagged(e), value.AppendOrder) })
	return Subject{c.program, each}
}

// Values yields all but the NULLs, or on an error nothing.
func (s *Subject) Values(m *Machine, yield func([]byte)) error {
	m.encoded, m.spans = recycle(m.encoded), recycle(m.spans)
	if m.start(&s.program) {
		s.each(m, struct{}{})
	}
	if err := m.err(); err != nil {
		return err
	}
	for _, at := range m.spans {
		yield(m.encoded[at.start:at.end])
	}
	return nil
}
