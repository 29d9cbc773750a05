package typesys

import (
	"bytes"
	"cmp"
	"slices"
)

// Keys returns the keys of a map, which are texts, in the order of their bytes.
// Any other value has none.
func (d *Doc) Keys(m Value) []Value {
	if !m.IsMap() {
		return nil
	}
	values := m.bits >> 32
	return d.table[values-uint64(uint32(m.bits)) : values]
}

// Lookup returns what a map holds under key. It is null if there is no such key,
// or if m is no map.
func (d *Doc) Lookup(m Value, key []byte) Value {
	i, found := slices.BinarySearchFunc(d.Keys(m), key, func(k Value, key []byte) int { return bytes.Compare(d.Bytes(k), key) })
	if !found {
		return Value{}
	}
	return d.Items(m)[i]
}

// An entry belongs to a map that is still being read. Its key's slot is its position.
type entry struct{ key, value Value }

func (d *Doc) addEntry(key, value Value) {
	key.slot = int32(len(d.entries))
	d.entries = append(d.entries, entry{key, value})
}

// closeMap moves the entries from base on to the table. A MAP rejects a repeated
// key, as a node does. In an ANY, the last one counts.
func (d *Doc) closeMap(f *Field, base int) (Value, *rejection) {
	entries := d.entries[base:]
	d.entries = d.entries[:base]
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(bytes.Compare(d.Bytes(a.key), d.Bytes(b.key)), cmp.Compare(a.key.slot, b.key.slot))
	})
	kept := entries[:0]
	for i, e := range entries {
		switch {
		case i+1 == len(entries) || !bytes.Equal(d.Bytes(e.key), d.Bytes(entries[i+1].key)):
			kept = append(kept, e)
		case f != anyMap:
			return Value{}, reject("the key is given twice").under(d.Bytes(e.key))
		}
	}
	for _, e := range kept {
		d.table = append(d.table, e.key)
	}
	start := len(d.table)
	for _, e := range kept {
		d.table = append(d.table, e.value)
	}
	return runValue(inMap, start, len(kept)), nil
}
