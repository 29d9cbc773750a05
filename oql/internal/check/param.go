package check

import (
	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/typesys/source"
)

// param checks a parameter that has no value.
func (c *checker) param(n *syntax.Param) *Expr {
	if c.Unbound {
		return null(Null)
	}
	return c.fail(n.Pos(), "the parameter %s has no value; only an SP or OF has parameters, which its consumer supplies", source.Quote("$"+n.Name))
}

// param returns the name of the parameter whose value e is, if any.
func (e *Expr) param() string {
	if literal, ok := e.written.(*syntax.Literal); ok {
		return literal.Param
	}
	return ""
}

// describe names e's type for an error message. That of a parameter cannot be seen in the text.
func (e *Expr) describe() string {
	if name := e.param(); name != "" {
		return e.Type.String() + " (the value of " + source.Quote("$"+name) + ")"
	}
	return e.Type.String()
}
