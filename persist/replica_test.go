package persist_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/internal/wal"
	"github.com/jpmq/jpmq/persist"
)

// A testCopy is an open replica. Its entries hold bare payloads.
type testCopy struct {
	replica.Store
	t      *testing.T
	dir    string
	folder replica.Folder
}

func newCopy(t *testing.T) *testCopy { return newCopyWith(t, replica.Options{LogSize: wal.MinSize}) }

func newCopyWith(t *testing.T, o replica.Options) *testCopy {
	c := &testCopy{t: t, dir: t.TempDir()}
	var err error
	c.folder, err = replica.Lock(c.dir, o)
	c.check(err)
	c.open()
	t.Cleanup(func() {
		_ = c.Close() // some tests stop it
		c.folder.Close()
	})
	return c
}

func (c *testCopy) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *testCopy) open() {
	var err error
	c.Store, err = c.folder.Open()
	c.check(err)
}

func (c *testCopy) reopen() {
	c.check(c.Close())
	c.open()
}

func (c *testCopy) append(payload []byte) (index uint64, err error) {
	_, last := c.Bounds()
	return last.Index + 1, c.Append(wal.Entry{Index: last.Index + 1, Term: 1, Data: payload})
}

func (c *testCopy) applyLog() {
	_, last := c.Bounds()
	for index := c.Applied() + 1; index <= last.Index; index++ {
		e, err := c.Entry(index)
		c.check(err)
		c.check(c.Apply(index, e.Data))
	}
}

type testLeader interface {
	replica.Leader
	LastID() uint64
	Secure(cost int64) error
	Reclaim(cost int64, done func(error))
	Propose(*persist.Batch, func(error))
	Read(func(*persist.Reader) error) error
}

// lead returns a leader that applies each payload, unless replicate fails.
func (c *testCopy) lead(replicate func(payload []byte) error) testLeader {
	return c.Lead(func(payload []byte) error {
		if err := replicate(payload); err != nil {
			return err
		}
		index, err := c.append(payload)
		return errors.Join(err, c.Apply(index, payload))
	}).(testLeader)
}

func alone([]byte) error { return nil }

func commitBatch(l testLeader, b *persist.Batch) error {
	done := make(chan error)
	l.Propose(b, func(err error) { done <- err })
	return <-done
}

func putNext(l testLeader, data string) error {
	var b persist.Batch
	b.Put(l.LastID()+1, 1, []byte(data))
	return commitBatch(l, &b)
}

// A recordMap is a [replica.Follower].
type recordMap map[uint64]string

func (m recordMap) CaughtUp() error { return nil }

func (m recordMap) Apply(c replica.Change) error {
	for _, id := range c.Deletes {
		if _, found := m[id]; !found {
			return fmt.Errorf("record %d is deleted, and was not there", id)
		}
		delete(m, id)
	}
	for _, r := range c.Puts {
		m[r.ID] = string(r.Data)
	}
	return nil
}

func (c *testCopy) follow() recordMap {
	m := recordMap{}
	c.check(c.Follow(c.t.Context(), m))
	return m
}

