package persist

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=13m"); err != nil {
		t.Skipf("cannot mount a small tmpfs: %v", err)
	}
	t.Cleanup(func() { must(t, unix.Unmount(dir, 0)) })
	return dir
}

// fillDisk takes every free block of the disk, as another program might.
func fillDisk(t *testing.T, disk string) (release func()) {
	path := filepath.Join(disk, "hog")
	if err := os.WriteFile(path, make([]byte, 14<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return func() { must(t, os.Remove(path)) }
}

func TestFullDisk(t *testing.T) {
	disk := smallDisk(t)
	m := newModel(t, filepath.Join(disk, "store"), Options{}, 1)
	must(t, m.offer(8000, 450))
	release := fillDisk(t, disk)
	m.fill(450, "no space left")
	held := len(m.ids)

	m.reopen()
	for len(m.ids) > held/2 {
		m.drain(50)
	}
	if m.fill(450, "no space left"); len(m.ids) < held*85/100 {
		t.Errorf("it holds %d of %d records", len(m.ids), held)
	}
	must(t, m.Close())
	if _, _, err := Compact(m.dir); !errors.Is(err, unix.ENOSPC) && !errors.Is(err, ErrFull) {
		t.Errorf("Compact gave %v", err)
	}
	m.open(m.dir)

	release()
	must(t, m.Room(2<<20))
	must(t, m.offer(4000, 450))
	m.fill(450, "no space left") // now by itself
	m.verify()
	m.drain(len(m.ids))
	must(t, m.offer(1, 3<<20))
	m.reopen()
}

// writingDescriptor finds the descriptor through which bbolt or the log writes a file.
func writingDescriptor(m *model, name string) int {
	entries, err := os.ReadDir("/proc/self/fd")
	must(m, err)
	path, err := filepath.EvalSymlinks(filepath.Join(m.dir, name))
	must(m, err)
	for _, e := range entries {
		fd, _ := strconv.Atoi(e.Name())
		if target, _ := os.Readlink("/proc/self/fd/" + e.Name()); target == path && fd != int(m.file.Fd()) {
			return fd
		}
	}
	m.Fatalf("%s has no descriptor", name)
	return 0
}

// withFailingSyncs runs fn with the null device, which takes writes and fails syncs, in place of a file.
func (m *model) withFailingSyncs(name string, fn func()) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	must(m, err)
	defer null.Close()
	fd := writingDescriptor(m, name)
	saved, err := unix.Dup(fd)
	must(m, err)
	defer unix.Close(saved)
	must(m, unix.Dup3(int(null.Fd()), fd, unix.O_CLOEXEC))
	fn()
	must(m, unix.Dup3(saved, fd, unix.O_CLOEXEC))
}

func TestFailedSyncStopsTheStore(t *testing.T) {
	for _, name := range []string{logName, fileName} {
		m := newModel(t, t.TempDir(), Options{}, 1)
		for range 4 { // until there are free pages, and the next commit only writes and syncs
			must(t, m.offer(1, 100))
			m.flush()
		}
		m.withFailingSyncs(name, func() {
			if m.offer(1, 100) == nil {
				m.withWriter(m.checkpointAll)
			}
		})
		failure := m.Err()
		if failure == nil || !strings.Contains(failure.Error(), "fdatasync") {
			t.Fatalf("%s: got %v", name, failure)
		}

		<-m.Store.Failed()
		readErr := m.get(1)
		for i, err := range []error{m.offer(1, 1), commit(m.Store, &Batch{}), readErr, m.Room(1), m.Secure(1), m.Close()} {
			if !errors.Is(err, failure) {
				t.Errorf("%s: call %d after the failure gave %v", name, i, err)
			}
		}
		m.open(m.dir)
	}
}

// What is secured fits, and what is stored can be deleted, though the disk never has a free block.
func TestSecuredWorkAndDeletionsNeedNoFreeDisk(t *testing.T) {
	disk := smallDisk(t)
	m := newModel(t, filepath.Join(disk, "store"), Options{}, 1)
	must(t, m.offer(6000, 450))
	for round := range 12 * *long {
		fillDisk(t, disk)
		taken := 0
		for n, size := 1+m.rng.IntN(200), m.rng.IntN(2000); m.Secure(int64(n)*Cost(size)) == nil; taken++ {
			var b Batch
			for range n {
				m.put(&b, size)
			}
			must(t, commit(m.Store, &b))
		}
		if taken == 0 {
			t.Errorf("round %d: nothing fitted", round)
		}
		for keep := len(m.ids) / 3; len(m.ids) > keep; {
			m.drain(1 + m.rng.IntN(300))
		}
		if round%2 == 0 { // the log goes, and another program takes its blocks
			must(t, m.Close())
			fillDisk(t, disk)
			m.open(m.dir)
		} else {
			m.kill()
			m.open(m.dir)
		}
		m.settle()
	}
	m.verify()
}

func TestAStoreWithoutRoomForALogGetsOneLater(t *testing.T) {
	disk := smallDisk(t)
	m := newModel(t, filepath.Join(disk, "store"), Options{}, 1)
	must(t, m.Close())
	release := fillDisk(t, disk)
	var heard []bool
	m.options.OnLog = func(present bool) { heard = append(heard, present) }
	m.open(m.dir)
	must(t, m.offer(10, 100))
	wantFiles(t, m.dir, fileName)

	release()
	m.withWriter(func() { m.triedLog = m.triedLog.Add(-quietTime) })
	must(t, m.offer(10, 100))
	must(t, m.offer(10, 100))
	wantFiles(t, m.dir, fileName, logName)
	m.crash()
	if !slices.Equal(heard, []bool{false, true}) {
		t.Errorf("OnLog heard %v", heard)
	}
}

func TestExportAndImportOnASmallDisk(t *testing.T) {
	disk := smallDisk(t)
	m := newModel(t, filepath.Join(disk, "store"), Options{}, 1)
	must(t, m.offer(600, 10_000))
	before, err := diskFree(disk)
	must(t, err)
	if _, err := m.Export(t.Context()); !errors.Is(err, ErrFull) || !strings.Contains(err.Error(), "a copy of the store needs 8.0 MiB") {
		t.Fatalf("Export gave %v", err)
	}

	large := newModel(t, t.TempDir(), Options{}, 1)
	must(t, large.offer(1400, 10_000))
	if err := Import(filepath.Join(disk, "copy"), large.export(), approveAll); !errors.Is(err, ErrFull) {
		t.Errorf("Import gave %v", err)
	}
	wantFiles(t, disk, "store")
	if after, _ := diskFree(disk); after < before {
		t.Errorf("the disk had %d bytes free, and has %d", before, after)
	}

	must(t, m.offer(100, 10_000))
	m.drain(650)
	must(t, Import(t.TempDir(), m.export(), approveAll))
	m.reopen()
}

// On Windows a mapped file cannot be shortened, so no system may try.
func TestOnlyAnUnmappedFileIsTruncated(t *testing.T) {
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(1000, 500))
	must(t, m.Close())

	calls := 0
	truncate = func(path string, size int64) error {
		calls++
		mappings, err := os.ReadFile("/proc/self/maps")
		if strings.Contains(string(mappings), path) {
			return errors.New("the file is mapped")
		}
		return errors.Join(err, os.Truncate(path, size))
	}
	defer func() { truncate = os.Truncate }()
	_, _, err := Compact(m.dir)
	must(t, err)
	if calls != 1 {
		t.Errorf("the copy was truncated %d times", calls)
	}
}
