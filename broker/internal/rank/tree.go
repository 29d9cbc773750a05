package rank

import "github.com/tidwall/btree"

// A tree is ordered cells and the arena of their keys. A nil tree is empty.
//
// The cells are in leaves, of which none is empty unless the tree is. The first leaf, where
// consumers take from, stands apart. A B-tree finds the others, and a short queue has none.
type tree struct {
	arena
	first  leaf
	others *btree.BTreeG[fence]
	cells  int
	waste  int // arena bytes that no cell refers to
}

// A fence says that a leaf has the cells from low up to the next fence.
type fence struct {
	low  cell
	leaf *leaf
}

func (t *tree) len() int {
	if t == nil {
		return 0
	}
	return t.cells
}

func (t *tree) size() int64 {
	const cellCost = 40 // a cell with a key, and its share of a leaf
	if t == nil {
		return 0
	}
	return int64(t.cells)*cellCost + int64(cap(t.tails))
}

// fenceFor returns the leaf in which a cell belongs.
func (t *tree) fenceFor(c cell) fence {
	found := fence{leaf: &t.first}
	if t.others == nil || !t.less(t.first.at(t.first.len()-1), c) {
		return found
	}
	if last, _ := t.others.Max(); !t.less(c, last.low) { // as when all priorities are equal
		return last
	}
	t.others.Descend(fence{low: c}, func(f fence) bool {
		found = f
		return false
	})
	return found
}

// find returns where a cell is or belongs.
func (t *tree) find(c cell) (f fence, i int, found bool) {
	f = t.fenceFor(c)
	i = f.leaf.search(&t.arena, c)
	return f, i, i < f.leaf.len() && !t.less(c, f.leaf.at(i))
}

// insert adds a cell, or replaces an equal one.
func (t *tree) insert(c cell) {
	f, i, found := t.find(c)
	l := f.leaf
	if found {
		t.release(l.at(i))
		l.delete(i)
	}
	l.insert(i, c)
	t.cells++
	if l.len() == leafCells {
		t.addLeaf(l.split())
	}
}

func (t *tree) addLeaf(l *leaf) {
	if t.others == nil {
		t.others = btree.NewBTreeGOptions(func(a, b fence) bool { return t.less(a.low, b.low) }, btree.Options{NoLocks: true})
	}
	t.others.Set(fence{l.at(0), l})
}

func (t *tree) lastLeaf() *leaf {
	if t.others == nil {
		return &t.first
	}
	last, _ := t.others.Max()
	return last.leaf
}

// insertNearEnd is insert, and needs no search if c comes last. It takes and returns the last leaf.
func (t *tree) insertNearEnd(last *leaf, c cell) *leaf {
	const fill = leafCells * 3 / 4 // which leaves room for later arrivals
	n := last.len()
	if n == 0 || !t.less(last.at(n-1), c) {
		t.insert(c)
		return t.lastLeaf()
	}
	t.cells++
	if n < fill {
		last.insert(n, c)
		return last
	}
	next := &leaf{keyed: c.head != 0}
	next.reserve(fill)
	next.insert(0, c)
	t.addLeaf(next)
	return next
}

// release accounts for a cell that leaves.
func (t *tree) release(c cell) {
	t.cells--
	t.waste += t.tailSize(c)
}

func (t *tree) delete(it Item) (found bool) {
	if t.len() == 0 {
		return false
	}
	c := t.lookFor(it)
	if first := t.first.at(0); first.seq == c.seq && !t.less(first, c) && !t.less(c, first) { // the usual case needs no search
		t.takeFirst()
		return true
	}
	f, i, found := t.find(c)
	if !found {
		return false
	}
	t.release(f.leaf.at(i))
	f.leaf.delete(i)
	if f.leaf.len() == 0 { // so it is not the first, whose only cell would have been met above
		t.removeLeaf(f)
	}
	return true
}

func (t *tree) takeFirst() cell {
	c := t.first.at(0)
	t.release(c)
	t.first.dropFirst()
	if t.first.len() == 0 && t.others != nil {
		next, _ := t.others.Min()
		t.first = *next.leaf
		t.removeLeaf(next)
	}
	return c
}

func (t *tree) removeLeaf(f fence) {
	t.others.Delete(f)
	if t.others.Len() == 0 {
		t.others = nil
	}
}

// seek returns where the first cell is that is not before pos. The leaf is nil if there is none.
func (t *tree) seek(pos Item) (l *leaf, i int) {
	if t.len() == 0 {
		return nil, 0
	}
	start := t.lookFor(pos)
	if !t.less(t.first.at(0), start) { // the usual case needs no search
		return &t.first, 0
	}
	if f, i, _ := t.find(start); i < f.leaf.len() {
		return f.leaf, i
	}
	if t.others != nil {
		t.others.Ascend(fence{low: start}, func(next fence) bool {
			l = next.leaf
			return false
		})
	}
	return l, 0
}

// from returns the first item that is not before pos.
func (t *tree) from(pos Item) (next Item, ok bool) {
	l, i := t.seek(pos)
	if l == nil {
		return Item{}, false
	}
	return t.item(l.at(i)), true
}
