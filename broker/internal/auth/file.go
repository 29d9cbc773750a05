package auth

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/jpmq/jpmq/internal/files"
)

const (
	// FileName is the file of users in a data folder.
	FileName = "users.json"
	// Writers lock a file of its own, since each write replaces the users file.
	lockName      = "users.lock"
	formatVersion = 1
)

// A file is the content of users.json.
type file struct {
	Version int `json:"version"`
	// DecoyKey derives the salts shown for unknown users. It is stored so that
	// they survive a restart, as real salts do.
	DecoyKey []byte       `json:"decoy_key"`
	Users    []storedUser `json:"users"`
}

type storedUser struct {
	Name string `json:"name"`
	// ID tells this user from an earlier one of the same name.
	ID       string    `json:"id"`
	Verifier *verifier `json:"scram_sha_256,omitempty"`
	Rights   Rights    `json:"rights"`
}

func (f *file) index(name string) int {
	return slices.IndexFunc(f.Users, func(u storedUser) bool { return u.Name == name })
}

// readFile returns the users file in dir, or a new one if there is none.
func readFile(dir string) (*file, error) {
	path := filepath.Join(dir, FileName)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &file{Version: formatVersion, DecoyKey: randomBytes(keySize), Users: []storedUser{}}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read users: %w", err)
	}
	return parseFile(path, content)
}

func parseFile(path string, content []byte) (*file, error) {
	var f file
	err := json.Unmarshal(content, &f)
	if f.Version > formatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this jpmq reads only version %d: upgrade jpmq", path, f.Version, formatVersion)
	}
	if err == nil {
		err = f.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (restore it, or delete it and add the users again): %w", path, err)
	}
	return &f, nil
}

func (f *file) validate() error {
	switch {
	case f.Version != formatVersion:
		return errors.New("no format version")
	case len(f.DecoyKey) != keySize:
		return fmt.Errorf("decoy_key is not %d bytes long", keySize)
	case f.Users == nil: // not to be mistaken for an empty list, which lets people in
		return errors.New("no list of users")
	}
	seen := make(map[string]bool, len(f.Users))
	for _, u := range f.Users {
		if err := u.validate(); err != nil {
			return err
		}
		if seen[u.Name] {
			return fmt.Errorf("user %s appears twice", quote(u.Name))
		}
		seen[u.Name] = true
	}
	return nil
}

func (u *storedUser) validate() error {
	if err := validateName(u.Name); err != nil {
		return err
	}
	if u.Verifier != nil && !u.Verifier.wellFormed() {
		return fmt.Errorf("the password hash of user %s is malformed", quote(u.Name))
	}
	return u.Rights.validate()
}

// updateFile edits the users file under a lock that excludes other processes.
// Readers, and a crash at any point, see the whole edit or none of it.
func updateFile(dir string, edit func(*file) error) error {
	lock, err := lockFile(filepath.Join(dir, lockName))
	if err != nil {
		return fmt.Errorf("lock the users file: %w", err)
	}
	defer lock.Close()

	f, err := readFile(dir)
	if err != nil {
		return err
	}
	if err := edit(f); err != nil {
		return err
	}
	content, err := json.MarshalIndent(f, "", "  ")
	if err == nil {
		err = writeAtomically(filepath.Join(dir, FileName), append(content, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write users: %w", err)
	}
	return nil
}

func writeAtomically(path string, content []byte) error {
	return files.Replace(path, func(f *os.File) error {
		_, err := f.Write(content)
		return errors.Join(err, giveToFolderOwner(f))
	})
}

// lockFile waits for a lock that lasts until the file is closed.
func lockFile(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|noFollow, 0o600)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(files.Lock(f, true), giveToFolderOwner(f)); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
