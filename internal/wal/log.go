package wal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
)

// MinSize is the size of the smallest log.
const MinSize = 16 * PageSize

// Errors to match with [errors.Is].
var (
	ErrFull     = errors.New("the log is full")
	ErrNoSpace  = errors.New("the disk has no room for the log")
	ErrNotFound = errors.New("no such entry in the log")
)

// An Entry is the unit of a log. Indexes ascend one by one. The log only stores the term.
type Entry struct {
	Index, Term uint64
	Data        []byte
}

// A Mark is the place in a log just after an entry.
type Mark struct {
	Log         uint64 // the log's id, which is random and never 0
	Index, Term uint64 // of that entry
	Frame, Page uint64 // where to look for the next
}

func (m Mark) frame() frame { return frame{number: m.Frame, page: int64(m.Page)} }

// A Log is an open log. It is safe for concurrent use.
type Log struct {
	// Invariants:
	//
	//  1. The frames from start up to next are whole and synced, and are never written to.
	//     At least one page lies outside them, so start and next meet only if there are none.
	//  2. No sector carries the number of next, or a higher one.
	//  3. The ring grows only while those frames do not run round its end.
	//  4. After a failed write or sync, nothing more is written.
	//  5. The order of locks is growMu, writeMu, mu. Only mu is never held during I/O.

	growMu sync.Mutex

	writeMu sync.Mutex // guards these, and is also held to change ring and next
	buffer  []byte
	encoded []byte
	rows    []location
	err     error

	mu       sync.Mutex
	ring     ring
	prepared int64 // pages that the file has for the ring
	start    Mark
	next     frame
	entries  []location // those after start
}

// Create makes an empty log of size bytes, whose first entry will follow index, and
// syncs it. Any file at path is removed first. The caller must sync the folder.
func Create(path string, size int64, index, term uint64) (*Log, error) {
	if err := checkSize(size); err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, classify(err)
	}
	var id [8]byte
	rand.Read(id[:])
	r := ring{file: f, id: le.Uint64(id[:]) | 1, pages: size/PageSize - 1}
	if err := r.format(); err != nil {
		return nil, errors.Join(classify(err), f.Close(), os.Remove(path))
	}
	start := Mark{Log: r.id, Index: index, Term: term, Frame: 1}
	return &Log{ring: r, prepared: r.pages, start: start, next: start.frame()}, nil
}

func (r ring) format() error {
	if err := r.writeHeader(); err != nil {
		return err
	}
	if err := writeBlanks(r.file, 0, r.pages); err != nil {
		return err
	}
	return r.file.Sync()
}

func checkSize(size int64) error {
	if size < MinSize || size/PageSize > maxPages {
		return fmt.Errorf("a log cannot have %d bytes", size)
	}
	return nil
}

func classify(err error) error {
	if isNoSpace(err) {
		return fmt.Errorf("%w: %w", ErrNoSpace, err)
	}
	return err
}

// Close releases the file. All that was appended is on disk already.
func (l *Log) Close() error { return l.snapshot().file.Close() }

func (l *Log) snapshot() ring {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ring
}

// Size returns the size of the log's file.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return (1 + l.prepared) * PageSize
}

// Capacity returns the sum of footprints that fits between releases. It never falls.
func (l *Log) Capacity() int64 { return (l.snapshot().pages - 1) * PageSize }

// Start returns the mark after which the entries begin.
func (l *Log) Start() Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.start
}

// Last returns the index and term of the last entry, even if that has been released.
func (l *Log) Last() (index, term uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.entries) == 0 {
		return l.start.Index, l.start.Term
	}
	last := l.entries[len(l.entries)-1]
	return last.index, last.term
}

// Append writes entries, whose indexes ascend one by one, and syncs them. They follow the
// last entry, or replace the tail from the first of them on. It gives [ErrFull], and writes
// nothing, if they do not fit before an entry that is not released.
//
// After a write or a sync has failed, what is on disk is unknown, and every append fails.
func (l *Log) Append(entries ...Entry) error {
	if len(entries) == 0 {
		return nil
	}
	for i, e := range entries {
		if e.Index != entries[0].Index+uint64(i) || int64(len(e.Data)) > math.MaxUint32 {
			return fmt.Errorf("entry %d is out of order, or too long", e.Index)
		}
	}
	return l.appendFrame(entries[0].Index, entries)
}

