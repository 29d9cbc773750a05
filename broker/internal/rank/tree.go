package rank

import "github.com/tidwall/btree"

// A tree is ordered cells and the arena of their keys. A nil tree is empty.
type tree struct {
	arena
	cells *btree.BTreeG[cell]
	waste int // arena bytes that no cell refers to
}

func newTree() *tree {
	t := new(tree)
	t.cells = btree.NewBTreeGOptions(t.less, btree.Options{NoLocks: true})
	return t
}

func (t *tree) len() int {
	if t == nil {
		return 0
	}
	return t.cells.Len()
}

func (t *tree) size() int64 {
	const cellCost = 48 // a cell and its share of a partly filled node
	if t == nil {
		return 0
	}
	return int64(t.cells.Len())*cellCost + int64(cap(t.tails))
}

// release is told of each result of the B-tree's that may be a cell which has left it.
func (t *tree) release(c cell, left bool) bool {
	if left {
		t.waste += t.tailSize(c)
	}
	return left
}

func (t *tree) delete(it Item) (found bool) {
	if t.len() == 0 {
		return false
	}
	c := t.lookFor(it)
	if first, _ := t.cells.Min(); !t.less(first, c) && !t.less(c, first) { // the usual case needs no search
		return t.release(t.cells.PopMin())
	}
	return t.release(t.cells.Delete(c))
}

// from returns the first item that is not before pos.
func (t *tree) from(pos Item) (next Item, ok bool) {
	if t.len() == 0 {
		return Item{}, false
	}
	start := t.lookFor(pos)
	if first, _ := t.cells.Min(); !t.less(first, start) { // the usual case needs no search
		return t.item(first), true
	}
	t.cells.Ascend(start, func(c cell) bool {
		next, ok = t.item(c), true
		return false
	})
	return next, ok
}

// load adds ascending cells. A tree that only grows at its end leaves every node half
// empty, so each third cell goes in afterwards, and they end up three quarters full.
func (t *tree) load(cells []cell) {
	for i, c := range cells {
		if i%3 != 1 {
			t.release(t.cells.Load(c))
		}
	}
	var hint btree.PathHint
	for i := 1; i < len(cells); i += 3 {
		t.release(t.cells.SetHint(cells[i], &hint))
	}
}
