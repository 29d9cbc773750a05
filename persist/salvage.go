package persist

import (
	"errors"
	"math"
	"slices"
)

// salvage looks beyond the tree of a damaged file, and replaces the scan's
// contents with the best that it can put together.
//
// Free pages keep old segments, so what is found outside the tree may hold
// records that were deleted. The head's digests are the proof: when they match,
// the blobs chosen are exactly those of the last commit.
func (s *scan) salvage() (chunksProven, removalsProven bool, err error) {
	commitProven, err := s.findLastCommit(s.ownOrphans())
	if err != nil {
		return false, false, err
	}
	if s.hasHead && s.index.digest != s.head.chunks && len(s.lostRanges) == 0 && len(s.blobErrors) == 0 {
		s.lostRanges = append(s.lostRanges, allKeys) // an intact tree with the wrong chunks
	}

	base, chunks := s.selectOrphans(s.ownOrphans())
	repaired, unread := s.rebuildHeaders(base)
	base = append(base, repaired...)

	// Each attempt takes in less certain segments than the one before.
	s.contents = decodeContents(base)
	proven := func() bool { return s.hasHead && s.index.digest == s.head.chunks }
	if !proven() {
		carved := s.rebuildChunks(unread)
		for _, extra := range [][]segment{carved, chunks, slices.Concat(carved, chunks)} {
			s.contents = decodeContents(base, extra)
			if proven() {
				break
			}
		}
		if !proven() { // a chunk found outside the tree may lack its directory too
			s.contents = decodeContents(base, carved, chunks, s.rebuildChunks(nil))
		}
	}
	return commitProven && proven(), commitProven && proven() && s.tombstonesProven(), nil
}

// ownOrphans returns the segments outside the tree that belong to this store.
func (s *scan) ownOrphans() []segment {
	orphans := slices.Collect(s.orphans())
	if !s.hasHead {
		voters := s.segments
		if len(voters) == 0 {
			voters = orphans
		}
		votes := map[uint64]int{}
		for _, seg := range voters {
			votes[seg.store]++
			if votes[seg.store] > votes[s.store] {
				s.store = seg.store
			}
		}
	}
	return slices.DeleteFunc(orphans, func(seg segment) bool { return seg.store != s.store })
}

// findLastCommit moves the scan to the tree of the last commit, if the way
// to it was lost, and reports whether it is sure to be there.
func (s *scan) findLastCommit(orphans []segment) (bool, error) {
	last := s.commit
	for _, seg := range orphans {
		if s.metaLost && seg.key == headKey && (s.commit == 0 || seg.commit == s.commit+1) {
			last = max(last, seg.commit)
		}
	}
	if last != s.commit || !s.hasHead {
		if found := s.findTree(last); found != nil {
			found.corruptions, found.metaLost = s.corruptions, s.metaLost
			sure := !s.metaLost || s.commit != 0 // with no meta page at all, a later commit may be gone
			*s = *found
			return sure, nil
		}
	}
	sure := !s.metaLost || last == s.commit && s.lostMetaIsOlder()
	if s.commit == 0 {
		s.commit = last
	}
	for _, seg := range orphans {
		if seg.key != headKey || s.hasHead || seg.commit != s.commit {
			continue
		}
		h, err := parseHead(seg.payload)
		if errors.Is(err, ErrFormat) {
			return false, err
		}
		s.head, s.hasHead = h, err == nil
	}
	return sure, nil
}

// lostMetaIsOlder reads the commit number from the meta page that fails its checksum.
func (s *scan) lostMetaIsOlder() bool {
	at := int((s.commit+1)%2)*pageSize + metaEnd - 16
	return s.commit != 0 && at+8 <= len(s.image) && native.Uint64(s.image[at:]) == s.commit-1
}

// findTree tries every page as the root of an undamaged tree of that commit.
func (s *scan) findTree(commit uint64) *scan {
	for page := uint64(2); ; page++ {
		root, err := s.node(page)
		if err != nil {
			return nil
		}
		if inline, err := s.storeRoot(page); err == nil {
			root = inline
		}
		e, err := s.seek(root, headKey[:], node.verify)
		if err != nil {
			continue
		}
		if seg, _, err := s.segment(e); err != nil || seg.key != headKey || seg.commit != commit || seg.store != s.store {
			continue
		}
		found := &scan{fileSize: s.fileSize, commit: commit, walk: newWalk(s.image)}
		found.visit(root, nil, allKeys, 0)
		err = found.decode()
		if err == nil && len(found.corruptions) == 0 {
			return found
		}
	}
}

// selectOrphans returns the segments to rely on, and the orphaned chunks that might fill a lost range.
func (s *scan) selectOrphans(orphans []segment) (base, chunks []segment) {
	type version struct {
		key    key
		commit uint64
	}
	inTree := map[version]bool{}
	for _, seg := range s.segments {
		inTree[version{seg.key.at(0), seg.commit}] = true
	}
	base = slices.Clone(s.segments)
	for _, seg := range orphans {
		if inTree[version{seg.key.at(0), seg.commit}] {
			base = append(base, seg)
			continue
		}
		uncommitted := s.commit != 0 && seg.commit > s.commit || s.hasHead && !s.metaLost && s.head.unfinished(seg)
		if uncommitted || !slices.ContainsFunc(s.lostRanges, func(h keyRange) bool { return h.contains(seg.key) }) {
			continue
		}
		switch {
		case seg.key.class() == classChunk && seg.key.number() >= s.head.floor:
			chunks = append(chunks, seg)
		case seg.key.class() == classTombstones && (!s.hasHead || s.logged != s.head.tombstones):
			base = append(base, seg)
		}
	}
	return base, chunks
}

