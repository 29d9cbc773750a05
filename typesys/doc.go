package typesys

import (
	"math"

	"github.com/jpmq/jpmq/internal/decimal"
)

// A Doc is a validated body: a flat, pointer-free table of its values. It is
// valid until the next Read, and while the message's bytes stay unchanged.
// The zero Doc is ready to use, by one goroutine at a time.
//
// A node is a run of the table that holds the fields that the body gave,
// sorted by slot. Absent fields take no room, so the table grows with the
// body and not with the width of its type. A map is a run of its sorted keys,
// followed by a run of their values.
type Doc struct {
	root     Value
	table    []Value
	borrowed [][]byte          // long texts, where they lie in the message
	copied   []byte            // texts that are short, or had to be decoded
	decimals []decimal.Decimal // all but 0

	// The rest serves Read.
	maxDepth  int
	only      *Projection // during Reread
	pending   []Value     // members of the nodes and references still open
	entries   []entry     // of the maps still open
	repeats   []Value     // shared runs of one value; see repeat
	joined    []byte      // a body that came in several data sections
	unescaped []byte      // the latest JSON string that had escapes
}

// A Value is a scalar, a list, a map, a reference or a node of one Doc. The field's
// declaration says which, and so which accessor applies. In an ANY, the Value
// itself says. The zero Value is null.
type Value struct {
	bits uint64 // a number, or the start and length of a run of bytes or values
	slot int32
	form form
	kind Kind // only in an ANY
}

type form uint8

const (
	null       form = iota
	number          // an integer, a real, a boolean or a date
	inBorrowed      // bytes, by their index
	inCopied        // bytes
	inTable         // a list, a reference or a node
	inMap           // the values of a map
	inDecimals      // by index, counting from 1; 0 is zero
	opaque          // in an ANY, what no kind can hold
)

func intValue(n int64) Value     { return Value{bits: uint64(n), form: number} }
func floatValue(f float64) Value { return Value{bits: math.Float64bits(f), form: number} }

func boolValue(b bool) Value {
	if b {
		return intValue(1)
	}
	return intValue(0)
}

func runValue(f form, start, length int) Value {
	return Value{bits: uint64(start)<<32 | uint64(length), form: f}
}

// Root returns the root node.
func (d *Doc) Root() Value { return d.root }

// Field returns the field of a node that has the given slot. It is null if
// the body left it out, if it is an empty reference, or if node is null.
func (d *Doc) Field(node Value, slot int) Value {
	// A field lies at its slot, or before it when others are absent.
	fields := d.Items(node)
	if uint(slot) < uint(len(fields)) && int(fields[slot].slot) == slot {
		return fields[slot]
	}
	return searchFields(fields[:min(slot, len(fields))], slot)
}

// searchFields bisects, but tries the last field first, since few are absent as a rule.
func searchFields(fields []Value, slot int) Value {
	lo, hi := 0, len(fields)
	for i := hi - 1; lo < hi; i = (lo + hi) >> 1 {
		switch found := int(fields[i].slot); {
		case found == slot:
			return fields[i]
		case found < slot:
			lo = i + 1
		default:
			hi = i
		}
	}
	return Value{}
}

// Items returns the items of a list, the values of a map in the order of its keys,
// or the nodes of a reference (whatever its bounds). An item is null only where its
// declaration is Nullable. A null v has none.
func (d *Doc) Items(v Value) []Value {
	return d.table[v.bits>>32:][:uint32(v.bits)]
}

// Bytes returns a STRING, an ENUM, a BINARY, or the canonical text of an IDENT that
// IsText. The caller must not change them.
func (d *Doc) Bytes(v Value) []byte {
	if v.form == inBorrowed {
		return d.borrowed[v.bits]
	}
	return d.copied[v.bits>>32:][:uint32(v.bits):uint32(v.bits)]
}

// Decimal returns a DECIMAL.
func (d *Doc) Decimal(v Value) decimal.Decimal {
	if v.bits == 0 {
		return decimal.Decimal{}
	}
	return d.decimals[v.bits-1]
}

// Kind says which accessor applies to a value that is, or lies in, an ANY.
//
// A number is an Integer if it is whole and fits one, a Decimal if only that can keep
// its digits, and otherwise a Real. An AMQP timestamp is a Date and a uuid an Ident.
// The kind is Any for a list, for a map, and for what no kind can hold, such as NaN.
func (v Value) Kind() Kind { return v.kind }

// IsList reports whether a value in an ANY is a list.
func (v Value) IsList() bool { return v.form == inTable }

// IsMap reports whether v is a MAP, or a map in an ANY.
func (v Value) IsMap() bool { return v.form == inMap }

// IsNull reports whether v is absent, null or an empty reference.
func (v Value) IsNull() bool { return v.form == null }

// IsText tells the two sorts of IDENT apart: read a text with Doc.Bytes, and
// an integer with Int.
func (v Value) IsText() bool { return v.form == inBorrowed || v.form == inCopied }

// Int returns an INTEGER, an integer IDENT, or a DATE in milliseconds since 1970.
func (v Value) Int() int64 { return int64(v.bits) }

// Float returns a REAL, which is always finite.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Bool returns a BOOLEAN.
func (v Value) Bool() bool { return v.bits != 0 }
