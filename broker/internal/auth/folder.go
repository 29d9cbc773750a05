package auth

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/internal/files"
)

// pollInterval is how often a broker looks for a request or a users.json.
const pollInterval = 100 * time.Millisecond

// errFileStays says that users.json was imported, but is still there.
var errFileStays = errors.New(FileName + " cannot be removed, so it stays in charge of the users")

// Import replaces the users with those of the users.json in dir, if there is one, and
// then removes the file. A kill in between only means that it is imported again. A
// damaged file is an error.
func (d *Directory) Import(dir string) error {
	if !EverHadUsers(dir) {
		return nil
	}
	box, err := openMailbox(dir, true) // a command may be about to write the file
	if err != nil {
		return err
	}
	defer box.Close()
	return d.importFile(dir)
}

// importFile needs the mailbox's lock.
func (d *Directory) importFile(dir string) error {
	l, err := readFile(dir)
	if l == nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	// Without the reserve, a broker with a full store could not start, and so never be drained.
	if err := d.save(l, true, byFolder); err != nil {
		return fmt.Errorf("move %s into the store: %w", FileName, err)
	}
	if err := removeFile(dir); err != nil {
		return fmt.Errorf("%w: %w", errFileStays, err)
	}
	d.log.Info("moved the users from "+FileName+" into the store", zap.Int("users", len(l.Users)))
	return nil
}

// Follow does an [Directory.Import], and then serves the data folder until stop is
// called: it answers [Submit], and imports any new users.json. If that is damaged, the
// users stay as they are. It must be called before the directory is shared.
func (d *Directory) Follow(dir string) (stop func(), err error) {
	if err := d.Import(dir); err != nil && !errors.Is(err, errFileStays) {
		return nil, err
	}
	d.dir = dir
	f := &follower{Directory: d}
	f.look()
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { f.poll(quit) })
	return sync.OnceFunc(func() { close(quit); running.Wait() }), nil
}

type follower struct {
	*Directory
	trouble string // the fault last logged, so that each is logged once
	marked  bool   // the mailbox has been made
}

func (f *follower) poll(quit <-chan struct{}) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			f.look()
		case <-quit:
			return
		}
	}
}

func (f *follower) look() {
	switch err := f.serve(); {
	case err == nil:
		f.trouble = ""
	case errors.Is(err, files.ErrLocked): // until the next look
	case err.Error() != f.trouble:
		f.trouble = err.Error()
		f.log.Error("cannot reload users; keeping the last good ones", zap.Error(err))
	}
}

func (f *follower) serve() error {
	asked := commandWaits(f.dir)
	needsMark := !f.marked && len(f.current.Load().users) > 0 // see EverHadUsers
	if !asked && !needsMark && !exists(f.dir, FileName) {
		return nil
	}
	box, err := openMailbox(f.dir, false)
	if err != nil {
		return err
	}
	defer box.Close()
	if err := f.importFile(f.dir); err != nil {
		return err
	}
	l := box.read()
	switch {
	case asked && l.Request != nil:
		if err := box.write(letter{Answer: f.answer(*l.Request)}); err != nil { // a long list, on a full disk
			return box.write(letter{Answer: &answer{Error: "the broker cannot answer (try --http): " + err.Error()}})
		}
	case needsMark && l == letter{}:
		f.marked = true
		return box.write(l)
	}
	f.marked = f.marked || needsMark
	return nil
}

func (f *follower) answer(r Request) *answer {
	if r.Action == "" {
		return &answer{Users: f.Users()}
	}
	if err := f.Apply(r, byFolder...); err != nil {
		return &answer{Error: err.Error()}
	}
	return &answer{}
}
