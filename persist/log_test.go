package persist

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestRecordsDeletedInTheLogNeverReachTheFile(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	for range 300 { // several times round the log
		must(t, m.offer(20, 1000))
		m.drain(len(m.ids))
		if used := m.overlay.backlog().weight; used > m.log.Load().Capacity() {
			t.Fatalf("%d bytes wait for a checkpoint", used)
		}
	}
	m.reopen()
	file, err := os.ReadFile(m.path())
	must(t, err)
	for id := range m.next {
		if id%20 == 0 && bytes.Contains(file, content(id+1, 100)) {
			t.Fatalf("record %d is in the file", id+1)
		}
	}
}

func TestCommitsDoNotWaitForCallbacks(t *testing.T) {
	t.Parallel()
	committed := make(chan struct{}, 2)
	m := newModel(t, t.TempDir(), Options{OnCommit: func(int, time.Duration) { committed <- struct{}{} }}, 1)
	var first, second Batch
	m.put(&first, 10)
	m.put(&second, 10)
	m.Propose(&first, func(error) {
		m.Propose(&second, nil)
		<-committed
		<-committed
	})
	must(t, commit(m.Store, &Batch{}))
	m.crash()
}

// Readers hold on to data while its entries leave the overlay, and their memory is reused.
func TestWhatIsReadFromTheOverlayStaysValid(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	var readers sync.WaitGroup
	release := make(chan struct{})
	for round := range 60 {
		must(t, m.offer(1, 3000))
		if id, got := m.next, make(chan struct{}); round%10 == 5 {
			readers.Go(func() {
				err := m.Read(func(r *Reader) error {
					data, err := r.Get(id)
					close(got)
					<-release
					if !bytes.Equal(data, content(id, 3000)) {
						t.Errorf("record %d has changed", id)
					}
					return err
				})
				if err != nil {
					t.Error(err)
				}
			})
			<-got
		}
		m.drain(1)
	}
	close(release)
	readers.Wait()
}

func TestAFullLogHoldsBackCompletions(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	m.writerMu.Lock() // no checkpoints
	var b Batch
	for range 4000 {
		b.Reset()
		m.put(&b, 1000)
		m.Propose(&b, nil)
	}
	capacity := m.log.Load().Capacity()
	for m.overlay.backlog().weight < capacity*3/4 {
		runtime.Gosched()
	}
	must(t, m.get(1))
	if m.LastID()*1000 > uint64(capacity) {
		t.Errorf("%d records are committed in a log of %d bytes", m.LastID(), capacity)
	}
	m.writerMu.Unlock()
	m.verify()
	m.crash()
}

func TestThrottleMeetsThePaceOfCheckpoints(t *testing.T) {
	pauses := func(full float64) (total time.Duration) {
		var th throttle
		th.observe(4<<20, 40*time.Millisecond)
		for range 1024 { // 4 MiB
			pause := th.charge(4096, full)
			if pause > 2*minPause {
				t.Errorf("a pause of %v", pause)
			}
			total += pause
		}
		return total.Round(5 * time.Millisecond)
	}
	for full, want := range map[float64]time.Duration{0.5: 0, throttleFrom: 0, 0.85: 40 * time.Millisecond, 1: 80 * time.Millisecond} {
		if got := pauses(full); got != want {
			t.Errorf("at %v the pauses come to %v, want %v", full, got, want)
		}
	}
}

func TestTheLogGrowsWithinItsShare(t *testing.T) {
	t.Parallel()
	const limit = 64 << 20
	m := newModel(t, t.TempDir(), Options{MaxSize: limit}, 1)
	for round := 0; round < 50 || m.log.Load().Size() < limit/logShare && round < 5000; round++ {
		must(t, m.offer(1, 400_000)) // at first too large for the log
		m.drain(1)
	}
	if size := m.log.Load().Size(); size != limit/logShare {
		t.Errorf("the log has %d bytes", size)
	}

	must(t, m.offer(10, 100))
	m.options.MaxSize = 8 << 20
	m.crash()
	if size := m.log.Load().Size(); size > m.options.MaxSize/logShare {
		t.Errorf("under a lower limit the log has %d bytes", size)
	}
	m.crash()
}

