package rank

// sliceLength is how many items are moved at a time: many nodes' worth, in well under a millisecond.
const sliceLength = 2048

// A Set is an ordered set of items. The zero value is empty and ready. It must
// not be copied or used concurrently. Items that it returns borrow from it and
// stay valid; Clone one to keep it without keeping the arena alive.
type Set struct {
	tree *tree

	// A sweep moves the items to a new tree in order, while the set is in use. Until it
	// is over, that tree has the items up to boundary.
	swept    *tree
	boundary Item
}

// Len returns the number of items.
func (s *Set) Len() int { return s.tree.len() + s.swept.len() }

// Size estimates the memory held, in bytes.
func (s *Set) Size() int64 { return s.tree.size() + s.swept.size() }

// treeOf returns the tree in which an item belongs.
func (s *Set) treeOf(it Item) *tree {
	if s.swept != nil && it.Compare(s.boundary) <= 0 {
		return s.swept
	}
	return s.tree
}

// Insert adds an item, or replaces an equal one.
func (s *Set) Insert(it Item) {
	if s.tree == nil {
		s.tree = newTree()
	}
	t := s.treeOf(it)
	t.release(t.cells.Set(t.intern(it)))
}

// Load adds the items of a sorted run for which keep is true. It uses up the run. No
// sweep may be under way.
func (s *Set) Load(run *Run, keep func(Item) bool) {
	if s.tree == nil {
		s.tree = newTree()
	}
	cells := run.cells[:0]
	for _, c := range run.cells {
		if it := run.item(c); keep(it) {
			cells = append(cells, s.tree.intern(it))
		}
	}
	s.tree.load(cells)
	run.reset()
}

// Delete removes an item, and reports whether it was there.
func (s *Set) Delete(it Item) bool { return s.treeOf(it).delete(it) }

// Has reports whether an item is there.
func (s *Set) Has(it Item) bool {
	found, ok := s.treeOf(it).from(it)
	return ok && found.Compare(it) == 0
}

// After returns the first item that comes after pos.
func (s *Set) After(pos Item) (next Item, ok bool) {
	pos.Seq++
	if s.swept != nil {
		if next, ok := s.swept.from(pos); ok {
			return next, true
		}
	}
	return s.tree.from(pos)
}

// Wasteful reports whether most of the memory for keys is that of deleted items, which
// only a sweep gives back.
func (s *Set) Wasteful() bool {
	const leastWaste = 64 << 10
	t := s.tree
	return t != nil && t.waste > leastWaste && t.waste > len(t.tails)/2 && s.swept == nil
}

// StartSweep begins a sweep, unless one is under way or there is nothing to sweep.
func (s *Set) StartSweep() {
	if s.swept == nil && s.tree != nil {
		s.swept, s.boundary = newTree(), Item{}
	}
}

// Sweep takes the sweep a slice further, and reports whether it is over. It drops the
// items for which keep is false.
func (s *Set) Sweep(keep func(Item) bool) (done bool) {
	if s.swept == nil {
		return true
	}
	cells := make([]cell, 0, min(s.tree.len(), sliceLength))
	for range cap(cells) {
		first, _ := s.tree.cells.PopMin()
		s.boundary = s.tree.item(first)
		if keep(s.boundary) {
			cells = append(cells, s.swept.intern(s.boundary))
		}
	}
	s.swept.load(cells)
	if s.tree.len() > 0 {
		return false
	}
	*s = Set{tree: s.swept}
	return true
}
