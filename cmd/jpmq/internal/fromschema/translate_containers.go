package fromschema

import (
	"slices"
	"strconv"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetext"
)

const (
	countPresent function = "COUNT($)" // which passes over nulls
	countAll     function = "COUNT(SELECT 1 FROM each IN $)"
)

// A part is a property or an item, and what a schema demands of it.
type part struct {
	place    *place
	schemas  []*schema
	optional bool // it may be absent from a valid body
	required bool // by this schema
}

// translatePart returns the verdict on a value that may be null or absent. An expression cannot
// tell those apart, so it is not exact where both can happen and the schema takes only one.
func (tr *translator) translatePart(t task, p part) verdict {
	var ifPresent, ifNull []verdict
	for _, s := range p.schemas {
		ifPresent = append(ifPresent, tr.translate(task{schema: s, place: p.place, quiet: t.quiet}))
		ifNull = append(ifNull, tr.decide(s, constant{kind: nullKind, text: "null"}))
	}
	present, null, absent := allOf(ifPresent...), allOf(ifNull...), exactly(truth(!p.required))
	switch {
	case !p.place.nullable && !p.optional:
		return present
	case !p.place.nullable:
		null = absent
	case p.optional && null != absent:
		if p.required && !t.quiet {
			p.place.gap(requiredOrNull)
		}
		null = unknown
	}
	switch {
	case !null.exact:
		return settle(unlessNull(present.necessary), and(isNotNull, present.sufficient))
	case null.necessary == always:
		return present.apply(unlessNull)
	}
	return allOf(exactly(isNotNull), present)
}

// within returns the place of whatever lies in an ANY.
func (tr *translator) within(p *place) *place {
	if tr.inside[p.notes] == nil {
		inner := &place{nullable: true, optional: true, notes: p.notes, isInner: true}
		inner.becomeAny("")
		tr.inside[p.notes] = inner
	}
	return tr.inside[p.notes]
}

func (p *place) hasCount(relation string, limit int) verdict {
	switch {
	case p.item == nil:
		return unknown
	case p.item.nullable:
		return exactly(test(countAll, relation, strconv.Itoa(limit)))
	}
	return exactly(test(countPresent, relation, strconv.Itoa(limit)))
}

// everyItem returns the verdict on all the items of a list, or all the values of a map.
func (tr *translator) everyItem(t task, s *schema) verdict {
	return tr.translatePart(t, part{place: t.place.item, schemas: []*schema{s}}).apply(forAll)
}

// demands reports whether a schema has any keyword that could reject a value.
func (s *schema) demands() bool {
	if s == nil {
		return false
	}
	return s.kinds != allKinds || slices.ContainsFunc(s.at.children, func(keyword *value) bool { return !annotations[keyword.key] })
}

// gaps notes those of the schemas that demand anything.
func (t task) gaps(schemas ...*schema) verdict {
	v := exactly(always)
	for _, s := range schemas {
		if s.demands() {
			v = t.gap(s.at.rule())
		}
	}
	return v
}

func (tr *translator) arrayRules(t task) verdict {
	verdicts := []verdict{t.countRules(t.itemCount, t.place.hasCount), t.gaps(t.unevaluatedItems)}
	if t.uniqueItems != nil {
		verdicts = append(verdicts, t.gap(t.uniqueItems.rule()))
	}
	if t.place.isAny() {
		if t.prefixItems != nil {
			verdicts = append(verdicts, t.gap(t.prefixItems[0].at.parent.rule()))
		}
		if t.contains != nil {
			verdicts = append(verdicts, t.gap(t.contains.at.rule()))
		}
		return allOf(append(verdicts, t.gaps(t.items))...)
	}
	for i, s := range t.prefixItems {
		verdicts = append(verdicts, tr.itemAt(t, i, s))
	}
	if t.items != nil {
		verdicts = append(verdicts, tr.laterItems(t))
	}
	if t.contains != nil {
		verdicts = append(verdicts, tr.containsRule(t))
	}
	return allOf(verdicts...)
}

func (tr *translator) itemAt(t task, i int, s *schema) verdict {
	item := tr.translatePart(t, part{place: t.place.item, schemas: []*schema{s}})
	item = item.apply(func(c *condition) *condition { return descend("["+strconv.Itoa(i)+"]", c) })
	if least := t.itemCount.least; least != nil && i < least.count() {
		return item
	}
	return anyOf(t.place.hasCount("<=", i), item)
}

// laterItems returns the verdict on the items after those of a tuple, which no expression can single out.
func (tr *translator) laterItems(t task) verdict {
	if t.prefixItems == nil {
		return tr.everyItem(t, t.items)
	}
	if t.items.kinds == 0 {
		return t.place.hasCount("<=", len(t.prefixItems))
	}
	if all := tr.everyItem(t, t.items); all.sufficient == always {
		return all
	}
	return t.gap(t.items.at.rule())
}

