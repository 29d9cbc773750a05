package persist

import (
	"math"
	"path/filepath"
	"slices"

	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/internal/wal"
)

// A logCheck is what is left of a store's log, read without opening it.
type logCheck struct {
	overlay
	damage       []Damage
	lostRecords  []uint64 // in entries that are otherwise there
	removalsLost bool

	gap     bool     // entries were lost since the last record
	deleted []uint64 // every id that an entry deletes
}

// checkLog reads the log that goes with the file, whose highest id is lastID.
func (s *scan) checkLog(dir string, lastID uint64) (*logCheck, error) {
	c := new(logCheck)
	c.startAfter(s.head.applied, lastID)
	// If the last head is lost, any log in the folder may be the store's.
	unsure := !s.hasHead || s.metaLost && s.head.log == 0
	if !unsure && s.head.log == 0 {
		return c, nil
	}
	from := s.head.mark()
	if unsure {
		from = wal.Mark{}
	}
	visit := c.addEntry
	if replica.IsMember(dir) { // its entries may not be committed, so only their checksums count
		visit = func(wal.Entry, []wal.Span) error { return nil }
	}
	report, err := wal.Check(filepath.Join(dir, logName), from, visit)
	if err != nil {
		return nil, err
	}
	if unsure { // the file's own damage stands for whatever is lost
		c.damage, c.removalsLost = nil, len(c.entries) > 0
	} else {
		c.addReport(report)
	}
	slices.Sort(c.deleted)
	for _, id := range c.lostRecords {
		if _, deleted := slices.BinarySearch(c.deleted, id); !deleted {
			c.damage = append(c.damage, Damage{First: id, Last: id, Cause: "the record fails its checksum"})
		}
	}
	return c, nil
}

func (c *logCheck) addReport(report wal.Report) {
	var causes []Damage
	for _, fault := range report.Faults[:min(len(report.Faults), maxCorruptions)] {
		causes = append(causes, Damage{Cause: fault.Error()})
	}
	c.damage = append(causes, c.damage...)
	if report.EndLost || c.gap {
		c.addGap(math.MaxUint64)
	}
}

// addGap notes that the records after the latest, up to last, may be lost.
func (c *logCheck) addGap(last uint64) {
	c.gap, c.removalsLost = false, true
	if first := c.last.lastID + 1; first <= last {
		c.damage = append(c.damage, Damage{First: first, Last: last, Cause: "any records in this range are lost"})
	}
}

func (c *logCheck) addEntry(logged wal.Entry, lost []wal.Span) error {
	e := &entry{payload: logged.Data}
	deletes, dataStart, err := e.decode(nil)
	if err != nil && len(lost) == 0 {
		c.damage = append(c.damage, Damage{Cause: err.Error()})
	}
	if err != nil || len(lost) > 0 && lost[0].Start < dataStart {
		c.gap = true
		return nil
	}
	c.gap = c.gap || logged.Index != c.last.index+1
	c.deleted = append(c.deleted, deletes...)

	// A damaged file may be newer than its head says.
	e.slots = slices.DeleteFunc(e.slots, func(s slot) bool { return s.id <= c.last.lastID })
	if c.gap && len(e.slots) > 0 {
		c.addGap(e.slots[0].id - 1)
	}
	for _, s := range e.slots {
		start, end := int(s.start), int(s.start+s.size)
		if slices.ContainsFunc(lost, func(l wal.Span) bool { return l.Start < end && start < l.End }) {
			c.lostRecords, deletes = append(c.lostRecords, s.id), append(deletes, s.id)
		}
	}
	c.add(e, logged.Index, deletes)
	return nil
}
