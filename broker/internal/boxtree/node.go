package boxtree

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/jpmq/jpmq/internal/column"
)

const (
	// leafRows balances the memory for nodes against the rows that a search must judge.
	leafRows = 128
	// mergedRows is the most rows at which a subtree becomes one leaf again.
	mergedRows = leafRows * 3 / 4
)

// A node is a leaf or a branch all its life. What an insert reads comes first.
type node struct {
	left, right *node // nil in a leaf
	cut         cut
	count       int32
	epoch       uint32 // the latest sweep that has seen all its rows
	version     uint64 // grows with each change in or below it
	migration   *migration

	parent  *node
	box     []column.Extent
	first   place  // the earliest of its rows'
	rows    *block // of a leaf
	added   uint32 // rows, ever, to a leaf
	retired bool   // it is no longer in the tree
	queued  bool   // in Tree.tasks
}

// A cut divides rows by one coordinate, and those that lie on it by their ties.
type cut struct {
	at   float64
	tie  uint32
	axis uint8
}

func (c *cut) isLeft(coordinate float64, tie uint32) bool {
	return coordinate < c.at || coordinate == c.at && tie < c.tie
}

// tieOf scatters arrivals, so that equal rows go to both sides of a cut.
func tieOf(seq uint64) uint32 { return uint32(seq * 0x9E3779B97F4A7C15 >> 33) }

// A place is what orders rows whose keys are equal.
type place struct {
	priority float64
	seq      uint64
}

var lastPlace = place{math.NaN(), math.MaxUint64}

func (p place) before(other place) bool {
	order := cmp.Compare(p.priority, other.priority) // NaN is lowest
	return order > 0 || order == 0 && p.seq < other.seq
}

func (n *node) isLeaf() bool { return n.left == nil }

// firstAddedSince returns an index in a leaf, before which all rows are older than a value of n.added.
func (n *node) firstAddedSince(added uint32) int {
	return int(n.count) - int(min(n.added-added, uint32(n.count)))
}

func (n *node) firstLeaf() *node {
	for !n.isLeaf() {
		n = n.left
	}
	return n
}

func (n *node) size() int64 {
	size := int64(unsafe.Sizeof(*n)) + (int64(unsafe.Sizeof(column.Extent{}))*int64(len(n.box))+15)&^15
	if n.isLeaf() {
		size += int64(unsafe.Sizeof(block{})) + n.rows.size()
	}
	return size
}

func (t *Tree) newLeaf(rows block, epoch uint32) *node {
	return t.admit(&node{rows: &rows, epoch: epoch})
}

func (t *Tree) newBranch(c cut, left, right *node) *node {
	n := &node{cut: c, left: left, right: right}
	left.parent, right.parent = n, n
	return t.admit(n)
}

func (t *Tree) admit(n *node) *node {
	n.box = make([]column.Extent, t.width)
	n.fit()
	t.size += n.size()
	return n
}

// retire accounts for a node that has left the tree. A search may still point to it,
// so it lets go of all else.
func (t *Tree) retire(n *node) {
	t.size -= n.size()
	if n.migration != nil && n.migration.junction == n {
		n.migration.junction = nil
	}
	*n = node{retired: true}
}

// discard retires a subtree.
func (t *Tree) discard(n *node) {
	if !n.isLeaf() {
		t.discard(n.left)
		t.discard(n.right)
	}
	t.retire(n)
}

// cover extends n to a row, and reports whether it had to.
func (n *node) cover(row *Row) (extended bool) {
	if p := (place{row.Priority, row.Seq}); p.before(n.first) {
		n.first, extended = p, true
	}
	for i := range n.box {
		if n.box[i].Add(row.Columns.Kinds.At(i), row.Columns.Words[i]) {
			extended = true
		}
	}
	return extended
}

// fit recomputes n from its children or its rows.
func (n *node) fit() {
	n.version++
	if n.isLeaf() {
		n.fitRows()
		return
	}
	left, right := n.left, n.right
	n.count, n.epoch, n.first = left.count+right.count, min(left.epoch, right.epoch), left.first
	if right.first.before(left.first) {
		n.first = right.first
	}
	for i := range n.box {
		n.box[i] = left.box[i].Union(&right.box[i])
	}
}

func (n *node) fitRows() {
	width := len(n.box)
	n.count, n.first = int32(n.rows.len(width)), lastPlace
	for i := range n.box {
		n.box[i] = column.Empty()
	}
	for i := range int(n.count) {
		words := n.rows.at(i, width)
		if p := (place{priorityOf(words), words[seqWord]}); p.before(n.first) {
			n.first = p
		}
		kinds := kindsOf(words)
		for j, word := range words[headWords:] {
			n.box[j].Add(kinds.At(j), word)
		}
	}
}
