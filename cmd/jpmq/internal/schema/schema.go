// Package schema writes a message type as JSON Schema, draft 2020-12.
//
// The schema accepts the JSON bodies that the broker does, as far as a schema can see: it
// is applied to a parsed value, and so knows nothing of how a number or a key was written.
// Every rule is an assertion. None is left to "format", which validators may ignore.
package schema

import (
	"bytes"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/typesys"
)

// A DATE lies from the start of the year 0000 to before 10000. These are in seconds since 1970.
const firstSecond, endSecond = -62_167_219_200, 253_402_300_800

// sharedScalars are long, and so are written once, in $defs.
var sharedScalars = map[typesys.Kind]object{
	typesys.Date: {{"description", typesys.DateForms}, {"type", "string"}, {"pattern", date}},
	typesys.Decimal: {
		{"description", "a number, or a text such as 409.94, of at most 34 significant digits"},
		{"type", []string{"number", "string"}},
		{"pattern", decimalText},
		{"not", object{{"type", "string"}, {"pattern", tooManyDigits}}},
	},
}

// Of returns the schema of t, indented. That of a subtype includes all that it inherits.
// A schema cannot enforce a CHECK, so its description lists them.
func Of(t *typesys.Type) ([]byte, error) {
	b := builder{root: t.Root, nodes: t.Nodes(), sharedKeys: map[typesys.Kind]string{}}
	top := object{{"$schema", "https://json-schema.org/draft/2020-12/schema"}, {"title", t.Name}}
	if text := describe(t); text != "" {
		top = append(top, member{"description", text})
	}
	top = append(top, b.node(t.Root)...)
	var defs object
	for _, n := range b.nodes[1:] {
		defs = append(defs, member{n.Name, b.node(n)})
	}
	for _, kind := range slices.Sorted(maps.Keys(b.sharedKeys)) {
		defs = append(defs, member{b.sharedKeys[kind], sharedScalars[kind]})
	}
	if len(defs) > 0 {
		top = append(top, member{"$defs", defs})
	}
	var out bytes.Buffer
	encoder := newEncoder(&out)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(top)
	return out.Bytes(), err
}

// describe says what the schema's keywords cannot.
func describe(t *typesys.Type) string {
	var lines []string
	if t.Parent != nil {
		lines = append(lines, "A subtype of "+t.Parent.Name+".")
	}
	if len(t.Checks) > 0 {
		lines = append(lines, "The broker also enforces these, which this schema does not:")
	}
	for _, check := range t.Checks {
		lines = append(lines, "CHECK "+check.Text)
	}
	return strings.Join(lines, "\n")
}

type builder struct {
	root       *typesys.Node
	nodes      []*typesys.Node
	sharedKeys map[typesys.Kind]string // in $defs, of the sharedScalars that are used
}

func (b *builder) node(n *typesys.Node) object {
	properties, required := object{}, []string{}
	for _, f := range n.Fields {
		properties = append(properties, member{f.Name, b.field(&f)})
		if f.Required() {
			required = append(required, f.Name)
		}
	}
	return object{{"type", "object"}, {"properties", properties}, {"required", required}, {"additionalProperties", n.Open}}
}

// field returns the schema of a field, or of the items of a list or map.
func (b *builder) field(f *typesys.Field) object {
	var choices []object
	switch {
	case f.List:
		choices = []object{{{"type", "array"}, {"items", b.field(f.Item)}}}
	case f.Map:
		choices = []object{{{"type", "object"}, {"additionalProperties", b.field(f.Item)}}}
	case f.Kind == typesys.Any:
		return object{}
	case f.Kind == typesys.Reference:
		choices = b.reference(f)
	case f.Unit != 0:
		choices = []object{dateCount(f.Unit), b.scalar(f)}
	default:
		choices = []object{b.scalar(f)}
	}
	if f.Nullable() {
		choices = append(choices, object{{"type", "null"}})
	}
	if len(choices) == 1 {
		return choices[0]
	}
	return object{{"anyOf", choices}}
}

// dateCount is the schema of a date that is a number of units since 1970.
func dateCount(unit time.Duration) object {
	perSecond := int64(time.Second / unit)
	return object{{"type", "number"}, {"minimum", firstSecond * perSecond}, {"exclusiveMaximum", endSecond * perSecond}}
}

// reference returns the forms that a reference may take, the usual one first.
func (b *builder) reference(f *typesys.Field) []object {
	one := object{{"$ref", "#"}}
	if f.Target != b.root {
		one = refer(f.Target.Name)
	}
	array := object{{"type", "array"}, {"items", one}}
	if f.Min > 0 {
		array = append(array, member{"minItems", f.Min})
	}
	if f.Max >= 0 {
		array = append(array, member{"maxItems", f.Max})
	}
	switch {
	case f.Min > 1:
		return []object{array}
	case f.Many():
		return []object{array, one}
	}
	return []object{one, array}
}

func (b *builder) scalar(f *typesys.Field) object {
	switch f.Kind {
	case typesys.Integer:
		return object{{"type", "integer"}, {"minimum", int64(math.MinInt64)}, {"maximum", int64(math.MaxInt64)}}
	case typesys.Real:
		return object{{"type", "number"}, {"minimum", -math.MaxFloat64}, {"maximum", math.MaxFloat64}}
	case typesys.Boolean:
		return object{{"type", "boolean"}}
	case typesys.Binary:
		return object{{"type", "string"}, {"contentEncoding", "base64"}, {"pattern", base64}}
	case typesys.Ident:
		return object{{"type", []string{"string", "integer"}}}
	case typesys.Enum:
		return object{{"type", "string"}, {"enum", f.Values()}}
	case typesys.Date, typesys.Decimal:
		return b.shared(f.Kind)
	default:
		return object{{"type", "string"}}
	}
}

// shared refers to one of sharedScalars, under a key that no node has.
func (b *builder) shared(kind typesys.Kind) object {
	if b.sharedKeys[kind] == "" {
		key := kind.String()
		for hasNode(b.nodes, key) {
			key += "_"
		}
		b.sharedKeys[kind] = key
	}
	return refer(b.sharedKeys[kind])
}

// refer points into $defs. The key is escaped twice: for a JSON pointer, and for a URL.
func refer(key string) object {
	return object{{"$ref", "#/$defs/" + url.PathEscape(strings.NewReplacer("~", "~0", "/", "~1").Replace(key))}}
}

func hasNode(nodes []*typesys.Node, name string) bool {
	return slices.ContainsFunc(nodes, func(n *typesys.Node) bool { return n.Name == name })
}
