package fromschema

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/typesys/source"
)

// A schema is one JSON object or boolean whose keywords have been checked. The drafts'
// different spellings of a rule come to the same fields.
type schema struct {
	id int
	at *value

	kinds     kindSet // that its type allows
	constants *constantSet
	listing   *value   // the enum or const, for messages
	opaque    []*value // keywords that no type can enforce, and that may apply to any kind

	allOf, anyOf, oneOf         []*schema // allOf includes a $ref
	not, ifSchema, then, orElse *schema

	bounds          []bound
	multipleOf      *value
	length          span
	pattern, format *value
	assertsFormat   bool

	prefixItems      []*schema
	items, contains  *schema
	unevaluatedItems *schema
	itemCount        span
	containsCount    span
	uniqueItems      *value

	names                                  []string // of the properties, in order
	properties                             map[string]*schema
	patterns                               []patternProperty
	additional, unevaluated, propertyNames *schema
	required                               []string
	dependencies                           []dependency
	propertyCount                          span
}

// A bound is a minimum or maximum.
type bound struct {
	relation string // in which a valid number stands to the limit
	limit    *value
}

// A span bounds a count. Either end may be nil.
type span struct{ least, most *value }

func (s span) isSet() bool { return s.least != nil || s.most != nil }

type patternProperty struct {
	pattern *regexp.Regexp // nil if Go cannot read it
	schema  *schema
}

// A dependency is what holds of an object that has some property.
type dependency struct {
	at       *value // its key is that property
	required []string
	schema   *schema
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	namedSchemaKeywords = wordSet("properties patternProperties definitions $defs dependencies dependentSchemas schemas")
	dataKeywords        = wordSet("enum const default examples example")
	// annotations constrain nothing.
	annotations = wordSet(`$schema $id id $anchor $dynamicAnchor $recursiveAnchor $vocabulary $comment $defs definitions title
		description default examples example deprecated readOnly writeOnly contentEncoding contentMediaType contentSchema`)
	laterKeywords = wordSet(`prefixItems unevaluatedItems unevaluatedProperties dependentRequired dependentSchemas
		minContains maxContains $dynamicRef $recursiveRef`)
	earlierKeywords = wordSet("dependencies")
)

// schemaAt returns the one schema for v. It is filled later, so that references may form cycles.
func (r *reader) schemaAt(v *value) *schema {
	if r.schemas[v] == nil {
		r.schemas[v] = &schema{id: len(r.queue), at: v, kinds: allKinds}
		r.queue = append(r.queue, r.schemas[v])
	}
	return r.schemas[v]
}

func (r *reader) fill(s *schema) error {
	switch {
	case s.at.isTrue():
		return nil
	case s.at.kind == booleanKind:
		s.kinds = 0
		return nil
	case s.at.kind != objectKind:
		return s.at.errorf("a schema must be an object, true or false")
	}
	version := s.at.resource.draft
	onlyRef := version <= draft7 && s.at.byKey["$ref"] != nil
	for _, v := range s.at.children {
		switch {
		case annotations[v.key], strings.HasPrefix(v.key, "x-"):
		case onlyRef && v.key != "$ref":
			r.besideRef[v.key] = true
		case version <= draft7 && laterKeywords[v.key], version == draft2020 && earlierKeywords[v.key]:
			r.unknownKeywords[v.key] = true
		default:
			if err := r.readKeyword(s, v); err != nil {
				return err
			}
		}
	}
	if s.at.byKey["nullable"].isTrue() { // OpenAPI's way to add null to a type
		s.kinds |= nullKind
	}
	return nil
}

func (r *reader) readKeyword(s *schema, v *value) (err error) {
	switch v.key {
	case "type":
		s.kinds, err = readType(v)
	case "enum":
		err = expect(v, arrayKind)
		s.restrict(v, v.children)
	case "const":
		s.restrict(v, []*value{v})
	case "$ref":
		err = r.readRef(s, v)
	case "$dynamicRef", "$recursiveRef":
		s.opaque = append(s.opaque, v)
	case "allOf":
		var parts []*schema
		parts, err = r.readSchemas(v)
		s.allOf = append(s.allOf, parts...)
	case "anyOf":
		s.anyOf, err = r.readSchemas(v)
	case "oneOf":
		s.oneOf, err = r.readSchemas(v)
	case "not":
		s.not = r.schemaAt(v)
	case "if":
		s.ifSchema = r.schemaAt(v)
	case "then":
		s.then = r.schemaAt(v)
	case "else":
		s.orElse = r.schemaAt(v)
	case "nullable":
	default:
		err = r.readScalarKeyword(s, v)
	}
	return err
}

