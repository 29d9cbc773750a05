package auth

import "slices"

// An UnconfirmedError says what a change would lead to, which is why it has to be confirmed.
type UnconfirmedError string

func (e UnconfirmedError) Error() string { return string(e) }

// warning returns an UnconfirmedError if a change to the named user takes away the last user, or
// the last who can manage the others, or adds a first who cannot.
func (d *Directory) warning(old, next *list, name string) error {
	tokens := d.cfg.Tokens != nil
	switch {
	case len(next.Users) == 0 && tokens:
		return UnconfirmedError(quote(name) + " is the last user; without one, nobody can log in while the identity provider is away")
	case len(next.Users) == 0:
		return UnconfirmedError(quote(name) + " is the last user; without one, anyone on the broker's machine gets every right, " +
			"and other machines get none, or every right under --allow-anonymous")
	case !tokens && len(old.Users) == 0 && !next.hasManager():
		return UnconfirmedError(quote(name) + " would be the first user, and lacks some rights; " +
			"everyone must then log in, and nobody can manage users over HTTP, so add a user with every right first")
	case !tokens && old.hasManager() && !next.hasManager():
		return UnconfirmedError(quote(name) + " is the last user with every right; without one, nobody can manage users over HTTP")
	}
	return nil
}

func (l *list) hasManager() bool {
	return slices.ContainsFunc(l.Users, func(u storedUser) bool {
		g := u.Rights.compile()
		const everything = "" // only stars match it
		return g.allow(Send, everything) && g.allow(Receive, everything) && g.allow(Define, everything)
	})
}