func (tr *translator) containsRule(t task) verdict {
	some := tr.translatePart(t.quietly(t.schema), part{place: t.place.item, schemas: []*schema{t.contains}}).apply(exists)
	if least := t.containsCount.least; least != nil && least.count() == 0 {
		some = exactly(always)
	}
	counts := t.countRules(t.containsCount, func(relation string, limit int) verdict {
		if relation == ">=" && limit == 1 {
			return exactly(always)
		}
		return unknown
	})
	return allOf(t.noting(t.contains.at, some), counts)
}

func (tr *translator) objectRules(t task) verdict {
	verdicts := []verdict{t.countRules(t.propertyCount, t.place.hasCount), tr.otherPropertyRules(t)}
	if t.propertyNames.demands() {
		verdicts = append(verdicts, t.gap(t.propertyNames.at.rule()))
	}
	names := slices.Concat(t.names, t.required)
	if hasRulesForOthers := t.patterns != nil || t.additional != nil || t.unevaluated != nil; hasRulesForOthers && t.place.node != nil {
		names = append(names, t.place.node.FieldNames()...)
	}
	for _, name := range withoutRepeats(names) {
		schemas, complete := tr.schemasOfProperty(t.schema, name)
		if !complete {
			verdicts = append(verdicts, t.gap("which of patternProperties and unevaluatedProperties apply"))
		}
		verdicts = append(verdicts, tr.propertyRule(t, name, schemas, tr.summarize(t.schema).required[name]))
	}
	for _, d := range t.dependencies {
		verdicts = append(verdicts, tr.dependencyRule(t, d))
	}
	return allOf(verdicts...)
}

func (tr *translator) propertyRule(t task, name string, schemas []*schema, required bool) verdict {
	tr.spend(5)
	var p *place
	switch n := t.place.node; {
	case n != nil && n.places[name] == nil && !n.Open:
		return exactly(truth(!required))
	case n != nil:
		p = n.places[name]
	case t.place.isAny() && typetext.CheckName(name) == nil:
		p = tr.within(t.place)
	}
	if p == nil && !required && !slices.ContainsFunc(schemas, (*schema).demands) {
		return exactly(always)
	}
	if p == nil {
		return t.gap(quoteRule("the rules on the property", name))
	}
	v := tr.translatePart(t, part{place: p, schemas: schemas, optional: p.optional, required: required})
	if required && t.possible().has(arrayKind) {
		t.gap(quoteRule("required", name))
		ifPresent := tr.translatePart(t, part{place: p, schemas: schemas, optional: true})
		v = verdict{necessary: ifPresent.necessary, sufficient: v.sufficient}
	}
	return v.apply(func(c *condition) *condition { return descend(fieldStep(name), c) })
}

// onlyForObjects is onlyFor where an object may not be told from an array. To a path all the
// properties of an array are absent, and propertyRule then lets an absent one pass.
func (t task) onlyForObjects(rules verdict) verdict {
	if t.possible().has(arrayKind) {
		return rules
	}
	return t.onlyFor(objectKind, rules)
}

// otherPropertyRules returns the verdict on the properties that have no field.
func (tr *translator) otherPropertyRules(t task) verdict {
	others := t.additional
	if others == nil {
		others = t.unevaluated
	}
	schemas := []*schema{others}
	for _, p := range t.patterns {
		schemas = append(schemas, p.schema)
	}
	switch {
	case t.place.node != nil && !t.place.node.Open:
		return exactly(always)
	case t.place.item != nil && t.patterns == nil && len(tr.summarize(t.schema).mentioned) == 0 && others == tr.schemaOfOthers(t.schema):
		return tr.everyItem(t, others)
	case t.place.item != nil && !slices.ContainsFunc(schemas, func(s *schema) bool { return tr.everyItem(t.quietly(t.schema), s).sufficient != always }):
		return exactly(always)
	}
	v := t.gaps(others)
	if slices.ContainsFunc(schemas[1:], (*schema).demands) {
		v = t.gap(t.at.byKey["patternProperties"].rule())
	}
	return v
}

func (tr *translator) dependencyRule(t task, d dependency) verdict {
	consequences := []verdict{tr.translate(t.on(d.schema))}
	for _, name := range d.required {
		consequences = append(consequences, tr.propertyRule(t, name, nil, true))
	}
	present := tr.propertyRule(t.quietly(t.schema), d.at.key, nil, true)
	if !present.exact {
		t.gap(quoteRule("the dependencies of", d.at.key))
	}
	return anyOf(present.negated(), allOf(consequences...))
}
