package infer

import "regexp"

// dataKey matches what nobody names a field: a number, a date, an address, a path or an id.
var dataKey = regexp.MustCompile(`^\d|\d{4}|.@|/|[-_:]\d+$|_[A-Za-z0-9]*\d[A-Za-z]+\d`)

// A keyCensus counts an object's keys by how they recur.
type keyCensus struct {
	keys     int
	dataLike int
	once     int // in a single map
	usual    int // in most maps
	given    int // keys in all maps together
}

func (o *object) census() keyCensus {
	c := keyCensus{keys: len(o.members)}
	for _, m := range o.members {
		c.given += m.count
		if dataKey.MatchString(m.name) {
			c.dataLike++
		}
		if m.count == 1 {
			c.once++
		}
		if 3*m.count > 2*o.count {
			c.usual++
		}
	}
	return c
}

// keysAreData tells a map from a record, given the name of the field that holds it. When in
// doubt it is a record, since an open node rejects less than a map does.
func (o *object) keysAreData(name string) bool {
	const several, many, countless = 5, 24, 64
	c := o.census()
	sparse := 3*c.given <= c.keys*o.count
	stillGrowing := 2*c.once >= c.keys
	switch {
	case o.pruned, o.repeats:
		return false
	case c.keys == 0:
		return o.others != nil
	case o.count > 1 && c.usual == c.keys:
		return false
	case 2*c.dataLike > c.keys:
		return true
	case !o.valuesAreAlike():
		return c.keys >= countless && sparse && stillGrowing && c.usual == 0
	case endsIn(name, tagWords) && o.members[0].values.scalars.has(isText):
		return true
	case c.keys >= many && sparse, c.keys >= countless:
		return stillGrowing || c.usual == 0
	}
	return c.keys >= several && sparse && c.usual == 0
}

// valuesAreAlike reports whether all keys have one sort of value. Maps are of one sort if
// half of them share a key.
func (o *object) valuesAreAlike() bool {
	var pooled scalars
	var forms formSet
	objects, mostShared, shared := 0, 0, map[string]int{}
	for _, m := range o.members {
		forms |= m.values.forms()
		pooled.absorb(m.values.scalars)
		if m.values.object == nil {
			continue
		}
		objects++
		for _, inner := range m.values.object.current().members {
			shared[inner.name]++
			mostShared = max(mostShared, shared[inner.name])
		}
	}
	switch forms {
	case scalarForm:
		categories := pooled.traits & categoryTraits
		return categories == isText || categories == isNumber || categories == isBoolean
	case objectForm:
		return 2*mostShared >= objects
	}
	return forms == listForm
}
