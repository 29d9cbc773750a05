// Package check binds a syntax tree to a message type, and turns it into a
// typed tree in which nothing is implicit: names are slots, conversions are
// nodes, and each use of many values is a loop. Expressions and JMS selectors
// come out in the same form. What passes here cannot go wrong at run time,
// except by taking too many steps.
package check

import (
	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// Type is the static type of an expression. A value of any type may be NULL.
type Type uint8

// The types.
const (
	Null Type = iota // of the literal NULL, until its context gives it another
	Boolean
	Integer
	Real
	Number // an INTEGER or a REAL; which is known only at run time
	Decimal
	String
	Binary
	Ident
	Date
	Dynamic // any scalar: an application property, or a part of an ANY
	Node    // a node, a reference, a list or a map; only its presence can be tested
)

// String names the type, with its article, for an error message.
func (t Type) String() string {
	return [...]string{
		Null: "NULL", Boolean: "a BOOLEAN", Integer: "an INTEGER", Real: "a REAL", Number: "a number", Decimal: "a DECIMAL",
		String: "a STRING", Binary: "a BINARY", Ident: "an IDENT", Date: "a DATE", Dynamic: "a value of any type", Node: "a node",
	}[t]
}

func (t Type) numeric() bool { return Integer <= t && t <= Decimal }

// Op is what an Expr does.
type Op uint8

// The operations. Unless it says otherwise, one is NULL if any of its Args is.
const (
	Const    Op = iota // Value
	Read               // what is at Place in the body
	Envelope           // Part of the envelope; Name, if it is a Property
	Now                // the time of the evaluation
	Column             // the value at Column in a row; the checker makes none
	Let                // Args[1], in which each Local stands for Args[0], evaluated once
	Local              // the Args[0] of the innermost Let

	Convert // Args[0] as Type; NULL if it has no such form
	Cast    // Args[0] as Type, even from another kind of value; NULL if that fails
	Spell   // Args[0], a text or an integer, as a STRING
	Concat  // Args joined
	Arith   // Args combined, left to right, by Operators; "/" truncates between integers, and a Date takes milliseconds

	Compare // whether Relation holds between two Args
	InSet   // whether Args[0] is in Set, which is sorted
	Like    // whether Args[0] matches the pattern Args[1], whose escape character is Name
	Matches // whether Args[0] matches Args[1], a pattern of words
	IsNull  // never NULL
	Not
	And // three-valued
	Or  // three-valued

	Case // Args are conditions and results in turn, then the result of ELSE

	// These evaluate Args[0] once for each turn of Loops.
	Exists
	ForAll
	Count
	Sum
	Avg
	Min
	Max

	Coalesce
	Least
	Greatest
	Negate
	Abs
	Round // with Args[1], if it is there, as the number of decimals
	Floor
	Ceil
	Sqrt
	Ln
	Power
	Exp
	Sin
	Cos
	Distance
	Length
	Lower
	Upper
	Year
	Month
	Day
	Epoch
)

// Relation is the set of orderings for which a comparison holds.
type Relation uint8

// The orderings.
const (
	Less Relation = 1 << iota
	Equal
	Greater
)

// Holds reports whether the result of a three-way comparison is in r.
func (r Relation) Holds(order int) bool { return r>>uint(order+1)&1 != 0 }

// Orders reports whether r tells lower from higher, and not just equal from unequal.
func (r Relation) Orders() bool { return r != Equal && r != Less|Greater }

// Mismatch is what a test makes of values that turn out to be of unlike kinds.
type Mismatch uint8

// The ways to treat a mismatch.
const (
	MismatchNull    Mismatch = iota
	MismatchFalse            // as in a selector, where only numbers have an order
	MismatchOrdered          // as for an IDENT: numbers come before texts
)

// Expr is a checked expression. Its Op says which fields apply.
type Expr struct {
	Op       Op
	Type     Type
	Part     Part
	Relation Relation
	Mismatch Mismatch
	exact    bool // it would come out exact if computed in decimals; see toDecimal
	Args     []*Expr

	Value     value.Value
	Place     Place
	Name      string
	Column    int
	Operators []byte
	Set       []value.Value
	Loops     []*Loop // outermost first

	digits      *digits // of a Const whose Value has rounded them
	pos         int
	written     syntax.Node // that it was checked from, unless the checker added it
	over        *Loop       // while it has many values: one for each turn of this loop
	declaration             // of the part of the body whose values it has, if any
}

// Equality is a condition of the form "some value of X equals Constant".
type Equality struct {
	X        *Expr
	Loops    []*Loop // none if X has one value
	Constant value.Value
}

// AsEquality returns e as an Equality, if it is one. It is then TRUE exactly
// when value.Compare finds Constant among the values of X.
func (e *Expr) AsEquality() (Equality, bool) {
	var loops []*Loop
	if e.Op == Exists {
		loops, e = e.Loops, e.Args[0]
	}
	if e.Op != Compare || e.Relation != Equal {
		return Equality{}, false
	}
	x, constant := e.Args[0], e.Args[1]
	if x.Op == Const {
		x, constant = constant, x
	}
	return Equality{X: x, Loops: loops, Constant: constant.Value}, constant.Value.Kind != value.Null
}
