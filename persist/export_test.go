package persist

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func approveAll(string) error { return nil }

func (m *model) export() *Export {
	m.Helper()
	e, err := m.Export(m.Context())
	must(m, err)
	m.Cleanup(func() { e.Close() })
	return e
}

func (m *model) exported() []byte {
	m.Helper()
	e := m.export()
	defer e.Close()
	stream, err := io.ReadAll(e)
	must(m, err)
	return stream
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	files, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, f := range files {
		if f.Name() != lockName {
			got = append(got, f.Name())
		}
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func TestAnExportIsOfOneMoment(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	for round := range 4 { // the first is of an empty store
		want, lastID, e := maps.Clone(m.sizes), m.LastID(), m.export()
		m.churn(100, round%2 == 0)

		dir := filepath.Join(t.TempDir(), "new", "store")
		must(t, Import(dir, e, approveAll))
		must(t, e.Close())
		wantFiles(t, dir, fileName)
		got := map[uint64]int{}
		report, err := Check(dir, collector(got))
		must(t, err)
		if !maps.Equal(got, want) || report.LastID != lastID || len(report.Damage) > 0 {
			t.Errorf("round %d: want %d records up to %d, got %+v", round, len(want), lastID, report)
		}
	}
	wantFiles(t, m.dir, fileName, logName)
}

func TestAnUnreadExportPinsNoPages(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{MaxSize: 4 << 20}, 1)
	must(t, m.offer(100, 1000))
	m.export()
	for range 40 {
		must(t, m.offer(100, 10_000))
		m.drain(len(m.ids))
	}
	if size := m.fileSize(); size > 4<<20 {
		t.Errorf("the file has grown to %d bytes", size)
	}
	must(t, m.Close()) // nor does it hold this up
}

func TestExportRefusals(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(1, 5000))
	refused := func(ctx context.Context, want error) {
		t.Helper()
		if _, err := m.Export(ctx); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	refused(cancelled, context.Canceled)

	first, second := m.export(), m.export()
	refused(t.Context(), ErrLocked)
	must(t, errors.Join(first.Close(), second.Close()))

	file, err := os.ReadFile(m.path())
	must(t, err)
	at := bytes.Index(file, content(1, 5000))
	_, err = m.file.WriteAt([]byte{^file[at]}, int64(at))
	must(t, err)
	refused(t.Context(), ErrDamaged)

	must(t, m.Close())
	refused(t.Context(), ErrClosed)
	wantFiles(t, m.dir, fileName)
}

func TestLeftoversOfAKillAreRemoved(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, spoolName), nil, 0o600))
	m := newModel(t, dir, Options{}, 1)
	wantFiles(t, dir, fileName, logName)

	target := t.TempDir()
	must(t, os.Mkdir(filepath.Join(target, stagingName), 0o700))
	must(t, os.WriteFile(filepath.Join(target, stagingName, draftName), []byte("half"), 0o600))
	must(t, Import(target, m.export(), approveAll))
	wantFiles(t, target, fileName)
}

func TestAFailedImportLeavesNothing(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(2, 10))
	stream := m.exported()
	with := func(at int, b byte) []byte {
		changed := bytes.Clone(stream)
		changed[at] = b
		return changed
	}
	for want, stream := range map[string][]byte{
		"not approved":                    stream,
		"unexpected EOF":                  stream[:len(stream)-1],
		"format 3":                        with(0, 3),
		"record after 1 is out of bounds": with(4, 1),
		"record after 0 is out of bounds": with(exportHeader, 0),
	} {
		top := filepath.Join(t.TempDir(), "new")
		err := Import(filepath.Join(top, "store"), bytes.NewReader(stream), func(string) error { return errors.New("not approved") })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := os.Stat(top); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: the folder was left behind", want)
		}
	}

	if err := Import(m.dir, bytes.NewReader(stream), approveAll); !errors.Is(err, ErrLocked) {
		t.Errorf("into an open store: %v", err)
	}
	must(t, m.Close())
	if err := Import(m.dir, bytes.NewReader(stream), approveAll); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("into a closed store: %v", err)
	}
	m.open(m.dir)
}
