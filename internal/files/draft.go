package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const prefix = ".jpmq-partial-"

// A Draft is a file that gets its name only when it is whole and on disk.
//
// Until then it is a hidden file in the same folder, which only its owner can read. A
// draft whose writer was killed is removed by the next one made in that folder.
type Draft struct {
	*os.File
	path    string
	replace bool
}

// Create starts a draft of a path that a user chose, and so refuses to take the place of
// anything but a regular file. Unless replace is set, it and [Draft.Publish] give
// [fs.ErrExist] if that name is taken.
func Create(path string, replace bool) (*Draft, error) {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case !replace:
		return nil, fs.ErrExist
	}
	return newDraft(path, replace)
}

// Replace puts what write writes in the place of whatever is at path, all of it or nothing.
func Replace(path string, write func(*os.File) error) error {
	d, err := newDraft(path, true)
	if err != nil {
		return err
	}
	defer d.Discard()
	if err := write(d.File); err != nil {
		return err
	}
	return d.Publish()
}

func newDraft(path string, replace bool) (*Draft, error) {
	dir := filepath.Dir(path)
	sweep(dir)
	f, err := os.CreateTemp(dir, prefix+"*")
	if failed, ok := errors.AsType[*fs.PathError](err); ok { // the draft's name would only puzzle
		return nil, fmt.Errorf("cannot write in %s: %w", dir, failed.Err)
	} else if err != nil {
		return nil, err
	}
	_ = Lock(f, false) // which only shows that its writer lives
	return &Draft{f, path, replace}, nil
}

func sweep(dir string) {
	files, _ := os.ReadDir(dir) // a folder may allow writing and not listing
	for _, f := range files {
		if f.Type().IsRegular() && strings.HasPrefix(f.Name(), prefix) {
			removeUnlessHeld(filepath.Join(dir, f.Name()))
		}
	}
}

// Publish syncs and closes the draft, and gives it its name.
func (d *Draft) Publish() error {
	if err := d.Sync(); err != nil {
		return err
	}
	return d.settle()
}

func (d *Draft) rename() error {
	if d.replace {
		return Rename(d.Name(), d.path)
	}
	// A link, unlike a rename, never replaces. But not every file system has links.
	if os.Link(d.Name(), d.path) == nil {
		return errors.Join(os.Remove(d.Name()), SyncDir(filepath.Dir(d.path)))
	}
	if _, err := os.Lstat(d.path); err == nil {
		return fs.ErrExist
	}
	return Rename(d.Name(), d.path)
}

// Discard removes the draft, unless it was published.
func (d *Draft) Discard() {
	d.Close()
	os.Remove(d.Name())
}