func (r *reader) readScalarKeyword(s *schema, v *value) (err error) {
	switch v.key {
	case "minimum":
		err = s.addBound(v, ">", !s.at.byKey["exclusiveMinimum"].isTrue())
	case "maximum":
		err = s.addBound(v, "<", !s.at.byKey["exclusiveMaximum"].isTrue())
	case "exclusiveMinimum", "exclusiveMaximum":
		if v.kind != booleanKind { // as it is in draft 4
			err = s.addBound(v, map[string]string{"exclusiveMinimum": ">", "exclusiveMaximum": "<"}[v.key], false)
		}
	case "multipleOf":
		s.multipleOf, err = v, expect(v, numberKinds)
		if n, ok := v.number(); ok && n.Sign() <= 0 {
			err = v.errorf("multipleOf must be above 0")
		}
	case "minLength":
		s.length.least, err = v, expectCount(v)
	case "maxLength":
		s.length.most, err = v, expectCount(v)
	case "pattern":
		s.pattern, err = v, expect(v, stringKind)
	case "format":
		s.format, err = v, expect(v, stringKind)
		s.assertsFormat = s.at.resource.draft <= draft7
	default:
		err = r.readArrayKeyword(s, v)
	}
	return err
}

func (r *reader) readArrayKeyword(s *schema, v *value) (err error) {
	switch v.key {
	case "prefixItems":
		s.prefixItems, err = r.readSchemas(v)
	case "items":
		if v.kind != arrayKind {
			s.items = r.schemaAt(v)
		} else if len(v.children) > 0 {
			s.prefixItems, err = r.readSchemas(v)
		}
	case "additionalItems":
		if items := s.at.byKey["items"]; items != nil && items.kind == arrayKind {
			s.items = r.schemaAt(v)
		}
	case "unevaluatedItems":
		s.unevaluatedItems = r.schemaAt(v)
	case "contains":
		s.contains = r.schemaAt(v)
	case "minContains":
		s.containsCount.least, err = v, expectCount(v)
	case "maxContains":
		s.containsCount.most, err = v, expectCount(v)
	case "minItems":
		s.itemCount.least, err = v, expectCount(v)
	case "maxItems":
		s.itemCount.most, err = v, expectCount(v)
	case "uniqueItems":
		err = expect(v, booleanKind)
		if v.isTrue() {
			s.uniqueItems = v
		}
	default:
		err = r.readObjectKeyword(s, v)
	}
	return err
}

func (r *reader) readObjectKeyword(s *schema, v *value) (err error) {
	switch v.key {
	case "properties":
		err = expect(v, objectKind)
		s.properties = map[string]*schema{}
		for _, property := range v.children {
			s.names, s.properties[property.key] = append(s.names, property.key), r.schemaAt(property)
		}
	case "patternProperties":
		err = expect(v, objectKind)
		for _, property := range v.children {
			s.patterns = append(s.patterns, patternProperty{compilePattern(property.key), r.schemaAt(property)})
		}
	case "additionalProperties":
		s.additional = r.schemaAt(v)
	case "unevaluatedProperties":
		s.unevaluated = r.schemaAt(v)
	case "propertyNames":
		s.propertyNames = r.schemaAt(v)
	case "required":
		s.required, err = readNames(v)
	case "dependencies", "dependentRequired", "dependentSchemas":
		err = r.readDependencies(s, v)
	case "minProperties":
		s.propertyCount.least, err = v, expectCount(v)
	case "maxProperties":
		s.propertyCount.most, err = v, expectCount(v)
	default:
		r.unknownKeywords[v.key] = true
	}
	return err
}

func (r *reader) readRef(s *schema, v *value) error {
	if err := expect(v, stringKind); err != nil {
		return err
	}
	target, err := r.resolve(v)
	if target != nil {
		s.allOf = append(s.allOf, r.schemaAt(target))
	} else {
		s.opaque, r.unfollowed[v.text] = append(s.opaque, v), true
	}
	return err
}

