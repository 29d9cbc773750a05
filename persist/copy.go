package persist

import (
	"errors"
	"fmt"
	"path/filepath"
)

// copyToDraft writes the intact records of the store in from that keep accepts to a
// synced draft in dir, which the caller has locked. If it fails it leaves no draft.
func (s *scan) copyToDraft(from, dir string, keep func(id uint64, kind byte, data []byte) bool) (*Report, error) {
	return buildDraft(dir, func(add visitor) (*Report, error) {
		return s.report(from, func(id uint64, kind byte, data []byte) error {
			if keep != nil && !keep(id, kind, data) {
				return nil
			}
			return add(id, kind, data)
		})
	})
}

// buildDraft writes the records that fill adds, and the counters that it reports,
// to a synced draft in dir. If it fails it leaves no draft.
func buildDraft(dir string, fill func(add visitor) (*Report, error)) (report *Report, err error) {
	if err := removeDraft(dir); err != nil {
		return nil, err
	}
	if err := createDraft(dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, removeDraft(dir))
		}
	}()
	draft, err := openFile(filepath.Join(dir, draftName), Options{}, nil)
	if err != nil {
		return nil, err
	}
	draft.maxLog = 0 // it is of no use until it is whole
	draft.start()

	c := copier{to: draft}
	report, err = fill(c.add)
	if err == nil {
		err = c.finish(report)
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return nil, err
	}
	// The draft took space ahead of need. Open takes the reserve again.
	return report, draft.space.trim()
}

// A copier fills a store that nothing else uses.
type copier struct {
	to    *Store
	batch Batch
	data  []byte
}

func (c *copier) add(id uint64, kind byte, data []byte) error {
	if len(data) >= maxGroup { // too long to copy, so it is written while it is still valid
		c.batch.Put(id, kind, data)
		return c.flush()
	}
	c.data = append(c.data, data...)
	c.batch.Put(id, kind, c.data[len(c.data)-len(data):])
	if len(c.data)+32*len(c.batch.puts) < maxGroup {
		return nil
	}
	return c.flush()
}

func (c *copier) flush() error {
	done := make(chan error, 1)
	c.batch.Refusable = true
	c.to.Propose(&c.batch, func(err error) { done <- err })
	err := <-done
	c.batch.Reset()
	c.data = c.data[:0]
	if errors.Is(err, ErrFull) {
		return fmt.Errorf("%w: the disk of %s has no room for the copy; free some space and try again", ErrFull, c.to.dir)
	}
	return err
}

// finish carries over the counters of the original.
func (c *copier) finish(original *Report) error {
	if err := c.flush(); err != nil {
		return err
	}
	c.to.withWriter(func() {
		c.to.commitOwn(nil, nil, head{lastID: original.LastID, applied: original.applied, term: original.term})
	})
	return c.to.Err()
}