// killedStore returns a model that is closed, and has records and deletions in its log.
func killedStore(t *testing.T) *model {
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(100, 300))
	m.flush()
	m.writerMu.Lock() // no checkpoints
	for range 10 {
		must(t, m.offer(20, 1000))
		m.drain(5)
	}
	must(t, m.offer(3, 700))
	_ = m.fail(errors.New("killed"))
	m.writerMu.Unlock()
	_ = m.Close()
	return m
}

func TestOfflineToolsCoverTheLog(t *testing.T) {
	t.Parallel()
	m := killedStore(t)
	got := map[uint64]int{}
	report, err := Check(m.dir, collector(got))
	must(t, err)
	if !maps.Equal(got, m.sizes) || report.LastID != m.next || len(report.Damage) > 0 || report.RemovalsLost {
		t.Errorf("found %d of %d records: %+v", len(got), len(m.sizes), report)
	}

	killed, salvaged := m.dir, t.TempDir()
	_, err = Salvage(killed, salvaged, nil)
	must(t, err)
	stale, err := os.ReadFile(filepath.Join(killed, logName))
	must(t, err)
	_, _, err = Compact(killed)
	must(t, err)
	for _, dir := range []string{salvaged, killed} {
		wantFiles(t, dir, fileName)
		must(t, os.WriteFile(filepath.Join(dir, logName), stale, 0o600)) // as if Compact was killed at its end
		m.open(dir)
		must(t, m.Close())
	}
}

// judgeLog damages the log of a copy of a killed store, and holds the tools to their promises.
func judgeLog(t *testing.T, m *model, what string, damage func(log []byte) []byte) outcome {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(m.dir)))
	path := filepath.Join(dir, logName)
	log, err := os.ReadFile(path)
	must(t, err)
	must(t, os.Remove(path))
	if log = damage(log); log != nil {
		must(t, os.WriteFile(path, log, 0o600))
	}

	_, openErr := Open(dir, Options{}, nil)
	_, _, compactErr := Compact(dir)
	for _, err := range []error{openErr, compactErr} {
		if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "log") {
			t.Fatalf("%s: got %v", what, err)
		}
	}
	got := map[uint64]int{}
	report, err := Salvage(dir, t.TempDir(), func(id uint64, kind byte, data []byte) bool {
		must(t, collector(got)(id, kind, data))
		return true
	})
	must(t, err)
	return fixture{sizes: m.sizes}.checkReport(t, what, report, got)
}

func TestDamageToTheLogIsReported(t *testing.T) {
	t.Parallel()
	m := killedStore(t)
	log, err := os.ReadFile(filepath.Join(m.dir, logName))
	must(t, err)
	inLast := bytes.Index(log, content(m.next, 700)[300:320]) // no later entry vouches for it
	if o := judgeLog(t, m, "a bit", func(log []byte) []byte { return flipped(log, 8*inLast) }); o.lost > 0 || o.RemovalsLost {
		t.Errorf("a flipped bit cost %d records: %+v", o.lost, o.Report)
	}
	wipe := func(at, size int) func([]byte) []byte {
		return func(log []byte) []byte {
			clear(log[at/size*size:][:size])
			return log
		}
	}
	if o := judgeLog(t, m, "a sector", wipe(inLast, 512)); o.lost == 0 || o.lost > 2 || o.RemovalsLost {
		t.Errorf("a wiped sector cost %d records: %+v", o.lost, o.Report)
	}
	for back := range 14 {
		if o := judgeLog(t, m, fmt.Sprint("page ", back), wipe(inLast-back*pageSize, pageSize)); o.lost > 20 {
			t.Errorf("a wiped page cost %d records: %+v", o.lost, o.Report)
		}
	}
	judgeLog(t, m, "truncated", func(log []byte) []byte { return log[:inLast/2] })
	judgeLog(t, m, "missing", func([]byte) []byte { return nil })
}

