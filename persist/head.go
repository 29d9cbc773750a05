package persist

import (
	"errors"
	"fmt"

	"github.com/jpmq/jpmq/internal/wal"
)

const (
	formatVersion = 2
	// format1Fields is how many of the head's fields format 1 has. It had no log.
	format1Fields = 5
)

var headKey = makeKey(classHead, 0, 0)

// The head sums up the store. Every commit rewrites it.
type head struct {
	applied    uint64 // the index of the last entry that the file covers
	lastID     uint64
	floor      uint64 // no chunk starts below this id
	chunks     digest
	tombstones digest

	term        uint64 // of that entry
	log         uint64 // the id of the log that has the later entries, or 0 if there is none
	frame, page uint64 // where they start
	records     uint64 // in chunks, dead or alive; 0 if unknown
}

func (h *head) fields() []*uint64 {
	return []*uint64{
		&h.applied, &h.lastID, &h.floor, (*uint64)(&h.chunks), (*uint64)(&h.tombstones),
		&h.term, &h.log, &h.frame, &h.page, &h.records,
	}
}

func (h head) mark() wal.Mark {
	return wal.Mark{Log: h.log, Index: h.applied, Term: h.term, Frame: h.frame, Page: h.page}
}

func (h *head) setMark(m wal.Mark) {
	h.log, h.applied, h.term, h.frame, h.page = m.Log, m.Index, m.Term, m.Frame, m.Page
}

// A digest counts blobs and adds up their checksums. It shows a blob that is
// missing, or that has come back from a free page.
type digest uint64

func (d *digest) add(blob []byte)    { *d += 1<<32 + digest(le.Uint32(blob)) }
func (d *digest) remove(blob []byte) { *d -= 1<<32 + digest(le.Uint32(blob)) }

func (h head) append(dst []byte) []byte {
	start := len(dst)
	dst = le.AppendUint32(dst, 0)
	dst = le.AppendUint32(dst, formatVersion)
	for _, field := range h.fields() {
		dst = le.AppendUint64(dst, *field)
	}
	setChecksum(dst[start:])
	return dst
}

func parseHead(b []byte) (head, error) {
	if len(b) < 8 || !checksumMatches(b) {
		return head{}, errors.New("the head fails its checksum")
	}
	var h head
	version, fields := le.Uint32(b[4:]), h.fields()
	if version > formatVersion {
		return head{}, unknownFormat(version)
	}
	if version == 1 {
		fields = fields[:format1Fields]
	}
	if version == 0 || len(b) != 8+8*len(fields) {
		return head{}, errors.New("the head is malformed")
	}
	for i, field := range fields {
		*field = le.Uint64(b[8+8*i:])
	}
	return h, nil
}

func unknownFormat(version uint32) error {
	return fmt.Errorf("%w: it is format %d, and this jpmq reads format %d; upgrade jpmq", ErrFormat, version, formatVersion)
}
