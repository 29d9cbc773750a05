package persist

import (
	"errors"
	"fmt"
	"path/filepath"
)

// copyToDraft writes the intact records that keep accepts to a synced draft in
// dir, which the caller has locked. If it fails it leaves no draft.
func (s *scan) copyToDraft(dir string, keep func(id uint64, kind byte, data []byte) bool) (*Report, error) {
	return buildDraft(dir, func(add visitor) (*Report, error) {
		return s.report(func(id uint64, kind byte, data []byte) error {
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
	c.data = append(c.data, data...)
	c.batch.Put(id, kind, c.data[len(c.data)-len(data):])
	if len(c.data)+32*len(c.batch.puts) < maxGroup {
		return nil
	}
	return c.flush(nil)
}

// flush commits the batch, and then runs fn, if not nil, on the committer.
func (c *copier) flush(fn func() error) error {
	done := make(chan error, 1)
	c.batch.Refusable = true
	c.to.Propose(&c.batch, func(err error) {
		if err == nil && fn != nil {
			err = fn()
		}
		done <- err
	})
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
	s := c.to
	return c.flush(func() error {
		s.writer.head.lastID, s.writer.head.applied = original.LastID, original.applied
		s.writer.changed = true
		s.writer.apply(nil, budget{run: 1}, routine)
		return s.Err()
	})
}
