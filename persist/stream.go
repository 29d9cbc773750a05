package persist

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
)

// Stream returns a reader of a record's data, for records too long to hold in
// memory. It needs no closing: each Read is a short read transaction of its own,
// and so must not be called inside [Store.Read].
//
// The checksum covers the whole record, so the data is known to be good only once
// all of it is read. A Read that would complete a damaged record gives no bytes
// and [ErrDamaged]. After the record's deletion is proposed, any Read may give
// [ErrNotFound].
func (s *Store) Stream(id uint64) io.Reader { return &stream{store: s, id: id} }

type stream struct {
	store *Store
	id    uint64
	err   error

	short *bytes.Reader // a record that shares its chunk, and is read in one go

	// A record with a chunk to itself. Compaction never moves it within that chunk.
	at, end   int // offsets in the chunk; 0 before the first Read
	sum, want uint32
	inFile    bool // it has been located there, which sets want
}

func (s *stream) Read(p []byte) (int, error) {
	var n int
	if s.err == nil && s.short == nil {
		s.err = s.store.Read(func(r *Reader) (err error) {
			n, err = s.next(r, p)
			return r.explain(s.id, err)
		})
	}
	if s.err != nil {
		return 0, s.err
	}
	if s.short != nil {
		return s.short.Read(p)
	}
	if s.at == s.end {
		s.err = io.EOF
	}
	return n, nil
}

// next fills as much of p as a long record has left.
func (s *stream) next(r *Reader, p []byte) (int, error) {
	if rec, ok := r.fromOverlay(s.id); ok {
		return s.nextFromOverlay(rec, p), nil
	}
	if err := r.begin(); err != nil {
		return 0, err
	}
	if !s.inFile {
		if err := s.locate(r); err != nil || s.short != nil {
			return 0, err
		}
	}
	p = p[:min(len(p), s.end-s.at)]
	for rest := p; len(rest) > 0; {
		k := makeKey(classChunk, s.id, uint32(s.at))
		seg, err := r.floor(k)
		if err != nil {
			return 0, err
		}
		within := s.at - seg.key.offset()
		if seg.key.at(s.at) != k || within < 0 || within >= len(seg.payload) {
			return 0, errSegmentMissing
		}
		n := copy(rest, seg.payload[within:])
		rest = rest[n:]
		s.at += n
	}
	s.sum = crc32.Update(s.sum, castagnoli, p)
	if s.at == s.end && s.sum != s.want {
		return 0, errChecksum
	}
	return len(p), nil
}

// nextFromOverlay is next for a record that is not yet in the file, and may be at the next Read.
func (s *stream) nextFromOverlay(rec record, p []byte) int {
	size := chunkSize(1, rec.size(), 0)
	if size <= maxChunk {
		s.short = bytes.NewReader(bytes.Clone(rec.data))
		return 0
	}
	if s.end == 0 {
		s.at, s.end = size-len(rec.data), size
		s.sum = crc32.Update(uint32(s.store.id), castagnoli, rec.appendFields(nil))
	}
	n := copy(p, rec.data[len(rec.data)-(s.end-s.at):])
	s.at += n
	s.sum = crc32.Update(s.sum, castagnoli, p[:n])
	return n
}

// locate finds the record's data, and starts its checksum unless some of it has been read.
func (s *stream) locate(r *Reader) error {
	last, err := r.floor(makeKey(classChunk, s.id, math.MaxUint32))
	if err != nil {
		return err
	}
	if last.total <= maxChunk {
		data, err := r.get(s.id)
		s.short = bytes.NewReader(bytes.Clone(data))
		return err
	}
	k := makeKey(classChunk, s.id, 0)
	first, err := r.floor(k)
	if err != nil {
		return err
	}
	if first.key != k {
		return errSegmentMissing
	}
	// The record follows a directory of one, and runs to the end of the chunk.
	start := chunkSize(1, 0, 0)
	lengthAt := start + 4 + uvarintLen(s.id)
	if len(first.payload) <= lengthAt+binary.MaxVarintLen64 {
		return errDirectory
	}
	length, width := binary.Uvarint(first.payload[lengthAt:])
	dataAt := lengthAt + width + 1
	if width <= 0 || length != uint64(first.total-dataAt) {
		return errChecksum
	}
	s.inFile, s.want = true, le.Uint32(first.payload[start:])
	if s.end == 0 {
		s.at, s.end = dataAt, first.total
		s.sum = crc32.Update(uint32(r.store.id), castagnoli, first.payload[start+4:dataAt])
	}
	return nil
}
