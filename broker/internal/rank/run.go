package rank

import (
	"container/heap"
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

// A Merger yields the items of many sorted runs in order, a slice at a time.
type Merger struct {
	runs runHeap
	next Run
}

// NewMerger takes over some sorted runs.
func NewMerger(runs []*Run) *Merger {
	m := &Merger{runs: slices.DeleteFunc(runs, func(r *Run) bool { return r.Len() == 0 })}
	heap.Init(&m.runs)
	return m
}

// Next returns the next items, or nil after the last. They are valid until the next call.
func (m *Merger) Next() *Run {
	if len(m.runs) == 0 {
		return nil
	}
	m.next.reset()
	for len(m.runs) > 0 && m.next.Len() < sliceLength {
		first := m.runs[0]
		m.next.Add(first.item(first.cells[0]))
		first.cells = first.cells[1:]
		if first.Len() == 0 {
			heap.Pop(&m.runs)
		} else {
			heap.Fix(&m.runs, 0)
		}
	}
	return &m.next
}

// A runHeap has the run with the first item first.
type runHeap []*Run

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)   { *h = append(*h, r.(*Run)) }

func (h runHeap) Less(i, j int) bool {
	return compareCells(&h[i].arena, h[i].cells[0], &h[j].arena, h[j].cells[0]) < 0
}

func (h *runHeap) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return r
}
