package fromschema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// maxAlternatives bounds those of one value. Where there would be more, a rule is left out,
// which only lets more pass. The translator sees every rule all the same.
const maxAlternatives = 2000

// An alternative is one way for a value to be valid: it keeps the own keywords of some schemas.
// It may allow more than those do, but never less.
type alternative struct {
	schemas   []*schema // without repeats
	kinds     kindSet
	constants *constantSet // nil if any value of those kinds will do
}

// A choice is the alternatives of which a valid value fits at least one.
type choice []alternative

var anything = choice{{kinds: allKinds}}

func (c choice) kinds() (kinds kindSet) {
	for _, a := range c {
		kinds |= a.kinds
	}
	return kinds
}

// only returns the alternatives that allow one of the kinds.
func (c choice) only(kinds kindSet) choice {
	return slices.DeleteFunc(slices.Clone(c), func(a alternative) bool { return !a.kinds.has(kinds) })
}

func (c choice) all(holds func(alternative) bool) bool {
	return !slices.ContainsFunc(c, func(a alternative) bool { return !holds(a) })
}

func (a alternative) some(holds func(*schema) bool) bool {
	return slices.ContainsFunc(a.schemas, holds)
}

// key is the same for alternatives of the same schemas.
func (a alternative) key() string {
	var key []byte
	for _, s := range slices.SortedFunc(slices.Values(a.schemas), func(x, y *schema) int { return cmp.Compare(x.id, y.id) }) {
		key = append(strconv.AppendInt(key, int64(s.id), 36), ' ')
	}
	return string(key)
}

func (c choice) key() string {
	var keys []string
	for _, a := range c {
		keys = append(keys, a.key())
	}
	slices.Sort(keys)
	return strings.Join(slices.Compact(keys), "|")
}

// An expander works out choices.
type expander struct {
	*budget
	choices   map[*schema]choice
	summaries map[*schema]*summary
}

func newExpander(work *budget) *expander {
	return &expander{budget: work, choices: map[*schema]choice{}, summaries: map[*schema]*summary{}}
}

// expand returns the choice that a schema leaves. A nil schema allows anything.
func (e *expander) expand(s *schema) choice {
	if s == nil || e.exhausted() {
		return anything
	}
	if c, known := e.choices[s]; known {
		return c
	}
	own := alternative{kinds: s.kinds, constants: s.constants}
	if s.hasOwnRules() {
		own.schemas = []*schema{s}
	}
	c := e.both(anything, choice{own})
	for _, part := range s.allOf {
		c = e.both(c, e.expand(part))
	}
	for _, branches := range [][]*schema{s.anyOf, s.oneOf} {
		if branches != nil {
			c = e.both(c, e.expandAny(branches))
		}
	}
	if s.ifSchema != nil && s.then != nil && s.orElse != nil {
		c = e.both(c, e.either(e.both(e.expand(s.ifSchema), e.expand(s.then)), e.expand(s.orElse)))
	}
	e.choices[s] = c
	return c
}

func (e *expander) expandAny(schemas []*schema) choice {
	var choices []choice
	for _, s := range schemas {
		choices = append(choices, e.expand(s))
	}
	return e.either(choices...)
}

// hasOwnRules is false of a schema that only passes a value on, as one with just a $ref does.
// Leaving those out of alternatives lets all the references to a schema share its node.
func (s *schema) hasOwnRules() bool {
	return s.kinds != allKinds || s.constants != nil || s.bounds != nil || s.multipleOf != nil || s.format != nil ||
		s.pattern != nil || s.length.isSet() || s.items != nil || s.prefixItems != nil || s.shapesObjects()
}

// shapesObjects reports whether the schema has a say in the fields of a node.
func (s *schema) shapesObjects() bool {
	return s.properties != nil || s.patterns != nil || s.additional != nil || s.unevaluated != nil || s.required != nil ||
		s.dependencies != nil || s.not != nil || s.ifSchema != nil
}

