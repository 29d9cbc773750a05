package fromschema

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/typesys"
)

// An ANY takes its kind from its use, and is NULL where it has another. These tests use it so.
var (
	isBoolean = test("($ = TRUE)", "IS NOT", "NULL")
	isNumber  = test("ABS($)", "IS NOT", "NULL")
	isString  = test("LENGTH($)", "IS NOT", "NULL")
	isInteger = test("$ - FLOOR($)", "=", "0")
)

// isOfKind returns the verdict on whether the value is of one of the kinds, given that it is
// of one of those known.
func isOfKind(kinds, known kindSet) verdict {
	kinds &= known
	switch {
	case kinds == known:
		return exactly(always)
	case kinds.has(containerKinds):
		// No expression tells an array from an object, so all that is known of them is what they are not.
		v := isOfKind(known&^kinds&scalarKinds, known).negated()
		if !(known & containerKinds).within(kinds) {
			v = verdict{necessary: v.necessary, sufficient: isOfKind(kinds&scalarKinds, known).sufficient}
		}
		return v
	}
	number := isNumber
	if known.within(numberKinds) {
		number = always
	}
	switch kinds & numberKinds {
	case 0:
		number = never
	case known & numberKinds:
	case integerKind:
		number = and(number, isInteger)
	default:
		number = and(number, not(isInteger))
	}
	return exactly(or(and(truth(kinds.has(booleanKind)), isBoolean), number, and(truth(kinds.has(stringKind)), isString)))
}

func (t task) typeRule() verdict {
	v := isOfKind(t.kinds, t.place.kinds&^t.excluded)
	if !v.exact {
		t.gap("an array is not told from an object")
	}
	return v
}

// onlyFor limits rules to the kinds that they are about: any other value passes them.
func (t task) onlyFor(kinds kindSet, rules verdict) verdict {
	return anyOf(isOfKind(kinds, t.possible()).negated(), rules)
}

func (t task) constantRule() verdict {
	switch {
	case t.constants == nil:
		return exactly(always)
	case t.place.constant != nil:
		return exactly(truth(t.constants.has[*t.place.constant]))
	}
	return t.noting(t.listing, t.place.isAmong(t.constants.list))
}

// isAmong returns the verdict on whether the value is one of the constants.
func (p *place) isAmong(constants []constant) verdict {
	literals := map[kindSet][]string{}
	var doubtful kindSet
	for _, c := range constants {
		literal, ok := p.literal(c)
		switch {
		case !c.kind.has(p.kinds), p.allowed != nil && !p.allowed[c.text]:
		case !ok:
			doubtful |= c.kind
		case c.kind.has(numberKinds):
			literals[numberKinds] = append(literals[numberKinds], literal)
		default:
			literals[c.kind] = append(literals[c.kind], literal)
		}
	}
	verdicts := []verdict{allOf(isOfKind(doubtful, p.kinds), unknown)}
	for _, kinds := range []kindSet{booleanKind, numberKinds, stringKind} {
		switch list := literals[kinds]; len(list) {
		case 0:
		case 1:
			verdicts = append(verdicts, allOf(isOfKind(kinds, p.kinds), exactly(test(itself, "=", list[0]))))
		default:
			verdicts = append(verdicts, allOf(isOfKind(kinds, p.kinds), exactly(test(itself, "IN", "("+strings.Join(list, ", ")+")"))))
		}
	}
	return anyOf(verdicts...)
}

// literal writes a constant so that it can be compared with the value here.
func (p *place) literal(c constant) (string, bool) {
	switch {
	case c.vague:
		return "", false
	case c.kind == stringKind:
		return grammar.SpellText(c.text), isSpellable(c.text) && p.field.Kind != typesys.Date
	case c.kind.has(numberKinds):
		n, _ := decimal.Parse(c.text)
		return p.numeral(n)
	}
	return strings.ToUpper(c.text), true
}

