// Package schema writes a message type as JSON Schema, draft 2020-12.
//
// The schema accepts the JSON bodies that the broker does, as far as a schema can see: it
// is applied to a parsed value, and so knows nothing of how a number or a key was written.
// Every rule is an assertion. None is left to "format", which validators may ignore.
package schema

import (
	"bytes"
	"encoding/json"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/typesys"
)

// The patterns keep to what ECMA-262, RE2 and PCRE read alike.
const (
	commonDay = `[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`
	leapDay   = `([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29`
	hour      = `([01][0-9]|2[0-3])`
	clock     = hour + `:[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?`
	offset    = `([Zz]|[+-]` + hour + `(:?[0-5][0-9])?)`
	date      = `^(` + commonDay + `|` + leapDay + `)([Tt ]` + clock + offset + `?)?$`

	// Java's matcher recurses for each repeat of a group whose length varies, and so
	// overflows its stack on long texts. A pattern that avoids such a group cannot count
	// digits across the line breaks that MIME encoders write.
	digit   = `[A-Za-z0-9+/]`
	breaks  = `[\r\n]*`
	pad     = `=` + breaks
	ending  = `(?:` + digit + `{2}` + breaks + `(?:` + pad + pad + `)?|` + digit + `{3}` + breaks + `(?:` + pad + `)?|` + breaks + `)`
	oneLine = `(?:` + digit + digit + digit + digit + `)*` + ending
	wrapped = digit + `*[\r\n]+` + digit + `[A-Za-z0-9+/\r\n]*(?:` + pad + `){0,2}`
	base64  = `^(?:` + oneLine + `|` + wrapped + `)$`
)

// Of returns the schema of t, indented.
func Of(t *typesys.Type) ([]byte, error) {
	b := builder{root: t.Root, dateKey: "DATE"}
	nodes := t.Nodes()
	for hasNode(nodes, b.dateKey) {
		b.dateKey += "_"
	}
	top := append(object{{"$schema", "https://json-schema.org/draft/2020-12/schema"}, {"title", t.Name}}, b.node(t.Root)...)
	var defs object
	for _, n := range nodes[1:] {
		defs = append(defs, member{n.Name, b.node(n)})
	}
	if b.hasDate {
		defs = append(defs, member{b.dateKey, object{{"description", typesys.DateForms}, {"type", "string"}, {"pattern", date}}})
	}
	if len(defs) > 0 {
		top = append(top, member{"$defs", defs})
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(top)
	return out.Bytes(), err
}

type builder struct {
	root    *typesys.Node
	dateKey string // in $defs, where the long pattern is written once
	hasDate bool
}

func (b *builder) node(n *typesys.Node) object {
	properties, required := object{}, []string{}
	for _, f := range n.Fields {
		properties = append(properties, member{f.Name, b.field(&f)})
		if f.Required() {
			required = append(required, f.Name)
		}
	}
	return object{{"type", "object"}, {"properties", properties}, {"required", required}, {"additionalProperties", false}}
}

func (b *builder) field(f *typesys.Field) object {
	var choices []object
	switch {
	case f.Kind == typesys.Reference:
		choices = b.reference(f)
	case f.List:
		choices = []object{{{"type", "array"}, {"items", b.scalar(f.Kind)}}}
	default:
		choices = []object{b.scalar(f.Kind)}
	}
	if !f.Required() {
		choices = append(choices, object{{"type", "null"}})
	}
	if len(choices) == 1 {
		return choices[0]
	}
	return object{{"anyOf", choices}}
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

func (b *builder) scalar(kind typesys.Kind) object {
	switch kind {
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
	case typesys.Date:
		b.hasDate = true
		return refer(b.dateKey)
	default:
		return object{{"type", "string"}}
	}
}

// refer points into $defs. The key is escaped twice: for a JSON pointer, and for a URL.
func refer(key string) object {
	return object{{"$ref", "#/$defs/" + url.PathEscape(strings.NewReplacer("~", "~0", "/", "~1").Replace(key))}}
}

func hasNode(nodes []*typesys.Node, name string) bool {
	return slices.ContainsFunc(nodes, func(n *typesys.Node) bool { return n.Name == name })
}

// An object is a JSON object that keeps its order, so that fields read as they were defined.
type object []member

type member struct {
	key   string
	value any
}

func (o object) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		key, _ := json.Marshal(m.key) // a string cannot fail
		value, err := json.Marshal(m.value)
		if err != nil {
			return nil, err
		}
		out = append(append(append(out, key...), ':'), value...)
	}
	return append(out, '}'), nil
}
