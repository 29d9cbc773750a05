//go:build linux

package durability

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A disk models what a folder is sure to hold after a power loss: each file's
// writes up to its last sync, under the names that the folder had at its own
// last sync. It learns of them only from the calls, so data that takes another
// way to a file is lost.
type disk struct {
	t   *testing.T
	dir string

	mu      sync.Mutex
	latency time.Duration    // of a sync
	deaf    bool             // syncs succeed, and store nothing
	files   map[uint64]*file // by inode
	names   map[string]*file
}

type file struct {
	handle  *os.File // keeps the inode's number from being reused
	synced  []byte
	pending []call
	deaf    bool
}

// newDisk takes what dir holds as synced.
func newDisk(t *testing.T, dir string) *disk {
	d := &disk{t: t, dir: dir}
	d.adopt()
	t.Cleanup(d.release)
	return d
}

func (d *disk) adopt() {
	d.files = map[uint64]*file{}
	d.names = d.list()
	for name, f := range d.names {
		var err error
		f.synced, err = os.ReadFile(filepath.Join(d.dir, name))
		check(d.t, err)
	}
}

func (d *disk) release() {
	for _, f := range d.files {
		f.handle.Close()
	}
}

func (d *disk) list() map[string]*file {
	entries, err := os.ReadDir(d.dir)
	if err != nil {
		d.t.Error(err)
	}
	names := map[string]*file{}
	for _, e := range entries {
		if f := d.lookUp(filepath.Join(d.dir, e.Name())); f != nil {
			names[e.Name()] = f
		}
	}
	return names
}

// lookUp returns nil for a folder, and for the file of a process that is gone.
func (d *disk) lookUp(path string) *file {
	handle, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	info, err := handle.Stat()
	if err != nil {
		handle.Close()
		return nil
	}
	inode := info.Sys().(*syscall.Stat_t).Ino
	if d.files[inode] == nil {
		d.files[inode] = &file{handle: handle}
	} else {
		handle.Close()
	}
	return d.files[inode]
}

func (d *disk) setLatency(latency time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latency = latency
}

// deafen makes all later syncs store nothing, as does one that is under way.
func (d *disk) deafen() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.deaf = true
}

// deafenFile is deafen for one file.
func (d *disk) deafenFile(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lookUp(filepath.Join(d.dir, name)).deaf = true
}

// serve plays the disk's part in a call. A sync stores nothing until its very
// end, and so nothing if its process is killed first.
func (d *disk) serve(p *process, c call) answer {
	d.mu.Lock()
	defer d.mu.Unlock()
	f := d.lookUp(c.file)
	if !c.sync {
		if f != nil {
			// Another thread's sync, or a kill, may come before the caller has made the write.
			_, _ = f.handle.WriteAt(c.data, c.offset) // the caller gets any error for itself
			f.pending = append(f.pending, c)
		}
		return proceed
	}
	latency := d.latency
	d.mu.Unlock()
	time.Sleep(latency)
	d.mu.Lock()
	switch {
	case d.deaf || f != nil && f.deaf || p.killed.Load():
	case f != nil:
		f.synced, f.pending = f.image(f.size(), func() bool { return true }), nil
	case sameFile(c.file, d.dir):
		d.names = d.list()
		d.forgetRemoved()
	}
	return 0
}

// forgetRemoved gives back the room of the files that no power loss could bring back.
func (d *disk) forgetRemoved() {
	for inode, f := range d.files {
		info, err := f.handle.Stat()
		if err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0 && !slices.Contains(slices.Collect(maps.Values(d.names)), f) {
			f.handle.Close()
			delete(d.files, inode)
		}
	}
}

// killingAt is like serve, but kills the process at its nth call.
func (d *disk) killingAt(n int) supervisor {
	return func(p *process, c call) answer {
		if n--; n == 0 {
			p.kill()
		}
		return d.serve(p, c)
	}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (f *file) size() int {
	info, err := f.handle.Stat()
	if err != nil {
		return len(f.synced)
	}
	return int(info.Size())
}

// image returns the synced bytes at a new size, with the pending sectors that
// survive. It uses up f.synced.
func (f *file) image(size int, survives func() bool) []byte {
	const sectorSize = 512
	image := append(f.synced, make([]byte, max(0, size-len(f.synced)))...)[:size]
	for _, w := range f.pending {
		at := int(w.offset)
		for sector := range slices.Chunk(w.data, sectorSize) {
			if at < size && survives() {
				copy(image[at:], sector)
			}
			at += len(sector)
		}
	}
	return image
}

// unsynced counts the writes that a power loss would put at risk.
func (d *disk) unsynced() (writes int) {
	for _, f := range d.files {
		writes += len(f.pending)
	}
	return writes
}

// losePower replaces the folder, which no process may be using, by what a disk
// could hold. Each sector, size and set of names that was not synced survives
// with the given chance.
func (d *disk) losePower(random *rand.Rand, chance float64) {
	survives := func() bool { return random.Float64() < chance }
	names, current := d.names, d.list()
	if survives() {
		names = current
	}
	images := map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		f := names[name]
		size := len(f.synced)
		if survives() {
			size = f.size()
		}
		images[name] = f.image(size, survives)
	}
	for name := range current {
		check(d.t, os.Remove(filepath.Join(d.dir, name)))
	}
	for name, image := range images {
		check(d.t, os.WriteFile(filepath.Join(d.dir, name), image, 0o600))
	}
	d.settle()
}

// settle takes what the folder holds now as synced.
func (d *disk) settle() {
	d.release()
	d.deaf = false
	d.adopt()
}
