package auth

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jpmq/jpmq/internal/files"
)

const (
	// FileName is the file of users that wait to enter the store of a data folder.
	FileName      = "users.json"
	formatVersion = 1
)

// A file is the content of users.json.
type file struct {
	Version int `json:"version"`
	list
}

// readFile returns the users in the file in dir, or nil if there is no file.
func readFile(dir string) (*list, error) {
	path := filepath.Join(dir, FileName)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read users: %w", err)
	}
	var f file
	err = json.Unmarshal(content, &f)
	if f.Version > formatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this jpmq reads only version %d: upgrade jpmq", path, f.Version, formatVersion)
	}
	if err == nil {
		err = f.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (restore it, or delete it and add the users again): %w", path, err)
	}
	return &f.list, nil
}

func (f *file) validate() error {
	switch {
	case f.Version != formatVersion:
		return errors.New("no format version")
	case f.Users == nil: // not to be mistaken for an empty list, which lets people in
		return errors.New("no list of users")
	}
	return f.list.validate()
}

// CheckFile counts the users in the file in dir. If there is no file, found is false.
func CheckFile(dir string) (users int, found bool, err error) {
	l, err := readFile(dir)
	if l == nil {
		return 0, err != nil, err
	}
	return len(l.Users), true, nil
}

// Copy gives newDir the users file of dir, if there is one. A damaged file is
// copied as it is, because leaving it behind would widen access.
func Copy(dir, newDir string) error {
	content, err := os.ReadFile(filepath.Join(dir, FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = writeAtomically(filepath.Join(newDir, FileName), content)
	}
	if err != nil {
		return fmt.Errorf("copy users: %w", err)
	}
	return nil
}

// writeFile leaves the whole list or the old file, wherever a crash comes.
func writeFile(dir string, l *list) error {
	content, err := json.MarshalIndent(file{formatVersion, *l}, "", "  ")
	if err == nil {
		err = writeAtomically(filepath.Join(dir, FileName), append(content, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write users: %w", err)
	}
	return nil
}

// removeFile returns when the removal is on disk. If the file came back after a power
// loss, it would undo later changes.
func removeFile(dir string) error {
	if err := os.Remove(filepath.Join(dir, FileName)); err != nil {
		return err
	}
	return files.SyncDir(dir)
}

func writeAtomically(path string, content []byte) error {
	return files.Replace(path, func(f *os.File) error {
		_, err := f.Write(content)
		return errors.Join(err, giveToFolderOwner(f))
	})
}
