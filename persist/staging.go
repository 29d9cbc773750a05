package persist

import "slices"

// stageBytes bounds the records that one bbolt transaction writes, and so holds in memory twice.
//
// A commit with more has the excess written beforehand, in transactions that leave the head as
// it was. A chunk that starts above the head's highest id is unfinished: it counts for nothing,
// and the next Open removes it.
const stageBytes = 6 << 20

// A chunkStream is the chunks of some records, which are encoded as they are written.
type chunkStream struct {
	records []record // that are in no chunk yet
	left    int      // bytes to write, not counting directories
	written []*chunk // and not yet in the index

	// The chunk under way is prefix and then data, from offset on.
	chunk        *chunk
	prefix, data []byte
	offset       int
	commit       uint64 // in which it was begun
}

func (s *chunkStream) start(records []record) {
	clear(s.written)
	*s = chunkStream{records: records, written: recycle(s.written), prefix: s.prefix[:0]}
	for i := range records {
		s.left += records[i].size()
	}
}

// writeStream writes segments until it has written that many bytes, or all.
func (w *writer) writeStream(s *chunkStream, bytes int) error {
	for bytes > 0 && (s.chunk != nil || len(s.records) > 0) {
		if s.chunk == nil {
			w.beginChunk(s)
		}
		c := s.chunk
		end := min(s.offset+c.stride, c.size())
		seg := segment{
			key: c.key().at(s.offset), store: w.store.id, commit: s.commit, total: c.size(),
			payload: s.prefix[min(s.offset, len(s.prefix)):min(end, len(s.prefix))],
		}
		more := s.data[max(0, s.offset-len(s.prefix)):max(0, end-len(s.prefix))]
		if err := w.putSegment(seg, more); err != nil {
			return err
		}
		bytes -= end - s.offset
		s.left -= end - max(s.offset, min(end, len(c.directory)))
		s.offset = end
		if end == c.size() {
			s.written, s.chunk, s.data = append(s.written, c), nil, nil
		}
	}
	return nil
}

// beginChunk encodes the next chunk, but for the data of its last record, which may be long.
func (w *writer) beginChunk(s *chunkStream) {
	var n int
	s.prefix, s.data, n = splitChunk(s.prefix[:0], s.records, w.store.id)
	s.records = s.records[n:]
	d, _ := parseDirectory(s.prefix)
	s.chunk, s.offset, s.commit = newChunk(d, min(d.size(), runPayload(w.run))), 0, w.commit
}

// finishStream writes the rest of a stream, and adds all its chunks to the index.
func (w *writer) finishStream(s *chunkStream) error {
	for s.chunk != nil || len(s.records) > 0 {
		if err := w.writeStream(s, stageBytes); err != nil {
			return err
		}
	}
	for _, c := range s.written {
		w.store.index.add(c)
	}
	s.start(nil)
	return nil
}

// unfinished reports whether a segment belongs to a commit that h does not include.
func (h head) unfinished(seg segment) bool {
	return seg.key.class() == classChunk && seg.key.number() > h.lastID
}

// removeUnfinished deletes the segments that a crash left of a long commit.
func (w *writer) removeUnfinished(keys []key) {
	const perTransaction = 64 // they lie in so few leaves that the reserve is enough
	for some := range slices.Chunk(keys, perTransaction) {
		err := w.transact(func() error {
			for _, k := range some {
				if err := w.deleteSegment(k); err != nil {
					return err
				}
			}
			return w.putBlobOf(w.head)
		})
		if err != nil {
			_ = w.store.fail(err)
			return
		}
	}
}
