// Package typesys owns message types: their grammar, which changes to them are
// safe, and the validation of message bodies against them.
//
// A body is checked in one pass, where it lies, whether it is an AMQP map or
// JSON text. The two forms give the same [Doc]. Reading a valid body of
// everyday size into a used Doc allocates nothing, and no body, however
// hostile, takes time or memory out of proportion to its size.
package typesys

import (
	"strconv"
	"time"

	"github.com/jpmq/jpmq/typesys/source"
)

// A Kind is what a field holds.
type Kind uint8

// The kinds of field. All but Reference and Any are scalars.
const (
	Integer Kind = iota + 1
	Real
	String
	Boolean
	Binary
	Ident
	Date
	Reference
	Decimal
	Enum
	Any
)

var kindNames = [...]string{
	Integer: "INTEGER", Real: "REAL", String: "STRING", Boolean: "BOOLEAN",
	Binary: "BINARY", Ident: "IDENT", Date: "DATE", Reference: "REFERENCE",
	Decimal: "DECIMAL", Enum: "ENUM", Any: "ANY",
}

// String returns the kind's keyword.
func (k Kind) String() string {
	if k < Integer || int(k) >= len(kindNames) {
		return "Kind(" + strconv.Itoa(int(k)) + ")"
	}
	return kindNames[k]
}

// A Type is a message type. It is made by Parse and must not be changed.
type Type struct {
	Name string
	Root *Node
	// Parent is the type that this one EXTENDS, or nil. A subtype has its own copy of
	// each of the parent's nodes, which starts with the parent's fields. So the slots
	// and projections of a type also serve a Doc that was read with one of its subtypes.
	Parent *Type
	// Checks holds the CHECK clauses, inherited ones first. Read does not run them:
	// they are expressions, which package oql compiles.
	Checks []Check

	nodes  []*Node // in the order of their definition
	fields int     // in all nodes
}

// A Check is a condition that must not be FALSE of a body.
type Check struct {
	Text   string      // on one line, without comments
	Source source.Span // where it was written
	Type   *Type       // that declares it, and whose fields it names
}

// Is reports whether t is the type of that name, or a subtype of it.
func (t *Type) Is(name string) bool {
	for t != nil && t.Name != name {
		t = t.Parent
	}
	return t != nil
}

// Nodes returns the nodes that a body can hold: the root, and then the others
// from the nearest to the deepest.
func (t *Type) Nodes() []*Node {
	nodes, seen := []*Node{t.Root}, map[*Node]bool{t.Root: true}
	for i := 0; i < len(nodes); i++ {
		for _, f := range nodes[i].Fields {
			if f.Kind == Reference && !seen[f.Target] {
				nodes, seen[f.Target] = append(nodes, f.Target), true
			}
		}
	}
	return nodes
}

// A Node is a record of named fields. A field's index is its slot.
type Node struct {
	Name   string
	Fields []Field
	Open   bool // a body may hold other fields too

	slots    map[string]int
	required int  // how many fields a body must give
	verbatim bool // no field's name needs an escape in JSON
}

// Slot returns the index of the named field.
func (n *Node) Slot(name string) (int, bool) {
	slot, ok := n.slots[name]
	return slot, ok
}

// FieldNames returns the names of the fields, in order.
func (n *Node) FieldNames() []string {
	names := make([]string, len(n.Fields))
	for i := range n.Fields {
		names[i] = n.Fields[i].Name
	}
	return names
}

// A Field is a scalar, a reference to nodes, any value, or a list or map of one of these.
// In a list or map, Kind, Target, Unit and the values are those of the innermost items.
type Field struct {
	Name     string
	Kind     Kind
	Optional bool // never set on a plain reference, where Min says it

	// At most one of List and Map is set, and then Item declares what it holds.
	List, Map bool
	Item      *Field // has no name

	// A plain reference holds from Min to Max nodes of Target. Max < 0 is unbounded.
	Target   *Node
	Min, Max int

	Unit time.Duration // of a DATE that also takes a number, and otherwise 0

	enum   *enum // a pointer, so that fields can be compared
	number int   // among all the fields of its type
}

type enum struct {
	values  []string
	allowed map[string]bool
}

// EnumField returns an ENUM that has no name and belongs to no type.
func EnumField(values []string) Field {
	f := Field{Kind: Enum, enum: &enum{allowed: make(map[string]bool, len(values))}}
	for _, value := range values {
		f.enum.add(value)
	}
	return f
}

func (e *enum) add(value string) {
	e.values = append(e.values, value)
	e.allowed[value] = true
}

// Values returns those of an ENUM, in the order of their declaration.
func (f *Field) Values() []string {
	if f.enum == nil {
		return nil
	}
	return f.enum.values
}

func (f *Field) isReference() bool { return f.Kind == Reference && f.Item == nil }
func (f *Field) isScalar() bool    { return f.Item == nil && f.Kind != Reference && f.Kind != Any }
func (f *Field) isAny() bool       { return f.Kind == Any && f.Item == nil }

// Many reports whether the field is a list, a map, or a reference that can hold
// more than one node.
func (f *Field) Many() bool {
	return f.List || f.Map || f.Kind == Reference && (f.Max < 0 || f.Max > 1)
}

// Required reports whether a body must give the field.
func (f *Field) Required() bool {
	if f.isReference() {
		return f.Min > 0
	}
	return !f.Optional
}

// Nullable reports whether the field or item may be null.
func (f *Field) Nullable() bool { return !f.Required() || f.isAny() }

// Allows reports whether text is one of the values of an ENUM.
func (f *Field) Allows(text string) bool { return f.enum != nil && f.enum.allowed[text] }
