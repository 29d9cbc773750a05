package persist

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jpmq/jpmq/internal/files"
	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/internal/wal"
)

// nextLogName is a replica's new log, from its creation until just after a head names it.
const nextLogName = "jpmq.wal.new"

func (r *replicaStore) usualLogSize() int64 {
	return max(cmp.Or(r.options.LogSize, r.maxLog), wal.MinSize)
}

// openReplicaLog opens the log that a head names, under either of its names.
func openReplicaLog(dir string, from wal.Mark) (*wal.Log, error) {
	path, next := filepath.Join(dir, logName), filepath.Join(dir, nextLogName)
	log, err := wal.Open(path, from)
	if err == nil {
		_ = os.Remove(next) // no head named it, if it is there at all
		return log, nil
	}
	log, nextErr := wal.Open(next, from)
	if nextErr != nil {
		return nil, err
	}
	return publishLog(dir, log, from)
}

// publishLog gives the next log its lasting name, and opens it again. Windows renames no open file.
func publishLog(dir string, next *wal.Log, from wal.Mark) (*wal.Log, error) {
	path := filepath.Join(dir, logName)
	if err := next.Close(); err != nil {
		return nil, err
	}
	if err := os.Rename(filepath.Join(dir, nextLogName), path); err != nil {
		return nil, err
	}
	if err := files.SyncDir(dir); err != nil {
		return nil, err
	}
	return wal.Open(path, from)
}

func (r *replicaStore) Bounds() (start, last replica.Position) {
	log := r.log.Load()
	mark := log.Start()
	last.Index, last.Term = log.Last()
	return replica.Position{Index: mark.Index, Term: mark.Term}, last
}

func (r *replicaStore) Entry(index uint64) (wal.Entry, error) {
	r.logMu.RLock()
	defer r.logMu.RUnlock()
	e, err := r.log.Load().Read(index)
	if errors.Is(err, wal.ErrNotFound) {
		return r.archive.read(index)
	}
	if err != nil {
		return e, r.fail(r.logError(err))
	}
	return e, nil
}

func (r *replicaStore) Append(entries ...wal.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	var footprint int64
	for _, e := range entries {
		footprint += wal.Footprint(len(e.Data))
	}
	return r.writeLog(entries[0].Index, footprint, func(log *wal.Log) error { return log.Append(entries...) })
}

func (r *replicaStore) Truncate(index uint64) error {
	return r.writeLog(index, wal.PageSize, func(log *wal.Log) error { return log.Truncate(index) })
}

// writeLog changes the log from first on, and makes room until that fits. It cannot wait
// for room: a copy may hear that its entries are committed only after it has taken more.
func (r *replicaStore) writeLog(first uint64, footprint int64, write func(*wal.Log) error) error {
	if applied := r.Applied(); first <= applied {
		return r.fail(fmt.Errorf("entry %d cannot be replaced, since those up to %d are committed", first, applied))
	}
	for r.Err() == nil {
		err := write(r.log.Load())
		if err == nil {
			return nil
		}
		if !errors.Is(err, wal.ErrFull) {
			return r.fail(writeFailed(err))
		}
		if err := r.makeLogRoom(footprint); err != nil {
			return r.fail(err)
		}
	}
	return r.Err()
}

// makeLogRoom takes the cheapest step that there is towards room for that footprint.
func (r *replicaStore) makeLogRoom(footprint int64) error {
	if r.releaseOldest() {
		return nil
	}
	r.writerMu.Lock()
	defer r.writerMu.Unlock()
	r.checkpointAll()
	if r.releaseOldest() {
		return nil
	}
	return r.replaceLog(grownLogSize(r.log.Load().Size(), footprint))
}

func grownLogSize(size, footprint int64) int64 { return size + max(size, 2*footprint) }

// releaseOldest releases an eighth of the entries that the file covers, and reports whether
// there were any. It keeps the last of them, whose term goes with the entries after a snapshot.
func (r *replicaStore) releaseOldest() bool {
	log := r.log.Load()
	start, covered := log.Start().Index, r.checkpointed.Load()
	if covered <= start+1 {
		return false
	}
	mark, err := log.MarkAfter(start + max(1, (covered-start)/8))
	if err != nil {
		return false
	}
	r.archiveThrough(log, mark.Index)
	log.Release(mark)
	return true
}

// replaceLog moves the entries, if there is a log, to a new one of that size. A ring cannot
// grow in place while its entries run round its end. The caller holds writerMu.
func (r *replicaStore) replaceLog(size int64) error {
	old, next := r.log.Load(), r.writer.head
	start := next.mark()
	if old != nil {
		start = old.Start()
	}
	log, err := wal.Create(filepath.Join(r.dir, nextLogName), size, start.Index, start.Term)
	if err != nil {
		return fmt.Errorf("cannot create a log of %d bytes: %w", size, err)
	}
	mark, err := copyEntries(log, old, next.applied)
	if err == nil {
		err = files.SyncDir(r.dir)
	}
	if err == nil {
		next.setMark(mark)
		r.commitOwn(nil, nil, next)
		err = r.Err()
	}
	if err != nil {
		return errors.Join(err, log.Close())
	}

	r.logMu.Lock()
	defer r.logMu.Unlock()
	if old != nil {
		_ = old.Close() // nothing in it is needed
	}
	log, err = publishLog(r.dir, log, log.Start())
	if err != nil {
		return err
	}
	r.log.Store(log)
	return nil
}

// copyEntries copies all that from has, if it is not nil, and returns the new mark after index.
func copyEntries(to, from *wal.Log, index uint64) (wal.Mark, error) {
	if from == nil {
		return to.Start(), nil
	}
	var frame []wal.Entry
	bytes := 0
	last, _ := from.Last()
	for i := from.Start().Index + 1; i <= last; i++ {
		e, err := from.Read(i)
		if err != nil {
			return wal.Mark{}, err
		}
		frame = append(frame, e)
		bytes += len(e.Data)
		if bytes < checkpointBytes && i < last {
			continue
		}
		if err := to.Append(frame...); err != nil {
			return wal.Mark{}, err
		}
		frame, bytes = nil, 0
	}
	if index == to.Start().Index {
		return to.Start(), nil
	}
	return to.MarkAfter(index)
}