// rebuilt stands for the commit of a segment made here, which is preferred to any other.
const rebuilt = math.MaxUint64

func wholeBlob(k key, blob []byte) segment {
	return segment{key: k, commit: rebuilt, total: len(blob), length: len(blob), payload: blob}
}

// rebuildHeaders gives new headers to the headerless segments whose payloads
// describe themselves, or whose blobs have other segments. It returns the rest.
func (s *scan) rebuildHeaders(known []segment) (repaired []segment, unread []headerlessSegment) {
	siblings := map[key]segment{}
	for _, seg := range known {
		siblings[seg.key.at(0)] = seg
	}
	for _, st := range s.headerless {
		seg, ok := siblings[st.key.at(0)]
		d, isChunk := parseDirectory(st.bytes)
		switch {
		case ok && st.key.offset() < seg.total:
			seg.key, seg.length = st.key, seg.total-st.key.offset()
			if st.limit.at(0) == st.key.at(0) && st.limit.offset() > st.key.offset() {
				seg.length = min(seg.length, st.limit.offset()-st.key.offset())
			}
		case st.key.class() == classTombstones:
			seg = wholeBlob(st.key, st.bytes)
		case isChunk && st.key == makeKey(classChunk, d.first(), 0) && d.intact():
			seg = segment{key: st.key, commit: rebuilt, total: d.size(), length: d.size()}
		default:
			unread = append(unread, st)
			continue
		}
		seg.payload = st.bytes[:min(seg.length, len(st.bytes))]
		if len(seg.payload) > 0 {
			repaired = append(repaired, seg)
		}
	}
	return repaired, unread
}

// rebuildChunks finds, one by one, the records of chunks that have lost their
// directories, and packs them into new chunks.
func (s *scan) rebuildChunks(unread []headerlessSegment) (found []segment) {
	for _, st := range unread {
		if st.key.class() == classChunk {
			last := uint64(math.MaxUint64)
			if st.limit.class() == classChunk {
				last = st.limit.number() - 1
			}
			found = append(found, s.carveRecords(st.bytes, st.key.number(), last)...)
		}
	}
	for _, src := range s.sources {
		if src.chunk == nil {
			found = append(found, s.carveRecords(src.blob.join(new([]byte), maxBlob), src.first, math.MaxUint64)...)
		}
	}
	return found
}

// carveRecords makes a chunk of each unbroken stretch of records in b.
func (s *scan) carveRecords(b []byte, first, last uint64) (chunks []segment) {
	if s.hasHead {
		last = min(last, s.head.lastID)
	}
	for at := 0; at < min(len(b), maxChunk); at++ { // no record starts later
		var stretch []record
		for {
			r, ok := parseRecord(b[at:], s.store, first, last)
			if !ok {
				break
			}
			stretch = append(stretch, r)
			at = min(at+r.size(), len(b))
			first = r.id + 1
		}
		for len(stretch) > 0 {
			blob, n := appendChunk(nil, stretch, s.store)
			chunks = append(chunks, wholeBlob(makeKey(classChunk, stretch[0].id, 0), blob))
			stretch = stretch[n:]
		}
	}
	return chunks
}

// tombstonesProven reports whether the last commit's tombstones are all there.
// Retired batches, which are older than those, do no harm.
func (s *scan) tombstonesProven() bool {
	d := s.logged
	for _, t := range s.index.tombstones {
		if d == s.head.tombstones {
			return true
		}
		d.remove(t.blob)
	}
	return d == s.head.tombstones
}

// gaps returns the ranges of ids that no chunk covers, where one may be missing.
func (s *scan) gaps() (gaps []Damage) {
	lostRanges := slices.Clone(s.lostRanges)
	for _, seg := range s.segments { // a chunk may have lost only its directory
		if c := s.index.floor(seg.key.number()); seg.key.class() == classChunk && (c == nil || c.first() != seg.key.number() || c.size() != seg.total) {
			lostRanges = append(lostRanges, keyRange{seg.key, s.nextChunkKey(seg.key)})
		}
	}
	if s.metaLost || len(lostRanges) == 0 {
		lostRanges = append(lostRanges, allKeys)
	}
	add := func(first, last uint64) {
		from, to := makeKey(classChunk, first, 0), makeKey(classChunk, last, math.MaxUint32)
		if first <= last && slices.ContainsFunc(lostRanges, func(h keyRange) bool { return h.first.compare(to) <= 0 && from.compare(h.last) <= 0 }) {
			gaps = append(gaps, Damage{First: first, Last: last, Cause: "any records in this range are lost"})
		}
	}
	next := max(1, s.head.floor)
	for first, c := range s.index.from(0) {
		if first > next {
			add(next, first-1)
		}
		next = max(next, c.last()+1)
	}
	if s.hasHead && !s.metaLost {
		add(next, s.head.lastID)
	} else {
		add(next, math.MaxUint64)
	}
	return gaps
}

// nextChunkKey returns the first key in the tree that belongs to a later blob than k.
func (s *scan) nextChunkKey(k key) key {
	for _, seg := range s.segments {
		if seg.key.at(0).compare(k) > 0 {
			return seg.key
		}
	}
	return allKeys.last
}
