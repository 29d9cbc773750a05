// Package rank keeps messages in dequeue order: by a byte key, then by
// priority, then by arrival.
//
// A Set holds 32 pointer-free bytes for each item, or 24 without a key. The first
// eight bytes of a key are among them and the rest lives in one arena, so the garbage
// collector has little to follow however deep the backlog is.
package rank

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
)

// headSize is how much of a key an item holds inline.
const headSize = 8

// An Item is one message's place in an order.
type Item struct {
	Seq  uint64 // arrival; unique, and never 0
	Slot uint32 // carried along for the owner; takes no part in the order

	head     uint64 // the start of the key, padded with zeros
	tail     []byte
	priority uint64
}

// NewItem places a message. No key may be a proper prefix of another in the
// same set. A NaN priority ranks last. The item borrows key.
func NewItem(key []byte, priority float64, seq uint64, slot uint32) Item {
	it := Before(key)
	it.priority, it.Seq, it.Slot = descending(priority), seq, slot
	return it
}

// Before returns a position just ahead of all items whose keys start with prefix.
func Before(prefix []byte) Item {
	var head [headSize]byte
	n := copy(head[:], prefix)
	return Item{head: binary.BigEndian.Uint64(head[:]), tail: prefix[n:]}
}

// descending maps priorities to integers that sort the highest first.
func descending(priority float64) uint64 {
	switch {
	case math.IsNaN(priority):
		return math.MaxUint64
	case priority < 0:
		return math.Float64bits(priority)
	default: // Abs, because -0 ties with 0
		return math.MaxInt64 - math.Float64bits(math.Abs(priority))
	}
}

// HasPrefix reports whether the item's key starts with prefix.
func (it Item) HasPrefix(prefix []byte) bool {
	want := Before(prefix)
	padding := 8 * max(0, headSize-len(prefix))
	return it.head>>padding == want.head>>padding && bytes.HasPrefix(it.tail, want.tail)
}

// Compare is negative if it is dequeued before other.
func (it Item) Compare(other Item) int {
	if it.head != other.head {
		return cmp.Compare(it.head, other.head)
	}
	if order := bytes.Compare(it.tail, other.tail); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(it.priority, other.priority), cmp.Compare(it.Seq, other.Seq))
}

// Clone returns an item that borrows nothing.
func (it Item) Clone() Item {
	if len(it.tail) == 0 {
		it.tail = nil
	}
	it.tail = bytes.Clone(it.tail)
	return it
}

// BorrowedSize returns the bytes that Clone copies.
func (it Item) BorrowedSize() int64 { return int64(len(it.tail)) }

// AppendPosition appends the item's place in its order, as ParsePosition reads it.
func (it Item) AppendPosition(dst []byte) []byte {
	for _, n := range [...]uint64{it.Seq, it.priority, it.head} {
		dst = binary.BigEndian.AppendUint64(dst, n)
	}
	return append(dst, it.tail...)
}

// ParsePosition returns an item to compare others with. It borrows data.
func ParsePosition(data []byte) (it Item, ok bool) {
	if len(data) < 16+headSize {
		return it, false
	}
	it = Before(data[16:])
	it.Seq, it.priority = binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])
	return it, true
}

// AppendKey appends the item's key, with zeros after one of under eight bytes.
func (it Item) AppendKey(dst []byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, it.head), it.tail...)
}
