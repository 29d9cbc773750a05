package persist

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func (m *model) usedBytes() (n int64) {
	m.inspect(func() { n = (m.space.highWater - m.space.free - m.space.pinned) * pageSize })
	return n
}

func TestSteadyTrafficStopsGrowingTheFile(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	var early int64
	for round := range 150 * *long {
		must(t, m.offer(200, 700))
		if round%5 == 0 && round < 500 { // one that nobody takes
			m.ids = m.ids[:len(m.ids)-1]
		}
		m.drain(len(m.ids) - 1000)
		if round == 60 {
			early = m.fileSize()
		}
	}
	// It may take one more step, as the old records add up and free space shifts.
	if size := m.fileSize(); size > early+minGrowth*pageSize || size > 8<<20 {
		t.Errorf("the file went from %d to %d bytes", early, size)
	}
	m.reopen()
}

func TestSmallCommitsEndUpPacked(t *testing.T) {
	t.Parallel()
	for _, size := range []int{30, 450, 1100, 4200} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, t.TempDir(), Options{}, 1)
			// Stop at a merge: until then the last few records may have a page each.
			n := 0
			for chunks, merged := 0, false; n < 200 || !merged && n < 400; n++ {
				must(t, m.offer(1, size))
				m.inspect(func() { chunks, merged = m.index.chunks.Len(), m.index.chunks.Len() < chunks })
			}
			if used, most := m.usedBytes(), int64(n*(size+12)*11/10+8*pageSize); used > most {
				t.Errorf("%d records of %d bytes use %d bytes, over %d", n, size, used, most)
			}
			m.reopen()
		})
	}
}

func TestCompactionFinishesWhenIdle(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(400, 30_000))
	m.flush()
	m.drain(390) // too much to tidy in the same commit
	deadline := time.Now().Add(time.Minute)
	for {
		m.indexMu.Lock()
		needsCompaction := m.index.needsCompaction(routine)
		m.indexMu.Unlock()
		if !needsCompaction && m.overlay.backlog().weight == 0 {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("compaction did not finish")
		}
		time.Sleep(time.Millisecond) // a proposal, even a barrier, would be traffic
	}
	if used := m.usedBytes(); used > 1<<20 {
		t.Errorf("%d bytes are in use", used)
	}
	m.reopen()
}

// fill offers records until the store refuses, and returns how many it took.
func (m *model) fill(size int, reason string) (taken int) {
	m.Helper()
	for n := max(1, 100_000/(size+20)); n > 0; {
		if err := m.offer(n, size); err == nil {
			taken += n
		} else if n /= 4; !errors.Is(err, ErrFull) || !strings.Contains(err.Error(), reason) {
			m.Fatalf("got %v", err)
		}
	}
	return taken
}

func TestMaxSize(t *testing.T) {
	t.Parallel()
	const limit = 6 << 20
	sizes := []int{450, 5000, 200_000}
	if *long > 1 {
		sizes = append(sizes, 20)
	}
	for _, size := range sizes {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, t.TempDir(), Options{MaxSize: limit}, 1)
			must(t, m.Room(1<<20))
			capacity := m.fill(size, "--max-store-size (6291456 bytes)")
			if capacity*(size+24) < limit*3/4 {
				t.Errorf("it took only %d records", capacity)
			}
			if err := m.Room(1 << 20); !errors.Is(err, ErrFull) {
				t.Errorf("Room gave %v", err)
			}
			for round := range 4 {
				m.drain(capacity / 4)
				if m.fill(size, "--max-store-size"); len(m.ids) < capacity*85/100 {
					t.Errorf("round %d: it holds %d of %d records", round, len(m.ids), capacity)
				}
			}
			m.verify()
			m.reopen()
			m.drain(len(m.ids))
			must(t, m.offer(1, 3<<20))
			m.verify()
			if m.Size() > limit {
				t.Errorf("the store has %d bytes", m.Size())
			}
		})
	}
}

func TestRefusalAppliesNothing(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{MaxSize: minSize}, 1)
	must(t, m.offer(1, 10))
	b := Batch{Refusable: true}
	b.Delete(1)
	b.Put(2, 0, noise[:minSize])
	refused := make(chan error, 1)
	m.Propose(&b, func(err error) { refused <- err })
	m.next++
	must(t, m.offer(1, 10)) // and holds up nothing
	if err := <-refused; !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
	m.reopen()
}

func TestLoweredMaxSizeStillDrains(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(8000, 500))
	m.options.MaxSize = 2 << 20
	m.reopen()
	if err := m.offer(1, 10); !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
	m.drain(7000)
	must(t, m.offer(1, 10))
	m.reopen()
}

func TestBookkeepingBeyondTheReservePassesMaxSize(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{MaxSize: minSize}, 1)
	var b Batch
	m.put(&b, 2*minSize)
	must(t, commit(m.Store, &b))
	m.verify()
	m.reopen()
}

// Records of every size come and go in a store that is always nearly full, so
// its free space is in pieces. bbolt would pass the limit if a commit did not fit.
func TestFragmentedStoreStaysWithinMaxSize(t *testing.T) {
	t.Parallel()
	const limit = 3 << 20
	m := newModel(t, t.TempDir(), Options{MaxSize: limit}, 1)
	refused, split := 0, false
	for range 400 * *long {
		if err := m.offer(1<<m.rng.IntN(9), m.anySize()); errors.Is(err, ErrFull) {
			refused++
			m.drain(m.rng.IntN(len(m.ids)/2 + 1))
		} else {
			must(t, err)
		}
		m.inspect(func() {
			_, c, ok := m.index.chunks.Max()
			split = split || ok && c.stride < min(c.size(), maxChunk)
		})
	}
	if m.Size() > limit || refused == 0 || !split {
		t.Errorf("the store has %d bytes, after %d refusals; short runs used: %v", m.Size(), refused, split)
	}
	m.verify()
	m.reopen()
}
