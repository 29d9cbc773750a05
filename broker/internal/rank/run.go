package rank

import (
	"slices"
)

// A Run is items on their way into a Set. A large set takes items in order many times
// faster than at random, and runs can be sorted and merged while the set is in use.
// The zero value is empty and ready.
type Run struct {
	arena
	cells []cell
}

// Len returns the number of items.
func (r *Run) Len() int { return len(r.cells) }

// Size returns the memory that the items take, in bytes.
func (r *Run) Size() int64 { return int64(len(r.cells))*cellSize + int64(len(r.tails)) }

// Add adds a copy of an item.
func (r *Run) Add(it Item) { r.cells = append(r.cells, r.intern(it)) }

func (r *Run) reset() { r.tails, r.cells = r.tails[:0], r.cells[:0] }

// TakeSorted moves the items to a sorted run of just their size, and keeps r's memory for more.
func (r *Run) TakeSorted() *Run {
	sorted := &Run{arena: arena{tails: slices.Clone(r.tails)}, cells: slices.Clone(r.cells)}
	r.reset()
	slices.SortFunc(sorted.cells, func(x, y cell) int { return compareCells(&sorted.arena, x, &sorted.arena, y) })
	return sorted
}
