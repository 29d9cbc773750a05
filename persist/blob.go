package persist

import (
	"cmp"
	"slices"
)

// A blob is the segments that one commit wrote under one number, in order.
// After damage some may be missing.
type blob []segment

// groupBlobs sorts segments into blobs, by key and then newest first.
func groupBlobs(segments []segment) []blob {
	sameBlob := func(a, b segment) int {
		return cmp.Or(a.key.at(0).compare(b.key.at(0)), cmp.Compare(b.commit, a.commit))
	}
	order := func(a, b segment) int { return cmp.Or(sameBlob(a, b), a.key.compare(b.key)) }
	slices.SortStableFunc(segments, order)
	segments = slices.CompactFunc(segments, func(a, b segment) bool { return order(a, b) == 0 })

	var blobs []blob
	for len(segments) > 0 {
		n := 1
		for n < len(segments) && sameBlob(segments[0], segments[n]) == 0 {
			n++
		}
		blobs, segments = append(blobs, segments[:n:n]), segments[n:]
	}
	return blobs
}

func (b blob) key() key { return b[0].key.at(0) }

// whole reports whether every segment is there, and cut to one stride.
func (b blob) whole() bool {
	at, total := 0, b[0].total
	for _, seg := range b {
		if seg.key.offset() != at || seg.total != total || len(seg.payload) != min(b[0].length, total-at) {
			return false
		}
		at += len(seg.payload)
	}
	return at == total
}

// join returns the blob's first limit bytes, or more, with zeros for what is
// missing. It uses *buffer if the bytes are not in one piece.
func (b blob) join(buffer *[]byte, limit int) []byte {
	if first := b[0]; first.key.offset() == 0 && (len(b) == 1 || len(first.payload) >= limit) {
		return first.payload
	}
	last := b[len(b)-1]
	size := min(limit, last.key.offset()+len(last.payload))
	joined := slices.Grow((*buffer)[:0], size)[:size]
	if !b.whole() {
		clear(joined)
	}
	for _, seg := range b {
		copy(joined[min(seg.key.offset(), size):], seg.payload)
	}
	*buffer = joined
	return joined
}

// directoryBytes returns enough of a chunk to hold its directory.
func (b blob) directoryBytes(buffer *[]byte) []byte {
	if _, ok := parseDirectory(b[0].payload); ok && b[0].key.offset() == 0 {
		return b[0].payload
	}
	return b.join(buffer, maxChunk)
}
