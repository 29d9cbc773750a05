package check

import (
	"encoding/binary"
	"slices"

	"github.com/jpmq/jpmq/oql/internal/syntax"
)

// Place leads to a part of the body: from the current item of Loop, or from the
// root if that is nil, by Steps. What is absent on the way makes it NULL.
type Place struct {
	Loop  *Loop
	Steps []Step
}

// Step leads from a value to one of its parts.
type Step struct {
	// Subscript, if not nil, gives a position in a list or a reference, or a key of a map.
	Subscript *Expr
	// Slot is otherwise that of a field. With Enter, the value is not the
	// field's node but a reference that holds at most that one.
	Slot  int
	Enter bool

	written syntax.Node // the subscript
}

// Loop goes through the items of the list, the map or the reference at Place.
type Loop struct {
	Place    Place
	Opens    Opens
	Nullable bool // an item may be NULL

	outer *Loop       // the loop before this one on its path, if any
	depth int         // how many come before it
	path  syntax.Path // as far as this loop
}

// Opens says what a Loop takes apart. In an ANY it may meet other values, and
// takes each for its own only item.
type Opens uint8

// What a Loop opens.
const (
	Declared Opens = iota // whatever is there, since the type says that it has items
	Lists
	ListsAndMaps
	Nothing // it has one turn, even for NULL
)

// newLoop returns a loop over e, to which path leads.
func newLoop(e *Expr, opens Opens, path syntax.Path) *Loop {
	l := &Loop{Place: e.Place, Opens: opens, outer: e.over, path: path}
	l.Nullable = opens != Declared || e.field.Item != nil && e.field.Item.Nullable()
	if l.outer != nil {
		l.depth = l.outer.depth + 1
	}
	return l
}

func (l *Loop) name() string { return syntax.Format(&l.path, syntax.OQL) }

// chain returns the loops of l's path down to l. It is empty if l is nil.
func (l *Loop) chain() []*Loop {
	if l == nil {
		return nil
	}
	return append(l.outer.chain(), l)
}

// within reports whether l is ancestor or lies below it. Every loop lies below nil.
func (l *Loop) within(ancestor *Loop) bool {
	for l != nil && ancestor != nil && l.depth > ancestor.depth {
		l = l.outer
	}
	return ancestor == nil || l == ancestor
}

// isCostly reports whether p is better followed once than at each use.
func (p Place) isCostly() bool {
	return len(p.Steps) > 2 || slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Subscript != nil })
}

// route is a Place in a form that can be compared.
type route struct {
	from  *Loop
	steps string
}

func (p Place) route() route {
	var steps []byte
	for _, step := range p.Steps {
		subscript := ""
		if step.written != nil {
			subscript = syntax.Format(step.written, syntax.OQL)
		}
		steps = binary.AppendUvarint(steps, uint64(step.Slot))
		steps = append(binary.AppendUvarint(steps, uint64(len(subscript))), subscript...)
	}
	return route{p.Loop, string(steps)}
}
