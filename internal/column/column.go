// Package column holds the few values of a message that a family of queries reads, and
// bounding boxes of many such rows. It is what the expression language, which makes
// rows and judges boxes, has in common with the tree that stores them.
package column

import "math"

// Max is the most columns in a row.
const Max = 8

// A Kind says what a column of a row holds.
type Kind uint8

// The kinds, and what their word is.
const (
	Null        Kind = iota
	Boolean          // 0 or 1
	Integer          // an int64
	Date             // an int64
	String           // a hash below 2^53; the value is in Row.Texts
	Binary           // likewise
	Real             // a float64
	Decimal          // the float64 whose shortest digits it is
	LongDecimal      // the nearest finite float64; the value is in Row.Texts
)

// HasText reports whether a value of this kind is kept in [Row.Texts].
func (k Kind) HasText() bool { return k == String || k == Binary || k == LongDecimal }

// Kinds are the kinds of a row's columns, in four bits each.
type Kinds uint32

// At returns the kind of column i.
func (ks Kinds) At(i int) Kind { return Kind(ks >> (4 * uint(i)) & 0xF) }

// A Row is one message's values. The zero Row is all NULL.
type Row struct {
	Kinds Kinds
	Words [Max]uint64
	// Texts has the values that do not fit into a word, each behind its length.
	// It is empty in a row of numbers, dates and booleans.
	Texts string
}

// Set gives a value to column i, which has none yet.
func (r *Row) Set(i int, k Kind, word uint64) {
	r.Kinds |= Kinds(k) << (4 * uint(i))
	r.Words[i] = word
}

// Coordinate returns where a value lies on its column's axis. It keeps the order of
// numbers and of dates, though neighbours beyond 2^53 may fall together. NULL lies below all.
func Coordinate(k Kind, word uint64) float64 {
	switch {
	case k >= Real:
		return math.Float64frombits(word)
	case k == Null:
		return math.Inf(-1)
	}
	return float64(int64(word))
}

// An Extent is one side of a bounding box: what some rows have in one column.
type Extent struct {
	Low, High float64 // of the coordinates of all but NULLs
	Kinds     uint16  // a bit for each Kind
}

// Empty returns the extent of no rows.
func Empty() Extent { return Extent{Low: math.Inf(1), High: math.Inf(-1)} }

// Has reports whether some value is of kind k.
func (e *Extent) Has(k Kind) bool { return e.Kinds&(1<<k) != 0 }

// Add extends e to a value, and reports whether that changed it.
func (e *Extent) Add(k Kind, word uint64) bool {
	changed := !e.Has(k)
	e.Kinds |= 1 << k
	if k == Null {
		return changed
	}
	at := Coordinate(k, word)
	if at < e.Low {
		e.Low, changed = at, true
	}
	if at > e.High {
		e.High, changed = at, true
	}
	return changed
}

// Union returns the extent of the rows of both.
func (e *Extent) Union(other *Extent) Extent {
	return Extent{min(e.Low, other.Low), max(e.High, other.High), e.Kinds | other.Kinds}
}
