package boxtree

import (
	"math"
	"math/rand/v2"

	"github.com/jpmq/jpmq/internal/column"
)

// A pacer pauses a long build now and then. A nil one never does.
type pacer struct {
	pause func() error
	work  int
	err   error
}

// proceed reports whether to go on with work on so many rows.
func (p *pacer) proceed(rows int) bool {
	const rowsPerPause = 1 << 17
	if p == nil {
		return true
	}
	p.work += rows + boundCost
	if p.work >= rowsPerPause && p.err == nil {
		p.work, p.err = 0, p.pause()
	}
	return p.err == nil
}

// A point is a row while it is being divided.
type point struct {
	coordinate float64 // on the axis in question
	tie        uint32
	row        int32
}

func (p point) less(other point) bool {
	return p.coordinate < other.coordinate || p.coordinate == other.coordinate && p.tie < other.tie
}

// A divider makes a balanced subtree of some rows.
type divider struct {
	tree *Tree
	rows *block
	most int // points in a leaf
	leaf func(points []point) *node
	pace *pacer
}

// newDivider returns one whose leaves have copies of the rows.
func (t *Tree) newDivider(rows *block, epoch uint32) *divider {
	return &divider{tree: t, rows: rows, most: leafRows, leaf: func(points []point) *node {
		var own block
		own.reserve(len(points), t.width)
		for _, p := range points {
			own.appendFrom(rows, int(p.row), t.width)
		}
		return t.newLeaf(own, epoch)
	}}
}

// run makes its first cut on axis, if that has any spread.
func (d *divider) run(axis int) *node {
	points := make([]point, d.rows.len(d.tree.width))
	for i := range points {
		points[i] = point{tie: tieOf(d.rows.at(i, d.tree.width)[seqWord]), row: int32(i)}
	}
	return d.divide(points, axis)
}

// divide takes the axes in turn. That needs no idea of how the columns' units compare.
func (d *divider) divide(points []point, axis int) *node {
	if !d.pace.proceed(len(points)) {
		return d.leaf(nil)
	}
	if len(points) <= d.most {
		return d.leaf(points)
	}
	axis = d.project(points, axis)
	c, left := halve(points)
	c.axis = uint8(axis)
	return d.tree.newBranch(c, d.divide(points[:left], axis+1), d.divide(points[left:], axis+1))
}

// project gives the points their coordinates on the first axis from this one on which they differ.
func (d *divider) project(points []point, from int) (axis int) {
	width := d.tree.width
	if width == 0 {
		for i := range points {
			points[i].coordinate = column.Coordinate(column.Null, 0)
		}
	}
	for tried := range width {
		axis = (from + tried) % width
		differ := false
		for i := range points {
			words := d.rows.at(int(points[i].row), width)
			points[i].coordinate = column.Coordinate(kindsOf(words).At(axis), words[headWords+axis])
			differ = differ || points[i].coordinate != points[0].coordinate
		}
		if differ {
			break
		}
	}
	return axis
}

// halve moves about half of the points to the front, and returns how many and the cut.
// If it can, it keeps equal coordinates together: a box in which a key has just one value
// has an exact bound, and a search then need not read its ties.
func halve(points []point) (c cut, left int) {
	middle := len(points) / 2
	selectNth(points, middle)
	median := points[middle]
	below := gather(points[:middle], func(p point) bool { return p.coordinate < median.coordinate })
	through := middle + gather(points[middle:], func(p point) bool { return p.coordinate == median.coordinate })
	c, left = cut{at: median.coordinate}, below
	if through-middle < middle-below {
		c.tie, left = math.MaxUint32, through
	}
	if min(left, len(points)-left) < max(len(points)/4, 1) {
		c.tie, left = median.tie, middle
	}
	return c, left
}

// gather moves the wanted points to the front, and counts them.
func gather(points []point, wanted func(point) bool) (count int) {
	for i, p := range points {
		if wanted(p) {
			points[i], points[count] = points[count], p
			count++
		}
	}
	return count
}

// selectNth puts the point that sorting would put at n there, with no greater one before
// it and no lesser one after. Its pivots are random, so no order of arrival makes it slow.
func selectNth(points []point, n int) {
	for low, high := 0, len(points)-1; low < high; {
		pivot := points[low+rand.IntN(high-low+1)]
		i, j := low, high
		for i <= j {
			for points[i].less(pivot) {
				i++
			}
			for pivot.less(points[j]) {
				j--
			}
			if i <= j {
				points[i], points[j] = points[j], points[i]
				i++
				j--
			}
		}
		switch {
		case n <= j:
			high = j
		case n >= i:
			low = i
		default:
			return
		}
	}
}
