package api

import (
	"errors"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/internal/audit"
	"github.com/jpmq/jpmq/typesys/source"
)

// userChangeJSON leaves the password and the limits as they are if it does not name them.
type userChangeJSON struct {
	Password   *string      `json:"password"`
	NoPassword bool         `json:"no_password"`
	Rights     *auth.Rights `json:"rights"`
	Limits     *auth.Limits `json:"limits"`
}

// checkManager asks for every right, since whoever manages users can give themselves any.
func (r *request) checkManager() error {
	if r.hasEveryRight() {
		return nil
	}
	return errorf(forbidden, "managing users takes all three rights on *, which user %s lacks", source.Quote(r.by.User()))
}

func (a *api) listUsers(r *request) (any, error) {
	if err := r.checkManager(); err != nil {
		return nil, err
	}
	return mapped(a.Users.Users(), func(u auth.User) userJSON { return userJSON{u, userETag(u)} }), nil
}

type userJSON struct {
	auth.User
	ETag string `json:"etag"`
}

func (a *api) addUser(r *request) (any, error) {
	var body struct {
		Name string `json:"name"`
		userChangeJSON
	}
	if err := r.readUser(&body); err != nil {
		return nil, err
	}
	return nil, a.putUser(r, auth.Add, body.Name, body.userChangeJSON)
}

func (a *api) replaceUser(r *request) (any, error) {
	var body userChangeJSON
	if err := r.readUser(&body); err != nil {
		return nil, err
	}
	return nil, a.putUser(r, auth.Replace, r.name(), body)
}

func (a *api) removeUser(r *request) (any, error) {
	if err := r.checkManager(); err != nil {
		return nil, err
	}
	return nil, a.changeUser(r, auth.Removal(r.name()))
}

func (r *request) readUser(into any) error {
	const most = 64 << 10
	if err := r.checkManager(); err != nil {
		return err
	}
	return r.decode(most, "", into)
}

func (a *api) putUser(r *request, action auth.Action, name string, body userChangeJSON) error {
	var password string
	keepsPassword := body.Password == nil && !body.NoPassword
	switch {
	case body.Rights == nil:
		return errorf(invalid, `give the user's rights, such as "rights": {"send": ["orders*"]}`)
	case keepsPassword && action == auth.Add:
		return errorf(invalid, `give a password, or "no_password": true for a user who logs in only by client certificate`)
	case body.Password == nil:
	case body.NoPassword || *body.Password == "":
		return errorf(invalid, `give either a password that is not empty, or "no_password": true`)
	default:
		password = *body.Password
	}
	change, err := auth.NewRequest(action, name, password, *body.Rights, body.Limits)
	if err != nil {
		return errorf(invalid, "%w", err)
	}
	change.KeepPassword = keepsPassword
	return a.changeUser(r, change)
}

func (a *api) changeUser(r *request, change auth.Request) error {
	change.Unconfirmed = !r.flag("confirm")
	if p := r.precondition(); p.given {
		change.Precondition = p.checkUser
	}
	if r.err != nil {
		return r.err
	}
	err := a.Users.Apply(change, audit.By(r.by.User(), r.RemoteAddr)...)
	_, mustConfirm := errors.AsType[auth.UnconfirmedError](err)
	switch {
	case mustConfirm:
		return errorf(unconfirmed, "%w", err)
	case errors.Is(err, auth.ErrUserExists), errors.Is(err, auth.ErrFileInCharge):
		return errorf(conflict, "%w", err)
	case errors.Is(err, auth.ErrNoSuchUser):
		return errorf(notFound, "%w", err)
	}
	return err
}
