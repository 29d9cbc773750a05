// Package oql is the expression language of priorities (PCFs), orders (OFs),
// selection predicates (SPs) and queue keys, and of JMS selectors.
//
// A text is parsed once, then compiled against a message type, then evaluated
// on any number of messages. Every mistake in it is found by the first two
// stages, and reported as a [source.Error] with a caret. Evaluation reads the
// message in place, allocates nothing once its [Env] is warm, and, unless the
// caller interrupts it, can fail in only one way: by needing more than [Env.MaxSteps].
//
// Parsed and compiled values are immutable, and goroutines may share them.
package oql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

const (
	defaultSize  = 64 << 10
	defaultDepth = 128
)

// Limits bound the text of one expression, selector or order.
type Limits struct {
	// Size is the most bytes of text. Zero means 64 KiB.
	Size int
	// Depth is how deeply parts may nest. Zero means 128, and the most is
	// [typesys.MaxDepth]. A long list or run of one operator is not deep.
	Depth int
}

func (l Limits) resolve() syntax.Limits {
	return syntax.Limits{Size: cmp.Or(l.Size, defaultSize), Depth: min(cmp.Or(l.Depth, defaultDepth), typesys.MaxDepth)}
}

// Expr is a parsed expression or selector, not yet checked against a type.
type Expr struct {
	tree *syntax.Expression
}

// Parse parses an expression: a PCF, an SP or a key.
func Parse(src source.Span, l Limits) (*Expr, error) { return parse(src, syntax.OQL, l) }

// ParseSelector parses a JMS message selector. A blank one selects everything.
func ParseSelector(src source.Span, l Limits) (*Expr, error) {
	if text := src.String(); len(text) <= l.resolve().Size && strings.TrimSpace(text) == "" {
		always := &syntax.Literal{At: syntax.At(src.Start), Value: true}
		return &Expr{&syntax.Expression{Text: syntax.Text{Source: src, Dialect: syntax.JMS}, Root: always}}, nil
	}
	return parse(src, syntax.JMS, l)
}

func parse(src source.Span, d syntax.Dialect, l Limits) (*Expr, error) {
	tree, err := syntax.Parse(src, d, l.resolve(), syntax.Values{})
	if err != nil {
		return nil, err
	}
	return &Expr{tree}, nil
}

// String returns canonical text, which is the same for texts that differ only
// in layout, comments, the case of keywords, or needless quotes and parentheses.
// It parses back with the function that parsed e. It is never nested deeper
// than the original, but its spacing may make it longer.
func (e *Expr) String() string { return syntax.Format(e.tree.Root, e.tree.Dialect) }

// ReadsBody reports whether e has a path into the body, and so needs a type.
func (e *Expr) ReadsBody() bool { return e.tree.HasPaths && e.tree.Dialect == syntax.OQL }

// ReadsClock reports whether e has NOW().
func (e *Expr) ReadsClock() bool { return e.tree.ReadsClock }

// HasParams reports whether e has a parameter that has no value yet.
func (e *Expr) HasParams() bool { return len(e.tree.Params) > 0 }

// TypeNames returns the texts that e tests @type against, with =, <> or IN.
func (e *Expr) TypeNames() []string { return slices.Clone(e.tree.TypeNames) }

// Order is a parsed OF, not yet checked against a type.
type Order struct {
	tree *syntax.Order
}

// ParseOrder parses an OF: keys separated by commas, each with ASC or DESC if it likes.
func ParseOrder(src source.Span, l Limits) (*Order, error) {
	tree, err := syntax.ParseOrder(src, l.resolve(), syntax.Values{})
	if err != nil {
		return nil, err
	}
	return &Order{tree}, nil
}

// String returns canonical text, as [Expr.String] does.
func (o *Order) String() string { return syntax.FormatKeys(o.tree.Keys) }

// ReadsBody reports whether o has a path into the body, and so needs a type.
func (o *Order) ReadsBody() bool { return o.tree.HasPaths }

// ReadsClock reports whether o has NOW().
func (o *Order) ReadsClock() bool { return o.tree.ReadsClock }

// HasParams is as [Expr.HasParams].
func (o *Order) HasParams() bool { return len(o.tree.Params) > 0 }
