package persist

import (
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/jpmq/jpmq/internal/wal"
)

// leastArchiveLimit is how large an archive may grow beside even an empty store.
const leastArchiveLimit = 256 << 20

// An archive keeps the entries that the log has let go and another copy still lacks. At full
// load the log holds well under a second, so without it a copy that restarts would need a
// snapshot, and would be too far behind again by the end of that.
//
// It is a nameless file that is never synced. Giving it up costs only a snapshot.
type archive struct {
	mu      sync.Mutex
	wanted  map[string]uint64 // the oldest entry that each copy needs
	file    *os.File          // nil while it is empty
	first   uint64
	entries []archived // up to the log's start
}

type archived struct {
	term     uint64
	end      int64
	checksum uint32
}

func (r *replicaStore) KeepFor(name string, index uint64) {
	a := &r.archive
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.wanted == nil {
		a.wanted = map[string]uint64{}
	}
	a.wanted[name] = index
	if a.file != nil && a.oldestWanted(a.first) >= a.next() {
		a.drop()
	}
}

func (r *replicaStore) KeepForNone() {
	a := &r.archive
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wanted = nil
	a.drop()
}

// oldestWanted forgets the copies that need more than there is.
func (a *archive) oldestWanted(available uint64) uint64 {
	maps.DeleteFunc(a.wanted, func(_ string, index uint64) bool { return index < available })
	oldest := uint64(math.MaxUint64)
	for _, index := range a.wanted {
		oldest = min(oldest, index)
	}
	return oldest
}

func (a *archive) next() uint64 { return a.first + uint64(len(a.entries)) }

// offset returns where the i-th entry starts.
func (a *archive) offset(i int) int64 {
	if i == 0 {
		return 0
	}
	return a.entries[i-1].end
}

func (a *archive) drop() {
	if a.file != nil {
		go a.file.Close() // freeing gigabytes takes a while, and nothing in it is needed
	}
	a.file, a.entries = nil, nil
}

// archiveThrough saves what is wanted of the entries that the log is about to let go.
func (r *replicaStore) archiveThrough(log *wal.Log, last uint64) {
	a := &r.archive
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.file == nil {
		a.first = a.oldestWanted(log.Start().Index + 1)
	}
	if a.first > last {
		return
	}
	if r.extendArchive(log, last) != nil {
		a.drop()
	}
}

var errArchiveLimit = errors.New("a snapshot would cost less")

func (r *replicaStore) extendArchive(log *wal.Log, last uint64) (err error) {
	a := &r.archive
	if a.offset(len(a.entries)) > r.archiveLimit() {
		return errArchiveLimit
	}
	if a.file == nil {
		r.spoolMu.Lock()
		a.file, err = createTemporary(filepath.Join(r.dir, spoolName))
		r.spoolMu.Unlock()
	}
	for err == nil && a.next() <= last {
		err = a.add(log)
	}
	return err
}

// archiveLimit leaves most of the disk to the store.
func (r *replicaStore) archiveLimit() int64 {
	limit := max(leastArchiveLimit, 4*r.Size())
	if r.options.MaxSize != 0 {
		limit = min(limit, r.options.MaxSize)
	}
	if free, err := diskFree(r.dir); err == nil {
		limit = min(limit, free/2-diskMargin)
	}
	return limit
}

func (a *archive) add(log *wal.Log) error {
	e, err := log.Read(a.next())
	if err != nil {
		return err
	}
	start := a.offset(len(a.entries))
	if _, err := a.file.WriteAt(e.Data, start); err != nil {
		return err
	}
	a.entries = append(a.entries, archived{e.Term, start + int64(len(e.Data)), checksum(e.Data)})
	return nil
}

// read gives [wal.ErrNotFound] for an entry that it lacks or cannot read.
func (a *archive) read(index uint64) (wal.Entry, error) {
	a.mu.Lock()
	if a.file == nil || index < a.first || index >= a.next() {
		a.mu.Unlock()
		return wal.Entry{}, wal.ErrNotFound
	}
	i := int(index - a.first)
	file, start, e := a.file, a.offset(i), a.entries[i]
	a.mu.Unlock()

	data := make([]byte, e.end-start)
	if _, err := file.ReadAt(data, start); err != nil || checksum(data) != e.checksum {
		return wal.Entry{}, wal.ErrNotFound
	}
	return wal.Entry{Index: index, Term: e.term, Data: data}, nil
}
