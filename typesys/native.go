package typesys

import (
	"unicode/utf8"

	"github.com/jpmq/jpmq/amqp/codec"
)

// nativeNode reads an AMQP map that lies at the given depth.
func (d *Doc) nativeNode(n *Node, v codec.Value, depth int) (Value, *rejection) {
	if depth > d.maxDepth {
		return Value{}, d.tooDeep()
	}
	base, guess := len(d.pending), 0
	var items codec.Cursor
	items.Open(v)
	// One field more than the node has is a repeat, which closeNode reports.
	for items.Len() > 0 && len(d.pending)-base <= len(n.Fields) {
		slot := guess
		if slot == len(n.Fields) || !items.SkipText(n.Fields[slot].Name) {
			key, ok := items.Next()
			if !ok {
				break
			}
			if slot = n.find(key.Bytes()); slot < 0 || !key.Kind().IsText() {
				if !n.Open {
					return Value{}, wrongKey(n, key)
				}
				if rej := d.skipEntry(key, &items, depth+1); rej != nil {
					return Value{}, rej
				}
				continue
			}
		}
		guess = slot + 1
		item, ok := items.Next()
		if !ok {
			break
		}
		var value Value
		var rej *rejection
		switch f := &n.Fields[slot]; {
		case d.only != nil && !d.only.has(f):
			continue
		case f.isScalar() && !item.IsNull(): // most are, and this saves them a call
			value, rej = d.nativeScalar(f, item)
		default:
			value, rej = d.nativeValue(f, item, depth+1)
		}
		if rej != nil {
			return Value{}, rej.in(n.Fields[slot].Name)
		}
		value.slot = int32(slot)
		d.pending = append(d.pending, value)
	}
	if err := items.Err(); err != nil {
		return Value{}, malformed(err)
	}
	return d.closeNode(n, base)
}

// nativeValue reads a field or an item, which lies at the given depth if it nests.
func (d *Doc) nativeValue(f *Field, v codec.Value, depth int) (Value, *rejection) {
	switch {
	case v.IsNull() && f.Nullable():
		return Value{}, nil
	case f.List:
		return d.nativeList(f, v, depth)
	case f.Map:
		return d.nativeMap(f, v, depth)
	case f.Kind == Reference:
		return d.nativeReference(f, v, depth)
	case f.Kind == Any:
		return d.nativeAny(v, depth)
	}
	return d.nativeScalar(f, v)
}

func (d *Doc) nativeReference(f *Field, v codec.Value, depth int) (Value, *rejection) {
	base := len(d.pending)
	switch {
	case v.Kind() == codec.KindMap:
		node, rej := d.nativeNode(f.Target, v, depth)
		if rej != nil {
			return Value{}, rej
		}
		d.pending = append(d.pending, node)
		return d.closeReference(f, base)
	case !isSequence(v):
		return Value{}, wrongShape(f, describeNative(v))
	case depth > d.maxDepth:
		return Value{}, d.tooDeep()
	}
	var items codec.Cursor
	items.Open(v)
	for item, ok := items.Next(); ok; item, ok = items.Next() {
		index := len(d.pending) - base
		if item.Kind() != codec.KindMap {
			return Value{}, notANode(f.Target, describeNative(item)).at(index)
		}
		node, rej := d.nativeNode(f.Target, item, depth+1)
		if rej != nil {
			return Value{}, rej.at(index)
		}
		d.pending = append(d.pending, node)
	}
	if err := items.Err(); err != nil {
		return Value{}, malformed(err)
	}
	return d.closeReference(f, base)
}

func (d *Doc) nativeList(f *Field, v codec.Value, depth int) (Value, *rejection) {
	if !isSequence(v) {
		return Value{}, wrongShape(f, describeNative(v))
	}
	if depth > d.maxDepth {
		return Value{}, d.tooDeep()
	}
	base := len(d.pending)
	var items codec.Cursor
	items.Open(v)
	for item, ok := items.Next(); ok; item, ok = items.Next() {
		index := len(d.pending) - base
		value, rej := d.nativeValue(f.Item, item, depth+1)
		if rej != nil {
			return Value{}, rej.at(index)
		}
		if v.Kind() == codec.KindArray && index == 0 && (item.Kind() == codec.KindDescribed || takesNoBytes(item)) {
			return d.repeat(value, 1+items.Len()), d.skipNative(v, depth)
		}
		d.pending = append(d.pending, value)
	}
	if err := items.Err(); err != nil {
		return Value{}, malformed(err)
	}
	return d.close(base), nil
}

// repeat returns the list for an array whose items are all alike. Such lists share
// their room in the table: otherwise a few bytes of message could claim kilobytes of it.
func (d *Doc) repeat(item Value, count int) Value {
	if item.form == inTable {
		item.bits = 0 // an empty list, which may as well start here
	}
	for _, run := range d.repeats {
		if items := d.Items(run); items[0] == item && len(items) >= count {
			return runValue(inTable, int(run.bits>>32), count)
		}
	}
	start := len(d.table)
	for range max(count, codec.MaxEmptyItems) {
		d.table = append(d.table, item)
	}
	if count <= codec.MaxEmptyItems { // a longer array pays for its room in bytes
		d.repeats = append(d.repeats, d.tableFrom(start))
	}
	return runValue(inTable, start, count)
}

func (d *Doc) nativeMap(f *Field, v codec.Value, depth int) (Value, *rejection) {
	if v.Kind() != codec.KindMap {
		return Value{}, wrongShape(f, describeNative(v))
	}
	if depth > d.maxDepth {
		return Value{}, d.tooDeep()
	}
	base := len(d.entries)
	var items codec.Cursor
	items.Open(v)
	for key, ok := items.Next(); ok; key, ok = items.Next() {
		if !key.Kind().IsText() || !utf8.Valid(key.Bytes()) {
			if f != anyMap {
				return Value{}, notAKey("a key", key)
			}
			if rej := d.skipEntry(key, &items, depth+1); rej != nil { // no path can name it
				return Value{}, rej
			}
			continue
		}
		item, ok := items.Next()
		if !ok {
			break
		}
		value, rej := d.nativeValue(f.Item, item, depth+1)
		if rej != nil {
			return Value{}, rej.under(key.Bytes())
		}
		d.addEntry(d.text(key.Bytes(), true), value)
	}
	if err := items.Err(); err != nil {
		return Value{}, malformed(err)
	}
	return d.closeMap(f, base)
}

func isSequence(v codec.Value) bool {
	return v.Kind() == codec.KindList || v.Kind() == codec.KindArray
}

func isNumber(v codec.Value) bool {
	return v.Kind() >= codec.KindUbyte && v.Kind() <= codec.KindDecimal128
}

func wrongKey(n *Node, key codec.Value) *rejection {
	if !key.Kind().IsText() || !utf8.Valid(key.Bytes()) {
		return notAKey("a field's name", key)
	}
	return unknownField(n, key.Bytes())
}

func notAKey(wanted string, key codec.Value) *rejection {
	if err := key.Check(); err != nil {
		return malformed(err)
	}
	return reject("expected %s as a string or symbol, got %s", wanted, describeNative(key))
}
