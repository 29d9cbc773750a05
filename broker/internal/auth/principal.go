package auth

import "time"

// Anonymous is the name of every principal that did not log in. A user of this
// name sets the rights of the clients that --allow-anonymous admits.
const Anonymous = "anonymous"

// A Principal is an admitted client. It is safe for concurrent use.
type Principal struct {
	directory *Directory
	name      string
	basis     basis
	id        string // of the account, if basis is asUser
	policy    Policy // of the listener, if it is anonymous

	// These are its token's.
	scopes  grants
	expires time.Time
}

// A basis is the reason that a client was admitted. Its rights last as long as
// the reason does.
type basis int

const (
	asUser    basis = iota // it has an account
	asGuest                // it offered no credentials, under --allow-anonymous
	whileOpen              // there were no users
	byToken
)

// Name returns the user's name, or [Anonymous].
func (p *Principal) Name() string { return p.name }

// Identity is equal for two principals if they are the same user. The holder of a token
// is not the stored user of that name.
func (p *Principal) Identity() string {
	if p.basis == byToken {
		return "\x00" + p.name // no name holds a NUL
	}
	return p.name
}

// HasToken reports whether the principal logged in with a token.
func (p *Principal) HasToken() bool { return p.basis == byToken }

// Expires returns when the principal's token does, or the zero time if it has none.
// Whoever admitted the principal must send it away then.
func (p *Principal) Expires() time.Time { return p.expires }

// Removed reports whether the principal logged in as a user who is gone, even if the
// name has since been given to a new one.
func (p *Principal) Removed() bool {
	a := p.directory.current.Load().users[p.name]
	return p.basis == asUser && (a == nil || a.id != p.id)
}

// May reports whether the principal has a right over a name. It takes no lock
// and does not allocate.
//
// It follows changes to the users at once. A removed user has no
// rights, even if the name is later given to a new user, and nor has a client
// that got in only because there were no users, once there are.
func (p *Principal) May(right Right, name string) bool {
	g, all := p.grants()
	return all || g != nil && g.allow(right, name)
}

// MaySome reports whether the principal has a right over any name at all.
func (p *Principal) MaySome(right Right) bool {
	g, all := p.grants()
	return all || g != nil && len(g.patterns(right)) > 0
}

// grants returns nil if the principal has all rights, or none.
func (p *Principal) grants() (g *grants, all bool) {
	if p.basis == byToken {
		return &p.scopes, false
	}
	r := p.directory.current.Load()
	a := r.users[p.name]
	switch {
	case p.basis == whileOpen:
		return nil, r.openTo(p.policy)
	case p.basis == asGuest && !r.admitsGuests(p.policy):
		return nil, false
	case a == nil:
		return nil, p.basis == asGuest
	case p.basis == asUser && a.id != p.id:
		return nil, false
	}
	return &a.grants, false
}
