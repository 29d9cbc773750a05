package rank

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"unsafe"
)

// cell is an Item as it is stored.
type cell struct {
	head, priority, seq uint64
	slot                uint32
	tail                uint32 // noTail, probeTail, or 1 + an arena offset in units of align
}

const (
	noTail    = 0
	probeTail = math.MaxUint32

	align    = 8 // lets a 32-bit offset address 32 GiB of keys
	cellSize = int64(unsafe.Sizeof(cell{}))
)

// An arena holds the tails of cells' keys.
type arena struct {
	tails []byte // each behind its length
	probe []byte // the tail of the item being looked for
}

func (a *arena) less(x, y cell) bool {
	if x.head != y.head {
		return x.head < y.head
	}
	if x.tail != y.tail {
		if order := bytes.Compare(a.tail(x), a.tail(y)); order != 0 {
			return order < 0
		}
	}
	if x.priority != y.priority {
		return x.priority < y.priority
	}
	return x.seq < y.seq
}

// compareCells is less for cells that may be of two arenas, with three results.
func compareCells(a *arena, x cell, b *arena, y cell) int {
	switch {
	case x.head != y.head:
		return cmp.Compare(x.head, y.head)
	case x.tail != noTail || y.tail != noTail:
		return a.item(x).Compare(b.item(y))
	case x.priority != y.priority:
		return cmp.Compare(x.priority, y.priority)
	}
	return cmp.Compare(x.seq, y.seq)
}

func (a *arena) tail(c cell) []byte {
	switch c.tail {
	case noTail:
		return nil
	case probeTail:
		return a.probe
	}
	stored := a.tails[int(c.tail-1)*align:]
	size, n := binary.Uvarint(stored)
	return stored[n:][:size:size]
}

// tailSize is about how much of the arena a cell takes.
func (a *arena) tailSize(c cell) int {
	if c.tail == noTail {
		return 0
	}
	return (len(a.tail(c)) + align) &^ (align - 1)
}

func (a *arena) item(c cell) Item {
	return Item{Seq: c.seq, Slot: c.slot, head: c.head, tail: a.tail(c), priority: c.priority}
}

// lookFor returns a cell that compares as it does, without storing its tail.
func (a *arena) lookFor(it Item) cell {
	c := cell{head: it.head, priority: it.priority, seq: it.Seq, slot: it.Slot}
	if len(it.tail) > 0 {
		a.probe, c.tail = it.tail, probeTail
	}
	return c
}

// intern returns the cell for it, with its tail copied to the arena.
func (a *arena) intern(it Item) cell {
	c := cell{head: it.head, priority: it.priority, seq: it.Seq, slot: it.Slot}
	if len(it.tail) > 0 {
		c.tail = uint32(len(a.tails)/align) + 1
		a.tails = binary.AppendUvarint(a.tails, uint64(len(it.tail)))
		a.tails = append(a.tails, it.tail...)
		a.tails = append(a.tails, make([]byte, -len(a.tails)&(align-1))...)
	}
	return c
}
