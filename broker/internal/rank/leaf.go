package rank

import "slices"

// leafCells balances the cells that an insert moves against the memory for each leaf.
const leafCells = 128

// The words of a stored cell.
const (
	priorityWord = iota
	seqWord
	slotAndTailWord
	headWord // only in a leaf that is keyed
)

// A leaf holds a few cells in order, with little room to spare. A queue's own priority
// order has no keys, and so takes three words for each.
type leaf struct {
	words []uint64
	count int32
	keyed bool
}

func (l *leaf) len() int { return int(l.count) }

func (l *leaf) stride() int {
	if l.keyed {
		return headWord + 1
	}
	return headWord
}

func (l *leaf) at(i int) cell {
	words := l.words[i*l.stride():]
	c := cell{priority: words[priorityWord], seq: words[seqWord], slot: uint32(words[slotAndTailWord]), tail: uint32(words[slotAndTailWord] >> 32)}
	if l.keyed {
		c.head = words[headWord]
	}
	return c
}

// search returns the index of the first cell that is not before c.
func (l *leaf) search(a *arena, c cell) int {
	low, high := 0, l.len()
	for low < high {
		if middle := (low + high) / 2; a.less(l.at(middle), c) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

func (l *leaf) insert(i int, c cell) {
	if c.head != 0 && !l.keyed {
		l.addHeads()
	}
	stride := l.stride()
	if cap(l.words)-len(l.words) < stride {
		l.reserve(l.len() + l.len()/4 + 2) // doubling would waste a quarter of the memory
	}
	words := [...]uint64{priorityWord: c.priority, seqWord: c.seq, slotAndTailWord: uint64(c.tail)<<32 | uint64(c.slot), headWord: c.head}
	l.words = slices.Insert(l.words, i*stride, words[:stride]...)
	l.count++
}

func (l *leaf) addHeads() {
	keyed := leaf{keyed: true}
	for i := range l.len() {
		keyed.insert(i, l.at(i))
	}
	*l = keyed
}

// reserve moves the cells to where there is room for about so many.
func (l *leaf) reserve(cells int) {
	l.words = append(slices.Grow([]uint64(nil), cells*l.stride()), l.words...)
}

func (l *leaf) delete(i int) {
	const spareCells = 8
	stride := l.stride()
	l.words = slices.Delete(l.words, i*stride, (i+1)*stride)
	l.count--
	if cap(l.words) > (2*l.len()+spareCells)*stride {
		l.reserve(l.len())
	}
}

// dropFirst is delete(0) without moving the others. The memory stays until the leaf next grows.
func (l *leaf) dropFirst() {
	l.words = l.words[l.stride():]
	l.count--
}

// split moves the later half of the cells to a new leaf.
func (l *leaf) split() *leaf {
	kept := l.count / 2
	middle := int(kept) * l.stride()
	later := &leaf{words: slices.Clone(l.words[middle:]), count: l.count - kept, keyed: l.keyed}
	l.words, l.count = slices.Clone(l.words[:middle]), kept
	return later
}
