package persist

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/jpmq/jpmq/internal/files"
	"github.com/jpmq/jpmq/internal/wal"
)

// A store has a log only from Open until Close, or until the next Open after a crash. The
// head says which log, if any, holds what the file lacks. A log is whole and durable before
// a head names it, and is removed only after a head has ceased to. So each of these is one
// commit or one rename of the file alone: an upgrade from format 1, a compaction, a restore.
const (
	logName = "jpmq.wal"

	// A log starts small, so that opening is quick, and doubles while traffic fills it.
	firstLogSize = 1 << 20
	maxLogSize   = 32 << 20
	// logShare is the part of MaxSize, or of the disk's room, that the log may take.
	logShare = 16
)

// logAllowance returns the bytes of limit that are the log's, beside a file of that size.
func logAllowance(limit, fileBytes int64) int64 {
	if limit == 0 {
		return maxLogSize
	}
	size := min(maxLogSize, limit/logShare, limit-fileBytes) / pageSize * pageSize
	if fileSizeAtMost(limit-size) < limit-size { // it would cost the file a whole step
		size = min(size, limit-fileSizeAtMost(limit)) / pageSize * pageSize
	}
	if size < wal.MinSize {
		return 0
	}
	return size
}

// affordableLog returns the size, up to want, that a log can have which has current bytes now.
func (s *Store) affordableLog(current, want int64) int64 {
	size := min(want, s.maxLog)
	if free, err := diskFree(s.dir); err == nil {
		share := (free + current + s.space.bytes()) / logShare
		size = min(size, max(share, wal.MinSize), current+free-diskMargin)
	}
	return size / pageSize * pageSize
}

// startLog gives a log to a store that has none, if there is room. Without one, each
// commit goes straight to the file. The caller holds writerMu.
func (s *Store) startLog() {
	s.triedLog = time.Now()
	size := s.affordableLog(0, firstLogSize)
	if size < wal.MinSize || s.Err() != nil {
		return
	}
	next := s.writer.head
	log, err := wal.Create(filepath.Join(s.dir, logName), size, next.applied, next.term)
	if errors.Is(err, wal.ErrNoSpace) {
		return
	}
	if err != nil {
		_ = s.fail(fmt.Errorf("cannot create its log: %w", err))
		return
	}
	s.log.Store(log)
	if err := files.SyncDir(s.dir); err != nil {
		_ = s.fail(writeFailed(err))
		return
	}
	next.setMark(log.Start())
	s.commitOwn(nil, nil, next)
}

// retryLog tries again, now and then, to give a log to a store that started without one.
// The caller holds writerMu.
func (s *Store) retryLog() {
	if s.log.Load() != nil || s.maxLog == 0 || time.Since(s.triedLog) <= quietTime {
		return
	}
	s.startLog()
	if s.log.Load() != nil && s.Err() == nil {
		s.reportLog(true)
	}
}

func (s *Store) reportLog(present bool) {
	if s.onLog != nil {
		s.onLog(present)
	}
}

// endLog moves all that the log holds to the file, and removes it. If the store has
// stopped, the log stays. The caller holds writerMu, and nothing else may use the log.
func (s *Store) endLog() error {
	log := s.log.Load()
	if log == nil {
		return nil
	}
	s.checkpointAll()
	next := s.writer.head
	next.setMark(wal.Mark{Index: next.applied, Term: next.term})
	s.commitOwn(nil, nil, next)
	s.log.Store(nil)
	if err := log.Close(); err != nil || s.Err() != nil {
		return err
	}
	return removeLog(s.dir)
}

// removeLog is for a folder whose head names no log.
func removeLog(dir string) error {
	if err := os.Remove(filepath.Join(dir, logName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// ensureLog gives a store that has just been opened a log of a size that it may have.
func (s *Store) ensureLog() error {
	if log := s.log.Load(); log != nil && log.Size() <= s.maxLog {
		return nil
	}
	if err := s.endLog(); err != nil || s.Err() != nil {
		return errors.Join(err, s.Err())
	}
	if err := removeLog(s.dir); err != nil {
		return err
	}
	s.startLog()
	return s.Err()
}

// wantLargerLog has the checkpointer double the log.
func (s *Store) wantLargerLog() {
	s.logTooSmall.Store(true)
	s.wakeCheckpointer()
}

func (s *Store) growLogIfWanted() {
	log := s.log.Load()
	if !s.logTooSmall.Swap(false) || log == nil || s.replica != nil {
		return
	}
	size := s.affordableLog(log.Size(), 2*(log.Capacity()+2*wal.PageSize))
	err := log.Grow(max(size, log.Size()))
	if err != nil && !errors.Is(err, wal.ErrNoSpace) {
		_ = s.fail(writeFailed(err))
	}
}

// recoverLog opens the log that the head names, if any, and applies its entries to the overlay.
func (s *Store) recoverLog(h head) error {
	s.overlay.startAfter(h.applied, h.lastID)
	if h.log == 0 {
		return nil
	}
	if s.replica != nil { // its entries may not be committed
		log, err := openReplicaLog(s.dir, h.mark())
		if err != nil {
			return s.logError(err)
		}
		s.log.Store(log)
		return nil
	}
	log, err := wal.Open(filepath.Join(s.dir, logName), h.mark())
	if err != nil {
		return s.logError(err)
	}
	s.log.Store(log)
	last, _ := log.Last()
	for index := h.applied + 1; index <= last; index++ {
		logged, err := log.Read(index)
		if err != nil {
			return s.logError(err)
		}
		if _, err := s.overlay.apply(&entry{payload: logged.Data}, index); err != nil {
			return damaged(s.dir, err)
		}
	}
	return nil
}

func (s *Store) logError(err error) error {
	if _, ok := errors.AsType[wal.DamageError](err); ok {
		return damaged(s.dir, err)
	}
	return fmt.Errorf("cannot open the store's log: %w", err)
}
