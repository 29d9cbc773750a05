package persist

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
)

const (
	spoolName = "jpmq.spool"
	// maxExports bounds the disk that stalled readers can hold. Allowing two
	// keeps one of them from shutting out every later export.
	maxExports = 2

	exportHeader = 4 + 8 + 8 // format version, highest id, applied index
	spoolBuffer  = 1 << 20
)

// An Export is the live records of one commit, as a stream that [Import] reads.
// It has no checksums: those are for whatever carries it.
//
// While a transaction reads the store, bbolt can neither reuse pages nor map a
// larger file. So the records are copied to a spool at the speed of the disk, and
// the reader of an Export, however slow, holds nothing but that.
type Export struct {
	*io.SectionReader
	close func() error
}

// Close gives the spool's space back to the disk, as the end of the process does.
func (e *Export) Close() error { return e.close() }

// Export copies the store as of its last commit, and verifies every record. It
// needs room on the store's disk for that copy, and gives [ErrFull] rather than take
// the space into which the store is about to grow.
func (s *Store) Export(ctx context.Context) (*Export, error) {
	f, err := s.openSpool()
	if err != nil {
		return nil, err
	}
	e := &Export{close: sync.OnceValue(func() error {
		defer s.exports.Add(-1)
		return f.Close()
	})}
	sp := &spool{ctx: ctx, store: s, file: f}
	if err := s.readCheckpointed(sp.fill); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.SectionReader = io.NewSectionReader(f, 0, sp.written)
	return e, nil
}

// readCheckpointed is Read for a moment at which the file alone is the whole store.
func (s *Store) readCheckpointed(fn func(*Reader) error) error {
	s.writerMu.Lock()
	unlock := sync.OnceFunc(s.writerMu.Unlock)
	defer unlock()
	s.checkpointAll()
	return s.Read(func(r *Reader) error {
		if err := r.begin(); err != nil {
			return err
		}
		unlock()
		return fn(r)
	})
}

func (s *Store) openSpool() (*os.File, error) {
	s.spoolMu.Lock()
	defer s.spoolMu.Unlock()
	if s.exports.Load() == maxExports {
		return nil, rewordedError{ErrLocked, fmt.Sprintf("%d copies of the store are being read already; try again when one has ended", maxExports)}
	}
	f, err := createTemporary(filepath.Join(s.dir, spoolName))
	if err != nil {
		return nil, fmt.Errorf("cannot copy the store: %w", err)
	}
	s.exports.Add(1)
	return f, nil
}

// A spool is the file of an export while it is being written.
type spool struct {
	ctx     context.Context
	store   *Store
	file    *os.File
	size    int64 // at most
	written int64
}

func (sp *spool) fill(r *Reader) error {
	found, err := r.scan()
	if err != nil {
		return err
	}
	sp.size = exportHeader + found.index.liveBytes
	return found.writeExport(sp, sp.store.dir)
}

// scan reads the structure of the file as a reader that has begun sees it.
func (r *Reader) scan() (*scan, error) {
	found := &scan{commit: r.txID, walk: newWalk(r.image)}
	found.visit(r.root, nil, allKeys, 0)
	if err := found.decode(); err != nil {
		return nil, err
	}
	if len(found.corruptions) > 0 {
		return nil, damaged(r.store.dir, found.corruptions[0])
	}
	return found, nil
}

// writeExport streams the live records of the store in dir straight from its file.
func (s *scan) writeExport(to io.Writer, dir string) error {
	w := bufio.NewWriterSize(to, spoolBuffer) // it keeps its first error
	header := le.AppendUint32(nil, formatVersion)
	header = le.AppendUint64(header, s.head.lastID)
	header = le.AppendUint64(header, s.head.applied)
	_, _ = w.Write(header)
	var previous uint64
	err := s.replayWith(new(overlay), func(id uint64, kind byte, data []byte) error {
		header = binary.AppendUvarint(header[:0], id-previous)
		header = append(binary.AppendUvarint(header, uint64(len(data))), kind)
		previous = id
		_, _ = w.Write(header)
		_, err := w.Write(data)
		return err
	}, func(id uint64) error {
		return damaged(dir, fmt.Errorf("record %d fails its checksum", id))
	})
	if err != nil {
		return err
	}
	return w.Flush()
}

// Write looks at the disk each time, since the store and others go on filling it.
func (sp *spool) Write(p []byte) (int, error) {
	s := sp.store
	if sp.ctx.Err() != nil {
		return 0, context.Cause(sp.ctx)
	}
	if s.isClosing() { // Close waits for readers
		return 0, ErrClosed
	}
	headroom := s.space.headroom()
	if free, err := diskFree(s.dir); err == nil && free < sp.size-sp.written+headroom {
		const mib = 1 << 20
		return 0, rewordedError{ErrFull, fmt.Sprintf("a copy of the store needs %.1f MiB on the disk of %s, which has %.1f MiB free; make room and try again",
			float64(sp.size+headroom)/mib, s.dir, float64(free+sp.written)/mib)}
	}
	n, err := sp.file.Write(p)
	sp.written += int64(n)
	if err != nil {
		return n, fmt.Errorf("cannot copy the store: %w", err)
	}
	return n, nil
}
