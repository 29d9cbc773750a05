package persist

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/jpmq/jpmq/internal/files"
)

const (
	fileName = "jpmq.db"
	// A new file is built under draftName and renamed when it is on disk, so
	// that no crash leaves half a store.
	draftName = "jpmq.db.new"
	lockName  = "jpmq.lock" // where a folder cannot be locked itself

	// lockTimeout outlasts a process that is just exiting.
	lockTimeout = 300 * time.Millisecond
)

func locked(dir string) error {
	return fmt.Errorf("%w: another process has %s open; stop the other broker, or use another folder", ErrLocked, dir)
}

// lockDir keeps other processes out of dir until the result is closed.
func lockDir(dir string) (io.Closer, error) {
	for start := time.Now(); time.Since(start) < lockTimeout; time.Sleep(lockTimeout / 10) {
		lock, err := tryLock(dir)
		if err == nil {
			return lock, nil
		}
		if !errors.Is(err, ErrLocked) {
			return nil, fmt.Errorf("cannot lock the store's folder: %w", err)
		}
	}
	return nil, locked(dir)
}

// makeDir makes dir and its missing parents, durably.
func makeDir(dir string) error {
	dir = filepath.Clean(dir)
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file, and a store needs a folder", dir)
	}
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
		err = os.Mkdir(dir, 0o700)
		if err == nil || errors.Is(err, fs.ErrExist) {
			err = files.SyncDir(parent)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot make the store's folder: %w", err)
	}
	return nil
}

func removeDraft(dir string) error {
	path := filepath.Join(dir, draftName)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.Remove(path)
}

// createStore makes an empty store in a folder that has no file.
func createStore(dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, logName)); err == nil {
		return fmt.Errorf("%w: %s has %s but no %s; put that back, or remove %[3]s to start with an empty store",
			ErrDamaged, dir, logName, fileName)
	}
	if err := createDraft(dir); err != nil {
		return err
	}
	return publishDraft(dir)
}

// createDraft writes a store with no records.
func createDraft(dir string) error {
	db, err := openBolt(filepath.Join(dir, draftName), nil)
	if err == nil {
		err = errors.Join(db.Update(initialize), db.Close())
	}
	if err != nil {
		return errors.Join(fmt.Errorf("cannot create a store in %s: %w", dir, err), removeDraft(dir))
	}
	return nil
}

func initialize(tx *bolt.Tx) error {
	b, err := tx.CreateBucket(storeBucket)
	if err != nil {
		return err
	}
	var id [8]byte
	rand.Read(id[:])
	blob := head{}.append(nil)
	seg := segment{key: headKey, store: le.Uint64(id[:]), commit: uint64(tx.ID()), total: len(blob), payload: blob}
	return putSegment(b, headKey, seg.encode())
}

// publishDraft makes the draft, which is synced, the store.
func publishDraft(dir string) error {
	return files.Rename(filepath.Join(dir, draftName), filepath.Join(dir, fileName))
}

// claimDir makes and locks the folder of a store, unless its size limit is refused.
func claimDir(dir string, maxSize int64) (io.Closer, error) {
	if err := checkMaxSize(maxSize); err != nil {
		return nil, err
	}
	if err := makeDir(dir); err != nil {
		return nil, err
	}
	return lockDir(dir)
}
