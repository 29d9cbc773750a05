package api

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/token"
	"github.com/jpmq/jpmq/typesys/source"
)

// checkHost refuses names that the operator has not given. A foreign page can make its
// own name resolve to this machine, and is then of the same origin as far as the browser
// knows. It cannot do that with an IP address, nor over TLS without our certificate.
func (a *api) checkHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if _, err := netip.ParseAddr(host); err != nil && r.TLS == nil && !strings.EqualFold(host, "localhost") && !a.doorOf(r).answersTo(host) {
			a.fail(w, errorf(forbidden, "this broker does not answer to the name %s; use its IP address, or start it with --http-host", source.Quote(host)))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (d Door) answersTo(host string) bool {
	return slices.ContainsFunc(d.Hosts, func(own string) bool { return strings.EqualFold(own, host) })
}

// checkOrigin refuses what a browser says that another site's page asked for. Unlike
// http.CrossOriginProtection it guards reads too, since a GET can start a scan or a backup.
func checkOrigin(r *http.Request) error {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	switch u, err := url.Parse(origin); {
	case site == "same-origin": // behind a proxy, Host need not be what the browser sent
		return nil
	case site != "" && site != "none":
	case origin == "" || err == nil && strings.EqualFold(u.Host, r.Host):
		return nil
	}
	return errorf(forbidden, "a web page of another origin may not use this API")
}

const longestClient = 100

// logIn finds out who is calling.
func (a *api) logIn(r *http.Request) (*access.Client, error) {
	peer := auth.Peer{Address: r.RemoteAddr, Policy: a.doorOf(r).Policy, Client: r.Header.Get("JPMQ-Client"), HTTP: true}
	if len(peer.Client) > longestClient {
		return nil, errorf(invalid, "the JPMQ-Client header has more than %d bytes", longestClient)
	}
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		peer.Certificate = r.TLS.PeerCertificates[0]
	}
	var (
		user *auth.Principal
		err  error
	)
	scheme, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch name, password, ok := r.BasicAuth(); {
	case ok:
		user, err = a.Users.LoginPassword(r.Context(), peer, name, password)
	case strings.EqualFold(scheme, "Bearer"):
		user, err = a.Users.LoginToken(r.Context(), peer, strings.TrimSpace(credentials))
	case scheme != "":
		err = errors.New("the Authorization header must be of the Basic or Bearer scheme")
	default:
		user, err = a.Users.Login(r.Context(), peer)
	}
	switch {
	case errors.Is(err, auth.ErrBusy):
		return nil, errorf(tooManyRequests, "%w", err)
	case errors.Is(err, token.ErrUnavailable):
		return nil, errorf(unavailable, "%w", err)
	case err != nil:
		return nil, errorf(unauthenticated, "%w", err)
	}
	return &access.Client{Remote: r.RemoteAddr, Rights: user}, nil
}
