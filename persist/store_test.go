package persist

import (
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestProposersShareCommits(t *testing.T) {
	// Hold the committer after a first commit while the others gather.
	held, release := make(chan struct{}), make(chan struct{})
	commits := 0
	m := newModel(t, t.TempDir(), Options{OnCommit: func(int, time.Duration) {
		if commits++; commits == 1 {
			close(held)
			<-release
		}
	}}, 1)
	var first Batch
	first.Delete(1)
	m.Propose(&first, nil)
	<-held
	var (
		mu        sync.Mutex
		proposers sync.WaitGroup
		answered  uint64
	)
	for range 16 {
		proposers.Go(func() {
			for range 50 {
				mu.Lock()
				var b Batch
				id := m.put(&b, 100)
				m.Propose(&b, func(err error) {
					if answered++; err != nil || answered != id {
						t.Errorf("answer %d was for %d: %v", answered, id, err)
					}
					if err := m.get(id); err != nil {
						t.Errorf("record %d in its callback: %v", id, err)
					}
				})
				mu.Unlock()
			}
		})
	}
	proposers.Wait()
	close(release)
	must(t, commit(m.Store, &Batch{}))
	if commits != 2 || answered != 800 {
		t.Errorf("%d proposals and a barrier took %d commits", answered, commits-1)
	}
	m.reopen()
}

func TestReadersRunBesideCompaction(t *testing.T) {
	m := newModel(t, t.TempDir(), Options{MaxSize: 4 << 20}, 1)
	var old []uint64
	stop := make(chan struct{})
	var readers sync.WaitGroup
	for round := range 40 {
		must(t, m.offer(1000, 500))
		if round < 3 { // these stay, and are moved about
			old, m.ids = append(old, m.ids[500]), append(m.ids[:500], m.ids[501:]...)
			id := old[round]
			readers.Go(func() {
				for {
					if err := m.get(id); err != nil {
						t.Errorf("record %d: %v", id, err)
						return
					}
					select {
					case <-stop:
						return
					default:
						runtime.Gosched()
					}
				}
			})
		}
		m.drain(len(m.ids) - 20)
	}
	close(stop)
	readers.Wait()
	m.reopen()
}

func TestCloseCommitsWhatWasProposed(t *testing.T) {
	m := newModel(t, t.TempDir(), Options{}, 1)
	var b Batch
	for range 100 {
		b.Reset()
		m.put(&b, 10)
		m.Propose(&b, nil)
	}
	must(t, m.Close())
	if err := commit(m.Store, &b); !errors.Is(err, ErrClosed) {
		t.Errorf("Propose gave %v", err)
	}
	if err := m.get(1); !errors.Is(err, ErrClosed) {
		t.Errorf("Read gave %v", err)
	}
	m.open(m.dir)
}

func TestIDsMustAscend(t *testing.T) {
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(2, 10))
	var b Batch
	b.Delete(1)
	b.Put(2, 0, nil)
	if err := commit(m.Store, &b); err == nil || !strings.Contains(err.Error(), "ids must ascend") {
		t.Errorf("got %v", err)
	}
	m.Close()
	m.open(m.dir)
}

func TestOneProcessAtATime(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	_, openErr := Open(m.dir, Options{}, nil)
	_, checkErr := Check(m.dir, nil)
	_, _, compactErr := Compact(m.dir)
	for _, err := range []error{openErr, checkErr, compactErr} {
		if !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), "stop the other broker") {
			t.Errorf("got %v", err)
		}
	}
	m.reopen()
}

func TestInterruptedCreationIsForgotten(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, draftName), noise[:5000], 0o600))
	m := newModel(t, dir, Options{}, 1)
	must(t, m.offer(1, 1))
	m.reopen()
}

func TestReplayErrorEndsOpen(t *testing.T) {
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(1, 1))
	must(t, m.Close())
	stop := errors.New("stop")
	if _, err := Open(m.dir, Options{}, func(uint64, byte, []byte) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("got %v", err)
	}
	m.open(m.dir)
}

func TestGetDoesNotAllocate(t *testing.T) {
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(20_000, 450))
	must(t, m.Read(func(r *Reader) (err error) {
		if n := testing.AllocsPerRun(1000, func() { _, err = r.Get(m.ids[m.rng.IntN(len(m.ids))]) }); n != 0 {
			t.Errorf("%v allocations", n)
		}
		return err
	}))
}

// The format is a promise, so its bytes are pinned.
func TestFormatIsStable(t *testing.T) {
	records := []record{{id: 300, kind: 1, data: []byte("ab")}, {id: 302, kind: 2}}
	chunk, _ := appendChunk(nil, records, 7)
	var removed tombstones
	removed.add([]uint64{5, 6, 7, 300})
	seg := segment{key: makeKey(classChunk, 300, 0), store: 7, commit: 9, total: 1, payload: []byte{0xee}}
	for want, got := range map[string][]byte{
		"a24f16970200022d0000002c01000000000000000002001b002500573eabe3ac0202016162d77db748ae020002": chunk,
		"f37ba63a0a02ca0400": removed.blob,
		"ad2a032e020000000100000000000000020000000000000003000000000000000400000000000000050000000000000006000000000000000700000000000000080000000000000009000000000000000a00000000000000": head{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}.append(nil),
		"02ac0202010200020200000012076162": appendPayload(nil, []proposal{{puts: records, deletes: []uint64{9, 5}}}, 9),
		"4a504d5185425d1f07000000000000000900000000000000010000000100000063000000000000012c00000000ee": seg.encode(),
	} {
		if hex.EncodeToString(got) != want {
			t.Errorf("got %x, want %s", got, want)
		}
	}
	format1, _ := hex.DecodeString("1ccfeecb0100000001000000000000000200000000000000030000000000000004000000000000000500000000000000")
	if h, err := parseHead(format1); err != nil || h != (head{applied: 1, lastID: 2, floor: 3, chunks: 4, tombstones: 5}) {
		t.Errorf("a head of format 1 reads as %+v (%v)", h, err)
	}
}
