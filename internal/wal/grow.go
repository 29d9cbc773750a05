package wal

import (
	"errors"
	"os"
)

// growthStep, in pages, is the most that an append's sync may find unsynced beside its own.
const growthStep = 256

// Grow extends the file to size bytes, while appends go on. The capacity rises as soon as the
// entries do not run round the end of the ring. [ErrNoSpace] leaves the log as it was.
func (l *Log) Grow(size int64) error {
	if err := checkSize(size); err != nil {
		return err
	}
	l.growMu.Lock()
	defer l.growMu.Unlock()
	if err := l.prepare(size/PageSize - 1); err != nil {
		return err
	}
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	return l.useGrowth()
}

// prepare writes blank pages after the ring.
func (l *Log) prepare(pages int64) error {
	before := l.Size()/PageSize - 1
	if pages <= before {
		return nil
	}
	// A failed write-back is reported once to each descriptor, and an append must not miss it.
	f, err := os.OpenFile(l.snapshot().file.Name(), os.O_WRONLY, 0)
	if err != nil {
		return errors.Join(ErrNoSpace, err) // descriptors may have run out
	}
	defer f.Close()
	for page := before; page < pages; page += growthStep {
		if err := writeBlanks(f, page, min(page+growthStep, pages)); err != nil {
			_ = f.Truncate((1 + before) * PageSize) // a longer file does no harm
			return classify(err)
		}
		if err := syncData(f); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.prepared = pages
	return nil
}

// useGrowth takes the prepared pages into the ring, if it can. The caller holds writeMu.
func (l *Log) useGrowth() error {
	l.mu.Lock()
	grown := ring{file: l.ring.file, id: l.ring.id, pages: l.prepared}
	wrapped := l.start.frame().page > l.next.page
	l.mu.Unlock()
	if l.err != nil || wrapped || grown.pages == l.ring.pages {
		return l.err
	}
	l.err = grown.writeHeader()
	if l.err == nil {
		l.err = syncData(grown.file)
	}
	if l.err != nil {
		return l.err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ring = grown
	return nil
}
