package boxtree

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/internal/column"
)

// Check verifies the package's invariants, and calls visit for each row. It is for tests:
// its work is not bounded.
func (t *Tree) Check(visit func(partition string, row *Row)) error {
	c := checker{tree: t, visit: visit}
	for i, p := range t.list {
		if t.partitions[p.key] != p || p.index != i || p.root.count == 0 {
			return fmt.Errorf("partition %q is empty or misfiled", p.key)
		}
		c.size += partitionBytes + int64(len(p.key))
		if err := c.node(p, p.root, nil); err != nil {
			return fmt.Errorf("partition %q: %w", p.key, err)
		}
	}
	if c.rows != t.rows || c.size != t.size || len(t.partitions) != len(t.list) {
		return fmt.Errorf("there are %d rows in %d bytes, but the tree counts %d in %d", c.rows, c.size, t.rows, t.size)
	}
	return nil
}

type checker struct {
	tree  *Tree
	visit func(partition string, row *Row)
	rows  int
	size  int64
}

func (c *checker) node(p *partition, n, parent *node) error {
	if n.retired || n.parent != parent {
		return errors.New("a node is retired, or has the wrong parent")
	}
	c.size += n.size()
	fitted := *n
	fitted.box = make([]column.Extent, c.tree.width)
	fitted.fit()
	samePlace := !fitted.first.before(n.first) && !n.first.before(fitted.first)
	if fitted.count != n.count || fitted.epoch != n.epoch || !samePlace || !slices.Equal(fitted.box, n.box) {
		return fmt.Errorf("a node has %d rows in %v from %v, but says %d in %v from %v", fitted.count, fitted.box, fitted.first, n.count, n.box, n.first)
	}
	if !n.isLeaf() {
		return errors.Join(c.node(p, n.left, n), c.node(p, n.right, n))
	}
	if n.count > leafRows {
		return fmt.Errorf("a leaf has %d rows", n.count)
	}
	var row Row
	for i := range int(n.count) {
		n.rows.load(i, c.tree.width, &row)
		c.visit(p.key, &row)
		c.rows++
	}
	return nil
}
