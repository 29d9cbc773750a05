package persist

import (
	"math"
	"slices"
)

const (
	// Lookahead is the most ids that [Reader.Prefetch] takes.
	Lookahead = 16

	cacheLine = 64
	// touchedBytes covers a usual directory, or a usual record.
	touchedBytes = 1024
	// scattered is a span of ids that no few chunks cover.
	scattered = 4096
)

// Prefetch says which records will be asked for next. It only saves time.
//
// To read a record far from the last is to miss the processor's cache several times
// in a row: on its chunk's header, its directory and itself. Taking each step for
// all the ids before the next lets those misses overlap.
func (r *Reader) Prefetch(ids []uint64) {
	if len(ids) < 2 || slices.Max(ids)-slices.Min(ids) < scattered {
		return
	}
	if _, recent := r.fromOverlay(slices.Min(ids)); recent || r.begin() != nil {
		return
	}
	defer func() { _ = recover() }() // Get will report the fault
	ids = ids[:min(len(ids), Lookahead)]

	var elements [Lookahead]element
	var spans [Lookahead][]byte
	for i, id := range ids {
		k := makeKey(classChunk, id, math.MaxUint32)
		elements[i], _ = r.seek(r.root, k[:], nil)
		if elements[i].flags == bucketFlag {
			run, _ := r.bucket(elements[i].value)
			spans[i] = run.data
		}
	}
	r.touch(&spans)

	for i, id := range ids {
		spans[i] = nil
		seg, _, err := r.segment(elements[i])
		if err != nil || seg.key.class() != classChunk || seg.length != seg.total {
			continue
		}
		if d, ok := parseDirectory(seg.payload); ok {
			r.cacheChunk(seg.payload, d)
			if slot, ok := d.search(id); ok {
				start, end := d.extent(slot)
				spans[i] = seg.payload[start:end]
			}
		}
	}
	r.touch(&spans)
}

// touch brings the start of each span into the cache.
func (r *Reader) touch(spans *[Lookahead][]byte) {
	var sum byte
	for at := 0; at < touchedBytes; at += cacheLine {
		for _, s := range spans {
			if at < len(s) {
				sum += s[at]
			}
		}
	}
	r.touched = sum // or the compiler would drop the reads
}
