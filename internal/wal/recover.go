package wal

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
)

// A DamageError is a fault in a log that no crash explains.
type DamageError string

func (e DamageError) Error() string { return string(e) }

const errMissing = DamageError("the log is missing")

// Open opens the log at path with the entries after from, and cuts off a torn append. It
// gives a [DamageError], and changes nothing, if an append that was finished is not whole.
func Open(path string, from Mark) (_ *Log, err error) {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errMissing
	}
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	s, err := scanFile(f, from)
	if err != nil {
		return nil, err
	}
	if len(s.Faults) > 0 {
		return nil, s.Faults[0]
	}
	if err := s.tidy(from); err != nil {
		return nil, err
	}
	// A killed process may have left an append that is whole but not durable.
	if err := f.Sync(); err != nil {
		return nil, err
	}
	return &Log{ring: s.ring, prepared: s.pages, start: from, next: s.next, entries: s.entries}, nil
}

// A Report is what [Check] found.
type Report struct {
	// Faults is empty exactly when [Open] would accept the log.
	Faults []DamageError
	// EndLost says that entries may have followed the last one visited.
	EndLost bool
}

// Check reads the log at path, goes on past damage, and changes nothing. It gives visit each
// entry after from of which anything is left, and the parts of its data that are lost. Entries
// that are wholly lost show as gaps in the indexes. With the zero mark, it visits all that the
// file still holds.
func Check(path string, from Mark, visit func(e Entry, lost []Span) error) (Report, error) {
	f, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return Report{Faults: []DamageError{errMissing}, EndLost: true}, nil
	}
	if err != nil {
		return Report{}, err
	}
	defer f.Close()
	s, err := scanFile(f, from)
	if err != nil {
		return Report{}, err
	}
	for _, at := range s.entries {
		data, lost, err := s.read(at.frame, at.offset, at.size)
		if err != nil {
			return Report{}, err
		}
		if err := visit(Entry{Index: at.index, Term: at.term, Data: data}, lost); err != nil {
			return Report{}, err
		}
	}
	return s.Report, nil
}

// A scan is what a reading of the whole file found.
type scan struct {
	ring
	Report
	headerCopies int
	stamps       []stamp // by sector of the ring, as far as the file goes
	newest       uint64  // the highest frame number among them
	starts       []frame // whose first sectors are there, in order

	entries []location
	next    frame
}

func scanFile(f *os.File, from Mark) (*scan, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	s := &scan{ring: ring{file: f}}
	s.headerCopies, err = s.readHeader()
	if err != nil {
		return nil, err
	}
	switch {
	case s.pages == 0:
		s.addFault("the log's header is unreadable")
		s.id, s.pages = from.Log, max(1, (info.Size()-1)/PageSize)
	case info.Size() < (1+s.pages)*PageSize:
		s.addFault("the log is truncated: it has %d bytes of %d", info.Size(), (1+s.pages)*PageSize)
	}
	if from != (Mark{}) && (s.id != from.Log || from.Page >= uint64(s.pages)) {
		s.addFault("the log is not the one that was last in use")
		s.EndLost = true
		return s, nil
	}
	if err := s.survey(min(s.sectors(), info.Size()/sectorSize)); err != nil {
		return nil, err
	}
	s.next = from.frame()
	if from == (Mark{}) && !s.skipFrame() {
		return s, nil
	}
	return s, s.follow(from.Index)
}

func (s *scan) addFault(format string, args ...any) {
	s.Faults = append(s.Faults, DamageError(fmt.Sprintf(format, args...)))
}

// survey notes the stamps of that many sectors.
func (s *scan) survey(sectors int64) error {
	s.stamps = make([]stamp, 0, sectors)
	err := s.visit(0, sectors, func(st stamp, _ []byte) {
		if st.frame != 0 && st.ordinal == 0 && len(s.stamps)%sectorsPerPage == 0 {
			s.starts = append(s.starts, frame{number: st.frame, page: int64(len(s.stamps) / sectorsPerPage)})
		}
		s.stamps = append(s.stamps, st)
		s.newest = max(s.newest, st.frame)
	})
	slices.SortFunc(s.starts, func(a, b frame) int { return compareNumber(a, b.number) })
	return err
}