// Truncate durably removes the entries from index on. Like an append, it takes a page.
func (l *Log) Truncate(index uint64) error { return l.appendFrame(index, nil) }

func (l *Log) appendFrame(first uint64, entries []Entry) error {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	if err := l.useGrowth(); err != nil {
		return err
	}
	if err := l.admit(first, pagesFor(frameLength(entries))); err != nil {
		return err
	}
	l.encoded = appendTable(l.encoded[:0], first, entries)
	if err := l.writeFrame(entries); err != nil {
		l.err = err
		return err
	}
	t, _ := l.ring.parseTable(l.next, l.encoded, l.rows)
	l.rows = t.entries

	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries, l.next = t.applyTo(l.entries, l.start.Index), t.next
	return nil
}

func (l *Log) admit(first uint64, pages int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.start.Index + uint64(len(l.entries))
	if first <= l.start.Index || first > last+1 {
		return fmt.Errorf("entry %d does not belong in a log of those after %d, up to %d", first, l.start.Index, last)
	}
	if l.ring.distance(l.start.frame().page, l.next.page)+pages >= l.ring.pages {
		return ErrFull
	}
	return nil
}

// distance counts the pages from one up to another.
func (r ring) distance(from, to int64) int64 { return (to - from + r.pages) % r.pages }

func (l *Log) writeFrame(entries []Entry) error {
	if l.buffer == nil {
		l.buffer = make([]byte, bufferSize)
	}
	w := frameWriter{ring: l.ring, frame: l.next, buffer: l.buffer}
	w.write(l.encoded)
	for _, e := range entries {
		w.write(e.Data)
	}
	if err := w.finish(); err != nil {
		return err
	}
	return syncData(l.ring.file)
}

// applyTo adds a frame's entries to a list of those after index, in place of any that it replaces.
func (t table) applyTo(entries []location, index uint64) []location {
	for len(entries) > 0 && entries[len(entries)-1].index >= t.first {
		entries = entries[:len(entries)-1]
	}
	for _, e := range t.entries {
		if e.index > index {
			entries = append(entries, e)
		}
	}
	return entries
}

func (l *Log) locate(index uint64) (location, ring, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if index <= l.start.Index || index-l.start.Index > uint64(len(l.entries)) {
		return location{}, ring{}, ErrNotFound
	}
	return l.entries[index-l.start.Index-1], l.ring, nil
}

// Read returns an entry that has not been released, from the file.
func (l *Log) Read(index uint64) (Entry, error) {
	at, r, err := l.locate(index)
	if err != nil {
		return Entry{}, err
	}
	data, lost, err := r.read(at.frame, at.offset, at.size)
	if err != nil {
		return Entry{}, err
	}
	if len(lost) == 0 {
		return Entry{Index: index, Term: at.term, Data: data}, nil
	}
	if _, _, err := l.locate(index); err != nil { // it was released, and written over, meanwhile
		return Entry{}, err
	}
	return Entry{}, DamageError(fmt.Sprintf("entry %d of the log fails its checksum", index))
}

// MarkAfter returns the place after an entry that has not been released.
func (l *Log) MarkAfter(index uint64) (Mark, error) {
	at, r, err := l.locate(index)
	return Mark{Log: r.id, Index: index, Term: at.term, Frame: at.resume.number, Page: uint64(at.resume.page)}, err
}

// Release lets the log reuse the space before m, which the caller has saved durably.
//
// The index of a mark after the last entry may be raised, by a caller whose state has moved
// on without the log. The next entry then follows that index.
func (l *Log) Release(m Mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if m.Index <= l.start.Index {
		return
	}
	l.entries = l.entries[min(m.Index-l.start.Index, uint64(len(l.entries))):]
	l.start = m
}
