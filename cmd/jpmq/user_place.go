package main

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
)

// userPlaceFlags say where the users are. JPMQ_HTTP does not count: it is often set for
// serve, where the first user has to be added before there is a broker to ask.
type userPlaceFlags struct {
	dataFlag
	HTTP brokerAddresses `group:"Connection" name:"http" sep:"none" placeholder:"ADDRESS" help:"Ask a broker's HTTP API instead, as [http[s]://][USER[:PASSWORD]@]HOST:PORT. That user's password may be in JPMQ_PASSWORD."`
	transportFlags
}

// A userPlace is a data folder, or a broker's API. Unless a change is confirmed, it may ask first.
type userPlace interface {
	String() string
	list() ([]broker.User, error)
	put(u broker.UserChange, confirmed bool) error
	remove(name string, confirmed bool) error
}

func (f *userPlaceFlags) place(ctx *kong.Context) (userPlace, error) {
	givesData := slices.ContainsFunc(ctx.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "data" })
	switch {
	case len(f.HTTP) == 0 && f.TLSCA+f.TLSCert != "":
		return nil, errors.New("the --tls flags need --http")
	case len(f.HTTP) == 0:
		return folderUsers(f.Data), nil
	case givesData:
		return nil, errors.New("give --data or --http, not both")
	}
	api := apiFlags{HTTP: f.HTTP, transportFlags: f.transportFlags}
	client, err := api.client()
	return apiUsers{client}, err
}

type folderUsers string

func (dir folderUsers) String() string { return string(dir) }

func (dir folderUsers) list() ([]broker.User, error) { return broker.Users(string(dir)) }

func (dir folderUsers) put(u broker.UserChange, _ bool) error { return broker.PutUser(string(dir), u) }

// remove only warns a script, since whoever has the folder can always add a user again.
func (dir folderUsers) remove(name string, confirmed bool) error {
	users, _ := dir.list() // on a full disk a long list fails, and the removal still works
	if len(users) == 1 && users[0].Name == name && !confirmed {
		const warning = "warning: this is the last user; without one or --oidc-issuer, anyone on the broker's machine gets every right, " +
			"and other machines get none, or every right under --allow-anonymous"
		if !isTerminal(os.Stdin) {
			notef(warning)
		} else if err := confirm(dir, warning); err != nil {
			return err
		}
	}
	return broker.RemoveUser(string(dir), name)
}

type apiUsers struct{ *admin.Client }

func (api apiUsers) list() (users []broker.User, err error) {
	err = api.JSON(context.Background(), http.MethodGet, admin.Path("users"), nil, nil, &users)
	return users, err
}

func (api apiUsers) put(u broker.UserChange, confirmed bool) error {
	body := map[string]any{"rights": u.Rights, "limits": u.Limits, "password": u.Password}
	if u.Password == "" {
		delete(body, "password")
		body["no_password"] = true
	}
	if u.Replace {
		return api.change(http.MethodPut, admin.Path("users", u.Name), body, confirmed)
	}
	body["name"] = u.Name
	return api.change(http.MethodPost, admin.Path("users"), body, confirmed)
}

func (api apiUsers) remove(name string, confirmed bool) error {
	return api.change(http.MethodDelete, admin.Path("users", name), nil, confirmed)
}

// change asks the user if the broker wants that.
func (api apiUsers) change(method, path string, body any, confirmed bool) error {
	query := url.Values{}
	if confirmed {
		query.Set("confirm", "true")
	}
	err := api.JSON(context.Background(), method, path, query, body, nil)
	refusal, ok := errors.AsType[*admin.Error](err)
	switch {
	case !ok || refusal.Code != "unconfirmed" || confirmed:
		return err
	case !isTerminal(os.Stdin):
		return errors.New("nothing was changed: " + refusal.Message + ". Give --yes to go ahead")
	}
	if err := confirm(api, "warning: "+refusal.Message); err != nil {
		return err
	}
	return api.change(method, path, body, true)
}