// numeral fails for a number that would be rounded in a comparison with the value here.
func (p *place) numeral(n decimal.Decimal) (string, bool) {
	if p.field.Kind == typesys.Decimal {
		return n.String(), true
	}
	if whole, fits := n.Int64(); fits && p.field.Kind == typesys.Integer {
		return strconv.FormatInt(whole, 10), whole != math.MinInt64
	}
	nearest := n.Float64()
	shortest, _ := decimal.FromFloat(nearest, 64)
	if math.Abs(nearest) < 1<<53 {
		return n.String(), shortest == n
	}
	return strconv.FormatFloat(nearest, 'e', -1, 64), shortest == n && p.field.Kind == typesys.Real
}

func (t task) numberRules() verdict {
	var verdicts []verdict
	for _, b := range t.bounds {
		verdicts = append(verdicts, t.noting(b.limit, t.place.keeps(b)))
	}
	if t.multipleOf != nil {
		verdicts = append(verdicts, t.noting(t.multipleOf, t.place.isMultiple(t.multipleOf)))
	}
	return allOf(verdicts...)
}

func (p *place) keeps(b bound) verdict {
	n, ok := b.limit.number()
	if whole, fits := n.Int64(); fits && p.field.Kind == typesys.Integer {
		if whole == math.MinInt64 && b.relation == ">=" || whole == math.MaxInt64 && b.relation == "<=" {
			return exactly(always)
		}
	}
	limit, canCompare := p.numeral(n)
	if !ok || !canCompare {
		return unknown
	}
	return exactly(test(itself, b.relation, limit))
}

func (p *place) isMultiple(of *value) verdict {
	n, ok := of.number()
	whole, fits := n.Int64()
	switch isInteger := p.field.Kind == typesys.Integer; {
	case !ok:
		return unknown
	case isInteger && whole == 1:
		return exactly(always)
	case isInteger && fits, p.field.Kind == typesys.Decimal:
		return exactly(test(function("$ % "+n.String()), "=", "0"))
	}
	return exactly(test(function("CAST($ AS DECIMAL) % "+n.String()), "=", "0"))
}

func (t task) stringRules() verdict {
	verdicts := []verdict{t.countRules(t.length, t.place.hasLength)}
	if t.pattern != nil {
		verdicts = append(verdicts, t.noting(t.pattern, t.place.matches(t.pattern.text)))
	}
	switch isDate := t.place.field.Kind == typesys.Date; {
	case t.format == nil:
	case isDate && t.assertsDate() && !t.quiet:
		verdicts = append(verdicts, unknown) // the caveat on DATE says what is left
	case t.assertsFormat:
		verdicts = append(verdicts, t.gap(t.format.rule()))
	case t.namesDate() && t.place.field.Kind == typesys.String && !t.quiet:
		t.place.notes.remark("or DATE: in this draft, " + t.format.rule() + " demands nothing")
	default:
		t.gap(t.format.rule()) // only an annotation, but a reader may take it for a rule
	}
	return allOf(verdicts...)
}

// countRules holds a count against both ends of a span.
func (t task) countRules(s span, compare func(relation string, limit int) verdict) verdict {
	var verdicts []verdict
	if s.least != nil && s.least.count() > 0 {
		verdicts = append(verdicts, t.noting(s.least, compare(">=", s.least.count())))
	}
	if s.most != nil {
		verdicts = append(verdicts, t.noting(s.most, compare("<=", s.most.count())))
	}
	return allOf(verdicts...)
}

func (p *place) hasLength(relation string, limit int) verdict {
	switch {
	case p.constant != nil:
		length := utf8.RuneCountInString(p.constant.text)
		return exactly(truth(length == limit || length > limit == (relation == ">=")))
	case p.field.Kind == typesys.Date:
		return unknown
	}
	return exactly(test("LENGTH($)", relation, strconv.Itoa(limit)))
}

func (p *place) matches(pattern string) verdict {
	if p.constant != nil {
		if compiled := compilePattern(pattern); compiled != nil {
			return exactly(truth(compiled.MatchString(p.constant.text)))
		}
		return unknown
	}
	c, exact := like(pattern)
	switch {
	case p.field.Kind == typesys.Date:
		return unknown
	case exact:
		return exactly(c)
	}
	return verdict{necessary: c, sufficient: never}
}
