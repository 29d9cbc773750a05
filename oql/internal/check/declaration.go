package check

import "github.com/jpmq/jpmq/typesys"

// declaration is what the message type says of a value: that it is one node, or
// that of a field or of a field's items. The zero declaration says nothing.
type declaration struct {
	node  *typesys.Node
	field *typesys.Field
}

var fieldTypes = [...]Type{
	typesys.Integer: Integer, typesys.Real: Real, typesys.Decimal: Decimal, typesys.String: String, typesys.Enum: String,
	typesys.Boolean: Boolean, typesys.Binary: Binary, typesys.Ident: Ident, typesys.Date: Date,
	typesys.Any: Dynamic, typesys.Reference: Node,
}

func (d declaration) valueType() Type {
	if d.node != nil || d.field.Item != nil {
		return Node
	}
	return fieldTypes[d.field.Kind]
}

// is reports whether the value is itself of that kind, and not a list or map of it.
func (d declaration) is(kind typesys.Kind) bool {
	return d.field != nil && d.field.Item == nil && d.field.Kind == kind
}

func (d declaration) isMap() bool { return d.field != nil && d.field.Map }

// hasItems reports whether the value is a list, a map or a reference.
func (d declaration) hasItems() bool { return d.field != nil && d.valueType() == Node }

// holdsMany reports whether the value may have more than one item.
func (d declaration) holdsMany() bool { return d.field != nil && d.field.Many() }

// item returns the declaration of the items of a value that has some, or may.
func (d declaration) item() declaration {
	switch {
	case d.is(typesys.Any):
		return d
	case d.is(typesys.Reference):
		return declaration{node: d.field.Target}
	}
	return declaration{field: d.field.Item}
}

// target returns the node that the value is, or refers to.
func (d declaration) target() *typesys.Node {
	if d.field != nil {
		return d.field.Target
	}
	return d.node
}

// takesNamesAsKeys reports whether m.k stands for m['k']. After a map of nodes it
// is a field of each, as it is after a list of them.
func (d declaration) takesNamesAsKeys() bool {
	return d.is(typesys.Any) || d.isMap() && d.field.Kind != typesys.Reference
}
