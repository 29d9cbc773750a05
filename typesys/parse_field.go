package typesys

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/typesys/source"
)

// maxLayers bounds the LIST OF and MAP OF in one declaration.
const maxLayers = 64

// unitNames holds what may follow DATE IN.
var unitNames = map[time.Duration]string{time.Second: "SECONDS", time.Millisecond: "MILLISECONDS", time.Microsecond: "MICROSECONDS"}

func (b *builder) addField(n *Node, syntax fieldSyntax) {
	name := b.member(syntax.Name)
	if slot, repeated := n.slots[name]; repeated {
		from := ""
		if parent := b.t.Parent; parent != nil && n.Fields[slot].number < parent.fields {
			from = ", from " + source.Quote(parent.Name) + "; a subtype only adds fields, and narrows one with a CHECK"
		}
		b.errorf(syntax.Name.Pos.Offset, "node %s already has a field %s%s", source.Quote(n.Name), source.Quote(name), from)
	}
	if len(syntax.Layers) > maxLayers {
		b.errorf(syntax.Name.Pos.Offset, "a field may nest at most %d lists and maps", maxLayers)
		return
	}
	f := b.declare(&syntax, syntax.Optional, syntax.Layers)
	f.Name = name
	b.t.fields++
	if f.Required() {
		n.required++
	}
	n.verbatim = n.verbatim && !strings.ContainsAny(name, `"\`)
	n.slots[name] = len(n.Fields)
	n.Fields = append(n.Fields, *f)
}

// declare builds a field from one of its layers inwards.
func (b *builder) declare(syntax *fieldSyntax, optional bool, layers []layerSyntax) *Field {
	f := &Field{Optional: optional, number: b.t.fields}
	switch {
	case len(layers) > 0:
		item := b.declare(syntax, layers[0].OptionalItems, layers[1:])
		f.Item, f.List = item, strings.EqualFold(layers[0].Keyword, "LIST")
		f.Map = !f.List
		f.Kind, f.Target, f.Unit, f.enum = item.Kind, item.Target, item.Unit, item.enum
	case syntax.Target != nil:
		b.declareReference(f, syntax)
	case syntax.Values != nil:
		b.declareEnum(f, syntax.Values)
	case syntax.Date:
		f.Kind = Date
		for unit, name := range unitNames {
			if strings.EqualFold(name, syntax.Unit) {
				f.Unit = unit
			}
		}
	default:
		f.Kind = Kind(slices.IndexFunc(kindNames[:], func(name string) bool { return strings.EqualFold(name, syntax.Scalar) }))
	}
	return f
}

func (b *builder) declareReference(f *Field, syntax *fieldSyntax) {
	f.Kind, f.Target = Reference, b.resolve(*syntax.Target)
	switch {
	case syntax.Bounds != nil:
		f.Min, f.Max = b.bounds(syntax.Bounds)
	case len(syntax.Layers) == 0:
		f.Min, f.Max = 0, -1
	case f.Optional: // an item of a list or map is one node
		f.Min, f.Max = 0, 1
	default:
		f.Min, f.Max = 1, 1
	}
	if f.Optional && f.Min > 0 {
		b.errorf(syntax.Bounds.Pos.Offset, "an OPTIONAL reference must have the minimum 0")
	}
	f.Optional = false
}

func (b *builder) declareEnum(f *Field, written []grammar.Text) {
	f.Kind, f.enum = Enum, &enum{allowed: make(map[string]bool, len(written))}
	for _, text := range written {
		value := text.String()
		if f.Allows(value) {
			b.errorf(text.Pos.Offset, "the ENUM already has the value %s", source.Quote(value))
		} else if strings.ContainsFunc(value, unicode.IsControl) {
			b.errorf(text.Pos.Offset, "an ENUM's value cannot hold control characters, and %s does", source.Quote(value))
		}
		f.enum.add(value)
	}
}

func (b *builder) bounds(syntax *boundsSyntax) (least, most int) {
	at := syntax.Pos.Offset
	bound := func(digits string) int {
		n, err := strconv.ParseInt(digits, 10, 32)
		if err != nil {
			b.errorf(at, "a bound may be at most %d; write * for no maximum", math.MaxInt32)
		}
		return int(n)
	}
	if least = bound(syntax.Min); syntax.Max == "*" {
		return least, -1
	}
	if most = bound(syntax.Max); most < least {
		b.errorf(at, "the minimum %d is above the maximum %d", least, most)
	} else if most == 0 {
		b.errorf(at, "the maximum must be at least 1")
	}
	return least, most
}