func (r *reader) readSchemas(v *value) (schemas []*schema, err error) {
	if v.kind != arrayKind || len(v.children) == 0 {
		return nil, v.errorf("%s must be an array of at least one schema", v.key)
	}
	for _, child := range v.children {
		schemas = append(schemas, r.schemaAt(child))
	}
	return schemas, nil
}

func (r *reader) readDependencies(s *schema, v *value) (err error) {
	if err := expect(v, objectKind); err != nil {
		return err
	}
	for _, child := range v.children {
		d := dependency{at: child}
		if child.kind != arrayKind {
			d.schema = r.schemaAt(child)
		} else if d.required, err = readNames(child); err != nil {
			return err
		}
		s.dependencies = append(s.dependencies, d)
	}
	return nil
}

func readType(v *value) (kinds kindSet, err error) {
	names := []*value{v}
	if v.kind == arrayKind {
		names = v.children
	}
	for _, name := range names {
		if name.kind != stringKind || kindsByName[name.text] == 0 {
			return 0, name.errorf(`a type must be "null", "boolean", "integer", "number", "string", "array" or "object"`)
		}
		kinds |= kindsByName[name.text]
	}
	return kinds, nil
}

func readNames(v *value) (names []string, err error) {
	if v.kind != arrayKind || slices.ContainsFunc(v.children, func(name *value) bool { return name.kind != stringKind }) {
		return nil, v.errorf("%s must be an array of property names", source.Quote(v.key))
	}
	for _, name := range v.children {
		names = append(names, name.text)
	}
	return names, nil
}

func (s *schema) restrict(keyword *value, allowed []*value) {
	set := &constantSet{}
	for _, v := range allowed {
		set.add(constantOf(v))
	}
	s.constants, s.listing = set.intersect(s.constants), keyword
}

func (s *schema) addBound(v *value, relation string, orEqual bool) error {
	if orEqual {
		relation += "="
	}
	s.bounds = append(s.bounds, bound{relation, v})
	return expect(v, numberKinds)
}

func expect(v *value, kinds kindSet) error {
	if !v.kind.within(kinds) {
		return v.errorf("%s must be of the type %s", v.key, kinds)
	}
	return nil
}

func expectCount(v *value) error {
	if n, _ := v.number(); v.kind != integerKind || n.Sign() < 0 {
		return v.errorf("%s must be a whole number, and not negative", v.key)
	}
	return nil
}

// count returns a value that has passed expectCount. No body has more of anything than the result's maximum.
func (v *value) count() int {
	n, _ := v.number()
	return int(min(n.Float64(), math.MaxInt32))
}

// inPlace returns the schemas that apply to the same value as s does.
func (s *schema) inPlace() []*schema {
	parts := slices.Concat(s.allOf, s.anyOf, s.oneOf, []*schema{s.not})
	if s.ifSchema != nil {
		parts = append(parts, s.ifSchema, s.then, s.orElse)
	}
	for _, d := range s.dependencies {
		parts = append(parts, d.schema)
	}
	return slices.DeleteFunc(parts, func(part *schema) bool { return part == nil })
}

// checkProgress refuses a schema that applies itself to the same value again, which has no
// meaning, and a chain of them so long that it could only be meant to fill the stack.
func checkProgress(schemas []*schema) error {
	const maxChain, visiting = 100, -1
	heights := make([]int, len(schemas))
	var visit func(s *schema, depth int) error
	visit = func(s *schema, depth int) error {
		switch height := heights[s.id]; {
		case height == visiting:
			return s.at.errorf("this schema refers to itself without going into a property or an item")
		case depth+height > maxChain:
			return s.at.errorf("more than %d schemas apply one another to the same value", maxChain)
		case height > 0:
			return nil
		}
		heights[s.id] = visiting
		tallest := 0
		for _, part := range s.inPlace() {
			if err := visit(part, depth+1); err != nil {
				return err
			}
			tallest = max(tallest, heights[part.id])
		}
		heights[s.id] = tallest + 1
		return nil
	}
	for _, s := range schemas {
		if err := visit(s, 0); err != nil {
			return err
		}
	}
	return nil
}
