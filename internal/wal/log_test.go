package wal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

var noise = func() []byte {
	b := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A model is a log and a plain list of what it should hold.
type model struct {
	testing.TB
	log  *Log
	path string
	rng  *rand.Rand
	from Mark
	want []Entry
	term uint64
}

func newModel(t testing.TB, size int64, seed uint64) *model {
	m := &model{TB: t, path: filepath.Join(t.TempDir(), "log"), rng: rand.New(rand.NewPCG(seed, 0))}
	var err error
	m.log, err = Create(m.path, size, 100, 0)
	must(t, err)
	m.from = m.log.Start()
	t.Cleanup(func() { m.log.Close() })
	return m
}

func (m *model) last() uint64 { return m.from.Index + uint64(len(m.want)) }

// add appends entries of these sizes in one go.
func (m *model) add(sizes ...int) error {
	var entries []Entry
	for i, size := range sizes {
		entries = append(entries, Entry{Index: m.last() + 1 + uint64(i), Term: m.term, Data: noise[m.rng.IntN(1<<20):][:size]})
	}
	err := m.log.Append(entries...)
	if err == nil {
		m.want = append(m.want, entries...)
	}
	return err
}

func (m *model) release(n int) {
	if n == 0 {
		return
	}
	var err error
	m.from, err = m.log.MarkAfter(m.from.Index + uint64(n))
	must(m, err)
	m.log.Release(m.from)
	m.want = m.want[n:]
}

func (m *model) file() []byte {
	file, err := os.ReadFile(m.path)
	must(m, err)
	return file
}

// reopen opens the log again, with file as its content.
func (m *model) reopen(file []byte) error {
	m.log.Close()
	must(m, os.WriteFile(m.path, file, 0o600))
	log, err := Open(m.path, m.from)
	if err == nil {
		m.log = log
	}
	return err
}

func sameEntry(a, b Entry) bool {
	return a.Index == b.Index && a.Term == b.Term && bytes.Equal(a.Data, b.Data)
}

func (m *model) verify() {
	m.Helper()
	if last, _ := m.log.Last(); last != m.last() {
		m.Fatalf("the last entry is %d, want %d", last, m.last())
	}
	for _, want := range m.want {
		got, err := m.log.Read(want.Index)
		if err != nil || !sameEntry(got, want) {
			m.Fatalf("entry %d is wrong (%v)", want.Index, err)
		}
	}
	for _, index := range []uint64{m.from.Index, m.last() + 1} {
		if _, err := m.log.Read(index); !errors.Is(err, ErrNotFound) {
			m.Fatalf("entry %d gave %v", index, err)
		}
	}
}

func (m *model) anySizes() (sizes []int) {
	for range 1 + m.rng.IntN(3) {
		sizes = append(sizes, m.rng.IntN(1<<m.rng.IntN(15)))
	}
	return sizes
}

func TestLogAgreesWithModel(t *testing.T) {
	t.Parallel()
	m := newModel(t, MinSize, 1)
	refusals := 0
	for range 1000 {
		var err error
		switch n := m.rng.IntN(100); {
		case n < 70:
			err = m.add(m.anySizes()...)
		case n < 78:
			m.release(m.rng.IntN(len(m.want) + 1))
		case n < 82:
			kept := m.rng.IntN(len(m.want) + 1)
			if err = m.log.Truncate(m.from.Index + uint64(kept) + 1); err == nil {
				m.want, m.term = m.want[:kept], m.term+1
			}
		case n < 86: // an append that replaces the tail
			all := slices.Clone(m.want)
			m.want, m.term = m.want[:m.rng.IntN(len(m.want)+1)], m.term+1
			if err = m.add(m.anySizes()...); err != nil {
				m.want = all
			}
		case n < 88:
			err = m.log.Grow(m.log.Size() + 3*PageSize)
		default:
			err = m.reopen(m.file())
		}
		if errors.Is(err, ErrFull) {
			refusals++
			m.release(len(m.want))
		} else {
			must(t, err)
		}
		m.verify()
	}
	if refusals == 0 || m.log.Capacity() < 2*MinSize {
		t.Errorf("%d refusals, and a capacity of %d", refusals, m.log.Capacity())
	}
}

func TestCapacityIsExact(t *testing.T) {
	m := newModel(t, 1<<20, 1)
	for range 3 { // the later ones run round the end
		size := int(m.log.Capacity()/sectorSize*sectorPayload) - frameHeader - entryRow
		if Footprint(size) != m.log.Capacity() || !errors.Is(m.add(size+1), ErrFull) {
			t.Fatal("more than the capacity fits")
		}
		must(t, m.add(size))
		must(t, m.reopen(m.file()))
		m.verify()
		m.release(1)
	}
}

func TestIndexesMustFollow(t *testing.T) {
	m := newModel(t, MinSize, 1)
	for _, entries := range [][]Entry{{{Index: 100}}, {{Index: 102}}, {{Index: 101}, {Index: 103}}} {
		if m.log.Append(entries...) == nil {
			t.Errorf("%v was appended", entries)
		}
	}
	must(t, m.add(10))
	m.release(1)
	m.from.Index += 50
	m.log.Release(m.from)
	must(t, m.add(10))
	must(t, m.reopen(m.file()))
	m.verify()
}

func TestNothingIsAppendedAfterAFailure(t *testing.T) {
	m := newModel(t, MinSize, 1)
	file := m.log.ring.file
	readOnly, err := os.Open(m.path)
	must(t, err)
	defer readOnly.Close()
	m.log.ring.file = readOnly
	failure := m.add(10)
	m.log.ring.file = file
	if err := m.add(10); failure == nil || !errors.Is(err, failure) {
		t.Errorf("got %v, and then %v", failure, err)
	}
}

func BenchmarkAppend(b *testing.B) {
	for name, size := range map[string]int{"one message": 500, "500 messages": 250_000} {
		b.Run(name, func(b *testing.B) {
			m := newModel(b, 32<<20, 1)
			b.SetBytes(int64(size))
			for b.Loop() {
				must(b, m.add(size))
				m.release(1)
			}
		})
	}
}
