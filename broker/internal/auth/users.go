package auth

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxNameSize = 255

// The ways in which a sound [Request] can fail to fit the users, for use with [errors.Is].
var (
	ErrUserExists   = errors.New("user already exists")
	ErrNoSuchUser   = errors.New("no such user")
	ErrFileInCharge = errors.New("the " + FileName + " in the data folder would undo the change; the broker's log says why it is still there")
)

// A User is what may be told of a user. Its name and patterns hold no control
// characters, so they are safe to print.
type User struct {
	Name        string `json:"name"`
	HasPassword bool   `json:"has_password"`
	Rights      Rights `json:"rights"`
	Limits      Limits `json:"limits"`
}

type storedUser struct {
	Name string `json:"name"`
	// ID tells this user from an earlier one of the same name.
	ID       string    `json:"id"`
	Verifier *verifier `json:"scram_sha_256,omitempty"`
	Rights   Rights    `json:"rights"`
	Limits   Limits    `json:"limits,omitzero"`
}

// A list is all the users of a broker.
type list struct {
	// DecoyKey derives the salts shown for unknown users. It is stored so that
	// they survive a restart, as real salts do.
	DecoyKey []byte       `json:"decoy_key"`
	Users    []storedUser `json:"users"`
}

func newList() *list { return &list{DecoyKey: randomBytes(keySize), Users: []storedUser{}} }

// A Request is a change to one user. The zero value changes nothing, and so only lists
// the users. It never holds a password.
type Request struct {
	Action Action     `json:"action"`
	User   storedUser `json:"user"`
	// KeepPassword and KeepLimits make a Replace leave those as they are.
	KeepPassword bool `json:"keep_password,omitempty"`
	KeepLimits   bool `json:"keep_limits,omitempty"`
	// Unconfirmed makes a change that could lock people out, or let them in, fail with an [UnconfirmedError].
	Unconfirmed bool `json:"-"`
	// Precondition, if set, can refuse the change. It is given the user as that stands, or nil.
	Precondition func(*User) error `json:"-"`
}

// An Action is what a [Request] does.
type Action string

// The actions.
const (
	Add Action = "add"
	// Replace overwrites a user, or adds one. Open connections go on under the new rights.
	Replace Action = "replace"
	Remove  Action = "remove"
)

// NewRequest checks its arguments and hashes the password. A user with an empty
// password can log in only by client certificate. Nil limits stay as they are.
func NewRequest(action Action, name, password string, rights Rights, limits *Limits) (r Request, err error) {
	r = Request{Action: action, User: storedUser{Name: name, ID: rand.Text(), Rights: rights}, KeepLimits: limits == nil}
	if limits != nil {
		r.User.Limits = *limits
	}
	if err := r.User.validate(); err != nil {
		return Request{}, err
	}
	if password != "" {
		r.User.Verifier, err = newVerifier(password)
	}
	return r, err
}

// Removal returns the request that removes a user.
func Removal(name string) Request { return Request{Action: Remove, User: storedUser{Name: name}} }

// after returns the list that a request makes of l.
func (l *list) after(r Request) (*list, error) {
	users, u := slices.Clone(l.Users), r.User
	i := slices.IndexFunc(users, func(old storedUser) bool { return old.Name == u.Name })
	if r.Precondition != nil {
		var current *User
		if i >= 0 {
			current = new(users[i].describe())
		}
		if err := r.Precondition(current); err != nil {
			return nil, err
		}
	}
	switch {
	case i < 0 && (r.Action == Remove || r.KeepPassword):
		return nil, fmt.Errorf("%w: %s", ErrNoSuchUser, quote(u.Name))
	case r.Action == Remove:
		users = slices.Delete(users, i, i+1)
	case r.Action != Add && r.Action != Replace:
		return nil, fmt.Errorf("this broker cannot %s a user: upgrade it", quote(string(r.Action)))
	case i < 0:
		users = append(users, u)
	case r.Action == Add:
		return nil, fmt.Errorf("%w: %s", ErrUserExists, quote(u.Name))
	default:
		users[i] = r.replacing(users[i])
	}
	next := &list{l.DecoyKey, users}
	return next, next.validate()
}

func (r Request) replacing(old storedUser) storedUser {
	u := r.User
	u.ID = old.ID
	if r.KeepPassword {
		u.Verifier = old.Verifier
	}
	if r.KeepLimits {
		u.Limits = old.Limits
	}
	return u
}

func (u storedUser) describe() User {
	return User{Name: u.Name, HasPassword: u.Verifier != nil, Rights: u.Rights, Limits: u.Limits}
}

// describe returns the users in order of name.
func (l *list) describe() []User {
	users := make([]User, len(l.Users))
	for i, u := range l.Users {
		users[i] = u.describe()
	}
	slices.SortFunc(users, func(a, b User) int { return strings.Compare(a.Name, b.Name) })
	return users
}

func (l *list) validate() error {
	if len(l.DecoyKey) != keySize {
		return fmt.Errorf("decoy_key is not %d bytes long", keySize)
	}
	seen := make(map[string]bool, len(l.Users))
	for _, u := range l.Users {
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
	return cmp.Or(u.Rights.validate(), u.Limits.validate())
}

func validateName(name string) error {
	if name == "" || len(name) > maxNameSize || !printable(name) || strings.TrimSpace(name) != name {
		return fmt.Errorf("user name %s must be 1 to %d bytes of printable text with no space at either end", quote(name), maxNameSize)
	}
	return nil
}

func printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) })
}

// quote makes a stranger's text fit for a log or a terminal.
func quote(s string) string {
	const limit = 64
	if len(s) > limit {
		return strconv.Quote(s[:limit]) + "..."
	}
	return strconv.Quote(s)
}
