package boxtree

import (
	"math"
)

// A branch with nearly all its rows on one side is built anew. A small one is done in
// one step. A large one migrates: a junction takes its place, with the old subtree on
// the left and an empty frame on the right, cut to fit a sample of the rows. New rows
// go right, and each step moves a few leaves across. So between steps the tree is whole,
// and no row is in it twice.

const (
	// stepRows is about how many rows a step moves.
	stepRows = 2048
	// movesPerInsert is what each insert pays for. It is several times what rows that
	// arrive in order need.
	movesPerInsert = 64

	rowsPerSample  = 12
	samplesPerLeaf = 8
	mostSamples    = 2 * stepRows
)

// A task is a node that was lopsided, or the junction of a migration.
type task struct {
	partition *partition
	node      *node
}

// A migration is shared by its junction and the branches of its frame.
type migration struct {
	junction *node // nil once it is over
}

// isPinned reports whether n must stay as it is, because its rows are still on their way.
func (n *node) isPinned() bool { return n.migration != nil && n.migration.junction != nil }

func (n *node) isJunction() bool { return n.isPinned() && n.migration.junction == n }

func (n *node) isLopsidedTo(child *node) bool {
	return n.count > 4*leafRows && child.count > n.count-n.count/8 && !n.isPinned()
}

func (n *node) isLopsided() bool {
	return !n.isLeaf() && (n.isLopsidedTo(n.left) || n.isLopsidedTo(n.right))
}

// isLeaving reports whether n's rows are being moved out of it anyway.
func (n *node) isLeaving() bool {
	for ; n.parent != nil; n = n.parent {
		if n.parent.isJunction() && n.parent.left == n {
			return true
		}
	}
	return false
}

// nextAxis returns the axis whose turn it is at n.
func (n *node) nextAxis() int {
	if n.parent == nil {
		return 0
	}
	return int(n.parent.cut.axis) + 1
}

func (t *Tree) enqueue(p *partition, n *node) {
	if !n.queued {
		n.queued = true
		t.tasks = append(t.tasks, task{p, n})
	}
}

// rebalance does one step, and returns about how many rows it moved.
func (t *Tree) rebalance() (moved int) {
	p, n := t.tasks[0].partition, t.tasks[0].node
	t.tasks[0], t.tasks = task{}, t.tasks[1:]
	n.queued = false
	switch {
	case n.retired || n.isLeaving():
		return 1
	case n.isJunction():
		return t.migrate(p, n)
	case !n.isLopsided():
		return 1
	case n.count <= stepRows:
		moved = int(n.count)
		t.rebuild(p, n)
		return moved
	}
	t.startMigration(p, n)
	return stepRows
}

// rebuild replaces a small subtree by a balanced one.
func (t *Tree) rebuild(p *partition, old *node) {
	t.upheaval += 2 * uint64(old.count)
	rows := old.rows
	if !old.isLeaf() {
		rows = new(block)
		rows.reserve(int(old.count), t.width)
		t.sample(old, int(old.count), rows)
	}
	n := t.newDivider(rows, old.epoch).run(old.nextAxis())
	p.replace(old, n)
	t.discard(old)
	for above := n.parent; above != nil; above = above.parent {
		above.version++
	}
}

// sample appends so many of n's rows, evenly spread.
func (t *Tree) sample(n *node, wanted int, dst *block) {
	switch {
	case wanted == 0:
	case n.isLeaf():
		for i := range wanted {
			dst.appendFrom(n.rows, i*int(n.count)/wanted, t.width)
		}
	default:
		left := int((int64(wanted)*int64(n.left.count) + int64(n.count)/2) / int64(n.count))
		t.sample(n.left, left, dst)
		t.sample(n.right, wanted-left, dst)
	}
}

func (t *Tree) startMigration(p *partition, old *node) {
	var samples block
	t.sample(old, min(int(old.count)/rowsPerSample, mostSamples), &samples)
	d := divider{tree: t, rows: &samples, most: samplesPerLeaf, leaf: func([]point) *node { return t.newLeaf(block{}, t.epoch) }}
	frame := d.run(old.nextAxis())

	m := new(migration)
	frame.pin(m)
	m.junction = &node{cut: cut{at: math.Inf(-1)}, left: old, right: frame, migration: m}
	p.replace(old, m.junction)
	old.parent, frame.parent = m.junction, m.junction
	t.admit(m.junction)
	t.refit(p, m.junction)
	t.enqueue(p, m.junction)
}

func (n *node) pin(m *migration) {
	if !n.isLeaf() {
		n.migration = m
		n.left.pin(m)
		n.right.pin(m)
	}
}

// migrate moves some leaves' rows across a junction. Unlinking the last leaf ends it.
func (t *Tree) migrate(p *partition, junction *node) (moved int) {
	var row Row
	for moved < stepRows && !junction.retired {
		leaf := junction.left.firstLeaf()
		for i := range int(leaf.count) {
			leaf.rows.load(i, t.width, &row)
			t.insertBelow(p, junction.right, &row, leaf.epoch)
		}
		moved += int(leaf.count) + 1
		t.unlink(p, leaf)
	}
	if !junction.retired {
		t.enqueue(p, junction)
	}
	return moved
}

// StartSweep begins a pass over all the rows that are there now.
func (t *Tree) StartSweep() {
	t.epoch++
	t.unswept = len(t.list)
}

// Sweep does a slice of the pass, in which it removes the rows that are not live. After
// that it finishes any rebalancing. It reports whether all is done.
func (t *Tree) Sweep(live func(seq uint64, slot uint32) bool) (done bool) {
	for work := 0; work < stepRows; {
		switch {
		case t.unswept > 0:
			work += t.sweepLeaf(t.list[t.unswept-1], live)
		case len(t.tasks) > 0:
			work += t.rebalance()
		default:
			return true
		}
	}
	return false
}

func (t *Tree) sweepLeaf(p *partition, live func(seq uint64, slot uint32) bool) (work int) {
	n := p.root
	if n.epoch == t.epoch {
		t.unswept--
		return 1
	}
	for !n.isLeaf() {
		if n.left.epoch != t.epoch {
			n = n.left
		} else {
			n = n.right
		}
	}
	var gone rowSet
	for i := range int(n.count) {
		words := n.rows.at(i, t.width)
		gone[i] = !live(words[seqWord], slotOf(words))
	}
	n.epoch, work = t.epoch, int(n.count)+boundCost
	t.removeRows(p, n, &gone)
	return work
}
