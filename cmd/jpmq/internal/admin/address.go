package admin

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
)

const defaultPort = "8672"

// An endpoint is an address with its credentials taken out, so that it can be shown.
type endpoint struct {
	base           string // SCHEME://HOST[:PORT][/PREFIX]
	user, password string
}

// String returns the broker's URL, without credentials.
func (e endpoint) String() string { return e.base }

// parseAddress never repeats the address in an error: in a malformed one, any part may
// be a password.
func parseAddress(cfg Config) (endpoint, error) {
	text, bare := cfg.Address, !strings.Contains(cfg.Address, "://")
	if text == "off" {
		return endpoint{}, errors.New(`--http or JPMQ_HTTP is "off", but this command needs a broker's HTTP API: name its HOST:PORT`)
	}
	if bare {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "" || strings.Contains(u.Path, "@") || u.RawQuery != "" || u.Fragment != "":
		return endpoint{}, errors.New("--http or JPMQ_HTTP must be HOST:PORT or http[s]://[USER[:PASSWORD]@]HOST[:PORT], with characters such as / ? # % in a password percent-encoded")
	case u.Scheme != "http" && u.Scheme != "https":
		return endpoint{}, errors.New("--http or JPMQ_HTTP must be HOST:PORT, or start with http:// or https://: this command uses the HTTP API, not AMQP")
	}
	if bare || u.Hostname() == "" { // as in ":8672", which serve takes from the same variable
		u.Host = net.JoinHostPort(cmp.Or(u.Hostname(), "127.0.0.1"), cmp.Or(u.Port(), defaultPort))
	}
	password, inURL := u.User.Password()
	e := endpoint{user: u.User.Username(), password: cmp.Or(password, cfg.Password)}
	e.base = strings.TrimRight((&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String(), "/")

	switch {
	case cfg.TLS != nil && u.Scheme != "https":
		return endpoint{}, fmt.Errorf("the --tls flags need an https:// URL, but it is %s", e)
	case e.user == "" && (inURL || e.password != ""):
		return endpoint{}, errors.New("a password needs a user: write --http or JPMQ_HTTP as USER@HOST:PORT or https://USER@HOST:PORT")
	case e.password != "" && strings.Contains(e.user, ":"):
		return endpoint{}, errors.New("HTTP cannot carry a password for a user whose name holds a colon: log in by client certificate, or as another user")
	case e.user != "" && e.password == "" && e.user != certifiedUser(cfg.TLS): // or the name would be ignored
		return endpoint{}, fmt.Errorf("user %q has no password: set JPMQ_PASSWORD", e.user)
	}
	return e, nil
}

func certifiedUser(security *tls.Config) string {
	if security == nil || len(security.Certificates) == 0 || security.Certificates[0].Leaf == nil {
		return ""
	}
	return security.Certificates[0].Leaf.Subject.CommonName
}
