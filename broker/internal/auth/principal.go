package auth

// Anonymous is the name of every principal that did not log in. A user of this
// name sets the rights of the clients that --allow-anonymous admits.
const Anonymous = "anonymous"

// A Principal is an admitted client. It is safe for concurrent use.
type Principal struct {
	directory *Directory
	name      string
	basis     basis
	id        string // of the account, if basis is asUser
	policy    Policy // of the listener, otherwise
}

// A basis is the reason that a client was admitted. Its rights last as long as
// the reason does.
type basis int

const (
	asUser    basis = iota // it has an account
	asGuest                // it offered no credentials, under --allow-anonymous
	whileOpen              // there were no users
)

// Name returns the user's name, or [Anonymous].
func (p *Principal) Name() string { return p.name }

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