func compareNumber(f frame, number uint64) int { return cmp.Compare(f.number, number) }

// stamp returns that of a sector of frame f, or of what is in its place.
func (s *scan) stamp(f frame, ordinal int64) stamp {
	if at := (f.page*sectorsPerPage + ordinal) % s.sectors(); at < int64(len(s.stamps)) {
		return s.stamps[at]
	}
	return stamp{}
}

// follow collects the entries after index, from frame to frame.
func (s *scan) follow(index uint64) error {
	for last := index; ; {
		length, t, err := s.readTable(s.next)
		if err != nil {
			return err
		}
		state := s.healthOf(s.next, length)
		if state == bad && s.unfinished(s.next, length) {
			return nil
		}
		if state != sound || t == nil {
			s.addFault("the log fails its checksum after entry %d", last)
		}
		if t == nil {
			if s.skipFrame() {
				continue
			}
			s.EndLost = true
			return nil
		}
		if t.first > max(last, index)+1 && len(s.Faults) == 0 {
			s.addFault("the log lacks the entries from %d to %d", last+1, t.first-1)
		}
		s.entries, s.next = t.applyTo(s.entries, index), t.next
		last = t.first + uint64(len(t.entries)) - 1
	}
}

// readTable returns a frame's length and its table. If they cannot be read, it returns the
// least length that the frame can have, and nil.
func (s *scan) readTable(f frame) (int64, *table, error) {
	header, lost, err := s.read(f, 0, frameHeader)
	if err != nil || len(lost) > 0 {
		return frameHeader, nil, err
	}
	length, tableLength, ok := s.parseLengths(header)
	if !ok || tableLength > int64(len(s.stamps))*sectorPayload {
		return frameHeader, nil, nil
	}
	encoded, lost, err := s.read(f, 0, tableLength)
	if err != nil || len(lost) > 0 {
		return length, nil, err
	}
	t, ok := s.parseTable(f, encoded, nil)
	if !ok {
		return length, nil, nil
	}
	return length, &t, nil
}

// healthOf returns that of the worst sector that should hold some of a frame's bytes.
func (s *scan) healthOf(f frame, length int64) health {
	worst := sound
	for ordinal := range sectorsFor(length) {
		st := s.stamp(f, ordinal)
		if !st.is(f.number, ordinal) {
			return bad
		}
		worst = min(worst, st.health)
	}
	return worst
}

// unfinished reports whether a frame's sync is sure never to have ended: one of its sectors
// was never written, and no later frame was begun.
func (s *scan) unfinished(f frame, length int64) bool {
	if s.newest > f.number {
		return false
	}
	for ordinal := range pagesFor(length) * sectorsPerPage {
		if st := s.stamp(f, ordinal); st.health != bad && st.frame < f.number {
			return true
		}
	}
	return false
}

// skipFrame moves on to the first later frame whose start is there, if there is one.
func (s *scan) skipFrame() bool {
	i, _ := slices.BinarySearchFunc(s.starts, s.next.number+1, compareNumber)
	if i == len(s.starts) || s.starts[i].number <= s.next.number {
		return false
	}
	s.next = s.starts[i]
	return true
}

// tidy blanks the free pages that could mislead a later scan. Sectors of a torn append would
// pass for those of the next, which gets its number, and bad ones would pass for a lost append.
func (s *scan) tidy(from Mark) error {
	free := s.pages - s.distance(from.frame().page, s.next.page)
	for i := range free {
		page := (s.next.page + i) % s.pages
		misleading := slices.ContainsFunc(s.stamps[page*sectorsPerPage:][:sectorsPerPage], func(st stamp) bool {
			return st.health != sound || st.frame >= s.next.number
		})
		if !misleading {
			continue
		}
		if err := writeBlanks(s.file, page, page+1); err != nil {
			return err
		}
	}
	if s.headerCopies < sectorsPerPage {
		if err := s.writeHeader(); err != nil {
			return err
		}
	}
	return s.file.Truncate((1 + s.pages) * PageSize) // a growth may have been cut short
}
