package files

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// Lock takes an exclusive lock, which lasts until f is closed or the process dies. Without
// wait it may give ErrLocked.
func Lock(f *os.File, wait bool) error {
	how := uint32(windows.LOCKFILE_EXCLUSIVE_LOCK)
	if !wait {
		how |= windows.LOCKFILE_FAIL_IMMEDIATELY
	}
	err := windows.LockFileEx(windows.Handle(f.Fd()), how, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

// SyncDir does nothing, since Windows cannot sync a folder.
func SyncDir(string) error { return nil }

// Rename replaces a file atomically, and returns when that is on disk. It tries for a
// second, because Windows will not replace a file while someone is reading it.
func Rename(from, to string) error {
	source, err := windows.UTF16PtrFromString(from)
	if err != nil {
		return err
	}
	target, err := windows.UTF16PtrFromString(to)
	if err != nil {
		return err
	}
	for range 100 {
		err = windows.MoveFileEx(source, target, windows.MOVEFILE_REPLACE_EXISTING|windows.MOVEFILE_WRITE_THROUGH)
		if !errors.Is(err, windows.ERROR_ACCESS_DENIED) && !errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

// Windows neither removes nor renames a file that is open.

func removeUnlessHeld(path string) { os.Remove(path) }

func (d *Draft) settle() error {
	if err := d.Close(); err != nil {
		return err
	}
	return d.rename()
}
