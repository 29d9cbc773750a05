package wal

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

// tear returns what a power loss can leave of a change: each sector is the old one or the new.
func (m *model) tear(before, after []byte, chance float64) []byte {
	torn := slices.Clone(after)
	for at := 0; at < len(before); at += sectorSize {
		if m.rng.Float64() >= chance {
			copy(torn[at:at+sectorSize], before[at:])
		}
	}
	return torn
}

// Tears follow one another, so that what is left of one append lies under the next.
func TestTornAppendsAreCut(t *testing.T) {
	t.Parallel()
	m := newModel(t, 2*MinSize, 2)
	cut, kept := 0, 0
	for range 400 {
		m.release(max(0, len(m.want)-2))
		before, entries := m.file(), len(m.want)
		must(t, m.add(900, 300))
		must(t, m.reopen(m.tear(before, m.file(), []float64{0.5, 0.9}[m.rng.IntN(2)])))
		if last, _ := m.log.Last(); last == m.last() {
			kept++
		} else {
			cut++
			m.want = m.want[:entries]
		}
		m.verify()
	}
	if cut < 50 || kept < 50 {
		t.Errorf("%d appends were cut, and %d kept", cut, kept)
	}
}

func TestTornGrowthLosesNothing(t *testing.T) {
	t.Parallel()
	m := newModel(t, MinSize, 3)
	for round := range 40 {
		must(t, m.add(9000))
		before := m.file()
		must(t, m.log.Grow(m.log.Size()+PageSize))
		must(t, m.reopen(m.tear(before, m.file(), float64(round%3)/4)))
		m.verify()
		m.release(len(m.want) - 1)
	}
}

// usedLog has been round its ring, and holds four appends of one entry each.
func usedLog(t testing.TB) *model {
	m := newModel(t, MinSize, 4)
	for range 12 {
		must(t, m.add(100))
	}
	m.release(12)
	for _, size := range []int{5000, 10, 9000, 700} {
		must(t, m.add(size))
	}
	return m
}

// judge holds Open and Check to their promises on a damaged file, and counts the bytes lost.
func (m *model) judge(file []byte) (reported bool, lostBytes int) {
	m.Helper()
	openErr := m.reopen(file)
	got := map[uint64]bool{}
	var last uint64
	report, err := Check(m.path, m.from, func(e Entry, lost []Span) error {
		want := m.want[e.Index-m.from.Index-1]
		want.Data = slices.Clone(want.Data)
		for _, s := range lost {
			clear(want.Data[s.Start:s.End])
			lostBytes += s.End - s.Start
		}
		if !sameEntry(e, want) {
			m.Fatalf("entry %d is wrong", e.Index)
		}
		got[e.Index], last = true, e.Index
		return nil
	})
	must(m, err)
	for _, e := range m.want {
		if !got[e.Index] {
			lostBytes += len(e.Data)
		}
	}
	if last != m.last() && !report.EndLost {
		m.Fatalf("the entries after %d are lost, and the report is %+v", last, report)
	}
	if len(report.Faults) == 0 {
		must(m, openErr)
		m.verify()
		return false, lostBytes
	}
	if !errors.Is(openErr, report.Faults[0]) || !bytes.Equal(m.file(), file) {
		m.Fatalf("Check found %v, but Open gave %v or changed the file", report.Faults, openErr)
	}
	return true, lostBytes
}

// holdsData reports whether a sector of the file is needed by an entry.
func (m *model) holdsData() map[int64]bool {
	needed := map[int64]bool{}
	for _, e := range m.log.entries {
		for ordinal := range sectorsFor(e.offset + e.size) {
			needed[m.log.ring.position(e.frame.page*sectorsPerPage+ordinal)] = true
		}
	}
	return needed
}

func TestAFlippedBitIsReportedAndLosesNothing(t *testing.T) {
	t.Parallel()
	m := usedLog(t)
	file, needed := m.file(), m.holdsData()
	for sector := range len(file) / sectorSize {
		damaged := slices.Clone(file)
		damaged[sector*sectorSize+m.rng.IntN(1<<(2+m.rng.IntN(8)))] ^= 1 << m.rng.IntN(8)
		if reported, lost := m.judge(damaged); reported != needed[int64(sector)] || lost > 0 {
			t.Errorf("sector %d: reported is %v, and %d bytes are lost", sector, reported, lost)
		}
	}
}

func TestWipedSectorsAreReported(t *testing.T) {
	t.Parallel()
	m := usedLog(t)
	file, needed := m.file(), m.holdsData()
	for _, size := range []int{sectorSize, PageSize} {
		for at := 0; at < len(file); at += size {
			damaged := slices.Clone(file)
			clear(damaged[at : at+size])
			if reported, lost := m.judge(damaged); needed[int64(at/sectorSize)] && !reported || lost > 9000 {
				t.Errorf("%d bytes at %d: reported is %v, and %d bytes are lost", size, at, reported, lost)
			}
		}
	}
}

func TestATruncatedLogIsReported(t *testing.T) {
	t.Parallel()
	m := usedLog(t)
	file := m.file()
	for size := 0; size < len(file); size += 1500 {
		if reported, _ := m.judge(file[:size]); !reported {
			t.Errorf("cut to %d bytes, it passes", size)
		}
	}
}

// A disk that drops a write leaves sound sectors, as a crash does. The next append gives it away.
func TestADroppedWriteIsReported(t *testing.T) {
	m := newModel(t, MinSize, 5)
	before := m.file()
	must(t, m.add(10))
	must(t, m.add(20))
	file := m.file()
	copy(file[PageSize:2*PageSize], before[PageSize:])
	if reported, lost := m.judge(file); !reported || lost != 10 {
		t.Errorf("reported is %v, and %d bytes are lost", reported, lost)
	}
}

func TestAnotherLogIsRefused(t *testing.T) {
	m := usedLog(t)
	if reported, _ := m.judge(usedLog(t).file()); !reported {
		t.Error("it passes")
	}
	if _, err := Open(m.path+".absent", m.from); !errors.Is(err, errMissing) {
		t.Errorf("got %v", err)
	}
}

func TestCheckWithoutAMarkFindsAllThatIsLeft(t *testing.T) {
	m := usedLog(t)
	var got []Entry
	_, err := Check(m.path, Mark{}, func(e Entry, _ []Span) error {
		got = append(got, e)
		return nil
	})
	must(t, err)
	if len(got) <= len(m.want) || !slices.EqualFunc(got[len(got)-len(m.want):], m.want, sameEntry) {
		t.Errorf("found %d entries", len(got))
	}
}

// FuzzFile patches a sector and mends its checksum, or the fuzzer would never get past that.
func FuzzFile(f *testing.F) {
	m := usedLog(f)
	file := m.file()
	for page := range len(file) / PageSize {
		f.Add(uint8(page*sectorsPerPage), uint16(sectorHeader), []byte{0xff})
	}
	f.Fuzz(func(t *testing.T, number uint8, offset uint16, patch []byte) {
		m.TB = t
		damaged := slices.Clone(file)
		position := int(number) % (len(file) / sectorSize)
		sector := damaged[position*sectorSize:][:sectorSize]
		copy(sector[offset%sectorSize:], patch)
		le.PutUint32(sector, sectorChecksum(sector, int64(position)))
		openErr := m.reopen(damaged)
		report, err := Check(m.path, m.from, func(Entry, []Span) error { return nil })
		if err != nil || (openErr == nil) != (len(report.Faults) == 0) {
			t.Errorf("Open gave %v, and Check %v and %v", openErr, report, err)
		}
	})
}
