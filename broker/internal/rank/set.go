package rank

// sliceLength is how many items are moved at a time: many leaves' worth, in well under a millisecond.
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
		s.tree = new(tree)
	}
	t := s.treeOf(it)
	t.insert(t.intern(it))
}

// Load adds the items of a sorted run for which keep is true. It uses up the run. No
// sweep may be under way.
func (s *Set) Load(run *Run, keep func(Item) bool) {
	if s.tree == nil {
		s.tree = new(tree)
	}
	last := s.tree.lastLeaf()
	for _, c := range run.cells {
		if it := run.item(c); keep(it) {
			last = s.tree.insertNearEnd(last, s.tree.intern(it))
		}
	}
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

// Upcoming fills slots with those of some of the next items after pos, and returns them.
// There may be fewer than the set has.
func (s *Set) Upcoming(slots []uint32, pos Item) []uint32 {
	pos.Seq++
	l, first := s.swept.seek(pos)
	if l == nil {
		l, first = s.tree.seek(pos)
	}
	if l == nil {
		return nil
	}
	slots = slots[:min(len(slots), l.len()-first)]
	for i := range slots {
		slots[i] = l.at(first + i).slot
	}
	return slots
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
		s.swept, s.boundary = new(tree), Item{}
	}
}

// Sweep takes the sweep a slice further, and reports whether it is over. It drops the
// items for which keep is false.
func (s *Set) Sweep(keep func(Item) bool) (done bool) {
	if s.swept == nil {
		return true
	}
	last := s.swept.lastLeaf()
	for range min(s.tree.len(), sliceLength) {
		s.boundary = s.tree.item(s.tree.takeFirst())
		if keep(s.boundary) {
			last = s.swept.insertNearEnd(last, s.swept.intern(s.boundary))
		}
	}
	if s.tree.len() > 0 {
		return false
	}
	*s = Set{tree: s.swept}
	return true
}
