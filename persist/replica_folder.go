package persist

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/jpmq/jpmq/internal/files"
	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/internal/wal"
)

func init() { replica.Lock = lockReplicaFolder }

// A replicaFolder implements [replica.Folder].
type replicaFolder struct {
	io.Closer // the lock
	dir       string
	options   replica.Options
}

func lockReplicaFolder(dir string, o replica.Options) (replica.Folder, error) {
	lock, err := claimDir(dir, o.MaxSize)
	if err != nil {
		return nil, err
	}
	return &replicaFolder{Closer: lock, dir: dir, options: o}, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// refuseMember guards what would take a log's entries for committed, or drop them.
func refuseMember(dir string) error {
	if replica.IsMember(dir) {
		return fmt.Errorf("%s belongs to a node of a cluster, and cannot be used alone; serve it with --node and --peers", dir)
	}
	return nil
}

func (f *replicaFolder) path(name string) string { return filepath.Join(f.dir, name) }

// State is kept behind its checksum.
func (f *replicaFolder) State() ([]byte, error) {
	b, err := os.ReadFile(f.path(replica.StateName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if len(b) <= 4 || !checksumMatches(b) {
		return nil, fmt.Errorf("%w: %s fails its checksum", ErrDamaged, f.path(replica.StateName))
	}
	return b[4:], files.SyncDir(f.dir) // whoever renamed it may have been killed before this sync
}

func (f *replicaFolder) SaveState(state []byte) error {
	b := append(make([]byte, 4), state...)
	setChecksum(b)
	return files.Replace(f.path(replica.StateName), func(draft *os.File) error {
		_, err := draft.WriteAt(b, 0)
		return err
	})
}

func (f *replicaFolder) RemoveState() error {
	if err := os.Remove(f.path(replica.StateName)); err != nil {
		return err
	}
	return files.SyncDir(f.dir)
}

func (f *replicaFolder) HasStore() bool { return exists(f.path(fileName)) }

func (f *replicaFolder) Seed() (replica.Position, error) {
	if err := prepareFolder(f.dir); err != nil {
		return replica.Position{}, err
	}
	s, err := openFile(f.path(fileName), Options{MaxSize: f.options.MaxSize}, nil)
	if err != nil {
		return replica.Position{}, err
	}
	logErr := s.endLog()
	next := s.writer.head
	next.setMark(wal.Mark{Index: next.applied + 1, Term: next.term + 1})
	s.commitOwn(nil, nil, next)
	return replica.Position{Index: next.applied, Term: next.term}, errors.Join(logErr, s.Err(), s.closeFiles())
}

func (f *replicaFolder) Open() (replica.Store, error) {
	if err := prepareFolder(f.dir); err != nil {
		return nil, err
	}
	r := &replicaStore{options: f.options}
	o := Options{MaxSize: f.options.MaxSize, OnCommit: f.options.OnCommit}
	s, err := openFileAs(r, f.path(fileName), o, nil)
	if errors.Is(err, errForeign) { // the node's state shows that the file was a store
		return nil, fmt.Errorf("%w: all of %s was overwritten", ErrDamaged, f.path(fileName))
	}
	if err != nil {
		return nil, err
	}
	r.checkpointed.Store(s.writer.head.applied)
	if s.log.Load() == nil {
		if err := r.replaceLog(r.usualLogSize()); err != nil {
			return nil, errors.Join(err, s.closeFiles())
		}
	}
	s.space.grow(0) // own the reserve before anything else fills the disk
	s.start()
	return r, nil
}

func (f *replicaFolder) CheckRoom(size int64) error {
	need := (demand{bytes: size}.pages()+maxGrowth)*pageSize + diskMargin
	if free, err := diskFree(f.dir); err == nil && free < need {
		return replica.ErrNoRoom
	}
	return nil
}

func (f *replicaFolder) Restore(snapshot io.Reader, at replica.Position) error {
	_, err := buildDraft(f.dir, func(add visitor) (*Report, error) {
		report, err := readExport(bufio.NewReaderSize(snapshot, spoolBuffer), add)
		if err != nil {
			return nil, err
		}
		if report.applied != at.Index {
			return nil, fmt.Errorf("the snapshot is of entry %d, and not of %d", report.applied, at.Index)
		}
		report.term = at.Term
		return report, nil
	})
	if err != nil {
		return err
	}
	if err := publishDraft(f.dir); err != nil {
		return err
	}
	return removeLog(f.dir)
}

// storeFiles are in the order in which to take them away. What a crash leaves of them
// then opens as damaged, and never as a store that lacks its last entries.
var storeFiles = []string{nextLogName, logName, fileName}

func (f *replicaFolder) Discard() error {
	for _, name := range storeFiles {
		if err := os.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return files.SyncDir(f.dir)
}

const asidePrefix = "damaged-"

func (f *replicaFolder) SetAsideFolders() (paths []string) {
	names, _ := fs.Glob(os.DirFS(f.dir), asidePrefix+"*") // only a bad pattern is an error
	for _, name := range names {
		paths = append(paths, f.path(name))
	}
	return paths
}

func (f *replicaFolder) SetAside() (string, error) {
	aside, err := os.MkdirTemp(f.dir, asidePrefix+time.Now().UTC().Format("20060102-150405-"))
	if err != nil {
		return "", err
	}
	for _, name := range storeFiles {
		if err := os.Rename(f.path(name), filepath.Join(aside, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return aside, errors.Join(files.SyncDir(aside), files.SyncDir(f.dir))
}
