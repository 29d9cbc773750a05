package persist

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tidwall/btree"
)

// contents is a set of blobs, decoded.
type contents struct {
	index      *index
	sources    []source // in order of id
	logged     digest   // of tombstones
	blobErrors []error  // blobs that could not be decoded
}

// A source is where the records of a range of ids are.
type source struct {
	first, last uint64
	blob        blob
	chunk       *chunk // nil if the directory is lost
}

// decodeContents decodes segments. Where chunks overlap the newest wins,
// since compaction wrote it from the others.
func decodeContents(segments ...[]segment) contents {
	c := contents{index: new(index)}
	var sources []source
	var buffer []byte
	for _, b := range groupBlobs(slices.Concat(segments...)) {
		if !b.whole() {
			c.blobErrors = append(c.blobErrors, errSegmentMissing)
		}
		k := b.key()
		if k.class() == classHead { // the scan has read it
			continue
		}
		switch k.class() {
		case classChunk:
			d, ok := parseDirectory(b.directoryBytes(&buffer))
			if ok && d.intact() && d.first() == k.number() && d.size() == b[0].total {
				sources = append(sources, source{first: d.first(), last: d.last(), blob: b, chunk: newChunk(d, b[0].length)})
			} else {
				c.blobErrors = append(c.blobErrors, errDirectory)
				sources = append(sources, source{first: k.number(), last: k.number(), blob: b})
			}
		case classTombstones:
			t, ok := parseTombstones(k.number(), b[0].payload)
			if !ok {
				c.blobErrors = append(c.blobErrors, errors.New("a batch of tombstones fails its checksum"))
			} else if all := c.index.tombstones; len(all) == 0 || all[len(all)-1].number != t.number {
				c.index.tombstones = append(all, t)
			}
		default:
			c.blobErrors = append(c.blobErrors, errors.New("a segment is of no known class"))
		}
	}

	slices.SortStableFunc(sources, func(a, b source) int { return cmp.Compare(b.blob[0].commit, a.blob[0].commit) })
	c.sources = disjoint(sources)
	if len(c.sources) < len(sources) {
		c.blobErrors = append(c.blobErrors, errors.New("two chunks overlap"))
	}
	for _, src := range c.sources {
		if src.chunk != nil {
			c.index.add(src.chunk)
		}
	}
	slices.Reverse(c.index.tombstones)
	for _, t := range c.index.tombstones {
		c.logged.add(t.blob)
		c.index.logged += t.ids
		t.runs(func(first, last uint64) { c.index.each(first, last, c.index.markDead) })
	}
	return c
}

// disjoint keeps each source that overlaps none before it, and sorts them.
func disjoint(sources []source) []source {
	var kept btree.Map[uint64, source]
	for _, src := range sources {
		apart := true
		kept.Descend(src.last, func(_ uint64, other source) bool {
			apart = other.last < src.first
			return false
		})
		if apart {
			kept.Set(src.first, src)
		}
	}
	return kept.Values()
}
