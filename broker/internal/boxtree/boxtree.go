// Package boxtree keeps the rows of a family of queries in k-d trees of bounding boxes,
// one for each partition, and finds the first rows for any member of the family.
//
// It does no I/O, takes no lock and starts no goroutine. No method of a Tree or a Search
// does more than a bounded amount of work, and they may be called in any order.
//
// [Tree.Check] verifies these invariants:
//
//  1. A node's count, box, and first priority and arrival are exactly those of its rows.
//  2. A leaf has at most leafRows rows, and a partition at least one.
//  3. Size is the sum of what the nodes and partitions hold.
//
// Searches rely on the boxes alone. The splits only steer new rows, so that boxes stay
// small; a row on the wrong side of one costs time, and never an answer.
package boxtree

import (
	"unsafe"

	"github.com/jpmq/jpmq/internal/column"
)

// A Row is one message in one partition.
type Row struct {
	Seq      uint64 // arrival; unique in its partition, and never 0
	Slot     uint32 // carried along for the owner
	Priority float64
	Columns  column.Row
}

// A Tree holds rows of one width.
type Tree struct {
	width      int
	partitions map[string]*partition
	list       []*partition // the same, in an order that a sweep can resume in
	rows       int
	size       int64 // of the nodes and the partitions' keys

	// upheaval grows by about the rows that each change may make a search look at again.
	upheaval uint64

	tasks  []task
	credit int // rows that rebalancing may move; negative after it has moved more

	epoch   uint32 // of the latest sweep
	unswept int    // the partitions before this index in list
}

type partition struct {
	key   string
	root  *node
	index int // in Tree.list
}

// partitionBytes allows for the map's entry.
const partitionBytes = int64(unsafe.Sizeof(partition{})) + 48

// New returns an empty tree for rows of so many columns.
func New(width int) *Tree { return &Tree{width: width} }

// Clear removes all rows.
func (t *Tree) Clear() { *t = Tree{width: t.width, upheaval: t.upheaval} }

// Len returns the number of rows, which may include some of removed messages.
func (t *Tree) Len() int { return t.rows }

// Size returns the bytes that the tree holds.
func (t *Tree) Size() int64 {
	return t.size + 8*int64(cap(t.list)) + int64(unsafe.Sizeof(task{}))*int64(cap(t.tasks))
}

// Insert adds a row, or puts back one that a reader took out. Now and then it also
// does a step of rebalancing.
func (t *Tree) Insert(key []byte, row *Row) {
	p := t.partitions[string(key)]
	if p == nil {
		p = t.addPartition(string(key), t.newLeaf(block{}, t.epoch))
	}
	t.rows++
	t.insertBelow(p, p.root, row, t.epoch)
	t.credit = min(t.credit+movesPerInsert, 0)
	if t.credit == 0 && len(t.tasks) > 0 {
		t.credit -= t.rebalance()
	}
}

func (t *Tree) addPartition(key string, root *node) *partition {
	if t.partitions == nil {
		t.partitions = map[string]*partition{}
	}
	p := &partition{key, root, len(t.list)}
	t.partitions[key] = p
	t.list = append(t.list, p)
	t.size += partitionBytes + int64(len(key))
	return p
}

func (t *Tree) dropPartition(p *partition) {
	t.discard(p.root)
	t.size -= partitionBytes + int64(len(p.key))
	delete(t.partitions, p.key)
	last := len(t.list) - 1
	t.list[p.index] = t.list[last]
	t.list[p.index].index = p.index
	t.list[last], t.list = nil, t.list[:last]
	t.unswept = min(t.unswept, last)
	if last == 0 {
		t.partitions, t.list, t.tasks = nil, nil, nil // a map never shrinks
	}
}

// insertBelow adds a row under n, whose ancestors' counts and versions it leaves alone.
func (t *Tree) insertBelow(p *partition, n *node, row *Row, epoch uint32) {
	t.upheaval += boundCost + 4
	tie, queued := tieOf(row.Seq), false
	for {
		n.count++
		n.version++
		n.epoch = min(n.epoch, epoch)
		if n.isLeaf() {
			break
		}
		next := n.right
		if n.cut.isLeft(column.Coordinate(row.Columns.Kinds.At(int(n.cut.axis)), row.Columns.Words[n.cut.axis]), tie) {
			next = n.left
		}
		// Rebuilding the highest lopsided node mends those below it too.
		if !queued && n.isLopsidedTo(next) {
			t.enqueue(p, n)
			queued = true
		}
		n = next
	}
	t.size -= n.rows.size()
	n.rows.add(row, t.width)
	t.size += n.rows.size()
	n.added++
	for above := n; above != nil && above.cover(row); {
		above = above.parent
	}
	if n.count > leafRows {
		t.rebuild(p, n)
	}
}

// removeRows takes the marked rows out of a leaf.
func (t *Tree) removeRows(p *partition, leaf *node, marked *rowSet) {
	t.size -= leaf.rows.size()
	t.rows -= leaf.rows.remove(marked, t.width)
	t.size += leaf.rows.size()
	t.upheaval += boundCost + 4
	t.refit(p, leaf)
	t.tidy(p, leaf)
}

// refit recomputes n and all above it.
func (t *Tree) refit(p *partition, n *node) {
	var lopsided *node
	for ; n != nil; n = n.parent {
		n.fit()
		if n.isLopsided() {
			lopsided = n
		}
	}
	if lopsided != nil {
		t.enqueue(p, lopsided)
	}
}

// tidy does away with a leaf that has too few rows, if it can.
func (t *Tree) tidy(p *partition, leaf *node) {
	switch parent := leaf.parent; {
	case p.root.count == 0:
		t.dropPartition(p)
	case parent == nil || parent.isPinned():
	case leaf.count == 0:
		t.unlink(p, leaf)
	case parent.count <= mergedRows:
		t.rebuild(p, parent)
	}
}

// unlink removes a leaf, with any rows in it, and puts its sibling in their parent's place.
func (t *Tree) unlink(p *partition, leaf *node) {
	parent := leaf.parent
	sibling := parent.left
	if sibling == leaf {
		sibling = parent.right
	}
	p.replace(parent, sibling)
	t.retire(leaf)
	t.retire(parent)
	t.refit(p, sibling.parent)
}

// replace hangs n where old hangs.
func (p *partition) replace(old, n *node) {
	n.parent = old.parent
	switch {
	case old.parent == nil:
		p.root = n
	case old.parent.left == old:
		old.parent.left = n
	default:
		old.parent.right = n
	}
}

// Absorb moves a few rows from another tree of the same width, and reports whether that is now empty.
func (t *Tree) Absorb(other *Tree) (done bool) {
	var row Row
	for moved := 0; moved < stepRows && len(other.list) > 0; {
		p := other.list[len(other.list)-1]
		key, leaf := []byte(p.key), p.root.firstLeaf()
		for i := range int(leaf.count) {
			leaf.rows.load(i, t.width, &row)
			t.Insert(key, &row)
		}
		moved += int(leaf.count) + 1
		other.rows -= int(leaf.count)
		if leaf.count == p.root.count {
			other.dropPartition(p)
		} else {
			other.unlink(p, leaf)
		}
	}
	return len(other.list) == 0
}
