package persist

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
)

const (
	// maxChunk fills the longest run. Only a chunk of one record may be longer.
	maxChunk = maxRun*pageSize - runOverhead
	maxBlob  = math.MaxInt32
	maxData  = maxBlob - 1024

	directoryHeader = 19 // checksum, count, id width, chunk size, first id

	// A directory vouches for the kind of its records of this size or more, so that
	// opening need not read them. Shorter ones share their pages with others anyway.
	longRecord = pageSize
)

// A record is what callers store. On disk it is a checksum, the id, the data's
// length, the kind and the data, so it can be recognised on its own.
type record struct {
	id   uint64
	data []byte
	kind byte
	// encoded says that data is the whole record as it was on disk. Compaction
	// moves records in this form, so a damaged one keeps failing its checksum.
	encoded bool
}

func uvarintLen(v uint64) int { return (bits.Len64(v|1) + 6) / 7 }

func (r *record) size() int {
	if r.encoded {
		return len(r.data)
	}
	return recordSize(r.id, len(r.data))
}

func recordSize(id uint64, data int) int {
	return 4 + uvarintLen(id) + uvarintLen(uint64(data)) + 1 + data
}

// appendFields encodes what comes between a record's checksum and its data.
func (r *record) appendFields(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, r.id)
	return append(binary.AppendUvarint(dst, uint64(len(r.data))), r.kind)
}

// appendHeader encodes all that comes before the data.
func (r *record) appendHeader(dst []byte, store uint64) []byte {
	if r.encoded {
		return dst
	}
	start := len(dst)
	dst = r.appendFields(le.AppendUint32(dst, 0))
	sum := crc32.Update(uint32(store), castagnoli, dst[start+4:])
	le.PutUint32(dst[start:], crc32.Update(sum, castagnoli, r.data))
	return dst
}

func (r *record) append(dst []byte, store uint64) []byte {
	if r.encoded {
		return append(dst, r.data...)
	}
	start := len(dst)
	dst = append(r.appendFields(le.AppendUint32(dst, 0)), r.data...)
	le.PutUint32(dst[start:], crc32.Update(uint32(store), castagnoli, dst[start+4:]))
	return dst
}

// parseRecord reads the record at the start of b, if it is intact and its id
// is from first to last.
func parseRecord(b []byte, store, first, last uint64) (record, bool) {
	if len(b) < 4 {
		return record{}, false
	}
	id, n := binary.Uvarint(b[4:])
	if n <= 0 || id < first || id > last {
		return record{}, false
	}
	length, m := binary.Uvarint(b[4+n:])
	kindAt := 4 + n + m
	if m <= 0 || length >= uint64(len(b)-kindAt) {
		return record{}, false
	}
	end := kindAt + 1 + int(length)
	if le.Uint32(b) != crc32.Update(uint32(store), castagnoli, b[4:end]) {
		return record{}, false
	}
	return record{id: id, kind: b[kindAt], data: b[kindAt+1 : end : end]}, true
}

// idWidth is the number of bytes that holds the ids of a chunk, less its first.
func idWidth(span uint64) int {
	switch {
	case span <= math.MaxUint16:
		return 2
	case span <= math.MaxUint32:
		return 4
	}
	return 8
}

// chunkSize is the length of a chunk of count records that take up size bytes.
func chunkSize(count, size int, span uint64) int {
	return directoryHeader + count*(idWidth(span)+2) + size
}

// appendChunk encodes as many leading records as fit in a chunk, at least one,
// and returns how many that is.
func appendChunk(dst []byte, records []record, store uint64) ([]byte, int) {
	dst, data, n := splitChunk(dst, records, store)
	return append(dst, data...), n
}