// both returns the choice of a value that must fit two.
func (e *expander) both(left, right choice) choice {
	if len(left)*len(right) > maxAlternatives {
		return left
	}
	var c choice
	for _, a := range left {
		for _, b := range right {
			if met := e.meet(a, b); met.kinds != 0 {
				c = append(c, met)
			}
		}
	}
	return c
}

func (e *expander) meet(a, b alternative) alternative {
	e.spend(1 + (1+len(a.schemas))*len(b.schemas))
	met := alternative{kinds: a.kinds & b.kinds}
	if met.kinds == 0 || e.exhausted() {
		return met
	}
	if met.constants = a.constants.intersect(b.constants); met.constants != nil {
		e.spend(len(cmp.Or(a.constants, b.constants).list))
		met.kinds &= met.constants.kinds()
	}
	met.schemas = slices.Clone(a.schemas)
	for _, s := range b.schemas {
		if !slices.Contains(a.schemas, s) {
			met.schemas = append(met.schemas, s)
		}
	}
	return met
}

// either returns the choice of a value that must fit one of several.
func (e *expander) either(choices ...choice) choice {
	var c choice
	seen := map[string]bool{}
	for _, part := range choices {
		for _, a := range part {
			e.spend(3 + len(a.schemas))
			if key := string(rune(a.kinds)) + a.key(); !seen[key] {
				c, seen[key] = append(c, a), true
			}
		}
	}
	if len(c) > maxAlternatives {
		return choice{{kinds: c.kinds()}}
	}
	return c
}

// gather returns the choice of a part of a value, such as a property. Each alternative of the
// value allows what all its schemas allow of that part.
func (e *expander) gather(whole choice, ofPart func(*schema) choice) choice {
	var parts []choice
	for _, a := range whole {
		part := anything
		for _, s := range a.schemas {
			if e.exhausted() {
				return anything
			}
			part = e.both(part, ofPart(s))
		}
		parts = append(parts, part)
	}
	return e.either(parts...)
}

// property returns the choice of the value under a name, if it is there.
func (e *expander) property(objects choice, name string) choice {
	return e.gather(objects, func(s *schema) choice {
		c := anything
		parts, _ := e.schemasOfProperty(s, name)
		for _, part := range parts {
			c = e.both(c, e.expand(part))
		}
		return c
	})
}

// otherProperties returns the choice of the values under names that no schema mentions.
func (e *expander) otherProperties(objects choice) choice {
	return e.gather(objects, func(s *schema) choice {
		others := []*schema{e.schemaOfOthers(s)}
		for _, p := range s.patterns {
			others = append(others, p.schema)
		}
		return e.expandAny(others)
	})
}

// items returns the choice of any item.
func (e *expander) items(arrays choice) choice {
	return e.gather(arrays, func(s *schema) choice {
		if most := s.itemCount.most; most != nil && s.prefixItems != nil && most.count() <= len(s.prefixItems) {
			return e.expandAny(s.prefixItems)
		}
		return e.expandAny(append(slices.Clone(s.prefixItems), s.items))
	})
}

// requires reports whether every object of the alternative has this property.
func (e *expander) requires(a alternative, name string) bool {
	return a.some(func(s *schema) bool { return e.summarize(s).required[name] })
}

// overlap reports whether some value of these kinds might fit both schemas. Objects are told
// apart by one property that both cannot agree on, as in a tagged union.
func (e *expander) overlap(x, y *schema, kinds kindSet) bool {
	for _, a := range e.expand(x) {
		for _, b := range e.expand(y) {
			met := e.meet(a, b)
			met.kinds &= kinds
			if e.exhausted() || met.kinds.has(^objectKind) || met.kinds == objectKind && !e.contradicts(met) {
				return true
			}
		}
	}
	return false
}

func (e *expander) contradicts(object alternative) bool {
	return object.some(func(s *schema) bool {
		return slices.ContainsFunc(s.required, func(name string) bool { return len(e.property(choice{object}, name)) == 0 })
	})
}
