package eval

import (
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
	"github.com/jpmq/jpmq/typesys"
)

// lookupCost is the steps for finding a key in a map, besides reading the key.
const lookupCost = 8

// access is the way to a value of the body: from a register or an item, through
// references, to a field.
type access struct {
	register int                          // in Machine.items
	item     func(*Machine) typesys.Value // instead, if the way has a subscript
	hops     []int                        // slots of references that hold at most one node
	slot     int                          // of the field to read there, or wholeItem
}

const wholeItem = -1

func (c *compiler) access(p check.Place) *access {
	c.Body = true
	a := &access{register: c.registers[p.Loop], slot: wholeItem}
	for _, step := range p.Steps {
		switch {
		case step.Subscript != nil:
			a = a.subscript(c.tagged(step.Subscript))
			continue
		case step.Enter && a.slot == wholeItem:
			c.cost++
			a = a.subscript(func(*Machine) (value.Value, bool) { return value.OfInt(0), true })
		case step.Enter:
			c.cost++
			a.hops = append(a.hops, a.slot)
		}
		a.slot = step.Slot
	}
	return a
}

// direct reports whether the value is a field of a register's own node. Most
// are, so the hottest closures read those without a call to read.
func (a *access) direct() bool { return a.item == nil && len(a.hops) == 0 && a.slot != wholeItem }

func (a *access) read(m *Machine) typesys.Value {
	v := m.items[a.register]
	if a.item != nil {
		v = a.item(m)
	}
	if a.slot == wholeItem {
		return v
	}
	for _, slot := range a.hops {
		nodes := m.Doc.Items(m.Doc.Field(v, slot))
		if len(nodes) == 0 {
			return typesys.Value{}
		}
		v = nodes[0]
	}
	return m.Doc.Field(v, a.slot)
}

// subscript returns the way to what a map has for a key, or a list or a reference at
// a position. That is null if there is no such thing, as an ANY may show only then.
func (a *access) subscript(x fn[value.Value]) *access {
	return &access{slot: wholeItem, item: func(m *Machine) typesys.Value {
		v := a.read(m)
		key, _ := x(m)
		if key.Kind == value.String && m.spend(lookupCost*(1+len(key.Bytes())/bytesPerStep)) {
			return m.Doc.Lookup(v, key.Bytes())
		}
		if i, ok := key.Whole(); ok && v.IsList() {
			if items := m.Doc.Items(v); 0 <= i && i < int64(len(items)) {
				return items[i]
			}
		}
		return typesys.Value{}
	}}
}

// dynamic reads a scalar from an ANY. A list or a map there is NULL.
func (c *compiler) dynamic(p check.Place) fn[value.Value] {
	part := c.access(p)
	return func(m *Machine) (value.Value, bool) {
		v := m.fromAny(part.read(m))
		return v, v.Kind != value.Null
	}
}

func (m *Machine) fromAny(v typesys.Value) value.Value {
	if v.IsNull() {
		return value.Value{}
	}
	switch v.Kind() {
	case typesys.Integer:
		return value.OfInt(v.Int())
	case typesys.Real:
		return value.OfReal(v.Float())
	case typesys.Decimal:
		return m.tagDecimal(m.Doc.Decimal(v))
	case typesys.Boolean:
		return value.OfBool(v.Bool())
	case typesys.Date:
		return value.OfDate(v.Int())
	case typesys.String, typesys.Ident:
		return value.OfString(m.Doc.Bytes(v))
	case typesys.Binary:
		return value.OfBinary(m.Doc.Bytes(v))
	}
	return value.Value{}
}
