package wal

import "math"

// A frame's bytes run through the payloads of its sectors: a header, a row for each
// entry, and then the entries' data.
const (
	frameHeader = 20 // length, first index, number of entries
	entryRow    = 12 // term, length

	// maxPages keeps a sector's ordinal within 32 bits.
	maxPages = math.MaxUint32 / sectorsPerPage
)

// A frame is the place of one append.
type frame struct {
	number uint64
	page   int64
}

func sectorsFor(bytes int64) int64 { return (bytes + sectorPayload - 1) / sectorPayload }
func pagesFor(bytes int64) int64   { return (sectorsFor(bytes) + sectorsPerPage - 1) / sectorsPerPage }

// Footprint returns the bytes of a log that an append of one entry with that much data takes.
func Footprint(data int) int64 { return pagesFor(frameHeader+entryRow+int64(data)) * PageSize }

// after returns the frame that follows f, if f has that many bytes.
func (r ring) after(f frame, bytes int64) frame {
	return frame{number: f.number + 1, page: (f.page + pagesFor(bytes)) % r.pages}
}

// A frameWriter cuts a frame's bytes into sectors, and writes them a buffer at a time.
// It keeps its first error.
type frameWriter struct {
	ring
	frame
	buffer  []byte
	sealed  int64 // sectors, of the frame
	written int64 // sectors
	filled  int   // bytes of payload, in the sector after the sealed ones
	err     error
}

func (w *frameWriter) sector() []byte {
	return w.buffer[(w.sealed-w.written)*sectorSize:][:sectorSize]
}

func (w *frameWriter) write(data []byte) {
	for len(data) > 0 {
		n := copy(w.sector()[sectorHeader+w.filled:], data)
		data = data[n:]
		w.filled += n
		if w.filled == sectorPayload {
			w.endSector()
		}
	}
}

func (w *frameWriter) endSector() {
	at := w.page*sectorsPerPage + w.sealed
	clear(w.sector()[sectorHeader+w.filled:])
	seal(w.sector(), w.position(at), w.number, uint32(w.sealed))
	w.sealed, w.filled = w.sealed+1, 0
	endOfRing := (at+1)%w.sectors() == 0
	if endOfRing || (w.sealed-w.written)*sectorSize == int64(len(w.buffer)) {
		w.flush()
	}
}

func (w *frameWriter) flush() {
	if w.err == nil && w.sealed > w.written {
		position := w.position(w.page*sectorsPerPage + w.written)
		_, w.err = w.file.WriteAt(w.buffer[:(w.sealed-w.written)*sectorSize], position*sectorSize)
	}
	w.written = w.sealed
}

// finish pads the frame to the end of its page.
func (w *frameWriter) finish() error {
	for w.filled > 0 || w.sealed%sectorsPerPage != 0 {
		w.endSector()
	}
	w.flush()
	return w.err
}

// A Span is the bytes of an entry's data from Start up to End.
type Span struct{ Start, End int }

// read returns size bytes of a frame, from offset on. Those that are lost are zeros, and listed.
func (r ring) read(f frame, offset, size int64) (data []byte, lost []Span, err error) {
	if size == 0 {
		return nil, nil, nil
	}
	data = make([]byte, size)
	ordinal, skip, at := offset/sectorPayload, offset%sectorPayload, 0
	err = r.visit(f.page*sectorsPerPage+ordinal, sectorsFor(skip+size), func(s stamp, payload []byte) {
		n := copy(data[at:], payload[skip:])
		if !s.is(f.number, ordinal) {
			clear(data[at : at+n])
			lost = addSpan(lost, Span{at, at + n})
		}
		ordinal, skip, at = ordinal+1, 0, at+n
	})
	return data, lost, err
}

func addSpan(spans []Span, s Span) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].End == s.Start {
		spans[last].End = s.End
		return spans
	}
	return append(spans, s)
}

// A location is where an entry is.
type location struct {
	index, term  uint64
	frame        frame
	offset, size int64 // of its data, in the frame
	resume       frame // the first that may hold a later entry
}

// A table says which entries a frame holds.
type table struct {
	first   uint64 // it replaces all earlier entries from this index on
	entries []location
	next    frame
}

// appendTable encodes the start of a frame.
func appendTable(dst []byte, first uint64, entries []Entry) []byte {
	dst = le.AppendUint64(dst, uint64(frameLength(entries)))
	dst = le.AppendUint64(dst, first)
	dst = le.AppendUint32(dst, uint32(len(entries)))
	for _, e := range entries {
		dst = le.AppendUint64(dst, e.Term)
		dst = le.AppendUint32(dst, uint32(len(e.Data)))
	}
	return dst
}

func frameLength(entries []Entry) int64 {
	length := int64(frameHeader)
	for _, e := range entries {
		length += entryRow + int64(len(e.Data))
	}
	return length
}

// parseLengths reads a frame's header, and returns the bytes of the frame and of its table.
func (r ring) parseLengths(header []byte) (whole, table int64, ok bool) {
	length := le.Uint64(header)
	table = frameHeader + entryRow*int64(le.Uint32(header[16:]))
	return int64(length), table, uint64(table) <= length && length <= uint64(r.sectors()*sectorPayload)
}

// parseTable decodes the table of frame f, whose header has passed parseLengths. It reuses buffer.
func (r ring) parseTable(f frame, encoded []byte, buffer []location) (t table, ok bool) {
	length := int64(le.Uint64(encoded))
	t = table{first: le.Uint64(encoded[8:]), entries: buffer[:0], next: r.after(f, length)}
	offset := int64(len(encoded))
	for rows := encoded[frameHeader:]; len(rows) > 0; rows = rows[entryRow:] {
		l := location{
			index: t.first + uint64(len(t.entries)), term: le.Uint64(rows),
			frame: f, offset: offset, size: int64(le.Uint32(rows[8:])), resume: f,
		}
		if len(rows) == entryRow {
			l.resume = t.next
		}
		t.entries = append(t.entries, l)
		offset += l.size
	}
	return t, offset == length
}
