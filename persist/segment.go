package persist

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	keySize       = 13
	segmentHeader = 32 + keySize

	// A segment of up to maxInline bytes is a value in the store's tree. Four
	// of them, which bbolt never splits apart, just fill a page. Anything
	// longer gets a bucket, and so a run of pages, of its own: otherwise bbolt
	// would rewrite it whenever a neighbour changed.
	maxInline = (pageSize-pageHeader)/4 - elementSize - keySize

	maxRun      = 16 // pages
	runOverhead = pageHeader + elementSize + 1 + segmentHeader
)

// The classes of blob. They sort so that what a small commit touches (the last
// chunk, the head, the newest tombstones) tends to share a leaf.
const (
	classChunk      = 'c'
	classHead       = 'h'
	classTombstones = 't'
)

var (
	storeBucket  = []byte("jpmq")
	runKey       = []byte("s") // the one key in a segment's own bucket
	segmentMagic = []byte("JPMQ")

	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// setChecksum sets b's first four bytes to the checksum of the rest.
func setChecksum(b []byte) { le.PutUint32(b, checksum(b[4:])) }

func checksumMatches(b []byte) bool { return len(b) >= 4 && le.Uint32(b) == checksum(b[4:]) }

// A key names a segment: the class and number of its blob, and its offset there.
type key [keySize]byte

func makeKey(class byte, number uint64, offset uint32) (k key) {
	k[0] = class
	binary.BigEndian.PutUint64(k[1:], number)
	binary.BigEndian.PutUint32(k[9:], offset)
	return k
}

func (k key) class() byte           { return k[0] }
func (k key) number() uint64        { return binary.BigEndian.Uint64(k[1:]) }
func (k key) offset() int           { return int(binary.BigEndian.Uint32(k[9:])) }
func (k key) at(offset int) key     { return makeKey(k.class(), k.number(), uint32(offset)) }
func (k key) compare(other key) int { return bytes.Compare(k[:], other[:]) }

// A segment is a blob, or a stretch of one. Its header says all that the tree
// says about it, so that it can be checked against the tree, and found without it.
type segment struct {
	key     key
	store   uint64 // random; tells this store's segments from look-alikes inside records
	commit  uint64 // the one that wrote it, or began its blob
	total   int    // the length of the blob
	length  int    // of the payload as written; a truncated file may hold less
	payload []byte
}

// runPayload is the most that a segment can carry in a run of that many pages.
func runPayload(pages int) int { return pages*pageSize - runOverhead }

// overflow counts the pages after the first in the run of a segment.
func overflow(payload int) int { return (payload + runOverhead - 1) / pageSize }

func (s segment) encode() []byte { return s.appendWith(nil, nil) }

// appendWith encodes a segment whose payload goes on in more.
func (s segment) appendWith(dst, more []byte) []byte {
	start := len(dst)
	dst = append(dst, segmentMagic...)
	dst = le.AppendUint32(dst, 0)
	dst = le.AppendUint64(dst, s.store)
	dst = le.AppendUint64(dst, s.commit)
	dst = le.AppendUint32(dst, uint32(s.total))
	dst = le.AppendUint32(dst, uint32(len(s.payload)+len(more)))
	dst = append(dst, s.key[:]...)
	setChecksum(dst[start+4:])
	return append(append(dst, s.payload...), more...)
}

// parseSegment reads the segment at the start of b, if its header is intact.
func parseSegment(b []byte) (segment, bool) {
	if len(b) < segmentHeader || !bytes.HasPrefix(b, segmentMagic) || !checksumMatches(b[4:segmentHeader]) {
		return segment{}, false
	}
	k, total, length := key(b[32:]), uint64(le.Uint32(b[24:])), uint64(le.Uint32(b[28:]))
	if length == 0 || total > maxBlob || uint64(binary.BigEndian.Uint32(k[9:]))+length > total {
		return segment{}, false
	}
	payload := b[segmentHeader:]
	return segment{
		key: k, store: le.Uint64(b[8:]), commit: le.Uint64(b[16:]),
		total: int(total), length: int(length), payload: payload[:min(int(length), len(payload))],
	}, true
}

// segment returns the segment that a leaf's element holds, and its run of
// pages if it has one.
func (im image) segment(e element) (s segment, run node, err error) {
	value := e.value
	if e.flags == bucketFlag {
		run, err = im.bucket(value)
		if err != nil {
			return s, run, err
		}
		inner, err := run.sole(runKey)
		if err != nil {
			return s, run, err
		}
		if inner.flags != 0 {
			return s, run, fmt.Errorf("page %d has a bad element", run.page)
		}
		value = inner.value
	}
	s, ok := parseSegment(value)
	if !ok {
		return s, run, errors.New("a segment's header fails its checksum")
	}
	if !bytes.Equal(s.key[:], e.key) || segmentHeader+s.length != len(value) {
		return segment{}, run, errors.New("a segment does not match its key")
	}
	return s, run, nil
}
