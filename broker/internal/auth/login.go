package auth

import (
	"context"
	"crypto/x509"
	"errors"

	"github.com/jpmq/jpmq/internal/jwt"
)

// The ways in which a login is refused. Their texts are safe to show the client;
// the exact cause goes only to the log. A login may also end with its context's
// error.
var (
	// errLoginFailed covers every kind of wrong credentials alike.
	errLoginFailed = errors.New("login failed: wrong user name or credentials")
	// errLoginRequired refuses a client that offered no credentials.
	errLoginRequired = errors.New("login required: this broker does not admit anonymous clients")
	// ErrBusy says that the credentials were not checked, and a retry may work.
	// It suits the SASL code sys-temp and the HTTP status 429.
	ErrBusy = errors.New("too many failed logins from this host: try again shortly")
)

// A Policy says whether a listener allows anonymous entry, and why. The zero
// value allows none.
type Policy struct {
	Loopback       bool // the listener is bound to loopback only
	AllowAnonymous bool // the operator passed --allow-anonymous
}

// A Peer describes a connection that wants in.
type Peer struct {
	Address     string            // the remote HOST:PORT
	Policy      Policy            // that of the listener
	Certificate *x509.Certificate // the client's, if TLS has verified one
	// Client is what the peer calls itself, if anything. Others on its host who do not know
	// that cannot slow its logins, even with a wrong password for the same user.
	Client string
	HTTP   bool // it is a request, not a connection
}

// Login admits a client that skips SASL, or an HTTP request with no password:
// as the user that its certificate names if it has one, and otherwise as an
// anonymous client. It may block after a failure, until ctx ends at the latest.
func (d *Directory) Login(ctx context.Context, peer Peer) (*Principal, error) {
	a := attempt{d, peer, "none"}
	if peer.Certificate != nil {
		return a.byCertificate(ctx, "")
	}
	return a.anonymously()
}

// LoginPassword checks a name and password that came by other means than SASL,
// such as HTTP Basic, under the rules and delays of PLAIN. It costs about a
// millisecond of CPU.
func (d *Directory) LoginPassword(ctx context.Context, peer Peer, name, password string) (*Principal, error) {
	return attempt{d, peer, "password"}.byPassword(ctx, "", name, password)
}

// An attempt is one try at logging in.
type attempt struct {
	directory *Directory
	peer      Peer
	mechanism string
}

func (a attempt) anonymously() (*Principal, error) {
	r := a.directory.current.Load()
	if !r.admitsGuests(a.peer.Policy) {
		if r.openTo(a.peer.Policy) {
			return a.admitAnonymous(whileOpen), nil
		}
		// Nothing was guessed, so there is nothing to slow down.
		// Over HTTP it is no failure either, but how a client learns that it must log in.
		if !a.peer.HTTP {
			a.logFailure(Anonymous, errLoginRequired)
		}
		return nil, errLoginRequired
	}
	if account := r.users[Anonymous]; account != nil {
		return a.admitUser(Anonymous, account), nil
	}
	return a.admitAnonymous(asGuest), nil
}

func (a attempt) byCertificate(ctx context.Context, authzid string) (*Principal, error) {
	r := a.directory.current.Load()
	if r.openTo(a.peer.Policy) {
		return a.admitAnonymous(whileOpen), nil
	}
	if a.peer.Certificate == nil {
		return nil, a.refuse(ctx, "", errors.New("no verified client certificate"))
	}
	name := a.peer.Certificate.Subject.CommonName
	account, err := r.lookUp(name, authzid)
	if err != nil {
		return nil, a.refuse(ctx, name, err)
	}
	// A certificate cannot be guessed, so a good one skips the throttle.
	return a.admitUser(name, account), nil
}

func (a attempt) byPassword(ctx context.Context, authzid, name, password string) (*Principal, error) {
	if a.directory.current.Load().openTo(a.peer.Policy) {
		return a.admitAnonymous(whileOpen), nil
	}
	if a.directory.cfg.Tokens != nil && jwt.Is(password) {
		if authzid == name { // some clients repeat the name there
			authzid = ""
		}
		return a.byToken(ctx, authzid, password)
	}
	return a.byProof(ctx, authzid, name, func(v *verifier) bool { return v.accepts(password) })
}

// byProof admits the named user if the client proves to know the password
// behind the user's verifier.
func (a attempt) byProof(ctx context.Context, authzid, name string, proves func(*verifier) bool) (*Principal, error) {
	var p *Principal
	err := a.throttledUnlessRegular(ctx, name, func() error {
		r := a.directory.current.Load()
		proven := proves(r.verifierFor(name)) // first, so that unknown users take as long
		account, err := r.lookUp(name, authzid)
		switch {
		case err != nil:
			return err
		case account.verifier == nil:
			return errors.New("the user has no password")
		case !proven:
			return errors.New("wrong password")
		}
		p = a.admitUser(name, account)
		return nil
	})
	return p, err
}

// lookUp finds a user who asks to act as authzid. Nobody may act as another.
func (r *roster) lookUp(name, authzid string) (*account, error) {
	account := r.users[name]
	if account == nil {
		return nil, ErrNoSuchUser
	}
	if authzid != "" && authzid != name {
		return nil, errors.New("asked to act as " + quote(authzid))
	}
	return account, nil
}

// throttledUnlessRegular is throttled, but a client that has logged in lately does not wait.
func (a attempt) throttledUnlessRegular(ctx context.Context, name string, check func() error) error {
	d, v := a.directory, visitor{hostOf(a.peer.Address), a.peer.Client, name}
	// A client with a new name, such as a console's new tab, is as good as one with none.
	unnamed := visitor{v.host, "", name}
	ran, err := d.regulars.check(v, d.throttle.clock, check)
	if !ran && v != unnamed {
		ran, err = d.regulars.check(unnamed, d.throttle.clock, check)
	}
	switch {
	case !ran:
		err = a.throttled(ctx, name, check)
	case err != nil:
		return a.refuse(ctx, name, err)
	}
	if err == nil {
		d.regulars.admit(v, d.throttle.clock.Now())
		d.regulars.admit(unnamed, d.throttle.clock.Now())
	}
	return err
}

// throttled runs check when the peer's turn comes. It logs check's error and
// returns one that gives nothing away.
func (a attempt) throttled(ctx context.Context, name string, check func() error) error {
	checked := false
	err := a.directory.throttle.run(ctx, hostOf(a.peer.Address), name, func() bool {
		checked = true
		cause := check()
		if cause != nil {
			a.logFailure(name, cause)
		}
		return cause == nil
	})
	if !checked {
		a.logFailure(name, err)
	}
	return err
}

func (a attempt) refuse(ctx context.Context, name string, cause error) error {
	return a.throttled(ctx, name, func() error { return cause })
}

func (a attempt) admitUser(name string, account *account) *Principal {
	p := &Principal{directory: a.directory, name: name, basis: asUser, id: account.id}
	a.logLogin(p)
	return p
}

func (a attempt) admitAnonymous(b basis) *Principal {
	p := &Principal{directory: a.directory, name: Anonymous, basis: b, policy: a.peer.Policy}
	if a.directory.current.Load().needsLogin { // or else there is no such thing as a login
		a.logLogin(p)
	}
	return p
}
