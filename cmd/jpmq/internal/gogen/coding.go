package gogen

import (
	"fmt"
	"strings"
	"time"

	"github.com/jpmq/jpmq/typesys"
)

// A coding is how Go holds a field or an item, and carries it to and from a body.
type coding struct {
	goType  string
	decoder string                    // an expression that is a func(any) (goType, error)
	encode  func(value string) string // returns an expression that go-amqp can send
}

// scalars gives each kind's Go type, and the name of its decoder after the prefix.
var scalars = map[typesys.Kind]struct{ goType, decoder string }{
	typesys.Integer: {"int64", "Integer"},
	typesys.Real:    {"float64", "Real"},
	typesys.Decimal: {"string", "Decimal"},
	typesys.String:  {"string", "String"},
	typesys.Boolean: {"bool", "Boolean"},
	typesys.Binary:  {"[]byte", "Binary"},
	typesys.Ident:   {"string", "Ident"},
	typesys.Date:    {"time.Time", "Date"},
	typesys.Any:     {"any", "Any"},
}

var units = map[time.Duration]string{time.Second: "time.Second", time.Millisecond: "time.Millisecond", time.Microsecond: "time.Microsecond"}

// coding takes a field or an item, and the struct and member that it lies in.
// If it may be null, its Go type has a nil, which encode must not be given.
func (f *file) coding(from *typesys.Field, owner, member string) coding {
	switch {
	case from.Item != nil:
		return f.collection(from, f.coding(from.Item, owner, member))
	case from.Kind == typesys.Reference:
		return f.reference(from)
	}
	c := f.scalar(from, owner, member)
	if from.Required() || from.Kind == typesys.Binary || from.Kind == typesys.Any {
		return c
	}
	return coding{"*" + c.goType, f.call("Pointer", c.decoder), func(value string) string { return c.encode("*" + value) }}
}

func (f *file) scalar(from *typesys.Field, owner, member string) coding {
	if from.Kind == typesys.Enum {
		name := f.addEnum(from.Values(), owner, member)
		return coding{name, f.P + "Enum[" + name + "]", func(value string) string { return "string(" + value + ")" }}
	}
	scalar := scalars[from.Kind]
	f.Uses[scalar.decoder] = true
	c := coding{scalar.goType, f.P + scalar.decoder, func(value string) string { return value }}
	if from.Unit != 0 {
		f.Uses["DateIn"] = true
		c.decoder = f.call("DateIn", units[from.Unit])
	}
	if from.Kind == typesys.Date && from.Required() {
		c.encode = func(value string) string { return f.call("NonZero", value) }
	}
	if from.Kind == typesys.Binary && from.Required() {
		c.encode = func(value string) string { return f.call("NonNil", value) }
	}
	return c
}

func (f *file) reference(from *typesys.Field) coding {
	node := f.structs[from.Target]
	decoder := f.P + "Node[" + node + "]"
	encode := func(value string) string { return value + ".encode()" }
	switch {
	case from.Many():
		return coding{"[]" + node, f.call("Many", decoder), func(value string) string { return f.call("Maps", value) }}
	case from.Required():
		return coding{node, f.call("One", decoder), encode}
	}
	return coding{"*" + node, f.call("AtMostOne", decoder), encode}
}

func (f *file) collection(from *typesys.Field, item coding) coding {
	encoder := fmt.Sprintf("func(item %s) any { return %s }", item.goType, item.encode("item"))
	if !from.Item.Required() {
		encoder = fmt.Sprintf("func(item %s) any {\nif item == nil {\nreturn nil\n}\nreturn %s\n}", item.goType, item.encode("item"))
		item.decoder = f.call("OrNil", item.decoder)
		f.Uses["OrNil"] = true
	}
	if from.List {
		return coding{"[]" + item.goType, f.call("List", item.decoder), func(value string) string { return f.call("Items", value, encoder) }}
	}
	f.Uses["Map"] = true
	return coding{"map[string]" + item.goType, f.call("Map", item.decoder), func(value string) string { return f.call("Entries", value, encoder) }}
}

// call returns a call of one of the templates' helpers.
func (f *file) call(helper string, args ...string) string {
	return f.P + helper + "(" + strings.Join(args, ", ") + ")"
}
