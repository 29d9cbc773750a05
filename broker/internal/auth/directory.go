// Package auth owns the broker's users: who they are, how they prove it, and
// what they may do.
//
// Users live in one file in the data folder, which holds salted hashes and
// never a password. [Add], [Replace], [Remove] and [List] work on that file
// whether or not a broker runs. A broker calls [Open], and for each connection
// [Directory.Mechanisms] and [Directory.Start], or [Directory.Login] if the
// client skips SASL. Both ways end in a [Principal].
//
// The rules of entry:
//
//   - With no users, a loopback listener or one with --allow-anonymous admits
//     anyone with all rights, whatever credentials they offer.
//   - With users, everyone must log in, except that --allow-anonymous admits
//     clients that offer no credentials. They get the rights of the user named
//     "anonymous", or all rights if there is no such user.
//   - Wrong credentials never fall back to anonymous entry.
//   - Losing or damaging the file never widens access.
package auth

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// pollInterval bounds how long an open connection keeps rights that were taken
// away. Logins do not wait for it: each looks at the file itself.
const pollInterval = 500 * time.Millisecond

// A Directory is a running broker's view of the users file. It is safe for
// concurrent use.
type Directory struct {
	path     string
	log      *zap.Logger
	throttle *throttle
	regulars regulars
	current  atomic.Pointer[roster]

	mu      sync.Mutex // serializes refresh, and guards the fields below
	content []byte     // the file from which current was built
	trouble string     // the fault last logged, so that each is logged once

	stop    func()
	stopped chan struct{}
}

// A roster is the set of users at one moment. It never changes.
type roster struct {
	users    map[string]*account
	decoyKey []byte
	replaced chan struct{} // closed when a newer roster is in force

	// sealed is set when the list became empty while the anonymous user was
	// limiting guests. Reading that as "no users, so all rights" would open the
	// broker to the network.
	sealed bool
}

// An account is a user, prepared for quick checks.
type account struct {
	id       string
	verifier *verifier // nil for a user with no password
	grants   grants
}

// Open reads the users in the data folder dir and follows later changes until
// [Directory.Close]. No file means no users; a damaged file is an error. If the
// file is damaged or vanishes later, the last good users stay in force.
func Open(dir string, log *zap.Logger) (*Directory, error) {
	quit := make(chan struct{})
	d := &Directory{
		path:     filepath.Join(dir, FileName),
		log:      log,
		throttle: newThrottle(),
		stop:     sync.OnceFunc(func() { close(quit) }),
		stopped:  make(chan struct{}),
	}
	d.current.Store(&roster{decoyKey: randomBytes(keySize), replaced: make(chan struct{})})
	if _, err := d.load(); err != nil {
		return nil, err
	}
	go d.poll(quit)
	return d, nil
}

// Close stops watching the file.
func (d *Directory) Close() {
	d.stop()
	<-d.stopped
}

// Changed returns a channel that is closed at the next change of the users.
func (d *Directory) Changed() <-chan struct{} { return d.current.Load().replaced }

// CheckListener reports whether a listener may start. One that the network can
// reach needs users or --allow-anonymous. The address is for the error's text.
func (d *Directory) CheckListener(address string, policy Policy) error {
	if policy.Loopback || policy.AllowAnonymous || len(d.refresh().users) > 0 {
		return nil
	}
	return fmt.Errorf("%s can be reached from other machines and there are no users: "+
		"add one with `jpmq user add NAME --data %s`, listen on 127.0.0.1, or pass --allow-anonymous to let anyone in",
		address, filepath.Dir(d.path))
}

func (d *Directory) poll(quit <-chan struct{}) {
	defer close(d.stopped)
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			d.refresh()
		case <-quit:
			return
		}
	}
}

// refresh brings the roster up to date if it can, and returns it.
func (d *Directory) refresh() *roster {
	d.mu.Lock()
	defer d.mu.Unlock()
	changed, err := d.load()
	r := d.current.Load()
	switch {
	case err != nil && err.Error() != d.trouble:
		d.trouble = err.Error()
		d.log.Error("cannot reload users; keeping the last good ones", zap.Error(err))
	case err == nil && (changed || d.trouble != ""):
		d.trouble = ""
		d.log.Info("users reloaded", zap.Int("users", len(r.users)))
		if r.sealed {
			d.log.Warn("the last users are gone, and the anonymous user with them; " +
				"listeners beyond loopback admit nobody until a user is added or the broker restarts")
		}
	}
	return r
}

// load compares contents, because two quick edits can leave a file with the
// same size and time.
func (d *Directory) load() (changed bool, err error) {
	old := d.current.Load()
	content, err := os.ReadFile(d.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(old.users) == 0:
		return false, nil
	case err != nil:
		return false, fmt.Errorf("read users: %w", err)
	case d.content != nil && bytes.Equal(content, d.content):
		return false, nil
	}
	f, err := parseFile(d.path, content)
	if err != nil {
		return false, err
	}
	r := &roster{
		users:    make(map[string]*account, len(f.Users)),
		decoyKey: f.DecoyKey,
		replaced: make(chan struct{}),
		sealed:   len(f.Users) == 0 && (old.sealed || old.users[Anonymous] != nil),
	}
	for _, u := range f.Users {
		r.users[u.Name] = &account{id: u.ID, verifier: u.Verifier, grants: u.Rights.compile()}
	}
	d.content = content
	d.current.Store(r)
	close(old.replaced)
	return true, nil
}

// openTo reports whether a listener admits anyone because there are no users.
func (r *roster) openTo(p Policy) bool {
	return len(r.users) == 0 && (p.Loopback || r.admitsGuests(p))
}

// admitsGuests reports whether --allow-anonymous is in effect on a listener.
func (r *roster) admitsGuests(p Policy) bool {
	return p.AllowAnonymous && (p.Loopback || !r.sealed)
}
