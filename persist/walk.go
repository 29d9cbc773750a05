package persist

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math"
)

// A keyRange includes both its ends.
type keyRange struct{ first, last key }

var allKeys = keyRange{last: makeKey(math.MaxUint8, math.MaxUint64, math.MaxUint32)}

func (r keyRange) contains(k key) bool { return r.first.compare(k) <= 0 && k.compare(r.last) <= 0 }

// A headerlessSegment is a leaf's element that led to no intact segment header.
type headerlessSegment struct {
	key   key
	limit key    // the next key in the tree
	bytes []byte // from where the payload should start; it may run on
}

// A walk goes through the store's tree, and as far as it can past any damage.
// It may follow doubtful pages, since every segment has its own checksum.
type walk struct {
	image
	segments    []segment
	corruptions []error
	lostRanges  []keyRange // where the tree may have lost segments
	headerless  []headerlessSegment
	seen        []bool // by page: taken for a node
	accounted   []bool // by page: all that it holds has been read
	sparse      bool   // the system does not read ahead, so pages are requested before they are needed
}

func newWalk(im image) *walk {
	pages := (len(im) + pageSize - 1) / pageSize
	return &walk{image: im, seen: make([]bool, pages), accounted: make([]bool, pages)}
}

func (w *walk) markLost(r keyRange, corruption error) {
	w.lostRanges = append(w.lostRanges, r)
	w.corruptions = append(w.corruptions, corruption)
}

// markUsed marks pages as in use, which none may be twice.
func (w *walk) markUsed(first, count uint64) error {
	if first == 0 { // inline
		return nil
	}
	for page := first; page < first+count; page++ {
		if page >= uint64(len(w.seen)) {
			return fmt.Errorf("page %d is outside the file", page)
		}
		if w.accounted[page] {
			return fmt.Errorf("page %d is used twice", page)
		}
		w.accounted[page] = true
	}
	return nil
}

// visit walks the subtree at n, which should hold the keys in bounds, starting with first.
func (w *walk) visit(n node, first []byte, bounds keyRange, depth int) {
	if w.seen[n.page] || depth > maxDepth {
		w.markLost(bounds, fmt.Errorf("page %d is used twice", n.page))
		return
	}
	corruption := n.verify(first)
	if corruption != nil {
		w.markLost(bounds, corruption)
		// A page that has the wrong keys belongs elsewhere, or to an older commit.
		if first != nil && n.verify(nil) == nil && !mostlyIn(n, bounds) {
			return
		}
	}
	w.seen[n.page] = true

	corruptions, lostRanges := len(w.corruptions), len(w.lostRanges)
	count := min(n.count(), pageSize/elementSize)
	if w.sparse && !n.branch() {
		w.requestRuns(n, count)
	}
	for i := range count {
		e, ok := n.element(i)
		if !ok {
			continue
		}
		inner := bounds
		if corruption == nil && i > 0 && len(e.key) == keySize {
			inner.first = key(e.key)
		}
		if next, _ := n.element(i + 1); corruption == nil && i+1 < count && len(next.key) == keySize {
			inner.last = key(next.key)
		}
		if n.branch() {
			if child, err := w.node(e.child); err != nil {
				w.markLost(inner, err)
			} else {
				w.visit(child, e.key, inner, depth+1)
			}
			continue
		}
		if previous, _ := n.element(max(i-1, 0)); corruption == nil && i > 0 && len(previous.key) == keySize {
			inner.first = key(previous.key) // its own key may be what is damaged
		}
		w.collectSegment(n, e, inner)
	}
	if !n.branch() && len(w.lostRanges) > lostRanges+1 { // the leaf itself is suspect
		w.lostRanges = append(w.lostRanges, bounds)
	}
	if corruption == nil && (n.branch() || len(w.corruptions) == corruptions) {
		if err := w.markUsed(n.page, n.pages()); err != nil {
			w.corruptions = append(w.corruptions, err)
		}
	}
}

// requestRuns requests the first page of each run that a leaf points to.
func (w *walk) requestRuns(leaf node, count int) {
	for i := range count {
		e, ok := leaf.element(i)
		if !ok || e.flags != bucketFlag {
			continue
		}
		if run, err := w.bucket(e.value); err == nil {
			requestPages(run.data[:pageHeader])
		}
	}
}

// mostlyIn reports whether the middle key of a verified node is in bounds.
func mostlyIn(n node, bounds keyRange) bool {
	e, _ := n.element(n.count() / 2)
	return len(e.key) == keySize && bounds.contains(key(e.key))
}

// collectSegment collects the segment of a leaf's element.
func (w *walk) collectSegment(leaf node, e element, bounds keyRange) {
	seg, run, err := w.segment(e)
	if err == nil && !bounds.contains(seg.key) {
		err = errors.New("a segment is out of order")
	}
	if err == nil && run.data != nil {
		err = w.markUsed(run.page, run.pages())
	}
	if err == nil {
		w.segments = append(w.segments, seg)
		return
	}
	w.markLost(bounds, err)

	if len(e.key) != keySize {
		return
	}
	// Look where the segment should be, whatever the lengths around it say.
	there, payload := leaf.data[e.start+keySize:], e.value[min(segmentHeader, len(e.value)):]
	if run.data != nil {
		there = run.data[min(runOverhead-segmentHeader, len(run.data)):min(maxRun*pageSize, len(run.data))]
		payload = there[min(segmentHeader, len(there)):]
	}
	if seg, ok := parseSegment(there); ok && seg.key == key(e.key) && bounds.contains(seg.key) {
		w.segments = append(w.segments, seg)
	} else if key(e.key) != headKey {
		w.headerless = append(w.headerless, headerlessSegment{key: key(e.key), limit: bounds.last, bytes: payload})
	}
}

// orphans yields every segment in the pages that the walk did not account for.
// Most are from older commits: bbolt does not wipe a page when it frees it.
func (w *walk) orphans() iter.Seq[segment] {
	return func(yield func(segment) bool) {
		for page := 2; page < len(w.accounted); page++ {
			if w.accounted[page] {
				continue
			}
			end := min((page+1)*pageSize, len(w.image))
			for at := page * pageSize; ; at++ {
				i := bytes.Index(w.image[at:end], segmentMagic)
				if i < 0 {
					break
				}
				at += i
				if seg, ok := parseSegment(w.image[at:]); ok && !yield(seg) {
					return
				}
			}
		}
	}
}
