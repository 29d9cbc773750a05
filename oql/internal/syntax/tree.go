// Package syntax turns the text of an expression, an order or a JMS selector
// into a tree, and a tree back into canonical text.
//
// Parsing takes time linear in the text: the lexer settles every word that is
// a keyword only in context, so the parser never backtracks. Operators that
// repeat make one wide node, so a tree is deep only where its text nests, and
// the parser bounds that.
package syntax

// Dialect is one of the two languages that share the grammar.
type Dialect uint8

const (
	// OQL is the language of priorities, orders, predicates and keys.
	OQL Dialect = iota
	// JMS is the language of message selectors. It has no paths, functions,
	// CASE or quantifiers, and writes numbers as Java does.
	JMS
)

// Node is a part of an expression.
type Node interface {
	// Pos is the offset in the source text at which an error about the node points.
	Pos() int
}

// At is an offset in the source text.
type At int

// Pos implements Node.
func (a At) Pos() int { return int(a) }

// Name is a field, variable or property name, without its quotes.
type Name struct {
	At
	Text string
}

// DateText is what stands between the quotes of a DATE literal.
type DateText string

// Digits is a number that no int64 or float64 keeps exactly, as canonical text.
type Digits string

// Literal is a constant.
type Literal struct {
	At
	Value any    // nil, bool, int64, float64, Digits, string or DateText
	Param string // the parameter whose value it is, if any
}

// Param is $Name, while it has no value.
type Param struct {
	At
	Name string
}

// Interval is INTERVAL X, where X is a Literal or a Param.
type Interval struct {
	At
	X Node
}

// Step is a part of a path: a name or, after the first, a subscript in brackets.
type Step struct {
	Name
	Subscript Node
}

// Path leads to a part of the body. In a selector it has one name: that of a
// header or a property.
type Path struct {
	At
	Steps []Step
}

// Envelope is a path written with @.
type Envelope struct {
	At
	Steps []Step
}

// Sign is a unary minus or plus.
type Sign struct {
	At
	Op string
	X  Node
}

// Chain is a run of operators of one precedence, applied left to right:
// "||", or "+" and "-", or "*", "/" and "%".
type Chain struct {
	At
	First Node
	Links []Link
}

// Link is an operator of a Chain with its right operand.
type Link struct {
	At
	Op string
	X  Node
}

// Compare is X Op Y. Inequality is always spelt "<>".
type Compare struct {
	At
	Op   string
	X, Y Node
}

// Between is X [NOT] BETWEEN Low AND High.
type Between struct {
	At
	Not          bool
	X, Low, High Node
}

// In is X [NOT] IN (List). A subquery is the list's only item.
type In struct {
	At
	Not  bool
	X    Node
	List []Node
}

// Like is X [NOT] LIKE Pattern [ESCAPE Escape].
type Like struct {
	At
	Not                bool
	X, Pattern, Escape Node
}

// Matches is X [NOT] MATCHES Pattern.
type Matches struct {
	At
	Not        bool
	X, Pattern Node
}

// IsNull is X IS [NOT] NULL.
type IsNull struct {
	At
	Not bool
	X   Node
}

// Not is NOT X.
type Not struct {
	At
	X Node
}

// Logic is two or more terms joined by "AND", or by "OR".
type Logic struct {
	At
	Op    string
	Terms []Node
}

// Case is CASE WHEN ... THEN ... [ELSE ...] END.
type Case struct {
	At
	Whens []When
	Else  Node
}

// When is one branch of a Case.
type When struct {
	If, Then Node
}

// Call applies a function or an aggregate. Name is in upper case.
type Call struct {
	At
	Name string
	Args []Node
}

// Cast is CAST(X AS Type). Type is one of CastTypes.
type Cast struct {
	At
	X    Node
	Type string
}

// CastTypes are the types that a Cast may name.
var CastTypes = []string{"INTEGER", "REAL", "DECIMAL", "STRING", "DATE"}

// Range is "Var IN Path".
type Range struct {
	Var  Name
	Path *Path
}

// Quantifier is EXISTS or FOR ALL.
type Quantifier struct {
	At
	All   bool
	Range Range
	Body  Node
}

// Select is a subquery.
type Select struct {
	At
	Item  Node
	From  []Range
	Where Node
}

// Key is one key of an order.
type Key struct {
	X         Node
	Ascending bool
}

// Conjuncts returns the terms of n that must all be TRUE for it to be.
func Conjuncts(n Node) []Node {
	if and, ok := n.(*Logic); ok && and.Op == "AND" {
		return and.Terms
	}
	return []Node{n}
}
