package auth

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jpmq/jpmq/internal/files"
)

// A command reaches a running broker through two files in its data folder. So it needs
// no port and no login, and whoever may write to the folder may change the users.
const (
	// mailboxName holds a request or its answer. Its lock guards that, and users.json too.
	mailboxName = "users.lock"
	// turnName is locked by a command for as long as it runs. So commands take turns, and
	// the broker ignores the request of one that was killed.
	turnName = "users.turn"

	// A mailbox keeps its blocks, so that a removal and its answer fit on a full disk.
	mailboxSize = 4096
)

// A letter is the content of the mailbox: a request, an answer, or neither.
type letter struct {
	Request *Request `json:"request,omitempty"`
	Answer  *answer  `json:"answer,omitempty"`
}

type answer struct {
	Users []User `json:"users,omitempty"` // if the request changed nothing
	Error string `json:"error,omitempty"`
}

// A mailbox is locked until it is closed.
type mailbox struct{ *os.File }

// openMailbox may give files.ErrLocked, unless it waits.
func openMailbox(dir string, wait bool) (mailbox, error) {
	f, err := lockFile(filepath.Join(dir, mailboxName), wait)
	if err != nil {
		return mailbox{}, fmt.Errorf("lock the users: %w", err)
	}
	return mailbox{f}, nil
}

// read takes anything but a letter for an empty one.
func (m mailbox) read() (l letter) {
	if json.NewDecoder(m).Decode(&l) != nil {
		return letter{}
	}
	return l
}

func (m mailbox) write(l letter) error {
	content, err := json.Marshal(l)
	if err != nil {
		return err
	}
	content = append(content, bytes.Repeat([]byte(" "), max(0, mailboxSize-len(content)))...)
	if _, err := m.WriteAt(content, 0); err != nil {
		return err
	}
	return m.Truncate(int64(len(content)))
}

// EverHadUsers reports whether a data folder shows, apart from its store, that it has or had users.
func EverHadUsers(dir string) bool { return exists(dir, mailboxName) || exists(dir, FileName) }

// commandWaits reports whether a command has the turn.
func commandWaits(dir string) bool {
	if !exists(dir, turnName) {
		return false
	}
	turn, err := lockFile(filepath.Join(dir, turnName), false)
	if err == nil {
		turn.Close()
	}
	return errors.Is(err, files.ErrLocked)
}

// exists errs on the side of yes, so that whoever opens the file reports the fault.
func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return !errors.Is(err, os.ErrNotExist)
}

// lockFile takes a lock that lasts until the file is closed.
func lockFile(path string, wait bool) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|noFollow, 0o600)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(giveToFolderOwner(f), files.Lock(f, wait)); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
