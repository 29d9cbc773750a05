package predicate

import "math/rand/v2"

// A node is a range, and the root of a treap of ranges in the order of their low ends.
// It never changes once it is in one: a change copies the path to it. Nil is the empty treap.
type node[T any] struct {
	low, high string
	serial    uint64 // unique, so that equal ranges have an order
	entry     *Entry[T]

	left, right *node[T]
	highest     string // of all the ranges here
	weight      uint32 // random, and no less than its children's
}

func (n *node[T]) before(low string, serial uint64) bool {
	return n.low < low || n.low == low && n.serial < serial
}

// over returns a copy of n with other children.
func (n *node[T]) over(left, right *node[T]) *node[T] {
	parent := *n
	parent.left, parent.right, parent.highest = left, right, n.high
	if left != nil {
		parent.highest = max(parent.highest, left.highest)
	}
	if right != nil {
		parent.highest = max(parent.highest, right.highest)
	}
	return &parent
}

func (n *node[T]) with(added *node[T]) *node[T] {
	added.weight = rand.Uint32()
	return n.insert(added)
}

func (n *node[T]) insert(added *node[T]) *node[T] {
	switch {
	case n == nil || added.weight > n.weight:
		return added.over(n.split(added.low, added.serial))
	case n.before(added.low, added.serial):
		return n.over(n.left, n.right.insert(added))
	}
	return n.over(n.left.insert(added), n.right)
}

func (n *node[T]) split(low string, serial uint64) (before, after *node[T]) {
	if n == nil {
		return nil, nil
	}
	if n.before(low, serial) {
		before, after = n.right.split(low, serial)
		return n.over(n.left, before), after
	}
	before, after = n.left.split(low, serial)
	return before, n.over(after, n.right)
}

func (n *node[T]) without(low string, serial uint64) *node[T] {
	switch {
	case n.serial == serial:
		return join(n.left, n.right)
	case n.before(low, serial):
		return n.over(n.left, n.right.without(low, serial))
	}
	return n.over(n.left.without(low, serial), n.right)
}

func join[T any](before, after *node[T]) *node[T] {
	switch {
	case before == nil:
		return after
	case after == nil:
		return before
	case before.weight > after.weight:
		return before.over(before.left, join(before.right, after))
	}
	return after.over(join(before, after.left), after.right)
}

func (n *node[T]) appendHolding(dst []*Entry[T], value []byte) []*Entry[T] {
	for n != nil && string(value) <= n.highest {
		if string(value) < n.low {
			n = n.left
			continue
		}
		dst = n.left.appendHolding(dst, value)
		if string(value) <= n.high {
			dst = append(dst, n.entry)
		}
		n = n.right
	}
	return dst
}

func (n *node[T]) appendAll(dst []*Entry[T]) []*Entry[T] {
	for ; n != nil; n = n.right {
		dst = append(n.left.appendAll(dst), n.entry)
	}
	return dst
}

// countOverlaps counts the ranges that meet the given one, up to most.
func (n *node[T]) countOverlaps(low, high string, most int) (count int) {
	for ; n != nil && low <= n.highest && count < most; n = n.right {
		count += n.left.countOverlaps(low, high, most-count)
		if high < n.low {
			break
		}
		if low <= n.high && count < most {
			count++
		}
	}
	return count
}