// splitChunk is like appendChunk, but does not copy the data of the chunk's last record.
func splitChunk(dst []byte, records []record, store uint64) (prefix, data []byte, n int) {
	first := records[0].id
	count, size := 1, records[0].size()
	for ; count < len(records); count++ {
		r := &records[count]
		if chunkSize(count+1, size+r.size(), r.id-first) > maxChunk {
			break
		}
		size += r.size()
	}
	records = records[:count]
	span := records[count-1].id - first
	width, start := idWidth(span), len(dst)

	dst = le.AppendUint32(dst, 0)
	dst = append(le.AppendUint16(dst, uint16(count)), byte(width)|longKindOf(records, store)<<4)
	dst = le.AppendUint32(dst, uint32(chunkSize(count, size, span)))
	dst = le.AppendUint64(dst, first)
	for i := range records {
		dst = le.AppendUint64(dst, records[i].id-first)[:len(dst)+width]
	}
	at := chunkSize(count, 0, span)
	for i := range records {
		dst = le.AppendUint16(dst, uint16(at))
		at += records[i].size()
	}
	setChecksum(dst[start:])
	for i := range records[:count-1] {
		dst = records[i].append(dst, store)
	}
	last := &records[count-1]
	return last.appendHeader(dst, store), last.data, count
}

// longKindOf returns the kind of all the long records, if they are intact and have one
// that fits in four bits. Otherwise it returns 0.
func longKindOf(records []record, store uint64) (kind byte) {
	for _, r := range records {
		if r.size() < longRecord {
			continue
		}
		if r.encoded {
			r, _ = parseRecord(r.data, store, r.id, r.id)
		}
		if r.kind == 0 || r.kind > 15 || kind != 0 && r.kind != kind {
			return 0
		}
		kind = r.kind
	}
	return kind
}

// A directory is the start of a chunk: each record's id and offset, by slot.
type directory []byte

// parseDirectory returns a chunk's directory. It is in bounds, and no more:
// a reader that checks the record it finds can spare itself [directory.intact].
func parseDirectory(chunk []byte) (directory, bool) {
	if len(chunk) < directoryHeader {
		return nil, false
	}
	d := directory(chunk)
	end := directoryHeader + d.count()*(d.width()+2)
	if d.count() == 0 || end > len(chunk) || d.width() != 2 && d.width() != 4 && d.width() != 8 {
		return nil, false
	}
	return d[:end], true
}

func (d directory) count() int     { return int(le.Uint16(d[4:])) }
func (d directory) width() int     { return int(d[6] & 15) }
func (d directory) longKind() byte { return d[6] >> 4 }
func (d directory) size() int      { return int(le.Uint32(d[7:])) }
func (d directory) first() uint64  { return le.Uint64(d[11:]) }
func (d directory) last() uint64   { return d.id(d.count() - 1) }

func (d directory) id(slot int) uint64 {
	switch b := d[directoryHeader+slot*d.width():]; d.width() {
	case 2:
		return d.first() + uint64(le.Uint16(b))
	case 4:
		return d.first() + uint64(le.Uint32(b))
	default:
		return d.first() + le.Uint64(b)
	}
}

// extent returns where in the chunk a record starts and ends.
func (d directory) extent(slot int) (start, end int) {
	b := d[len(d)-2*(d.count()-slot):]
	if len(b) == 2 {
		return int(le.Uint16(b)), d.size()
	}
	return int(le.Uint16(b)), int(le.Uint16(b[2:]))
}

// search returns the first slot whose id is at least id, and whether it is id.
func (d directory) search(id uint64) (int, bool) {
	lo, hi := 0, d.count()
	if slot := id - d.first(); slot < uint64(hi) && d.id(int(slot)) == id { // no gaps so far
		return int(slot), true
	}
	for lo < hi {
		if mid := (lo + hi) / 2; d.id(mid) < id {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo, lo < d.count() && d.id(lo) == id
}

// intact checks the directory's checksum, and that ids and offsets ascend.
func (d directory) intact() bool {
	if !checksumMatches(d) || d.id(0) != d.first() {
		return false
	}
	for slot := range d.count() {
		if start, end := d.extent(slot); start < len(d) || start >= end || slot > 0 && d.id(slot) <= d.id(slot-1) {
			return false
		}
	}
	return true
}

// record returns the record in a slot of chunk, if it is intact.
func (d directory) record(chunk []byte, slot int, store uint64) (record, bool) {
	start, _ := d.extent(slot)
	id := d.id(slot)
	return parseRecord(chunk[min(start, len(chunk)):], store, id, id)
}
