package auth

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

const (
	answerPoll = 10 * time.Millisecond
	// answerTimeout outlasts most recoveries, during which a broker has the store and does not answer.
	answerTimeout = time.Minute
)

// errNotYet says that the request is in the mailbox.
var errNotYet = errors.New("no answer yet")

// Submit carries out a request on the data folder dir, whether or not a broker runs
// there, and returns when the change is on disk. The zero request returns the users.
func Submit(dir string, r Request) ([]User, error) {
	if r.Action == Add || r.Action == Replace {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("create the data folder: %w", err)
		}
	}
	if r.Action == "" && !persist.InUse(dir) { // which then needs no right to write
		if users, err := submitToFiles(dir, r); !errors.Is(err, persist.ErrLocked) {
			return users, err
		}
	}
	turn, err := lockFile(filepath.Join(dir, turnName), true)
	if err != nil {
		return nil, fmt.Errorf("lock the users: %w", err)
	}
	defer turn.Close()

	c := command{dir: dir, request: r, deadline: time.Now().Add(answerTimeout)}
	for {
		if users, err := c.try(); !errors.Is(err, errNotYet) {
			return users, err
		}
		time.Sleep(answerPoll)
	}
}

// A command is a request that has the turn.
type command struct {
	dir      string
	request  Request
	deadline time.Time
	posted   bool
}

// try looks at the folder once. A broker may start or stop between two tries.
func (c *command) try() (users []User, err error) {
	box, err := openMailbox(c.dir, true)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	if a := box.read().Answer; c.posted && a != nil {
		if a.Error != "" {
			return nil, errors.New(a.Error)
		}
		return a.Users, nil
	}
	if exists(c.dir, FileName) || !persist.InUse(c.dir) {
		if users, err := submitToFiles(c.dir, c.request); !errors.Is(err, persist.ErrLocked) {
			_ = box.write(letter{}) // a request that is left has lost its turn anyway
			return users, err
		}
	}
	if time.Now().After(c.deadline) {
		_ = box.write(letter{})
		return nil, fmt.Errorf("another process has had %s open for %v without answering; "+
			"wait until it has started or finished, or use --http", c.dir, answerTimeout)
	}
	if !c.posted {
		if err := box.write(letter{Request: &c.request}); err != nil {
			return nil, fmt.Errorf("cannot reach the broker through its folder (try --http): %w", err)
		}
		c.posted = true
	}
	return nil, errNotYet
}

// submitToFiles leaves a change in users.json. It does not write to the store, since
// it knows neither the broker's limit on its size nor the account that the broker runs as.
func submitToFiles(dir string, r Request) ([]User, error) {
	l, err := readFile(dir)
	if l == nil && err == nil {
		l, err = readStore(dir)
	}
	if err != nil {
		return nil, err
	}
	if r.Action == "" {
		return l.describe(), nil
	}
	if l, err = l.after(r); err != nil {
		return nil, err
	}
	return nil, writeFile(dir, l)
}

func readStore(dir string) (*list, error) {
	records := map[uint64][]byte{}
	report, err := persist.Check(dir, func(id uint64, kind byte, data []byte) error {
		if kind == record.KindUser {
			records[id] = bytes.Clone(data)
		}
		return nil
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return newList(), nil
	case err != nil:
		return nil, err
	case len(report.Damage) > 0:
		return nil, fmt.Errorf("%w, so some users may be missing; run `jpmq check %s`", persist.ErrDamaged, dir)
	}
	return decodeRecords(records)
}