func TestTheLogOutlivesTheFile(t *testing.T) {
	t.Parallel()
	m := killedStore(t)
	must(t, os.Remove(m.path()))
	if _, err := Open(m.dir, Options{}, nil); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
	got := map[uint64]int{}
	_, err := Check(writeStoreFile(t, m.dir, nil), collector(got))
	must(t, err)
	if !maps.Equal(got, m.sizes) {
		t.Errorf("found %d of %d records", len(got), len(m.sizes))
	}
}

func TestALongRecordIsNotCopiedWhole(t *testing.T) {
	const size = 64 << 20
	long := bytes.Repeat(noise, size/len(noise))
	s, err := Open(t.TempDir(), Options{}, nil)
	must(t, err)
	defer s.Close()
	var b Batch
	b.Put(1, 1, long)
	must(t, commit(s, &b))
	// bbolt holds the pages of one transaction, and the writer their values.
	s.withWriter(func() {
		if commits, buffers := s.writer.commit, cap(s.writer.values)+cap(s.writer.added.prefix); commits < size/stageBytes || buffers > 2*stageBytes {
			t.Errorf("it took %d transactions, and %d bytes of buffers", commits, buffers)
		}
	})
	must(t, s.Read(func(r *Reader) error {
		data, err := r.Get(1)
		if !bytes.Equal(data, long) {
			t.Error("the record is wrong")
		}
		return err
	}))
}

func TestAnUnfinishedLongCommitCountsForNothing(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(10, 100))
	before := m.usedBytes()
	m.inspect(func() { // the first step of a long commit, which ends inside a record
		w := &m.writer
		w.budget = budget{run: maxRun}
		m.space.grow(2000)
		w.added.start([]record{{id: 11, data: noise[:500]}, {id: 12, data: noise}})
		must(t, w.transact(func() error { return errors.Join(w.writeStream(&w.added, 3<<20), w.putBlobOf(w.head)) }))
	})
	m.kill()
	if report, err := Check(m.dir, nil); err != nil || report.Records != 10 || report.LastID != 10 || len(report.Damage) > 0 {
		t.Fatalf("%+v (%v)", report, err)
	}
	m.open(m.dir)
	if used := m.usedBytes(); used > before+4*pageSize {
		t.Errorf("%d bytes are in use, and were %d", used, before)
	}
	must(t, m.offer(3, 100_000)) // the same ids
	m.reopen()
}

func TestLazyOpenSkipsOnlyWhatItMay(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s, err := Open(dir, Options{}, nil)
	must(t, err)
	var b Batch
	kinds := []byte{1, 1, 2, 1, 3}
	for i, size := range []int{100, 10_000, 30, 200_000, 200_000} {
		b.Put(uint64(i+1), kinds[i], content(uint64(i+1), size))
	}
	must(t, errors.Join(commit(s, &b), s.Close()))
	file, err := os.ReadFile(filepath.Join(dir, fileName))
	must(t, err)
	start := func(id uint64) int { // of the data, which follows the kind
		return 8 * (1 + bytes.Index(file, append([]byte{kinds[id-1]}, content(id, 100)...)))
	}

	var gotKinds []byte
	s, err = Open(writeStoreFile(t, dir, flipped(flipped(file, start(2)), start(4))), Options{LazyKind: 1}, func(_ uint64, kind byte, _ []byte) error {
		gotKinds = append(gotKinds, kind)
		return nil
	})
	must(t, err)
	m := &model{TB: t, Store: s}
	if !slices.Equal(gotKinds, kinds) || !errors.Is(m.get(2), ErrDamaged) || !errors.Is(m.get(4), ErrDamaged) {
		t.Errorf("it replayed the kinds %v, or read a damaged record", gotKinds)
	}
	must(t, s.Close())

	for what, bit := range map[string]int{"a short record": start(1), "another kind": start(5), "a kind that turns into the lazy one": start(5) - 7} {
		if _, err := Open(writeStoreFile(t, dir, flipped(file, bit)), Options{LazyKind: 1}, nil); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", what, err)
		}
	}
}
