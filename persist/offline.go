package persist

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A Report is what [Check] found.
type Report struct {
	Records int    // live and intact
	LastID  uint64 // the highest id known to have been stored

	// Damage is empty exactly when [Open], with no LazyKind, would accept the store.
	Damage []Damage
	// RemovalsLost says that some of the records visited may have been deleted.
	RemovalsLost bool

	applied uint64 // the index of the last entry, if that is known
	term    uint64 // of that entry, for a replica
}

// Damage is one fault. Any live records with ids from First to Last are lost;
// Last is [math.MaxUint64] if the end is unknown. Both are 0 for a fault in
// the file's structure: what that cost, if anything, is listed separately.
type Damage struct {
	First, Last uint64
	Cause       string
}

func (d Damage) err() error {
	if d.First != 0 && d.First == d.Last {
		return fmt.Errorf("record %d fails its checksum", d.First)
	}
	return errors.New(d.Cause)
}

// Check reads the store in dir, which must not be open, and changes nothing. It
// calls visit, if not nil, for each live record that is intact, in order of id.
// data is valid during the call. Damage is no error: it goes in the report.
func Check(dir string, visit func(id uint64, kind byte, data []byte) error) (report *Report, err error) {
	err = withScan(dir, func(_ *os.File, s *scan) error {
		report, err = s.report(dir, visit)
		return err
	})
	return report, err
}

// Salvage is like [Check], and copies the records that keep accepts (all, if
// it is nil) to a new store in newDir. That store appears only on success.
func Salvage(dir, newDir string, keep func(id uint64, kind byte, data []byte) bool) (report *Report, err error) {
	if err := refuseMember(dir); err != nil {
		return nil, err
	}
	err = withScan(dir, func(_ *os.File, s *scan) error {
		if _, err := os.Lstat(filepath.Join(newDir, fileName)); err == nil {
			return fmt.Errorf("%s already holds a store; salvage into a new folder", newDir)
		}
		if err := makeDir(newDir); err != nil {
			return err
		}
		lock, err := lockDir(newDir)
		if err != nil {
			return err
		}
		defer lock.Close()
		report, err = s.copyToDraft(dir, newDir, keep)
		if err != nil {
			return err
		}
		return publishDraft(newDir)
	})
	return report, err
}

// Compact rewrites the store in dir, which must not be open, as small as it
// can be, and returns its size, with any log, before and after. It needs room on the
// disk for the copy, and changes nothing unless it succeeds.
func Compact(dir string) (before, after int64, err error) {
	lock, err := lockStore(dir)
	if err != nil {
		return 0, 0, err
	}
	defer lock.Close()
	if err := refuseMember(dir); err != nil {
		return 0, 0, err
	}

	var old fs.FileInfo
	err = withScanLocked(dir, func(f *os.File, s *scan) error {
		if len(s.corruptions) > 0 {
			return damaged(dir, s.corruptions[0])
		}
		old, err = f.Stat()
		if err != nil {
			return err
		}
		report, err := s.copyToDraft(dir, dir, nil)
		if err == nil && len(report.Damage) > 0 {
			return damaged(dir, report.Damage[0].err())
		}
		return err
	})
	if err == nil {
		after, err = finishDraft(dir, old)
	}
	if err != nil {
		return 0, 0, errors.Join(err, removeDraft(dir))
	}
	before = old.Size()
	if log, err := os.Stat(filepath.Join(dir, logName)); err == nil {
		before += log.Size()
	}
	return before, after, removeLog(dir)
}

// finishDraft puts the draft in the place of old, and returns its size.
func finishDraft(dir string, old fs.FileInfo) (int64, error) {
	path := filepath.Join(dir, draftName)
	copyOwner(path, old)
	if err := os.Chmod(path, old.Mode().Perm()); err != nil {
		return 0, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), publishDraft(dir)
}

func lockStore(dir string) (io.Closer, error) {
	if _, err := os.Stat(filepath.Join(dir, fileName)); err != nil {
		return nil, fmt.Errorf("there is no store in %s: %w", dir, err)
	}
	return lockDir(dir)
}

func withScan(dir string, fn func(*os.File, *scan) error) error {
	lock, err := lockStore(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	return withScanLocked(dir, fn)
}

func withScanLocked(dir string, fn func(*os.File, *scan) error) error {
	f, err := os.Open(filepath.Join(dir, fileName))
	if err != nil {
		return fmt.Errorf("cannot open the store: %w", err)
	}
	defer f.Close()
	return withImage(f, func(im image) error {
		s, err := scanFile(im)
		if err != nil {
			return fmt.Errorf("%s: %w", f.Name(), err)
		}
		return fn(f, s)
	})
}

// maxCorruptions bounds the structural faults listed: one bad page can cause hundreds.
const maxCorruptions = 20

// report visits all that is intact, in the file and in the log in dir, and lists what is not.
func (s *scan) report(dir string, visit visitor) (*Report, error) {
	r := new(Report)
	listed := map[string]bool{}
	for _, corruption := range s.corruptions {
		if cause := corruption.Error(); !listed[cause] && len(listed) < maxCorruptions {
			listed[cause] = true
			r.Damage = append(r.Damage, Damage{Cause: cause})
		}
	}
	if len(s.corruptions) > 0 {
		chunksProven, removalsProven, err := s.salvage()
		if err != nil {
			return nil, err
		}
		if !chunksProven {
			r.Damage = append(r.Damage, s.gaps()...)
		}
		r.RemovalsLost = !removalsProven
	}

	r.LastID = s.head.lastID
	if n := len(s.sources); n > 0 {
		r.LastID = max(r.LastID, s.sources[n-1].last)
	}
	log, err := s.checkLog(dir, r.LastID)
	if err != nil {
		return nil, fmt.Errorf("cannot read the store's log: %w", err)
	}
	r.LastID, r.applied = log.last.lastID, log.last.index
	r.Damage = append(r.Damage, log.damage...)
	r.RemovalsLost = r.RemovalsLost || log.removalsLost

	err = s.replayWith(&log.overlay, func(id uint64, kind byte, data []byte) error {
		r.Records++
		if visit == nil {
			return nil
		}
		return visit(id, kind, data)
	}, func(id uint64) error {
		r.Damage = append(r.Damage, Damage{First: id, Last: id, Cause: "the record fails its checksum"})
		return nil
	})
	r.RemovalsLost = r.RemovalsLost && r.Records > 0
	return r, err
}
