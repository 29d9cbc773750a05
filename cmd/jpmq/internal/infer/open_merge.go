package infer

import "github.com/jpmq/jpmq/typesys"

const (
	// maxShapes is how many different shapes each object is held against.
	maxShapes = 500
	// maxComparisons bounds the look below two objects that might be one.
	maxComparisons = 2000
)

// A heldObject is an object and the name of the field that holds it.
type heldObject struct {
	*object
	field string
}

// simplify turns the objects whose keys are data into maps, and merges those of one shape.
// A merged object has the evidence of all its places, and may come to hold itself.
// The result is what the root has become.
func simplify(root *object) *object {
	root.isBody = true
	var m merger
	var shapes []heldObject
	examined := map[*object]bool{}
	for _, held := range m.listObjects(root) {
		o := held.current()
		if examined[o] {
			continue
		}
		examined[o] = true
		if !o.isBody && o.keysAreData(held.field) {
			m.makeMap(o)
		} else if same := findShape(shapes, heldObject{o, held.field}); same != nil {
			m.pending = append(m.pending, [2]*object{same, o})
		} else if len(shapes) < maxShapes {
			shapes = append(shapes, heldObject{o, held.field})
		}
		m.finish()
	}
	return root.current()
}

// listObjects returns the objects from the nearest to the deepest. Where a place has held
// both a map and a list of maps, the two are to be merged: a reference takes either.
func (m *merger) listObjects(root *object) []heldObject {
	objects := []heldObject{{root, ""}}
	list := func(p *place, field string) {
		for ; p != nil; p = p.item {
			if p.object == nil {
				continue
			}
			objects = append(objects, heldObject{p.object, field})
			if p.item != nil && p.item.object != nil {
				m.pending = append(m.pending, [2]*object{p.object, p.item.object})
			}
		}
	}
	for i := 0; i < len(objects); i++ { //nolint:intrange // the list grows meanwhile
		for _, member := range objects[i].members {
			list(member.values, member.name)
		}
		list(objects[i].others, objects[i].field)
	}
	return objects
}

// findShape returns the first of the shapes that o is another example of, or nil.
func findShape(shapes []heldObject, o heldObject) *object {
	for _, shape := range shapes {
		known := shape.current()
		if known == o.object || !resemble(known, o.object, shape.field == o.field) {
			continue
		}
		if c := (comparison{}); c.objectsAgree(known, o.object) {
			return known
		}
	}
	return nil
}

// resemble compares the keys of two records. That an order and its customer both have an id
// and a name is chance, so a few common keys count only if there are no others, or if fields
// of one name hold both records.
func resemble(a, b *object, sameField bool) bool {
	const telling = 4
	if a.isMap || b.isMap || a.pruned || b.pruned || a.others != nil || b.others != nil {
		return false
	}
	if len(a.members) > len(b.members) {
		a, b = b, a
	}
	common := 0
	for _, m := range a.members {
		if b.byName[m.name] != nil {
			common++
		}
	}
	union := len(a.members) + len(b.members) - common
	switch {
	case common == 0:
		return false
	case common == union:
		return true
	case sameField:
		return 2*common >= len(a.members)
	}
	return common >= telling && 3*common >= 2*union
}

// A comparison finds out whether a merge would cost a field the kind that it is ranked by.
type comparison map[[2]*object]bool

func (c comparison) objectsAgree(a, b *object) bool {
	pair := [2]*object{a, b}
	if a == b || c[pair] {
		return true
	}
	if len(c) >= maxComparisons {
		return false
	}
	c[pair] = true
	if a.isMap || b.isMap {
		return !a.isBody && !b.isBody
	}
	for _, m := range b.members {
		if twin := a.byName[m.name]; twin != nil && !c.placesAgree(twin.values, m.values, m.name) {
			return false
		}
	}
	return true
}

func (c comparison) placesAgree(a, b *place, name string) bool {
	switch forms := a.forms() | b.forms(); {
	case a.forms() == 0, b.forms() == 0:
		return true
	case forms == listForm:
		return c.placesAgree(a.item, b.item, name)
	case forms == objectForm:
		return c.objectsAgree(a.object.current(), b.object.current())
	case forms == scalarForm:
		return scalarsAgree(a.scalars, b.scalars, name)
	default:
		return forms == a.forms() || forms == b.forms() // the conflict is not new
	}
}

func scalarsAgree(a, b scalars, name string) bool {
	before := [2]typesys.Kind{a.kind(name), b.kind(name)}
	a.absorb(b)
	switch after := a.kind(name); after {
	case typesys.Any:
		return before[0] == after || before[1] == after
	case typesys.String:
		return before[0] == before[1]
	}
	return true
}

// current returns the object that o has become a part of, which may be o.
func (o *object) current() *object {
	for o.mergedInto != nil {
		if further := o.mergedInto.mergedInto; further != nil {
			o.mergedInto = further // keeps the chains short
		}
		o = o.mergedInto
	}
	return o
}

// A merger unites objects. Uniting two unites what their common keys hold. Those wait their
// turn, so that no object changes while it is being gone through.
type merger struct{ pending [][2]*object }

func (m *merger) finish() {
	for i := 0; i < len(m.pending); i++ { //nolint:intrange // the list grows meanwhile
		into, from := m.pending[i][0].current(), m.pending[i][1].current()
		if into != from {
			m.mergeObjects(into, from)
		}
	}
	m.pending = m.pending[:0]
}

func (m *merger) mergeObjects(into, from *object) {
	from.mergedInto = into
	into.count += from.count
	into.isBody = into.isBody || from.isBody
	into.repeats = into.repeats || from.repeats
	into.oddKeys = into.oddKeys || from.oddKeys
	// A key that one side has a member for may lie among the other side's others.
	if from.others != nil {
		for _, own := range into.members {
			own.unsafe = own.unsafe || from.byName[own.name] == nil
		}
	}
	for _, given := range from.members {
		own := into.byName[given.name]
		if own == nil {
			given.unsafe = given.unsafe || into.others != nil
			into.add(given)
			continue
		}
		own.count += given.count
		own.samples += given.samples
		own.unsafe = own.unsafe || given.unsafe
		m.mergePlaces(own.values, given.values)
	}
	if from.others != nil {
		m.mergePlaces(into.otherValues(), from.others)
	}
	if into.isMap || from.isMap {
		m.makeMap(into)
	}
}

func (m *merger) makeMap(o *object) {
	for _, member := range o.members {
		m.mergePlaces(o.otherValues(), member.values)
	}
	o.isMap, o.members, o.byName = true, nil, nil
}

// mergePlaces leaves from unfit for use.
func (m *merger) mergePlaces(into, from *place) {
	into.nulls = into.nulls || from.nulls
	into.scalars.absorb(from.scalars)
	if into.item == nil {
		into.item = from.item
	} else if from.item != nil {
		m.mergePlaces(into.item, from.item)
	}
	if into.object == nil {
		into.object = from.object
	} else if from.object != nil {
		m.pending = append(m.pending, [2]*object{into.object, from.object})
	}
}