func (c *testCopy) wantRecords(got, want recordMap) {
	c.t.Helper()
	if !maps.Equal(got, want) {
		c.t.Fatalf("got the records %v, want %v, or their data differs", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

func (c *testCopy) snapshot() (content []byte, at replica.Position) {
	s, err := c.Snapshot()
	c.check(err)
	defer s.Close()
	var stream bytes.Buffer
	c.check(s.Stream(&stream))
	if int64(stream.Len()) > s.Size() {
		c.t.Errorf("a snapshot of at most %d bytes has %d", s.Size(), stream.Len())
	}
	return stream.Bytes(), s.Position()
}

func (c *testCopy) restore(snapshot io.Reader, at replica.Position) error {
	c.check(c.Close())
	defer c.open()
	return c.folder.Restore(snapshot, at)
}

func TestAStandbyEndsWithTheLeadersRecords(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	first, standby := newCopy(t), newCopy(t)
	leader := first.lead(func(payload []byte) error {
		_, err := standby.append(payload)
		return err
	})
	want, followed := recordMap{}, standby.follow()
	for range 150 {
		var b persist.Batch
		for i := range random.Uint64N(4) {
			size := []int{1, 300, 9000, 70_000}[random.IntN(4)]
			if random.IntN(60) == 0 {
				size = 2 * wal.MinSize // the log must grow
			}
			id := leader.LastID() + 1 + i
			data := bytes.Repeat([]byte{byte(id)}, size)
			b.Put(id, 1, data)
			want[id] = string(data)
		}
		for _, id := range slices.Sorted(maps.Keys(want)) {
			if random.IntN(8) == 0 {
				b.Delete(id)
				delete(want, id)
			}
		}
		first.check(commitBatch(leader, &b))

		switch random.IntN(16) {
		case 0:
			standby.reopen()
			followed = standby.follow()
		case 1:
			content, at := first.snapshot()
			standby.check(standby.restore(bytes.NewReader(content), at))
			followed = standby.follow()
		case 2, 3, 4, 5, 6:
			standby.applyLog()
			standby.wantRecords(followed, want)
		}
	}
	standby.applyLog()
	standby.wantRecords(followed, want)
	first.reopen()
	first.wantRecords(first.follow(), want)
}

func TestOnlyEntriesThatAreNotAppliedCanBeCutOff(t *testing.T) {
	t.Parallel()
	c := newCopy(t)
	c.check(putNext(c.lead(alone), "applied"))
	for range 2 {
		_, err := c.append([]byte("no payload, and never applied"))
		c.check(err)
	}
	c.check(c.Truncate(3))
	c.reopen()
	if _, last := c.Bounds(); last != (replica.Position{Index: 2, Term: 1}) || c.Applied() != 1 {
		t.Errorf("the log ends at %+v, and %d is applied", last, c.Applied())
	}
	c.wantRecords(c.follow(), recordMap{1: "applied"})
	if c.Truncate(1) == nil || c.Err() == nil {
		t.Error("an applied entry was cut off, or the store goes on")
	}
}

func TestALeaderEndsAtItsFirstFailure(t *testing.T) {
	t.Parallel()
	c := newCopy(t)
	var failure error
	leader := c.lead(func([]byte) error { return failure })
	c.check(putNext(leader, "committed"))

	deposed := errors.New("deposed")
	failure = deposed
	barrier := commitBatch(leader, new(persist.Batch))
	failure = nil
	later, read := putNext(leader, "too late"), leader.Read(func(*persist.Reader) error { return nil })
	if !errors.Is(barrier, deposed) || !errors.Is(later, deposed) || !errors.Is(read, deposed) {
		t.Errorf("a barrier gave %v, a later batch %v, and a read %v", barrier, later, read)
	}
	c.check(putNext(c.lead(alone), "next"))
	c.wantRecords(c.follow(), recordMap{1: "committed", 2: "next"})
}

func TestAFailedRestoreLeavesTheStoreAsItWas(t *testing.T) {
	t.Parallel()
	from, to := newCopy(t), newCopy(t)
	from.check(putNext(from.lead(alone), "new"))
	to.check(putNext(to.lead(alone), "old"))
	content, at := from.snapshot()

	if to.restore(io.MultiReader(bytes.NewReader(content), iotest.ErrReader(os.ErrClosed)), at) == nil {
		t.Error("a snapshot that broke off was restored")
	}
	if to.restore(bytes.NewReader(content), replica.Position{Index: at.Index + 1, Term: at.Term}) == nil {
		t.Error("a snapshot of another entry was restored")
	}
	to.wantRecords(to.follow(), recordMap{1: "old"})
}

func TestALeaderThatReadsADamagedRecordStops(t *testing.T) {
	t.Parallel()
	c := newCopy(t)
	leader := c.lead(alone)
	const data = "a record that is about to rot"
	c.check(putNext(leader, data))
	c.Checkpoint()

	file, err := os.OpenFile(filepath.Join(c.dir, "jpmq.db"), os.O_RDWR, 0)
	c.check(err)
	defer file.Close()
	content, err := io.ReadAll(file)
	c.check(err)
	_, err = file.WriteAt([]byte("A"), int64(bytes.Index(content, []byte(data))))
	c.check(err)

	err = leader.Read(func(r *persist.Reader) error {
		_, err := r.Get(1)
		return err
	})
	if !errors.Is(err, persist.ErrDamaged) || !errors.Is(c.Err(), persist.ErrDamaged) {
		t.Errorf("the read gave %v, and the store has the error %v", err, c.Err())
	}
}

func TestAnyDamageToANodesStateIsReported(t *testing.T) {
	t.Parallel()
	c := newCopy(t)
	c.check(c.folder.SaveState([]byte("{}")))
	path := filepath.Join(c.dir, replica.StateName)
	saved, err := os.ReadFile(path)
	c.check(err)
	for i := range saved {
		flipped := slices.Clone(saved)
		flipped[i] ^= 1
		for _, content := range [][]byte{saved[:i], flipped} {
			c.check(os.WriteFile(path, content, 0o600))
			if state, err := c.folder.State(); !errors.Is(err, persist.ErrDamaged) {
				t.Errorf("%q gave %q and %v", content, state, err)
			}
		}
	}
}
