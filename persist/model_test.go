package persist

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var noise = func() []byte {
	b := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// content is the data of record id, so a model need only remember its size.
func content(id uint64, size int) []byte { return noise[id*7919%(1<<20):][:size] }

// A model is a store and a plain map of what it should hold.
type model struct {
	testing.TB
	*Store
	rng     *rand.Rand
	options Options
	sizes   map[uint64]int
	ids     []uint64 // the keys of sizes
	next    uint64
}

func newModel(t testing.TB, dir string, o Options, seed uint64) *model {
	m := &model{TB: t, rng: rand.New(rand.NewPCG(seed, 0)), options: o, sizes: map[uint64]int{}}
	m.open(dir)
	t.Cleanup(func() { m.Close() })
	return m
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// collector returns a visitor that checks each record, and notes its size in got.
func collector(got map[uint64]int) visitor {
	var last uint64
	return func(id uint64, kind byte, data []byte) error {
		if id <= last || kind != byte(id) || !bytes.Equal(data, content(id, len(data))) {
			return fmt.Errorf("record %d, after %d, is wrong", id, last)
		}
		last, got[id] = id, len(data)
		return nil
	}
}

func (m *model) open(dir string) {
	m.Helper()
	got := map[uint64]int{}
	s, err := Open(dir, m.options, collector(got))
	must(m, err)
	m.Store = s
	if !maps.Equal(got, m.sizes) {
		m.Fatalf("replayed %d records that are not the %d stored", len(got), len(m.sizes))
	}
}

func (m *model) reopen() {
	m.Helper()
	last := m.LastID()
	must(m, m.Close())
	m.open(m.dir)
	if m.LastID() != last {
		m.Fatalf("LastID went from %d to %d", last, m.LastID())
	}
}

func (m *model) put(b *Batch, size int) uint64 {
	m.next++
	b.Put(m.next, byte(m.next), content(m.next, size))
	m.sizes[m.next] = size
	m.ids = append(m.ids, m.next)
	return m.next
}

func (m *model) deleteAt(b *Batch, i int) {
	b.Delete(m.ids[i])
	delete(m.sizes, m.ids[i])
	m.ids[i] = m.ids[len(m.ids)-1]
	m.ids = m.ids[:len(m.ids)-1]
}

func (m *model) deleteRandom(b *Batch, n int) {
	for range min(n, len(m.ids)) {
		m.deleteAt(b, m.rng.IntN(len(m.ids)))
	}
}

// offer commits n new records in a Refusable batch, and forgets them if it fails.
func (m *model) offer(n, size int) error {
	b := Batch{Refusable: true}
	for range n {
		m.put(&b, size)
	}
	err := commit(m.Store, &b)
	if err != nil {
		for range n {
			m.deleteAt(&b, len(m.ids)-1)
		}
	}
	return err
}

func (m *model) drain(n int) {
	m.Helper()
	var b Batch
	m.deleteRandom(&b, n)
	must(m, commit(m.Store, &b))
}

func commit(s *Store, b *Batch) error {
	done := make(chan error, 1)
	s.Propose(b, func(err error) { done <- err })
	return <-done
}

// inspect checkpoints all that was proposed, and runs fn as the writer, which may read the index.
func (m *model) inspect(fn func()) {
	must(m, commit(m.Store, &Batch{}))
	m.withWriter(func() {
		m.checkpointAll()
		fn()
	})
}

// flush moves all that was proposed to the file.
func (m *model) flush() { m.inspect(func() {}) }

// crash goes on with what a kill would leave now: a copy of the folder.
func (m *model) crash() {
	m.Helper()
	dir := m.copyFolder()
	must(m, m.Close())
	m.open(dir)
}

// kill closes the store without a last checkpoint.
func (m *model) kill() {
	must(m, commit(m.Store, &Batch{}))
	_ = m.fail(errors.New("killed"))
	_ = m.Close()
}

func (m *model) copyFolder() string {
	must(m, commit(m.Store, &Batch{}))
	dir := m.TempDir()
	m.withWriter(func() { must(m, os.CopyFS(dir, os.DirFS(m.dir))) })
	return dir
}

// settle finishes the compaction that an idle store would do.
func (m *model) settle() {
	m.inspect(func() {
		for more := true; more; {
			more = m.compact(routine)
		}
	})
}

// verify reads every record in one transaction, and compares only at its end.
func (m *model) verify() {
	m.Helper()
	must(m, commit(m.Store, &Batch{}))
	must(m, m.Read(func(r *Reader) error {
		got := make([][]byte, len(m.ids))
		for i, id := range m.ids {
			if i%(2*Lookahead) == 0 { // some that follow, and one that is far or was never stored
				r.Prefetch(append([]uint64{id + scattered}, m.ids[i:min(i+Lookahead, len(m.ids))]...))
			}
			var err error
			if got[i], err = r.Get(id); err != nil {
				return fmt.Errorf("record %d: %w", id, err)
			}
		}
		for i, id := range m.ids {
			if !bytes.Equal(got[i], content(id, m.sizes[id])) {
				return fmt.Errorf("record %d is wrong", id)
			}
		}
		if _, err := r.Get(m.next + 1); !errors.Is(err, ErrNotFound) {
			return fmt.Errorf("a record never stored: %w", err)
		}
		return nil
	}))
}

// Failed picks one of two embedded methods.
func (m *model) Failed() bool { return m.TB.Failed() }

func (m *model) path() string { return filepath.Join(m.dir, fileName) }

func (m *model) fileSize() int64 {
	info, err := os.Stat(m.path())
	must(m, err)
	return info.Size()
}

// anySize favours the lengths at which the layout changes.
func (m *model) anySize() int {
	switch n := m.rng.IntN(200); {
	case n == 0:
		return m.rng.IntN(300 << 10)
	case n == 1:
		return maxChunk - 60 + m.rng.IntN(80)
	case n < 10:
		return maxInline - 100 + m.rng.IntN(50)
	case n < 100:
		return m.rng.IntN(40)
	}
	return m.rng.IntN(900)
}

// churn proposes random batches, without waiting for most of them.
func (m *model) churn(batches int, growing bool) {
	var b Batch
	for range batches {
		b.Reset()
		n := 1 << m.rng.IntN(8)
		if m.rng.IntN(40) == 0 {
			m.next += 1 << m.rng.IntN(40)
		}
		if growing || m.rng.IntN(4) == 0 {
			for range m.rng.IntN(n + 1) {
				m.put(&b, m.anySize())
			}
		}
		if !growing || m.rng.IntN(4) == 0 {
			m.deleteRandom(&b, m.rng.IntN(n+1))
			if id := m.rng.Uint64N(m.next + 9); !slices.Contains(m.ids, id) {
				b.Delete(id)
			}
		}
		if m.rng.IntN(3) == 0 {
			must(m, commit(m.Store, &b))
		} else {
			m.Propose(&b, nil)
		}
	}
	must(m, commit(m.Store, &Batch{}))
}

func TestStoreAgreesWithModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2 * *long) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, t.TempDir(), Options{}, seed)
			for round := range 12 {
				m.churn(100, round%6 < 3)
				m.verify()
				[]func(){m.reopen, m.crash, m.crash, m.flush}[m.rng.IntN(4)]()
			}
			m.drain(len(m.ids))
			m.settle()
			m.inspect(func() {
				if x := m.index; x.chunks.Len() != 0 || len(x.tombstones) > 1 || x.deadBytes != 0 || x.overflow != 0 {
					t.Errorf("an empty store keeps %d chunks and %d tombstone batches", x.chunks.Len(), len(x.tombstones))
				}
			})
			m.reopen()
		})
	}
}
