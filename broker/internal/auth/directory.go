// Package auth owns the broker's users: who they are, how they prove it, and
// what they may do.
//
// Each user is a record in the store (records.go), with a salted hash and never
// a password. While the data folder has a users.json, that overrules the records,
// and a broker moves it into the store as soon as it can (folder.go). Earlier
// releases kept the users there, and [Submit] leaves a change there if no broker
// runs. If one does, Submit asks it (mailbox.go).
//
// A broker calls [Open], and for each connection [Directory.Mechanisms] and
// [Directory.Start], or [Directory.Login] if the client skips SASL. Both ways
// end in a [Principal].
//
// The rules of entry:
//
//   - With no users, a loopback listener or one with --allow-anonymous admits
//     anyone with all rights, whatever credentials they offer.
//   - With users, everyone must log in, except that --allow-anonymous admits
//     clients that offer no credentials. They get the rights of the user named
//     "anonymous", or all rights if there is no such user.
//   - A provider of tokens counts as having users. A token's rights are its scopes (token.go).
//   - Wrong credentials never fall back to anonymous entry.
//   - Damage to the users never widens access.
package auth

import (
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/token"
	"github.com/jpmq/jpmq/internal/audit"
)

// Config is what a directory needs.
type Config struct {
	Store  Store
	Tokens *token.Provider // nil if there are no logins by token
	Limits Limits          // for users who have none of their own
	Log    *zap.Logger
}

// A Directory is the users of a running broker. It is safe for concurrent use.
type Directory struct {
	cfg        Config
	dir        string // the data folder, if that is followed
	log, audit *zap.Logger
	throttle   *throttle
	regulars   regulars
	callers    callers

	mu      sync.Mutex // held for a whole change
	current atomic.Pointer[roster]
}

// A roster is the set of users at one moment. It never changes.
type roster struct {
	stored   *list
	users    map[string]*account
	replaced chan struct{} // closed when a newer roster is in force

	needsLogin bool // there are users, or tokens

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
	limits   Limits
}

// Open reads the users in a store. All that a login needs is there, so any broker that
// has the same records admits the same clients.
func Open(cfg Config) (*Directory, error) {
	l, err := decodeRecords(cfg.Store.UserRecords())
	if err != nil {
		return nil, err
	}
	d := &Directory{cfg: cfg, log: cfg.Log, audit: audit.Log(cfg.Log), throttle: newThrottle()}
	d.current.Store(d.newRoster(l))
	return d, nil
}

func (d *Directory) newRoster(l *list) *roster {
	r := &roster{stored: l, users: make(map[string]*account, len(l.Users)), replaced: make(chan struct{})}
	r.needsLogin = len(l.Users) > 0 || d.cfg.Tokens != nil
	for _, u := range l.Users {
		r.users[u.Name] = &account{id: u.ID, verifier: u.Verifier, grants: u.Rights.compile(), limits: u.Limits}
	}
	return r
}

// Users returns the users in order of name.
func (d *Directory) Users() []User { return d.current.Load().stored.describe() }

// Apply carries out a request, and returns when the change is on disk and in force.
// by says in the audit line who asked.
func (d *Directory) Apply(r Request, by ...zap.Field) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dir != "" && exists(d.dir, FileName) {
		return ErrFileInCharge
	}
	old := d.current.Load().stored
	next, err := old.after(r)
	if err == nil && r.Unconfirmed {
		err = d.warning(old, next, r.User.Name)
	}
	if err != nil {
		return err
	}
	return d.save(next, false, by)
}

// save stores a list and puts it in force. It needs d.mu.
func (d *Directory) save(l *list, useReserve bool, by []zap.Field) error {
	old := d.current.Load()
	if reflect.DeepEqual(l, old.stored) {
		return nil
	}
	if err := d.cfg.Store.SetUserRecords(l.encode(), useReserve); err != nil {
		return err
	}
	r := d.newRoster(l)
	r.sealed = len(r.users) == 0 && (old.sealed || old.users[Anonymous] != nil)
	d.current.Store(r)
	close(old.replaced)
	d.logChanges(old.stored, l, by)
	if r.sealed {
		d.log.Warn("the last users are gone, and the anonymous user with them; " +
			"listeners beyond loopback admit no guests until a user is added or the broker restarts")
	}
	return nil
}

// Changed returns a channel that is closed at the next change of the users.
func (d *Directory) Changed() <-chan struct{} { return d.current.Load().replaced }

// CheckListener reports whether a listener may start. One that the network can
// reach needs users or --allow-anonymous. The address is for the error's text.
func (d *Directory) CheckListener(address string, policy Policy) error {
	if policy.Loopback || policy.AllowAnonymous || d.current.Load().needsLogin {
		return nil
	}
	where := "--http URL"
	if d.dir != "" {
		where = "--data " + d.dir
	}
	return fmt.Errorf("%s can be reached from other machines and there are no users: "+
		"add one with `jpmq user add NAME %s`, listen on 127.0.0.1, or pass --allow-anonymous to let anyone in",
		address, where)
}

// openTo reports whether a listener admits anyone because there are no users.
func (r *roster) openTo(p Policy) bool {
	return !r.needsLogin && (p.Loopback || r.admitsGuests(p))
}

// admitsGuests reports whether --allow-anonymous is in effect on a listener.
func (r *roster) admitsGuests(p Policy) bool {
	return p.AllowAnonymous && (p.Loopback || !r.sealed)
}
