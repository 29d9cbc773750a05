package fromschema

import "slices"

const (
	// maxTests bounds the conditions on one place, and so those of the whole type.
	maxTests = 1000
	// maxNesting is how deep the translator goes into schemas.
	maxNesting = 500
)

// A verdict brackets a schema between two conditions, since no expression says all that it can.
// Both rely on what is known of the place, so they hold for bodies that are otherwise valid.
type verdict struct {
	necessary  *condition // holds of every value that the schema accepts
	sufficient *condition // holds of no other; a negation needs it
	exact      bool       // the two are the same
}

var unknown = verdict{necessary: always, sufficient: never}

func exactly(c *condition) verdict { return verdict{c, c, true} }

// apply puts both conditions through a function that keeps their order of strength.
func (v verdict) apply(f func(*condition) *condition) verdict {
	if v.exact {
		return exactly(f(v.necessary))
	}
	return settle(f(v.necessary), f(v.sufficient))
}

func settle(necessary, sufficient *condition) verdict {
	if necessary == never || sufficient == always {
		return exactly(truth(sufficient == always))
	}
	return verdict{necessary: necessary, sufficient: sufficient}
}

func (v verdict) negated() verdict {
	if v.exact {
		return exactly(not(v.necessary))
	}
	return verdict{necessary: not(v.sufficient), sufficient: not(v.necessary)}
}

func allOf(verdicts ...verdict) verdict { return join(and, verdicts) }
func anyOf(verdicts ...verdict) verdict { return join(or, verdicts) }

func join(connective func(...*condition) *condition, verdicts []verdict) verdict {
	var necessary, sufficient []*condition
	exact := true
	for _, v := range verdicts {
		necessary, sufficient, exact = append(necessary, v.necessary), append(sufficient, v.sufficient), exact && v.exact
	}
	if exact {
		return exactly(connective(necessary...))
	}
	return settle(connective(necessary...), connective(sufficient...))
}

// A task is one schema at one place.
type task struct {
	*schema
	place *place
	// quiet is set under "not" and "if", where a rule is no demand. What cannot be said there
	// is noted once, for the whole keyword.
	quiet bool
	// excluded are the kinds that the schemas around this one have ruled out.
	excluded kindSet
}

// possible returns the kinds that are left once the schema's type has been tested.
func (t task) possible() kindSet { return t.place.kinds & t.kinds &^ t.excluded }

// on returns the task of a schema that t applies to the same value.
func (t task) on(s *schema) task { return task{s, t.place, t.quiet, t.place.kinds &^ t.possible()} }

func (t task) quietly(s *schema) task { return task{s, t.place, true, t.place.kinds &^ t.possible()} }

// gap notes a rule that no condition can say.
func (t task) gap(rule string) verdict {
	if !t.quiet {
		t.place.gap(rule)
	}
	return unknown
}

// noting notes the rule unless the verdict is exact.
func (t task) noting(rule *value, v verdict) verdict {
	if !v.exact {
		t.gap(rule.rule())
	}
	return v
}

// A translator turns schemas into conditions.
type translator struct {
	*expander
	verdicts  map[task]verdict
	active    map[task]bool
	reentered map[task]bool
	inside    map[*notes]*place // stands for all that lies within an ANY
	constants map[constant]*place
}

func newTranslator(e *expander) *translator {
	return &translator{
		expander: e, verdicts: map[task]verdict{}, active: map[task]bool{}, reentered: map[task]bool{},
		inside: map[*notes]*place{}, constants: map[constant]*place{},
	}
}

// checks returns the CHECK clauses of the body, and leaves notes of what they do not enforce.
func (tr *translator) checks(root *schema, body *place) (checks []string) {
	for _, clause := range tr.translate(task{schema: root, place: body}).necessary.clauses() {
		if text, _ := clause.write(scope{}); len(text) <= maxCheckSize {
			checks = append(checks, text)
		} else {
			body.gap("a condition that is too long for a CHECK")
		}
	}
	return withoutRepeats(checks)
}

// translate returns the verdict on a value that is there and is not null.
func (tr *translator) translate(t task) verdict {
	tr.spend(1)
	if t.schema == nil {
		return exactly(always)
	}
	if v, known := tr.verdicts[t]; known {
		tr.spend(v.necessary.size + v.sufficient.size)
		return v
	}
	if tr.active[t] {
		tr.reentered[t] = true
		return unknown
	}
	if tr.exhausted() || len(tr.active) > maxNesting {
		return t.gap("rules that are nested too deeply")
	}
	tr.active[t] = true
	v := tr.translateAnew(t)
	delete(tr.active, t)
	if tr.reentered[t] && v.necessary != always {
		t.gap("the checks on it, where it recurs within itself")
	}
	tr.spend(20 + v.necessary.size + v.sufficient.size)
	v = t.limit(v)
	tr.verdicts[t] = v
	return v
}

