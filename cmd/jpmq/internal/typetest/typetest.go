// Package typetest makes random message types, and bodies for them, for the tests of the
// packages that translate types. A seed always gives the same results.
package typetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// names are hard on a definition, a JSON pointer, a URL or a Go identifier.
var names = []string{
	"id", "ID", "Id", "lines", "line", "ship-to", "ship_to", "shipTo", "END", "node", "DATE", "type", "func", "string",
	"ToMessage", "FromMessage", "encode", "größe", "名前", "X名前", "e\u0301", "ǆ", "😀", "7", "_", " ", "-", `a "b"`, `a\b`,
	"`", "*/", "a/b", "~1", "%41", "#", "$ref", "a.b", "{{.}}", "\uFEFF", "\u2028", "%s", "-- c", "<&>",
}

// A Generator makes types and bodies.
type Generator struct {
	*rand.Rand
	// FlawEvery is the mean number of choices between two that are made without regard
	// to the type. With 0, every body is valid.
	FlawEvery int
	// AllKinds adds what infer writes only with --open, or never: open nodes, DECIMAL, ENUM,
	// DATE IN, ANY, maps, lists of anything, and items that may be null.
	AllKinds bool
}

// New returns a generator of valid bodies.
func New(seed uint64) *Generator { return &Generator{Rand: rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g *Generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *Generator) flaw() bool { return g.FlawEvery > 0 && g.IntN(g.FlawEvery) == 0 }

func (g *Generator) names(n int) (spelt []string) {
	for _, i := range g.Perm(len(names))[:n] {
		spelt = append(spelt, grammar.SpellField(names[i]))
	}
	return spelt
}

// Type returns a random type of this name, whose nodes may refer to each other in cycles.
func (g *Generator) Type(tb testing.TB, name string) *typesys.Type {
	tb.Helper()
	nodes := g.names(1 + g.IntN(4))
	text := fmt.Sprintf("DEFINE MESSAGETYPE %s; ROOT %s;\n", grammar.Spell(name), nodes[0])
	for n, node := range nodes {
		text += "NODE " + node + g.openness() + ";\n"
		for _, field := range g.names(pick(g, 0, 2, 3, 5, 8)) {
			declaration := pick(g, "", "OPTIONAL ") + pick(g, "", "", "LIST OF ") + (typesys.Integer + typesys.Kind(g.IntN(7))).String()
			if target := g.IntN(len(nodes)); g.IntN(3) == 0 {
				bounds := []string{"", "[0..1]", "[0..2]"}
				if target > n {
					bounds = append(bounds, "[1..1]", "[1..1]", "[1..*]", "[2..3]")
				}
				declaration = "REFERENCE TO " + nodes[target] + " " + pick(g, bounds...)
			}
			if g.AllKinds && g.IntN(3) > 0 {
				declaration = g.declaration(nodes)
			}
			text += field + ": " + declaration + ";\n"
		}
		text += "END;\n"
	}
	return Parse(tb, text+"END;")
}

func (g *Generator) openness() string {
	if g.AllKinds {
		return pick(g, "", " OPEN")
	}
	return ""
}

// declaration returns one of any kind, in up to three lists and maps.
func (g *Generator) declaration(nodes []string) string {
	text := pick(g, "", "OPTIONAL ")
	for range pick(g, 0, 0, 1, 1, 2, 3) {
		text += pick(g, "LIST OF ", "MAP OF ") + pick(g, "", "OPTIONAL ")
	}
	kind := pick(g, "DECIMAL", "ANY", "ENUM", "DATE IN", "REFERENCE TO", "a plain scalar")
	switch kind {
	case "DECIMAL", "ANY":
		return text + kind
	case "ENUM":
		values := []string{"''", "'it''s'"}
		for _, i := range g.Perm(len(names))[:3] {
			values = append(values, grammar.SpellText(names[i]))
		}
		return text + "ENUM (" + strings.Join(values[g.IntN(len(values)):], ", ") + ")"
	case "DATE IN":
		return text + "DATE IN " + pick(g, "SECONDS", "MILLISECONDS", "MICROSECONDS")
	case "REFERENCE TO":
		return text + "REFERENCE TO " + pick(g, nodes...)
	}
	return text + (typesys.Integer + typesys.Kind(g.IntN(7))).String()
}

// Parse returns the type that a text defines.
func Parse(tb testing.TB, text string) *typesys.Type {
	tb.Helper()
	t, err := typesys.Parse(source.New("", text))
	if err != nil {
		tb.Fatalf("%v\n%s", err, text)
	}
	return t
}

// A Value is one value in both forms of body.
type Value struct {
	JSON   string
	Native any // for codec.Append
}

// Body returns a body for t. No map in it repeats a key.
func (g *Generator) Body(t *typesys.Type) Value { return g.node(t.Root, 0) }

// A mapValue is a Value that is being filled with members.
type mapValue struct {
	members codec.Map
	texts   []string
}

func (m *mapValue) add(name, colon string, v Value) {
	m.members = append(m.members, codec.Pair{Key: name, Value: v.Native})
	m.texts = append(m.texts, jsonText(name).JSON+colon+v.JSON)
}

func (m *mapValue) value() Value {
	return Value{"{" + strings.Join(m.texts, ",") + "}", append(codec.Map{}, m.members...)}
}

func listValue(items []Value) Value {
	natives, texts := []any{}, []string{}
	for _, v := range items {
		natives, texts = append(natives, v.Native), append(texts, v.JSON)
	}
	return Value{"[" + strings.Join(texts, ", ") + "]", natives}
}

func (g *Generator) node(n *typesys.Node, depth int) Value {
	var m mapValue
	add := func(name string, v Value) { m.add(name, pick(g, ":", " : "), v) }
	for _, slot := range g.Perm(len(n.Fields)) {
		switch f := &n.Fields[slot]; {
		case g.flaw():
			add(f.Name, g.anything())
		case (f.Required() || depth < 3 && g.IntN(3) > 0) && !g.flaw():
			add(f.Name, g.field(f, depth))
		case g.IntN(2) == 0:
			add(f.Name, null)
		}
	}
	if g.flaw() {
		add("unknown", g.anything())
	} else if n.Open && g.IntN(2) == 0 {
		add("unknown", pick(g, anyValues...))
	}
	return m.value()
}

// field returns a value for a field, or for an item of a list or map.
func (g *Generator) field(f *typesys.Field, depth int) Value {
	switch {
	case f.Item != nil:
		return g.collection(f, depth)
	case f.Kind == typesys.Reference:
		return g.reference(f, depth)
	case g.flaw():
		return g.anything()
	case f.Kind == typesys.Any:
		return pick(g, anyValues...)
	case f.Kind == typesys.Enum:
		return jsonText(pick(g, f.Values()...))
	case f.Kind == typesys.Decimal:
		return pick(g, decimals...)
	case f.Kind == typesys.Date && g.AllKinds && g.IntN(2) == 0:
		return pick(g, rareDates...)
	case f.Unit != 0:
		return pick(g, counts...)
	}
	return pick(g, scalars[f.Kind]...)
}

func (g *Generator) collection(f *typesys.Field, depth int) Value {
	count := g.IntN(3)
	if f.Kind == typesys.Reference && depth >= 3 {
		count = 0 // which ends a cycle
	}
	items := make([]Value, count)
	for i := range items {
		if f.Item.Nullable() && g.IntN(4) == 0 {
			items[i] = null
		} else {
			items[i] = g.field(f.Item, depth)
		}
	}
	switch {
	case count == 1 && g.flaw():
		return items[0]
	case f.List:
		return listValue(items)
	}
	var m mapValue
	for i, name := range g.Perm(len(names))[:count] {
		m.add(names[name], ":", items[i])
	}
	return m.value()
}

func (g *Generator) reference(f *typesys.Field, depth int) Value {
	count := f.Min + g.IntN(3)
	if g.flaw() {
		count = g.IntN(5)
	} else if f.Max > 0 {
		count = min(count, f.Max)
	}
	nodes := make([]Value, count)
	for i := range nodes {
		if g.flaw() {
			nodes[i] = g.anything()
		} else {
			nodes[i] = g.node(f.Target, depth+1)
		}
	}
	if count == 1 && g.IntN(2) == 0 {
		return nodes[0]
	}
	return listValue(nodes)
}

func (g *Generator) anything() Value {
	return pick(g, append(slices.Concat(scalars[:]...), oddities...)...)
}

// AsJSON returns a message with the value's JSON in a data section.
func (v Value) AsJSON(tb testing.TB) *message.Message {
	tb.Helper()
	return build(tb, message.Builder{Data: []byte(v.JSON)})
}

// AsNative returns a message with the value as an amqp-value.
func (v Value) AsNative(tb testing.TB) *message.Message {
	tb.Helper()
	return build(tb, message.Builder{Value: v.Native})
}

func build(tb testing.TB, b message.Builder) *message.Message {
	tb.Helper()
	var m message.Message
	payload, err := b.Append(nil)
	if err == nil {
		err = m.Parse(payload)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return &m
}
