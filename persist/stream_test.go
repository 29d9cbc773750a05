package persist

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"
	"testing/iotest"
)

func TestStreamGivesEveryRecordWhole(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	var b Batch
	for _, size := range []int{0, 1, 500, 2 * maxChunk, 1 << 20} {
		m.put(&b, size)
	}
	for size := maxChunk - 40; size < maxChunk-20; size++ { // here records stop fitting in a chunk
		m.put(&b, size)
	}
	must(t, commit(m.Store, &b))
	for id, size := range m.sizes {
		for _, step := range []int{1021, 2 << 20} {
			var got bytes.Buffer
			_, err := io.CopyBuffer(struct{ io.Writer }{&got}, m.Stream(id), make([]byte, step))
			if err != nil || !bytes.Equal(got.Bytes(), content(id, size)) {
				t.Errorf("%d bytes in steps of %d gave %d: %v", size, step, got.Len(), err)
			}
		}
	}
	must(t, iotest.TestReader(m.Stream(3), content(3, 500)))
	must(t, iotest.TestReader(m.Stream(4), content(4, 2*maxChunk)))
}

func TestStreamOutlastsCommitsButNotItsRecord(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(1, size))
	m.ids = nil // so that draining leaves it
	kept, doomed, got := m.Stream(1), m.Stream(1), make([]byte, size)
	for at := 0; at < size; at += size / 4 {
		_, err := io.ReadFull(kept, got[at:][:size/4])
		must(t, err)
		must(t, m.offer(3000, 500))
		m.drain(2990)
		m.settle()
	}
	if !bytes.Equal(got, content(1, size)) {
		t.Error("the record is wrong")
	}

	_, err := io.ReadFull(doomed, got[:100])
	must(t, err)
	var b Batch
	b.Delete(1)
	must(t, commit(m.Store, &b))
	m.settle()
	for name, r := range map[string]io.Reader{"begun": doomed, "deleted": m.Stream(1), "never put": m.Stream(1 << 40)} {
		if _, err := io.ReadAll(r); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s: %v", name, err)
		}
	}
	must(t, m.Close())
	if _, err := io.ReadAll(m.Stream(2)); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestStreamFollowsItsRecordFromTheLogToTheFile(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	for _, size := range []int{500, maxChunk - 32, 200 << 10} {
		must(t, m.offer(1, size))
		want := content(m.next, size)
		must(t, iotest.TestReader(m.Stream(m.next), want))
		r, start := m.Stream(m.next), make([]byte, 100)
		_, err := io.ReadFull(r, start)
		must(t, err)
		m.flush()
		if rest, err := io.ReadAll(r); err != nil || !bytes.Equal(append(start, rest...), want) {
			t.Errorf("a record of %d bytes is wrong (%v)", size, err)
		}
	}
}

func TestStreamNeverCompletesADamagedRecord(t *testing.T) {
	t.Parallel()
	for _, size := range []int{500, 200 << 10} {
		m := newModel(t, t.TempDir(), Options{}, 1)
		must(t, m.offer(1, size))
		m.flush()
		file, err := os.ReadFile(m.path())
		must(t, err)
		start, end := bytes.Index(file, content(1, size)[:32]), bytes.Index(file, content(1, size)[size-32:])+31
		// The checksum, id, length and kind lie just before the data.
		for _, at := range []int{start - 8, start - 5, start - 4, start - 2, start - 1, start, end} {
			m.overwrite(at, ^file[at])
			if got, err := io.ReadAll(m.Stream(1)); !errors.Is(err, ErrDamaged) || len(got) >= size {
				t.Errorf("byte %d of %d: read %d: %v", at-start, size, len(got), err)
			}
			m.overwrite(at, file[at])
		}
	}
}
