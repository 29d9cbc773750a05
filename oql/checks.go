package oql

import (
	"fmt"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/internal/printable"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/eval"
	"github.com/jpmq/jpmq/typesys"
)

// Checks are the compiled CHECK clauses of a type. A nil *Checks has none.
type Checks struct {
	program eval.Checks
	typ     *typesys.Type
}

// CompileChecks compiles the CHECK clauses of t, those that it inherits included.
// It returns nil if there are none.
func CompileChecks(t *typesys.Type, l Limits) (*Checks, error) {
	if len(t.Checks) == 0 {
		return nil, nil
	}
	conditions := make([]*check.Expr, len(t.Checks))
	for i, clause := range t.Checks {
		e, err := Parse(clause.Source, l)
		if err != nil {
			return nil, err
		}
		conditions[i], err = e.against(clause.Type).Constraint(e.tree.Root)
		if err != nil {
			return nil, err
		}
	}
	return &Checks{eval.CompileChecks(conditions), t}, nil
}

// Verify returns an error that quotes the first check that is FALSE of [Env.Doc],
// which is all that checks read. One that is NULL passes. Together they have one
// allowance of steps.
func (c *Checks) Verify(env *Env) error {
	if c == nil {
		return nil
	}
	i, err := c.program.Failing(env.load())
	if i < 0 {
		return nil
	}
	name, text := grammar.Spell(c.typ.Name), printable.Text(c.typ.Checks[i].Text)
	if err != nil {
		return fmt.Errorf("%s: %w, in CHECK %s", name, err, text)
	}
	return fmt.Errorf("%s: the body fails CHECK %s", name, text)
}
