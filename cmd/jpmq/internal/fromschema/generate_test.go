package fromschema_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
)

type object = map[string]any

// A generator makes schemas and bodies from so few names and values that they often meet.
type generator struct {
	*rand.Rand
	draft7 bool
	// plain keeps to what a type can enforce in full: typed values, no null, and no rule that is only noted.
	plain bool
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

var (
	names   = []string{"a", "b", "end", "ship-to"}
	texts   = []any{"", "a", "ab", "it's", "a_%b", "é😀", "7", "2026-01-31", "2026-01-31T09:30:00Z", "a\nb"}
	numbers = []any{
		json.Number("0"), json.Number("1"), json.Number("-3"), json.Number("2.0"), json.Number("6"), json.Number("0.1"),
		json.Number("0.3"), json.Number("-2.5"), json.Number("1e3"), json.Number("4503599627370497"),
	}
	typeNames = []string{"boolean", "integer", "number", "string", "array", "object"}
)

func (g *generator) document() object {
	root := g.typed("object", 3)
	root["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	if g.draft7 {
		root["$schema"] = "http://json-schema.org/draft-07/schema#"
	}
	root["definitions"] = object{"x": g.typed(pick(g, typeNames...), 1), "y": g.typed("object", 1)}
	return root
}

// part returns the schema of a property or an item. Only those refer to others, so every cycle makes progress.
func (g *generator) part(depth int) any {
	switch n := g.IntN(12); {
	case g.plain || n > 4:
		return g.typed(pick(g, typeNames...), depth)
	case n == 0:
		return g.IntN(3) > 0
	case n == 1:
		s := g.rules(pick(g, typeNames...), 0)
		s["$ref"] = pick(g, "#", "#/definitions/x", "#/definitions/y")
		return s
	case n == 2:
		return object{pick(g, "anyOf", "oneOf", "allOf"): []any{g.part(depth - 1), g.part(depth - 1)}}
	case n == 3:
		return g.rules(pick(g, typeNames...), depth)
	}
	kind := pick(g, typeNames...)
	s := g.rules(kind, depth)
	s["type"] = slices.Compact([]string{kind, pick(g, "null", "null", pick(g, typeNames...))})
	return s
}

func (g *generator) typed(kind string, depth int) object {
	s := g.rules(kind, depth)
	s["type"] = kind
	return s
}

func (g *generator) rules(kind string, depth int) object {
	s := object{}
	maybe := func(oneIn int, keyword string, value func() any) {
		if g.IntN(oneIn) == 0 {
			s[keyword] = value()
		}
	}
	rarely := func(keyword string, value func() any) {
		if !g.plain {
			maybe(9, keyword, value)
		}
	}
	count := func() any { return g.IntN(3) }
	part := func() any { return g.part(depth - 1) }
	someNames := func() any { return slices.Compact([]string{pick(g, names...), pick(g, names...)}) }
	switch {
	case kind == "integer" || kind == "number":
		for _, keyword := range []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "const"} {
			maybe(7, keyword, func() any { return pick(g, numbers...) })
		}
		maybe(6, "multipleOf", func() any { return pick[json.Number](g, "1", "2", "0.1", "1.5") })
	case kind == "string":
		maybe(5, "minLength", count)
		maybe(5, "maxLength", count)
		maybe(5, "pattern", func() any { return pick(g, "^a", "b$", "_%", "^it's$", "") })
		maybe(4, "enum", func() any { return texts[g.IntN(3) : 4+g.IntN(3)] })
		rarely("pattern", func() any { return pick(g, "^a.*b$", "[0-9]", "^(a|ab)$", "^a+", "a|7") })
		rarely("format", func() any { return pick(g, "date", "date-time", "email") })
	case kind == "array" && depth > 0:
		s["items"] = part()
		maybe(4, "minItems", count)
		maybe(4, "maxItems", count)
		rarely("contains", part)
		rarely(pick(g, "minContains", "maxContains"), count)
		rarely("uniqueItems", func() any { return true })
		rarely("unevaluatedItems", part)
		if tuple := []any{part(), part()}; !g.plain && g.IntN(4) == 0 {
			if s["prefixItems"] = tuple; g.draft7 {
				s["items"], s["additionalItems"] = tuple, s["items"]
			}
		}
	case kind == "object" && depth > 0:
		properties := object{}
		for range g.IntN(4) {
			properties[pick(g, names...)] = part()
		}
		s["properties"] = properties
		maybe(2, "required", someNames)
		maybe(3, "additionalProperties", func() any { return false })
		maybe(8, pick(g, "dependencies", "dependentRequired"), func() any { return object{pick(g, names...): someNames()} })
		rarely("additionalProperties", part)
		rarely("unevaluatedProperties", func() any { return pick(g, false, part()) })
		rarely("patternProperties", func() any { return object{pick(g, "^a", "-", `^\S`): part()} })
		rarely("dependentSchemas", func() any { return object{pick(g, names...): g.rules(kind, depth-1)} })
		rarely(pick(g, "minProperties", "maxProperties"), count)
		rarely("propertyNames", func() any { return object{"maxLength": 3} })
		if !g.draft7 {
			delete(s, "dependencies") // the validator enforces it, though the draft does not have it
		}
	}
	rarely("enum", func() any {
		return []any{pick(g, texts...), pick(g, numbers...), pick[any](g, nil, true, object{}, []any{})}
	})
	if depth > 0 {
		same := func() any { return g.rules(kind, depth-1) }
		maybe(4, pick(g, "allOf", "anyOf", "oneOf"), func() any { return []any{same(), same()} })
		maybe(12, "not", same)
		if g.IntN(8) == 0 {
			s["if"], s[pick(g, "then", "else")], s["then"] = same(), same(), same()
		}
	}
	return s
}

// body returns a value that mostly follows the schema's outline, and keeps its rules only by chance.
func (g *generator) body(root object, schema any, depth int) any {
	s, _ := schema.(object)
	kind, _ := s["type"].(string)
	if kinds, ok := s["type"].([]string); ok {
		kind = pick(g, kinds...)
	}
	switch ref := s["$ref"]; {
	case ref == "#" && depth > 0:
		return g.body(root, root, depth-1)
	case ref != nil && ref != "#" && depth > 0:
		return g.body(root, root["definitions"].(object)[ref.(string)[len("#/definitions/"):]], depth-1)
	case kind == "" || depth < 4 && g.IntN(12) == 0:
		kind = pick(g, typeNames...)
		if !g.plain && g.IntN(5) == 0 {
			kind = "null"
		}
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		if branches, ok := s[keyword].([]any); ok && s["type"] == nil {
			return g.body(root, pick(g, branches...), depth)
		}
	}
	switch kind {
	case "null":
		return nil
	case "boolean":
		return g.IntN(2) == 0
	case "integer", "number":
		return pick(g, numbers...)
	case "string":
		return pick(g, texts...)
	case "array":
		items := []any{}
		for range g.IntN(4) * min(max(depth, 0), 1) {
			items = append(items, g.body(root, s["items"], depth-1))
		}
		return items
	}
	members := object{}
	properties, _ := s["properties"].(object)
	for _, name := range names {
		if depth > 0 && (properties[name] != nil && g.IntN(4) > 0 || g.IntN(4) == 0) {
			members[name] = g.body(root, properties[name], depth-1)
		}
	}
	return members
}
