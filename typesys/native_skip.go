package typesys

import (
	"unicode/utf8"

	"github.com/jpmq/jpmq/amqp/codec"
)

// skipNative is skip for an AMQP value.
func (d *Doc) skipNative(v codec.Value, depth int) *rejection {
	k := v.Kind()
	if k.IsText() && utf8.Valid(v.Bytes()) {
		return nil
	}
	if k != codec.KindMap && k != codec.KindList {
		if err := v.Check(); err != nil {
			return malformed(err)
		}
		if k >= codec.KindList && depth+nesting(v)-1 > d.maxDepth {
			return d.tooDeep()
		}
		return nil
	}
	if depth > d.maxDepth {
		return d.tooDeep()
	}
	var items codec.Cursor
	items.Open(v)
	for item, ok := items.Next(); ok; item, ok = items.Next() {
		if rej := d.skipNative(item, depth+1); rej != nil {
			return rej
		}
	}
	if err := items.Err(); err != nil {
		return malformed(err)
	}
	return nil
}

// skipEntry passes a key and the value that is next in items, whose Err the caller checks.
func (d *Doc) skipEntry(key codec.Value, items *codec.Cursor, depth int) *rejection {
	value, _ := items.Next()
	if d.only != nil {
		return nil
	}
	if rej := d.skipNative(key, depth); rej != nil {
		return rej
	}
	return d.skipNative(value, depth)
}

// nesting returns how many maps, lists and arrays deep a checked value goes.
func nesting(v codec.Value) int {
	v = undescribed(v)
	if v.Kind() < codec.KindList {
		return 0
	}
	deepest := 0
	items := v.Items()
	for item, ok := items.Next(); ok; item, ok = items.Next() {
		deepest = max(deepest, nesting(item))
		if v.Kind() == codec.KindArray && (undescribed(item).Kind() < codec.KindList || takesNoBytes(item)) {
			break // the rest are alike
		}
	}
	return 1 + deepest
}

func undescribed(v codec.Value) codec.Value {
	for v.Kind() == codec.KindDescribed {
		_, v = v.Described()
	}
	return v
}

// takesNoBytes reports whether an item of an array is one whose format code says it
// all: null, true, false, a zero or the empty list. All its fellows are then the same.
func takesNoBytes(item codec.Value) bool {
	item = undescribed(item)
	if items := item.Items(); len(item.Bytes()) > 0 || items.Len() > 0 {
		return false
	}
	var buf [16]byte
	return len(codec.AppendValue(buf[:0], item)) == 1
}