// limit keeps the conditions of a verdict to a size that a type can hold.
func (t task) limit(v verdict) verdict {
	if loose := v.necessary.loosen(maxTests); loose != v.necessary {
		t.gap("some rules within it, which would take too many checks")
		v.necessary, v.exact = loose, false
	}
	if v.sufficient.size > maxTests || v.sufficient.depth > maxDepth {
		v.sufficient, v.exact = never, false
	}
	return v
}

func (tr *translator) translateAnew(t task) verdict {
	if t.place.allowed != nil {
		if v := tr.translateEnum(t); v.exact {
			return v
		}
	}
	kinds := t.possible()
	if kinds == 0 {
		return exactly(never)
	}
	verdicts := []verdict{t.typeRule(), t.constantRule()}
	for _, keyword := range t.opaque {
		verdicts = append(verdicts, t.gap(keyword.rule()))
	}
	if kinds.has(numberKinds) {
		verdicts = append(verdicts, t.onlyFor(numberKinds, t.numberRules()))
	}
	if kinds.has(stringKind) {
		verdicts = append(verdicts, t.onlyFor(stringKind, t.stringRules()))
	}
	if kinds.has(arrayKind) {
		verdicts = append(verdicts, t.onlyFor(arrayKind, tr.arrayRules(t)))
	}
	if kinds.has(objectKind) {
		verdicts = append(verdicts, t.onlyForObjects(tr.objectRules(t)))
	}
	return allOf(append(verdicts, tr.applicators(t))...)
}

// translateEnum tries each value of an ENUM, which decides even rules that no expression can say.
func (tr *translator) translateEnum(t task) verdict {
	var passing []constant
	for _, text := range t.place.field.Values() {
		c := constant{kind: stringKind, text: text}
		v := tr.decide(t.schema, c)
		if !v.exact {
			return unknown
		}
		if v.necessary == always {
			passing = append(passing, c)
		}
	}
	if len(passing) == len(t.place.field.Values()) {
		return exactly(always)
	}
	return t.place.isAmong(passing)
}

// decide returns the verdict on one string or on null, which is always, never or unknown.
func (tr *translator) decide(s *schema, c constant) verdict {
	if tr.constants[c] == nil {
		tr.constants[c] = &place{kinds: c.kind, constant: &c}
	}
	return tr.translate(task{schema: s, place: tr.constants[c], quiet: true})
}

// applicators translates the keywords that apply other schemas to the same value.
func (tr *translator) applicators(t task) verdict {
	verdicts := tr.translateEach(t, t.allOf)
	if t.anyOf != nil {
		verdicts = append(verdicts, anyOf(tr.translateEach(t, t.anyOf)...))
	}
	if t.oneOf != nil {
		verdicts = append(verdicts, anyOf(tr.translateEach(t, t.oneOf)...), tr.atMostOne(t))
	}
	if t.not != nil {
		verdicts = append(verdicts, t.noting(t.not.at, tr.translate(t.quietly(t.not)).negated()))
	}
	if t.ifSchema != nil {
		premise := tr.translate(t.quietly(t.ifSchema))
		then, orElse := tr.translate(t.on(t.then)), tr.translate(t.on(t.orElse))
		if !premise.exact && (then.necessary != always || orElse.necessary != always) {
			t.gap(t.ifSchema.at.rule())
		}
		verdicts = append(verdicts, anyOf(premise.negated(), then), anyOf(premise, orElse))
	}
	return allOf(verdicts...)
}

func (tr *translator) translateEach(t task, schemas []*schema) (verdicts []verdict) {
	for _, s := range schemas {
		verdicts = append(verdicts, tr.translate(t.on(s)))
	}
	return verdicts
}

// atMostOne is what oneOf adds to anyOf. Usually no two of its schemas overlap, and it is nothing.
func (tr *translator) atMostOne(t task) verdict {
	const maxPairs = 50
	const rule = "that only one schema of a oneOf fits"
	possible := slices.DeleteFunc(slices.Clone(t.oneOf), func(s *schema) bool { return tr.translate(t.on(s)).necessary == never })
	var pairs []verdict
	for i, x := range possible {
		for _, y := range possible[:i] {
			if !tr.overlap(x, y, t.possible()) {
				continue
			}
			if len(pairs) == maxPairs {
				return t.gap(rule)
			}
			pairs = append(pairs, allOf(tr.translate(t.on(x)), tr.translate(t.on(y))).negated())
		}
	}
	v := allOf(pairs...)
	if !v.exact {
		t.gap(rule)
	}
	return v
}
