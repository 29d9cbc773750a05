package check

import (
	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// reading is what a path stands for where it ends at a list, a map or a reference.
type reading uint8

const (
	eachValue  reading = iota // the scalars or nodes in it, however deep; many only if it can hold many
	wholeField                // the thing itself, of which only the presence matters

	// These uses call for many values, and so also open the lists in an ANY.
	summed  // as eachValue
	ranged  // its own items, as many even if it holds at most one
	counted // its own items, of which only the presence matters
)

// walk follows a path through the message type. Its result is what the steps taken
// so far lead to.
type walk struct {
	*checker
	path   *syntax.Path
	read   reading
	taken  int
	result *Expr
}

func (c *checker) path(p *syntax.Path, read reading) *Expr {
	if c.err != nil {
		return null(Null)
	}
	if c.Type == nil {
		return c.fail(p.Pos(), "%s would be a field of the body, and reading the body needs a message type; "+
			"name a type, or write @props.name for an application property", source.Quote(p.Steps[0].Text))
	}
	w := walk{checker: c, path: p, read: read}
	for w.start(); w.taken < len(p.Steps) && c.err == nil; w.taken++ {
		if step := p.Steps[w.taken]; step.Subscript != nil {
			w.subscript(step)
		} else {
			w.name(step.Name)
		}
	}
	if c.err != nil {
		return null(Null)
	}
	return w.end()
}

// start begins at a variable or at the root, and takes the first name if it is theirs.
func (w *walk) start() {
	first := w.path.Steps[0].Text
	w.result = &Expr{Op: Read, pos: w.path.Pos()}
	if v := w.variable(first); v != nil {
		w.result.Place, w.result.declaration, w.taken = v.place, v.declaration, 1
		return
	}
	root := w.Type.Root
	w.result.node = root
	if _, isField := root.Slot(first); !isField && first == root.Name {
		w.taken = 1
	}
}

// soFar returns the part of the path that has been taken.
func (w *walk) soFar() syntax.Path {
	return syntax.Path{At: w.path.At, Steps: w.path.Steps[:w.taken]}
}

func (w *walk) quoteSoFar() string { return source.Quote(syntax.Format(new(w.soFar()), syntax.OQL)) }

func (w *walk) step(step Step, to declaration) {
	w.result.Place.Steps = append(w.result.Place.Steps, step)
	w.result.declaration = to
}

func (w *walk) name(name syntax.Name) {
	e := w.result
	afterMap := e.isMap()
	for e.holdsMany() && !e.takesNamesAsKeys() {
		w.open(Declared)
	}
	if e.is(typesys.Any) && w.read >= summed {
		w.open(Lists)
	}
	if e.takesNamesAsKeys() {
		key := &syntax.Literal{At: name.At, Value: name.Text}
		w.step(Step{Subscript: w.literal(key), written: key}, e.item())
		return
	}
	node := e.target()
	if node == nil {
		w.fail(name.Pos(), "%s is %s, which has no fields", w.quoteSoFar(), e.valueType())
		return
	}
	slot, ok := node.Slot(name.Text)
	if !ok {
		w.unknownField(node, name, w.taken == 0, afterMap)
		return
	}
	field := &node.Fields[slot]
	if w.Reads != nil {
		w.Reads.Add(field)
	}
	w.step(Step{Slot: slot, Enter: e.is(typesys.Reference)}, declaration{field: field})
}

func (w *walk) subscript(step syntax.Step) {
	e, x := w.result, w.scalar(step.Subscript)
	isKey := x.Type == String || x.Type == Ident
	switch {
	case e.is(typesys.Any) && x.Type == Dynamic: // a key or a position, as it turns out
	case e.isMap(), e.is(typesys.Any) && isKey:
		x = w.text(x, "the key of a map")
	case e.valueType() == Node && e.target() != nil && isKey:
		w.fail(x.pos, "only a map has keys; a field follows a dot, and a position is an INTEGER that counts from 0")
		return
	case e.hasItems(), e.is(typesys.Any):
		x = w.position(x)
	case e.node != nil:
		w.fail(step.Pos(), "%s is one node, which has no items", w.quoteSoFar())
		return
	default:
		w.fail(step.Pos(), "%s is %s, which has no items", w.quoteSoFar(), e.valueType())
		return
	}
	w.pairUp(e, x)
	w.step(Step{Subscript: x, written: step.Subscript}, e.item())
}

func (c *checker) position(x *Expr) *Expr {
	if x.Type == Number {
		return c.convert(x, Integer)
	}
	if x.Value.Kind == value.Integer && x.Value.Int() < 0 {
		return c.fail(x.pos, "positions count from 0; the last item of a list is written xs[COUNT(xs) - 1]")
	}
	return c.exactly(x, Integer, "a position in a list")
}

// open goes on with each item of the result, by this scope's loop over them.
func (w *walk) open(opens Opens) {
	e := w.result
	key := e.Place.route()
	loop := w.loops[key]
	if loop == nil {
		loop = newLoop(e, opens, w.soFar())
		if w.loops == nil {
			w.loops = make(map[route]*Loop)
		}
		w.loops[key] = loop
	}
	e.Place, e.over, e.declaration = Place{Loop: loop}, loop, e.item()
}

func (w *walk) end() *Expr {
	e := w.result
	switch w.read {
	case eachValue, summed:
		for e.holdsMany() {
			w.open(Declared)
		}
		if e.is(typesys.Any) && w.read == summed {
			w.open(ListsAndMaps)
		}
	case ranged, counted:
		if e.is(typesys.Any) {
			w.open(ListsAndMaps)
		} else if e.holdsMany() || e.hasItems() && w.read == ranged {
			w.open(Declared)
		}
	}
	e.Type = e.valueType()
	if e.Type == Dynamic && (w.read == wholeField || w.read == counted) {
		e.Type = Node // as a scalar, a list or a map would be NULL
	}
	w.hasDecimal = w.hasDecimal || e.Type == Decimal
	w.readsAny = w.readsAny || e.Type == Dynamic
	return e
}
