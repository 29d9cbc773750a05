package persist

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSalvageCopiesTheChosenRecords(t *testing.T) {
	t.Parallel()
	sp := newFixture(t, 1)
	var victim uint64
	for id, size := range sp.sizes {
		if size == 100<<10 {
			victim = id
		}
	}
	file := flipped(sp.file, 8*bytes.Index(sp.file, content(victim, 1000)))
	dir, newDir := writeStoreFile(t, t.TempDir(), file), filepath.Join(t.TempDir(), "a", "b")

	report, err := Salvage(dir, newDir, func(id uint64, _ byte, _ []byte) bool { return id%2 == victim%2 })
	must(t, err)
	if d := report.Damage; len(d) != 1 || d[0].First != victim || report.RemovalsLost {
		t.Errorf("%+v", report)
	}
	if _, err := Salvage(dir, newDir, nil); err == nil || !strings.Contains(err.Error(), "already holds a store") {
		t.Errorf("a second salvage gave %v", err)
	}
	if _, _, err := Compact(dir); !errors.Is(err, ErrDamaged) {
		t.Errorf("Compact gave %v", err)
	}
	assertUnchanged(t, dir, file)

	maps.DeleteFunc(sp.sizes, func(id uint64, _ int) bool { return id == victim || id%2 != victim%2 })
	m := &model{TB: t, sizes: sp.sizes}
	m.open(newDir)
	defer m.Close()
	if m.LastID() != sp.scan.head.lastID {
		t.Errorf("LastID is %d, and was %d", m.LastID(), sp.scan.head.lastID)
	}
}

func TestCompactGivesSpaceBack(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(20_000, 500))
	m.drain(19_000)
	must(t, m.Close())
	size := m.fileSize()

	before, after, err := Compact(m.dir)
	must(t, err)
	if before != size || after != m.fileSize() || after > 1000*500*5/4 {
		t.Errorf("from %d to %d bytes; the file had %d and has %d", before, after, size, m.fileSize())
	}
	report, err := Check(m.dir, nil)
	must(t, err)
	if report.applied != 2 || report.LastID != 20_000 || report.Records != 1000 || report.Damage != nil {
		t.Errorf("%+v", report)
	}
	m.open(m.dir)
	must(t, m.offer(10, 10))
	m.verify()
}

func TestOfflineToolsNeedAStore(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "absent")
	_, checkErr := Check(dir, nil)
	_, _, compactErr := Compact(dir)
	_, statErr := os.Stat(dir)
	for _, err := range []error{checkErr, compactErr, statErr} {
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	}
}
